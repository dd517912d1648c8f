"""Reading requests and writing responses the way that Conductor's clients need."""

from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

from fastapi import Path, Query
from pydantic import AfterValidator
from starlette.requests import Request
from starlette.responses import Response

from podium_api.dependencies import services_of
from podium_api.http.bodies import Body
from podium_api.http.json_bodies import FEW_VALUES, admit_decoding, read_if_many_values, utf8_text
from podium_api.http.transfers.large_payloads import read_if_over_threshold, read_streamed
from podium_api.http.transfers.large_responses import LargeResponse
from podium_engine.definitions.submitted import Submitted
from podium_engine.model.errors import Invalid, TooLarge
from podium_engine.model.large.pointers import POINTER_OPENING_BYTES
from podium_engine.model.payload import SPLIT_LENGTH, Json, JsonObject, encode
from podium_engine.model.wire import Wire, keep_digits, parse, read
from podium_engine.model.wire.large_bodies import check_typed_items, with_payload_encoded
from podium_engine.runtime.threads import in_thread

T = TypeVar("T")

MAX_LISTED = 10_000
# Checking a definition of this length against its type takes about 10 ms.
_LONG_TO_CHECK = 100_000
# One byte is found much faster than several.
_BACKSLASH = ord("\\")
# The scope key of the type that the route's description gives for its body.
BODY_TYPE = "body_type"

# Routes are matched before decoding, so that a name may hold a slash.
Segment = Annotated[str, AfterValidator(unquote)]
VersionSegment = Annotated[int, Path(ge=-(2**31), lt=2**31)]
VersionQuery = Annotated[int | None, Query(ge=-(2**31), lt=2**31)]


async def body_bytes(request: Request) -> bytes:
    body: Body = request.scope["body"]
    return await body.read()


async def body_text(request: Request) -> str:
    body: Body = request.scope["body"]
    return utf8_text(await body.read())


async def json_text(request: Request) -> str:
    """Return the text of a body that is about to be decoded whole."""
    await admit_decoding(request)
    return await body_text(request)


def parse_body(text: str) -> Json:
    if not text or text.isspace():
        raise Invalid.at("", "The request needs a JSON body.")
    return parse(text)


async def body_json(request: Request, shape: type[Wire] | None = None) -> Json:
    """Parse the body. `shape` is the type that it, or each of its items, will be read as."""
    value = parse_body(text := await json_text(request))
    if isinstance(value, list) and len(value) > MAX_LISTED:
        raise Invalid.at("", f"The body lists {len(value)} items, and no route takes more than {MAX_LISTED}.")

    def check() -> None:
        if len(text) > FEW_VALUES and (described := shape or request.scope.get(BODY_TYPE)):
            check_typed_items(value, described)
        if shape:
            keep_digits(value, shape, text)

    if len(text) > _LONG_TO_CHECK:
        await in_thread(check)
    else:
        check()
    return value


async def one_or_many(request: Request, shape: type[Wire] | None = None) -> list[Submitted]:
    body = await body_json(request, shape)
    if isinstance(body, list):
        return [Submitted(f"[{index}]", each) for index, each in enumerate(body)]
    return [Submitted("", body)]


async def optional_body(request: Request, shape: type[T]) -> T:
    """An empty or null body counts as an empty object."""
    return _read_optional(await json_text(request), shape)


def _read_optional(text: str, shape: type[T]) -> T:
    value = parse(text) if text.strip() else None
    if len(text) > FEW_VALUES:
        check_typed_items(value, shape)
    return read({} if value is None else value, shape, text)


async def body_with_payload(request: Request, shape: type[T], *, is_optional: bool = True) -> T:
    """Read a start or a task's result. The members of a large payload stay text: see `with_members_decoded`.

    A payload past the threshold for the blob store has `LargeValue`s instead.
    """
    body: Body = request.scope["body"]
    try:
        content = await body.read()
    except TooLarge as refusal:
        return await read_streamed(request, shape, refusal)
    is_over = len(content) > services_of(request).payloads.threshold_bytes
    if is_over and (split := await read_if_over_threshold(request, shape, content)) is not None:
        return split
    if len(content) > FEW_VALUES and (large := await read_if_many_values(request, shape)) is not None:
        body.discard()
        return large
    text = utf8_text(content)
    whole = _read_optional(text, shape) if is_optional else read(parse_body(text), shape, text)
    return whole if len(content) < SPLIT_LENGTH else with_payload_encoded(whole)


async def body_object(request: Request) -> JsonObject:
    return await optional_body(request, JsonObject)


class PlainResponse(Response):
    """A 200 response with ready-made headers. Starlette's header building adds measurably to the cost of a task."""

    status_code, background = 200, None

    def __init__(self, body: bytes, content_type: bytes) -> None:
        self.body, self.content_type = body, content_type
        self.raw_headers = [(b"content-length", b"%d" % len(body)), (b"content-type", content_type)]


def json_response(value: Any) -> Response:
    json = encode(value)
    has_pointers = _BACKSLASH in json and POINTER_OPENING_BYTES in json
    return LargeResponse.of(json) if has_pointers else PlainResponse(json, b"application/json")


def text_response(text: str) -> Response:
    """Ids must be bare text: the JavaScript SDK chooses its parser by the content type."""
    return PlainResponse(text.encode(), b"text/plain; charset=utf-8")


def empty_response(status: int = 200) -> Response:
    return Response(status_code=status)
