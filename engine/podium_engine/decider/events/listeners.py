"""Status listeners: turning a decision's events into outbox rows, which commit together with the decision."""

from collections.abc import Collection

from msgspec import to_builtins
from msgspec.structs import replace

from podium_engine.decider.context import DecisionContext
from podium_engine.decider.messages.outgoing import outgoing, sink_problem
from podium_engine.decider.state import RunState
from podium_engine.definitions.steps import Step
from podium_engine.model.events import RunEvent, TaskEvent
from podium_engine.model.messages import Publication
from podium_engine.model.records import Execution, Outgoing, RunHeader, Task
from podium_engine.views.masking import Mask
from podium_engine.views.summaries import task_summary, workflow_summary


def capture_summary(run: RunState, event: RunEvent, index: int) -> None:
    """If a listener wants this event, summarize the run now: it may change again before the decision ends."""
    definition = run.plan.definition
    if not definition.workflow_status_listener_enabled:
        return
    sink = definition.workflow_status_listener_sink or run.context.listeners.workflow_sink
    if sink and not sink_problem(sink) and (change := _change_of(event)):
        execution = replace(run.execution, input=run.input, updated_at=run.now)
        # A reason may quote a masked value of the task that failed. That task is always among the loaded ones.
        mask = Mask(definition.masked_fields, [execution, *run.tasks.values()])
        body = {"change": change} | to_builtins(workflow_summary(execution, definition, mask))
        run.summaries[index] = sink, Publication("Workflow Status Change", body)


def _change_of(event: RunEvent) -> str | None:
    """Return the `change` field of the notification, or None if listeners are not told of the event."""
    match event.kind:
        case "ended" | "amended":
            return "COMPLETED" if event.status == "COMPLETED" else "TERMINATED"
        case "quarantined":
            return None if event.previous == "PAUSED" else "PAUSED"
        case "ending" | "changed":
            return None
    return event.kind.upper()


def notifications(run: RunState) -> list[Outgoing]:
    """Return the outbox rows for a finished decision, in the order of its events."""
    context, rows = run.context, []
    if not (run.summaries or context.listeners.task_sink):
        return []
    changed = _changed_tasks(run) if context.listeners.task_sink else {}
    for index in sorted([*run.summaries, *changed]):
        if task := changed.get(index):
            rows += task_notification(task, run.step(task), run.execution, context, run.plan.definition.masked_fields)
        else:
            rows.append(_row(*run.summaries[index], run.execution.id, context))
    return rows


def _changed_tasks(run: RunState) -> dict[int, Task]:
    """Return the tasks whose status has changed, by the index of their last event. Only that status is reported."""
    first: dict[str, TaskEvent] = {}
    last_index, tasks = {}, run.with_forgotten()
    for index, event in enumerate(run.changes.events):
        if isinstance(event, TaskEvent) and event.kind != "discarded":
            first.setdefault(event.task_id, event)
            last_index[event.task_id] = index
    return {
        index: task
        for task_id, index in last_index.items()
        if (task := tasks.get(task_id)) and task.status != first[task_id].previous
    }


def task_notification(
    task: Task, step: Step, run: Execution | RunHeader, context: DecisionContext, masked_fields: Collection[str]
) -> list[Outgoing]:
    """Return the notification of a task's current status, or nothing if no listener wants it."""
    listeners = context.listeners
    is_wanted = not listeners.task_statuses or task.status in listeners.task_statuses
    if not (listeners.task_sink and is_wanted and step.definition.task_status_listener_enabled):
        return []
    mask = Mask(masked_fields, [task, run] if isinstance(run, Execution) else [task])
    message = Publication("Task Status Change", to_builtins(task_summary(task, run, mask)))
    return [_row(listeners.task_sink, message, task.execution_id, context)]


def _row(sink: str, message: Publication, run_id: str, context: DecisionContext) -> Outgoing:
    return outgoing(sink, message, id=context.new_id(), run_id=run_id, task_id=None, is_ordered=True, now=context.now)
