"""The checks of registration. They refuse only what Conductor refuses, and names that cannot be stored."""

from collections.abc import Iterator, Mapping
from itertools import islice

from msgspec import UNSET, UnsetType

from podium_engine.definitions.indexed_fields import check_indexed_fields
from podium_engine.definitions.limits.run_limits import check_run_limit
from podium_engine.definitions.registry import spec_named
from podium_engine.expressions import expression_refusal, find_expressions
from podium_engine.model.costs import MAX_TOKEN_BUDGET
from podium_engine.model.definitions import TaskDef, WorkflowDef, WorkflowTask, walk
from podium_engine.model.errors import Violation
from podium_engine.model.payload import encode, storable
from podium_engine.model.requests import StartWorkflowRequest
from podium_engine.model.wire import name_problem

MAX_TASKS = 10_000
MAX_DOMAINS = 10_000
MAX_DEFINITION_BYTES = 16 * 1024 * 1024
_LARGE_TASKS = 300


def is_large(definition: WorkflowDef) -> bool:
    """Whether checking or binding it would hold the event loop for too long."""
    return next(islice(walk(definition.tasks), _LARGE_TASKS, None), None) is not None


def check_name(path: str, name: str | None, *, required: bool = True) -> Iterator[Violation]:
    if required and not (name and name.strip()):
        yield Violation(path, "is required, and cannot be empty")
    elif problem := name_problem(name or ""):
        yield Violation(path, problem)


def check_task_def(definition: TaskDef) -> Iterator[Violation]:
    yield from check_name("name", definition.name)
    for path, value, least in (
        ("retryCount", definition.retry_count, 0),
        ("backoffScaleFactor", definition.backoff_scale_factor, 1),
        ("maxRetryDelaySeconds", definition.max_retry_delay_seconds, 0),
        ("backoffJitterMs", definition.backoff_jitter_ms, 0),
        ("totalTimeoutSeconds", definition.total_timeout_seconds, 0),
        ("responseTimeoutSeconds", definition.response_timeout_seconds, 1),
        ("pollTimeoutSeconds", definition.poll_timeout_seconds or 0, 0),
    ):
        if value < least:
            yield Violation(path, f"is {value}, but must be at least {least}")
    if 0 < definition.timeout_seconds < definition.response_timeout_seconds:
        yield Violation(
            "responseTimeoutSeconds",
            f"is {definition.response_timeout_seconds} (3600 if not set), "
            f"but cannot be more than timeoutSeconds, which is {definition.timeout_seconds}",
        )
    if 0 < definition.total_timeout_seconds < definition.timeout_seconds:
        yield Violation(
            "timeoutSeconds",
            f"is {definition.timeout_seconds}, "
            f"but cannot be more than totalTimeoutSeconds, which is {definition.total_timeout_seconds}",
        )


def check_token_budget(tokens: int | UnsetType) -> Iterator[Violation]:
    if tokens is not UNSET and not 1 <= tokens <= MAX_TOKEN_BUDGET:
        yield Violation("tokenBudget", f"is {tokens}, but must be from 1 to {MAX_TOKEN_BUDGET}")


def check_start(request: StartWorkflowRequest) -> Iterator[Violation]:
    yield from check_name("name", request.name, required=request.workflow_def is None)
    yield from check_name("correlationId", request.correlation_id, required=False)
    yield from check_name("idempotencyKey", request.idempotency_key, required=False)
    yield from check_name("createdBy", request.created_by and storable(request.created_by), required=False)
    yield from _check_domains(request.task_to_domain)
    if request.token_budget is not UNSET:
        yield from check_token_budget(request.token_budget)
    if not 0 <= request.priority <= 99:
        yield Violation("priority", f"is {request.priority}, but must be from 0 to 99")
    if request.external_input_payload_storage_path:
        yield Violation("externalInputPayloadStoragePath", "works only in an HTTP request to start a run; give `input`")


def _check_domains(task_to_domain: dict[str, str]) -> Iterator[Violation]:
    if (count := sum(domains.count(",") + 1 for domains in task_to_domain.values())) > MAX_DOMAINS:
        yield Violation("taskToDomain", f"lists {count} domains; the limit is {MAX_DOMAINS}")
        return
    for task_type, domains in task_to_domain.items():
        if problem := name_problem(task_type):
            yield Violation("taskToDomain", f"a task type {problem}")
            continue
        for domain in domains.split(","):
            yield from check_name(f"taskToDomain.{task_type}", domain, required=False)


def check_structure(definition: WorkflowDef) -> Iterator[Violation]:
    """Check what every definition needs in order to run, including one that arrives as task data."""
    yield from check_name("name", definition.name)
    if not definition.tasks:
        yield Violation("tasks", "needs at least one task")
    elif next(islice(walk(definition.tasks), MAX_TASKS, None), None):
        yield Violation("tasks", f"has more than {MAX_TASKS} tasks. Use a loop, a dynamic fork or sub-workflows")
        return
    yield from check_references(definition.tasks)
    yield from check_run_limit(definition)
    yield from check_indexed_fields(definition)
    yield from check_token_budget(definition.token_budget)


def check_references(tasks: list[WorkflowTask], path: str = "tasks") -> Iterator[Violation]:
    seen: dict[str, str] = {}
    for here, task in walk(tasks, path):
        ref = task.task_reference_name
        yield from check_name(f"{here}.name", task.name, required=False)
        yield from check_name(f"{here}.type", task.type)
        yield from check_name(f"{here}.taskReferenceName", ref)
        if ref and seen.setdefault(ref, here) != here:
            yield Violation(f"{here}.taskReferenceName", f"{ref!r} is already the reference of {seen[ref]}")


def check_workflow_def(definition: WorkflowDef, task_defs: Mapping[str, TaskDef | None]) -> Iterator[Violation]:
    if (size := len(encode(definition))) > MAX_DEFINITION_BYTES:
        yield Violation("", f"The definition is {size} bytes with its defaults; the limit is {MAX_DEFINITION_BYTES}.")
        return
    yield from check_structure(definition)
    if definition.schema_version != 2:
        yield Violation("schemaVersion", f"is {definition.schema_version}, but only 2 is supported")
    for path, task in checked_tasks(definition):
        yield from check_task(path, task, task_defs)
    refs = {task.task_reference_name for _, task in walk(definition.tasks)}
    for index, task in enumerate(definition.tasks):
        for location, text in find_expressions(task.input_parameters):
            if problem := expression_refusal(text, refs):
                yield Violation(f"tasks[{index}].inputParameters{location}", str(problem))


def check_task(path: str, task: WorkflowTask, task_defs: Mapping[str, TaskDef | None]) -> Iterator[Violation]:
    if not task.name:
        yield Violation(f"{path}.name", "is required, and cannot be empty")
    if task.start_delay < 0:
        yield Violation(f"{path}.startDelay", f"is {task.start_delay}, but cannot be negative")
    task_def = task.task_definition or task_defs.get(task.name) or TaskDef()
    for field, message in spec_named(task.type).problems(task, task_def):
        yield Violation(f"{path}.{field}", message)


def checked_tasks(definition: WorkflowDef) -> list[tuple[str, WorkflowTask]]:
    """Return the tasks that registration checks. As in Conductor, a mistake inside a loop shows only at run time."""
    checked, closed = [], None
    for path, task in walk(definition.tasks):
        if not (closed and path.startswith(closed)):
            checked.append((path, task))
            closed = f"{path}." if task.type == "DO_WHILE" else None
    return checked


def scripts_to_parse(definition: WorkflowDef) -> Iterator[tuple[str, str]]:
    """Yield the path and source of each piece of JavaScript that must parse at registration."""
    for path, task in checked_tasks(definition):
        if task.type == "SWITCH" and task.evaluator_type == "javascript" and task.expression:
            yield f"{path}.expression", task.expression
        elif task.type == "DECISION" and task.case_expression:
            yield f"{path}.caseExpression", task.case_expression
