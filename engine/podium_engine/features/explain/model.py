"""The response of the explain route. Times are epoch milliseconds."""

from typing import Literal, TypeAlias

from podium_engine.model.statuses import WorkflowStatus
from podium_engine.model.wire.view import View

# problem: something must be fixed. action: someone must reply. info: the run will continue by itself.
Severity: TypeAlias = Literal["problem", "action", "info"]

ReasonKind: TypeAlias = Literal[
    "NO_WORKER",
    "QUEUED",
    "QUEUE_PAUSED",
    "WORKING",
    "CONCURRENCY_LIMIT",
    "RATE_LIMIT",
    "RUN_LIMIT",
    "RETRY",
    "CALLBACK",
    "START_DELAY",
    "TIMER",
    "AWAITING_MESSAGE",
    "AWAITING_HUMAN",
    "DEAD_LETTER",
    "HANDLER_PAUSED",
    "BROKER_OFF",
    "NOT_SUBSCRIBED",
    "SENDING",
    "UNDELIVERED",
    "CIRCUIT_OPEN",
    "HTTP_CALL",
    "POLLING",
    "SCRIPT",
    "JOB",
    "ITEMS",
    "DECIDING",
    "STUCK_JOIN",
    "PAUSED",
    "CLEANING_UP",
    "FAULT",
    "SUB_WORKFLOWS",
    "BLOB_STORE",
    "NO_DECIDER",
    "OVERDUE",
    "FAILED",
    "TIMED_OUT",
    "TERMINATED",
    "NOT_RETRYABLE",
    "CLEANUP_CUT_SHORT",
    "FAILURE_WORKFLOW",
    "MORE",
]


class NextCall(View):
    """A call to Podium that moves the run on. `body` is JSON text."""

    # As in "To resume it".
    purpose: str
    method: str
    path: str
    curl: str
    body: str | None = None


class NextMessage(View):
    """A reply that completes the task. Sent to `failed_queue`, it fails the task."""

    # The name of an SQS reply queue, or another source's address, such as redis:done.
    queue: str
    body: str
    failed_queue: str | None = None


class Via(View):
    """A SUB_WORKFLOW task on the way down to a reason."""

    workflow_id: str
    task_id: str
    task_reference_name: str


class Reason(View, kw_only=True):
    # Null for a reason that is about a whole run.
    task_reference_name: str | None
    kind: ReasonKind
    severity: Severity
    # `summary`, and then the text of `http` and `sqs`.
    message: str
    summary: str
    # The run that it is about, which with `via` is a descendant of the one that was asked about.
    workflow_id: str
    # How many tasks the reason covers. The other fields describe the first of them.
    count: int
    task_id: str | None = None
    via: list[Via] = []
    task_type: str | None = None
    domain: str | None = None
    # When the wait ends or times out.
    due_time: int | None = None
    http: NextCall | None = None
    sqs: NextMessage | None = None


class Explanation(View):
    workflow_id: str
    status: WorkflowStatus
    reasons: list[Reason]
