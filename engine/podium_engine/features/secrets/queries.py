"""Stored secrets and environment values. Call `definitions.begin_change` before changing one."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from sqlalchemy import delete, select

from podium_engine.store.database import Connection
from podium_engine.store.definitions import REVISION
from podium_engine.store.schema.secrets import environment, former_secrets, secrets
from podium_engine.store.statements import Insert, Lookup

ValueKind: TypeAlias = Literal["secret", "environment"]

_TABLES = {"secret": secrets, "environment": environment}
_PUT = {kind: Insert(table, on_conflict="update") for kind, table in _TABLES.items()}
_SECRETS = Lookup(lambda: select(*secrets.c).order_by(secrets.c.name))
_ENVIRONMENT = Lookup(lambda: select(*environment.c).order_by(environment.c.name))
_FORMER = Lookup(lambda: select(*former_secrets.c).order_by(former_secrets.c.revision))
_PUT_FORMER = Insert(former_secrets, on_conflict="update")


class Former(NamedTuple):
    revision: int
    name: str
    value: str


class Contents(NamedTuple):
    revision: int
    secrets: dict[str, str]
    environment: dict[str, str]
    # The oldest first.
    former: list[Former]

    def of(self, kind: ValueKind) -> dict[str, str]:
        return self.secrets if kind == "secret" else self.environment


async def revision(connection: Connection) -> int:
    number: int = (await connection.find(REVISION))[0][0]
    return number


async def contents(connection: Connection) -> Contents:
    """Read everything in one statement, so that the revision matches the values."""
    found = await connection.fetch({REVISION: [()], _SECRETS: [()], _ENVIRONMENT: [()], _FORMER: [()]})
    present, variables = ({row[0]: row[1] for row in found[lookup][0]} for lookup in (_SECRETS, _ENVIRONMENT))
    return Contents(found[REVISION][0][0][0], present, variables, [Former(*row) for row in found[_FORMER][0]])


async def names(connection: Connection, kind: ValueKind) -> set[str]:
    column = _TABLES[kind].c.name
    return {name for (name,) in await connection.run(select(column).order_by(column))}


async def stored_value(connection: Connection, kind: ValueKind, name: str) -> str | None:
    table = _TABLES[kind]
    rows = await connection.run(select(table.c.value).where(table.c.name == name))
    return rows[0][0] if rows else None


async def put(connection: Connection, kind: ValueKind, values: Mapping[str, str]) -> None:
    await connection.write([(_PUT[kind], list(values.items()))])


async def remove(connection: Connection, kind: ValueKind, name: str) -> bool:
    table = _TABLES[kind]
    return bool(await connection.run(delete(table).where(table.c.name == name).returning(table.c.name)))


async def put_former(connection: Connection, values: Sequence[Former]) -> None:
    await connection.write([(_PUT_FORMER, values)])


async def remove_former(connection: Connection, revisions: Collection[int]) -> None:
    column = former_secrets.c.revision
    await connection.run(delete(former_secrets).where(column.in_(revisions)).returning(column))
