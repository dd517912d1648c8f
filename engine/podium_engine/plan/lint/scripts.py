"""The scripts of a definition, and the inputs that they read. Parsing them is the sandbox's work."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from podium_engine.expressions.braces import split_expressions, unescape
from podium_engine.model.definitions import WorkflowTask, walk
from podium_engine.model.findings import Finding, error, warning
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.scripts import Language
from podium_engine.model.spelling import suggestion
from podium_engine.plan.definition_schema.fields import SCRIPT_LANGUAGES
from podium_engine.plan.polling import condition_of
from podium_engine.plan.script_members import members_named

_NAMES = {"javascript": "JavaScript", "python": "Python", "jq": "jq"}
_SOURCE_INPUTS = {"INLINE": "expression", "LAMBDA": "scriptExpression", "JSON_JQ_TRANSFORM": "queryExpression"}
# Strings and comments, but not the string in `$['name']`.
_NOT_CODE = re.compile(r"""(\[\s*+)?("(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|//.*|/\*(?s:.*?)(?:\*/|\Z))""")
_ASSIGNED = re.compile(r"""\$(?:\.(\w+)|\[['"](\w+)['"]\])\s*+=(?!=)""")
_OWN_DOLLAR = re.compile(r"\b(?:var|let|const)\s+\$(?![\w$])")


class Source(NamedTuple):
    path: str
    language: Language
    text: str
    # False if it is put together in each run, and has a stand-in here for each `${...}`.
    is_exact: bool = True

    def failure(self, reason: str) -> Finding:
        cause = f"The {_NAMES[self.language]} does not parse: {reason.rstrip('.')}."
        if not self.is_exact:
            return warning("bad-script", self.path, cause, "Correct it, and pass data as inputs, not as ${...} in it.")
        fix = "Correct the script."
        if "return not in a function" in reason:
            fix = "Leave out `return`, as the last value is the result; or wrap it: (function () { ... })()."
        elif "${" in self.text and "`" not in self.text:
            fix = "${...} is not resolved here. Make it an input, and read that as $.name."
        return error("bad-script", self.path, cause, fix)


def language_of(evaluator: Json) -> Language | None:
    return None if evaluator not in SCRIPT_LANGUAGES else "python" if evaluator == "python" else "javascript"


def script_of(task: WorkflowTask) -> Source | None:
    """Its path starts at the task."""
    language: Language | None = "javascript"
    if member := _SOURCE_INPUTS.get(task.type):
        return _script_in_input(task, member)
    if task.type == "SWITCH":
        path, text, language = "expression", task.expression, language_of(task.evaluator_type)
    elif task.type == "DECISION":
        path, text = "caseExpression", task.case_expression
    elif task.type == "DO_WHILE":
        path, text = "loopCondition", task.loop_condition
    elif task.type == "HTTP_POLL" and (condition := condition_of(task)):
        path, text = condition
    else:
        return None
    return Source(path, language, text) if language and text and text.strip() else None


def _script_in_input(task: WorkflowTask, member: str) -> Source | None:
    text, evaluator = task.input_parameters.get(member), task.input_parameters.get("evaluatorType")
    language: Language | None = "jq" if task.type == "JSON_JQ_TRANSFORM" else "javascript"
    if task.type == "INLINE" and evaluator is not None:
        language = language_of(evaluator)
    if not language or not isinstance(text, str) or not "".join(written := split_expressions(text)[::2]).strip():
        return None
    source = unescape("null".join(written))
    if task.type == "LAMBDA":
        source = f"(function () {{{source}\n}})();"
    return Source(f"inputParameters.{member}", language, source, is_exact=len(written) == 1)


def check_script_inputs(task: WorkflowTask, script: Source, inputs: JsonObject) -> Iterator[Finding]:
    if script.language != "javascript" or not script.is_exact or task.type == "HTTP_POLL":
        return
    code = _NOT_CODE.sub(lambda found: found[0] if found[1] else " ", script.text)
    named = {} if _OWN_DOLLAR.search(code) else members_named(code) or {}
    if not (others := named.keys() - inputs.keys() - {"".join(names) for names in _ASSIGNED.findall(code)}):
        return
    known = set(inputs)
    if task.type == "DO_WHILE":
        known |= {"loopItem", "loopIndex", *(inner.task_reference_name for _, inner in walk([task]))}
    for name in sorted(others):
        if name not in known:
            cause = f"The script reads $.{name[:100]}, which is none of the task's inputs, and so is undefined."
            yield error("unknown-input", script.path, cause, suggestion(name, known, "Add it to inputParameters."))
        elif "output" in named[name]:
            cause = f"In a loop's condition, $.{name} is already that task's output."
            yield warning("unknown-output", script.path, cause, f"Write $.{name} in place of $.{name}.output.")
