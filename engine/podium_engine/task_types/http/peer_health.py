"""What one call shows about its peer, for the peer's circuit breaker."""

import re
from collections.abc import Sequence
from http import HTTPStatus
from typing import TYPE_CHECKING

import msgspec

from podium_engine.expressions.positions import value_at
from podium_engine.model.commands import JobDone
from podium_engine.model.http.retry_after import RETRY_AFTER_STATUSES, seconds_asked
from podium_engine.model.jobs import HttpCall
from podium_engine.runtime.circuits.outcomes import PeerCall, PeerFailure
from podium_engine.task_types.http.inputs import NOT_IDEMPOTENT, request_in
from podium_engine.task_types.http.statuses import StatusRules

if TYPE_CHECKING:
    import aiohttp

# Not 500, which is usually the fault of one path or one request.
_FAILING_STATUSES = (429, 502, 503, 504)
_SEGMENT = re.compile(r"[^/?&]+")
_URI_CHARACTERS_COMPARED = 500


class PeerWatch:
    """Only the first response counts. Whatever follows a redirect may be another peer's doing."""

    def __init__(self, now: int) -> None:
        self._now = now
        self._is_idempotent = False
        self._has_answered = False
        self._failure: PeerFailure | None = None

    def middleware(self, method: str, rules: StatusRules) -> "aiohttp.ClientMiddlewareType":
        self._is_idempotent = method not in NOT_IDEMPOTENT

        async def each_hop(hop: "aiohttp.ClientRequest", send: "aiohttp.ClientHandlerType") -> "aiohttp.ClientResponse":
            response = await send(hop)
            if not self._has_answered:
                self._has_answered = True
                self._note_status(response.status, response.headers.get("Retry-After"), rules)
            return response

        return each_hop

    def _note_status(self, status: int, retry_after: str | None, rules: StatusRules) -> None:
        if status in _FAILING_STATUSES and not rules.accepts(status):
            asked = retry_after if status in RETRY_AFTER_STATUSES else None
            # A proxy may send a bare 503 after it has passed the request on.
            was_declined = status == HTTPStatus.TOO_MANY_REQUESTS or asked is not None
            self._failure = PeerFailure(
                f"It returned {status} {HTTPStatus(status).phrase}.",
                may_repeat=(was_declined or self._is_idempotent) and not rules.forbids_retry(status),
                retry_after_seconds=seconds_asked(asked or "", self._now),
            )

    def note_outage(self, error: Exception, description: str) -> None:
        import aiohttp

        if not self._has_answered:
            was_not_sent = isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            reason = f"{description[:1].upper()}{description[1:]}."
            self._failure = PeerFailure(reason, may_repeat=was_not_sent or self._is_idempotent)

    def outcome(self, done: JobDone) -> JobDone | PeerCall:
        return PeerCall(done, self._failure) if self._has_answered or self._failure else done


def path_of(payload: str) -> Sequence[str]:
    uri = value_at(request_in(msgspec.json.decode(payload, type=HttpCall).input), ("uri",))
    return _SEGMENT.findall(str(uri)[:_URI_CHARACTERS_COMPARED])
