"""The metrics of open circuits. Users choose the peers, so only those open for longest get a label."""

from collections.abc import Iterator
from typing import NamedTuple

from prometheus_client.core import GaugeMetricFamily, Metric

from podium_engine.store import circuits
from podium_engine.store.circuits import DESTINATION, Listed
from podium_engine.store.database import Connection

MAX_PEERS = 50


class OpenCircuits(NamedTuple):
    now: int
    by_kind: dict[str, int]
    oldest: list[Listed]

    def metrics(self) -> Iterator[Metric]:
        count, age, waiting = families = [
            GaugeMetricFamily(f"podium_{name}", text, labels=labels)
            for name, text, labels in (
                ("circuits_open", "Destinations and peers whose circuit is open.", ["kind"]),
                ("circuit_open_seconds", "For how long a circuit has been open.", ["kind", "peer"]),
                ("circuit_waiting", "Calls or messages that wait for an open circuit.", ["kind", "peer"]),
            )
        ]
        for kind, number in ({DESTINATION: 0, "http": 0} | self.by_kind).items():
            count.add_metric([kind], number)
        for each in self.oldest:
            age.add_metric(each.circuit.key, max(self.now - each.circuit.opened_at, 0) / 1000)
            waiting.add_metric(each.circuit.key, each.waiting)
        yield from families


async def read_circuits(connection: Connection, now: int) -> OpenCircuits:
    return OpenCircuits(now, await circuits.count_open(connection), await circuits.list_open(connection, MAX_PEERS))
