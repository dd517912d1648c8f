"""Task queues and their pollers, as the API shows them."""

from podium_engine.model.pauses import QueuePause
from podium_engine.model.wire import Wire
from podium_engine.model.wire.view import View


class PollData(View):
    queue_name: str
    last_poll_time: int
    domain: str | None = None
    worker_id: str | None = None


class PauseRequest(Wire, kw_only=True):
    domain: str | None = None
    reason: str | None = None


class ResumeRequest(Wire, kw_only=True):
    domain: str | None = None
    # If given, only the pause that began at this time is ended.
    pause_time: int | None = None


class PauseView(View):
    task_type: str
    pause_time: int
    # Absent for a pause of every domain.
    domain: str | None = None
    paused_by: str | None = None
    reason: str | None = None

    @classmethod
    def of(cls, pause: QueuePause) -> "PauseView":
        return cls(pause.name, pause.paused_at, pause.domain, pause.actor, pause.reason)


class QueueState(View):
    task_type: str
    paused: bool
    # The pauses of this name that are in force, in any domain.
    pauses: list[PauseView]
    domain: str | None = None
    # For a pause with an idempotency key: a request without that key had already paused the queue.
    already_paused: bool = False


class QueueView(View):
    task_type: str
    ready: int
    delayed: int
    running: int
    oldest_age_ms: int
    domain: str | None = None
    last_poll_time: int | None = None
    last_worker_id: str | None = None
    paused: bool = False
    pause: PauseView | None = None
    # The system tasks that the pause keeps from starting.
    held_system_tasks: int = 0
