"""Which tasks a paused queue holds, and which timeouts it stops.

A task's timeouts stop while its queue is paused. Those of its run, of the runs above that, and of their tasks that wait
for other tasks, stop while such a task is open. A pause makes no decision, so a run notes those times in its progress
later: when the task ends, or when one of those timeouts would fire.
"""

from collections.abc import Iterable, Sequence

from podium_engine.decider.messages.parents import waiting_tasks
from podium_engine.decider.state import RunState
from podium_engine.definitions.registry import spec_of
from podium_engine.model.commands import ChildWasHeld
from podium_engine.model.needs import Missing, Need
from podium_engine.model.pauses import OpenWork, PausedTime, QueuePause, QueuePauses
from podium_engine.model.progress import Progress
from podium_engine.model.records import Task, queue_name

# These only arrange other tasks, so no pause holds them.
CONTROL_FLOW = frozenset(
    {
        "SWITCH",
        "DECISION",
        "FORK_JOIN",
        "FORK_JOIN_DYNAMIC",
        "JOIN",
        "EXCLUSIVE_JOIN",
        "DO_WHILE",
        "FOR_EACH",
        "TRY_CATCH",
    }
)
# The timeouts of these stop whenever their run's do.
WAITS_FOR_OTHERS = CONTROL_FLOW | {"SUB_WORKFLOW"}
_MAX_NOTED_TIMES = 20
_OPEN_WORK, _UNREAD_HOLDS = Need("open_work"), Need("unread_holds")


def queues_of(task: Task | OpenWork) -> tuple[str, ...]:
    """Return the queues whose pauses hold this task."""
    if not spec_of(task.kind).is_system:
        return task.task_type, queue_name(task.task_type, task.domain)
    return () if task.kind in CONTROL_FLOW else (task.def_name, task.task_type)


def pause_of(pauses: QueuePauses, task: Task) -> QueuePause | None:
    return pauses.holding(queues_of(task)) if pauses.in_force else None


def paused_times(pauses: QueuePauses, progress: Progress, task: Task) -> Sequence[PausedTime]:
    """Return the times that do not count towards the task's timeouts."""
    if task.first_scheduled_at >= pauses.last_end:
        return ()
    times = pauses.times_of_queues(queues_of(task), task.first_scheduled_at)
    return times + paused_times_of_run(pauses, progress) if task.kind in WAITS_FOR_OTHERS else times


def paused_times_in(run: RunState, task: Task) -> Sequence[PausedTime]:
    return paused_times(run.context.pauses, run.progress, task)


def paused_times_of_run(pauses: QueuePauses, progress: Progress) -> list[PausedTime]:
    times = [PausedTime(start, end) for start, end in progress.paused_times]
    if progress.held_by and (pause := pauses.by_id.get(progress.held_by[0])):
        times.append(PausedTime(progress.held_by[1], pause.resumed_at, pause.id))
    return times


def note_ended_tasks(run: RunState, tasks: Iterable[Task]) -> None:
    """Call this once in a decision, with the tasks that it has ended."""
    pauses = run.context.pauses
    times = [
        PausedTime(start, min(end or task.ended_at, task.ended_at))
        for task in tasks
        if task.first_scheduled_at < pauses.last_end
        for start, end, _ in pauses.times_of_queues(queues_of(task), task.first_scheduled_at)
    ]
    if times:
        _note_ended(run, times)


def child_was_held(run: RunState, mailbox_message: ChildWasHeld) -> None:
    if run.execution.is_open:
        _note_ended(run, [PausedTime(*each) for each in mailbox_message.times])
        run.reviewed.add(mailbox_message.task_id)


def _note_ended(run: RunState, times: list[PausedTime]) -> None:
    _note(run, times)
    # This may have been the last work that the pause held. If it was not, the next timer finds that out.
    run.progress.held_by = None
    # A parent needs these times before any result of this decision, to judge the total timeout of its task.
    run.changes.mailbox_messages[:0] = [
        (parent.run_id, ChildWasHeld(parent.task_id, run.progress.paused_times)) for parent in waiting_tasks(run)
    ]


def note_open_tasks(run: RunState) -> None:
    """Bring the run's paused times up to date. Call this before acting on a timeout that depends on them."""
    pauses = run.context.pauses
    if run.execution.created_at >= pauses.last_end:
        return
    # One statement loads both, so a held task that ends meanwhile is in one or the other.
    if _OPEN_WORK not in run.loaded.met:
        raise Missing([_OPEN_WORK, _UNREAD_HOLDS])
    times = [each for work in run.fact(_OPEN_WORK) for each in pauses.times_of_queues(queues_of(work), work.since)]
    times += (PausedTime(*each) for message in run.fact(_UNREAD_HOLDS) for each in message.times)
    _note(run, times)
    run.progress.held_by = next(((each.pause_id, run.now) for each in times if not each.end), None)


def _note(run: RunState, times: Iterable[PausedTime]) -> None:
    """Add these times, up to now. Past the limit the oldest are joined, which can only delay a timeout."""
    merged: list[tuple[int, int]] = []
    for start, given_end, _ in sorted([*paused_times_of_run(run.context.pauses, run.progress), *times]):
        end = given_end or run.now
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        elif start < end:
            merged.append((start, end))
    if (excess := len(merged) - _MAX_NOTED_TIMES) > 0:
        merged[: excess + 1] = [(merged[0][0], merged[excess][1])]
    run.progress.paused_times = merged
