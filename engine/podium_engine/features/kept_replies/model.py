"""A page of a run's kept replies."""

from msgspec import UNSET, UnsetType

from podium_engine.model.statuses import ResultStatus
from podium_engine.model.wire.view import RawObject, View

MAX_PAGE_SIZE = 100


class KeptReply(View, kw_only=True):
    # Null if the reply names no task. It is then for the next WAIT.
    task_reference_name: str | None
    status: ResultStatus
    # The event or the queue that it came from, or "api".
    source: str
    receive_time: int
    expire_time: int
    handler: str | None = None
    # Omitted if it is large, or if it holds a reason and the run has masked fields.
    output: RawObject | UnsetType = UNSET


class KeptReplyPage(View):
    total_hits: int
    results: list[KeptReply]
    next_start: int | None
