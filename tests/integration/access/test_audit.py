import functools
import json

import pytest

from podium_engine.features.access import queries as access_queries
from podium_engine.model.errors import Unavailable
from tests.integration.access.helpers import make_key, signed_in
from tests.support.definitions import simple, wait, workflow
from tests.support.waiting import at_once


@pytest.fixture
def server(embed, tmp_path):
    return embed(f"sqlite:///{tmp_path}/podium.db")


def trail(client, *fields, **filters):
    """Oldest first."""
    entries = client.get("/podium/audit", **filters)["results"]
    return [tuple(each.get(field) for field in fields) for each in reversed(entries)]


def test_it_tells_who_changed_a_definition_or_acted_on_a_run_and_holds_no_payload(embed, database_url, clock):
    server = embed(database_url, auth_enabled=True)
    keys = {
        name: make_key(server, role, name) for name, role in (("ada", "admin"), ("oz", "operator"), ("w", "worker"))
    }
    admin, operator, worker = (signed_in(server, key) for key in keys.values())
    admin.register(workflow(simple("a", {"card": "private"}), wait("w")), workflow(wait("w"), name="a b/c"))
    admin.call("PUT", "/podium/webhooks/a%2Fb", {"scheme": "github", "secret": "private-private-private"})
    first, second = (operator.start("flow", {"card": "private"}) for _ in range(2))
    worker.complete("a", {"card": "private"})
    clock.advance(60)
    worker.call("POST", f"/tasks/{first}/w/COMPLETED", {"name": "private"})
    worker.http.delete(f"/workflow/{second}")
    operator.http.put(f"/workflow/{second}/resume")
    operator.call("POST", "/workflow/bulk/terminate", [first, second], reason="private")
    operator.run(first)

    assert trail(admin, "target", actionContains="BULK/term") == [(first,), (second,)]
    assert trail(admin, actionContains="%") == trail(admin, actionContains="\0") == []
    assert trail(admin, "actor", "action", "target", "status") == [
        ("ada", "PUT /api/metadata/workflow", "flow", 200),
        ("ada", "PUT /api/metadata/workflow", "a b/c", 200),
        ("ada", "PUT /api/podium/webhooks/{name}", "a/b", 200),
        ("w", "POST /api/tasks/{id}/{ref}/{status}", first, 200),
        ("w", "DELETE /api/workflow/{id}", second, 403),
        ("oz", "PUT /api/workflow/{id}/resume", second, 409),
        ("oz", "POST /api/workflow/bulk/terminate", first, 200),
        ("oz", "POST /api/workflow/bulk/terminate", second, 200),
    ]
    assert "private" not in json.dumps(admin.get("/podium/audit"))
    assert trail(admin, "role", "address", "path", "createTime", target=first, keyId=keys["w"]["keyId"]) == [
        ("worker", "127.0.0.1", f"/api/tasks/{first}/w/COMPLETED", clock.now)
    ]
    for filters, count in (
        ({"actor": "oz"}, 3),
        ({"action": "PUT /api/metadata/workflow"}, 2),
        ({"since": clock.now}, 5),
        ({"until": clock.now}, 3),
        ({"target": "\0"}, 0),
        ({"keyId": "no id"}, 0),
    ):
        assert admin.get("/podium/audit", **filters)["totalHits"] == count
    assert trail(admin, "status", start=2, size=2) == [(403,), (409,)]


def test_a_start_is_traced_by_its_run_or_else_by_the_log(embed, tmp_path):
    server = embed(f"sqlite:///{tmp_path}/podium.db", auth_enabled=True)
    admin, shop = (
        signed_in(server, make_key(server, "admin", "ada")),
        signed_in(server, make_key(server, "worker", "shop")),
    )
    admin.register(workflow(wait("w")))
    runs = [
        shop.start("flow"),
        shop.call("POST", "/workflow/flow").text,
        shop.call("POST", "/workflow/execute/flow/1", {}).json()["workflowId"],
        shop.start("flow", createdBy="a customer"),
        admin.start(workflow(wait("w"), name="inline")),
    ]
    assert [admin.run(run_id)["createdBy"] for run_id in runs] == ["shop", "shop", "shop", "a customer", "ada"]
    assert trail(admin, "actor", "target", "status")[1:] == [("shop", "flow", 200), ("ada", "inline", 200)]


def test_without_authentication_the_actor_is_anonymous_and_odd_names_are_stored(podium):
    assert podium.http.delete("/metadata/taskdefs/a%00" + "b" * 3000).status_code == 404
    assert trail(podium, "actor", "keyId", "address", "target") == [
        ("anonymous", None, "127.0.0.1", "a\ufffd" + "b" * 253)
    ]


def test_an_action_that_cannot_be_recorded_does_not_happen(server, monkeypatch):
    async def failing(_connection, _entries):
        raise Unavailable("The database failed.")

    runs = [server.start(workflow(wait("w"))) for _ in range(8)]
    with monkeypatch.context() as outage:
        outage.setattr(access_queries, "put_entries", failing)
        answers = at_once(*(functools.partial(server.http.delete, f"/workflow/{run_id}") for run_id in runs))
    assert {(answer.status_code, answer.headers["Retry-After"]) for answer in answers} == {(503, "1")}
    assert {server.status(run_id) for run_id in runs} == {"RUNNING"}

    at_once(*(functools.partial(server.call, "DELETE", f"/workflow/{run_id}") for run_id in runs))
    assert sorted(trail(server, "target", "status")) == [(run_id, 200) for run_id in sorted(runs)]


def test_an_action_keeps_its_entry_when_nothing_can_be_written_after_it(server, monkeypatch):
    put_entries = access_queries.put_entries

    async def failing_afterwards(connection, entries):
        if entries[0].status:
            raise Unavailable("The database failed.")
        await put_entries(connection, entries)

    run_id = server.start(workflow(wait("w")))
    monkeypatch.setattr(access_queries, "put_entries", failing_afterwards)
    server.call("DELETE", f"/workflow/{run_id}")
    assert (server.status(run_id), trail(server, "target", "status")) == ("TERMINATED", [(run_id, None)])
