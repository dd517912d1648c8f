"""JSON values, and the stored payloads that hold them. Values are shared freely, so never change one in place."""

import contextlib
import gc
from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import accumulate
from typing import Any, Final, TypeAlias

import msgspec

from podium_engine.model.large.pointers import POINTER_OPENING, size_in_blobs
from podium_engine.model.secret_text import (
    MARK,
    STORED_OPENING,
    encode_shown,
    read_stored,
    shown,
    shown_size,
    write_stored,
)

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

# The limit on a payload's text in the database, and on what is decoded at once.
MAX_PAYLOAD_BYTES = 10 * 1024 * 1024
# The limits with the large values that are in blobs: for what a client sends, and for what a run puts together.
MAX_LARGE_PAYLOAD_BYTES = 100 * 1024 * 1024
MAX_COMBINED_PAYLOAD_BYTES = 1024**3
MAX_PAYLOAD_DEPTH = 250

# From this length, a payload's members stay text until something looks inside them.
SPLIT_LENGTH = 20_000

_EPOCH = datetime(1970, 1, 1)
_LARGE_TEXT = 64 * 1024
_MAX_WALKED_VALUES = 5000
# Walking one value takes as long as reading the brackets in about this much text.
_LENGTH_PER_WALKED_VALUE = 100
# The values of a longer text would take much memory to list.
_MAX_LISTED_LENGTH = 1024 * 1024
_NULL = msgspec.Raw(b"null")
# This many arrays and objects take about 70 MB once they are decoded.
_MANY_CONTAINERS = 1_000_000
_NOT_QUOTES_OR_BRACKETS = bytes(set(range(256)) - set(b'"[]{}'))
# Read as signed bytes, these are 1 for an opening bracket and -1 for a closing one.
_DEPTH_CHANGES = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")

# Only `to_text` writes the references to secrets that a value holds, and only `read_stored` reads them again.
to_text = write_stored
encode = encode_shown
decode = msgspec.json.Decoder().decode
_split_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_split_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Payload:
    """The input, output or variables of a run or a task, as stored.

    It stays JSON text from the database to the response. It is decoded once, and only if something reads its value.
    """

    __slots__ = ("_members", "_value", "column", "is_plain")

    def __init__(self, column: str) -> None:
        """Wrap text that Podium stored. Data from outside goes through `of`, or it could forge a secret's reference."""
        # What the database holds, or "" for a payload that was not loaded.
        self.column: Final = column
        # Whether it certainly has neither references to secrets nor large values. One character is found much faster.
        self.is_plain: Final = "\\" not in column or MARK not in column
        self._value: JsonObject | None = None
        # The members of a large payload, each as `msgspec.Raw` text until it is read.
        self._members: JsonObject | None = None

    @staticmethod
    def of(value: JsonObject) -> "Payload":
        return Payload(to_text(value))

    @property
    def is_loaded(self) -> bool:
        return self.column != ""

    @property
    def is_empty(self) -> bool:
        return self.column == "{}"

    @property
    def text(self) -> str:
        """The stored JSON, with its references to secrets."""
        if not self.column:
            raise LookupError("The payload was not loaded.")
        return self.column

    @property
    def value(self) -> JsonObject:
        """The decoded JSON, in which a string with a reference to a secret is a `SecretText`."""
        if self._value is None:
            if self.column == "{}":
                # Every run shares `EMPTY`, so it keeps no dict.
                return {}
            if 0 < len(self.column) < _LARGE_TEXT:
                self._value = read_stored(self.column)
            elif self._members is not None and len(self._members) <= _MAX_WALKED_VALUES:
                self._value = with_members_decoded(self._members)
            else:
                self._value = decode_with(read_stored, self.text)
            self._members = None
        return self._value

    def value_with(self, key: str) -> JsonObject:
        """Return an object that has this member, if the payload does. A large payload's others are not decoded."""
        if (members := self._split()) is None:
            return self.value
        if key not in members:
            return {}
        member = with_members_decoded({key: members[key]})
        members |= member
        return member

    def member_to_copy(self, key: str) -> Json:
        """Return a member, or None, for a caller that only encodes it. A large payload's may be `msgspec.Raw` text."""
        if (members := self._split()) is None:
            return self.value.get(key)
        member = members.get(key)
        return None if type(member) is msgspec.Raw and member == _NULL else member

    def _split(self) -> JsonObject | None:
        """Return the members of a large payload, or None for one that is decoded whole."""
        if self._members is None and self._value is None and len(self.column) >= SPLIT_LENGTH and self.is_plain:
            self._members = decode_with(_split_members, self.column)
        return self._members

    def undecoded_items(self, keys: tuple[str, ...]) -> list[msgspec.Raw] | None:
        """Return the text of each item in the array at `keys`, if this payload is long and plain."""
        if len(self.column) < _LARGE_TEXT or not self.is_plain:
            return None
        text: str | msgspec.Raw = self.column
        try:
            for key in keys:
                text = _split_members(text)[key]
            return _split_items(text)
        except (KeyError, msgspec.ValidationError):
            return None

    def forget_value(self) -> None:
        """Free the decoded value, which can take 25 times the memory of the text."""
        self._value = self._members = None

    @property
    def shown(self) -> str:
        """The JSON that API callers get, before masking."""
        return self.column if self.column and self.is_plain else shown(self.text)

    @property
    def may_hold_secrets(self) -> bool:
        return not self.is_plain and STORED_OPENING in self.column

    @property
    def holds_large_values(self) -> bool:
        return not self.is_plain and POINTER_OPENING in self.column

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Payload) and self.column == other.column

    def __hash__(self) -> int:
        return hash(self.column)

    def __repr__(self) -> str:
        return f"Payload({self.column!r})"


EMPTY: Final = Payload("{}")
# A payload that a query left out. Saving it leaves the stored payload as it is.
NOT_LOADED: Final = Payload("")


def decode_with(decoder: Callable[[str], Json], text: str) -> Json:
    """Decode with the garbage collector off. JSON has no cycles, and collecting is most of the cost of a large text."""
    if len(text) > 2 * _MANY_CONTAINERS and text.count("{") + text.count("[") > _MANY_CONTAINERS:
        _return_freed_memory()
    if len(text) < _LARGE_TEXT or not gc.isenabled():
        return decoder(text)
    gc.disable()
    try:
        return decoder(text)
    finally:
        gc.enable()


def _return_freed_memory() -> None:
    """glibc keeps the memory of freed texts, which Python cannot use for small objects. The two would add up."""
    with contextlib.suppress(ImportError, OSError, AttributeError, TypeError):
        import ctypes

        ctypes.CDLL(None).malloc_trim(0)


def with_members_encoded(value: JsonObject) -> JsonObject:
    """Turn the arrays and objects in a payload from outside into text. Its depth must have been checked."""
    return {key: msgspec.Raw(encode(each)) if isinstance(each, dict | list) else each for key, each in value.items()}


def with_members_decoded(value: JsonObject) -> JsonObject:
    """Return a start's input or a task's output, ready for code that looks inside its members.

    If it came in a long request, its arrays and objects are `msgspec.Raw` text that Podium has encoded
    again and checked for depth. Merging and encoding need not decode them.
    """
    return {
        key: decode_with(decode, str(member, "utf-8")) if isinstance(member, msgspec.Raw) else member
        for key, member in value.items()
    }


def iso_time(epoch_ms: int) -> str:
    return (_EPOCH + timedelta(milliseconds=epoch_ms)).isoformat(timespec="milliseconds") + "Z"


def storable(text: str) -> str:
    """Postgres text cannot hold NUL. Payloads keep it, escaped, inside their JSON; free text loses it."""
    return text.replace("\x00", "\ufffd")


def nests_deeper_than(limit: int, value: Json, text: str) -> bool:
    """`text` is the JSON of `value`. Its brackets rule out most values without a walk."""
    if len(text) <= 2 * limit or (len(text) < SPLIT_LENGTH and text.count("{") + text.count("[") <= limit):
        return False
    level, left = [value], min(len(text) // _LENGTH_PER_WALKED_VALUE, _MAX_WALKED_VALUES)
    for _ in range(limit):
        if (left := left - sum(map(len, level))) < 0:
            return depth_of(brackets_in(blank_escapes(text.encode()))) > limit
        level = [
            child
            for node in level
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True


def decoded_nests_deeper_than(limit: int, value: Json, text: str) -> bool:
    """Like `nests_deeper_than`, and several times as fast, for a value that a plain decoder has just read."""
    if not 2 * limit < len(text) < _MAX_LISTED_LENGTH:
        return nests_deeper_than(limit, value, text)
    level = [value]
    for _ in range(limit):
        # This lists the items of arrays and objects without a Python loop. Strings and numbers refer to nothing.
        if not (level := gc.get_referents(*level)):
            return False
    return any(isinstance(each, dict | list) for each in level)


def blank_escapes(text: bytes) -> bytes:
    """Return JSON of the same length in which every quote opens or closes a string."""
    return text.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in text else text


def brackets_in(plain: bytes) -> bytes:
    """Return the brackets outside strings, for text from `blank_escapes` that does not start inside one."""
    # Most strings hold no bracket, and dropping those first leaves little to split.
    marks = plain.translate(None, _NOT_QUOTES_OR_BRACKETS).replace(b'""', b"")
    return b"".join(marks.split(b'"')[::2])


def depth_of(brackets: bytes) -> int:
    """Return how deeply balanced brackets nest."""
    changes, depth = brackets.translate(_DEPTH_CHANGES), 0
    # Removing the innermost pairs takes off one level. It is quicker than a running sum while it removes many.
    while changes:
        before, changes, depth = len(changes), changes.replace(b"\x01\xff", b""), depth + 1
        if len(changes) > before * 7 // 8:
            break
    return depth + max(accumulate(memoryview(changes).cast("b")), default=0)


def size_problem(value: Json, text: str) -> str | None:
    """Say why a task's or a run's payload cannot be stored, if it cannot."""
    if len(text) > MAX_PAYLOAD_BYTES // 4 and (size := shown_size(text)) > MAX_PAYLOAD_BYTES:
        return f"is {size} bytes of JSON; the limit is {MAX_PAYLOAD_BYTES}"
    if (
        "\\" in text
        and POINTER_OPENING in text
        and (size := len(text) + size_in_blobs(text)) > MAX_COMBINED_PAYLOAD_BYTES
    ):
        return f"is {size} bytes of JSON; the limit is {MAX_COMBINED_PAYLOAD_BYTES}"
    may_be_deep = len(text) > 2 * MAX_PAYLOAD_DEPTH and isinstance(value, dict | list)
    if may_be_deep and nests_deeper_than(MAX_PAYLOAD_DEPTH, value, text):
        return f"is nested more than {MAX_PAYLOAD_DEPTH} levels deep"
    return None
