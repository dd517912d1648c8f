"""The results that a mock can give, besides a plain output."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from http import HTTPStatus
from typing import Any, Literal, NamedTuple, TypeAlias


class Result(NamedTuple):
    status: Literal["COMPLETED", "FAILED", "FAILED_WITH_TERMINAL_ERROR"] = "COMPLETED"
    output: Mapping[str, Any] = {}
    reason: str | None = None
    # In virtual time. None means that the result never comes.
    seconds: float | None = 0
    is_response: bool = False


# An output, a result, or a function from the task's input to either.
Mock: TypeAlias = Mapping[str, Any] | Result | Callable[[dict[str, Any]], "Mapping[str, Any] | Result | None"]

# The task is taken and never answered, so only a timeout ends it.
NEVER = Result(seconds=None)


def fail(reason: str, *, terminal: bool = False, output: Mapping[str, Any] | None = None) -> Result:
    """A failure. The retry policy applies unless it is `terminal`."""
    return Result("FAILED_WITH_TERMINAL_ERROR" if terminal else "FAILED", output or {}, reason)


def response(status: int = 200, body: Any = None, headers: Mapping[str, str] | None = None) -> Result:
    """What the peer of an HTTP or HTTP_POLL task returns. The task's own rules decide whether it is a failure."""
    given = {
        "statusCode": status,
        "reasonPhrase": next((each.phrase for each in HTTPStatus if each == status), ""),
        "headers": {name: [value] for name, value in (headers or {}).items()},
        "body": body,
    }
    return Result(output={"response": given}, is_response=True)


def after(delay: float | timedelta, result: Mapping[str, Any] | Result) -> Result:
    """A result that takes this many seconds of virtual time."""
    return as_result(result)._replace(seconds=delay.total_seconds() if isinstance(delay, timedelta) else delay)


def as_result(given: object) -> Result:
    if isinstance(given, Result):
        return given
    if given is None or isinstance(given, Mapping):
        return Result(output=given or {})
    raise TypeError(f"A mock's result must be a dict, fail(), response(), after() or NEVER, and not {given!r}.")
