"""The web console's files. They hold no data, so they need no token."""

import re
from pathlib import Path
from urllib.parse import quote

from fastapi import APIRouter
from starlette.responses import FileResponse, PlainTextResponse, RedirectResponse, Response

from podium_api.http.messages import Segment
from podium_engine.model.errors import NotFound

router = APIRouter(include_in_schema=False)

FOLDER = Path(__file__).parents[1] / "console"

_ASSET_NAME = re.compile(r"[\w-][\w.-]{0,200}", re.ASCII)
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_SECURITY_HEADERS = {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"}
_PAGE = _SECURITY_HEADERS | {"Cache-Control": "no-store"}
# An asset's name holds a hash of its content.
_ASSET = _SECURITY_HEADERS | {"Cache-Control": "public, max-age=31536000, immutable"}
_NOT_BUILT = """\
Podium is running, but its console has not been built.

Building it needs Node.js and npm. In a checkout, run

    make console

and reload this page. Otherwise, install Podium again with npm on the path.

The API works without the console. It is under /api, and described at /docs.
"""


def is_built() -> bool:
    return (FOLDER / "index.html").is_file()


@router.api_route("/", methods=["GET", "HEAD"])
async def page() -> Response:
    if not is_built():
        return PlainTextResponse(_NOT_BUILT, headers=_PAGE)
    return FileResponse(FOLDER / "index.html", headers=_PAGE)


@router.get("/ns/{name}")
async def namespace_page(name: Segment) -> Response:
    """The page's links are relative, so its address must end in a slash."""
    return RedirectResponse(f"./{quote(name, safe='')}/")


@router.api_route("/assets/{name}", methods=["GET", "HEAD"])
async def asset(name: str) -> Response:
    path = FOLDER / "assets" / name
    if not _ASSET_NAME.fullmatch(name) or not path.is_file():
        raise NotFound(f"The console has no file {name!r}. If Podium has been upgraded, reload the page.")
    return FileResponse(path, headers=_ASSET)


@router.get("/execution/{workflow_id}")
async def execution(workflow_id: Segment) -> Response:
    """Redirect the link that Conductor's SDKs print.

    The target is relative, so it works under a proxy's path prefix.
    """
    return RedirectResponse(f"../#/runs/{quote(workflow_id, safe='')}")
