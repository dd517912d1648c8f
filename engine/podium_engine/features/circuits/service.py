"""Listing the open circuits, and ending one's pause."""

from podium_engine.features.circuits.model import CircuitView, OpenCircuits
from podium_engine.model.errors import NotFound
from podium_engine.store import circuits
from podium_engine.store.circuits import Listed
from podium_engine.store.database import Database

_MAX_LISTED = 100


class Circuits:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def list_open(self) -> OpenCircuits:
        async with self._database.searching() as connection:
            total = sum((await circuits.count_open(connection)).values())
            return OpenCircuits(total, [_view(each) for each in await circuits.list_open(connection, _MAX_LISTED)])

    async def probe(self, peer: str) -> list[CircuitView]:
        """Make the next probe due now, unless one is under way. A peer has a circuit for each kind of job."""
        found = []
        async with self._database.transaction() as connection:
            for key in sorted(each.key for each in await circuits.read_all(connection) if each.peer == peer):
                if (circuit := await circuits.lock(connection, key)) and circuit.is_open:
                    if circuit.state == "open":
                        circuit = circuit._replace(due_at=min(circuit.due_at, await connection.now()))
                        await circuits.put(connection, circuit)
                    found.append(_view(await circuits.with_waiting(connection, circuit)))
        if not found:
            raise NotFound(f"No circuit is open for {peer[:300]!r}.")
        return found


def _view(listed: Listed) -> CircuitView:
    circuit = listed.circuit
    return CircuitView(
        kind=circuit.kind,
        peer=circuit.peer,
        open_time=circuit.opened_at,
        last_error=circuit.last_error,
        failed_probes=circuit.steps,
        probing=circuit.state == "probing",
        next_probe_time=circuit.probe_at or None,
        waiting=listed.waiting,
    )
