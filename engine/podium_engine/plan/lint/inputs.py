"""The inputs that system tasks read, and the fields that name an input."""

from collections.abc import Collection, Iterator
from itertools import islice

from podium_engine.model.definitions import WorkflowTask
from podium_engine.model.findings import Finding, error, warning
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.spelling import did_you_mean, misspelling_of, suggestion
from podium_engine.plan.definition_schema.fields import SCRIPT_LANGUAGES
from podium_engine.plan.definition_schema.task_types import TASK_TYPES
from podium_engine.plan.lint.scripts import Source

_REQUIRED = {"INLINE": "expression", "LAMBDA": "scriptExpression", "START_WORKFLOW": "startWorkflow"}
_EVALUATORS = ["value-param", *SCRIPT_LANGUAGES]
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE")
_SINKS = ("conductor", "sqs", "sns", "eventbridge", "webhook")
# Conductor's UIs write these, and Podium has no use for them.
_TOLERATED = {"encode", "vipAddress", "appName", "asyncComplete", "createdBy"}
# Looking for a slip in every key of a large input would hold up its registration.
_MAX_KEYS = 100


def check_inputs(task: WorkflowTask, inputs: JsonObject, script: Source | None) -> Iterator[Finding]:
    """`inputs` has the template's too."""
    if not (kind := TASK_TYPES.get(task.type)):
        return
    yield from _check_keys(
        "inputParameters", task.input_parameters, kind.inputs, script.text if script else "", closed=False
    )
    if (needed := _REQUIRED.get(task.type)) and inputs.get(needed) in (None, ""):
        yield _missing(task, f"inputParameters.{needed}")
    for path, name in _named_inputs(task, inputs):
        if name not in inputs:
            fix = "Make this the value of an input, and name that input here." if "$" in name else "Add that input."
            cause = f"This must name one of the task's inputs, but none is called {name[:100]!r}."
            yield error("unknown-input", path, cause, suggestion(name, inputs, fix))
    match task.type:
        case "HTTP":
            yield from _check_request(task, inputs)
        case "HTTP_POLL":
            yield from _check_request(task, inputs)
            yield from _check_stray_condition(inputs)
        case "INLINE":
            yield from _check_choice("inputParameters.evaluatorType", inputs.get("evaluatorType"), _EVALUATORS)
        case "SWITCH":
            yield from _check_choice("evaluatorType", task.evaluator_type, _EVALUATORS)
        case "EVENT" if task.sink:
            yield from _check_choice("sink", task.sink.partition(":")[0], _SINKS)
        case "SUB_WORKFLOW" if (params := task.sub_workflow_param) and not (params.name or params.workflow_definition):
            yield _missing(task, "subWorkflowParam.name")
        case "DO_WHILE" if (keep := inputs.get("keepLastN")) is not None and (type(keep) is not int or keep < 0):
            cause = "keepLastN must be a whole number written in the definition."
            yield error("bad-input", "inputParameters.keepLastN", cause, "Write a number, with no quotes.")


def _check_keys(path: str, given: JsonObject, known: JsonObject, script: str, *, closed: bool) -> Iterator[Finding]:
    """Unless it is `closed`, other keys are the author's own, such as those that a script reads."""
    absent = [key for key in known if key not in given]
    for key, value in islice(given.items(), _MAX_KEYS):
        if key in known:
            if isinstance(value, dict) and (inner := known[key].get("properties")):
                yield from _check_keys(f"{path}.{key}", value, inner, "", closed=True)
        elif (absent or closed) and key not in _TOLERATED and key not in script:
            cause = f"The task does not read {key[:100]!r}."
            if meant := misspelling_of(key, absent):
                yield error("misspelt-field", f"{path}.{key}", cause, did_you_mean(meant))
            elif closed:
                yield warning("unknown-field", f"{path}.{key}", cause, suggestion(key, absent, "Remove it."))


def _named_inputs(task: WorkflowTask, inputs: JsonObject) -> Iterator[tuple[str, str]]:
    named: dict[str, Json] = {}
    if task.type == "SWITCH" and task.evaluator_type == "value-param":
        named = {"expression": task.expression}
    elif task.type == "DECISION" and not (task.case_expression or "").strip():
        named = {"caseValueParam": task.case_value_param}
    elif task.type == "DYNAMIC":
        named = {"dynamicTaskNameParam": task.dynamic_task_name_param}
    elif task.type == "INLINE" and inputs.get("evaluatorType") == "value-param" and _is_fixed(inputs.get("expression")):
        named = {"inputParameters.expression": inputs["expression"]}
    elif task.type == "FORK_JOIN_DYNAMIC" and "forkTaskInputs" not in inputs:
        named = {
            "dynamicForkTasksParam": task.dynamic_fork_tasks_param,
            "dynamicForkTasksInputParamName": task.dynamic_fork_tasks_input_param_name,
            "dynamicForkJoinTasksParam": task.dynamic_fork_join_tasks_param,
        }
    return ((path, name) for path, name in named.items() if name)


def _check_request(task: WorkflowTask, inputs: JsonObject) -> Iterator[Finding]:
    is_nested = inputs.get("http_request") is not None
    path, request = (
        ("inputParameters.http_request", inputs["http_request"]) if is_nested else ("inputParameters", inputs)
    )
    # With nothing of a request at all, registration has its own refusal.
    if not isinstance(request, dict) or not (is_nested or request.keys() & {"uri", "method"}):
        return
    if task.type == "HTTP":
        yield from (_missing(task, f"{path}.{key}") for key in ("uri", "method") if request.get(key) is None)
    if _is_fixed(method := request.get("method")):
        yield from _check_choice(f"{path}.method", str(method).upper(), _METHODS)
    if isinstance(uri := request.get("uri"), str) and not uri.lower().startswith(("http://", "https://", "http$", "$")):
        yield error("bad-input", f"{path}.uri", "The uri has no http or https scheme.", "Begin it with https://.")


def _check_stray_condition(inputs: JsonObject) -> Iterator[Finding]:
    nested = inputs.get("http_request")
    if "terminationCondition" not in inputs and not (isinstance(nested, dict) and "terminationCondition" in nested):
        for key, value in islice(inputs.items(), _MAX_KEYS):
            if isinstance(value, str) and "$.output" in value and not misspelling_of(key, ["terminationCondition"]):
                cause = "The task has no terminationCondition, so its first good answer completes it."
                yield warning("missing-input", f"inputParameters.{key}", cause, did_you_mean("terminationCondition"))


def _check_choice(path: str, value: Json, choices: Collection[str]) -> Iterator[Finding]:
    if _is_fixed(value) and value not in choices:
        cause = f"{value[:100]!r} is none of {', '.join(choices)}."
        yield error("bad-input", path, cause, suggestion(value, choices, "Use one of those."))


def _is_fixed(value: Json) -> bool:
    return isinstance(value, str) and "${" not in value


def _missing(task: WorkflowTask, path: str) -> Finding:
    return error("missing-input", path, f"The {task.type} task fails without {path.rpartition('.')[2]}.", "Add it.")
