from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sqlalchemy import text

from podium_engine.bootstrap import namespaces as serving
from podium_engine.model.namespaces.settings import NamespaceSettings
from tests.integration.access.helpers import make_key, signed_in
from tests.support.namespaces import InNamespace, create_namespace
from tests.support.waiting import eventually

FLOW = {"name": "order", "tasks": [{"name": "charge", "taskReferenceName": "charge", "type": "SIMPLE"}]}
PATH = "/podium/namespaces"


@pytest.fixture(autouse=True)
def short_copy(monkeypatch):
    monkeypatch.setattr(serving, "COPY_SECONDS", 0.1)


def stored(server):
    """Return the schemas of namespaces, or everything beside the SQLite file that is theirs."""
    if file := server.engine.database.file:
        return [each.name for each in file.parent.glob("podium.*_*")]
    return [name for (name,) in server.sql(text("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'podium\\_%'"))]


def upload(team, run_id):
    file = team.call("POST", "/files", {"workflowId": run_id, "fileName": "a.txt"}).json()
    assert team.http.put(file["uploadUrl"], content=b"content").is_success
    return file["uploadUrl"]


def test_a_namespace_is_separate_and_a_later_one_of_its_name_starts_empty(podium):
    with create_namespace(podium, "team-a") as team, ThreadPoolExecutor() as pool:
        team.register(FLOW)
        run_id = team.start("order")
        url = upload(team, run_id)
        assert url.startswith(f"{podium.url}/ns/team-a/api/files/content/")
        assert podium.http.put(url.replace("/ns/team-a", ""), content=b"x").status_code == 403
        assert podium.get("/metadata/workflow") == [] and podium.poll("charge") is None
        assert podium.http.get(f"/workflow/{run_id}").status_code == 404
        assert [each["action"] for each in podium.get("/podium/audit")["results"]] == [f"POST /api{PATH}"]
        blobs = Path(podium.server.namespaces.serving["team-a"].blobs.url)
        assert any(blobs.iterdir()) and stored(podium)

        refused = podium.http.delete(f"{PATH}/team-a")
        assert refused.status_code == 409 and "open runs" in refused.text
        waiting = pool.submit(team.http.get, "/tasks/poll/batch/other", params={"timeout": 5000})
        eventually(lambda: podium.server.namespaces.serving["team-a"].requests.count)
        podium.call("DELETE", f"{PATH}/team-a", force=True)
        assert waiting.result(timeout=10).json() == []
        assert team.http.get("/metadata/workflow").status_code == 404
        assert not blobs.exists() and stored(podium) == []

        podium.call("POST", PATH, {"name": "team-a"})
        assert team.get("/metadata/workflow") == []
        assert team.http.put(url, content=b"x").status_code == 403
        podium.call("DELETE", f"{PATH}/team-a")
    assert [each["name"] for each in podium.get(PATH)] == ["default"]


def test_two_servers_agree_at_once_on_what_exists(pair):
    with ThreadPoolExecutor() as pool, InNamespace(pair[1], "team") as there:
        answers = pool.map(lambda server: server.http.post(PATH, json={"name": "team"}), pair)
        assert sorted(each.status_code for each in answers) == [200, 409]
        there.register(FLOW)
        with InNamespace(pair[0], "team") as here:
            polled = pool.submit(here.poll, "charge", timeout=5000)
            there.start("order")
            here.complete(polled.result() or "charge")
        assert len(stored(pair[0])) == 1

        pair[0].call("DELETE", f"{PATH}/team")
        assert there.http.get("/metadata/workflow").status_code == 404
        assert "team" not in pair[1].server.namespaces.serving


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_work_that_a_server_left_half_done_is_finished(podium, clock):
    registry = podium.server.namespaces.registry
    podium.on_loop(registry.add("unmade", NamespaceSettings()))
    for name, state in (("closed", "closing"), ("removed", "removing")):
        podium.call("POST", PATH, {"name": name})
        podium.on_loop(registry.change_state(podium.on_loop(registry.read(name)), state))
    statuses = [podium.http.get(f"{podium.url}/ns/{name}/api/version") for name in ("unmade", "closed", "removed")]
    assert [each.status_code for each in statuses] == [503, 503, 404]
    assert "being removed" in podium.http.post(PATH, json={"name": "removed"}).text

    clock.advance(31)
    ready = [("default", "ready"), ("closed", "ready"), ("unmade", "ready")]
    eventually(lambda: [(each["name"], each["state"]) for each in podium.get(PATH)] == ready)
    assert podium.http.get(f"{podium.url}/ns/unmade/api/metadata/workflow").json() == []
    assert not any("removed" in name for name in stored(podium))


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_bad_requests_are_refused_and_settings_are_replaced(podium):
    for name in ("", "Team", "1st", "a" * 41, "a.b", "a\n", "../a"):
        assert podium.http.post(PATH, json={"name": name}).status_code == 400
    assert podium.http.post(PATH, json={"name": "default"}).status_code == 409
    assert podium.http.post(PATH, json={"name": "a", "brokers": {"read": ["orders"]}}).status_code == 400
    assert podium.http.delete(f"{PATH}/default", params={"force": True}).status_code == 409
    for name in ("absent", "a%00"):
        assert {podium.http.request(each, f"{PATH}/{name}").status_code for each in ("GET", "PUT", "DELETE")} == {404}

    created = podium.call("POST", PATH, {"name": "a", "description": "first"})
    changed = created.json() | {"description": "second"}
    condition = {"If-Match": created.headers["ETag"]}
    assert podium.http.put(f"{PATH}/a", json=changed, headers=condition).json() == changed
    assert podium.http.put(f"{PATH}/a", json={}, headers=condition).status_code == 412
    assert podium.http.put(f"{PATH}/a", json={"name": "b"}).status_code == 400
    assert podium.http.get(f"{podium.url}/ns/a").headers["location"] == "./a/"
    assert podium.http.get(f"{podium.url}/ns/a/").status_code == 200
    assert "'/ns/a/openapi.json'" in podium.http.get(f"{podium.url}/ns/a/docs").text
    shown = podium.http.get(f"{podium.url}/ns/default/api{PATH}/a").json()
    assert shown.pop("usage")["openRuns"] == 0 and shown == changed


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_key_learns_nothing_of_other_namespaces_and_does_not_outlast_its_own(embed, database_url):
    server = embed(database_url, auth_enabled=True, dapr_http_port=1)
    admin = signed_in(server, make_key(server, "admin"))
    for name in ("mine", "theirs"):
        admin.call("POST", PATH, {"name": name})
    limited = signed_in(server, make_key(server, "admin", "limited", namespaces=["mine", "other"]))

    def answers(client, name):
        requests = [("GET", "/api/version"), ("GET", "/"), ("GET", "/health"), ("GET", "/dapr/subscribe")]
        requests += [("POST", "/api/podium/webhooks/x"), ("GET", "/api/files/content/a/b"), ("POST", "/api/token")]
        found = [client.http.request(method, f"{server.url}/ns/{name}{path}") for method, path in requests]
        return [(each.status_code, each.text.replace(name, "")) for each in found]

    for client in (server, limited):
        assert answers(client, "theirs") == answers(client, "absent")
    with InNamespace(limited, "mine") as mine:
        assert [each["name"] for each in mine.get(PATH)] == ["mine"] and "storage" not in mine.get(f"{PATH}/mine")
        assert mine.http.get(f"{PATH}/theirs").status_code == 404
        assert mine.http.put(f"{PATH}/mine", json={"brokers": {"read": ["*"]}}).status_code == 403
        assert mine.http.delete(f"{PATH}/theirs").status_code == 403

        admin.call("DELETE", f"{PATH}/mine")
        admin.call("POST", PATH, {"name": "mine"})
        assert mine.http.get("/metadata/workflow").status_code == 403
