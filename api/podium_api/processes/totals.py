"""The metrics of all of a server's processes, added up.

Every scrape is answered from the reports that are kept here, and a dead child's last counts stay in the sum. So no
counter goes back.
"""

from collections.abc import Hashable

from prometheus_client import ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from podium_api.telemetry.samples import Report, Samples


class ServerTotals:
    def __init__(self) -> None:
        self.replacements = 0
        self._reports: dict[Hashable, Report] = {}
        self._of_dead_children = Samples()
        self._own_process = ProcessCollector(registry=None)

    def update(self, child: Hashable, report: Report) -> None:
        self._reports[child] = report
        # Otherwise a namespace that is removed and made again would start with its old counts.
        self._of_dead_children.keep_namespaces({name for each in self._reports.values() for name in each.namespaces})

    def retire(self, child: Hashable) -> None:
        if report := self._reports.pop(child, None):
            self._of_dead_children.merge(report.samples, takes_gauges=False)

    def samples(self, serving: int) -> Samples:
        total = Samples()
        for report in self._reports.values():
            total.merge(report.samples)
        total.merge(self._of_dead_children)
        own = Samples()
        own.add(self._own_process.collect())
        own.add(
            [
                GaugeMetricFamily("podium_processes", "The server's processes that are serving.", serving),
                CounterMetricFamily("podium_processes_replaced", "Processes that replaced one.", self.replacements),
            ]
        )
        total.merge(own)
        return total
