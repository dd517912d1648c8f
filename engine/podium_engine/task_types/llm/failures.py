"""What a provider's errors mean for the task. Only what passes by itself is waited for."""

import re
from collections.abc import Mapping
from typing import TypeVar

import msgspec

from podium_engine.plugin import TaskFailed, TryLater, variable_name
from podium_engine.task_types.llm.providers import Endpoint

T = TypeVar("T")

CONNECT_SECONDS = 10
ANSWER_SECONDS = 600

_NO_CREDIT = re.compile(r"insufficient_quota|billing_(error|hard_limit|not_active)|credit balance|API usage limits")
# OpenAI answers 429 to a request that is larger than a whole minute's limit.
_TOO_LARGE = "Request too large"
_MAX_QUOTED = 1000


def of_status(endpoint: Endpoint, status: int, headers: Mapping[str, str], body: str) -> Exception:
    body = body[:20_000]
    answered = f"The provider {endpoint.provider} answered {status}"
    said = _message_in(body)[:_MAX_QUOTED]
    credentials = variable_name(endpoint.key_variable)
    if endpoint.provider == "bedrock" and not endpoint.key:
        credentials = "the server's AWS credentials"
    if status == 401:
        # The provider's text quotes a part of the key.
        return TaskFailed(f"{answered}: it refuses the key. Check {credentials}.", is_terminal=True)
    if status == 402 or (status < 500 and _NO_CREDIT.search(body)):
        return TaskFailed(f"{answered}: the account's quota or credit is used up. {said}", is_terminal=True)
    if status < 400:
        reason = f"{answered}. Podium follows no redirect with a key. Check {variable_name(endpoint.url_variable)}."
        return TaskFailed(reason, is_terminal=True)
    is_passing = status in (408, 409, 429, 499) or (status >= 500 and status not in (501, 505))
    if is_passing and not said.startswith(_TOO_LARGE):
        return TryLater(f"{answered}: {said}", retry_after=_retry_after(headers))
    advice = {
        403: f" Check what {credentials} may do.",
        404: f" Check the model and {variable_name(endpoint.url_variable)}.",
    }
    return TaskFailed(f"{answered}: {said.rstrip('.')}.{advice.get(status, '')}", is_terminal=True)


def _retry_after(headers: Mapping[str, str]) -> float | str | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    return headers.get("retry-after")


def _message_in(body: str) -> str:
    try:
        found = msgspec.json.decode(body)
    except (msgspec.DecodeError, RecursionError):
        return body.strip() or "(no text)"
    for name in ("error", "message"):
        found = found.get(name, found) if isinstance(found, dict) else found
    return found if isinstance(found, str) else body


def unreachable(endpoint: Endpoint, error: BaseException) -> Exception:
    reason = f"The connection to the provider {endpoint.provider} failed: {str(error) or type(error).__name__}"
    return TryLater(reason)


def timed_out(endpoint: Endpoint) -> Exception:
    """This is not waited out, since each repeat might be charged for and time out again."""
    reason = f"The provider {endpoint.provider} timed out: it gave no answer in {ANSWER_SECONDS:g} seconds."
    return TaskFailed(f"{reason} It may still charge for the call.")


def read(endpoint: Endpoint, body: object, shape: type[T]) -> T:
    """Check the form of a successful response."""
    try:
        return msgspec.json.decode(body, type=shape) if isinstance(body, bytes) else msgspec.convert(body, shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        reason = f"The response of the provider {endpoint.provider} does not follow its API: {error}."
        raise TaskFailed(f"{reason} Check {variable_name(endpoint.url_variable)}.") from None
