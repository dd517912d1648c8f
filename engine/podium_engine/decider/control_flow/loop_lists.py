"""Keeping a loop's steps independent of its list's length.

The list is stored once, in chunks, and a step loads only the chunk with its item. Small values that the body reads from
beside the list are cached in the run's progress, since otherwise each step would load the list along with them.
"""

from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter

from podium_engine.decider.state import RunState
from podium_engine.model.large.pointers import LargeValue
from podium_engine.model.large.reading import item
from podium_engine.model.loops import ListChunk
from podium_engine.model.needs import Missing, Need
from podium_engine.model.payload import Json, Payload, decode, to_text
from podium_engine.model.secret_text import SecretText

CHUNK_ITEMS = 256
_CHUNK_LENGTH = 32_000
# A value is cached only if it is read from a payload of at least this length.
LARGE_PAYLOAD_LENGTH = 16_000
_MAX_CACHED_LENGTH = 32_000


def store_list(run: RunState, list_id: str, items: list[Json] | LargeValue) -> None:
    if isinstance(items, LargeValue):
        # It stays in its blob, which has it in pages.
        run.changes.list_chunks.append(ListChunk(list_id, 0, run.execution.id, Payload.of({"items": items})))
        return
    for start in range(0, len(items), CHUNK_ITEMS):
        for first_index, body in _chunks(items[start : start + CHUNK_ITEMS], start):
            run.changes.list_chunks.append(ListChunk(list_id, first_index, run.execution.id, body))


def _chunks(items: list[Json], first_index: int) -> Iterator[tuple[int, Payload]]:
    body = Payload.of({"items": items})
    if len(body.text) <= _CHUNK_LENGTH or len(items) == 1:
        yield first_index, body
        return
    size = max(len(items) * _CHUNK_LENGTH // (2 * len(body.text)), 1)
    for start in range(0, len(items), size):
        yield from _chunks(items[start : start + size], first_index + start)


def _unwritten_chunks(run: RunState, list_id: str) -> list[ListChunk]:
    return [chunk for chunk in run.changes.list_chunks if chunk.list_id == list_id]


def _loaded_chunks(run: RunState, list_id: str) -> list[ListChunk]:
    return [rows[0] for need, rows in run.loaded.met.items() if need.kind == "list_chunk" and need.key[0] == list_id]


def item_at(run: RunState, list_id: str, index: int) -> Json:
    if unwritten := _unwritten_chunks(run, list_id):
        chunks = [unwritten[bisect_right(unwritten, index, key=attrgetter("first_index")) - 1]]
    else:
        chunks = _loaded_chunks(run, list_id)
    for chunk in chunks:
        if chunk.first_index <= index < chunk.first_index + len(chunk.body.value["items"]):
            return item(run.json(chunk.body)["items"], index - chunk.first_index)
    raise Missing([Need("list_chunk", (list_id, index))])


def whole_list(run: RunState, list_id: str, length: int) -> list[Json]:
    """Return a stored list. Its chunks differ in length, so finding them all can take a few rounds of loading."""
    chunks = {chunk.first_index: chunk for chunk in _unwritten_chunks(run, list_id) or _loaded_chunks(run, list_id)}
    wanted: list[int] = []
    end, stride = 0, CHUNK_ITEMS
    for first_index in sorted(chunks):
        wanted += _indexes_to_load(end, first_index, stride)
        stride = len(chunks[first_index].body.value["items"])
        end = first_index + stride
    if wanted := [*wanted, *_indexes_to_load(end, length, stride)]:
        raise Missing([Need("list_chunk", (list_id, index)) for index in wanted])
    return [each for first_index in sorted(chunks) for each in run.json(chunks[first_index].body)["items"]]


def _indexes_to_load(start: int, end: int, last_chunk_length: int) -> range:
    """Guess where the chunks of a gap begin. Guesses that are too close together would load one chunk many times."""
    return range(start, end, min(max(last_chunk_length, (end - start) // 8), CHUNK_ITEMS))


def drop_list(run: RunState, list_id: str) -> None:
    # One statement cannot insert and delete a row, so leave the chunks from this decision unwritten.
    run.changes.list_chunks[:] = [chunk for chunk in run.changes.list_chunks if chunk.list_id != list_id]
    run.changes.dropped_list_ids.append(list_id)


def forget_loop(run: RunState, loop_id: str) -> None:
    """Remove what the run holds for an open DO_WHILE."""
    if (state := run.progress.loops.pop(loop_id, None)) and state.list_id:
        drop_list(run, state.list_id)
        run.progress.cached_reads.clear()


def cached_read(run: RunState, keys: tuple[str, ...]) -> tuple[Json, int] | None:
    """Return what `Scope.read` would, if this path has been cached."""
    text = run.progress.cached_reads.get(to_text(keys))
    return (run.json(Payload(text)), len(keys) - 1) if text else None


def cached_roots(run: RunState) -> set[str]:
    return {decode(path)[0] for path in run.progress.cached_reads}


def caches_reads(run: RunState) -> bool:
    """Whether the step is in a FOR_EACH, or a loop over a list is open."""
    loops = run.progress.loops
    return bool(run.item_path or (loops and any(each.list_id for each in loops.values())))


def cache_read(run: RunState, keys: tuple[str, ...], source: Payload) -> None:
    """Cache the value of a path into `source`, which is named by the first two keys and cannot change."""
    progress = run.progress
    if len(source.text) < LARGE_PAYLOAD_LENGTH or not caches_reads(run):
        return
    if source.holds_large_values:
        return
    parent: Json = run.json_with(source, keys[2])
    for key in keys[2:-1]:
        parent = parent.get(key) if isinstance(parent, dict) else None
        # A path can continue into a secret whose value is JSON.
        if isinstance(parent, SecretText):
            return
    member = {keys[-1]: parent[keys[-1]]} if isinstance(parent, dict) and keys[-1] in parent else {}
    if any(isinstance(value, list | dict | str) and len(value) > _MAX_CACHED_LENGTH for value in member.values()):
        return
    text = to_text(member)
    if len(text) + sum(len(path) + len(each) for path, each in progress.cached_reads.items()) <= _MAX_CACHED_LENGTH:
        progress.cached_reads[to_text(keys)] = text
