"""Conductor's statuses. Never add one: the official clients drop a response that has an unknown status."""

from typing import Final, Literal, TypeAlias

TaskStatus: TypeAlias = Literal[
    "SCHEDULED",
    "IN_PROGRESS",
    "COMPLETED",
    "COMPLETED_WITH_ERRORS",
    "SKIPPED",
    "FAILED",
    "FAILED_WITH_TERMINAL_ERROR",
    "TIMED_OUT",
    "CANCELED",
]
ResultStatus: TypeAlias = Literal["IN_PROGRESS", "COMPLETED", "FAILED", "FAILED_WITH_TERMINAL_ERROR", "CANCELED"]
WorkflowStatus: TypeAlias = Literal["RUNNING", "PAUSED", "COMPLETED", "FAILED", "TIMED_OUT", "TERMINATED"]

OPEN_TASK: Final = frozenset({"SCHEDULED", "IN_PROGRESS"})
FAILED_TASK: Final = frozenset({"FAILED", "FAILED_WITH_TERMINAL_ERROR"})
DECIDED_TASK: Final = FAILED_TASK | {"COMPLETED", "COMPLETED_WITH_ERRORS"}
UNSUCCESSFUL_TASK: Final = FAILED_TASK | {"TIMED_OUT", "CANCELED"}
RETRIABLE_TASK: Final = frozenset({"FAILED", "TIMED_OUT"})
OPEN_WORKFLOW: Final = frozenset({"RUNNING", "PAUSED"})

# The status that a run ends with when a task of this status can be neither retried nor ignored.
WORKFLOW_STATUS_AFTER: Final[dict[TaskStatus, WorkflowStatus]] = {
    "FAILED": "FAILED",
    "FAILED_WITH_TERMINAL_ERROR": "FAILED",
    "TIMED_OUT": "TIMED_OUT",
    "CANCELED": "TERMINATED",
}

# The status that a SUB_WORKFLOW task takes when its child ends with this status.
TASK_STATUS_AFTER: Final[dict[WorkflowStatus, TaskStatus]] = {
    "COMPLETED": "COMPLETED",
    "FAILED": "FAILED",
    "TIMED_OUT": "TIMED_OUT",
    "TERMINATED": "CANCELED",
}
