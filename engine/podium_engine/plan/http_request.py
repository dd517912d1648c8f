"""Where the input of an HTTP or HTTP_POLL task describes its request."""

from podium_engine.expressions.positions import value_at
from podium_engine.model.payload import Json, JsonObject


def request_position(task_input: JsonObject) -> tuple[str, ...]:
    return () if task_input.get("http_request") is None else ("http_request",)


def request_in(task_input: JsonObject) -> Json:
    return value_at(task_input, request_position(task_input))
