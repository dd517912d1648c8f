"""The response bodies of Conductor's protocol. Null fields are left out; payloads are passed through as text."""

from msgspec import UNSET, UnsetType

from podium_engine.model.payload import JsonObject
from podium_engine.model.statuses import TaskStatus, WorkflowStatus
from podium_engine.model.wire.view import RawObject, View


class TaskView(View, kw_only=True):
    task_id: str
    task_type: str
    task_def_name: str
    reference_task_name: str
    status: TaskStatus
    input_data: RawObject
    output_data: RawObject
    workflow_instance_id: str
    workflow_type: str
    workflow_priority: int
    seq: int
    iteration: int
    loop_over_task: bool
    poll_count: int
    retry_count: int
    retried: bool
    executed: bool
    scheduled_time: int
    start_time: int
    first_start_time: int
    update_time: int
    end_time: int
    queue_wait_time: int
    start_delay_in_seconds: int
    callback_after_seconds: int
    callback_from_worker: bool
    response_timeout_seconds: int
    rate_limit_per_frequency: int
    rate_limit_frequency_in_seconds: int
    subworkflow_changed: bool
    workflow_task: RawObject
    task_definition: RawObject
    correlation_id: str | None = None
    retried_task_id: str | None = None
    worker_id: str | None = None
    domain: str | None = None
    reason_for_incompletion: str | None = None
    sub_workflow_id: str | None = None
    runtime_metadata: dict[str, str] | None = None
    # Podium's own: the task did not run, and its output is from the cache.
    cached: bool = False


class WorkflowView(View, kw_only=True):
    workflow_id: str
    workflow_name: str
    workflow_version: int
    status: WorkflowStatus
    priority: int
    input: RawObject
    output: RawObject
    variables: RawObject
    task_to_domain: RawObject
    tasks: list[TaskView]
    workflow_definition: RawObject
    create_time: int
    start_time: int
    update_time: int
    end_time: int
    last_retried_time: int
    failed_reference_task_names: list[str]
    failed_task_names: list[str]
    history: list[RawObject]
    rate_limited: bool
    owner_app: str
    correlation_id: str | None = None
    created_by: str | None = None
    event: str | None = None
    idempotency_key: str | None = None
    rate_limit_key: str | None = None
    parent_workflow_id: str | None = None
    parent_workflow_task_id: str | None = None
    reason_for_incompletion: str | None = None


class WorkflowStatusView(View):
    workflow_id: str
    status: WorkflowStatus
    correlation_id: str | None = None
    output: RawObject | UnsetType = UNSET
    variables: RawObject | UnsetType = UNSET


class BulkResponse(View):
    bulk_successful_results: list[str]
    bulk_error_results: dict[str, str]


class LogView(View):
    log: str
    task_id: str
    created_time: int


class Summary(View, kw_only=True):
    """Times are ISO 8601 text. A payload is JSON text, and is left out when it is long."""

    workflow_id: str
    workflow_type: str
    execution_time: int
    correlation_id: str | None = None
    reason_for_incompletion: str | None = None
    start_time: str | None = None
    update_time: str | None = None
    end_time: str | None = None
    input: str | None = None
    output: str | None = None
    input_size: int | None = None
    output_size: int | None = None


class WorkflowSummary(Summary, kw_only=True):
    version: int
    status: WorkflowStatus
    priority: int
    classifier: str
    parent_workflow_id: str
    failed_reference_task_names: str
    failed_task_names: list[str]
    task_to_domain: JsonObject
    event: str | None = None
    created_by: str | None = None
    idempotency_key: str | None = None


class TaskSummary(Summary, kw_only=True):
    task_id: str
    task_type: str
    task_def_name: str
    reference_task_name: str
    status: TaskStatus
    retry_count: int
    workflow_priority: int
    scheduled_time: str
    queue_wait_time: int
    domain: str | None = None
