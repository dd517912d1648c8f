"""What the overview and an explanation read among many runs, shown by their plans and not by their time."""

import pytest

from podium_engine.features.overview import queries as overview_queries
from podium_engine.features.trends import service as trends
from tests.integration.search.test_cost import (
    RUNS,
    crowded,  # noqa: F401
    work_of,  # noqa: F401
)
from tests.support.definitions import fork, simple, task, workflow

pytestmark = pytest.mark.scaled


def test_neither_reads_the_runs_that_have_ended(crowded, work_of, monkeypatch):  # noqa: F811
    monkeypatch.setattr(overview_queries, "FAILURE_SAMPLE", 10)
    crowded._clock.advance(3600)
    while crowded.on_loop(trends.record(crowded.engine.database)) < 1:
        pass
    run = crowded.start(workflow(fork([simple("a")], [task("HUMAN", "b")])))

    found, work = work_of("/podium/overview", window="week")
    assert (found["totals"]["started"], found["totals"]["failed"]) == (RUNS + 2, RUNS // 500)
    assert work < RUNS / 5
    found, work = work_of(f"/podium/workflows/{run}/explain")
    assert len(found["reasons"]) == 2
    assert work < 1000
    crowded.call("POST", f"/tasks/{run}/b/COMPLETED", {})
    found, work = work_of("/podium/human-tasks", decided=True, workflowType="flow")
    assert found["totalHits"] == 1
    assert work < 1000
