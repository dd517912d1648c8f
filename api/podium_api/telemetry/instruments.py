"""Counters and histograms for the hot path.

Only the event loop updates them, so they skip the client library's locks and checks, which would be a twentieth of the
cost of a task.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString


class FastCounter(Collector):
    def __init__(self, name: str, text: str, *labels: str) -> None:
        self._name, self._text, self._labels = name, text, labels
        # The counts, by the values of the labels.
        self.counts: Counter[tuple[object, ...]] = Counter()

    def collect(self) -> Iterator[Metric]:
        family = CounterMetricFamily(self._name, self._text, labels=self._labels)
        for values, count in self.counts.items():
            family.add_metric(list(map(str, values)), count)
        yield family


class FastHistogram(Collector):
    def __init__(self, name: str, text: str, bounds: Sequence[float]) -> None:
        self._name, self._text, self._bounds = name, text, [*bounds, float("inf")]
        self._counts = [0] * len(self._bounds)
        self._sum = 0.0

    @property
    def is_empty(self) -> bool:
        return not any(self._counts)

    def observe(self, *values: float) -> None:
        self._sum += sum(values)
        for value in values:
            self._counts[bisect_left(self._bounds, value)] += 1

    def collect(self) -> Iterator[Metric]:
        buckets = list(zip(map(floatToGoString, self._bounds), accumulate(self._counts), strict=True))
        yield HistogramMetricFamily(self._name, self._text, buckets=buckets, sum_value=self._sum)
