"""No container is run here. What the files and their manual ask of Podium is checked against Podium."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib

import httpx
import pytest
import yaml
from typer.testing import CliRunner

from podium_api.settings import Settings
from podium_cli.main import app
from tests.support.processes import ROOT
from tests.system.deploy.image import DOCKERFILE, parse, settings_in_image

COMPOSE = (ROOT / "deploy/compose.yaml").read_text()
CHART = "\n".join(path.read_text() for path in sorted(ROOT.glob("deploy/helm/**/*.*")))
GUIDES = ("deploy", "back-up", "upgrade", "failover", "pgbouncer", "alerts")
MANUAL = "\n".join((ROOT / f"docs/how-to/{name}.md").read_text() for name in GUIDES)

SERVICES = [service for service in yaml.safe_load(COMPOSE)["services"].values() if "build" in service]


@pytest.mark.parametrize("text", [DOCKERFILE, COMPOSE, CHART, MANUAL], ids=["image", "compose", "chart", "manual"])
def test_every_variable_is_a_setting(text):
    # The task types read this one themselves, since `podium lint` needs it too.
    named = set(re.findall(r"PODIUM_(\w+)", text)) - {"WORKER_TASK_TYPES"}
    assert named and named <= {name.upper() for name in Settings.model_fields}


def test_every_command_and_flag_is_real():
    in_manual = re.findall(r"(?:`|exec api |-- )podium ((?:db|keys|serve)\b[^`\n]*)", MANUAL)
    assert len(in_manual) >= 5
    for arguments in (json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[1]), *map(shlex.split, in_manual)):
        parse(arguments)


def test_the_image_starts_podium_under_an_init_that_no_service_replaces():
    init, *_, program = json.loads(re.search(r"^ENTRYPOINT (.*)", DOCKERFILE, re.MULTILINE)[1])
    assert (init, program) == ("tini", "podium")
    assert re.search(r"apt-get install [^&]*\btini\b", DOCKERFILE)
    assert not any("entrypoint" in service for service in SERVICES)


def test_each_service_accepts_its_settings_and_has_authentication_on():
    servers = [settings_in_image(service["command"], service["environment"]) for service in SERVICES]

    assert [(each.role, each.auth_enabled, each.host, each.port) for each in servers] == [
        (role, True, "0.0.0.0", 8080) for role in ("api", "decider")
    ]


def test_the_health_check_passes_without_a_key_until_the_server_stops(embed, tmp_path):
    server = embed(f"sqlite:///{tmp_path}/podium.db", auth_enabled=True)
    _, *check = json.loads(re.search(r"^HEALTHCHECK .* CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
    variables = os.environ | {"PODIUM_PORT": str(httpx.URL(server.url).port)}
    assert subprocess.run([sys.executable, *check], env=variables).returncode == 0
    server.server.monitoring.probes.is_stopping = True
    assert subprocess.run([sys.executable, *check], env=variables).returncode == 1


def test_the_build_context_has_all_that_the_wheel_is_made_of():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = settings["tool"]["hatch"]["build"]["targets"]["wheel"]
    sources = [*wheel["packages"], *wheel["force-include"], settings["project"]["readme"], "requirements.lock"]
    let_in = set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert {source.partition("/")[0] for source in sources} | {"pyproject.toml"} <= let_in
    extras = re.search(r"^ARG EXTRAS=(.*)", DOCKERFILE, re.MULTILINE)[1].split(",")
    assert set(extras) <= settings["project"]["optional-dependencies"].keys()


def test_every_alert_has_its_entry_in_the_manual():
    groups = yaml.safe_load((ROOT / "deploy/alerts.yaml").read_text())["groups"]
    alerts = {rule["alert"] for group in groups for rule in group["rules"]}
    assert alerts == set(re.findall(r"^### (Podium\w+)\n\n[^#]", MANUAL, re.MULTILINE))


def test_the_commands_that_the_alerts_send_an_operator_to_work(embed, tmp_path):
    podium = embed(f"sqlite:///{tmp_path}/podium.db")
    commands = re.findall(r"`podium ([^`]+)`", MANUAL.partition("## Alerts")[2])
    assert len(commands) >= 5
    for command in commands:
        result = CliRunner().invoke(app, [*command.split(), "--url", podium.url])
        assert "No such workflow" in result.stderr if "RUN" in command.split() else result.exit_code == 0, command
