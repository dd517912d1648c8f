"""Looking inside large values without doing I/O.

A function here returns what has been fetched for it, or raises `NotFetched`. Whoever catches that ends its transaction,
has the read made (`runtime.payloads`), and starts its work again.
"""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any, Protocol, TypeAlias

import msgspec

from podium_engine.model import payload
from podium_engine.model.errors import Conflict
from podium_engine.model.large.pointers import POINTER_OPENING, LargeValue, Page, is_large_array
from podium_engine.model.needs import Contended
from podium_engine.model.payload import Json, to_text
from podium_engine.model.secret_text import SecretText, map_scalars, read_stored


class Unreadable(Conflict):
    """A large value is missing or damaged, or is too large for what is asked of it. Trying again does not help."""


class Redacting(Protocol):
    @property
    def json_texts(self) -> Sequence[str]:
        """The texts to redact, as they appear inside a JSON string."""

    def inline_data(self, value: Json) -> Json:
        """Redact a value, except for the large values in it."""


@dataclass(frozen=True)
class PageRead:
    """Gives the page's text."""

    key: str
    page: Page


@dataclass(frozen=True)
class WholeRead:
    """Gives the stored JSON of a list of the values."""

    texts: tuple[str, ...]


@dataclass(frozen=True)
class Search:
    """Gives the JSON list of all that `select` returns for the value's pages."""

    text: str
    # Equal for searches whose `select` does the same.
    name: Hashable
    select: Callable[[Json], list[Json]] = field(compare=False)
    # Says from a page's text whether it is worth decoding.
    may_match: Callable[[bytes], bool] = field(compare=False)


@dataclass(frozen=True)
class Redaction:
    """Gives a list of the values without secrets. If any has one, all are copied, so that none keeps the old blob."""

    texts: tuple[str, ...]
    name: Hashable
    redactor: Redacting = field(compare=False, repr=False)


Read: TypeAlias = PageRead | WholeRead | Search | Redaction


class NotFetched(Contended):
    def __init__(self, read: Read) -> None:
        super().__init__("A large value has not been fetched from the blob store.")
        self.read = read


@dataclass(eq=False)
class Fetched:
    """The reads that have been made for one piece of work. A result may be an exception to raise."""

    # Recent results of any work.
    shared: Mapping[Read, Any]
    own: dict[Read, Any] = field(default_factory=dict)
    # If set, the work must not wait, and a read that has not been made fails with this reason.
    refusal: str | None = None


current_fetched: ContextVar[Fetched | None] = ContextVar("current_fetched", default=None)


def result_of(read: Read) -> Any:
    if not (fetched := current_fetched.get()):
        raise NotFetched(read)
    if (result := fetched.own.get(read)) is None and (result := fetched.shared.get(read)) is None:
        raise Unreadable(fetched.refusal) if fetched.refusal else NotFetched(read)
    if isinstance(result, Exception):
        raise result.with_traceback(None)
    return result


def holds_large(value: Json) -> bool:
    try:
        return POINTER_OPENING in to_text(value)
    except UnicodeEncodeError:
        # It has placeholders for secrets, which cannot be encoded.
        return bool(_texts_of(value))


def inlined(value: Json) -> Json:
    """Return `value` with its large values read into it, if it then fits the limit on what is decoded at once."""
    if not holds_large(value):
        return value
    texts = _texts_of(value)
    if (size := sum(LargeValue.parse(each).pointer.size for each in texts)) > payload.MAX_PAYLOAD_BYTES:
        raise Unreadable(
            f"{size} bytes of JSON would have to be read at once; the limit is {payload.MAX_PAYLOAD_BYTES}. "
            "Pass a smaller part of the value, or give it to a worker."
        )
    return _filled(
        value, dict(zip(texts, payload.decode_with(read_stored, result_of(WholeRead(tuple(texts)))), strict=True))
    )


def _texts_of(value: Json) -> list[str]:
    """Return the pointers in `value`, each once."""
    texts: dict[str, None] = {}
    map_scalars(value, lambda each: texts.setdefault(each.text) if type(each) is LargeValue else None, lambda key: key)
    return list(texts)


def _filled(value: Json, contents: Mapping[str, Json]) -> Json:
    if type(value) is LargeValue:
        return contents[value.text]
    if isinstance(value, list):
        return [_filled(each, contents) for each in value]
    if not isinstance(value, dict):
        return value
    members: dict[str, Json] = {}
    for key, each in value.items():
        is_members = type(each) is LargeValue and each.kind == "members"
        members |= contents[each.text] if is_members else {key: _filled(each, contents)}
    return members


def search(
    value: LargeValue, name: Hashable, select: Callable[[Json], list[Json]], may_match: Callable[[bytes], bool] = bool
) -> list[Json]:
    found: list[Json] = payload.decode_with(read_stored, result_of(Search(value.text, name, select, may_match)))
    return found


def large_members(value: Json) -> list[LargeValue]:
    """Return what stands for those of an object's members that are in blobs."""
    values = value.values() if isinstance(value, dict) else ()
    return [each for each in values if type(each) is LargeValue and each.kind == "members"]


def member(value: Json, name: str, opened: Callable[[Json], Json] | None = None) -> list[Json]:
    """Return a list of the member with this name, which is empty if `value` has none or is not an object.

    `opened` puts the real values in place of redacted secrets, so that a name with a secret in it is found too.
    """
    if not isinstance(value, dict):
        return []
    if LargeValue not in map(type, value.values()):
        return [value[name]] if name in value else []
    # As in any merge of objects, the last one with the name has the value.
    for key, each in reversed(value.items()):
        if type(each) is LargeValue and each.kind == "members":
            if found := search(each, ("member", name), partial(_own_member, name), partial(_has_name, name)):
                return found[-1:]
            if opened and each.stored_references:
                for members in reversed(opened(search(each, "secret names", _with_secret_names))):
                    if name in members:
                        return [members[name]]
        elif key == name:
            return [each]
    return []


def _own_member(name: str, page: Json) -> list[Json]:
    return [page[name]] if name in page else []


def _with_secret_names(page: Json) -> list[Json]:
    return [{name: each} for name, each in page.items() if isinstance(name, SecretText)]


def _has_name(name: str, page: bytes) -> bool:
    return payload.encode(name) + b":" in page


def item(values: Sequence[Json] | LargeValue, index: int) -> Json:
    """`index` is within the array, and is not negative."""
    if not isinstance(values, LargeValue):
        return values[index]
    page, position = locate(result_of(PageRead(values.key, values.pointer.index)), index)
    return decoded_page(result_of(PageRead(values.key, page)))[position]


def value_at(value: Json, position: Iterable[str | int], opened: Callable[[Json], Json] | None = None) -> Json:
    """Follow member names and indexes. Return None if one of them does not exist."""
    for key in position:
        if isinstance(key, str):
            value = next(iter(member(value, key, opened)), None)
        elif (isinstance(value, list) or is_large_array(value)) and -len(value) <= key < len(value):
            value = item(value, key % len(value))
        else:
            return None
    return value


def redacted(value: Json, name: Hashable, redactor: Redacting) -> Json:
    """Return `value` with the secrets redacted from the large values in it."""
    texts = _texts_of(value)
    copies = dict(zip(texts, result_of(Redaction(tuple(texts), name, redactor)), strict=True))
    return map_scalars(value, lambda each: (copies[each.text] or each) if type(each) is LargeValue else each)


@lru_cache(maxsize=8)
def pages_in(index_text: str) -> list[Page]:
    return msgspec.json.decode(index_text, type=list[Page])


def locate(index_text: str, index: int) -> tuple[Page, int]:
    """Return the page that holds an array's item, and the item's position in it."""
    starts = _starts(index_text)
    number = bisect_right(starts, index) - 1
    return pages_in(index_text)[number], index - starts[number]


@lru_cache(maxsize=8)
def _starts(index_text: str) -> list[int]:
    return list(accumulate((page.elements for page in pages_in(index_text)), initial=0))


decoded_page = lru_cache(maxsize=8)(read_stored)
