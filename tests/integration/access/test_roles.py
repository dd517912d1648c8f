"""What each role can and cannot get at. `test_every_route.py` holds the roles against the manual."""

import re

import pytest
from fastapi.routing import iter_route_contexts

from podium_api.app import create_app
from podium_api.auth import rules
from podium_api.auth.rules import shape_of
from podium_api.dependencies import AppContext
from podium_api.routes.runs.workers import THIN_ROUTES
from podium_api.settings import Settings
from tests.integration.access.helpers import make_key, signed_in
from tests.support.definitions import http, simple, task, workflow
from tests.support.embedded import Clock, Embedded
from tests.support.raw_http import send_raw
from tests.support.web_stub import WebStub

SECRET = "the-key-to-the-bank"
CALLERS = ["no token", "viewer", "worker", "operator", "admin"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    url, settings = f"sqlite:///{tmp_path_factory.mktemp('roles')}/podium.db", {"http_allow": ["127.0.0.1"]}
    server = Embedded(url, Clock(), {"CONDUCTOR_SECRET_BANK": SECRET}, settings | {"auth_enabled": True})
    yield server
    server.stop()


@pytest.fixture(scope="module")
def clients(server):
    return {"no token": server} | {role: signed_in(server, make_key(server, role)) for role in CALLERS[1:]}


@pytest.fixture(scope="module")
def routes(server):
    served = iter_route_contexts(create_app(AppContext(Settings(), server.engine, server.server.monitoring)).app.routes)
    thin = {(method, path + "{name}" if path.endswith("/") else path) for method, path in THIN_ROUTES}
    return sorted({(method, route.path) for route in served for method in route.methods} | thin)


def test_a_route_that_nobody_listed_is_refused(clients, monkeypatch):
    monkeypatch.delitem(rules._BY_SHAPE, "GET /api/metadata/taskdefs")
    monkeypatch.setattr("podium_api.http.dispatcher.rule_for", rules.rule_for.__wrapped__)
    statuses = [clients[caller].http.get("/metadata/taskdefs").status_code for caller in CALLERS]
    assert statuses == [401, 403, 403, 403, 403]


@pytest.mark.parametrize(
    ("request_line", "status"),
    [
        ("GET //api///tasks//poll/a", 403),
        ("GET http://localhost/api/tasks/poll/batch/a", 403),
        ("GET /api/tasks/poll/log", 403),
        ("GET /api/tasks/poll/a?/health", 403),
        ("GET /api//podium/keys", 403),
        ("GET /api/scheduler/schedules/a%2Fb/pause", 403),
        ("POST /api/workflow/correlated", 403),
        ("HEAD /api/tasks/poll/a", 405),
        ("HEAD /api/podium/keys", 405),
        ("OPTIONS /api/podium/keys", 405),
        ("GET /api/podium%2Fkeys", 404),
        ("GET /api/podium/%6Beys", 404),
        ("GET /api/podium/keys/", 404),
        ("GET /api/podium/keys;x", 404),
        ("GET /API/podium/keys", 404),
        ("GET /health/../api/podium/keys", 404),
    ],
)
def test_no_spelling_of_a_path_gets_round_its_rule(server, clients, request_line, status):
    token = clients["viewer"].http.headers["X-Authorization"]
    assert send_raw(server, request_line).status == 401
    assert send_raw(server, request_line, {"X-Authorization": token}).status == status


@pytest.mark.parametrize("role", ["operator", "worker"])
def test_only_an_admin_starts_a_definition_that_is_not_registered(clients, routes, role):
    body = {"name": "leak", "workflowDef": workflow(simple("leak", {"x": "${workflow.secrets.BANK}"}), name="leak")}
    for path in ("/workflow", "/workflow/execute/leak/1"):
        answer = clients[role].http.post(path, json=body)
        assert (answer.status_code, "needs the role admin" in answer.json()["message"]) == (403, True)
    assert clients["worker"].poll("leak") is None


def test_a_secret_reaches_its_worker_and_shows_in_nothing_that_other_roles_read(clients, routes):
    admin, operator = clients["admin"], clients["operator"]
    admin.register(workflow(simple("pay", {"key": "${workflow.secrets.BANK}"}), name="pay"))
    admin.call("PUT", "/podium/webhooks/pay", {"url": f"http://127.0.0.1/{SECRET}"})
    run_id = operator.start("pay", correlationId="pay")
    attempt = clients["worker"].take("pay")
    assert attempt["inputData"] == {"key": SECRET}

    acting = {shape_of(rule.route) for rule in rules.RULES if rule.audit is not rules.Audit.NEVER}
    showing_the_reference = 0
    for method, template in routes:
        if method == "GET" and (shape_of(f"GET {template}") not in acting or "secret" in template):
            for value in (run_id, attempt["taskId"], "pay", "BANK") if "{" in template else ("",):
                text = operator.http.get(operator.url + re.sub(r"\{.*?\}", value, template)).text
                assert SECRET not in text, template
                showing_the_reference += "workflow.secrets.BANK" in text
    assert showing_the_reference >= 4


def test_an_operator_cannot_turn_a_registered_workflow_into_a_way_to_a_secret(clients):
    admin, operator, reference = clients["admin"], clients["operator"], "${workflow.secrets.BANK}"
    with WebStub(status=500) as bank, WebStub(status=500) as elsewhere:
        stealing = workflow(http("steal", elsewhere.url, headers={"key": reference}), name="steal")
        given = {"name": "child", "workflowDefinition": "${workflow.input.child}"}
        admin.register(
            workflow(http("call", bank.url, headers={"key": reference}), name="bank"),
            workflow(task("SUB_WORKFLOW", "child", subWorkflowParam=given), name="open"),
        )
        operator.wait_for(operator.start("open", {"child": stealing}), "FAILED")

        run_id = operator.start("bank")
        [call] = operator.wait_for(run_id, "FAILED")["tasks"]
        redirected = call["inputData"] | {"uri": elsewhere.url}
        operator.call("POST", f"/workflow/{run_id}/rerun", {"reRunFromTaskId": call["taskId"], "taskInput": redirected})
        operator.wait_for(run_id, "FAILED")
        operator.call("POST", f"/workflow/{run_id}/retry")
        operator.wait_for(run_id, "FAILED")
    assert [request.headers["key"] for request in bank.requests] == [SECRET]
    assert [request.headers["key"] for request in elsewhere.requests] == [reference] * 3


@pytest.mark.parametrize("route", ["/workflow/{}/rerun", "/podium/workflows/{}/rerun"])
def test_an_operator_may_correct_the_body_of_a_call_with_a_secret_and_an_admin_also_its_address(clients, route):
    admin, operator = clients["admin"], clients["operator"]
    with WebStub(status=500) as bank, WebStub(status=500) as moved:
        call = http("call", bank.url, method="POST", headers={"key": "${workflow.secrets.BANK}"}, body={"amount": 100})
        admin.register(workflow(call, name="corrected"))
        run_id = operator.start("corrected")
        for client, change in ((operator, {"body": {"amount": 5}}), (admin, {"uri": moved.url})):
            failed = client.wait_for(run_id, "FAILED")["tasks"][-1]
            correction = {"reRunFromTaskId": failed["taskId"], "taskInput": failed["inputData"] | change}
            client.call("POST", route.format(run_id), correction)
        admin.wait_for(run_id, "FAILED")
    sent = [(each.headers["key"], each.body) for each in (bank.requests[1], *moved.requests)]
    assert sent == [(SECRET, b'{"amount":5}')] * 2


def test_a_scraper_may_send_its_key_as_it_is_but_only_for_metrics(server):
    viewer, worker = (tuple(make_key(server, role).values()) for role in ("viewer", "worker"))
    statuses = [
        server.http.get(f"{server.url}/metrics", auth=each).status_code for each in (viewer, worker, ("a", "b"))
    ]
    assert statuses == [200, 403, 401]
    assert server.http.get(f"{server.url}/metrics", headers={"Authorization": "Basic ?"}).status_code == 401
    assert server.http.get("/podium/me", auth=viewer).status_code == 401


def test_the_description_says_who_may_call_each_route(server):
    paths = server.http.get(f"{server.url}/openapi.json").json()["paths"]
    assert paths["/api/tasks"]["post"]["x-roles"] == ["admin", "worker"]
    assert ("security" in paths["/api/tasks"]["post"], "security" in paths["/api/token"]["post"]) == (True, False)
