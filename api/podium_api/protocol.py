"""Uvicorn's HTTP protocol, with a limit on headers. Its own would hold an endless one, before any token is checked."""

import socket

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from podium_api.errors import ErrorResponse
from podium_engine.model.payload import encode

MAX_HEAD_BYTES = 128 * 1024


class BoundedHttp(HttpToolsProtocol):
    # Bytes that have come since the parser last gave a whole head or a piece of a body, so trailers count too.
    _unfinished = 0

    def data_received(self, data: bytes) -> None:
        self._unfinished += len(data)
        super().data_received(data)
        if self._unfinished > MAX_HEAD_BYTES and not self.transport.is_closing():
            message = f"The request's URL and headers are larger than {MAX_HEAD_BYTES} bytes."
            body = encode(ErrorResponse(431, message, socket.gethostname(), retryable=False))
            self.transport.write(
                b"HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\n"
                b"content-type: application/json\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body)
            )
            self.transport.close()

    def on_headers_complete(self) -> None:
        self._unfinished = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unfinished = 0
        super().on_body(body)
