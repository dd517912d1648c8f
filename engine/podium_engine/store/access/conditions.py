"""A caller's limits as SQL conditions. Each function gives none for a caller without limits."""

from typing import Any

from sqlalchemy import Boolean, ColumnElement, false, literal, or_, select
from sqlalchemy.sql.functions import FunctionElement

from podium_engine.definitions.registry import spec_of, task_types
from podium_engine.model.access.limits import Limits, Patterns
from podium_engine.model.definitions import ADDED_KIND
from podium_engine.store.columns import Name
from podium_engine.store.schema import executions, tasks
from podium_engine.store.statements import define_sql


class _Matches(FunctionElement[bool]):
    """_Matches(text, pattern): whether they match, in the same case. Only `*` is a wildcard."""

    type = Boolean()
    inherit_cache = True


define_sql(
    _Matches,
    postgresql="({0} LIKE replace(replace(replace(replace({1}, '/', '//'), chr(37), '/' || chr(37)), '_', '/_'), "
    "'*', chr(37)) ESCAPE '/')",
    sqlite="({0} GLOB replace(replace({1}, '[', '[[]'), '?', '[?]'))",
)


def matches_any(column: ColumnElement[Any], patterns: tuple[str, ...]) -> ColumnElement[bool]:
    return or_(false(), *(_Matches(column, literal(each, Name)) for each in patterns))


def name_within(column: ColumnElement[Any], patterns: Patterns) -> list[ColumnElement[bool]]:
    return [] if patterns is None else [matches_any(column, patterns)]


def run_within(limits: Limits) -> list[ColumnElement[bool]]:
    """The conditions on a row of `executions`. A run shows all its tasks, so every worker's task must be allowed."""
    found = name_within(executions.c.name, limits.workflows)
    if limits.task_types is not None:
        own = tasks.alias().c
        system_kinds = [ADDED_KIND, *(kind for kind in task_types() if spec_of(kind).is_system)]
        is_outside = own.kind.not_in(system_kinds) & ~matches_any(own.task_type, limits.task_types)
        outside = select(own.seq).where(own.execution_id == executions.c.id, is_outside).correlate(executions)
        found.append(outside.limit(1).scalar_subquery().is_(None))
    return found


def task_within(limits: Limits) -> list[ColumnElement[bool]]:
    """The conditions on a row of `tasks`."""
    return [*name_within(tasks.c.task_type, limits.task_types), *workflow_within(tasks.c.execution_id, limits)]


def task_with_id_within(task_id: ColumnElement[str], limits: Limits) -> list[ColumnElement[bool]]:
    if not limits.is_partial:
        return []
    # This is a subquery, because for a join the planner might scan a whole table.
    found = select(tasks.c.seq).where(tasks.c.id == task_id, *task_within(limits)).correlate_except(tasks)
    return [found.scalar_subquery().is_not(None)]


def workflow_within(run_id: ColumnElement[str], limits: Limits) -> list[ColumnElement[bool]]:
    owner = executions.alias()
    is_within = name_within(owner.c.name, limits.workflows)
    found = select(owner.c.version).where(owner.c.id == run_id, *is_within).correlate_except(owner)
    return [found.scalar_subquery().is_not(None)] if is_within else []
