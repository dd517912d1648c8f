"""Types that Podium does not know, and fields that a task's type never reads."""

from collections.abc import Iterator

from podium_engine.model.definitions import WorkflowTask
from podium_engine.model.findings import Finding, error, warning
from podium_engine.model.spelling import did_you_mean, misspelling_of, suggestion
from podium_engine.plan.definition_schema.task_types import TASK_TYPES
from podium_engine.plan.lint.library import Library

# Conductor runs these itself, in optional modules. Here they wait for a worker, like any unknown type.
_NOT_BUILT_IN = ("KAFKA_PUBLISH", "JDBC", "LLM_", "GENERATE_", "CALL_MCP_TOOL", "LIST_MCP_TOOLS")
_OTHER_WORDS = {"FORK": "FORK_JOIN", "DYNAMIC_FORK": "FORK_JOIN_DYNAMIC", "JQ": "JSON_JQ_TRANSFORM"}
_NESTING = {"decisionCases", "defaultCase", "forkTasks", "loopOver", "tryTasks", "catchTasks", "finallyTasks"}
_READ_BY = {
    attribute: (field, kinds)
    for attribute, field in zip(WorkflowTask.__struct_fields__, WorkflowTask.__struct_encode_fields__, strict=True)
    if (kinds := [name for name, kind in TASK_TYPES.items() if field in kind.fields])
}


def check_type(task: WorkflowTask, library: Library) -> Iterator[Finding]:
    kind = task.type
    unread = [(field, kinds) for name, (field, kinds) in _READ_BY.items() if getattr(task, name) and kind not in kinds]
    if kind in TASK_TYPES:
        for field, kinds in unread:
            # Conductor's UI and SDKs write it there.
            if (kind, field) == ("DO_WHILE", "evaluatorType"):
                continue
            finding, loss = (error, ", so the tasks in it never run") if field in _NESTING else (warning, "")
            fix = f"Remove it, or set the type to {kinds[0]}."
            if field in TASK_TYPES[kind].inputs:
                fix = "Move it into inputParameters."
            yield finding("unused-field", field, f"A task of the type {kind} does not read {field}{loss}.", fix)
        if "decisionCases" in TASK_TYPES[kind].fields and task.decision_cases.get("default") and not task.default_case:
            cause = "This case runs only when the value is the text 'default'."
            yield warning("unused-field", "decisionCases.default", cause, "To run it for any other, use defaultCase.")
    elif kind.startswith(_NOT_BUILT_IN):
        fix = f"Have a worker poll the queue {kind}."
        yield warning("unsupported-type", "type", f"Podium does not run {kind} itself.", fix)
    elif kind.strip() and kind not in library.task_defs:
        cause = f"{kind!r} is not a built-in type, so the task waits for a worker that polls the queue {kind!r}."
        meant = _OTHER_WORDS.get(kind.upper()) or misspelling_of(kind, TASK_TYPES)
        if meant := meant or next((kinds[0] for field, kinds in unread if field in _NESTING), None):
            yield error("unknown-type", "type", cause, did_you_mean(meant))
        else:
            fix = suggestion(kind, TASK_TYPES, "If that is meant, add a task definition of that name.")
            yield warning("unknown-type", "type", cause, fix)
