"""A loopback TCP proxy whose connections a test can break."""

import contextlib
import socket
import socketserver
import threading
from urllib.parse import urlsplit


class TcpProxy:
    def __init__(self, target_url):
        self._target = ("127.0.0.1", urlsplit(target_url).port)
        self._lock = threading.Lock()
        self._open = set()
        self._is_cut = False
        self._marker = None
        self._is_flowing = threading.Event()
        self._is_flowing.set()
        # How many connections were closed at once during `cut`.
        self.refused = 0
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), lambda client, *_: self._relay(client))
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        with self.cut():
            self._server.shutdown()
            self._server.server_close()

    @contextlib.contextmanager
    def cut(self):
        """Break every open connection, and each new one."""
        with self._lock:
            self._is_cut = True
            _hang_up(*self._open)
        try:
            yield
        finally:
            self._is_cut = False

    @contextlib.contextmanager
    def losing(self, marker):
        """Break a connection instead of forwarding a request that contains these bytes."""
        self._marker = marker
        try:
            yield
        finally:
            self._marker = None

    @contextlib.contextmanager
    def holding(self):
        """Keep back every request, as a host that is frozen would."""
        self._is_flowing.clear()
        try:
            yield
        finally:
            self._is_flowing.set()

    def _relay(self, client):
        with socket.create_connection(self._target) as server:
            with self._lock:
                if self._is_cut:
                    self.refused += 1
                    return
                self._open |= {client, server}
            responses = threading.Thread(target=_pump, args=(server, client, lambda _: True), daemon=True)
            responses.start()
            _pump(client, server, self._may_forward)
            responses.join()
            with self._lock:
                self._open -= {client, server}

    def _may_forward(self, data):
        self._is_flowing.wait()
        marker = self._marker
        return marker is None or marker not in data


def _pump(source, sink, may_forward):
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while (data := source.recv(65536)) and may_forward(data):
            sink.sendall(data)
    _hang_up(source, sink)


def _hang_up(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
