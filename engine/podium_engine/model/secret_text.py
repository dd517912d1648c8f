r"""Text that holds references to secrets, and how a stored payload tells those from text that only looks like them.

A stored payload writes a reference with the escapes `\u0024` and `\u007d` for its `$` and `}`. The JSON encoder never
writes those, and every payload is decoded and encoded again on its way in, so no data can hold a reference.
"""

import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import msgspec
from msgspec.structs import asdict, replace

REDACTED = "[redacted]"
OPENING = "${workflow.secrets."
STORED_OPENING = r"\u0024" + OPENING[1:]
_STORED_CLOSING = r"\u007d"
_REFERENCE = re.compile(rf'{re.escape(STORED_OPENING)}[^"\\]{{0,500}}{re.escape(_STORED_CLOSING)}')
_ECHO = re.compile(r"([^.]*)\.echo\((\d{1,9}),([\w-]+),([xX]+)\)")


class Echo(NamedTuple):
    """A reference to a secret as a task sent it back. Unlike an author's, it means that value and no later one."""

    name: str
    # 0 for the whole secret, and from 1 the strings and numbers in its JSON.
    member: int
    spelling: str
    fingerprint: str

    @property
    def reference(self) -> str:
        return f"{self.name}.echo({self.member},{self.spelling},{self.fingerprint})"


def echo_in(reference: str) -> Echo | None:
    found = _ECHO.fullmatch(reference)
    return Echo(found[1], int(found[2]), found[3], found[4]) if found else None


class SecretText(str):
    """As a string it is what may be shown. `parts` is as in `SecretUse`."""

    parts: tuple[str, ...]

    def __new__(cls, parts: Sequence[str]) -> Self:
        text = super().__new__(cls, _joined(parts, lambda each: REDACTED if echo_in(each) else OPENING + each + "}"))
        text.parts = tuple(parts)
        return text

    def __reduce__(self) -> tuple[type[Self], tuple[tuple[str, ...]]]:
        return type(self), (self.parts,)

    def __eq__(self, other: object) -> bool:
        """Two keys of one object may look the same and hold different secrets."""
        return self.parts == other.parts if isinstance(other, SecretText) else super().__eq__(other)

    def __hash__(self) -> int:
        """Nor is such a key the same as one that is only the text `[redacted]`."""
        return hash(self.parts)

    @property
    def is_one_reference(self) -> bool:
        return len(self.parts) == 3 and not self.parts[0] and not self.parts[2]


def parts_of(text: str) -> tuple[str, ...]:
    return text.parts if isinstance(text, SecretText) else (text,)


def text_of(parts: Sequence[str]) -> str:
    return SecretText(parts) if len(parts) > 1 else parts[0]


def literal_text(parts: Sequence[str]) -> str:
    """What a plain JSON decoder makes of the stored text."""
    return _joined(parts, lambda reference: OPENING + reference + "}")


def map_scalars(value: Any, change: Callable[[Any], Any], change_key: Callable[[Any], Any] | None = None) -> Any:
    """Copy a JSON value, changing its scalars and its keys. Any depth is safe."""
    change_key = change_key or change
    top = [value]
    pending: list[Any] = [top]
    while pending:
        container = pending.pop()
        for slot, child in container.items() if isinstance(container, dict) else enumerate(container):
            if isinstance(child, dict | list):
                copy = child[:] if isinstance(child, list) else {change_key(key): each for key, each in child.items()}
                pending.append(copy)
                container[slot] = copy
            else:
                container[slot] = change(child)
    return top[0]


def write_stored(value: Any) -> str:
    """The JSON text of a payload, or of a record that holds some, with their references."""
    text = _encode(value).decode()
    # The encoder writes a key as the string that it is, without asking `_stored_string`.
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
    """A quick look, which data can also pass."""
    return STORED_OPENING in stored


def shown_size(stored: str) -> int:
    """In bytes, with each reference counted as the `[redacted]` that an echo shows."""
    return len((_REFERENCE.sub(REDACTED, stored) if STORED_OPENING in stored else stored).encode())


def read_stored(stored: str) -> Any:
    """Decode text that Podium wrote itself. In text from outside, this would take forged references for real."""
    if STORED_OPENING not in stored:
        return _decode(stored)
    token = f"<{_text_not_in(stored)}>"
    # With escaped backslashes out of the way, each backslash that is left begins an escape.
    text = stored.replace("\\\\", r"\u005c").replace(STORED_OPENING, token).replace(_STORED_CLOSING, token)
    return map_scalars(
        _decode(text), lambda item: text_of(item.split(token)) if isinstance(item, str) and token in item else item
    )


def shown(stored: str) -> str:
    """Stored JSON as callers get it: an author's reference as it was written, and an echo as `[redacted]`."""
    return encode_shown(read_stored(stored)).decode() if STORED_OPENING in stored else stored


def _joined(parts: Sequence[str], write_reference: Callable[[str], str]) -> str:
    return "".join(write_reference(part) if index % 2 else part for index, part in enumerate(parts))


def _text_not_in(text: str) -> str:
    """No text can be made to hold its own hash."""
    return hashlib.sha256(text.encode()).hexdigest()


def _parts_or_refusal(value: object) -> tuple[str, ...]:
    if not isinstance(value, SecretText):
        raise TypeError(f"Encoding objects of type {type(value).__name__} is unsupported")
    return value.parts


def _stored_string(value: object) -> msgspec.Raw:
    escaped = [encode_shown(part)[1:-1].decode() for part in _parts_or_refusal(value)]
    return msgspec.Raw(f'"{_joined(escaped, lambda each: STORED_OPENING + each + _STORED_CLOSING)}"')


_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder(enc_hook=_stored_string).encode
encode_shown = msgspec.json.Encoder(enc_hook=lambda value: str(SecretText(_parts_or_refusal(value)))).encode
