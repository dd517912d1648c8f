"""Reading the request from an HTTP task's input."""

import re

from podium_engine.expressions.positions import value_at
from podium_engine.model.payload import Json, JsonObject, to_text

# The `encode` of a stored input whose uri has been encoded, except for the secrets that are yet to be filled in.
ONLY_SECRETS = "secrets"
NOT_IDEMPOTENT = ("POST", "PATCH")

_AUTHORITY = re.compile(r"(?:(https?)://)?(?:[^/?#@]{0,2000}@)?([^/?#\x00-\x20]{0,255})", re.IGNORECASE)


def request_position(task_input: JsonObject) -> tuple[str, ...]:
    return () if task_input.get("http_request") is None else ("http_request",)


def request_in(task_input: JsonObject) -> Json:
    return value_at(task_input, request_position(task_input))


def peer_of(task_input: JsonObject) -> str:
    """Return the host and port by which calls take turns. A secret in them counts as its reference, not its value."""
    found = _AUTHORITY.match(str(value_at(request_in(task_input), ("uri",))))
    assert found
    return found[2].lower().removesuffix(":443" if (found[1] or "").lower() == "https" else ":80")


def is_encoded(request: JsonObject) -> bool:
    """Whether the text of the request's uri is percent-encoded already."""
    return request.get("encode") in (False, "false", ONLY_SECRETS)


def content_type_of(request: Json) -> str:
    """Return the request's content type. A header takes precedence over `contentType`."""
    content_type = value_at(request, ("contentType",)) or "application/json"
    if isinstance(headers := value_at(request, ("headers",)), dict):
        for name, value in headers.items():
            if name.lower() == "content-type" and (value := header_value(name, value)) is not None:
                content_type = value
    return str(content_type)


def header_value(name: str, value: Json) -> Json:
    """Join a list of strings, which is how a response gives each header, into one value. None means no header."""
    if not isinstance(value, list) or not all(item is None or isinstance(item, str) for item in value):
        return value
    items = [item for item in value if item is not None]
    return ("; " if name.lower() == "cookie" else ", ").join(items) if items else None


def escapes_body(request: Json) -> bool:
    return value_at(request, ("escapeBody",)) not in (False, "false")


def setting_in(task_input: JsonObject, name: str) -> tuple[str, Json] | None:
    """Return the path and value of a setting, which may be inside `http_request` or at the top of the input."""
    for path, holder in (
        ("inputParameters.http_request", task_input.get("http_request")),
        ("inputParameters", task_input),
    ):
        if isinstance(holder, dict) and holder.get(name) not in (None, ""):
            return f"{path}.{name}", holder[name]
    return None


def wrong_setting(value: Json, expected: str) -> ValueError:
    return ValueError(f"is {to_text(value)[:100]}, but must be {expected}")
