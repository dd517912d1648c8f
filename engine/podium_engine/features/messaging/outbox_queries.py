"""Queries on the outbox. Each sink's messages are leased separately, so that a slow sink delays no other."""

from collections.abc import Collection, Sequence

import msgspec
from sqlalchemy import ColumnElement, select, update

from podium_engine.model.jobs import JOB_LEASE_MS
from podium_engine.model.messages import FOR_HANDLERS, REPLAY_PREFIX, Origin, Publication
from podium_engine.model.payload import to_text
from podium_engine.model.records import Outgoing
from podium_engine.store.bounds import heads
from podium_engine.store.columns import Id, Name, Number
from podium_engine.store.database import Connection
from podium_engine.store.schema import outbox
from podium_engine.store.statements import ByteLength, Lookup, Query, Row, Update, as_text

MESSAGE = [as_text(column) for column in outbox.c[Outgoing._fields]]
_BY_SINK = (outbox.c.sink, outbox.c.due_at, outbox.c.position)
# Sorts after every event's name, since each begins with its scheme.
_PAST_HANDLERS = FOR_HANDLERS + "\U0010ffff"
_MAX_BATCH_BYTES = 4 * 1024 * 1024
_NEWEST_READ = 100

read_payload = msgspec.json.Decoder(Publication).decode


def origin_of(message: Outgoing) -> Origin:
    """Return the origin to store in an outgoing message's dead letter. A replay puts it back in the outbox."""
    payload = read_payload(message.payload)
    message_id, body = payload.message_id or message.id, payload.original or to_text(payload.body)
    masked, uses = payload.masked_fields, payload.secret_uses
    return Origin(message.sink, message_id, body, kind=payload.kind, masked_fields=masked, secret_uses=uses)


def is_outgoing_replay(message: Outgoing) -> bool:
    if message.sink.startswith(FOR_HANDLERS) or REPLAY_PREFIX not in message.payload:
        return False
    return (read_payload(message.payload).message_id or "").startswith(REPLAY_PREFIX)


def _is_first_of_group() -> ColumnElement[bool]:
    others = outbox.alias("others")
    same_group = (others.c.group_id == outbox.c.group_id, others.c.sink == outbox.c.sink)
    first_of_group = select(others.c.position).where(*same_group).order_by(others.c.position).limit(1).scalar_subquery()
    return outbox.c.group_id.is_(None) | (outbox.c.position == first_of_group)


def _due(
    sink: ColumnElement[str], since: ColumnElement[int], now: ColumnElement[int], count: ColumnElement[int]
) -> Query:
    return (
        select(as_text(outbox.c.id), ByteLength(outbox.c.payload))
        .where(outbox.c.sink == sink, outbox.c.due_at.between(since, now))
        .where(_is_first_of_group())
        .order_by(*_BY_SINK)
        .limit(count)
        .with_for_update(of=outbox, skip_locked=True)
    )


DUE = Lookup(_due, Name, Number, Number, Number)
_NEXT_SINK = Lookup(lambda sink: select(*_BY_SINK).where(outbox.c.sink > sink).order_by(*_BY_SINK).limit(1), Name)
_MESSAGE = Lookup(lambda message_id: select(*MESSAGE).where(outbox.c.id == message_id), Id)
_LEASE = Update(outbox, ["due_at", "attempts"])


async def sinks_due(connection: Connection, handled_events: Collection[str]) -> list[str]:
    """Return the sinks that have a message due, with one index probe for each sink.

    Messages for an event with no active handler stay in the outbox, and are not read.
    """
    now, bounds = await connection.now(), connection.bounds
    known = [FOR_HANDLERS + event for event in handled_events]
    if not (lists_sinks := bounds.may_list_keys(heads.OUTBOX)):
        known += [sink for sink in bounds.first_parts(heads.OUTBOX) if not sink.startswith(FOR_HANDLERS)]
    found = await connection.fetch(
        {heads.OUTBOX.first: [(bounds.of(heads.OUTBOX, sink), now + 1, sink) for sink in known]}
    )
    due = [sink for sink, rows in zip(known, found[heads.OUTBOX.first], strict=True) if rows]
    last = ""
    while lists_sinks and (rows := await connection.find(_NEXT_SINK, last)):
        if rows[0][0].startswith(FOR_HANDLERS):
            last = _PAST_HANDLERS
        else:
            last, due_at, _ = rows[0]
            # This makes the sink known, so that its messages are found before the next listing.
            bounds.of(heads.OUTBOX, last)
            if due_at <= now:
                due.append(last)
    return due


async def lease(connection: Connection, sink: str, count: int) -> list[Outgoing]:
    """Lease up to `count` messages, and fewer if they are large."""
    now, since = await connection.now(), connection.bounds.of(heads.OUTBOX, sink)
    return await _lease(connection, await connection.find(DUE, sink, since, now, count), now)


async def lease_newest_untried(connection: Connection, sink: str) -> list[Outgoing]:
    """Lease the newest message that has not been tried, if it is among the last few that became due."""
    now = await connection.now()
    due = select(outbox.c.position).where(outbox.c.sink == sink, outbox.c.due_at <= now)
    last = await connection.run(due.order_by(*(each.desc() for each in _BY_SINK)).limit(_NEWEST_READ))
    untried = _sized(outbox.c.position.in_([position for (position,) in last]), outbox.c.attempts == 0)
    newest = untried.where(_is_first_of_group()).order_by(outbox.c.position.desc()).limit(1)
    return await _lease(connection, await connection.run(newest), now)


async def lease_older(connection: Connection, sink: str, made_before: int, count: int) -> list[Outgoing]:
    """Lease messages that are due and were made before this time, whatever their place in a group."""
    now, digits = await connection.now(), f"{max(made_before, 0):012x}"
    first_later_id = f"{digits[:8]}-{digits[8:]}-0000-0000-000000000000"
    older = _sized(outbox.c.id < first_later_id, outbox.c.sink == sink, outbox.c.due_at <= now)
    return await _lease(connection, await connection.run(older.order_by(outbox.c.id).limit(count)), now)


def _sized(*conditions: ColumnElement[bool]) -> Query:
    found = select(as_text(outbox.c.id), ByteLength(outbox.c.payload)).where(*conditions)
    return found.with_for_update(of=outbox, skip_locked=True)


async def _lease(connection: Connection, locked: Sequence[Row], now: int) -> list[Outgoing]:
    total = 0
    ids: list[str] = []
    for message_id, size in locked:
        if (total := total + size) > _MAX_BATCH_BYTES and ids:
            break
        ids.append(message_id)
    if not ids:
        return []
    found = (await connection.fetch({_MESSAGE: list(zip(ids))}))[_MESSAGE]
    messages = [Outgoing(*row) for [row] in found]
    leased = [each._replace(due_at=now + JOB_LEASE_MS, attempts=each.attempts + 1) for each in messages]
    await connection.write([(_LEASE, [(each.id, each.due_at, each.attempts) for each in leased])])
    return leased


async def set_last_error(connection: Connection, message_id: str, error: str) -> bool:
    """Return whether this changed the message's last error."""
    setting = update(outbox).where(outbox.c.id == message_id, outbox.c.last_error.is_distinct_from(error))
    return bool(await connection.run(setting.values(last_error=error).returning(outbox.c.position)))


async def delay_group(connection: Connection, first: Outgoing, until: int) -> None:
    """Delay the messages behind `first`. They would otherwise stay due, and every lease would scan them all.

    Locked rows are skipped, since waiting for several could deadlock with a batch that deletes them.
    """
    behind = select(outbox.c.id).where(
        outbox.c.group_id == first.group_id, outbox.c.sink == first.sink, outbox.c.id != first.id
    )
    free = behind.with_for_update(skip_locked=True)
    await connection.run(update(outbox).where(outbox.c.id.in_(free)).values(due_at=until))
