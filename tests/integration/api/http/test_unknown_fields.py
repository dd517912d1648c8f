"""Podium's own routes refuse what they do not know. Conductor's go on ignoring it."""

import re

from fastapi.routing import iter_route_contexts

from podium_api.app import _routes
from tests.integration.schedules.helpers import on_one_database
from tests.support.definitions import simple, workflow

pytestmark = on_one_database


def refusals(response):
    assert response.status_code == 400, response.text
    return {each["path"]: each["message"] for each in response.json()["validationErrors"]}


def test_a_misspelt_field_is_named_and_nothing_is_stored(podium):
    body = {"uri": "http://127.0.0.1:1/", "signingSecret": "whsec_" + "a" * 32}
    found = refusals(podium.http.put("/podium/webhooks/out", json=body))
    assert found.keys() == {"uri", "signingSecret"}
    assert "Did you mean 'url'?" in found["uri"]
    assert "secret" in found["signingSecret"]
    assert podium.get("/podium/webhooks") == []


def test_a_purge_that_is_not_understood_purges_nothing(podium):
    run_id = podium.start(workflow(simple("pay")))
    assert "Did you mean 'domain'?" in refusals(podium.http.delete("/podium/queues/pay?domian=eu"))["domian"]
    assert "It takes domain, reason." in refusals(podium.http.delete("/podium/queues/pay?x=1"))["x"]
    assert "dryRun" in refusals(podium.http.delete("/podium/queues/pay?dryRun"))
    assert "domain" in refusals(podium.http.request("DELETE", "/podium/queues/pay", json={"domain": "eu"}))
    assert refusals(podium.http.request("DELETE", "/podium/queues/pay", json=["eu"]))
    assert podium.records(run_id) == ["pay SCHEDULED"]
    assert podium.call("DELETE", "/podium/queues/pay", {}, domain="").json() == {"purged": 1}


def test_every_own_route_refuses_an_unknown_parameter(podium):
    own = [route for route in iter_route_contexts(_routes(True)) if route.path.startswith("/api/podium/")]
    assert len(own) > 20
    # A sign-on provider may add parameters of its own to its redirect.
    for route in (each for each in own if each.path != "/api/podium/oidc/callback"):
        path = re.sub(r"\{\w+\}", "x", route.path.removeprefix("/api"))
        for method in route.methods:
            assert "surprise" in refusals(podium.http.request(method, f"{path}?surprise=1", json={})), route.path


def test_parameters_that_routes_share_are_known(podium):
    assert podium.get("/podium/run-counts", query="version=1", freeText="*", topLevelOnly=True)["total"] == 0


def test_a_definition_that_is_validated_gets_findings_for_its_unknown_fields(podium):
    answer = podium.call("POST", "/podium/task-definitions/validate", {"name": "pay", "retryCont": 1}).json()
    assert "misspelt-field" in [each["code"] for each in answer["findings"]]


def test_conductors_routes_ignore_what_they_do_not_know(podium):
    podium.call("POST", "/workflow", {"workflowDef": workflow(simple("pay")), "surprise": 1}, surprise=1)
    assert podium.get("/tasks/queue/size", taskType="pay", surprise=1) == 1
