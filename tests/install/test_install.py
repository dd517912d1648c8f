"""The package as users get it: built, installed in a new environment, and run away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.definitions import inline, workflow
from tests.support.processes import ROOT, ServerProcess, needs

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module", params=["wheel", pytest.param("git", marks=needs("git"))])
def installed(request, tmp_path_factory):
    """The folder of an installation's programs. The git URL gives the last commit, not the working tree."""
    folder, uv = tmp_path_factory.mktemp("installed"), Path(sys.executable).with_name("uv")
    source = f"git+file://{ROOT}"
    if request.param == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
        source = next(folder.glob("*.whl")).as_uri()
    run(uv, "venv", "--python", sys.executable, folder / "venv")
    pinned = ["--constraint", ROOT / "requirements.lock"]
    run(uv, "pip", "install", "--compile-bytecode", "--python", folder / "venv", *pinned, f"podium[demo] @ {source}")
    return folder / "venv/bin"


def test_the_demo_completes(installed, tmp_path):
    printed = run(installed / "podium", "demo", "--once", cwd=tmp_path)
    assert "reserve_stock            FAILED" in printed
    assert "order_fulfilment is COMPLETED" in printed


def test_a_server_on_postgres_fulfils_the_order_and_runs_scripts(installed, postgres_url, aws, tmp_path):
    variables = {"PODIUM_SQS_ENABLED": "true", "PODIUM_SQS_QUEUE_PREFIX": aws.prefix}
    server = ServerProcess(tmp_path / "server.log", ["--db", postgres_url], variables, program=installed / "podium")
    try:
        env = os.environ | {"CONDUCTOR_SERVER_URL": f"{server.boot().url}/api"}
        printed = run(installed / "python", "-m", "podium_api.workflows", "order_fulfilment", cwd=tmp_path, env=env)
        assert "order_fulfilment is COMPLETED" in printed
        assert server.wait_for(server.start(workflow(inline("calc", "6 * 7"))))["output"] == {"result": 42}
    finally:
        server.kill()
