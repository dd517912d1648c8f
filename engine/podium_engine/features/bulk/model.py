"""The requests, stored records and responses of bulk jobs."""

from typing import Annotated, Literal, NamedTuple, TypeAlias

import msgspec
from msgspec import Meta

from podium_engine.model.access.limits import NO_LIMITS, Limits
from podium_engine.model.wire import Wire
from podium_engine.model.wire.view import View

MAX_SAMPLE = 1000
MAX_REASON_LENGTH = 10_000

BulkAction: TypeAlias = Literal["retry", "restart", "terminate", "pause", "resume"]
JobStatus: TypeAlias = Literal["SELECTING", "RUNNING", "CANCELING", "COMPLETED", "CANCELED", "FAILED"]
# CANCELED is never stored. It is how PENDING is shown once the job has ended.
RunOutcome: TypeAlias = Literal["PENDING", "APPLIED", "COVERED", "SKIPPED", "REFUSED", "FAILED", "CANCELED"]


class BulkRequest(Wire, kw_only=True, omit_defaults=True):
    """What a job does. It is stored with the job."""

    action: BulkAction
    # In a stored job these two hold references in place of any secrets, so read them with `selection.criteria_of_job`.
    query: str = ""
    free_text: str = ""
    # Allows a request with no query and no free text.
    all: bool = False
    rate_per_second: Annotated[float, Meta(ge=0.001, le=1_000_000)] | None = None
    # For a retry or a restart.
    latest_definition: bool = False
    # For a retry.
    resume_subworkflow_tasks: bool = True
    # For a restart.
    reset_variables: bool = False
    # For a termination.
    reason: Annotated[str, Meta(max_length=MAX_REASON_LENGTH)] | None = None
    trigger_failure_workflow: bool = False


class Cursor(NamedTuple):
    """A place in the order of selection, in which a run comes before its sub-workflows."""

    created_at: int = 0
    depth: int = 0
    run_id: str = "00000000-0000-0000-0000-000000000000"


class JobProgress(msgspec.Struct):
    selected: int = 0
    # The last run selected.
    cursor: Cursor = Cursor()
    # No result before this position is PENDING.
    pending_from: int = 0
    # The number of runs with each outcome, except PENDING.
    counts: dict[RunOutcome, int] = {}

    @property
    def pending(self) -> int:
        return self.selected - sum(self.counts.values())


class Job(msgspec.Struct, kw_only=True):
    """A row of `bulk_jobs`."""

    id: str
    idempotency_key: str | None
    request: BulkRequest
    status: JobStatus = "SELECTING"
    created_by: str | None
    canceled_by: str | None = None
    # Why the job is FAILED.
    reason: str | None = None
    created_at: int
    due_at: int | None
    ended_at: int | None = None
    # The server that is working on a slice.
    leased_by: str | None = None
    leased_until: int = 0
    progress: JobProgress = msgspec.field(default_factory=JobProgress)
    # Its creator's limits on workflows and task types.
    limits: Limits = NO_LIMITS

    def end(self, status: JobStatus, now: int) -> None:
        self.status, self.due_at, self.ended_at, self.leased_by, self.leased_until = status, None, now, None, 0


class Result(NamedTuple):
    """A row of `bulk_results`."""

    job_id: str
    position: int
    run_id: str
    # The run's generation when it was selected.
    generation: int
    outcome: RunOutcome = "PENDING"
    detail: str | None = None


class BulkCounts(View, kw_only=True):
    pending: int
    applied: int
    covered: int
    skipped: int
    refused: int
    failed: int
    canceled: int


class BulkJobView(View, kw_only=True):
    id: str
    status: JobStatus
    request: BulkRequest
    # It grows while the job is SELECTING.
    selected: int
    counts: BulkCounts
    create_time: int
    end_time: int | None = None
    created_by: str | None = None
    canceled_by: str | None = None
    idempotency_key: str | None = None
    reason: str | None = None


class BulkResultView(View):
    workflow_id: str
    outcome: RunOutcome
    detail: str | None = None


class TaskCount(View):
    reference_task_name: str
    count: int


class BulkPreview(View, kw_only=True):
    preview_time: int
    matched: int
    # The rest describes only this many of the matches, the oldest.
    sampled: int
    counts: BulkCounts
    # For a retry or a restart, the tasks in the lists of these names in each `RecoveryPreview`, most frequent first.
    will_run: list[TaskCount]
    kept: list[TaskCount]
    discarded: list[TaskCount]
    interrupted: list[TaskCount]
    skipped: list[TaskCount]
    results: list[BulkResultView]


def counts_view(counts: dict[RunOutcome, int]) -> BulkCounts:
    by_field = {outcome.lower(): count for outcome, count in counts.items()}
    return BulkCounts(**(dict.fromkeys(BulkCounts.__struct_fields__, 0) | by_field))


def shown_counts(job: Job) -> dict[RunOutcome, int]:
    return {**job.progress.counts, shown_outcome(job, "PENDING"): job.progress.pending}


def shown_outcome(job: Job, outcome: RunOutcome) -> RunOutcome:
    return "CANCELED" if outcome == "PENDING" and job.ended_at else outcome


def job_view(job: Job) -> BulkJobView:
    return BulkJobView(
        id=job.id,
        status=job.status,
        request=job.request,
        selected=job.progress.selected,
        counts=counts_view(shown_counts(job)),
        create_time=job.created_at,
        end_time=job.ended_at,
        created_by=job.created_by,
        canceled_by=job.canceled_by,
        idempotency_key=job.idempotency_key,
        reason=job.reason,
    )
