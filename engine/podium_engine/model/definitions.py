"""Workflow and task definitions, with Conductor's field names and defaults."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeAlias, get_args

import msgspec
from msgspec import UNSET, UnsetType

from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.wire import Int, IntOrDefault, Long, LongOrDefault, Wire
from podium_engine.model.wire.builder_forms import TO_USUAL_FORM

# What happens to a value that violates its JSON Schema.
SchemaChecks: TypeAlias = Literal["off", "warn", "enforce"]
# Which of a TRY_CATCH's lists is meant.
Phase: TypeAlias = Literal["try", "catch", "finally"]
DefinitionKind: TypeAlias = Literal["workflow_def", "task_def", "schema"]

# The `Task.kind` of every added type that the server runs. No type's name may contain its first character.
ADDED_KIND = "\x01added"
# The fields that hold nested tasks, by type. Only control flow has any.
_CHILD_FIELDS = {
    "SWITCH": ("decisionCases", "defaultCase"),
    "DECISION": ("decisionCases", "defaultCase"),
    "FORK_JOIN": ("forkTasks",),
    "DO_WHILE": ("loopOver",),
    "FOR_EACH": ("loopOver",),
    "TRY_CATCH": ("tryTasks", "catchTasks", "finallyTasks"),
}
NESTING_FIELDS = frozenset(field for fields in _CHILD_FIELDS.values() for field in fields)


class Audited(Wire, kw_only=True):
    owner_app: str | None = None
    create_time: Long | None = None
    update_time: Long | None = None
    created_by: str | None = None
    updated_by: str | None = None


class SchemaDef(Audited, kw_only=True):
    name: str = ""
    version: IntOrDefault = 1
    type: Literal["JSON", "AVRO", "PROTOBUF"] = "JSON"
    data: JsonObject | None = None
    external_ref: str | None = None

    def __post_init__(self) -> None:
        # The Rust SDK has a boolean here, and cannot decode a string.
        if self.external_ref == "false":
            self.external_ref = None


class TaskDef(Audited, kw_only=True):
    text_field = "name"

    name: str = ""
    description: str | None = None
    retry_count: Int = 3
    retry_logic: Literal["FIXED", "LINEAR_BACKOFF", "EXPONENTIAL_BACKOFF"] = "FIXED"
    retry_delay_seconds: Int = 60
    backoff_scale_factor: IntOrDefault = 1
    max_retry_delay_seconds: Int = 0
    backoff_jitter_ms: Int = 0
    timeout_seconds: Long = 0
    total_timeout_seconds: Long = 0
    response_timeout_seconds: LongOrDefault = 3600
    poll_timeout_seconds: Int | None = None
    timeout_policy: Literal["TIME_OUT_WF", "RETRY", "ALERT_ONLY"] = "TIME_OUT_WF"
    concurrent_exec_limit: Int | None = None
    rate_limit_per_frequency: Int = 0
    rate_limit_frequency_in_seconds: IntOrDefault = 1
    input_template: JsonObject = {}
    runtime_metadata: list[str] = []
    input_keys: list[str] = []
    output_keys: list[str] = []
    isolation_group_id: str | None = None
    execution_name_space: str | None = None
    owner_email: str | None = None
    base_type: str | None = None
    task_status_listener_enabled: bool = True
    input_schema: JsonObject | None = None
    output_schema: JsonObject | None = None
    enforce_schema: bool = False

    @property
    def limits_concurrency(self) -> bool:
        return (self.concurrent_exec_limit or 0) > 0

    @property
    def limits_rate(self) -> bool:
        return self.rate_limit_per_frequency > 0 and self.rate_limit_frequency_in_seconds > 0

    @property
    def is_limited(self) -> bool:
        is_set = self.concurrent_exec_limit or self.rate_limit_per_frequency
        return bool(is_set) and (self.limits_concurrency or self.limits_rate)


class SubWorkflowParams(Wire, kw_only=True):
    name: str | None = None
    version: Int | None = None
    task_to_domain: dict[str, str] | None = None
    workflow_definition: Json = None
    priority: Json = None
    idempotency_key: str | None = None
    idempotency_strategy: str | None = None


class WorkflowTask(Wire, kw_only=True):
    name: str = ""
    task_reference_name: str = ""
    description: str | None = None
    type: str = "SIMPLE"
    input_parameters: JsonObject = {}
    start_delay: Int = 0
    optional: bool = False
    permissive: bool = False
    async_complete: bool = False
    retry_count: Int | None = None
    task_definition: TaskDef | None = None
    dynamic_task_name_param: str | None = None
    evaluator_type: str | None = None
    expression: str | None = None
    case_value_param: str | None = None
    case_expression: str | None = None
    script_expression: str | None = None
    decision_cases: "dict[str, list[WorkflowTask]]" = {}
    default_case: "list[WorkflowTask]" = []
    fork_tasks: "list[list[WorkflowTask]]" = []
    dynamic_fork_join_tasks_param: str | None = None
    dynamic_fork_tasks_param: str | None = None
    dynamic_fork_tasks_input_param_name: str | None = None
    join_on: list[str] = []
    join_mode: Literal["SYNC", "ASYNC"] | None = None
    join_status: str | None = None
    default_exclusive_join_task: list[str] = []
    loop_condition: str | None = None
    loop_over: "list[WorkflowTask]" = []
    items: str | None = None
    sub_workflow_param: SubWorkflowParams | None = None
    sink: str | None = None
    rate_limited: bool | None = None
    on_state_change: JsonObject = {}
    cache_config: JsonObject | None = None
    metadata: JsonObject = {}
    # When unset, these are omitted from the JSON, so they do not affect the hash of a definition without a TRY_CATCH.
    try_tasks: "list[WorkflowTask] | UnsetType" = UNSET
    catch_tasks: "list[WorkflowTask] | UnsetType" = UNSET
    finally_tasks: "list[WorkflowTask] | UnsetType" = UNSET
    # Plain JSON, since its values may be expressions. `definitions.human` reads it.
    human_task_param: Json = UNSET
    # Another name for `type`, and the only one that the C# SDK's task classes set. It is moved there when read.
    workflow_task_type: Json = UNSET

    def __post_init__(self) -> None:
        if self.workflow_task_type is not UNSET:
            self.type = type_of({"type": self.type, "workflowTaskType": self.workflow_task_type})
            self.workflow_task_type = UNSET
        for to_usual_form in TO_USUAL_FORM.get(self.type, ()):
            to_usual_form(self)

    def phases(self) -> "dict[Phase, list[WorkflowTask]]":
        """The lists of a TRY_CATCH, in the order in which they run."""
        given = zip(get_args(Phase), (self.try_tasks, self.catch_tasks, self.finally_tasks), strict=True)
        return {phase: [] if tasks is UNSET else tasks for phase, tasks in given}

    def task_lists(self) -> "Iterator[tuple[str, list[WorkflowTask]]]":
        """Yield the lists nested in this task, each with its path. Lists that its type does not use are left out."""
        for field in _CHILD_FIELDS.get(self.type, ()):
            value = getattr(self, TASK_ATTRIBUTES[field])
            if field == "decisionCases":
                yield from ((f"{field}.{case}", tasks) for case, tasks in value.items())
            elif field == "forkTasks":
                yield from ((f"{field}[{index}]", tasks) for index, tasks in enumerate(value))
            else:
                yield field, value or []

    def with_nested(self, change: "Callable[[WorkflowTask], WorkflowTask]") -> "WorkflowTask":
        """Return a copy in which each task of `task_lists` has been replaced by `change(task)`."""

        def changed(value: Any) -> Any:
            if isinstance(value, WorkflowTask):
                return change(value)
            if isinstance(value, dict):
                return {key: changed(each) for key, each in value.items()}
            return [changed(each) for each in value or ()]

        copied = copy.copy(self)
        for field in _CHILD_FIELDS.get(self.type, ()):
            setattr(copied, TASK_ATTRIBUTES[field], changed(getattr(self, TASK_ATTRIBUTES[field])))
        return copied


# The attribute for each JSON field of a task.
TASK_ATTRIBUTES = dict(zip(WorkflowTask.__struct_encode_fields__, WorkflowTask.__struct_fields__, strict=True))


class WorkflowDef(Audited, kw_only=True):
    name: str = ""
    description: str | None = None
    version: IntOrDefault = 1
    tasks: list[WorkflowTask] = []
    input_parameters: list[str] = []
    input_template: JsonObject = {}
    output_parameters: JsonObject = {}
    variables: JsonObject = {}
    failure_workflow: str | None = None
    failure_workflow_version: Int | None = None
    schema_version: IntOrDefault = 2
    restartable: bool = True
    timeout_seconds: Long = 0
    timeout_policy: Literal["ALERT_ONLY", "TIME_OUT_WF"] = "ALERT_ONLY"
    owner_email: str | None = None
    workflow_status_listener_enabled: bool = False
    workflow_status_listener_sink: str | None = None
    rate_limit_config: JsonObject | None = None
    input_schema: JsonObject | None = None
    output_schema: JsonObject | None = None
    enforce_schema: bool = True
    metadata: JsonObject = {}
    cache_config: JsonObject | None = None
    masked_fields: list[str] = []
    # Unset by default, so that a definition without it keeps its JSON and its snapshots' hashes.
    indexed_fields: list[str] | UnsetType = UNSET
    token_budget: Long | UnsetType = UNSET


def type_of(task: Json) -> str:
    """Return the type of a task in JSON form. Any other name wins over SIMPLE, which clients fill in by default."""
    names = map(task.get, ("type", "workflowTaskType")) if isinstance(task, dict) else ()
    return next((str(name) for name in names if name and name != "SIMPLE"), "SIMPLE")


def try_scope_key(ref: str, suffix: str) -> str:
    """Return the key that identifies one TRY_CATCH task within its run."""
    return f"{ref} {suffix}"


class Enclosure(msgspec.Struct, frozen=True, array_like=True):
    """The nearest TRY_CATCH or FOR_EACH around a task, the task's list in it, and how many loops lie between them."""

    ref: str
    phase: Phase
    loops: int = 0
    is_item: bool = False

    def key(self, suffix: str) -> str:
        """Return the `try_scope_key` of the TRY_CATCH or the item, given the suffix of the enclosed task."""
        return try_scope_key(self.ref, suffix.rsplit("__", self.loops)[0])


class Pin(msgspec.Struct, array_like=True):
    """A copy of a registered definition. A TaskDef that was not registered has one too, whose body is null."""

    kind: DefinitionKind
    name: str
    is_latest: bool
    body: msgspec.Raw


class Snapshot(msgspec.Struct, omit_defaults=True):
    """A definition as one run sees it: every task has its TaskDef, children their versions, and schemas their data.

    A definition that arrived as task data is not trusted: it reads neither secrets nor the environment,
    except in the registered TaskDefs of the references in `trusted_task_defs`.
    """

    definition: WorkflowDef
    trusted: bool
    trusted_task_defs: list[str] = []
    # For the child of a dynamic fork, the TRY_CATCH around that fork.
    inside: Enclosure | None = None
    # The definitions that its children, its failure workflow and its dynamic tasks need, at any depth.
    pins: list[Pin] = []
    # The same for the runs that any of those start with START_WORKFLOW, but not for what such runs start in turn.
    started_pins: list[Pin] = []
    # For the child of a dynamic fork, the names in it that the fork's author wrote. The others came from data.
    written_names: list[str] = []
    # The added task types that the server ran when the run began. Any other unknown type goes to a worker.
    added_types: list[str] = []
    # The copies that only the run's earlier definitions made: each a key, and a member that its expression read.
    former_copies: list[tuple[str, str]] = []
    # Whether its tasks, and those of its children, may use their `cacheConfig`. False in a run of an older release.
    caches: bool = False


def walk(tasks: list[WorkflowTask], path: str = "tasks") -> Iterator[tuple[str, WorkflowTask]]:
    """Every task of a tree, depth first, with its path."""
    for index, task in enumerate(tasks):
        here = f"{path}[{index}]"
        yield here, task
        for name, nested in task.task_lists():
            yield from walk(nested, f"{here}.{name}")
