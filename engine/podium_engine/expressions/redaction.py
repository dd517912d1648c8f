"""Taking the secrets that a task was given out of what comes back from it.

This guards against accidents, such as a peer that quotes a request's headers. A task that means to leak a secret
can always disguise it.
"""

import base64
import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from urllib.parse import quote, quote_plus

from podium_engine.expressions.limits import Budget, ExpressionTooLarge
from podium_engine.expressions.settings import read_setting
from podium_engine.model.payload import Json, decode, to_text

REDACTED = "[redacted]"
# Anything shorter turns up in honest data by chance.
MIN_LENGTH = 6


class Redactor:
    def __init__(self, references: Iterable[str], *secrets: Mapping[str, str]) -> None:
        """Each reference is looked up in each of `secrets`, both as a name and as a name with a path."""
        self._given: set[str] = set()
        for reference in set(references):
            for values in secrets:
                try:
                    self._given.update(_texts([values.get(reference), read_setting(reference, values, Budget())]))
                except ExpressionTooLarge:
                    continue

    @cached_property
    def _forms(self) -> list[str]:
        return _forms(self._given)

    @cached_property
    def _forms_in_messages(self) -> list[str]:
        """A secret may be JSON that the task took apart. Its members need not be secret, so data keeps them."""
        return _forms({*self._given, *(member for text in self._given for member in _members(text))})

    def data(self, value: Json) -> Json:
        """Redact a JSON value's strings, keys and numbers. One without secrets is given back as it is."""
        text = to_text(value) if self._given else ""
        found = [form for form in self._forms if to_text(form)[1:-1] in text]
        return _redacted(value, found) if found else value

    def message(self, text: str) -> str:
        """Redact a reason or a log line, which may have been cut off in the middle of a secret."""
        text = _replaced(text, self._forms_in_messages)
        for form in self._forms_in_messages:
            start = text.find(form[:MIN_LENGTH], max(len(text) - len(form), 0))
            while start >= 0:
                if form.startswith(text[start:]):
                    return text[:start] + REDACTED
                start = text.find(form[:MIN_LENGTH], start + 1)
        return text


def no_secrets(references: Iterable[str]) -> Redactor:
    return Redactor(references)


def _texts(value: Json) -> Iterator[str]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict | list):
            pending += item.values() if isinstance(item, dict) else item
        elif len(text := item if isinstance(item, str) else to_text(item)) >= MIN_LENGTH:
            yield text


def _members(text: str) -> Iterable[str]:
    try:
        return _texts(decode(text))
    except (ValueError, RecursionError):
        return ()


def _forms(secrets: Iterable[str]) -> list[str]:
    """The ways in which each is commonly written, longest first so that none leaves a part of another behind."""
    forms: set[str] = set()
    for secret in secrets:
        escaped = json.dumps(secret)[1:-1]
        forms |= {secret, secret.strip(), escaped, escaped.replace("/", "\\/"), to_text(secret)[1:-1]}
        forms |= {quote(secret), quote(secret, safe=""), quote_plus(secret)}
        # As an HTTP task writes a path and a query.
        forms |= {quote(secret, safe="/:@!$&'()*+,;="), quote(secret, safe="/?:@!$&'()*+,;")}
        forms.add(base64.b64encode(secret.encode()).decode().rstrip("="))
    return sorted((form for form in forms if len(form) >= MIN_LENGTH), key=lambda form: (-len(form), form))


def _replaced(text: str, forms: list[str]) -> str:
    for form in forms:
        text = text.replace(form, REDACTED)
    return text


def _redacted(value: Json, forms: list[str]) -> Json:
    if isinstance(value, str):
        return _replaced(value, forms)
    if isinstance(value, dict):
        return {_replaced(key, forms): _redacted(item, forms) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item, forms) for item in value]
    return REDACTED if to_text(value) in forms else value
