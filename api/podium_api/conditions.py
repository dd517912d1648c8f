"""Conditional requests: the ETag of an answer, and the If-Match and If-None-Match of a write."""

from collections.abc import Collection
from typing import Annotated

from fastapi import Depends, Header
from msgspec import Raw
from starlette.responses import Response

from podium_api.exchange import json_response
from podium_engine.model.preconditions import Precondition, etag_of

_Lines = list[str] | None


async def _precondition(
    if_match: Annotated[_Lines, Header(description="Write only over an item with one of these ETags.")] = None,
    if_none_match: Annotated[_Lines, Header(description="With `*`, write only if there is no such item.")] = None,
) -> Precondition:
    return Precondition(*(None if lines is None else ", ".join(lines) for lines in (if_match, if_none_match)))


ThePrecondition = Annotated[Precondition, Depends(_precondition)]


def item_response(body: str) -> Response:
    return with_etag(json_response(Raw(body)), [body])


def with_etag(response: Response, bodies: Collection[str]) -> Response:
    """An answer about several items has no tag."""
    if len(bodies) == 1:
        response.headers["ETag"] = etag_of(*bodies)
    return response
