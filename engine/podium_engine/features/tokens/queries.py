"""The rows of token counts, budgets and reservations. Rows are locked in the order of their runs' ids."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Table, cast, delete, func, select, update

from podium_engine.model.costs import Tokens
from podium_engine.store import lineage
from podium_engine.store.columns import Id, Number
from podium_engine.store.database import Connection
from podium_engine.store.schema import executions, tasks
from podium_engine.store.schema.tokens import kept_answers, token_budgets, token_calls, token_reservations, token_totals
from podium_engine.store.statements import Delete, Insert, Lookup, Query, as_text

LOWEST_ID = "00000000-0000-0000-0000-000000000000"
BY_RUN = (token_totals, token_budgets)


class Totals(NamedTuple):
    prompt: int = 0
    completion: int = 0
    calls: int = 0

    @property
    def tokens(self) -> int:
        return self.prompt + self.completion


class Budget(NamedTuple):
    run_id: str
    tokens: int
    used: int
    reserved: int


def _sum(column: ColumnElement[int]) -> ColumnElement[int]:
    return cast(func.coalesce(func.sum(column), 0), Number)


def _totals(run: ColumnElement[str]) -> Query:
    return select(*token_totals.c["prompt_tokens", "completion_tokens", "calls"]).where(
        token_totals.c.execution_id == run
    )


def _budget(run: ColumnElement[str]) -> Query:
    return select(token_budgets.c.tokens).where(token_budgets.c.execution_id == run)


def _unused(table: Table) -> Lookup:
    """Look up a page of a table's runs, each with whether it exists or is the root of an open run."""
    run = table.c.execution_id
    itself = select(executions.c.version).where(executions.c.id == run)
    started = select(executions.c.version).where(executions.c.root_id == run, lineage.IS_OPEN_IN_TREE).limit(1)
    is_unused = itself.scalar_subquery().is_(None) & started.scalar_subquery().is_(None)
    page = select(as_text(run).label("id"), is_unused).order_by(run)
    return Lookup(lambda after, count: page.where(run > after).limit(count), Id, Number)


_TOTALS = Lookup(_totals, Id)
_LOCK_TOTALS = Lookup(lambda run: _totals(run).with_for_update(), Id)
_BUDGET = Lookup(_budget, Id)
_LOCK_BUDGET = Lookup(lambda run: _budget(run).with_for_update(), Id)
_RESERVED = Lookup(
    lambda run, now, call: select(_sum(token_reservations.c.tokens)).where(
        token_reservations.c.execution_id == run,
        token_reservations.c.expires_at > now,
        token_reservations.c.call_id != call,
    ),
    Id,
    Number,
    Id,
)
_CALL = Lookup(lambda call: select(token_calls.c.prompt_tokens).where(token_calls.c.id == call), Id)
_OF_TASK = Lookup(
    lambda run, task: select(
        _sum(token_calls.c.prompt_tokens), _sum(token_calls.c.completion_tokens), func.count()
    ).where(token_calls.c.execution_id == run, token_calls.c.task_id == task),
    Id,
    Id,
)
_SOME_CALLS = Lookup(
    lambda run, count: select(as_text(token_calls.c.id)).where(token_calls.c.execution_id == run).limit(count),
    Id,
    Number,
)
_ROOT = Lookup(lambda run: select(as_text(executions.c.root_id)).where(executions.c.id == run), Id)
_TASK = Lookup(
    lambda task: select(as_text(tasks.c.execution_id), as_text(tasks.c.child_id)).where(tasks.c.id == task), Id
)
_PAGES = {table: _unused(table) for table in BY_RUN}
_ADD_CALL = Insert(token_calls)
_ADD_TOTALS = Insert(token_totals, on_conflict="skip")
_SET_TOTALS = Insert(token_totals, on_conflict="update")
_SET_BUDGET = Insert(token_budgets, on_conflict="update")
_RESERVE = Insert(token_reservations, on_conflict="update")
_RELEASE = Delete(token_reservations, "call_id")
_DELETE_CALLS = Delete(token_calls, "id")
_DELETE_ANSWERS = Delete(kept_answers, "execution_id")
_DELETE_OF_RUN = {table: Delete(table, "execution_id") for table in BY_RUN}


async def runs_charged(connection: Connection, run_id: str) -> list[str]:
    """Return the run, its ancestors and its root, nearest first, or nothing if the run does not exist."""
    found = await connection.fetch({_ROOT: [(run_id,)], lineage.ANCESTORS: [(run_id,)]})
    if not (root := found[_ROOT][0]):
        return []
    parents = (row[1] for row in sorted(map(tuple, found[lineage.ANCESTORS][0])))
    return list(dict.fromkeys(filter(None, [run_id, *parents, root[0][0]])))


async def totals(connection: Connection, run_id: str) -> Totals:
    return Totals(*next(iter(await connection.find(_TOTALS, run_id)), ()))


async def task_totals(connection: Connection, task_id: str) -> Totals | None:
    """A task that waits for a sub-workflow has the totals of that run."""
    for run_id, child_id in await connection.find(_TASK, task_id):
        if child_id:
            return await totals(connection, child_id)
        return Totals(*(await connection.find(_OF_TASK, run_id, task_id))[0])
    return None


async def lock_budgets(connection: Connection, run_ids: Collection[str]) -> None:
    await connection.fetch({_LOCK_BUDGET: list(zip(sorted(run_ids)))})


async def budgets(connection: Connection, run_ids: Sequence[str], now: int, call_id: str = LOWEST_ID) -> list[Budget]:
    """One statement reads it all, so a call that ends meanwhile is either reserved or used. `call_id` is left out."""
    keys = list(zip(run_ids))
    found = await connection.fetch({_BUDGET: keys, _TOTALS: keys, _RESERVED: [(run, now, call_id) for run in run_ids]})
    rows = zip(run_ids, found[_BUDGET], found[_TOTALS], found[_RESERVED], strict=True)
    return [
        Budget(run_id, budget[0][0], Totals(*used[0]).tokens if used else 0, reserved[0][0])
        for run_id, budget, used, reserved in rows
        if budget
    ]


async def set_budget(connection: Connection, run_id: str, tokens: int) -> None:
    await connection.write([(_SET_BUDGET, [(run_id, tokens)])])


async def reserve(connection: Connection, call_id: str, run_ids: Sequence[str], tokens: int, until: int) -> None:
    await connection.write([(_RESERVE, [(run_id, call_id, tokens, until) for run_id in run_ids])])


async def renew(connection: Connection, call_ids: Collection[str], until: int) -> None:
    reservation = token_reservations.c
    # Skipping the rows that are being released avoids a deadlock with that.
    free = select(reservation.call_id).where(reservation.call_id.in_(call_ids)).with_for_update(skip_locked=True)
    await connection.run(update(token_reservations).where(reservation.call_id.in_(free)).values(expires_at=until))


async def release(connection: Connection, call_id: str) -> None:
    await connection.write([(_RELEASE, [(call_id,)])])


async def add_call(connection: Connection, call_id: str, task_id: str, run_ids: Sequence[str], used: Tokens) -> None:
    """Count a call for the first run's task, and in each run's totals. Repeating this changes nothing."""
    ordered = sorted(run_ids)
    await connection.write([(_ADD_TOTALS, [(run_id, 0, 0, 0) for run_id in ordered])])
    locked = (await connection.fetch({_LOCK_TOTALS: list(zip(ordered))}))[_LOCK_TOTALS]
    if await connection.find(_CALL, call_id):
        return
    sums = [
        (run_id, prompt + used.prompt, completion + used.completion, calls + 1)
        for run_id, rows in zip(ordered, locked, strict=True)
        for prompt, completion, calls in rows
    ]
    await connection.write([(_ADD_CALL, [(call_id, run_ids[0], task_id, *used)]), (_SET_TOTALS, sums)])


async def delete_unused(connection: Connection, table: Table, after: str, count: int) -> str | None:
    """Delete the rows of removed runs in one page of a table. Return where to go on, or None at the table's end."""
    page = sorted(map(tuple, await connection.find(_PAGES[table], after, count)))
    left = count
    for run_id, is_unused in page:
        if is_unused:
            calls = await connection.find(_SOME_CALLS, run_id, left)
            is_last = len(calls) < left
            await connection.write([(_DELETE_CALLS, calls), (_DELETE_OF_RUN[table], [(run_id,)] * is_last)])
            if not is_last:
                return after
            # Removing a run deletes its answers, except one that was being stored at that moment.
            await connection.write([(_DELETE_ANSWERS, [(run_id,)])])
            left -= len(calls)
        after = run_id
    return after if len(page) == count else None


async def delete_expired_reservations(connection: Connection, before: int) -> None:
    await connection.run(delete(token_reservations).where(token_reservations.c.expires_at < before))
