"""References to the server's settings: `workflow.env.NAME` and `workflow.secrets.NAME`."""

from collections.abc import Iterator, Mapping
from typing import Literal

import msgspec

from podium_engine.expressions.braces import split_expressions
from podium_engine.expressions.limits import MAX_NESTING, Budget
from podium_engine.expressions.paths.evaluator import evaluate
from podium_engine.expressions.paths.parser import parse_path_or_none
from podium_engine.expressions.positions import strings_containing
from podium_engine.expressions.scope import DocumentScope
from podium_engine.model.payload import Json, decode

ENV_PREFIX = "workflow.env."
SECRET_PREFIX = "workflow.secrets."
# An environment value has this before its name among the variables that expressions see.
ENV_VARIABLE = "CONDUCTOR_ENV_"
TASK_ID = "CPEWF_TASK_ID"
# Conductor leaves these as written when they have no value.
SYSTEM_NAMES = frozenset({TASK_ID, "NETFLIX_ENV", "NETFLIX_STACK"})


class MissingSetting(Exception):
    """A secret or an environment value that a definition reads has no value. The message names it."""


def read_setting(reference: str, settings: Mapping[str, str], budget: Budget) -> Json:
    """`NAME` gives that setting's text, and `NAME.a.b` a value inside its JSON."""
    name, dot, path_text = reference.partition(".")
    text = settings.get(name)
    if text is None or not dot:
        return text
    path = parse_path_or_none(path_text)
    if path is None:
        return None
    budget.spend(len(text) // 50)
    try:
        document = decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    return evaluate(path, DocumentScope(document), budget)


def settings_in(value: Json) -> Iterator[tuple[Literal["secret", "environment"], str]]:
    """Yield the settings that a template reads. A name that an inner expression computes reads none."""
    pending = [(body, 0) for _, text in strings_containing("${", value) for body in split_expressions(text)[1::2]]
    while pending:
        body, depth = pending.pop()
        if inner := split_expressions(body)[1::2]:
            pending += ((each, depth + 1) for each in inner if depth < MAX_NESTING)
        elif body.startswith(SECRET_PREFIX):
            yield "secret", body.removeprefix(SECRET_PREFIX).partition(".")[0]
        elif body.startswith(ENV_PREFIX):
            yield "environment", body.removeprefix(ENV_PREFIX).partition(".")[0]
        elif body.startswith(ENV_VARIABLE) and "." not in body:
            yield "environment", body.removeprefix(ENV_VARIABLE)
