"""Giving a task to a worker. This is the only change to a run that is made without the run's lock."""

from collections.abc import Collection

from podium_engine.decider.context import DecisionContext
from podium_engine.decider.deadlines import queue_row
from podium_engine.decider.events.emitting import task_event
from podium_engine.decider.events.listeners import task_notification
from podium_engine.decider.limits.pauses import queues_of
from podium_engine.decider.records import is_polled
from podium_engine.definitions.steps import Step
from podium_engine.model.changes import Changes
from podium_engine.model.commands import Admitted
from podium_engine.model.definitions import TaskDef
from podium_engine.model.events import POLL, RecordBeforeHistory
from podium_engine.model.records import RunHeader, Task


def claim(
    task: Task,
    step: Step,
    run: RunHeader,
    worker_id: str | None,
    context: DecisionContext,
    changes: Changes,
    masked_fields: Collection[str] = (),
    limits: TaskDef | None = None,
) -> None:
    if not task.is_in_history:
        changes.records_before_history.append(RecordBeforeHistory.of_task(task))
        task.is_in_history = True
    else:
        changes.stepped_ids.append(task.id)
    now, previous = context.now, task.status
    task.status, task.updated_at, task.callback_seconds = "IN_PROGRESS", now, 0
    if is_polled(task):
        task.worker_id, task.started_at = worker_id, task.started_at or now
        task.poll_count += 1
    else:
        changes.mailbox_messages.append((task.execution_id, Admitted(task.id)))
    changes.events.append(task_event("claimed", task, previous, now, POLL))
    changes.outgoing += task_notification(task, step, run, context, masked_fields)
    changes.tasks.append(task.without_payloads())
    # A claim cannot see whether the run is paused. The timer checks that when it fires.
    is_affected = task.first_scheduled_at < context.pauses.last_end
    times = context.pauses.times_of_queues(queues_of(task), task.first_scheduled_at) if is_affected else ()
    changes.open_tasks.append(queue_row(task, step, priority=run.priority, paused=False, now=now, paused_times=times))
    if limits and limits.limits_rate:
        changes.hand_outs.append((task.def_name, now + limits.rate_limit_frequency_in_seconds * 1000, now))
