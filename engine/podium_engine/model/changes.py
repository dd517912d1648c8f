"""Everything that decisions want written, committed together or not at all."""

from dataclasses import dataclass, field

from podium_engine.model.commands import Letter
from podium_engine.model.records import DeadLetter, Execution, Job, Kept, LogLine, OpenTask, Receipt, Task


@dataclass(slots=True)
class Changes:
    snapshots: list[tuple[str, str]] = field(default_factory=list)
    executions: list[Execution] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)
    open_tasks: list[OpenTask] = field(default_factory=list)
    closed_task_ids: list[str] = field(default_factory=list)
    deleted_task_ids: list[str] = field(default_factory=list)
    letters: list[tuple[str, Letter]] = field(default_factory=list)
    read_letter_ids: list[int] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    dropped_job_ids: list[str] = field(default_factory=list)
    kept: list[Kept] = field(default_factory=list)
    dropped_kept_ids: list[str] = field(default_factory=list)
    logs: list[LogLine] = field(default_factory=list)
    receipts: list[Receipt] = field(default_factory=list)
    dead_letters: list[DeadLetter] = field(default_factory=list)
    # (task name, when the hand-out stops counting against its rate limit)
    hand_outs: list[tuple[str, int]] = field(default_factory=list)
    # Queues where a task has become claimable, or a limit has room again.
    stirred_queues: list[str] = field(default_factory=list)

    def extend(self, other: "Changes") -> None:
        for name in self.__slots__:
            if rows := getattr(other, name):
                getattr(self, name).extend(rows)
