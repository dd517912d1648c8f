"""The metric of the tokens that this server's calls have used."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from podium_engine.features.tokens.meter import TokenMeter


class TokenMetrics(Collector):
    def __init__(self, meter: TokenMeter) -> None:
        self._meter = meter

    def collect(self) -> Iterator[Metric]:
        family = CounterMetricFamily("podium_tokens", "Tokens that calls used.", labels=["provider", "model", "kind"])
        for labels, count in self._meter.counts.items():
            family.add_metric(labels, count)
        yield family
