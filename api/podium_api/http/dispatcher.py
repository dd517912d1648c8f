"""The ASGI entry point for every request.

It normalizes the path and query, finds the namespace and the route, authorizes the caller and turns errors into
responses. The workers' hot routes ("thin" routes) are called directly, bypassing FastAPI's routing and dependency
injection.
"""

import re
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import NamedTuple

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from podium_api.auth.authorizer import Authorizer
from podium_api.auth.rules import NO_ROUTE, Audit, Rule, rule_for
from podium_api.dependencies import AppContext
from podium_api.http import bodies
from podium_api.http.errors import respond_to
from podium_api.http.messages import PlainResponse
from podium_api.http.namespaces import enter, split_path
from podium_api.http.protocol import RESPOND_AT_ONCE, has_too_much_unsent
from podium_api.telemetry.requests import StatusRecorder
from podium_engine.model.errors import PodiumError
from podium_engine.model.namespaces import DEFAULT_NAMESPACE
from podium_engine.model.namespaces.current import current_namespace
from podium_engine.runtime.memory import SMALL_BYTES, Use, full

Handler = Callable[[Request], Awaitable[Response]]
# Keyed by method and path. A path that ends in a slash takes one more segment, as `path_params["name"]`.
ThinRoutes = Mapping[tuple[str, str], Handler]

_SLASHES = re.compile(r"/{2,}")
# The SDKs send unset parameters as empty ones.
_EMPTY_PARAMETER = re.compile(rb"(?:^|&)[^&=]*=?(?=&|$)")


class _MatchedRoute(NamedTuple):
    rule: Rule
    first_variable: str | None = None
    thin_handler: Handler | None = None


def _respond_at_once(response: PlainResponse, scope: Scope, send: Send, audited: StatusRecorder | None) -> bool:
    """Hand a thin route's small response straight to the connection, unless something on the way would change it."""
    if type(send) is not StatusRecorder or len(response.body) > SMALL_BYTES or len(response.raw_headers) > 2:
        return False
    if not ((respond := scope.get(RESPOND_AT_ONCE)) and respond(scope, response.content_type, response.body)):
        return False
    send.status = (audited or send).status = 200
    return True


class AsgiDispatcher:
    def __init__(self, app: FastAPI, thin_routes: ThinRoutes, authorizer: Authorizer, context: AppContext) -> None:
        self.app = app
        self._context = context
        self._authorizer = authorizer
        self._thin_routes = {
            (method, path): _MatchedRoute(
                rule_for(method, f"{path}{{name}}" if path.endswith("/") else path), None, handler
            )
            for (method, path), handler in thin_routes.items()
        }
        self._matchers = [(route.matches, route.path or "") for route in iter_route_contexts(app.routes)]
        self._memory = context.services.memory
        self._serve_with_cors = CORSMiddleware(
            self._serve,
            allow_origin_regex=".*",
            allow_methods=["*"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["ETag", "Podium-Warning", "Retry-After"],
        )

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        path = scope["raw_path"].decode(errors="replace")
        path = _SLASHES.sub("/", path) if "//" in path else path
        scope["namespace"], scope["path"] = split_path(path) if path.startswith("/ns/") else (DEFAULT_NAMESPACE, path)
        query = scope["query_as_sent"] = scope["query_string"]
        if query:
            scope["query_string"] = _EMPTY_PARAMETER.sub(b"", query)
        headers = scope["headers_by_name"] = dict(scope["headers"])
        is_listed = b"origin" in headers and self._authorizer.origins.is_listed(headers[b"origin"])
        return (self._serve_with_cors if is_listed else self._serve)(scope, receive, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        found, headers = self._find(scope), scope["headers_by_name"]
        use: Use = "requests" if found.rule.roles else "unauthenticated_requests"
        size = int(headers.get(b"content-length", 0))
        body = scope["body"] = bodies.Body(receive, size, self._memory, use)
        scope["app"], scope["context"], scope["route_name"] = self.app, self._context, found.rule.route
        request, recorder = Request(scope, receive), None if found.rule.audit is Audit.NEVER else StatusRecorder(send)
        respond: ASGIApp
        in_flight = None
        current_namespace.set(scope["namespace"])
        try:
            try:
                if scope["namespace"] != DEFAULT_NAMESPACE:
                    entered = await enter(scope, self._context, needs_token=bool(found.rule.roles))
                    if isinstance(entered, PodiumError):
                        # A caller who may not use a namespace must not learn whether it exists.
                        await self._authorizer.admit(request, headers, found.rule._replace(audit=Audit.NEVER), None)
                        raise entered
                    if in_flight := entered and entered.requests:
                        in_flight.add()
                await self._authorizer.admit(request, headers, found.rule, found.first_variable)
                if handler := found.thin_handler:
                    share = scope["context"].services.share
                    if scope["method"] != "GET":
                        respond = await share.serve(partial(handler, request), size)
                    else:
                        # A poll mostly waits, so it is no load.
                        respond = await (
                            share.in_turn(partial(handler, request)) if share.gives_way else handler(request)
                        )
                else:
                    respond = self._serve_api if scope["path"].startswith("/api/") else self.app
            except Exception as error:
                respond = await respond_to(request, error)
            if not (type(respond) is PlainResponse and _respond_at_once(respond, scope, send, recorder)):
                await respond(scope, receive, recorder or send)
        finally:
            body.release()
            try:
                if recorder and recorder.status and (action := scope.get("action")) and action.entries:
                    await action.end(recorder.status)
            finally:
                if in_flight:
                    in_flight.remove()

    async def _serve_api(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serve a request within its namespace's share of the server."""
        services = scope["context"].services
        if scope["path"] == "/api/health":
            await self.app(scope, receive, send)
        elif scope["method"] == "GET":
            await services.share.serve(partial(self._serve_read, scope, receive, send), 0, is_read=True)
        else:
            size = int(scope["headers_by_name"].get(b"content-length", 0))
            async with services.standby.in_use():
                await services.share.serve(partial(self.app, scope, receive, send), size)

    async def _serve_read(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Refuse a large response while too many bytes are unsent. A read has had no effect, so it can be refused."""
        is_refused = False

        async def send_unless_full(message: Message) -> None:
            nonlocal is_refused
            if message["type"] == "http.response.start" and has_too_much_unsent(self._memory):
                length = dict(message["headers"]).get(b"content-length", 0)
                is_refused = int(length) > SMALL_BYTES
            if not is_refused:
                await send(message)

        await self.app(scope, receive, send_unless_full)
        if is_refused:
            refusal = await respond_to(Request(scope), full())
            await refusal(scope, receive, send)

    def _find(self, scope: Scope) -> _MatchedRoute:
        """Match in the router's order with its own matchers, so the access rule belongs to the route that will run."""
        method, path = scope["method"], scope["path"]
        parent, _, name = path.rpartition("/")
        if thin := name and (self._thin_routes.get((method, path)) or self._thin_routes.get((method, f"{parent}/"))):
            scope["path_params"] = {"name": name}
            return thin
        for matches, template in self._matchers:
            match, matched = matches(scope)
            if match is Match.FULL:
                return _MatchedRoute(rule_for(method, template), next(map(str, matched["path_params"].values()), None))
        return _MatchedRoute(NO_ROUTE)
