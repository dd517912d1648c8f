"""The address at which a caller reaches the server."""

from starlette.requests import Request

from podium_engine.model.namespaces import DEFAULT_NAMESPACE


def server_url(request: Request) -> str:
    """Return the URL that the caller used, with the prefix of its namespace."""
    namespace = request.scope["namespace"]
    return root_url(request) + ("" if namespace == DEFAULT_NAMESPACE else f"/ns/{namespace}")


def root_url(request: Request) -> str:
    """Return the URL of the server itself. Proxy headers are trusted, since only the caller sees the result."""
    if public_url := request.scope["context"].settings.public_url:
        return str(public_url).rstrip("/")
    scheme, host, prefix = (
        request.headers.get(f"x-forwarded-{part}", "").partition(",")[0].strip() for part in ("proto", "host", "prefix")
    )
    host = host or str(request.base_url).partition("://")[2]
    return f"{'https' if scheme.lower() == 'https' else 'http'}://{host.rstrip('/')}/{prefix.strip('/')}".rstrip("/")
