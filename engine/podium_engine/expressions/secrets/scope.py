"""Resolving a template against stored data that holds references to secrets."""

import contextlib
import re

from podium_engine.expressions.limits import Budget
from podium_engine.expressions.printing import java_text
from podium_engine.expressions.secrets.redaction import Redactor
from podium_engine.expressions.secrets.references import rewritten, with_redactions_only
from podium_engine.expressions.secrets.values import MissingSecret, Secrets, name_in, value_of
from podium_engine.model.payload import Json
from podium_engine.model.secret_text import SecretText, map_scalars, parts_of, redaction_in, text_of

_MEMBER_NAME = re.compile(r"[\w-]+")
# Delimits a placeholder. It is a lone surrogate, which cannot occur in data because the JSON decoder rejects it.
_MARK = "\ud800"


class SecretReader:
    """Handles secret references for one resolution. Call `open` on each value of the scope, and `close` on the result.

    Expressions see a redacted value as the real one, so that keys, filters and functions work on the original data, and
    `close` redacts it again. They see any other reference as a placeholder, which `close` turns back into the
    reference.
    """

    def __init__(self, secrets: Secrets, *, passes_references: bool = True) -> None:
        """If `passes_references` is false, an author's reference becomes plain text, and only redactions remain."""
        self._secrets = secrets
        self._passes_references = passes_references
        self._redacted_values: dict[str, Json] = {}
        self._placeholders: dict[str, int] = {}
        # Holds each original along with its copy, so that the original's `id()` cannot be reused.
        self._opened: dict[int, tuple[Json, Json]] = {}

    def open(self, value: Json, keys: tuple[str, ...], taken: int) -> tuple[Json, int]:
        """Take the result of `Scope.read` for `keys`, and return it with its references replaced."""
        while taken < len(keys) and isinstance(value, dict) and keys[taken] in value:
            value, taken = value[keys[taken]], taken + 1
        # A path may continue into a secret whose value is JSON.
        if isinstance(value, SecretText) and value.is_one_reference and not redaction_in(value.parts[1]):
            while taken < len(keys) and _MEMBER_NAME.fullmatch(keys[taken]):
                value, taken = SecretText(("", f"{value.parts[1]}.{keys[taken]}", "")), taken + 1
        if id(value) not in self._opened:
            passed = value if self._passes_references else with_redactions_only(value)
            self._opened[id(value)] = value, map_scalars(passed, self._open_scalar)
        return self._opened[id(value)][1], taken

    def close(self, result: Json) -> Json:
        if self._placeholders:
            references = list(self._placeholders)
            result = map_scalars(result, lambda item: self._restore_references(item, references))
        return Redactor(self._redacted_values, self._secrets, in_words=True).inline_data(result)

    def _open_scalar(self, item: Json) -> Json:
        if not isinstance(item, SecretText):
            return item
        if item.is_one_reference:
            return self._substitute(item.parts[1])
        return rewritten(item, lambda reference: java_text(self._substitute(reference)))

    def _substitute(self, reference: str) -> Json:
        if (
            reference not in self._redacted_values
            and redaction_in(reference)
            and self._secrets.knows_of(name_in(reference))
        ):
            # If the value is no longer known, pass the reference on. It fails the task that would receive it.
            with contextlib.suppress(MissingSecret):
                self._redacted_values[reference] = value_of(reference, self._secrets, Budget())
        if reference in self._redacted_values:
            return self._redacted_values[reference]
        return f"{_MARK}{self._placeholders.setdefault(reference, len(self._placeholders))}{_MARK}"

    def _restore_references(self, item: Json, references: list[str]) -> Json:
        if not isinstance(item, str) or _MARK not in item:
            return item
        parts = []
        for index, part in enumerate(parts_of(item)):
            pieces = [part] if index % 2 else part.split(_MARK)
            pieces[1::2] = (references[int(number)] for number in pieces[1::2])
            parts += pieces
        return text_of(parts)
