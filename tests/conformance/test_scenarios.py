"""The scenarios, inside a namespace on each database."""

import re

import httpx
import pytest

from tests.conformance.runner import TEAM_ENVIRONMENT, load_scenarios, run_scenario
from tests.support.processes import ROOT, ServerProcess

SCENARIOS = load_scenarios()


@pytest.fixture(scope="module")
def server(shared_database_url, tmp_path_factory):
    log_path = tmp_path_factory.mktemp("conformance") / "server.log"
    process = ServerProcess(log_path, ["--db", shared_database_url], TEAM_ENVIRONMENT)
    try:
        created = httpx.post(f"{process.boot().url}/api/podium/namespaces", json={"name": "team"}, timeout=60)
        created.raise_for_status()
        yield process
    finally:
        process.kill()
    assert "ERROR" not in process.log, process.log


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_scenario(server, scenario):
    run_scenario(scenario, f"{server.url}/ns/team/api")


def test_the_compatibility_page_lists_exactly_the_marked_differences():
    page = (ROOT / "docs/compatibility.md").read_text()
    listed = set(re.findall(r"^\| `([a-z]+(?:-[a-z]+)+)` \|", page, re.MULTILINE))
    assert listed == {scenario.differs for scenario in SCENARIOS if scenario.differs}
