"""Types that Podium does not know, and fields that a task's type never reads."""

from collections.abc import Iterator
from functools import cache

from podium_engine.definitions.findings import Finding, error, warning
from podium_engine.definitions.registry import advice_to_run, spec_named, task_types
from podium_engine.lint import stored_only
from podium_engine.lint.library import Library
from podium_engine.lint.rules.caching import check_caching
from podium_engine.lint.task_linter import linter_for
from podium_engine.model.definitions import NESTING_FIELDS, TASK_ATTRIBUTES, WorkflowTask
from podium_engine.model.wire.spelling import bare, closest, did_you_mean, misspelling_of

# Conductor runs these itself, in optional modules. Here they wait for a worker, like any unknown type.
NOT_BUILT_IN = frozenset(
    {"AGENT", "GET_AGENT_CARD", "CANCEL_AGENT"}
    | {"GENERATE_AUDIO", "GENERATE_IMAGE", "GENERATE_VIDEO"}
    | {"LIST_API_TOOLS", "PLAN_AND_COMPILE", "PLANNER_CONTEXT_FETCH"}
    # The SDKs build these too, for Orkes's edition.
    | {"UPDATE_TASK", "WAIT_FOR_WEBHOOK", "GET_DOCUMENT", "GET_WORKFLOW", "UPDATE_SECRET", "PUBLISH_METRIC"}
    | {"QUERY_PROCESSOR", "BUSINESS_RULE", "AWS_LAMBDA", "OPS_GENIE", "WAIT_UNTIL", "MCP_REMOTE"}
    | {"START_WORKFLOW_BATCH", "LLM_INDEX_DOCUMENT", "SENDGRID"}
)
_OTHER_WORDS = {"FORK": "FORK_JOIN", "DYNAMIC_FORK": "FORK_JOIN_DYNAMIC", "JQ": "JSON_JQ_TRANSFORM"}


@cache
def _types_by_field() -> dict[str, list[str]]:
    """Return each field that only some types have, with the names of those types."""
    found = {
        field: [name for name, each in task_types().items() if field in each.spec.fields] for field in TASK_ATTRIBUTES
    }
    return {field: names for field, names in found.items() if names}


def is_read_by(kind: str, field: str) -> bool:
    return kind in _types_by_field().get(field, (kind,))


def check_type(task: WorkflowTask, library: Library) -> Iterator[Finding]:
    kind = task.type
    unread = {
        field: kinds
        for field, kinds in _types_by_field().items()
        if getattr(task, TASK_ATTRIBUTES[field]) and kind not in kinds
    }
    yield from check_caching(task, library)
    if advice := advice_to_run(kind):
        cause = f"Podium does not run {kind} itself here, so the task waits for a worker that polls the queue {kind}."
        yield warning("unsupported-type", "type", cause, advice)
        yield from _check_unread(task, unread)
    elif kind in task_types() or kind in library.task_defs:
        yield from _check_unread(task, unread)
    elif kind in NOT_BUILT_IN:
        fix = f"Have a worker poll the queue {kind}."
        yield warning("unsupported-type", "type", f"Podium does not run {kind} itself.", fix)
    elif kind.strip():
        finding = _unknown_type(kind, unread)
        yield finding
        yield from _check_unread(task, unread) if finding.severity == "warning" else ()


def _check_unread(task: WorkflowTask, unread: dict[str, list[str]]) -> Iterator[Finding]:
    spec = spec_named(task.type)
    for field, kinds in unread.items():
        if field in stored_only.FIELDS[WorkflowTask] or _is_written_by_tools(task, field):
            continue
        loss = ", so the tasks in it never run" if field in NESTING_FIELDS else ""
        finding = error if loss and not linter_for(task).disables_tasks else warning
        fix = "Move it into inputParameters." if field in spec.inputs else f"Remove it, or set the type to {kinds[0]}."
        yield finding("unused-field", field, f"A task of the type {task.type} does not read {field}{loss}.", fix)
    if "decisionCases" in spec.fields and task.decision_cases.get("default") and not task.default_case:
        cause = "This case runs only when the value is the text 'default'."
        yield warning("unused-field", "decisionCases.default", cause, "To run it for any other, use defaultCase.")


def _is_written_by_tools(task: WorkflowTask, field: str) -> bool:
    """Whether Conductor's UI or SDKs always write this field.

    A loop's condition is JavaScript, whatever its evaluatorType.
    """
    if (task.type, field) == ("DO_WHILE", "evaluatorType"):
        return task.evaluator_type != "python"
    return (task.type, field) == ("FORK_JOIN", "joinOn")


def _unknown_type(kind: str, unread: dict[str, list[str]]) -> Finding:
    """Report an unknown type. A worker may poll any type, so a near match is an error only with further evidence."""
    cause = f"{kind!r} is not a built-in type, so the task waits for a worker that polls the queue {kind!r}."
    meant = _OTHER_WORDS.get(kind.upper()) or misspelling_of(kind, task_types())
    if meant and (sorted(bare(kind)) == sorted(bare(meant)) or any(meant in kinds for kinds in unread.values())):
        return error("unknown-type", "type", cause, did_you_mean(meant))
    if holder := next((kinds[0] for field, kinds in unread.items() if field in NESTING_FIELDS), None):
        return error("unknown-type", "type", cause, did_you_mean(holder))
    advice = "If that is meant, add a task definition of that name."
    meant = meant or misspelling_of(kind, NOT_BUILT_IN) or closest(kind, task_types())
    return warning(
        "unknown-type",
        "type",
        cause,
        f"{did_you_mean(meant)} If not, add a task definition of that name." if meant else advice,
    )
