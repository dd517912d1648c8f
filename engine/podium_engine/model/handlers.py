"""Event handlers, with Conductor's field names."""

from typing import Literal, TypeAlias

from msgspec import field

from podium_engine.model.payload import JsonObject
from podium_engine.model.wire import Int, Wire


class StartWorkflowAction(Wire, kw_only=True):
    name: str = ""
    version: Int | None = None
    correlation_id: str | None = None
    input: JsonObject = {}
    task_to_domain: dict[str, str] | None = None
    idempotency_key: str | None = None


class TaskAction(Wire, kw_only=True):
    workflow_id: str | None = None
    task_ref_name: str | None = None
    task_id: str | None = None
    output: JsonObject = {}
    reason_for_incompletion: str | None = None
    idempotency_key: str | None = None


class TerminateWorkflowAction(Wire, kw_only=True):
    workflow_id: str | None = None
    termination_reason: str | None = None


class UpdateVariablesAction(Wire, kw_only=True):
    workflow_id: str | None = None
    variables: JsonObject = {}
    append_array: bool = False


ActionDetails: TypeAlias = StartWorkflowAction | TaskAction | TerminateWorkflowAction | UpdateVariablesAction


class Action(Wire, kw_only=True):
    action: Literal["start_workflow", "complete_task", "fail_task", "terminate_workflow", "update_workflow_variables"]
    start_workflow: StartWorkflowAction | None = field(default=None, name="start_workflow")
    complete_task: TaskAction | None = field(default=None, name="complete_task")
    fail_task: TaskAction | None = field(default=None, name="fail_task")
    terminate_workflow: TerminateWorkflowAction | None = field(default=None, name="terminate_workflow")
    update_workflow_variables: UpdateVariablesAction | None = field(default=None, name="update_workflow_variables")
    expand_inline_json: bool = field(default=False, name="expandInlineJSON")

    @property
    def details(self) -> ActionDetails | None:
        details: ActionDetails | None = getattr(self, self.action)
        return details


class EventHandler(Wire, kw_only=True):
    name: str = ""
    event: str = ""
    actions: list[Action] = []
    active: bool = False
    condition: str | None = None
    evaluator_type: str | None = None
