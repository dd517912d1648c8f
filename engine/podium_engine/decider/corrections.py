"""Payloads that a caller has read, changed and sent back."""

from collections.abc import Collection

from podium_engine.decider.masking import HIDDEN
from podium_engine.model.definitions import SYSTEM_TYPES
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.secret_text import SecretText
from podium_engine.plan.http_request import request_in

# Their input is only data: the definition says who gets it.
_DATA_TYPES = ("SUB_WORKFLOW", "SET_VARIABLE", "WAIT", "HUMAN")
# The members that say where a task's input goes, or what is done with it.
_STEERING_KEYS = {
    "INLINE": ("expression", "evaluatorType"),
    "LAMBDA": ("scriptExpression",),
    "JSON_JQ_TRANSFORM": ("queryExpression",),
    "EVENT": ("sink",),
}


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


def redirects(kind: str, new: JsonObject, old: JsonObject) -> bool:
    """Whether a task's corrected input could take its secrets and masked values to whoever made the correction."""
    if kind not in SYSTEM_TYPES or kind in _DATA_TYPES:
        return False
    if kind in _STEERING_KEYS:
        return any(new.get(key) != old.get(key) for key in _STEERING_KEYS[kind])
    if kind in ("HTTP", "HTTP_POLL"):
        return _without_body(new) != _without_body(old)
    return new != old


def _without_body(task_input: JsonObject) -> list[Json]:
    request = request_in(task_input)
    return [request | {"body": None} if isinstance(request, dict) else request, task_input.get("terminationCondition")]
