"""Finding the mistakes in a definition's expressions before it runs."""

import difflib
import re
from collections.abc import Collection, Iterator

from podium_engine.expressions.braces import split_expressions
from podium_engine.expressions.cursor import MalformedPath
from podium_engine.expressions.functions import FUNCTIONS
from podium_engine.expressions.limits import MAX_NESTING
from podium_engine.expressions.path_parser import parse_path
from podium_engine.expressions.patterns import compiled
from podium_engine.expressions.positions import strings_containing
from podium_engine.expressions.settings import ENV_PREFIX, SECRET_PREFIX
from podium_engine.expressions.syntax import Call, Regex, nodes
from podium_engine.expressions.terms import compile_string
from podium_engine.model.payload import Json

# Conductor's validator does not balance braces. It checks each `${` that meets a `}` before another `${`.
_CHECKED_BY_CONDUCTOR = re.compile(r"(?<!\$)\$\{((?:(?!(?<!\$)\$\{)[^}])*+)\}")
_ENV_NAME = re.compile(r"[A-Z_][A-Z0-9_]*")
_JVM_PROPERTY = re.compile(
    r"(java|jdk|sun|catalina)\.[\w.]+|os\.(name|arch|version)|user\.(name|home|dir|language|country|timezone)"
    r"|(file|line|path)\.separator|(file|native|stdout|stderr)\.encoding"
)


def find_expressions(value: Json) -> Iterator[tuple[str, str]]:
    """Yield the location, such as `.a.b[0]`, and the body of each outermost expression in `value`."""
    for position, text in strings_containing("${", value):
        location = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in position)
        for body in split_expressions(text)[1::2]:
            yield location, body


def expression_problem(text: str, refs: Collection[str]) -> tuple[str, bool] | None:
    """Say what is wrong with the body of an expression, and whether Conductor refuses to register it.

    Where Conductor's answer is not certain, the flag is false: a definition that it accepts must register.
    """
    for body in _CHECKED_BY_CONDUCTOR.findall("${" + text + "}"):
        if refusal := _refusal(body, refs):
            return refusal, True
    warning = _warning(text, refs, 0)
    return (warning, False) if warning else None


def _refusal(body: str, refs: Collection[str]) -> str | None:
    if not body.strip(" "):
        return "the expression is empty. Write $${} for the literal text."
    if _ENV_NAME.fullmatch(body) or _JVM_PROPERTY.fullmatch(body):
        return None
    root = body.partition(".")[0]
    known = root == "workflow" or root in refs
    try:
        path = parse_path(body)
    except MalformedPath as error:
        return _malformed(body, error) if error.certain or not known else None
    if known:
        return None
    if not path.keys or path.keys[0] == "workflow" or path.keys[0] in refs:
        return f"{_shown(body)} must start with 'workflow' or a task reference, followed by a dot."
    return _unknown_root(path.keys[0], refs)


def _warning(body: str, refs: Collection[str], depth: int) -> str | None:
    if depth >= MAX_NESTING:
        return f"expressions are nested more than {MAX_NESTING} levels deep, which gives null."
    inner_bodies = split_expressions(body)[1::2]
    if inner_bodies and body.startswith((ENV_PREFIX, SECRET_PREFIX)):
        return f"{_shown(body)} is never read: an environment variable or a secret must be named in full."
    for inner in inner_bodies:
        if warning := _warning(inner, refs, depth + 1):
            return warning
    if _ENV_NAME.fullmatch(body):
        return None
    if _JVM_PROPERTY.fullmatch(body) and body.partition(".")[0] not in refs:
        return f"{_shown(body)} names a Java system property, which Podium does not have."
    if not inner_bodies and (warning := _path_warning(body)):
        return warning
    for root in sorted(compile_string("${" + body + "}").roots):
        if root != "workflow" and root not in refs and not _ENV_NAME.fullmatch(root):
            return _unknown_root(root, refs)
    return None


def _path_warning(body: str) -> str | None:
    try:
        path = parse_path(body)
    except MalformedPath as error:
        return _malformed(body, error)
    for node in nodes(path):
        if isinstance(node, Call) and node.name not in FUNCTIONS:
            hint = _suggestion(node.name, FUNCTIONS) or f"The functions are {', '.join(FUNCTIONS)}."
            return f"there is no function {node.name!r}. {hint}"
        if isinstance(node, Regex) and compiled(node) is None:
            return (
                f"/{node.source}/{node.flags} is not a valid RE2 pattern. "
                "Look-around, back-references and the x flag are not supported."
            )
    return None


def _malformed(body: str, error: MalformedPath) -> str:
    return f"{_shown(body)} is not a valid path: {error.reason}."


def _unknown_root(root: str, refs: Collection[str]) -> str:
    hint = _suggestion(root, [*refs, "workflow"]) or "Add that task, or write $${ to keep the text as it is."
    return f"no task has the reference {root!r}. {hint}"


def _suggestion(name: str, known: Collection[str]) -> str | None:
    close = difflib.get_close_matches(name[:200], known, n=1)
    return f"Did you mean {close[0]!r}?" if close else None


def _shown(body: str) -> str:
    return "${" + (body if len(body) <= 100 else body[:100] + "...") + "}"
