"""The spec of START_WORKFLOW."""

from podium_engine.definitions.editor_schema.fields import naming, note
from podium_engine.definitions.task_spec import TaskSpec

_START = {
    "name": naming("workflow", "The workflow to start."),
    "version": note("By default the latest."),
    "input": note("The new run's input."),
    "correlationId": note("By default this run's."),
    "taskToDomain": note("By default this run's."),
    "priority": note("From 0 to 99."),
    "idempotencyKey": note("Prevents a second run with this key from starting."),
    "idempotencyStrategy": note("What a repeated key does.", examples=["FAIL", "FAIL_ON_RUNNING", "RETURN_EXISTING"]),
    "workflowDef": note("A definition, in place of a name. Write its own expressions as $${...}."),
}

SPEC = TaskSpec(
    "START_WORKFLOW",
    "Starts another run, and does not wait for it.",
    inputs={"startWorkflow": note("The start request.", properties=_START)},
    outputs=("workflowId",),
    skeleton={"inputParameters": {"startWorkflow": {"name": "${2:workflow}", "input": {}}}},
    required_inputs=("startWorkflow",),
    has_fixed_input=True,
    has_fixed_output=True,
    is_throttled=True,
    waits_to_retry=True,
    start_request_input="startWorkflow",
    takes_large_values=True,
)
