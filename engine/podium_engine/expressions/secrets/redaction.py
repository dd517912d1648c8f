"""Redacting the secrets that a task was given from its results.

In data, each secret is replaced by a reference, which is filled in again for a later task. This guards against
accidents, such as a server that quotes a request's headers. A task that means to leak a secret can always disguise it.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from podium_engine.expressions.limits import Budget, ExpressionTooLarge
from podium_engine.expressions.secrets.values import (
    ENCODINGS,
    NUMBER,
    MissingSecret,
    Secrets,
    as_secrets,
    fingerprint,
    name_in,
    redacted_value,
    scalars_in,
    texts_of,
    value_of,
)
from podium_engine.expressions.settings import read_setting
from podium_engine.model.large import reading
from podium_engine.model.large.pointers import POINTER_OPENING
from podium_engine.model.payload import Json, encode, to_text, with_members_decoded
from podium_engine.model.secret_text import REDACTED, Redaction, map_scalars, parts_of, redaction_in, text_of

# A shorter secret can occur inside ordinary words by chance, so it is redacted only as a whole word.
MIN_LENGTH = 6
# A shorter secret is not redacted, since the places where it was redacted would reveal it.
MIN_WORD_LENGTH = 4
_NUMBER = re.compile(r"[-+.eE\d]+")


class _Form(NamedTuple):
    """One encoding of a secret, or of a member of a JSON secret."""

    text: str
    in_json: str
    redaction: Redaction


class Redactor:
    def __init__(self, references: Iterable[str], secrets: Mapping[str, str] = {}, *, in_words: bool = False) -> None:
        """Redact the current and previous values of each secret. With `in_words`, short ones match inside words too."""
        self._references = list(dict.fromkeys(references))
        self._secrets = as_secrets(secrets)
        self._in_words = in_words

    @cached_property
    def _forms(self) -> list[_Form]:
        """The texts to search for, longest first, so that redacting a short one cannot leave part of a longer one."""
        forms: dict[str, _Form] = {}
        for reference in self._references:
            for member, text in _received_texts(reference, self._secrets):
                for form in _forms_of(name_in(reference), member, text):
                    forms.setdefault(form.text, form)
            for form in _reencoded_form(reference, self._secrets):
                forms.setdefault(form.text, form)
        return sorted(forms.values(), key=lambda form: -len(form.text))

    def data(self, value: Json) -> Json:
        """Redact a JSON value's strings, keys and numbers. A value without secrets is returned unchanged."""
        text = encode(value).decode() if self._forms else ""
        if POINTER_OPENING in text:
            value = reading.redacted(value, (self._in_words, *(form.redaction for form in self._forms)), self)
        return self._inline_data(value, text)

    @property
    def json_texts(self) -> list[str]:
        return [form.in_json for form in self._forms]

    def inline_data(self, value: Json) -> Json:
        """Like `data`, but without looking inside large values."""
        return self._inline_data(value, encode(value).decode() if self._forms else "")

    def _inline_data(self, value: Json, text: str) -> Json:
        if not (found := [form for form in self._forms if form.in_json in text]):
            return value
        plain = (form for form in found if form.redaction.encoding == "plain")
        numbers = {
            form.text: form.redaction._replace(encoding=NUMBER) for form in plain if _NUMBER.fullmatch(form.text)
        }
        texts = [form.text for form in found]

        # Cached, since a short member of a JSON secret can occur in every row of a large result.
        @cache
        def with_references(parts: tuple[str, ...]) -> str:
            return text_of(self._split(parts, found))

        def redacted(item: Json) -> Json:
            if isinstance(item, str):
                return with_references(parts_of(item)) if any(map(item.__contains__, texts)) else item
            redaction = numbers.get(to_text(item)) if numbers and type(item) in (int, float) else None
            return text_of(("", redaction.reference, "")) if redaction else item

        return map_scalars(with_members_decoded(value) if isinstance(value, dict) else value, redacted)

    def text(self, text: str) -> str:
        """Irreversibly redact whole values. This is for what a person typed, which nothing has cut off."""
        return REDACTED.join(self._split([str(text)], self._forms)[::2])

    def message(self, text: str) -> str:
        """Irreversibly redact a failure reason or a log line, even one that was cut off in the middle of a secret.

        What follows a secret's start is not compared. Otherwise whoever can choose the end of a reason, such as an id
        that an error quotes, could guess the secret one character at a time.
        """
        text = self.text(text)
        for form, _, _ in self._forms:
            start = text.find(form[:MIN_LENGTH], max(len(text) - len(form), 0)) if len(form) > MIN_LENGTH else -1
            if start >= 0:
                text = text[:start] + REDACTED
        return text

    def _split(self, parts: Iterable[str], forms: list[_Form]) -> list[str]:
        split = list(parts)
        for form in forms:
            if any(form.text in part for part in split[::2]):
                reference, before, split = form.redaction.reference, split, []
                for index, part in enumerate(before):
                    first, *rest = [part] if index % 2 else self._split_at(form.text, part)
                    split += [first, *(each for piece in rest for each in (reference, piece))]
        return split

    def _split_at(self, form: str, text: str) -> list[str]:
        if len(form) >= MIN_LENGTH or self._in_words:
            return text.split(form)
        return re.split(rf"(?<![^\W_]){re.escape(form)}(?![^\W_])", text)


def redaction_warning(subject: str, value: str) -> str | None:
    """Return a warning for whoever sets this secret, if it is too short to be redacted reliably."""
    length = len(value.strip())
    if length >= MIN_LENGTH:
        return None
    if length >= MIN_WORD_LENGTH:
        return f"{subject} is shorter than {MIN_LENGTH} characters, so it is redacted only as a whole word."
    return f"{subject} is shorter than {MIN_WORD_LENGTH} characters, so it cannot be redacted in results."


def _received_texts(reference: str, secrets: Secrets) -> Iterator[tuple[int, str]]:
    """Yield each text that a task with this reference may have received, with its `Redaction.member` number."""
    name = name_in(reference)
    if redaction := redaction_in(reference):
        with contextlib.suppress(MissingSecret):
            if secrets.knows_of(name):
                text = redacted_value(redaction, secrets)
                yield from [(redaction.member, text)] if redaction.member else enumerate(texts_of(text))
        return
    for version in secrets.versions(name):
        with contextlib.suppress(ExpressionTooLarge):
            read = None if name == reference else set(scalars_in(read_setting(reference, {name: version}, Budget())))
            yield from (each for each in enumerate(texts_of(version)) if read is None or each[1] in read)


def _reencoded_form(reference: str, secrets: Secrets) -> Iterator[_Form]:
    """Yield the form of a redacted value that was then escaped for a task. No single one of `ENCODINGS` gives it."""
    redaction = redaction_in(reference)
    if redaction and redaction.encoding not in (NUMBER, *ENCODINGS) and secrets.knows_of(redaction.name):
        with contextlib.suppress(MissingSecret):
            text = value_of(reference, secrets, Budget())
            yield _Form(text, to_text(text)[1:-1], redaction)


@lru_cache(maxsize=4096)
def _forms_of(name: str, member: int, text: str) -> tuple[_Form, ...]:
    forms: dict[str, _Form] = {}
    for encoding, encode_text in ENCODINGS.items() if len(text.strip()) >= MIN_WORD_LENGTH else ():
        if len(form := encode_text(text)) >= MIN_WORD_LENGTH and form not in forms:
            forms[form] = _Form(form, to_text(form)[1:-1], Redaction(name, member, encoding, fingerprint(name, text)))
    return tuple(forms.values())
