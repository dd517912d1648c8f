"""A key that only a later definition masks is masked in all that the run and its tree already hold."""

import json

import pytest

from tests.integration.retention.helpers import archived, remove
from tests.support import bulk
from tests.support.definitions import for_each, simple, sub, wait, workflow
from tests.support.history import history, of_type

CARD, CODE = "4111-3333", "x9z"
MOVES = ["retry", "rerun", "restart", "upgrade"]
MASKS = {"maskedFields": ["card", "code"]}


@pytest.fixture
def name(request):
    return request.node.name.replace("[", "_").replace("]", "")


def move(server, run_id, how):
    if how == "upgrade":
        server.call("POST", f"/workflow/{run_id}/upgrade", {})
        return
    if server.status(run_id) == "RUNNING":
        server.call("DELETE", f"/workflow/{run_id}")
    server.call("POST", f"/podium/workflows/{run_id}/{how}", {"latestDefinition": True})


def leaks(server, *run_ids):
    shown = [each for run_id in run_ids for each in (server.run(run_id), *history(server, run_id))]
    return [each for each in shown if CARD in json.dumps(each) or CODE in json.dumps(each)]


@pytest.mark.parametrize("how", MOVES)
def test_the_copies_of_every_earlier_definition_are_masked_and_stay_so(shared_podium, name, how):
    server = shared_podium
    copying = simple(name, {"number": "${workflow.input.card}", "digits": "${workflow.input.code}", "shop": "Tea room"})
    server.register(workflow(copying, name=name))
    run_id = server.start(name, {"card": CARD, "code": CODE})
    server.report(server.take(name), "FAILED", {"echo": f"/pay/{CARD}"}, reasonForIncompletion=f"{CODE} is wrong")
    server.register(workflow(wait("w"), name=name, version=2))
    move(server, run_id, "restart")
    assert leaks(server, run_id)

    for version, fields in ((3, {}), (4, MASKS), (5, {})):
        server.register(workflow(wait("w"), name=name, version=version, **fields))
        move(server, run_id, how)
        assert version == 3 or leaks(server, run_id) == []
    first = of_type(history(server, run_id), "task.discarded")[0]
    assert first["input"] == {"number": "***", "digits": "***", "shop": "Tea room"}
    assert (first["output"], first["reason"]) == ({"echo": "***"}, "*** is wrong")


@pytest.mark.parametrize("how", MOVES)
def test_finished_tasks_and_children_are_masked_even_if_they_were_discarded(shared_podium, name, how, monkeypatch):
    monkeypatch.setattr("podium_engine.store.history.EVENTS_PER_ROW", 1)
    server = shared_podium
    inner = workflow(simple(name, {"digits": "${workflow.input.pin}"}), name="inner")
    child = workflow(sub("inner", inner, {"pin": "${workflow.input.short}"}), name="child")
    steps = (
        for_each([1, 2], simple("item", {"card": "${workflow.input.card}"}, name=name)),
        sub("child", child, {"short": "${workflow.input.code}"}),
        wait("w"),
    )
    server.register(workflow(*steps, name=name))
    run_id, below = server.start(name, {"card": CARD, "code": CODE}), []
    for restarts in (True, False):
        for _ in range(2):
            server.complete(name, {"echo": CARD})
        server.complete(last := server.take(name))
        below += last["workflowInstanceId"], server.wait_for(run_id, "w IN_PROGRESS")["tasks"][-2]["subWorkflowId"]
        if restarts:
            move(server, run_id, "restart")

    server.register(workflow(*steps, name=name, version=2, **MASKS))
    move(server, run_id, how)
    assert leaks(server, run_id, *below) == []


def test_a_parent_masks_what_its_childs_corrected_definition_does(shared_podium, name):
    server, child = shared_podium, f"{name}_child"
    server.register(workflow(simple(name), name=child), workflow(sub("child", child), name=name))
    run_id = server.start(name)
    server.complete(name, {"code": CODE})
    child_id = server.wait_for(run_id)["tasks"][0]["subWorkflowId"]
    server.register(workflow(simple(name), name=child, version=2, **MASKS))
    move(server, child_id, "restart")
    assert leaks(server, run_id, child_id) == []


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_refusal_a_bulk_result_and_the_archive_are_masked(embed, database_url, tmp_path):
    server = embed(database_url, archive_url=str(tmp_path / "archive"))
    server.register(workflow(simple("pay"), name="child"), workflow(simple("first"), sub("child", "child")))
    run_id = server.start("flow", {"card": workflow(wait("w"), name="child", timeoutPolicy=CARD)})
    server.complete("first", {"echo": CARD})
    server.fail("pay")
    from_data = sub("child", "child")
    from_data["subWorkflowParam"]["workflowDefinition"] = "${workflow.input.card}"
    server.register(workflow(simple("first"), from_data, version=2, **MASKS))

    asked = {"latestDefinition": True, "dryRun": True}
    refusal = server.http.post(f"/podium/workflows/{run_id}/retry", json=asked).text
    result = bulk.results(server, bulk.create(server, "retry", "workflowType=flow", latestDefinition=True))[run_id]
    assert "value '***'" in refusal and "value '***'" in result["detail"]

    move(server, run_id, "restart")
    server.call("DELETE", f"/workflow/{run_id}")
    remove(server, run_id).raise_for_status()
    assert CARD not in json.dumps([refusal, result, *archived(tmp_path / "archive")])
