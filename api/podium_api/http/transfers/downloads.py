"""Sending a file. Its content and its name are a user's, so a browser is told to save it and never to run it."""

import contextlib
import logging
import re
from collections.abc import AsyncGenerator
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from podium_api.http.protocol import CLIENT_GONE
from podium_engine.features.files.contents import Contents, Stored
from podium_engine.model.errors import PodiumError

log = logging.getLogger(__name__)

# Sending more at once would leave it in the connection's buffer, where it counts against every other response.
_SEND_BYTES = 32 * 1024
_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")
_SAFETY = {
    "x-content-type-options": "nosniff",
    "content-security-policy": "sandbox; default-src 'none'",
    "cache-control": "private, no-store",
}


class Download(Response):
    def __init__(self, request: Request, contents: Contents, stored: Stored) -> None:
        file, size = stored.file, stored.size
        headers = _SAFETY | {
            "content-type": (file.content_type or "application/octet-stream").strip(),
            "content-disposition": _as_attachment(file.name or file.id),
            "accept-ranges": "bytes",
        }
        if file.content_hash:
            headers["etag"] = f'"{file.content_hash}"'
        is_unchanged = request.headers.get("if-range") in (None, headers.get("etag"))
        asked = _asked_range(request.headers.get("range", ""), size) if is_unchanged else None
        start, stop = asked or (0, size)
        if asked:
            headers["content-range"] = f"bytes {start}-{stop - 1}/{size}"
        super().__init__(None, 206 if asked else 200, headers | {"content-length": str(stop - start)})
        self._pieces: AsyncGenerator[bytes, None] = contents.read(stored, start, stop)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with contextlib.aclosing(self._pieces) as pieces:
            # The first piece is read before the status is sent, so that an outage of the store gets a 503.
            piece = await anext(pieces, b"")
            await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
            while piece and not scope[CLIENT_GONE]():
                for start in range(0, len(piece), _SEND_BYTES):
                    body = piece[start : start + _SEND_BYTES]
                    await send({"type": "http.response.body", "body": body, "more_body": True})
                try:
                    piece = await anext(pieces, b"")
                except PodiumError as error:
                    # Uvicorn then closes the connection, which tells the client that the content is incomplete.
                    log.warning("The download of %s was cut short: %s", scope["path"], error)
                    return
            if not piece:
                await send({"type": "http.response.body"})


def _asked_range(header: str, size: int) -> tuple[int, int] | None:
    """Return a start and a stop. As HTTP allows, anything but one well-formed range is ignored."""
    match = _RANGE.fullmatch(header)
    first, last = match.groups() if match else ("", "")
    if not (first or last) or (first and last and int(last) < int(first)):
        return None
    start = int(first) if first else max(size - int(last), 0)
    if start >= size:
        raise HTTPException(416, f"The file has only {size} bytes", {"content-range": f"bytes */{size}"})
    return start, min(int(last) + 1, size) if first and last else size


def _as_attachment(name: str) -> str:
    """The first form of the name is for clients that do not know the second."""
    name = re.sub(r"[/\\]", "_", name)
    plain = re.sub(r"[^\w .()+-]", "_", name, flags=re.ASCII)
    return f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
