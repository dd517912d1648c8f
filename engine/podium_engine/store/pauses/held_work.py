"""The look-ups that show whether a pause holds work in a run, or in a sub-workflow that it waits for."""

from collections.abc import Callable
from functools import partial

from sqlalchemy import CTE, ColumnElement, FromClause, func, select, true

from podium_engine.model.commands import ChildWasHeld
from podium_engine.store.columns import Id
from podium_engine.store.schema import mailbox, open_tasks, tasks
from podium_engine.store.statements import Lookup, Query, probe

_HOLD = f'{{"type":"{ChildWasHeld.__struct_config__.tag}"'

# Joins the rows whose column has the given value. Returns the join, and where their columns are in it.
_Join = Callable[[FromClause, ColumnElement[str], ColumnElement[str]], tuple[FromClause, FromClause]]


def _joined(left: FromClause, column: ColumnElement[str], value: ColumnElement[str]) -> tuple[FromClause, FromClause]:
    return left.join(column.table, column == value), column.table


def _probed(left: FromClause, column: ColumnElement[str], value: ColumnElement[str]) -> tuple[FromClause, FromClause]:
    found = probe(select(column.table).where(column == value))
    return left.join(found, true()), found


def _with_open_tasks(runs: CTE, join: _Join) -> tuple[FromClause, FromClause]:
    with_rows, rows = join(runs, open_tasks.c.execution_id, runs.c.id)
    return join(with_rows, tasks.c.id, rows.c.task_id)


def _runs_below(run_id: ColumnElement[str], join: _Join) -> CTE:
    below = select(run_id.label("id")).cte("below", recursive=True, nesting=True)
    source, task = _with_open_tasks(below, join)
    return below.union(select(task.c.child_id).select_from(source).where(task.c.child_id.is_not(None)))


def _open_work(run_id: ColumnElement[str], join: _Join) -> Query:
    source, task = _with_open_tasks(_runs_below(run_id, join), join)
    kinds = task.c.kind, task.c.task_type, task.c.def_name, task.c.domain
    return select(*kinds, func.min(task.c.first_scheduled_at)).select_from(source).group_by(*kinds)


def _unread_holds(run_id: ColumnElement[str], join: _Join) -> Query:
    below = _runs_below(run_id, join)
    source, message = join(below, mailbox.c.execution_id, below.c.id)
    return select(message.c.body).select_from(source).where(func.substr(message.c.body, 1, len(_HOLD)) == _HOLD)


OPEN_WORK = Lookup(partial(_open_work, join=_joined), Id, on_postgres=partial(_open_work, join=_probed))
UNREAD_HOLDS = Lookup(partial(_unread_holds, join=_joined), Id, on_postgres=partial(_unread_holds, join=_probed))
