"""Calling the API servers as a client behind a load balancer would: the least busy, and again until answered."""

import asyncio
import itertools
import random
from collections import Counter, defaultdict

from bench.client import Client, Refused

# Longer than a response timeout, so that some tasks reach their workers after their attempts have ended.
_PATIENCE_SECONDS = 5
_RETRY_SECONDS = 0.2
_RETRYABLE = (429, 503)


class _Connection(Client):
    @property
    def is_open(self):
        return not self._transport.is_closing()

    async def ask(self, method, path, body):
        try:
            return 200, await self.call(method, path, body)
        except Refused as refusal:
            return refusal.status, str(refusal)


class Balancer:
    def __init__(self, servers, resent, surprises, prefix="/api"):
        self._servers, self._prefix = servers, prefix
        self._resent, self._surprises = resent, surprises
        self._idle = defaultdict(list)
        self._silent = set()
        self._outstanding = Counter()

    async def call(self, method, path, body=None, *, tolerate=(), on_try=lambda: None):
        """Give the answer's body, or None for a refusal."""
        while True:
            status, answer = 0, ""
            if well := [each for each in self._servers if each.url and each not in self._silent]:
                server = min(random.sample(well, len(well)), key=self._outstanding.__getitem__)
                on_try()
                status, answer = await self.ask(server, method, path, body)
            if status == 200:
                return answer
            if status and status not in _RETRYABLE:
                if status not in tolerate:
                    self._surprises.append(answer)
                if status < 500:
                    return None
            if well:
                self._resent[str(status or "no answer")] += 1
            await asyncio.sleep(_RETRY_SECONDS)

    async def poll(self, server, path):
        """One try on one server. A poll is also the health check that brings a silent server back."""
        status, answer = await self.ask(server, "GET", path) if server.url else (0, "")
        if status == 200:
            return answer
        if status and status not in _RETRYABLE:
            self._surprises.append(answer)
        await asyncio.sleep(_RETRY_SECONDS)
        return b"[]"

    async def ask(self, server, method, path, body=None):
        """Give the status and the body. The status is 0 if no answer came, and 200 for any success."""
        url, connection = server.url, None
        self._outstanding[server] += 1
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while not (connection and connection.is_open):
                    connection = (
                        self._idle[url].pop() if self._idle[url] else await _Connection.connect(url, self._prefix)
                    )
                answer = await connection.ask(method, path, body)
        except OSError:
            self._silent.add(server)
            return 0, ""
        else:
            self._silent.discard(server)
            self._idle[url].append(connection)
            connection = None
            return answer
        finally:
            self._outstanding[server] -= 1
            if connection:
                connection.close()

    def close(self):
        for connection in itertools.chain(*self._idle.values()):
            connection.close()
