"""Restoring masked values and secrets in a payload that a client has read, edited and sent back."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from operator import ne

import msgspec

from podium_engine.definitions.registry import spec_of
from podium_engine.expressions.secrets.references import as_shown
from podium_engine.model.errors import Invalid
from podium_engine.model.large.pointers import NOTE, LargeValue
from podium_engine.model.payload import Json, JsonObject, Payload, to_text
from podium_engine.model.secret_text import MARK, OPENING, REDACTED, SecretText, map_scalars, read_literally
from podium_engine.views.masked_values import HIDDEN
from podium_engine.views.masking import Mask


def restored_edit(sent: Json, stored: Json, masked_fields: Collection[str], place: str) -> Json:
    """Like `with_hidden_values`, for a manual edit, which may have moved list items.

    Raises `Invalid` if a placeholder such as `***` is left that cannot be matched to a stored value.
    """
    mask = Mask(masked_fields)

    def as_read(value: Json) -> Json:
        read = read_literally(mask.payload(Payload.of(value)))
        return map_scalars(read, lambda each: repr(each) if type(each) is LargeValue else each)

    if MARK not in to_text(stored) and as_read(stored) == stored:
        return sent
    whole = with_hidden_values(sent, stored, masked_fields, lambda new, old: same_items(new, list(map(as_read, old))))
    literal_texts = {text for _, text in _strings(stored, place) if type(text) is str}
    had_secrets = {path for path, text in _strings(stored, place) if isinstance(text, SecretText)}
    for path, text in _strings(whole, place):
        marks = (HIDDEN, REDACTED, *([OPENING] if path in had_secrets else ()))
        marks += tuple(NOTE.findall(text))
        if type(text) is str and text not in literal_texts and (mark := next((m for m in marks if m in text), None)):
            raise Invalid.at(
                path,
                f"has a {mark} that stands for no known value, since it has moved or what is around it has changed. "
                "Leave that as it was, or put a value in its place",
            )
    return whole


def same_items(edited: list[Json], shown: list[Json]) -> list[int | None]:
    """For each item of an edited list, return its index before the edit, or None if that is ambiguous."""
    new, old = ([_canonical_json(as_shown(item)) for item in items] for items in (edited, shown))
    if (
        len(new) == len(old)
        and sum(map(ne, new, old)) <= 1
        and all(a == b or a not in old for a, b in zip(new, old, strict=True))
    ):
        return list(range(len(new)))
    counts, indexes = Counter(old), {item: index for index, item in enumerate(old)}
    return [indexes[item] if counts[item] == 1 else None for item in new]


_canonical_json = msgspec.json.Encoder(order="sorted").encode


def _strings(value: Json, place: str) -> Iterator[tuple[str, str]]:
    pending = [(place, value)]
    while pending:
        path, node = pending.pop()
        if isinstance(node, dict):
            pending += ((f"{path}.{key}", member) for key, member in node.items())
        elif isinstance(node, list):
            pending += ((f"{path}[{index}]", item) for index, item in enumerate(node))
        elif isinstance(node, str):
            yield path, node


def _by_index(new: list[Json], old: list[Json]) -> list[int | None]:
    return list(range(min(len(new), len(old))))


def with_hidden_values(
    sent: Json,
    stored: Json,
    masked_fields: Collection[str] = (),
    pair: Callable[[list[Json], list[Json]], list[int | None]] = _by_index,
) -> Json:
    """Return `sent`, with the stored value restored wherever `sent` still has the placeholder that a read shows there.

    A placeholder is a secret reference, a `[redacted]`, the `***` of a masked key, or the note for a large value.
    `stored` comes from `read_stored` or a `Payload`.
    """
    top = [sent]
    pending: list[tuple[Json, str | int, Json]] = [(top, 0, stored)]
    while pending:
        container, position, old = pending.pop()
        new = container[position]
        if isinstance(old, SecretText):
            container[position] = old if type(new) is str and new == old else new
        elif isinstance(old, LargeValue):
            container[position] = old if new == repr(old) else new
        elif isinstance(new, list) and isinstance(old, list):
            container[position] = items = new[:]
            pending += ((items, index, old[was]) for index, was in enumerate(pair(new, old)) if was is not None)
        elif isinstance(new, dict) and isinstance(old, dict):
            old_keys: dict[Json, Json] = {str(key): key for key in old}
            members: dict[Json, Json] = {old_keys.get(key, key): member for key, member in new.items()}
            container[position] = members
            for key in members.keys() & old.keys():
                if key in masked_fields and members[key] == HIDDEN:
                    members[key] = old[key]
                else:
                    pending.append((members, key, old[key]))
    return top[0]


def redirects(kind: str, new: JsonObject, old: JsonObject) -> bool:
    """Return whether an edit of a task's input could send its secrets and masked values to whoever made the edit."""
    destination = spec_of(kind).destination
    return bool(destination(new) != destination(old))
