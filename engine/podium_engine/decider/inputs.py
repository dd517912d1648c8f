"""Resolving `${...}` against a run, and storing the result."""

from collections.abc import Callable

import msgspec

from podium_engine.decider.loop_output import output_of
from podium_engine.decider.run import Run
from podium_engine.expressions import ExpressionTooLarge, SecretUse, Template, seal
from podium_engine.model.payload import Json, JsonObject, size_problem, to_text
from podium_engine.model.records import Task
from podium_engine.plan.steps import Step

# The inputs of all the records that one step makes, as in a fork.
MAX_INPUTS_AT_ONCE = 256 * 1024 * 1024


class CannotMap(Exception):
    """A step cannot be turned into records. The run fails with this as its reason, unless a TRY_CATCH takes it."""

    step: Step | None = None


class BadInput(Exception):
    """A task's input cannot be built. The task fails for good, with this as its reason."""


_WORKFLOW_MEMBERS: dict[str, Callable[[Run], Json]] = {
    "input": lambda run: run.json(run.input_text),
    "output": lambda run: run.json(run.execution.output),
    "variables": lambda run: run.json(run.execution.variables),
    "status": lambda run: run.execution.status,
    "workflowId": lambda run: run.execution.id,
    "parentWorkflowId": lambda run: run.execution.parent_id,
    "parentWorkflowTaskId": lambda run: run.execution.parent_task_id,
    "workflowType": lambda run: run.execution.name,
    "version": lambda run: run.execution.version,
    "correlationId": lambda run: run.execution.correlation_id,
    "reasonForIncompletion": lambda run: run.execution.reason,
    "schemaVersion": lambda run: run.plan.definition.schema_version,
}
_TASK_MEMBERS: dict[str, Callable[[Run, Task], Json]] = {
    "input": lambda run, task: run.json(task.input),
    "output": output_of,
    "status": lambda _, task: task.status,
    "taskType": lambda _, task: task.task_type,
    "taskDefName": lambda _, task: task.def_name,
    "taskId": lambda _, task: task.id,
    "referenceTaskName": lambda _, task: task.name,
    "retryCount": lambda _, task: task.retry_count,
    "pollCount": lambda _, task: task.poll_count,
    "iteration": lambda _, task: task.passes or task.iteration,
    "correlationId": lambda run, _: run.execution.correlation_id,
    "workflowInstanceId": lambda _, task: task.execution_id,
    "workerId": lambda _, task: task.worker_id,
    "scheduledTime": lambda _, task: task.scheduled_at,
    "startTime": lambda _, task: task.started_at,
    "endTime": lambda _, task: task.ended_at,
    "callbackAfterSeconds": lambda _, task: task.callback_seconds,
    "reasonForIncompletion": lambda _, task: task.reason,
}


class _RunScope:
    """Loads no more of the run than a path names."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def read(self, keys: tuple[str, ...]) -> tuple[Json, int]:
        run = self._run
        if not keys:
            refs = dict.fromkeys(["workflow", *(task.ref for task in run.all_tasks())])
            return {ref: self.read((ref,))[0] for ref in refs}, 0
        if keys[0] == "workflow":
            if len(keys) == 1:
                return {name: member(run) for name, member in _WORKFLOW_MEMBERS.items()}, 1
            return (_WORKFLOW_MEMBERS[keys[1]](run), 2) if keys[1] in _WORKFLOW_MEMBERS else ({}, 1)
        task = run.newest(keys[0])
        if task is None:
            return {}, 0
        if len(keys) == 1:
            return {name: member(run, task) for name, member in _TASK_MEMBERS.items()}, 1
        # Only a number can name a pass of a loop; every other member is in the stored output.
        if keys[1] == "output" and len(keys) > 2 and not keys[2].isdigit():
            return run.json(task.output), 2
        return (_TASK_MEMBERS[keys[1]](run, task), 2) if keys[1] in _TASK_MEMBERS else ({}, 1)


def members_of_run(run: Run, named: dict[str, set[str | None]] | None) -> JsonObject:
    """For a script, the parts of `workflow` and of the tasks that it names, or with None all that there is."""
    scope = _RunScope(run)
    if named is None:
        whole: JsonObject = scope.read(())[0]
        return whole
    run.require_newest(named)
    return {
        root: scope.read((root,))[0]
        if None in members
        else {name: found[0] for name in members if name and (found := scope.read((root, name)))[1] == 2}
        for root, members in named.items()
        if root == "workflow" or run.newest(root)
    }


def resolve(run: Run, template: Template, *, trusted: bool, task_id: str | None = None, secrets: bool = False) -> Json:
    """With `secrets`, the result may hold SecretText, and must go through `set_input` or `sealed`."""
    run.require_newest(template.roots)
    secrets = secrets and trusted and template.has_secrets
    run.saw_secrets |= secrets
    try:
        return template.resolve(
            _RunScope(run), task_id=task_id, env=run.world.env if trusted else None, secrets=secrets
        )
    except ExpressionTooLarge as error:
        raise BadInput(f"The input is too large: {error}") from None


def resolve_parameters(run: Run, step: Step, task_id: str | None, *, with_template: bool = False) -> JsonObject:
    values: JsonObject = resolve(run, step.parameters, trusted=step.trusted, task_id=task_id, secrets=True)
    if with_template and (template := step.definition.input_template):
        values |= resolve(run, step.template_defaults, trusted=step.trusts_definition, task_id=task_id, secrets=True)
        values |= {key: raw for key, raw in template.items() if values[key] is None}
    return values


def sealed(run: Run, value: Json) -> Json:
    """`value` with its secret references as plain text that will never be filled in."""
    return seal(value)[0] if run.saw_secrets else value


def set_input(run: Run, task: Task, value: JsonObject) -> None:
    value, uses = seal(value) if run.saw_secrets else (value, [])
    text = to_text(value)
    if problem := size_problem(value, text):
        raise BadInput(f"The input {problem}.")
    run.drafted_input_length += len(text)
    if run.drafted_input_length > MAX_INPUTS_AT_ONCE:
        raise CannotMap(
            f"The inputs of the tasks that open with {task.name} are over {MAX_INPUTS_AT_ONCE} bytes in all."
        )
    task.input = text
    if uses:
        # A retry's input is laid over the old one, whose references stay where they were.
        task.secret_uses = to_text(list({use.position: use for use in [*secret_uses(task), *uses]}.values()))


def secret_uses(task: Task) -> list[SecretUse]:
    return msgspec.json.decode(task.secret_uses, type=list[SecretUse]) if task.secret_uses else []
