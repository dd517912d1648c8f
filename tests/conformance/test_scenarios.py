import contextlib
import re

import pytest

from tests.conformance.runner import SERVER_ENVIRONMENT, load_scenarios, run_scenario
from tests.support.processes import ROOT, ServerProcess

SCENARIOS = load_scenarios()


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("conformance")
    with contextlib.ExitStack() as stack:
        url = f"sqlite:///{folder}/podium.db"
        if request.param == "postgres":
            url = stack.enter_context(request.getfixturevalue("cluster").database())
        process = ServerProcess(folder / "server.log", ["--db", url], SERVER_ENVIRONMENT)
        stack.callback(process.kill)
        yield process.start()
        assert "ERROR" not in process.log, process.log


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_scenario(server, scenario):
    run_scenario(scenario, f"{server.url}/api")


def test_the_compatibility_page_lists_exactly_the_marked_differences():
    page = (ROOT / "docs/compatibility.md").read_text()
    listed = set(re.findall(r"^\| `([a-z]+(?:-[a-z]+)+)` \|", page, re.MULTILINE))
    assert listed == {scenario.differs for scenario in SCENARIOS if scenario.differs}
