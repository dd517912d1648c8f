"""Reading and writing the JSON that clients exchange with Conductor.

Conductor's reader is lenient, and existing definitions rely on that: unknown fields are ignored, null in a number or a
boolean reads as 0 or false, and scalars are converted to the type of their field. The slower conversion runs only for a
value that msgspec rejects.
"""

import re
from types import GenericAlias
from typing import Annotated, Any, ClassVar, TypeAlias, TypeVar

import msgspec
from msgspec import Meta

from podium_engine.model.errors import Invalid
from podium_engine.model.payload import MAX_PAYLOAD_DEPTH, Json, decode, decode_with, decoded_nests_deeper_than
from podium_engine.model.wire.coercion import coerce, restore_digits

T = TypeVar("T")

MAX_NAME_LENGTH = 255
_ABSENT = (None, msgspec.UNSET)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08]")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_UP_TO_LONE_SURROGATE = re.compile(
    r"(?:[^\\]++|\\(?:ud[89ab]\w\w\\ud[c-f]\w\w|(?!ud[89a-f]\w\w).))*+(\\ud[89a-f]\w\w)", re.IGNORECASE | re.DOTALL
)

Int: TypeAlias = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
Long: TypeAlias = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
# For fields where 0 is not a useful value. Null gives the field's default instead of 0.
IntOrDefault: TypeAlias = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1, extra={"null": "default"})]
LongOrDefault: TypeAlias = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1, extra={"null": "default"})]


class Wire(msgspec.Struct, rename="camel"):
    """An object of Conductor's protocol."""

    # If Conductor accepts a bare string in place of this object, the JSON name of the field that the string sets.
    text_field: ClassVar[str | None] = None


def name_problem(name: str) -> str | None:
    """Names are stored in indexed text columns, which limits their length and rules out NUL."""
    if len(name) > MAX_NAME_LENGTH:
        return f"is {len(name)} characters long; the limit is {MAX_NAME_LENGTH}"
    if found := _CONTROL_CHARACTER.search(name):
        return f"holds the control character U+{ord(found[0]):04X}"
    return None


def parse(text: str) -> Json:
    try:
        value = decode_with(decode, text)
    except RecursionError:
        raise too_deep() from None
    except msgspec.DecodeError as error:
        raise malformed(text, str(error)) from None
    may_be_deep = len(text) > 2 * MAX_PAYLOAD_DEPTH and isinstance(value, dict | list)
    if may_be_deep and decoded_nests_deeper_than(MAX_PAYLOAD_DEPTH, value, text):
        raise too_deep()
    return value


def too_deep() -> Invalid:
    return Invalid.at("", f"The JSON is nested more than {MAX_PAYLOAD_DEPTH} levels deep.")


def malformed(text: str, cause: str) -> Invalid:
    return Invalid.at("", _explain_syntax(text, cause))


def _explain_syntax(text: str, cause: str) -> str:
    if _SURROGATE.search(text) and (lone := _UP_TO_LONE_SURROGATE.match(text)):
        place = _line_and_column(text[: lone.start(1)])
        return f"The JSON has the lone surrogate {lone[1]} at {place}; it is not a character."
    if at := re.search(r" \(byte (\d+)\)", cause):
        before = text.encode()[: int(at[1])].decode(errors="ignore")
        return f"{cause[: at.start()]} at {_line_and_column(before)}."
    return f"The JSON is malformed: {cause}."


def _line_and_column(before: str) -> str:
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    return f"line {line}, column {column}"


def read(value: Json, shape: type[T], text: str | None = None) -> T:
    """Convert `value` to `shape`, or raise `Invalid`. Pass the JSON `text` that it was parsed from, if available."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError:
        return _read_coerced(value, shape, text)


def _read_coerced(value: Json, shape: type[T], text: str | None) -> T:
    coerced, conversions = coerce(value, shape)
    if text:
        restore_digits(coerced, conversions, text)
    try:
        return msgspec.convert(coerced, shape, strict=False)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at `$")
        raise Invalid.at(path.rstrip("`").lstrip("."), cause) from None


def keep_digits(value: Json, shape: type[Wire], text: str) -> None:
    """Replace each number in a string field of `value` by its digits in `text`, so that `read` does not need `text`.

    `value` was just parsed from `text`, and is one `shape` or a list of them. It is changed in place.
    """
    whole: Any = GenericAlias(list, shape) if isinstance(value, list) else shape
    try:
        msgspec.convert(value, whole, strict=False)
    except msgspec.ValidationError:
        restore_digits(value, coerce(value, whole).conversions, text)


def document(value: Any, source: Json = None) -> Json:
    """Return an object's JSON form, without its null fields. Unknown fields are copied from `source`."""
    if isinstance(value, Wire):
        given = source if isinstance(source, dict) else {}
        fields = zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True)
        known = {name: document(field, given.get(name)) for name, field in fields if field not in _ABSENT}
        return known | {name: field for name, field in given.items() if name not in value.__struct_encode_fields__}
    if isinstance(value, list):
        sources = source if isinstance(source, list) else [None] * len(value)
        return [document(item, given) for item, given in zip(value, sources, strict=True)]
    if isinstance(value, dict):
        return {key: document(item, source.get(key) if source else None) for key, item in value.items()}
    return value
