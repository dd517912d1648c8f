"""Reading a peer's response into the output of an HTTP or HTTP_POLL task, in Conductor's shape."""

from http import HTTPStatus
from typing import TYPE_CHECKING

from podium_engine.model.payload import Json, JsonObject, decode, nests_deeper_than, to_text
from podium_engine.runtime.http_text import decode_text, well_formed

if TYPE_CHECKING:
    import aiohttp

_MAX_OUTPUT_DEPTH = 200


async def read_past(response: "aiohttp.ClientResponse", limit: int) -> bytes:
    """The decompressed body, or just enough of it to show that it is longer than `limit`."""
    data = bytearray()
    while len(data) <= limit and (chunk := await response.content.read(64 * 1024)):
        data += chunk
    return bytes(data)


def parse_body(text: str) -> Json:
    try:
        value = decode(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return text if text.strip() else ""
    if value is None or isinstance(value, bool):
        # Conductor gives these three as text.
        return to_text(value)
    # The output wraps the body in two more levels.
    too_deep = isinstance(value, dict | list) and nests_deeper_than(_MAX_OUTPUT_DEPTH - 2, value, text)
    return text if too_deep else value


def output_of(response: "aiohttp.ClientResponse", body: Json) -> JsonObject:
    # As in Conductor, the headers that describe a compressed body go once it is decompressed.
    compressed = response.headers.get("Content-Encoding", "").lower() in ("gzip", "deflate", "br", "zstd")
    hidden = ("content-encoding", "content-length", "content-md5") if compressed else ()
    spellings: dict[str, str] = {}
    headers: dict[str, list[str]] = {}
    for raw_name, raw_value in response.raw_headers:
        name = raw_name.decode("latin-1")
        if name.lower() not in hidden:
            headers.setdefault(spellings.setdefault(name.lower(), name), []).append(decode_text(raw_value, ""))
    try:
        phrase = HTTPStatus(response.status).phrase
    except ValueError:
        phrase = well_formed(response.reason or "")
    return {"response": {"statusCode": response.status, "reasonPhrase": phrase, "headers": headers, "body": body}}
