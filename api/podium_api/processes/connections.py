"""Passing clients' connections from the parent, which accepts them, to the children in turn.

Children that accepted from one shared socket would get very uneven shares, since whichever wakes first takes a whole
burst, and workers then keep those connections. SO_REUSEPORT would let another server bind the same port.

A child acknowledges a connection before it reads from it. Until then the parent keeps a copy, which it gives to another
child if that one dies.
"""

import asyncio
import contextlib
import logging
import socket
from collections import deque
from collections.abc import Callable

log = logging.getLogger(__name__)

# For each child. Further connections wait in the kernel's backlog.
_MAX_UNACKNOWLEDGED = 64
_RETRY_SECONDS = 0.1


class Distributor:
    def __init__(self, listening: socket.socket) -> None:
        listening.setblocking(False)
        self._listening = listening
        self._loop = asyncio.get_running_loop()
        # By the socket to each child, in the order of their turns: the connections that it has not acknowledged.
        self._sent: dict[socket.socket, deque[socket.socket]] = {}
        self._unsent: deque[socket.socket] = deque()
        self._is_open = self._is_accepting = self._is_failing = False

    def open(self) -> None:
        self._is_open = True
        self._distribute()

    def close(self) -> None:
        self._is_open = False
        self._set_accepting(False)
        self._listening.close()
        while self._unsent:
            self._unsent.pop().close()

    def add(self, child: socket.socket) -> None:
        child.setblocking(False)
        self._sent[child] = deque()
        self._loop.add_reader(child.fileno(), self._read_acknowledgements, child)
        self._distribute()

    def remove(self, child: socket.socket) -> None:
        """Call this once the child has exited."""
        if child in self._sent:
            self._read_acknowledgements(child)
        if child in self._sent:
            self._drop(child)

    def _drop(self, child: socket.socket) -> None:
        self._loop.remove_reader(child.fileno())
        self._unsent.extend(self._sent.pop(child))
        self._distribute()

    def _read_acknowledgements(self, child: socket.socket) -> None:
        try:
            count = len(child.recv(_MAX_UNACKNOWLEDGED))
        except BlockingIOError:
            return
        except OSError:
            count = 0
        if not count:
            self._drop(child)
            return
        for _ in range(count):
            self._sent[child].popleft().close()
        if not self._is_accepting:
            self._distribute()

    def _distribute(self) -> None:
        if not self._is_open:
            return
        try:
            while child := self._next_child():
                if not self._unsent:
                    with contextlib.suppress(ConnectionAbortedError):
                        self._unsent.append(self._listening.accept()[0])
                    continue
                socket.send_fds(child, [b"."], [self._unsent[0].fileno()])
                self._sent[child] = sent = self._sent.pop(child)
                sent.append(self._unsent.popleft())
                self._is_failing = False
        except OSError as error:
            if isinstance(error, BlockingIOError) and not self._unsent:
                self._set_accepting(True)
                return
            # A child that has just gone is about to be dropped. Otherwise the cause is a shortage, as of open files.
            if not isinstance(error, ConnectionError) and not self._is_failing:
                self._is_failing = True
                log.warning("Connections must wait, because they cannot be accepted or passed on: %s", error)
            self._loop.call_later(_RETRY_SECONDS, self._distribute)
        self._set_accepting(False)

    def _next_child(self) -> socket.socket | None:
        """A child that is slow to acknowledge loses its turns, so a frozen one holds up few connections."""
        child = min(self._sent, key=lambda each: len(self._sent[each]), default=None)
        return child if child and len(self._sent[child]) < _MAX_UNACKNOWLEDGED else None

    def _set_accepting(self, is_accepting: bool) -> None:
        if is_accepting and not self._is_accepting:
            self._loop.add_reader(self._listening.fileno(), self._distribute)
        elif self._is_accepting and not is_accepting:
            self._loop.remove_reader(self._listening.fileno())
        self._is_accepting = is_accepting


class Receiver:
    """The child's side."""

    def __init__(self, parent: socket.socket, serve: Callable[[socket.socket], object]) -> None:
        parent.setblocking(False)
        self._parent, self._serve = parent, serve
        asyncio.get_running_loop().add_reader(parent.fileno(), self._receive)

    def close(self) -> None:
        """The parent gives the connections that were on their way to other children."""
        if self._parent.fileno() >= 0:
            asyncio.get_running_loop().remove_reader(self._parent.fileno())
            self._parent.close()

    def _receive(self) -> None:
        with contextlib.suppress(ConnectionError):
            for _ in range(_MAX_UNACKNOWLEDGED):
                try:
                    data, descriptors, _, _ = socket.recv_fds(self._parent, 1, 1)
                except BlockingIOError:
                    return
                if not data:
                    break
                self._parent.send(data)
                # There is none if this process is out of open files, and the client is then disconnected.
                for descriptor in descriptors:
                    connection = socket.socket(fileno=descriptor)
                    connection.set_inheritable(False)
                    self._serve(connection)
            else:
                return
        self.close()
