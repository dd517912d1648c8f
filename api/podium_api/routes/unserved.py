"""Routes of Conductor that Podium does not serve, where a served route's variable would otherwise match them."""

from fastapi import APIRouter
from starlette.requests import Request

from podium_engine.model.errors import NotFound

router = APIRouter(include_in_schema=False)

_UNSERVED = {
    "GET": [
        *(f"/workflow/{name}" for name in ("search", "search-v2", "search-by-tasks", "search-by-tasks-v2")),
        *(f"/tasks/{name}" for name in ("search", "search-v2")),
        *(
            f"/{resource}/{name}"
            for resource in ("workflow", "tasks")
            for name in ("externalstoragelocation", "external-storage-location")
        ),
    ],
    "POST": [
        "/workflow/test",
        "/tasks/queue/requeue/{name}",
        "/tasks/{workflow_id}/{status}/signal",
        "/tasks/{workflow_id}/{status}/signal/sync",
        "/workflow/bulk/{operation}",
    ],
    "PUT": ["/workflow/bulk/{operation}"],
}


async def refuse(request: Request) -> None:
    raise NotFound(f"Podium does not serve {request.method} {request.scope['path']}. Its routes are listed at /docs.")


for method, paths in _UNSERVED.items():
    for path in paths:
        router.add_api_route(path, refuse, methods=[method])
