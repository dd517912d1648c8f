"""Finding the copies of masked values that a worker has made into or out of a large value.

Each search goes through a blob once, and walks only the pages whose text could hold what it looks for.
"""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator

from podium_engine.definitions.masked_copies import MAX_SEARCHED, MIN_COPY_LENGTH, keys_of_copies, scalars_in
from podium_engine.model.large import reading
from podium_engine.model.large.pointers import POINTER_OPENING_BYTES, LargeValue
from podium_engine.model.payload import Json, JsonObject, encode

# If more of an input's pages have masked values, those are too many to hold, and the output's large values are masked.
_MAX_MASKED_PAGES = 32
# A long value is recognised by its beginning, so that a large string is not held whole.
_PREFIX_LENGTH = 200
# In an output with more text than this, look for substrings only if there are few masked values.
_MAX_SHORT_BYTES = 10_000
_SCALAR = rb'"[^"\\]*+(?:\\.[^"\\]*+)*"|[-\d][-+.eE\d]*'
_SCALARS = re.compile(_SCALAR)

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
    # For each text, the keys that hold it.
    texts: dict[str, dict[str, None]] = {}
    for key, text, is_masked in scalars_in([output], keys):
        if not is_masked and len(text) >= MIN_COPY_LENGTH:
            texts.setdefault(text, {})[key] = None
    if not texts:
        return []
    whole, masked = encode(list(texts)), _masked_members(keys)
    each_text = {encode(text).strip(b'"') for text in texts}
    is_short = len(whole) <= _MAX_SHORT_BYTES
    if not is_short and (few := _masked_in_blobs(given, keys)) and len(few) <= MAX_SEARCHED:
        return [key for text, holders in texts.items() if any(value in text for value in few) for key in holders]

    def may_match(page: bytes) -> bool:
        found = (each.strip(b'"') for each in masked.findall(page))
        return any(not each or each in each_text or (is_short and each in whole) for each in found)

    def select(part: JsonObject) -> list[str]:
        values = _masked_values([part], keys)
        found = [key for value in dict.fromkeys(values) for key in texts.get(value, ())]
        return found + (keys_of_copies([part], [output], keys) if is_short else [])

    return _search(given, keys, ("copied out", whole, *map(tuple, texts.values())), select, may_match)


def _copied_in(given: JsonObject, others: list[JsonObject], output: JsonObject, keys: Collection[str]) -> list[str]:
    """Search the output's large values for the values that are masked in the other payloads."""
    if not reading.holds_large(output):
        return []
    values = {value[:_PREFIX_LENGTH] for value in _masked_values([*others, given, output], keys)}
    if (in_blobs := _masked_in_blobs(given, keys)) is None:
        return [key for key, _ in _large_values(output, keys) if key not in keys]
    values |= in_blobs
    if not values:
        return []
    searched = values if len(values) <= MAX_SEARCHED else ()
    encoded = {encode(value).strip(b'"')[:_PREFIX_LENGTH] for value in values}

    def may_match(page: bytes) -> bool:
        if searched:
            return any(each in page for each in encoded)
        return not encoded.isdisjoint(each.strip(b'"')[:_PREFIX_LENGTH] for each in _SCALARS.findall(page))

    def select(part: JsonObject) -> list[str]:
        return [
            key
            for key, text, is_masked in scalars_in([part], keys)
            if not is_masked and (text[:_PREFIX_LENGTH] in values or any(value in text for value in searched))
        ]

    return _search(output, keys, ("copied in", frozenset(values)), select, may_match)


def _masked_in_blobs(given: JsonObject, keys: Collection[str]) -> set[str] | None:
    """Return the beginning of each masked value in the input's large values, or None if they are too many."""
    is_in_page = _masked_members(keys).search

    def search(name: str, select: _Select) -> list[str]:
        return _search(given, keys, name, select, lambda page: bool(is_in_page(page)))

    if len(search("pages", lambda part: [""] if any(_masked_values([part], keys)) else [])) > _MAX_MASKED_PAGES:
        return None
    return set(search("values", lambda part: [value[:_PREFIX_LENGTH] for value in _masked_values([part], keys)]))


def _masked_values(payloads: Iterable[Json], keys: Collection[str]) -> Iterator[str]:
    return (text for _, text, is_masked in scalars_in(payloads, keys) if is_masked and len(text) >= MIN_COPY_LENGTH)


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
