"""Conductor's `${...}` expressions: Jayway JsonPath inside string templates, with escaping and secret references.

The package is pure and never changes a value that it reads; results may share structure with those values. Every
expression has a value, which is null if it is malformed. Resolving raises only `ExpressionTooLarge`, `MissingSetting`
and whatever the caller's `Scope` raises.
"""

from podium_engine.expressions.checks import (
    expression_problem,
    expression_refusal,
    find_expressions,
    find_texts,
    positions_read,
)
from podium_engine.expressions.limits import ExpressionTooLarge
from podium_engine.expressions.printing import java_text
from podium_engine.expressions.scope import DocumentScope, Scope
from podium_engine.expressions.secrets.references import references_in, reveal, seal
from podium_engine.expressions.settings import MissingSetting
from podium_engine.expressions.template import Template, compile_template, member_names
from podium_engine.model.secret_text import SecretText, SecretUse

__all__ = [
    "DocumentScope",
    "ExpressionTooLarge",
    "MissingSetting",
    "Scope",
    "SecretText",
    "SecretUse",
    "Template",
    "compile_template",
    "expression_problem",
    "expression_refusal",
    "find_expressions",
    "find_texts",
    "java_text",
    "member_names",
    "positions_read",
    "references_in",
    "reveal",
    "seal",
]
