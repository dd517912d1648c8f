"""Finding the copies of masked values that a worker has made into or out of a large value.

Each search goes through a blob once, and walks only the pages whose text could hold what it looks for.
"""

import re
from collections.abc import Callable, Collection, Hashable, Iterator

from podium_engine.definitions.masked_copies import Texts, masked_values, matcher_of
from podium_engine.model.large import reading
from podium_engine.model.large.pointers import POINTER_OPENING_BYTES, LargeValue
from podium_engine.model.payload import Json, JsonObject, decode, encode, to_text

# If more of an input's pages have masked values, those are too many to hold, and the output's large values are masked.
_MAX_MASKED_PAGES = 32
_SCALAR = rb'"[^"\\]*+(?:\\.[^"\\]*+)*"|[-\d][-+.eE\d]*'

# Takes part of a large value, inside an object that has its nearest key or else the masked key above it.
_Select = Callable[[JsonObject], list[str]]


def keys_of_large_copies(
    given: JsonObject, others: list[JsonObject], output: JsonObject, keys: Collection[str]
) -> list[str]:
    """Return the further keys under which `output` holds a value that is masked in the task's input or in `others`."""
    try:
        return list(dict.fromkeys([*_copied_out(given, output, keys), *_copied_in(given, others, output, keys)]))
    except reading.Unreadable:
        # A blob is lost, or there are more copies than can be listed. Any key may hold one.
        return [str(key) for key in output]


def _copied_out(given: JsonObject, output: JsonObject, keys: Collection[str]) -> list[str]:
    """Search the input's large values for masked values that the output has outside its own."""
    texts = Texts([output], keys)
    if not texts.keys:
        return []
    masked = _masked_members(keys)

    def may_match(page: bytes) -> bool:
        scalars = masked.findall(page)
        # An array or an object under a masked key is not captured.
        if not all(scalars):
            return True
        return bool(scalars and select({next(iter(keys)): decode(b"[%s]" % b",".join(scalars))}))

    def select(part: JsonObject) -> list[str]:
        return texts.keys_holding(matcher_of(masked_values([part], keys)))

    return _search(given, keys, ("copied out", texts.joined, texts.keys), select, may_match)


def _copied_in(given: JsonObject, others: list[JsonObject], output: JsonObject, keys: Collection[str]) -> list[str]:
    """Search the output's large values for the values that are masked in the other payloads."""
    if not reading.holds_large(output):
        return []
    if (in_blobs := _masked_in_blobs(given, keys)) is None:
        return [key for key, _ in _large_values(output, keys) if key not in keys]
    if not (values := in_blobs | masked_values([*others, given, output], keys)):
        return []
    plain, encoded = matcher_of(values), matcher_of(to_text(value)[1:-1] for value in values)

    def may_match(page: bytes) -> bool:
        return bool(encoded.find_matches_as_indexes(page))

    def select(part: JsonObject) -> list[str]:
        return Texts([part], keys).keys_holding(plain)

    return _search(output, keys, ("copied in", frozenset(values)), select, may_match)


def _masked_in_blobs(given: JsonObject, keys: Collection[str]) -> set[str] | None:
    """Return the beginning of each masked value in the input's large values, or None if they are too many."""
    is_in_page = _masked_members(keys).search

    def search(name: str, select: _Select) -> list[str]:
        return _search(given, keys, name, select, lambda page: bool(is_in_page(page)))

    if len(search("pages", lambda part: [""] if masked_values([part], keys) else [])) > _MAX_MASKED_PAGES:
        return None
    return set(search("values", lambda part: sorted(masked_values([part], keys))))


def _masked_members(keys: Collection[str]) -> re.Pattern[bytes]:
    """Match a masked member, and capture its value if that is a string or a number."""
    return re.compile(b"(?:%s):(%s)?" % (b"|".join(re.escape(encode(key)) for key in keys), _SCALAR))


def _search(
    value: JsonObject, keys: Collection[str], name: Hashable, select: _Select, may_match: Callable[[bytes], bool]
) -> list[str]:
    """Return what `select` gives for the parts of the large values in `value`, at any depth."""
    found: list[str] = []
    for key, large in _large_values(value, keys):

        def in_page(page: Json, key: str = key) -> list[str]:
            return list(dict.fromkeys(select({key: page}) + _search({key: page}, keys, name, select, may_match)))

        def is_worth_reading(page: bytes, key: str = key) -> bool:
            return key in keys or POINTER_OPENING_BYTES in page or may_match(page)

        found += reading.search(large, (name, key, *keys), in_page, is_worth_reading)
    return found


def _large_values(value: JsonObject, keys: Collection[str]) -> Iterator[tuple[str, LargeValue]]:
    """Yield each large value with the masked key above it, or else its nearest key."""
    pending: list[tuple[str, Json]] = [("", value)]
    while pending:
        key, node = pending.pop()
        if isinstance(node, LargeValue):
            yield key, node
        elif isinstance(node, dict):
            pending += ((key if key in keys else str(name), child) for name, child in node.items())
        elif isinstance(node, list):
            pending += ((key, child) for child in node)
