"""The results and failures in the output of a FOR_EACH. A list that is too large is replaced by where to read it."""

from collections.abc import Sequence

from podium_engine.decider.control_flow.for_each import items
from podium_engine.decider.control_flow.loop_lists import whole_list
from podium_engine.decider.state import RunState
from podium_engine.expressions.omitted_lists import LISTS
from podium_engine.model.loops import LoopItem, item_id, items_route
from podium_engine.model.needs import Need
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.records import Task

# The limits for each of the two lists. They are read in one step, and must fit in one payload together.
MAX_LISTED_ITEMS = 10_000
MAX_LISTED_BYTES = 4 * 1024 * 1024
# Failures are read in small batches, with a round of loading for each.
MAX_LISTED_FAILURES = 1000


def placeholder(loop: Task, query: str = "") -> JsonObject:
    return {"tooLarge": True, "path": items_route(loop.id) + query}


def with_list(run: RunState, loop: Task, values: JsonObject) -> JsonObject:
    """Return an input of the FOR_EACH with its stored list, if it has only that list's placeholder."""
    count = run.json(loop.output).get("itemCount") if values.get("items") == placeholder(loop) else None
    return values | {"items": whole_list(run, loop.id, count)} if count else values


def gathered(run: RunState, loop: Task) -> JsonObject:
    """Return `results` and `failures`. An item that has not completed has null as its result."""
    output = run.json(loop.output)
    results = _results(run, loop, output["itemCount"])
    failures = _failures(run, loop, output["failedCount"])
    return {
        "results": placeholder(loop) if results is None else results,
        "failures": placeholder(loop, "?status=FAILED") if failures is None else failures,
    }


def _results(run: RunState, loop: Task, count: int) -> list[Json] | None:
    if count > MAX_LISTED_ITEMS:
        return None
    low, high = item_id(loop.id, 0), item_id(loop.id, count)
    changed = [row for key, row in run.changed_items.items() if low <= key < high]
    # Check the size first, since loading the rows could take any amount of memory.
    stored = 0 if len(changed) == loop.passes else run.fact(Need("item_bytes", (low, high)))[0]
    if stored + _size([row for row in changed if row.status == "COMPLETED"]) > MAX_LISTED_BYTES:
        return None
    rows = items.rows(run, loop.id, 0, loop.passes)
    return [run.json(row.outcome) if row.status == "COMPLETED" else None for row in rows] + [None] * (count - len(rows))


def _failures(run: RunState, loop: Task, count: int) -> list[Json] | None:
    if count > MAX_LISTED_FAILURES:
        return None
    failed: list[LoopItem] = []
    for row in items.unfinished(run, loop, 0) if count else ():
        failed += [row] if row.status == "FAILED" else []
        if len(failed) == count or _size(failed) > MAX_LISTED_BYTES:
            break
    return [run.json(row.outcome) for row in failed] if _size(failed) <= MAX_LISTED_BYTES else None


def _size(rows: list[LoopItem]) -> int:
    return sum(len(row.outcome.text.encode()) for row in rows)


def why_unreadable(loop: Task, output: JsonObject, key: str) -> str | None:
    """Return why an expression cannot read this member of the output, if it is a list that was too large."""
    if key not in LISTS or not isinstance(output.get(key), dict):
        return None
    return (
        f"The {key} of the FOR_EACH {loop.name} are too large for its output, so an expression cannot read them. "
        f"Read them in pages from {output[key]['path']}."
    )


def why_copy_is_unreadable(value: Json, keys: Sequence[str]) -> str | None:
    """Like `why_unreadable`, for a path through a copy of the output, as in a JOIN's output or a parent's task."""
    for key in keys:
        if not isinstance(value, dict):
            break
        value = value.get(key)
        if key in LISTS and isinstance(value, dict) and value.keys() == {"tooLarge", "path"}:
            return (
                f"These {key} of a FOR_EACH were too large for its output, so an expression cannot read them. "
                f"Read them in pages from {value['path']}."
            )
    return None
