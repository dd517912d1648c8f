"""Holding a run to the limits of the callers who act on it.

A run remembers the limits of whoever gave it its input, and passes them on to the runs that it starts. They apply to
the workflows and task types that its data names. Those that a registered definition names were its author's choice.
A task or a definition that is data may not publish to a broker, whose messages can start or end any run.
"""

import re

from msgspec import UNSET

from podium_engine.decider.messages.outgoing import is_internal
from podium_engine.decider.state import RunState
from podium_engine.definitions.named import publishes_as, task_type_of
from podium_engine.definitions.steps import Step
from podium_engine.definitions.written_names import failure_workflow_of
from podium_engine.model import commands as c
from podium_engine.model.access.limits import Limits, allows, outside_limits
from podium_engine.model.definitions import WorkflowDef
from podium_engine.model.errors import Forbidden

_LOOP_SUFFIX = re.compile(r"(?:__[0-9]+)+$")
_GIVES_INPUT = (c.Start, c.UpdateVariables, c.UpdateState, c.Upgrade, c.Skip)
_REASON = "is named by the run's data, and is outside the limits of a caller who gave the run its input"


def admit_command(run: RunState, command: c.Command, limits: Limits) -> None:
    """Refuse a command that reaches past its caller's limits."""
    if isinstance(command, c.Wake):
        return
    if not allows(limits.workflows, run.execution.name):
        raise outside_limits(f"The run {run.execution.id}")
    if limits.task_types is not None:
        ref = command.ref if isinstance(command, c.UpdateByRef | c.Skip) else None
        if ref is not None and not allows(limits.task_types, _type_of_reference(run, ref)):
            raise outside_limits(f"The task {ref!r}")
        for task_id in command.task_ids():
            if (task := run.task(task_id)) and not allows(limits.task_types, task.task_type):
                raise outside_limits(f"The task {task_id}")
    if isinstance(command, _GIVES_INPUT):
        remember_limits(run, command)


def _type_of_reference(run: RunState, name: str) -> str:
    """Return "" if the type is not known yet."""
    ref = name if name in run.plan.steps else _LOOP_SUFFIX.sub("", name)
    if (step := run.plan.steps.get(ref)) and step.kind != "DYNAMIC":
        return task_type_of(step.task) or ""
    return next((task.task_type for task in run.open_tasks() if name in (task.name, task.ref)), "")


def remember_limits(run: RunState, command: c.Command) -> None:
    if command.limits is not UNSET and not any(command.limits.covers(each) for each in run.progress.limits):
        run.progress.limits = [*run.progress.limits, command.limits]


def require_workflow(run: RunState, name: str, *, is_inline: bool, is_trusted: bool) -> None:
    """Refuse to start a run of this name. `is_trusted` says that an inline definition did not come from data."""
    if all(allows(each.workflows, name) for each in run.progress.limits):
        return
    if not (is_trusted if is_inline else _is_written(run, "workflow_def", name)):
        raise Forbidden(f"The workflow {name!r} {_REASON}.")


def why_not_for_a_worker(run: RunState, step: Step, task_type: str) -> str | None:
    if all(allows(each.task_types, task_type) for each in run.progress.limits):
        return None
    if (step.trusted and step.kind != "DYNAMIC") or _is_written(run, "task_def", task_type):
        return None
    return f"The task type {task_type!r} {_REASON}."


def why_not_to_publish(run: RunState, step: Step, sink: str = "") -> str | None:
    if step.trusted or is_internal(sink) or not _is_limited(run):
        return None
    return f"The sink {sink[:300]!r} {_REASON}." if sink else f"The destination of {step.ref} {_REASON}."


def require_listener(run: RunState, from_data: WorkflowDef) -> None:
    """Refuse a definition from data whose status listener would publish anything but an allowed workflow's event."""
    if (sink := from_data.workflow_status_listener_sink) and _is_limited(run):
        name = publishes_as(from_data)
        if not (name and all(allows(each.workflows, name) for each in run.progress.limits)):
            raise Forbidden(f"The sink {sink[:300]!r} {_REASON}.")


def _is_limited(run: RunState) -> bool:
    return any(each.is_partial for each in run.progress.limits)


def _is_written(run: RunState, kind: str, name: str) -> bool:
    plan = run.plan
    written = [
        *failure_workflow_of(plan.definition),
        *(each for step in plan.steps.values() for each in step.pinned_names),
    ]
    return plan.snapshot.trusted and any((each.kind, each.name) == (kind, name) for each in written)
