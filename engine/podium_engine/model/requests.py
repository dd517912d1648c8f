"""The request bodies of Conductor's protocol."""

from typing import Literal

from msgspec import UNSET, UnsetType

from podium_engine.model.definitions import WorkflowDef
from podium_engine.model.payload import JsonObject
from podium_engine.model.statuses import ResultStatus
from podium_engine.model.wire import Int, Long, Wire

MAX_REASON_LENGTH = 500


class StartWorkflowRequest(Wire, kw_only=True):
    name: str = ""
    version: Int | None = None
    input: JsonObject = {}
    correlation_id: str | None = None
    priority: Int = 0
    task_to_domain: dict[str, str] = {}
    workflow_def: WorkflowDef | None = None
    created_by: str | None = None
    external_input_payload_storage_path: str | None = None
    idempotency_key: str | None = None
    idempotency_strategy: Literal["FAIL", "FAIL_ON_RUNNING", "RETURN_EXISTING"] | None = None
    # Unset by default, so that a stored schedule without it keeps its JSON.
    token_budget: Long | UnsetType = UNSET


class TaskExecLog(Wire, kw_only=True):
    text_field = "log"

    log: str = ""
    task_id: str | None = None
    created_time: float = 0


class TaskResult(Wire, kw_only=True):
    workflow_instance_id: str = ""
    task_id: str = ""
    status: ResultStatus | None = None
    output_data: JsonObject = {}
    reason_for_incompletion: str | None = None
    callback_after_seconds: Long = 0
    worker_id: str | None = None
    logs: list[TaskExecLog] = []
    extend_lease: bool = False
    external_output_payload_storage_path: str | None = None


class RerunWorkflowRequest(Wire, kw_only=True):
    re_run_from_task_id: str | None = None
    workflow_input: JsonObject | None = None
    task_input: JsonObject | None = None
    correlation_id: str | None = None


class SkipTaskRequest(Wire, kw_only=True):
    task_input: JsonObject = {}
    task_output: JsonObject = {}


class WorkflowStateUpdate(Wire, kw_only=True):
    task_reference_name: str | None = None
    task_result: TaskResult | None = None
    variables: JsonObject = {}


class UpgradeWorkflowRequest(Wire, kw_only=True):
    name: str | None = None
    version: Int | None = None
    # For the tasks that the run has already passed in the new definition, by reference.
    task_output: dict[str, JsonObject] = {}
    workflow_input: JsonObject | None = None
