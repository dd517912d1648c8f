"""Metrics as plain data, which can be labelled by namespace, sent to another process, added up and rendered."""

import operator
from collections.abc import Callable, Container, Iterable, Iterator
from typing import NamedTuple

from prometheus_client.core import Metric
from prometheus_client.registry import Collector
from prometheus_client.samples import Sample

# A sample's name and labels.
_Series = tuple[str, tuple[tuple[str, str], ...]]


class _Family(NamedTuple):
    name: str
    text: str
    type: str


def _combining(family: _Family) -> Callable[[float, float], float]:
    """Return how two processes' values make the server's."""
    if family.name.endswith("_up") or family.name in ("process_start_time_seconds", "process_max_fds"):
        return min
    return max if family.type == "info" or family.name.endswith("_consumer_failing") else operator.add


class Samples(Collector):
    def __init__(self) -> None:
        # By namespace. None has the metrics of the server as a whole.
        self._values: dict[str | None, dict[_Family, dict[_Series, float]]] = {}

    def add(self, metrics: Iterable[Metric], namespace: str | None = None) -> None:
        families = self._values.setdefault(namespace, {})
        for metric in metrics:
            values = families.setdefault(_Family(metric.name, metric.documentation, metric.type), {})
            for sample in metric.samples:
                values[sample.name, tuple(sample.labels.items())] = sample.value

    def merge(self, other: "Samples", *, takes_gauges: bool = True) -> None:
        for namespace, families in other._values.items():
            own = self._values.setdefault(namespace, {})
            for family, values in families.items():
                if takes_gauges or family.type in ("counter", "histogram"):
                    totals, combine = own.setdefault(family, {}), _combining(family)
                    for series, value in values.items():
                        totals[series] = combine(totals[series], value) if series in totals else value

    def keep_namespaces(self, names: Container[str], *, keeps_server: bool = True) -> None:
        self._values = {
            name: families
            for name, families in self._values.items()
            if (keeps_server if name is None else name in names)
        }

    def collect(self) -> Iterator[Metric]:
        by_family: dict[_Family, list[tuple[str | None, dict[_Series, float]]]] = {}
        for namespace, families in self._values.items():
            for family, values in families.items():
                by_family.setdefault(family, []).append((namespace, values))
        for family, parts in by_family.items():
            metric = Metric(*family)
            for namespace, values in parts:
                label = {"namespace": namespace} if namespace else {}
                metric.samples += [
                    Sample(name, dict(labels, **label), value) for (name, labels), value in values.items()
                ]
            yield metric


class Report(NamedTuple):
    """What one process has counted and holds, without what it reads from the database."""

    samples: Samples
    # Every namespace that the process knows to exist.
    namespaces: frozenset[str]
