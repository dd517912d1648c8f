"""Quotas refuse the API's starts, and never work that Podium has accepted."""

from functools import partial

import pytest

from podium_engine.features.quotas import queries
from tests.support.definitions import simple, sub, workflow
from tests.support.namespaces import InNamespace
from tests.support.waiting import at_once, eventually

FLOW = workflow(simple("work", retryCount=0))
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def namespace():
    """Create the namespace `team`, or with `create=False` only return a client of it."""
    clients = []

    def client(server, create=True, **settings):
        clients.append(team := InNamespace(server, "team"))
        if create:
            server.call("POST", "/podium/namespaces", {"name": "team", **settings})
            team.register(FLOW)
        return team

    yield client
    for each in clients:
        each.close()


def start(team, **fields):
    return team.http.post("/workflow", json={"name": "flow", **fields})


def assert_refused(response, quota, retry_after="1"):
    assert (response.status_code, response.headers.get("Retry-After")) == (429, retry_after), response.text
    assert f"quota {quota}" in response.json()["message"]


@on_sqlite
def test_every_route_that_opens_a_run_is_refused_but_a_repeat_is_not(podium, namespace):
    team = namespace(podium, quotas={"openRuns": 1})
    failed = team.start("flow")
    team.fail("work")
    keyed = {"idempotencyKey": "order-1", "idempotencyStrategy": "RETURN_EXISTING"}
    running = team.start("flow", **keyed)
    yearly = {"name": "yearly", "cronExpression": "0 0 0 1 1 *", "startWorkflowRequest": {"name": "flow"}}
    team.call("POST", "/scheduler/schedules", yearly)

    assert_refused(start(team), "openRuns")
    for path in (
        "/workflow/flow",
        "/workflow/execute/flow/1",
        "/podium/schedules/yearly/run",
        *(f"/workflow/{failed}/{action}" for action in ("retry", "restart", "rerun")),
    ):
        assert_refused(team.http.post(path, json={} if path.startswith("/workflow") else None), "openRuns")
    assert team.start("flow", **keyed) == running

    team.complete("work")
    team.call("POST", f"/workflow/{failed}/retry")
    assert team.status(failed) == "RUNNING"


def test_open_runs_hold_under_concurrent_starts_on_two_servers(pair, namespace):
    teams = [namespace(pair[0], quotas={"openRuns": 5}), namespace(pair[1], create=False)]

    responses = at_once(*(partial(start, teams[number % 2]) for number in range(24)))

    assert sorted(each.status_code for each in responses) == [200] * 5 + [429] * 19
    assert pair[1].get("/podium/namespaces/team")["usage"]["openRuns"] == 5


@on_sqlite
def test_starts_are_limited_to_the_rate_and_a_change_applies_at_once(podium, namespace, clock):
    team = namespace(podium, quotas={"startsPerSecond": 3})
    assert [start(team).status_code for _ in range(3)] == [200] * 3
    assert_refused(start(team), "startsPerSecond")
    clock.now += 700
    assert [start(team).status_code for _ in range(3)] == [200, 200, 429]

    podium.call("PUT", "/podium/namespaces/team", {"quotas": {"startsPerSecond": "0.01"}})
    clock.now += 1000
    assert start(team).status_code == 200
    assert_refused(start(team), "startsPerSecond", "100")

    podium.call("PUT", "/podium/namespaces/team", {"quotas": {"startsPerSecond": 2}})
    assert start(team).status_code == 200
    assert podium.http.put("/podium/namespaces/team", json={"quotas": {"openRuns": -1}}).status_code == 400


@on_sqlite
def test_children_schedules_and_messages_start_past_the_quotas(podium, namespace, clock):
    team = namespace(podium, quotas={"openRuns": 1, "startsPerSecond": 0.001})
    action = {"action": "start_workflow", "start_workflow": {"name": "flow"}}
    team.call("POST", "/event", {"name": "h", "event": "conductor:parent:tell", "active": True, "actions": [action]})
    minutely = {"name": "minutely", "cronExpression": "0 * * * * *", "startWorkflowRequest": {"name": "flow"}}
    team.call("POST", "/scheduler/schedules", minutely)
    tell = {"name": "tell", "taskReferenceName": "tell", "type": "EVENT", "sink": "conductor"}

    team.start(workflow(tell, sub("child", FLOW), name="parent"))
    clock.now += 30_000

    eventually(lambda: podium.get("/podium/namespaces/team")["usage"]["openRuns"] == 4)


def test_stored_bytes_count_rows_and_blobs_and_fall_when_runs_are_removed(embed, database_url, namespace, monkeypatch):
    monkeypatch.setattr(queries, "ROWS_PER_PAGE", 2)
    podium = embed(database_url, blob_threshold_kib=64)
    team = namespace(podium, quotas={"storedBytes": 250_000})

    def stored():
        return podium.get("/podium/namespaces/team")["usage"]["storedBytes"]

    team.start("flow", {"text": "x" * 150_000})
    assert 150_000 < stored() < 170_000
    runs = [team.start("flow", {"text": "y" * 1000}) for _ in range(3)]
    runs.append(team.start(workflow(simple("work", {"text": "${workflow.input.text}"})), {"text": "z" * 50_000}))
    assert 250_000 < stored() < 290_000
    assert_refused(start(team), "storedBytes", "10")

    for run_id in runs:
        team.call("DELETE", f"/workflow/{run_id}")
        team.call("DELETE", f"/workflow/{run_id}/remove", archiveWorkflow=False)
    assert stored() < 170_000
    assert start(team).status_code == 200


@on_sqlite
def test_a_namespace_has_its_own_retention(embed, database_url, namespace, clock, monkeypatch):
    monkeypatch.setattr("podium_engine.features.retention.service.PAUSE_SECONDS", 0.01)
    podium = embed(database_url)
    team = namespace(podium)
    podium.register(FLOW)
    ended = {}
    for api in podium, team:
        ended[api] = api.start("flow")
        api.complete("work")
    clock.now += 2 * 86_400_000

    podium.call("PUT", "/podium/namespaces/team", {"retention": {"runsDays": 1}})

    eventually(lambda: team.http.get(f"/workflow/{ended[team]}").status_code == 404)
    assert podium.status(ended[podium]) == "COMPLETED"
