"""Removing a task's secrets, and the keys in the server's environment, from what an added type's function gives."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import unquote

from podium_engine.expressions.secrets.redaction import Redactor
from podium_engine.model.payload import Json, to_text
from podium_engine.model.secret_text import REDACTED, map_scalars
from podium_engine.task_types.added.requirements import values_of

# Local servers take placeholders such as "ollama" for a key, and a short password may be a word. Removing those from an
# output would corrupt it.
_MIN_LENGTH_IN_DATA = 16
_MIN_LENGTH_IN_MESSAGES = 4
# What a vector store's variable holds in place of a URL. Messages name it as a choice.
_NO_KEY = re.compile(r"embedded($|\?distanceMetric=\w+$)")
_PASSWORDS = re.compile(r"://[^:/@]*:([^/]*)@|[?&;]password=([^&;]*)", re.IGNORECASE)


def keys_in(variables: Iterable[str], environment: Mapping[str, str]) -> list[str]:
    """Return the variables' values, longest first. Of a URL, only the password counts."""
    keys: set[str] = set()
    for value in values_of(variables, environment):
        if _NO_KEY.match(value):
            continue
        found = ["".join(groups) for groups in _PASSWORDS.findall(value)] if "://" in value else [value.strip()]
        keys.update(found, map(unquote, found))
    return sorted(keys, key=len, reverse=True)


class ResultRedactor(NamedTuple):
    secrets: Redactor
    keys: list[str]

    def message(self, text: str) -> str:
        return _without([key for key in self.keys if len(key) >= _MIN_LENGTH_IN_MESSAGES], self.secrets.message(text))

    def data(self, value: Json) -> Json:
        keys = [key for key in self.keys if len(key) >= _MIN_LENGTH_IN_DATA]
        text = to_text(value) if keys else ""
        if found := [key for key in keys if to_text(key)[1:-1] in text]:
            value = map_scalars(value, lambda item: _without(found, item) if isinstance(item, str) else item)
        return self.secrets.data(value)


def _without(keys: list[str], text: str) -> str:
    for key in keys:
        text = text.replace(key, REDACTED)
    return text
