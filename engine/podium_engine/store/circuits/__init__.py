"""The stored state of circuit breakers. Whoever changes a circuit, or the jobs that wait for it, locks its row."""

from typing import Literal, NamedTuple, TypeAlias

from sqlalchemy import ColumnElement, delete, func, select

from podium_engine.store.columns import Name
from podium_engine.store.database import Connection
from podium_engine.store.schema import jobs, outbox
from podium_engine.store.schema.circuits import circuits
from podium_engine.store.statements import Insert, Lookup, Query

# The kind of a destination's circuit. Any other kind is a kind of job.
DESTINATION = "outbox"
MAX_COUNTED = 10_000

# open: work waits, and a probe may start at `due_at`.
# probing: a probe is under way. Another may start at `due_at`, in case this one hangs or is lost.
# recovering: calls are made again, and more of the waiting jobs are released at `due_at`.
# closed: the row only keeps the error with which a destination's last message was given up, until `due_at`.
State: TypeAlias = Literal["open", "probing", "recovering", "closed"]
_OPEN = ("open", "probing")


class Key(NamedTuple):
    kind: str
    # A job's peer, or a sink.
    peer: str


class Circuit(NamedTuple):
    kind: str
    peer: str
    state: State
    opened_at: int
    due_at: int
    # The probes that have failed or, while it recovers, the batches that have been released.
    steps: int
    # Shown to every reader, so it holds no secret and no data of a run.
    last_error: str

    @property
    def key(self) -> Key:
        return Key(self.kind, self.peer)

    @property
    def is_open(self) -> bool:
        return self.state in _OPEN

    @property
    def probe_at(self) -> int:
        """When the next probe of an open circuit may start, or 0 while one is under way."""
        return self.due_at if self.state == "open" else 0


class Listed(NamedTuple):
    circuit: Circuit
    # Its jobs or messages, counted up to MAX_COUNTED.
    waiting: int


def _one(kind: ColumnElement[str], peer: ColumnElement[str]) -> Query:
    return select(circuits).where(circuits.c.kind == kind, circuits.c.peer == peer)


def _count(rows: Query) -> Query:
    return select(func.count()).select_from(rows.limit(MAX_COUNTED).correlate_except(jobs, outbox).subquery())


_ALL = Lookup(lambda: select(circuits))
_READ = Lookup(_one, Name, Name)
_LOCK = Lookup(lambda kind, peer: _one(kind, peer).with_for_update(), Name, Name)
_TRY_LOCK = Lookup(lambda kind, peer: _one(kind, peer).with_for_update(skip_locked=True), Name, Name)
_PUT = Insert(circuits, on_conflict="update")


async def read_all(connection: Connection) -> list[Circuit]:
    return [Circuit(*row) for row in await connection.find(_ALL)]


async def read(connection: Connection, key: Key) -> Circuit | None:
    return await _find(connection, _READ, key)


async def lock(connection: Connection, key: Key) -> Circuit | None:
    return await _find(connection, _LOCK, key)


async def try_lock(connection: Connection, key: Key) -> Circuit | None:
    """Return None also if another transaction has locked the circuit."""
    return await _find(connection, _TRY_LOCK, key)


async def _find(connection: Connection, lookup: Lookup, key: Key) -> Circuit | None:
    rows = await connection.find(lookup, *key)
    return Circuit(*rows[0]) if rows else None


async def put(connection: Connection, circuit: Circuit) -> None:
    await connection.write([(_PUT, [circuit])])


async def remove(connection: Connection, key: Key) -> None:
    await connection.run(delete(circuits).where(circuits.c.kind == key.kind, circuits.c.peer == key.peer))


async def count_open(connection: Connection) -> dict[str, int]:
    """Return the number of open circuits of each kind."""
    by_kind = select(circuits.c.kind, func.count()).where(circuits.c.state.in_(_OPEN)).group_by(circuits.c.kind)
    return {row[0]: row[1] for row in await connection.run(by_kind)}


async def list_open(connection: Connection, limit: int) -> list[Listed]:
    """Return the circuits that have been open for longest."""
    oldest = select(circuits).where(circuits.c.state.in_(_OPEN)).order_by(*circuits.c["opened_at", "kind", "peer"])
    return [await with_waiting(connection, Circuit(*row)) for row in await connection.run(oldest.limit(limit))]


async def with_waiting(connection: Connection, circuit: Circuit) -> Listed:
    if circuit.kind == DESTINATION:
        work = select(outbox.c.due_at).where(outbox.c.sink == circuit.peer)
    else:
        work = select(jobs.c.due_at).where(jobs.c.kind == circuit.kind, jobs.c.peer == circuit.peer)
    return Listed(circuit, (await connection.run(_count(work)))[0][0])
