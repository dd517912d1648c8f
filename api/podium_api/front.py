"""The way in. It evens out the clients' quirks, sends workers' calls down a thin path, and answers every error."""

import re
from collections.abc import Awaitable, Callable, Mapping

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from podium_api.errors import respond_to

Handler = Callable[[Request], Awaitable[Response]]
# By method and path. A path that ends in a slash takes one more segment, as `path_params["name"]`.
ThinRoutes = Mapping[tuple[str, str], Handler]

_SLASHES = re.compile(r"/{2,}")
# The SDKs send unset parameters as empty ones.
_EMPTY_PARAMETER = re.compile(rb"(?:^|&)[^&=]*=?(?=&|$)")


class Front:
    def __init__(self, app: FastAPI, thin_routes: ThinRoutes) -> None:
        self._app = app
        self._thin_routes = thin_routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["path"] = path = _SLASHES.sub("/", scope["raw_path"].decode(errors="replace"))
        scope["query_string"] = _EMPTY_PARAMETER.sub(b"", scope["query_string"])
        parent, _, name = path.rpartition("/")
        routes, method = self._thin_routes, scope["method"]
        handler = name and (routes.get((method, path)) or routes.get((method, f"{parent}/")))
        if not handler:
            await self._app(scope, receive, send)
            return
        scope["app"], scope["path_params"] = self._app, {"name": name}
        request = Request(scope, receive)
        try:
            response = await handler(request)
        except Exception as error:
            response = await respond_to(request, error)
        await response(scope, receive, send)
