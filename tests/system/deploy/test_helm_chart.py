"""Helm renders the chart, and what the pods ask of Podium is checked against Podium."""

import json
import os
import shutil
import subprocess
import tomllib
from functools import cache

import pytest
import yaml

from tests.support.processes import ROOT
from tests.system.deploy.image import DOCKERFILE, parse, settings_in_image

CHART = ROOT / "deploy/helm/podium"

pytestmark = pytest.mark.skipif(
    not shutil.which("helm") and not os.getenv("CI"), reason="Needs helm, such as conda-forge's kubernetes-helm."
)


def helm_template(release="podium", **values):
    command = ["helm", "template", release, CHART, "--values", "-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def render(release="podium", **values):
    rendered = helm_template(release, **values)
    assert rendered.returncode == 0, rendered.stderr
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(rendered.stdout) if each}


by_default = cache(render)


def pods(objects):
    templates = (each["spec"]["template"] for (kind, _), each in objects.items() if kind in ("Deployment", "Job"))
    return {pod["metadata"]["labels"]["app.kubernetes.io/component"]: pod for pod in templates}


def container(pod):
    [only] = pod["spec"]["containers"]
    return only


def variables(pod):
    return {each["name"]: each["value"] for each in container(pod)["env"] if "value" in each}


def test_the_chart_passes_helms_lint():
    lint = subprocess.run(["helm", "lint", "--strict", CHART], capture_output=True, text=True)

    assert lint.returncode == 0, lint.stdout


@pytest.mark.parametrize("role", ["api", "decider"])
def test_a_server_has_authentication_on_and_answers_its_probes_without_a_key(embed, postgres_url, role):
    pod = pods(by_default())[role]
    settings = settings_in_image(container(pod)["args"], variables(pod))
    assert (settings.role, settings.auth_enabled, settings.migrate_at_start) == (role, True, False)
    assert container(pod)["ports"] == [{"name": "http", "containerPort": settings.port}]

    server = embed(postgres_url, role=role, auth_enabled=True)
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        url = server.url + container(pod)[probe]["httpGet"]["path"]
        assert server.http.get(url, headers={"Host": "10.0.0.7:8080"}).json() == {"status": "UP"}


def test_every_pod_fits_the_image_and_needs_the_database():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert pods(by_default()).keys() == {"api", "decider", "migrate"}
    for pod in pods(by_default()).values():
        parse(container(pod)["args"])
        assert container(pod)["image"] == f"podium:{version}"
        assert "command" not in container(pod), "It would replace the image's init."
        assert pod["spec"]["enableServiceLinks"] is False
        assert f"\nUSER {pod['spec']['securityContext']['runAsUser']}\n" in DOCKERFILE
        required = {"name": "PODIUM_DB", "valueFrom": {"secretKeyRef": {"name": "podium", "key": "PODIUM_DB"}}}
        assert required in container(pod)["env"]


def test_the_migration_runs_first_and_uses_nothing_that_the_chart_creates():
    job = by_default()["Job", "podium-migrate"]

    assert job["metadata"]["annotations"]["helm.sh/hook"] == "pre-install,pre-upgrade"
    assert container(job["spec"]["template"])["args"] == ["db", "upgrade"]
    assert "serviceAccountName" not in job["spec"]["template"]["spec"]


def test_a_service_sends_requests_only_to_the_api_servers_of_its_own_release():
    other = render("billing", ingress={"host": "flows.example.com"})
    selector = other["Service", "billing-podium"]["spec"]["selector"]

    every_pod = [*pods(by_default()).values(), *pods(other).values()]
    assert [pod for pod in every_pod if selector.items() <= pod["metadata"]["labels"].items()] == [pods(other)["api"]]
    assert not other.keys() & by_default().keys()
    [rule] = other["Ingress", "billing-podium"]["spec"]["rules"]
    assert rule["http"]["paths"][0]["backend"]["service"]["name"] == "billing-podium"


def test_a_setting_reaches_every_pod_as_it_was_written():
    given = {"NUMBER": 10_000_000, "FLAG": False, "TEXT": 'a: "b"\n{{ c }} $(HOME)'}

    for pod in pods(render(settings=given)).values():
        found = {name: variables(pod)[name] for name in given}
        assert found == {"NUMBER": "10000000", "FLAG": "false", "TEXT": 'a: "b"\n{{ c }} $$(HOME)'}


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"api": {"replica": 3}}, "replica"),
        ({"settings": {"PODIUM_DB": "postgresql://db/podium"}}, "Put PODIUM_DB in the Secret podium"),
        ({"settings": {"PODIUM_PORT": 9000}}, "Remove PODIUM_PORT"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, cause):
    rendered = helm_template(**values)

    assert rendered.returncode == 1
    assert cause in rendered.stderr
