"""A run's history in pages, with the run's masked fields hidden."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import msgspec
from msgspec import UNSET, Raw, UnsetType
from msgspec.structs import replace

from podium_engine.decider.secrets.late_masks import may_mask_late
from podium_engine.definitions.steps import Plan
from podium_engine.features.history import queries
from podium_engine.features.history.causes import word_for
from podium_engine.features.history.model import HistoryEvent
from podium_engine.features.history.reading import END, Position, events_back_from, events_of, parse_start
from podium_engine.features.runs.reader import Reader, Reads, slices
from podium_engine.features.runs.spool import Spool
from podium_engine.features.runs.writing import LATER, around, write_logs
from podium_engine.model.payload import Payload, encode
from podium_engine.model.progress import Progress
from podium_engine.model.records import Execution
from podium_engine.runtime.plans import Plans
from podium_engine.store import task_logs
from podium_engine.store.history import StoredEvent
from podium_engine.views.masking import Mask, holds_reason

MAX_PAGE_EVENTS = 1000
# A page ends with the event that takes it past this size.
MAX_PAGE_BYTES = 2 * 1024 * 1024
# An open attempt may hold the reason of the attempt before it, or of an IN_PROGRESS result. Neither explains these.
_WITHOUT_REASON = ("scheduled", "claimed", "released", "started")


class History:
    def __init__(self, reads: Reads, plans: Plans) -> None:
        self._reads = reads
        self._plans = plans

    async def page(self, run_id: str, start: str, size: int, *, newest_first: bool = False) -> Spool:
        """Return the JSON of a `HistoryPage`."""
        first, skipped = parse_start(start, END if newest_first else Position())
        read = events_back_from if newest_first else events_of

        async def write(reader: Reader, out: Spool) -> None:
            run = await reader.execution(run_id)
            writer = _EventWriter(reader, out, run, await self._plans.one(reader.connection, run.snapshot_hash))
            next_start, count = None, -skipped
            await out.write(b'{"events":[')
            async with aclosing(read(reader, run, first)) as events:
                async for position, event in events:
                    if count == size or (count > 0 and out.size > MAX_PAGE_BYTES):
                        next_start = str(position)
                        break
                    if count >= 0:
                        await writer.write(event)
                    count += 1
            await out.write(b'],"nextStart":%b}' % encode(next_start))

        return await self._reads.spooled(write, "Ask for a smaller page.")


async def write_history(reader: Reader, out: Spool, run: Execution, plan: Plan) -> None:
    """Write all of a run's events as a JSON list."""
    writer = _EventWriter(reader, out, run, plan)
    await out.write(b"[")
    async for _, event in events_of(reader, run, Position()):
        await writer.write(event)
    await out.write(b"]")


class _EventWriter:
    def __init__(self, reader: Reader, out: Spool, run: Execution, plan: Plan) -> None:
        self._reader = reader
        self._out = out
        self._run = run
        self._plan = plan
        self._mask = Mask(plan.definition.masked_fields)
        self._knows_values = not self._mask
        # Such a run may have discarded a copy of a value before it came to mask that value.
        self._hides_copies = bool(self._mask) and may_mask_late(run, msgspec.json.decode(run.progress, type=Progress))
        self._separator = b""

    async def write(self, event: StoredEvent) -> None:
        reader, view = self._reader, _view(event)
        if view.reason:
            view.reason = await reader.compute((await self._mask_for_text()).hiding_reason(view.reason))
        lines: list[task_logs.LineSize] = []
        if event.payloads_id:
            [former] = await queries.payloads(reader.connection, self._run.id, [event.payloads_id])
            view.input = await self._shown(former.input)
            view.output = await self._shown(former.output)
            view.variables = await self._shown(former.variables)
            if former.deleted_task_id:
                [lines] = await task_logs.sizes(reader.connection, [former.deleted_task_id])
                view.logs = LATER if lines else []
        await self._out.write(self._separator)
        self._separator = b","
        async with around(self._out, view):
            if lines:
                await write_logs(reader, self._out, lines, await self._mask_for_text())
        await reader.pause()

    async def _shown(self, column: str) -> Raw | UnsetType:
        if not (payload := Payload(column)).is_loaded:
            return UNSET
        self._reader.count(len(column))
        needs_values = self._hides_copies or (self._mask and holds_reason(payload))
        mask = await self._mask_for_text() if needs_values else self._mask
        json = await self._reader.compute(mask.hiding_json(payload.shown.encode()))
        return Raw(await self._reader.compute(mask.hiding_copies(json)) if self._hides_copies else json)

    async def _mask_for_text(self) -> Mask:
        """Return a mask that knows every masked value that the run has or had, since a text may quote any."""
        if not self._knows_values:
            self._mask, self._knows_values = await self._reader.whole_mask(self._plan, self._run), True
            async with aclosing(self._former_sources()) as sources:
                async for source in sources:
                    await self._reader.compute(self._mask.adding_source(source))
                    if self._mask.hides_all_text:
                        break
        return self._mask

    async def _former_sources(self) -> AsyncGenerator[Execution]:
        reader, run, after_id = self._reader, self._run, queries.LOWEST_ID
        while sizes := await queries.payload_sizes(reader.connection, run.id, after_id):
            reader.count(sum(size for _, size in sizes))
            for ids in slices(sizes):
                for each in await queries.payloads(reader.connection, run.id, ids):
                    yield replace(
                        run,
                        input=Payload(each.input or "{}"),
                        output=Payload(each.output or "{}"),
                        variables=Payload(each.variables or "{}"),
                    )
                await reader.pause()
            after_id = sizes[-1][0]


def _view(event: StoredEvent) -> HistoryEvent:
    return HistoryEvent(
        time=event.at,
        type=f"{'task' if event.task_id else 'workflow'}.{event.kind}",
        task_id=event.task_id,
        reference_task_name=event.name,
        task_type=event.task_type,
        previous_status=event.previous,
        status=event.status,
        worker_id=event.worker_id,
        cause=word_for(event.cause),
        actor=event.actor,
        reason=None if event.kind in _WITHOUT_REASON else event.reason,
        workflow_version=UNSET if event.version is None else event.version,
        sub_workflow_id=event.child_id or UNSET,
        reported_status=event.reported_status or UNSET,
    )
