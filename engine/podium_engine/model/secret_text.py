r"""Strings that hold references to secrets, and their stored form, which data cannot imitate.

A stored payload writes a reference with the escapes `\u0024` and `\u007d` for its `$` and `}`. The JSON encoder never
writes those, and every incoming payload is decoded and encoded again, so data cannot forge a reference.

There are two kinds of reference. An author's reference is written in a definition, and means the secret's current
value. A `Redaction` replaces a secret's value that was found in a result or a message.
"""

import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import msgspec
from msgspec.structs import asdict, replace

from podium_engine.model.large.pointers import POINTER, POINTER_OPENING, LargeValue, large_values_in

# Both a stored reference and a pointer to a large value have this, so one search rules them out.
MARK = r"\u002"
REDACTED = "[redacted]"
OPENING = "${workflow.secrets."
STORED_OPENING = r"\u0024" + OPENING[1:]
_STORED_CLOSING = r"\u007d"
_REFERENCE = re.compile(rf'{re.escape(STORED_OPENING)}[^"\\]{{0,500}}{re.escape(_STORED_CLOSING)}')
_REDACTION = re.compile(r"([^.]*)\.echo\((\d{1,9}),([\w-]+),([xX]+)\)")


class Redaction(NamedTuple):
    """A reference that replaces a secret found in a result. It means that exact value, even if the secret changes."""

    name: str
    # 0 for the whole secret. From 1, the strings and numbers in a JSON secret, in document order.
    member: int
    encoding: str
    fingerprint: str

    @property
    def reference(self) -> str:
        return f"{self.name}.echo({self.member},{self.encoding},{self.fingerprint})"


def redaction_in(reference: str) -> Redaction | None:
    found = _REDACTION.fullmatch(reference)
    return Redaction(found[1], int(found[2]), found[3], found[4]) if found else None


class SecretUse(msgspec.Struct, frozen=True, omit_defaults=True):
    """One string of a payload. It names secrets and never holds their values.

    `position` is the keys and indexes that lead to the string. `parts` alternates text and references,
    starting and ending with text: `Bearer ${workflow.secrets.TOKEN}` is `("Bearer ", "TOKEN", "")`.
    """

    position: tuple[str | int, ...]
    parts: tuple[str, ...]
    # Whether the string is the key at the end of `position`, and not the value under that key.
    is_key: bool = False


class SecretText(str):
    """A string that holds references to secrets. Its value as a `str` is safe to show. See `SecretUse` for `parts`."""

    parts: tuple[str, ...]

    def __new__(cls, parts: Sequence[str]) -> Self:
        text = super().__new__(
            cls, _joined(parts, lambda each: REDACTED if redaction_in(each) else OPENING + each + "}")
        )
        text.parts = tuple(parts)
        return text

    def __reduce__(self) -> tuple[type[Self], tuple[tuple[str, ...]]]:
        return type(self), (self.parts,)

    def __eq__(self, other: object) -> bool:
        """Compare by `parts`, since two keys of one object may look the same and hold different secrets."""
        return self.parts == other.parts if isinstance(other, SecretText) else super().__eq__(other)

    def __hash__(self) -> int:
        """Hash by `parts`, so that such a key does not collide with the plain text `[redacted]`."""
        return hash(self.parts)

    @property
    def is_one_reference(self) -> bool:
        return len(self.parts) == 3 and not self.parts[0] and not self.parts[2]


def parts_of(text: str) -> tuple[str, ...]:
    return text.parts if isinstance(text, SecretText) else (text,)


def text_of(parts: Sequence[str]) -> str:
    return SecretText(parts) if len(parts) > 1 else parts[0]


def literal_text(parts: Sequence[str]) -> str:
    """Return the string that a plain JSON decoder would read from the stored form."""
    return _joined(parts, lambda reference: OPENING + reference + "}")


def map_scalars(value: Any, change: Callable[[Any], Any], change_key: Callable[[Any], Any] | None = None) -> Any:
    """Copy a JSON value, applying `change` to its scalars and keys. It does not recurse, so any depth is safe.

    `msgspec.Raw` text counts as one scalar.
    """
    change_key = change_key or change
    top = [value]
    pending: list[Any] = [top]
    while pending:
        container = pending.pop()
        for position, child in container.items() if isinstance(container, dict) else enumerate(container):
            if isinstance(child, dict | list):
                copy = child[:] if isinstance(child, list) else {change_key(key): each for key, each in child.items()}
                pending.append(copy)
                container[position] = copy
            else:
                container[position] = change(child)
    return top[0]


def write_stored(value: Any) -> str:
    """Return the stored JSON of a payload, or of a struct that holds payloads, with references escaped."""
    text = _encode(value).decode()
    # The encoder writes dict keys as plain strings, without calling `_stored_string`, so keys that hold references need
    # the slower path below.
    if REDACTED not in text:
        return text
    token = _text_not_in(text)
    opening, closing = f"<{token}(>", f"<{token})>"

    def change_key(key: Any) -> Any:
        return _joined(key.parts, lambda each: opening + each + closing) if isinstance(key, SecretText) else key

    def change(item: Any) -> Any:
        return (
            replace(item, **map_scalars(asdict(item), change, change_key)) if isinstance(item, msgspec.Struct) else item
        )

    text = _encode(map_scalars(value, change, change_key)).decode()
    return text.replace(opening, STORED_OPENING).replace(closing, _STORED_CLOSING)


def holds_references(stored: str) -> bool:
    """Return whether stored JSON may hold references. This is a quick test, and plain data can also match it."""
    return STORED_OPENING in stored


def stored_openings(name: str) -> tuple[str, str, str]:
    """Return how stored references to a secret begin: to all of it, to a path in it, and as a `Redaction`."""
    opening = STORED_OPENING + encode_shown(name)[1:-1].decode()
    return opening + _STORED_CLOSING, opening + ".", opening + ".echo("


def shown_size(stored: str) -> int:
    """Return the size in bytes, counting each reference as the text `[redacted]`."""
    text = _REFERENCE.sub(REDACTED, stored) if STORED_OPENING in stored else stored
    return len(text) if text.isascii() else len(text.encode())


def read_stored(stored: str) -> Any:
    """Decode JSON that Podium stored. Never use it on outside text, where it would accept forged references."""
    return _with_large_values(stored, _with_references) if MARK in stored else _decode(stored)


def read_literally(stored: str) -> Any:
    """Like `read_stored`, but a reference to a secret becomes the plain text that it is written as."""
    return _with_large_values(stored, _decode)


def stored_references_in(stored: str) -> list[str]:
    """Return the references in stored JSON, each in its stored form."""
    return _REFERENCE.findall(stored.replace("\\\\", "__"))


def references_of_large_values(stored: str) -> list[str]:
    """Return the references that the large values in stored JSON may hold."""
    found = (each for value in large_values_in(stored) for each in stored_references_in(value.stored_references))
    return [each[len(STORED_OPENING) : -len(_STORED_CLOSING)] for each in found]


def _with_large_values(stored: str, decode: Callable[[str], Any]) -> Any:
    if POINTER_OPENING not in stored:
        return decode(stored)
    token = _text_not_in(stored)
    values: dict[str, LargeValue] = {}

    def name_for(pointer: re.Match[str]) -> str:
        values[name := f"{token}{len(values)}"] = LargeValue.parse(pointer[0])
        return f'"{name}"'

    named = decode(POINTER.sub(name_for, stored))
    return map_scalars(named, lambda item: values.get(item, item) if type(item) is str else item)


def _with_references(stored: str) -> Any:
    if STORED_OPENING not in stored:
        return _decode(stored)
    token = f"<{_text_not_in(stored)}>"
    # Replace escaped backslashes first, so that every remaining backslash starts an escape.
    text = stored.replace("\\\\", r"\u005c").replace(STORED_OPENING, token).replace(_STORED_CLOSING, token)
    return map_scalars(
        _decode(text), lambda item: text_of(item.split(token)) if isinstance(item, str) and token in item else item
    )


def shown(stored: str) -> str:
    """Return stored JSON as clients see it: an author's reference as written, and a redaction as `[redacted]`."""
    return encode_shown(read_stored(stored)).decode() if STORED_OPENING in stored else stored


def _joined(parts: Sequence[str], write_reference: Callable[[str], str]) -> str:
    return "".join(write_reference(part) if index % 2 else part for index, part in enumerate(parts))


def _text_not_in(text: str) -> str:
    """Return a token that does not occur in `text`: its hash, which no text can be crafted to contain."""
    return hashlib.sha256(text.encode()).hexdigest()


def _parts_or_raise(value: object) -> tuple[str, ...]:
    if not isinstance(value, SecretText):
        raise TypeError(f"Encoding objects of type {type(value).__name__} is unsupported")
    return value.parts


def _stored_string(value: object) -> msgspec.Raw:
    if type(value) is LargeValue:
        return msgspec.Raw(value.text)
    escaped = [encode_shown(part)[1:-1].decode() for part in _parts_or_raise(value)]
    return msgspec.Raw(f'"{_joined(escaped, lambda each: STORED_OPENING + each + _STORED_CLOSING)}"')


def _shown_string(value: object) -> str | msgspec.Raw:
    return msgspec.Raw(value.text) if type(value) is LargeValue else str(SecretText(_parts_or_raise(value)))


_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder(enc_hook=_stored_string).encode
encode_shown = msgspec.json.Encoder(enc_hook=_shown_string).encode
