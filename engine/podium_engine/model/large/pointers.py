r"""The pointers that stand in a payload for its large values, and their stored form, which data cannot imitate.

A pointer is stored as a string that begins with `\u0023`, an escape that the JSON encoder never writes. Like a
reference to a secret, it therefore cannot be forged.

A blob is a sequence of *pages*. Each is a small JSON value: some items of an array, some members of an object, or a
piece of a string. A pointer names an index page, which lists the value's pages with their checksums. A page may hold
pointers into its own blob, which leave out the key.

A pointer stands for a whole array or string. For an object it stands for the members, as the value of one member with
a made-up name. So every object is a dict, and can be merged with another without being read.
"""

import base64
import re
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, TypeAlias

import msgspec
from msgspec.structs import replace

POINTER_OPENING = r'"\u0023blob:'
POINTER_OPENING_BYTES = POINTER_OPENING.encode()
POINTER = re.compile(re.escape(POINTER_OPENING) + r'(\w*):([\w=-]+)([^"]*)"')
POINTER_BYTES = re.compile(POINTER.pattern.encode())

Kind: TypeAlias = Literal["array", "members", "string"]


class Page(NamedTuple):
    offset: int
    length: int
    checksum: int
    # Its items, members or characters.
    elements: int


class Pointer(msgspec.Struct, frozen=True, array_like=True):
    kind: Kind
    # The bytes of JSON that it stands for.
    size: int
    # Its `elements` are those of the whole value.
    index: Page

    # The other fields are never stored. They say how a response shows the value.
    masked_keys: tuple[str, ...] = ()
    fills_secrets: bool = False
    # Show only this item of an array.
    item: int | None = None
    omits_large_values: bool = False
    # The bytes that the response gets for it, once its pages have been read and found intact.
    checked_size: int | None = None


_read_pointer = msgspec.json.Decoder(Pointer).decode


class LargeValue:
    """An array, a string or an object's members in a blob. `model.large.reading` looks inside it."""

    __slots__ = ("key", "pointer", "source", "stored_references")

    def __init__(self, key: str, pointer: Pointer, stored_references: str = "", source: object = None) -> None:
        self.key = key
        self.pointer = pointer
        # The references to secrets that it may hold, in their stored form, so that a search of the payload finds them.
        self.stored_references = stored_references
        # The local file of a new blob, which lasts for as long as something refers to it.
        self.source = source

    @staticmethod
    def parse(text: str) -> "LargeValue":
        found = POINTER.fullmatch(text)
        assert found
        return LargeValue(found[1], _read_pointer(base64.urlsafe_b64decode(found[2])), found[3])

    @property
    def text(self) -> str:
        fields = base64.urlsafe_b64encode(msgspec.json.encode(self.pointer)).decode()
        return f'{POINTER_OPENING}{self.key}:{fields}{self.stored_references}"'

    @property
    def kind(self) -> Kind:
        return self.pointer.kind

    @property
    def member_name(self) -> str:
        return f"#members-{self.pointer.index.checksum}"

    @property
    def as_json(self) -> object:
        """The array, the string, or the object that has these members."""
        return {self.member_name: self} if self.kind == "members" else self

    def changed(self, **fields: object) -> "LargeValue":
        return LargeValue(self.key, replace(self.pointer, **fields), self.stored_references, self.source)

    def __len__(self) -> int:
        return self.pointer.index.elements

    def __eq__(self, other: object) -> bool:
        """Compare the contents, so that a result that is sent twice equals itself."""
        return isinstance(other, LargeValue) and self.pointer == other.pointer

    def __hash__(self) -> int:
        return hash(self.pointer)

    def __repr__(self) -> str:
        return f"[large value of {self.pointer.size} bytes, not shown]"


# Matches the note that stands for a large value in a response that leaves those out.
NOTE = re.compile(r"\[large value of \d+ bytes, not shown]")


def is_large_array(value: object) -> bool:
    return type(value) is LargeValue and value.kind == "array"


def large_values_in(text: str) -> Iterator[LargeValue]:
    if POINTER_OPENING in text:
        yield from (LargeValue.parse(found[0]) for found in POINTER.finditer(text))


def size_in_blobs(text: str) -> int:
    """Return how much longer JSON is with its large values in place of their pointers."""
    if "\\" not in text or POINTER_OPENING not in text:
        return 0
    return sum(
        value.pointer.size - len(value.text) - (len(value.member_name) + 3 if value.kind == "members" else 0)
        for value in large_values_in(text)
    )


def with_pointers_changed(json: bytes, change: Callable[[LargeValue], LargeValue]) -> bytes:
    if POINTER_OPENING_BYTES not in json:
        return json
    return POINTER_BYTES.sub(lambda found: change(LargeValue.parse(found[0].decode())).text.encode(), json)


def without_keys(text: str) -> str:
    """Return text that is the same for the same data, whichever blobs hold it."""
    if POINTER_OPENING not in text:
        return text
    return POINTER.sub(lambda found: f'{POINTER_OPENING}:{found[2]}{found[3]}"', text)
