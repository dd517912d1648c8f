"""Queries on the health of handlers and webhooks. Each reads a bounded range of one index."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, get_args

from msgspec.structs import asdict
from sqlalchemy import ColumnElement, func, select

from podium_engine.features.messaging import handler_queries
from podium_engine.features.messaging.health.model import HandlerHealth, HandlerOutcome, WebhookHealth
from podium_engine.features.messaging.pauses import queries as pause_queries
from podium_engine.model.ids import made_at
from podium_engine.model.messages import FOR_HANDLERS, REPLAY_PREFIX
from podium_engine.model.records import Outcome
from podium_engine.store import circuits
from podium_engine.store.circuits import DESTINATION
from podium_engine.store.columns import Id, Name, Number
from podium_engine.store.database import Connection
from podium_engine.store.schema import dead_letters, message_history, outbox
from podium_engine.store.statements import Lookup, Query, as_text
from podium_engine.store.webhooks import Webhook

MAX_COUNTED = 10_000
_MAX_DETAIL_LENGTH = 1000
_DEAD_LETTERS_READ = 1000
_ERRORS_READ = 100

_entry = message_history.c


class Waiting(NamedTuple):
    """The outbox's messages for one sink."""

    messages: int = 0
    has_more: bool = False
    oldest_age_ms: int = 0


class _Entry(NamedTuple):
    id: str
    shown: HandlerOutcome


def _in_order(query: Query, sink: ColumnElement[str]) -> Query:
    return query.where(outbox.c.sink == sink).order_by(*outbox.c["sink", "due_at", "position"])


def _count(sink: ColumnElement[str], limit: ColumnElement[int]) -> Query:
    first = _in_order(select(as_text(outbox.c.id).label("id")), sink).limit(limit).correlate_except(outbox).subquery()
    return select(func.count(), func.min(first.c.id))


def _last_error(sink: ColumnElement[str]) -> Query:
    """A message that has failed is due later than one that has not been tried, so read from the end."""
    from_end = (each.desc() for each in outbox.c["sink", "due_at", "position"])
    errors = select(outbox.c.last_error, outbox.c.due_at).where(outbox.c.sink == sink).order_by(*from_end)
    last = errors.limit(_ERRORS_READ).correlate_except(outbox).subquery().c
    error = func.substr(last.last_error, 1, _MAX_DETAIL_LENGTH)
    return select(error).where(last.last_error.is_not(None)).order_by(last.due_at.desc()).limit(1)


_COUNT = Lookup(_count, Name, Number)
_LAST_ERROR = Lookup(_last_error, Name)
_WITHOUT_HANDLER = Lookup(
    lambda entry_id: select(_entry.source, func.substr(_entry.detail, 1, _MAX_DETAIL_LENGTH)).where(
        _entry.id == entry_id, _entry.handler.is_(None)
    ),
    Id,
)
_NEWEST = Lookup(
    lambda handler, outcome: (
        select(
            as_text(_entry.id),
            *_entry["outcome", "created_at"],
            func.substr(_entry.detail, 1, _MAX_DETAIL_LENGTH),
            _entry.message_id,
        )
        .where(_entry.handler == handler, _entry.outcome == outcome)
        .order_by(*(each.desc() for each in _entry["handler", "outcome", "id"]))
        .limit(1)
    ),
    Name,
    Name,
)
_OF_MESSAGE = Lookup(
    lambda message_id: select(*_entry["handler", "outcome"]).where(_entry.message_id == message_id).limit(1000), Name
)


async def waiting(connection: Connection, sinks: Collection[str]) -> dict[str, Waiting]:
    now, found = await connection.now(), await connection.fetch({_COUNT: [(each, MAX_COUNTED + 1) for each in sinks]})
    return {
        sink: Waiting(min(count, MAX_COUNTED), count > MAX_COUNTED, max(now - made_at(first_id), 0) if count else 0)
        for sink, [(count, first_id)] in zip(sinks, found[_COUNT], strict=True)
    }


async def of_handlers(connection: Connection, name: str | None = None) -> list[HandlerHealth]:
    """Return the health of one handler, or of all by name."""
    states = await pause_queries.states(connection, name)
    handled = await handler_queries.handled_events(connection)
    stored = await waiting(connection, {FOR_HANDLERS + each.event for each in states})
    newest = await _newest_entries(connection, [each.name for each in states])
    failing = await _failing(connection, newest)
    found = []
    for state in states:
        # The event's active handlers take its messages, so none is left for an inactive one.
        own = stored[FOR_HANDLERS + state.event] if state.active or state.event not in handled else Waiting()
        entries = newest[state.name]
        found.append(
            HandlerHealth(
                **asdict(state),
                waiting_messages=state.held_messages + own.messages,
                oldest_waiting_age_ms=max(state.oldest_age_ms, own.oldest_age_ms),
                has_more_waiting=own.has_more,
                failing=state.name in failing,
                last_outcome=max(entries.values(), key=lambda each: each.id).shown if entries else None,
                last_failure=entries["DEAD_LETTER"].shown if state.name in failing else None,
            )
        )
    return found


async def of_webhooks(connection: Connection, webhooks: Sequence[Webhook]) -> list[WebhookHealth]:
    sinks = [f"webhook:{each.name}" if each.url else f"{FOR_HANDLERS}webhook:{each.name}" for each in webhooks]
    stored, handled = await waiting(connection, sinks), await handler_queries.handled_events(connection)
    errors = (await connection.fetch({_LAST_ERROR: [(sink,) for sink in sinks]}))[_LAST_ERROR]
    reasons = await _dead_letter_reasons(connection) if webhooks else {}
    states = {each.peer: each for each in await circuits.read_all(connection) if each.kind == DESTINATION}
    return [
        WebhookHealth(
            waiting_messages=stored[sink].messages,
            oldest_waiting_age_ms=stored[sink].oldest_age_ms,
            has_more_waiting=stored[sink].has_more,
            last_error=error[0][0] if error else states[sink].last_error if sink in states else None,
            circuit_open=sink in states and states[sink].is_open,
            dead_letters=len(reasons.get(sink, [])),
            dead_letter_reason=next(iter(reasons.get(sink, [])), None),
            has_active_handler=None if webhook.url else sink.removeprefix(FOR_HANDLERS) in handled,
        )
        for webhook, sink, error in zip(webhooks, sinks, errors, strict=True)
    ]


async def _dead_letter_reasons(connection: Connection) -> dict[str, list[str]]:
    """Return the reasons of the newest dead letters by sink, newest first. Each shares its id with a history entry."""
    newest = select(as_text(dead_letters.c.id)).order_by(dead_letters.c.id.desc()).limit(_DEAD_LETTERS_READ)
    reasons: dict[str, list[str]] = {}
    for rows in (await connection.fetch({_WITHOUT_HANDLER: await connection.run(newest)}))[_WITHOUT_HANDLER]:
        for sink, reason in rows:
            reasons.setdefault(sink, []).append(reason)
    return reasons


async def _newest_entries(connection: Connection, names: Sequence[str]) -> dict[str, dict[Outcome, _Entry]]:
    """Return each handler's newest entry of each outcome, so that skipped messages cannot hide a failure."""
    keys = [(name, outcome) for name in names for outcome in get_args(Outcome)]
    newest: dict[str, dict[Outcome, _Entry]] = {name: {} for name in names}
    for (name, outcome), rows in zip(keys, (await connection.fetch({_NEWEST: keys}))[_NEWEST], strict=True):
        for entry_id, *fields in rows:
            newest[name][outcome] = _Entry(entry_id, HandlerOutcome(*fields))
    return newest


async def _failing(connection: Connection, newest: dict[str, dict[Outcome, _Entry]]) -> set[str]:
    failing, applied_since = set(), {}
    for name, entries in newest.items():
        if failed := entries.get("DEAD_LETTER"):
            if not (applied := entries.get("APPLIED")) or applied.id < failed.id:
                failing.add(name)
            # Every replay of a dead letter has the same message id, so its failures may be those of earlier replays.
            elif not applied.shown.message_id.startswith(REPLAY_PREFIX):
                applied_since[name] = applied.shown.message_id
    # One action may have been applied after another had failed on the same message.
    found = await connection.fetch({_OF_MESSAGE: [(each,) for each in applied_since.values()]})
    return failing | {
        name
        for name, rows in zip(applied_since, found[_OF_MESSAGE], strict=True)
        if (name, "DEAD_LETTER") in map(tuple, rows)
    }
