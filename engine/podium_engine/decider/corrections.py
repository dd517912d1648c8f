"""Payloads that a caller has read, changed and sent back."""

from collections.abc import Collection

from podium_engine.decider.masking import HIDDEN
from podium_engine.model.payload import Json
from podium_engine.model.secret_text import SecretText


def with_hidden_values(sent: Json, stored: Json, masked_fields: Collection[str] = ()) -> Json:
    """`sent`, with the stored value wherever it has just what a read of `stored` shows in that place.

    That is a reference to a secret, a `[redacted]`, or the `***` of a masked key. `stored` is as `Run.json` gives it.
    """
    top = [sent]
    pending: list[tuple[Json, str | int, Json]] = [(top, 0, stored)]
    while pending:
        container, slot, old = pending.pop()
        new = container[slot]
        if isinstance(old, SecretText):
            container[slot] = old if type(new) is str and new == old else new
        elif isinstance(new, list) and isinstance(old, list):
            container[slot] = items = new[:]
            pending += ((items, index, item) for index, item in enumerate(old[: len(new)]))
        elif isinstance(new, dict) and isinstance(old, dict):
            old_keys: dict[Json, Json] = {str(key): key for key in old}
            members: dict[Json, Json] = {old_keys.get(key, key): member for key, member in new.items()}
            container[slot] = members
            for key in members.keys() & old.keys():
                if key in masked_fields and members[key] == HIDDEN:
                    members[key] = old[key]
                else:
                    pending.append((members, key, old[key]))
    return top[0]
