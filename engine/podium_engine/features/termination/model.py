"""The request and the response of a tree's termination."""

from podium_engine.model.wire import Wire
from podium_engine.model.wire.view import View


class TreeTerminationRequest(Wire, kw_only=True):
    reason: str | None = None


class Tree(View):
    root_id: str
    # The root counts too, if it is open.
    open_runs: int
    # Whether there are more open runs than were counted.
    truncated: bool


class TreeTermination(View):
    root_id: str
    # False while some runs are still open. The server goes on terminating them.
    finished: bool
