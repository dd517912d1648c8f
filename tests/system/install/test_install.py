"""The package as users get it: built, installed in a new environment, and run away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest

from tests.support.definitions import inline, workflow
from tests.support.processes import ROOT, ServerProcess, needs
from tests.support.waiting import size

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module", params=["wheel", "lowest", *size([pytest.param("git", marks=needs("git"))], [])])
def installed(request, tmp_path_factory):
    """The folder of an installation's programs. The git URL gives the last commit, not the working tree.

    "lowest" is the working tree with the lowest versions that it declares; `make test-lowest` runs every test on those.
    """
    folder, uv = tmp_path_factory.mktemp("installed"), Path(sys.executable).with_name("uv")
    source, versions = f"git+file://{ROOT}", ROOT / "requirements.lock"
    if request.param == "lowest":
        source, versions = ROOT.as_uri(), folder / "lowest.txt"
        lowest = ["--extra", "demo", "--extra", "otel", "--resolution", "lowest-direct", "--no-deps"]
        run(uv, "pip", "compile", ROOT / "pyproject.toml", *lowest, "--python", sys.executable, "-o", versions)
    if request.param == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
        source = next(folder.glob("*.whl")).as_uri()
    run(uv, "venv", "--python", sys.executable, folder / "venv")
    run(uv, "pip", "install", "--python", folder / "venv", "--constraint", versions, f"podium[demo,otel] @ {source}")
    return folder / "venv/bin"


def test_the_demo_completes(installed, tmp_path):
    printed = run(installed / "podium", "demo", "--once", cwd=tmp_path)
    assert "reserve_stock            FAILED" in printed
    assert "order_fulfilment is COMPLETED" in printed


def test_the_command_gives_its_help_its_completion_and_a_mistyped_flag(installed):
    assert "--strict" in run(installed / "podium", "lint", "--help")
    assert "_PODIUM_COMPLETE" in run(installed / "podium", "completion", "bash")
    mistyped = subprocess.run([installed / "podium", "lint", "--strikt"], capture_output=True, text=True)
    assert mistyped.returncode == 2 and "--strikt" in mistyped.stderr and "Traceback" not in mistyped.stderr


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


@pytest.mark.parametrize("installed", ["wheel"], indirect=True)
def test_the_example_plugin_passes_its_own_test_with_the_pytest_fixture(installed, tmp_path):
    example = shutil.copytree(ROOT / "examples/podium-sms", tmp_path / "example")
    uv, packages = Path(sys.executable).with_name("uv"), tmp_path / "packages"
    versions = ["--constraint", ROOT / "requirements.lock"]
    run(uv, "pip", "install", "--python", installed / "python", "--target", packages, *versions, example, "pytest")

    env = os.environ | {"PYTHONPATH": str(packages)}
    assert "1 passed" in run(installed / "python", "-m", "pytest", cwd=example / "tests", env=env)


@needs("npm")
def test_the_console_is_served_with_its_files(installed, tmp_path):
    flags = ["--db", f"sqlite:///{tmp_path}/podium.db"]
    server = ServerProcess(tmp_path / "server.log", flags, {}, program=installed / "podium")
    try:
        with httpx.Client(base_url=server.boot().url, trust_env=False) as client:
            files = re.findall(r'"\.(/assets/[^"]+)"', client.get("/").text)
            assert {Path(file).suffix for file in files} >= {".js", ".css"}
            assert {client.get(file).status_code for file in files} == {200}
    finally:
        server.kill()


@pytest.mark.parametrize("npm", [None, "#!/bin/sh\nexit 1\n"], ids=["absent", "failing"])
def test_a_wheel_is_built_without_a_working_npm(npm, tmp_path):
    source, programs = tmp_path / "source", tmp_path / "bin"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "tests", "node_modules", "console", "__pycache__")
    )
    programs.mkdir()
    if npm:
        (programs / "npm").write_text(npm)
        (programs / "npm").chmod(0o755)
    command = [Path(sys.executable).with_name("uv"), "build", "--wheel", "--python", sys.executable, source]
    assert "without building the console" in run(*command, env=os.environ | {"PATH": str(programs)})
    names = zipfile.ZipFile(next(source.glob("dist/*.whl"))).namelist()
    assert "podium_api/app.py" in names and "podium_api/console/index.html" not in names
