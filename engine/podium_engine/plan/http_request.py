"""Where the input of an HTTP or HTTP_POLL task describes its request."""

from podium_engine.expressions.positions import value_at
from podium_engine.model.payload import Json, JsonObject

# The `encode` of a stored input whose uri has been encoded, except for the secrets that are yet to be filled in.
ONLY_SECRETS = "secrets"


def request_position(task_input: JsonObject) -> tuple[str, ...]:
    return () if task_input.get("http_request") is None else ("http_request",)


def request_in(task_input: JsonObject) -> Json:
    return value_at(task_input, request_position(task_input))


def is_encoded(request: JsonObject) -> bool:
    """Whether the text of the request's uri is percent-encoded already."""
    return request.get("encode") in (False, "false", ONLY_SECRETS)


def sends_json(request: Json) -> bool:
    """Whether the request's content type is JSON, as it is by default. A header wins over `contentType`."""
    content_type = value_at(request, ("contentType",)) or "application/json"
    if isinstance(headers := value_at(request, ("headers",)), dict):
        for name, value in headers.items():
            if name.lower() == "content-type" and value is not None:
                content_type = value
    return "json" in str(content_type).lower()
