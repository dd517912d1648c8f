"""The items of a FOR_EACH in pages, with their run's masked fields hidden."""

from collections.abc import AsyncIterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from podium_engine.features.loop_items import queries
from podium_engine.features.loop_items.model import ItemError, ItemPage, ItemView
from podium_engine.features.runs.queries import headers
from podium_engine.features.runs.reader import Reader, Reads
from podium_engine.features.runs.service import find_task
from podium_engine.model.errors import NotFound, no_such_workflow
from podium_engine.model.large.pointers import LargeValue
from podium_engine.model.loops import ItemStatus, ListChunk, LoopItem
from podium_engine.model.payload import EMPTY, Json, JsonObject, Payload, to_text
from podium_engine.model.records import Task
from podium_engine.model.secret_text import read_literally
from podium_engine.runtime.plans import Plans
from podium_engine.store.database import Connection
from podium_engine.views.masked_values import HIDDEN
from podium_engine.views.masking import Mask

MAX_PAGE_ITEMS = 1000
# A page ends early when its items and their outcomes pass this size. It always has one item.
MAX_PAGE_BYTES = 2 * 1024 * 1024


class LoopItems:
    def __init__(self, reads: Reads, plans: Plans) -> None:
        self._reads = reads
        self._plans = plans

    async def page(self, task_id: str, status: ItemStatus | None, start: int, size: int) -> ItemPage:
        """Return up to `size` items with an index from `start` on."""

        async def read(reader: Reader) -> ItemPage:
            loop = await find_task(reader.connection, task_id)
            if loop.kind != "FOR_EACH":
                raise NotFound(f"The task {loop.name} has the type {loop.kind}, and only a FOR_EACH has items.")
            if not (header := (await headers(reader.connection, [loop.execution_id])).get(loop.execution_id)):
                raise no_such_workflow(loop.execution_id)
            plan = await self._plans.one(reader.connection, header.snapshot_hash)
            entries, next_start = await _entries(reader.connection, loop, status, start, size)
            mask = await reader.mask(plan, loop.execution_id, [each.source(loop) for each in entries])
            counts = loop.output.value
            return ItemPage(
                item_count=counts.get("itemCount", 0),
                started_count=counts.get("startedCount", 0),
                completed_count=counts.get("completedCount", 0),
                failed_count=counts.get("failedCount", 0),
                items=await _views(reader, loop, entries, mask),
                next_start=next_start,
            )

        return await self._reads.run(read)


async def all_items(reader: Reader, loop: Task, mask: Mask) -> AsyncIterator[ItemView]:
    start: int | None = 0
    while start is not None:
        entries, start = await _entries(reader.connection, loop, None, start, MAX_PAGE_ITEMS)
        for view in await _views(reader, loop, entries, mask):
            yield view


class _Entry(NamedTuple):
    loop_index: int
    row: LoopItem | None
    # The item and its outcome, under the keys that the FOR_EACH's output has for them, so that the same are masked.
    payload: Payload

    def source(self, loop: Task) -> Task:
        return replace(loop, reason=None, input=EMPTY, output=self.payload)


async def _entries(
    connection: Connection, loop: Task, status: ItemStatus | None, start: int, size: int
) -> tuple[list[_Entry], int | None]:
    """Return a page, and the index at which the next one starts."""
    length = loop.output.value.get("itemCount", 0)
    sizes = await queries.sizes(connection, loop, status, min(start, length), size + 1)
    indexes = list(sizes) if status else list(range(start, min(start + size + 1, length)))
    values = await _values(connection, loop, indexes[:size], sizes)
    rows = await queries.items(connection, loop, list(values))
    entries = [_entry(index, value, rows.get(index)) for index, value in values.items()]
    return entries, indexes[len(entries)] if len(indexes) > len(entries) else None


async def _values(connection: Connection, loop: Task, indexes: list[int], sizes: dict[int, int]) -> dict[int, Json]:
    """Return the list's values at as many of these indexes as fit in a page."""
    values: dict[int, Json] = {}
    chunk: ListChunk | None = None
    total = 0
    for index in indexes:
        if not chunk or index >= chunk.first_index + len(chunk.body.value["items"]):
            chunk = await queries.chunk(connection, loop, index)
        if isinstance(listed := chunk.body.value["items"], LargeValue):
            # The item is read from its blob as the response is sent.
            value, size = listed.changed(item=index), listed.pointer.size // len(listed)
        else:
            size = len(to_text(value := listed[index - chunk.first_index]))
        total += size + sizes.get(index, 0)
        if values and total > MAX_PAGE_BYTES:
            break
        values[index] = value
    return values


def _entry(index: int, value: Json, row: LoopItem | None) -> _Entry:
    members: JsonObject = {"loopItem": value}
    if row and row.status in ("COMPLETED", "FAILED"):
        members["results" if row.status == "COMPLETED" else "failures"] = row.outcome.value
    return _Entry(index, row, Payload.of(members))


async def _views(reader: Reader, loop: Task, entries: list[_Entry], mask: Mask) -> list[ItemView]:
    views = []
    for entry in entries:
        text = entry.payload.shown.encode()
        if mask:
            # A reason may quote the item, which is in no payload of the run if it was computed for a long list.
            await reader.compute(mask.adding_source(entry.source(loop)))
            text = await reader.compute(mask.hiding_json(text))
        views.append(_view(entry, read_literally(text.decode())))
        await reader.pause()
    return views


def _view(entry: _Entry, shown: JsonObject) -> ItemView:
    view = ItemView(entry.loop_index, shown["loopItem"], entry.row.status if entry.row else "NOT_STARTED")
    if "results" in shown:
        view.result = shown["results"]
    elif isinstance(failure := shown.get("failures"), dict):
        view.error = msgspec.convert(failure, ItemError)
    elif failure:
        view.error = ItemError(None, HIDDEN, HIDDEN, HIDDEN)
    return view
