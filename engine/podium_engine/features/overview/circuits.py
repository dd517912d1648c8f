"""Open circuits, as items that need attention."""

from podium_engine.features.explain.wording import about_circuit, are, up_to
from podium_engine.features.overview.attention import Attention
from podium_engine.features.overview.model import Concern
from podium_engine.store import circuits
from podium_engine.store.circuits import DESTINATION, MAX_COUNTED, Listed
from podium_engine.store.database import Connection


async def add_to(attention: Attention, connection: Connection, now: int) -> None:
    if total := sum((await circuits.count_open(connection)).values()):
        listed = await circuits.list_open(connection, attention.limit("CIRCUIT_OPEN", total))
        attention.add(_concern(each, now) for each in listed)


def _concern(listed: Listed, now: int) -> Concern:
    circuit, count = listed
    is_sink = circuit.kind == DESTINATION
    waiting = up_to(count, MAX_COUNTED, "message" if is_sink else "call")
    state = about_circuit(circuit.opened_at, circuit.last_error, circuit.probe_at if count else None, now)
    return Concern(
        kind="CIRCUIT_OPEN",
        severity="problem",
        message=f"{waiting[:1].upper()}{waiting[1:]} {are(count)} waiting for {circuit.peer!r}. {state}",
        count=count,
        sink=circuit.peer if is_sink else None,
        peer=circuit.peer,
    )
