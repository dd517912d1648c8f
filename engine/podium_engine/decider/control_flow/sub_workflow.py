"""SUB_WORKFLOW, and the base of every operator that starts a run. The new run is inserted in this transaction."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator

from podium_engine.decider import trees
from podium_engine.decider.idempotency import AlreadyStarted, own_child, require_whole_key
from podium_engine.decider.inputs import BadInput, resolve
from podium_engine.decider.operator import Operator, operator_for
from podium_engine.decider.records import finish
from podium_engine.decider.secrets.reading import as_definition, as_names
from podium_engine.decider.starting import spawn
from podium_engine.decider.state import RunState
from podium_engine.definitions.steps import Step
from podium_engine.definitions.task_spec import TaskSpec, no_destination
from podium_engine.expressions import compile_template, java_text
from podium_engine.model.commands import ReviveChild
from podium_engine.model.definitions import SubWorkflowParams
from podium_engine.model.errors import Invalid, NotFound, PodiumError
from podium_engine.model.needs import Missing, Need
from podium_engine.model.payload import Json, JsonObject, Payload, decode
from podium_engine.model.records import Task
from podium_engine.model.requests import StartWorkflowRequest
from podium_engine.model.wire import name_problem, read

MAX_DEPTH = 200
# How long a task waits for an expected cancellation. It may never come, if another parent shares the run.
_CANCELLATION_WAIT_MS = 5000


class Spawning(Operator, ABC):
    knows_task_id = False

    @abstractmethod
    def request(self, run: RunState, values: JsonObject) -> StartWorkflowRequest:
        """Return the start request that the task's input describes, or raise `Invalid`."""

    @abstractmethod
    def start_run(self, run: RunState, task: Task, step: Step) -> None:
        """Start the other run, or fail the task."""

    def start(self, run: RunState, task: Task, step: Step) -> None:
        if trees.is_being_cancelled(run):
            task.due_at = run.now + _CANCELLATION_WAIT_MS
        else:
            self.start_run(run, task, step)

    def wake(self, run: RunState, task: Task) -> None:
        task.due_at = task.started_at = 0
        run.progress.agenda.append(("start", task.id))


class SubWorkflow(Spawning):
    def request(self, run: RunState, values: JsonObject) -> StartWorkflowRequest:
        return _request(run, values)

    def input(self, run: RunState, step: Step, task: Task) -> JsonObject:
        params = step.task.sub_workflow_param or SubWorkflowParams()
        require_whole_key(run, step, params.idempotency_key)
        # The child resolves the expressions in an inline definition, unless the whole definition is one expression.
        computed = params.workflow_definition if isinstance(params.workflow_definition, str) else None
        template = compile_template(
            [params.name, params.task_to_domain, params.priority, params.idempotency_key, computed]
        )
        name, domains, priority, key, definition = resolve(run, template, trusted=step.trusted)
        definition = definition if computed else params.workflow_definition
        return {
            "subWorkflowName": name,
            "subWorkflowVersion": None if definition is not None else _version(run, name, params.version),
            "subWorkflowTaskToDomain": domains,
            "subWorkflowDefinition": definition,
            "priority": priority,
            "idempotencyKey": key,
            "idempotencyStrategy": params.idempotency_strategy,
            "workflowInput": super().input(run, step, task),
        }

    def start_run(self, run: RunState, task: Task, step: Step) -> None:
        if run.execution.depth >= MAX_DEPTH:
            reason = f"Sub-workflows can be nested {MAX_DEPTH} deep at most. Does {run.execution.name} call itself?"
            finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=reason)
            return
        values = run.json(task.input)
        try:
            request = _request(run, values)
            if child_id := own_child(run, task, request):
                _wait_for_existing(run, task, child_id, resumes=True)
                return
            child = spawn(run, request, by=step, trusted=is_as_written(step, values))
        except Missing as missing:
            raise with_keys_coming_up(run, missing) from None
        except AlreadyStarted as earlier:
            _wait_for_existing(run, task, earlier.execution_id, resumes=task.retry_count > 0 or task.generation > 0)
            return
        except PodiumError as error:
            finish(run, task, "FAILED", reason=f"The sub-workflow could not start. {error}")
            return
        child.parent_id, child.parent_task_id, child.parent_generation = (
            run.execution.id,
            task.id,
            task.generation,
        )
        child.depth = run.execution.depth + 1
        _wait_for(task, child.id)


def is_as_written(step: Step, values: JsonObject) -> bool:
    """Whether the inline definition in a task's input is the one that a trusted author wrote."""
    written = (step.task.sub_workflow_param or SubWorkflowParams()).workflow_definition
    # After an upgrade, the input may hold a definition that the earlier version took from data.
    return step.trusted and isinstance(written, dict) and values.get("subWorkflowDefinition") == written


def _wait_for(task: Task, child_id: str) -> None:
    task.status, task.child_id, task.reason = "IN_PROGRESS", child_id, None
    task.output = Payload.of({"subWorkflowId": child_id})


def _wait_for_existing(run: RunState, task: Task, child_id: str, *, resumes: bool) -> None:
    """Wait for the run that has the idempotency key. A retry resumes that run, so that its work is done only once."""
    if child_id in (run.execution.id, run.execution.parent_id):
        reason = f"Its idempotency key is that of workflow {child_id}, which would then wait for itself."
        finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=reason)
        return
    _wait_for(task, child_id)
    run.send(child_id, ReviveChild(task.generation, resumes, run.execution.id, task.id, revives_terminated=False))


def with_keys_coming_up(run: RunState, missing: Missing) -> Missing:
    """Also request the keys of the tasks that start next. Otherwise a fork is decided again for each branch's key."""
    return Missing([*missing.needs, *_keys_coming_up(run)]) if missing.needs[0].kind == "keyed_run" else missing


def _keys_coming_up(run: RunState) -> Iterator[Need]:
    starting = (run.tasks.get(each) for action, each in run.progress.agenda[: run.steps_left] if action == "start")
    for task in starting:
        if task and isinstance(operator := operator_for(task.kind), Spawning):
            with contextlib.suppress(Invalid):
                request = operator.request(run, run.json(task.input))
                key = (request.workflow_def.name if request.workflow_def else request.name, request.idempotency_key)
                if all(part and not name_problem(part) for part in key):
                    yield Need("keyed_run", key)


def _version(run: RunState, name: Json, version: int | None) -> int | None:
    """Return None for an unknown name. The start then reports it, which fails the task and not the whole run."""
    try:
        return (
            run.context.catalog.workflow_def(str(as_names(run, name, "name")), None).version
            if version is None
            else version
        )
    except NotFound:
        return None


def _request(run: RunState, values: JsonObject) -> StartWorkflowRequest:
    # As in Conductor, a child that is given no input gets the task's whole input instead.
    given = values.get("workflowInput") or values
    definition, domains, priority = (
        values.get(key) for key in ("subWorkflowDefinition", "subWorkflowTaskToDomain", "priority")
    )
    if definition is not None:
        marks = given.get("_systemMetadata")
        given = given | {"_systemMetadata": (marks if isinstance(marks, dict) else {}) | {"dynamic": True}}
    request = {
        "name": values.get("subWorkflowName"),
        "version": values.get("subWorkflowVersion") or None,
        "workflowDef": definition,
        "input": given,
        "correlationId": run.execution.correlation_id,
        "taskToDomain": decode(run.execution.task_to_domain) if domains is None else domains,
        "priority": int(priority) if isinstance(priority, int | float) else 0,
        "idempotencyKey": None if (key := values.get("idempotencyKey")) is None else java_text(key),
        "idempotencyStrategy": values.get("idempotencyStrategy") if key else None,
    }
    return read_request(run, request)


def read_request(run: RunState, given: Json) -> StartWorkflowRequest:
    try:
        return read(as_definition(run, given), StartWorkflowRequest)
    except BadInput as error:
        raise Invalid.at("", str(error)) from None


SUB_WORKFLOW = TaskSpec(
    "SUB_WORKFLOW",
    "Runs another workflow with this input, and waits for it.",
    fields=("subWorkflowParam",),
    required=("subWorkflowParam",),
    outputs=("subWorkflowId",),
    skeleton={"subWorkflowParam": {"name": "${2:workflow}"}, "inputParameters": {}},
    is_throttled=True,
    waits_to_retry=True,
    takes_updates=True,
    destination=no_destination,
    takes_large_values=True,
)
