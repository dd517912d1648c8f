"""Routes of Conductor that Podium does not serve, where a served route's variable would otherwise match them."""

from fastapi import APIRouter
from starlette.requests import Request

from podium_engine.model.errors import NotFound

router = APIRouter(include_in_schema=False)


@router.get("/workflow/externalstoragelocation")
@router.get("/workflow/external-storage-location")
@router.get("/tasks/externalstoragelocation")
@router.get("/tasks/external-storage-location")
async def refuse(request: Request) -> None:
    raise NotFound(f"Podium does not serve {request.method} {request.scope['path']}. Its routes are listed at /docs.")
