"""Reading an input or an output that was uploaded earlier. It takes the body's place, and so gets the same checks."""

import contextlib
from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.types import Message

from podium_api.dependencies import services_of
from podium_api.http.bodies import Body
from podium_engine.model.errors import Invalid


@contextlib.asynccontextmanager
async def upload_as_body(request: Request, field: str, path: str, purpose: str) -> AsyncIterator[None]:
    """Within this, the request's body is the upload that its `field` names. See `UploadedPayloads.use`."""
    files = services_of(request).files
    stored = await files.payloads.use(field, path, purpose)
    if not stored.size:
        raise Invalid.at(field, "names an empty upload")
    body: Body = request.scope["body"]
    async with contextlib.aclosing(files.contents.read(stored)) as pieces:

        async def receive() -> Message:
            piece = await anext(pieces, b"")
            return {"type": "http.request", "body": piece, "more_body": bool(piece)}

        body.replace(receive, stored.size)
        try:
            yield
        except Invalid as error:
            raise Invalid.at(field, f"names an upload that is refused. {error}") from None
