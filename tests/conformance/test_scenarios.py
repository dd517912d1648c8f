import re

import pytest

from tests.conformance.runner import SERVER_ENVIRONMENT, load_scenarios, run_scenario
from tests.support.processes import ROOT, ServerProcess

SCENARIOS = load_scenarios()


@pytest.fixture(scope="module")
def server(shared_database_url, tmp_path_factory):
    log_path = tmp_path_factory.mktemp("conformance") / "server.log"
    process = ServerProcess(log_path, ["--db", shared_database_url], SERVER_ENVIRONMENT)
    try:
        yield process.boot()
    finally:
        process.kill()
    assert "ERROR" not in process.log, process.log


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_scenario(server, scenario):
    run_scenario(scenario, f"{server.url}/api")


def test_the_compatibility_page_lists_exactly_the_marked_differences():
    page = (ROOT / "docs/compatibility.md").read_text()
    listed = set(re.findall(r"^\| `([a-z]+(?:-[a-z]+)+)` \|", page, re.MULTILINE))
    assert listed == {scenario.differs for scenario in SCENARIOS if scenario.differs}
