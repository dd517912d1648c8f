"""The scenarios, inside a namespace on a Citus worker."""

import httpx
import pytest

from tests.conformance.runner import TEAM_ENVIRONMENT, load_scenarios, run_scenario
from tests.support.processes import ServerProcess


@pytest.fixture(scope="module")
def api_url(citus, tmp_path_factory):
    with citus.database() as url:
        process = ServerProcess(tmp_path_factory.mktemp("conformance") / "server.log", ["--db", url], TEAM_ENVIRONMENT)
        try:
            root = process.boot().url
            created = httpx.post(f"{root}/api/podium/namespaces", json={"name": "team"}, timeout=60)
            created.raise_for_status()
            yield f"{root}/ns/team/api"
        finally:
            process.kill()
    assert "ERROR" not in process.log, process.log


@pytest.mark.parametrize("scenario", load_scenarios(), ids=lambda scenario: scenario.name)
def test_scenario(api_url, scenario):
    run_scenario(scenario, api_url)
