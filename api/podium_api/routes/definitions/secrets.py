"""Secrets."""

import contextlib

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import Response

from podium_api.auth.authorizer import caller_of
from podium_api.dependencies import TheServices
from podium_api.http.conditions import ThePrecondition, with_etag
from podium_api.http.messages import Segment, empty_response, json_response, text_response
from podium_api.http.openapi import spec
from podium_api.http.text_values import text_value
from podium_engine.expressions.secrets.redaction import redaction_warning
from podium_engine.features.secrets.model import ValueList, ValueView
from podium_engine.model.access.limits import NO_LIMITS
from podium_engine.model.errors import NotFound
from podium_engine.model.wire.view import View

router = APIRouter(tags=["secrets"])


class ReEncrypted(View):
    secrets: int
    webhooks: int


@router.get("/secrets", **spec(gives=list[str]))
@router.post("/secrets", **spec(gives=list[str]))
async def list_secret_names(services: TheServices) -> Response:
    return json_response(sorted(await services.vault.values("secret")))


@router.put("/secrets/{key}", **spec(takes=str))
async def put_secret(services: TheServices, request: Request, key: Segment, precondition: ThePrecondition) -> Response:
    """The body is the value. It is stored encrypted, which needs PODIUM_SECRET_KEYS."""
    value = await text_value(request)
    await services.vault.put("secret", key, value, precondition)
    response = empty_response()
    if warning := redaction_warning("This secret", value):
        response.headers["Warning"] = f'299 - "{warning}"'
    return response


@router.get("/secrets/{key}", **spec(gives=str))
async def get_secret(services: TheServices, key: Segment) -> Response:
    response = text_response(await services.vault.value("secret", key))
    response.headers["Cache-Control"] = "no-store"
    return response


@router.get("/secrets/{key}/exists", **spec(gives=bool))
async def secret_exists(services: TheServices, key: Segment) -> Response:
    return json_response(key in await services.vault.values("secret"))


@router.delete("/secrets/{key}", **spec())
async def delete_secret(services: TheServices, key: Segment, precondition: ThePrecondition) -> Response:
    await services.vault.delete("secret", key, precondition)
    return empty_response()


@router.get("/podium/secrets", **spec(gives=ValueList))
async def describe_secrets(services: TheServices) -> Response:
    """Each secret's name and where it comes from, without its value."""
    return json_response(await services.vault.describe_all("secret"))


@router.get("/podium/secrets/{key}", **spec(gives=ValueView))
async def describe_secret(services: TheServices, key: Segment) -> Response:
    """Where a secret comes from, and its ETag, without its value."""
    view, version = await services.vault.describe("secret", key)
    return with_etag(json_response(view), [version])


@router.post("/podium/secrets/re-encrypt", **spec(gives=ReEncrypted))
async def re_encrypt_secrets(services: TheServices, request: Request) -> Response:
    """Re-encrypt every stored secret and webhook secret with the first key. Returns how many needed it.

    All namespaces use the same keys. So in the default one, for an admin with no limits, it covers them all.
    """
    counts, namespaces = [await services.vault.re_encrypt()], request.scope["context"].namespaces
    caller = caller_of(request)
    if namespaces and services.namespace.is_default and (not caller or caller.limits == NO_LIMITS):
        for each in (await namespaces.registry.read_all())[1:]:
            with contextlib.suppress(NotFound):
                counts.append(await (await namespaces.services_of(each.name)).vault.re_encrypt())
    return json_response(ReEncrypted(*map(sum, zip(*counts, strict=True))))
