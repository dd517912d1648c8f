"""Everything that decisions want written, committed together or not at all."""

from dataclasses import dataclass, field

from podium_engine.model.commands import Letter
from podium_engine.model.messages import Origin
from podium_engine.model.payload import storable, to_text
from podium_engine.model.records import (
    DeadLetter,
    Execution,
    Job,
    Kept,
    LogLine,
    MessageEntry,
    OpenTask,
    Outcome,
    Outgoing,
    Receipt,
    Task,
)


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
    history: list[MessageEntry] = field(default_factory=list)
    outgoing: list[Outgoing] = field(default_factory=list)
    dropped_outgoing_ids: list[str] = field(default_factory=list)
    # (task name, when the hand-out stops counting against its rate limit)
    hand_outs: list[tuple[str, int]] = field(default_factory=list)
    # Queues where a task has become claimable, or a limit has room again.
    stirred_queues: list[str] = field(default_factory=list)

    def record(self, origin: Origin, outcome: Outcome, detail: str, *, id: str, run_id: str | None, now: int) -> None:
        """Enter what came of a message in the history, and among the dead letters if it is one."""
        detail = storable(detail)
        message = (origin.source, origin.message_id, origin.handler, origin.action)
        self.history.append(MessageEntry(id, run_id, now, *message, outcome, detail))
        if outcome == "DEAD_LETTER":
            self.dead_letters.append(DeadLetter(id, run_id, now, detail, to_text(origin)))

    def extend(self, other: "Changes") -> None:
        for name in self.__slots__:
            if rows := getattr(other, name):
                getattr(self, name).extend(rows)
