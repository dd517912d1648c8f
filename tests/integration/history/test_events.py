"""What a run's history says, and how it is read."""

import json
from pathlib import Path

import pytest

from podium_engine.features.history import causes, queries, service
from podium_engine.model import commands, events, recovery
from podium_engine.store import history as stored_history
from tests.integration.access.helpers import make_key, signed_in
from tests.support.definitions import fan_out, for_each, loop, simple, sub, switch, task, wait, workflow
from tests.support.history import disagreements, history, lines, of_type


@pytest.fixture
def server(shared_podium):
    return shared_podium


def test_each_transition_has_its_time_task_worker_cause_and_reason(podium, clock):
    began = clock.now
    run_id = podium.start(workflow(simple("a")))
    clock.advance(1)
    attempt = podium.take("a", workerid="w1")
    clock.advance(1)
    podium.fail(attempt, "declined", workerId="w1")
    run_reason = podium.run(run_id)["reasonForIncompletion"]
    podium.call("POST", f"/workflow/{run_id}/retry")

    found, first = history(podium, run_id), attempt["taskId"]
    second = podium.task(run_id, "a")["taskId"]
    assert [(e["time"] - began, e["type"], e["taskId"], e["workerId"], e["cause"], e["reason"]) for e in found] == [
        (0, "workflow.started", None, None, "start", None),
        (0, "task.scheduled", first, None, "start", None),
        (1000, "task.claimed", first, "w1", "poll", None),
        (2000, "task.ended", first, "w1", "result", "declined"),
        (2000, "workflow.ended", None, None, "result", run_reason),
        (2000, "workflow.retried", None, None, "retry", None),
        (2000, "task.scheduled", second, None, "retry", None),
    ]
    assert {each["actor"] for each in found} == {None}
    assert disagreements(podium.run(run_id), found) == []


def test_the_caller_is_named_in_the_runs_below_too(embed, database_url):
    server = embed(database_url, auth_enabled=True)
    ada, ann, bob = (
        signed_in(server, make_key(server, *each))
        for each in (("admin", "ada"), ("operator", "ann"), ("operator", "bob"))
    )
    run_id = ada.start(workflow(sub("s", workflow(wait("w"), name="kid"))))
    child_id = ada.task(run_id, "s")["subWorkflowId"]
    ann.call("DELETE", f"/workflow/{run_id}", reason="wrong order")
    bob.call("POST", f"/podium/workflows/{run_id}/retry", {})

    def acts(each):
        return [(e["type"], e["cause"], e["actor"]) for e in history(ada, each) if not e["taskId"]]

    started, retried = ("workflow.started", "start", "ada"), ("workflow.retried", "retry", "bob")
    assert acts(run_id) == [started, ("workflow.ended", "terminate", "ann"), retried]
    assert acts(child_id) == [started, ("workflow.ended", "parent", "ann"), retried]
    assert of_type(history(ada, run_id), "workflow.ended")[0]["reason"] == "wrong order"
    for client in (ada, ann, bob):
        client.close()


def test_a_restart_keeps_the_attempts_with_their_payloads_and_logs(server):
    definition = workflow(simple("refund", {"cents": 500}), simple("notify"), outputParameters={"done": True})
    run_id = server.start(definition)
    refund = server.take("refund")
    server.complete(refund, {"receipt": "r-1"}, logs=[{"log": "paid"}])
    server.complete("notify")
    before = history(server, run_id)
    server.call("POST", f"/workflow/{run_id}/restart")

    after = history(server, run_id)
    assert after[: len(before)] == before
    discarded, [restarted] = of_type(after, "task.discarded")[0], of_type(after, "workflow.restarted")
    assert (discarded["taskId"], discarded["status"], discarded["cause"]) == (refund["taskId"], "COMPLETED", "restart")
    assert (discarded["input"], discarded["output"]) == ({"cents": 500}, {"receipt": "r-1"})
    assert [line["log"] for line in discarded["logs"]] == ["paid"]
    assert restarted["output"] == {"done": True}
    assert disagreements(server.run(run_id), after) == []


@pytest.mark.parametrize("padding", ["", "x" * 20_000])
def test_a_rerun_keeps_the_inputs_that_it_corrects(server, padding):
    name = f"ship_{len(padding)}"
    definition = workflow(task("SET_VARIABLE", "set", {"n": 1}), simple(name, {"to": "${workflow.input.to}"}))
    run_id = server.start(definition, {"to": "Oslo", "padding": padding})
    attempt = server.take(name)
    server.fail(attempt)
    correction = {"reRunFromTaskId": attempt["taskId"], "taskInput": {"to": "Rome"}, "workflowInput": {"to": "Bern"}}
    server.call("POST", f"/workflow/{run_id}/rerun", correction)

    found = history(server, run_id)
    [discarded], [reran] = of_type(found, "task.discarded"), of_type(found, "workflow.reran")
    assert (discarded["input"], discarded["reason"]) == ({"to": "Oslo"}, "it broke")
    assert (reran["input"], reran["variables"]) == ({"to": "Oslo", "padding": padding}, {"n": 1})


def test_an_upgrade_keeps_the_input_that_it_replaces(server):
    server.register(*(workflow(wait("w"), name="upgraded", version=version) for version in (1, 2)))
    run_id = server.start("upgraded", {"n": 1}, version=1)
    server.call("POST", f"/workflow/{run_id}/upgrade", {"version": 2, "workflowInput": {"n": 2}})
    [changed] = of_type(history(server, run_id), "workflow.changed")
    assert (changed["cause"], changed["workflowVersion"], changed["input"]) == ("upgrade", 2, {"n": 1})


def test_a_reopened_task_keeps_its_output_and_a_replaced_child_can_be_found(server):
    run_id = server.start(workflow(sub("s", workflow(simple("inner"), name="kid", outputParameters={"n": 7}))))
    server.complete("inner")
    first = server.task(run_id, "s")
    server.call("POST", f"/workflow/{run_id}/rerun", {"reRunFromTaskId": first["taskId"]})

    found = history(server, run_id)
    assert [each["output"] for each in of_type(found, "task.reopened")] == [first["outputData"]]
    children = [each["subWorkflowId"] for each in of_type(found, "task.started")]
    assert children == [first["subWorkflowId"], server.task(run_id, "s")["subWorkflowId"]]
    assert lines(history(server, children[0]))[-1] == "run ended COMPLETED"


def test_keep_last_n_keeps_the_iterations_that_it_drops(server):
    run_id = server.start(workflow(loop(3, simple("lap", {"i": "${loop.output.iteration}"}), keepLastN=1)))
    for number in (1, 2, 3):
        server.complete("lap", {"n": number}, logs=[{"log": f"lap {number}"}])
    found = history(server, run_id)
    assert [(e["cause"], e["input"], e["output"], e["logs"][0]["log"]) for e in of_type(found, "task.discarded")] == [
        ("keepLastN", {"i": number}, {"n": number}, f"lap {number}") for number in (1, 2)
    ]
    assert disagreements(server.wait_for(run_id), found) == []


def test_the_items_of_a_restarted_for_each_are_kept(server):
    body = switch("${each.output.loopItem}", {"none": [task("NOOP", "n")]})
    run_id = server.start(workflow(for_each(list(range(120)), body)))
    server.wait_for(run_id)
    server.call("POST", f"/workflow/{run_id}/restart")
    run, found = server.wait_for(run_id), history(server, run_id)
    kept = [e["output"]["selectedCase"] for e in of_type(found, "task.discarded") if e["taskType"] == "SWITCH"]
    assert sorted(map(int, kept)) == list(range(120))
    assert disagreements(run, found) == []


def test_pages_of_any_size_give_the_same_events(server, monkeypatch):
    monkeypatch.setattr(stored_history, "EVENTS_PER_ROW", 4)
    monkeypatch.setattr(queries, "ROWS_AT_ONCE", 2)
    run_id = server.start(workflow(fan_out([{}] * 6, forkTaskName="paged")))
    server.call("DELETE", f"/workflow/{run_id}")
    whole, path = history(server, run_id), f"/podium/workflows/{run_id}/history"
    assert disagreements(server.run(run_id), whole) == []
    assert all(history(server, run_id, size) == whole for size in (1, 3, len(whole)))
    assert server.get(path, size=len(whole))["nextStart"] is None
    assert server.get(path, start=5, size=2)["events"] == whole[5:7]
    assert server.get(path, start=1, size=2, newestFirst=True)["events"] == whole[::-1][1:3]
    assert history(server, run_id, 3, newestFirst=True) == whole[::-1]

    monkeypatch.setattr(service, "MAX_PAGE_BYTES", 1)
    assert server.get(path)["events"] == whole[:1]
    assert history(server, run_id) == whole


def test_a_bad_start_and_an_unknown_run_are_refused(server):
    run_id = server.start(workflow(wait("w")))
    for start in ("x", "-1", "10001", "1-2-3", f"{10**20}-0"):
        answer = server.http.get(f"/podium/workflows/{run_id}/history", params={"start": start})
        assert answer.status_code == 400 and "nextStart" in answer.text
    for unknown in ("nothing", run_id[:-12] + "0" * 12):
        assert server.http.get(f"/podium/workflows/{unknown}/history").status_code == 404


def test_values_that_only_discarded_attempts_had_are_masked_by_a_later_definition(server):
    server.register(workflow(simple("pay"), name="masked_later"))
    run_id = server.start("masked_later")
    attempt = server.take("pay")
    logs = [{"log": "sent 4111-2222"}]
    server.report(attempt, "FAILED", {"card": "4111-2222"}, reasonForIncompletion="4111-2222 refused", logs=logs)
    assert "4111-2222" in json.dumps(history(server, run_id))
    server.register(workflow(simple("pay"), name="masked_later", version=2, maskedFields=["card"]))
    server.call("POST", f"/workflow/{run_id}/restart", useLatestDefinitions=True)

    found = history(server, run_id, size=1)
    assert "4111" not in json.dumps(found) + server.http.get(f"/tasks/{attempt['taskId']}/log").text
    [discarded] = of_type(found, "task.discarded")
    assert (discarded["output"], discarded["reason"]) == ({"card": "***"}, "*** refused")
    assert discarded["logs"][0]["log"] == "sent ***"


def test_a_secret_stays_a_reference(server):
    server.http.put("/secrets/bank", content="hunter2-hunter2").raise_for_status()
    run_id = server.start(workflow(simple("sign", {"token": "${workflow.secrets.bank}"})))
    attempt = server.take("sign")
    server.report(attempt, "FAILED", attempt["inputData"], reasonForIncompletion="bad hunter2-hunter2")
    shown = server.task(run_id, "sign")
    server.call("POST", f"/workflow/{run_id}/restart")

    found = history(server, run_id)
    [discarded] = of_type(found, "task.discarded")
    assert (discarded["input"], discarded["output"]) == (shown["inputData"], shown["outputData"])
    assert "hunter2" not in json.dumps(found)


def test_each_cause_names_something_that_exists_and_is_in_the_manual():
    manual = (Path(__file__).parents[3] / "docs/reference/history.md").read_text()
    assert [word for word in (*causes.STORED_CAUSES, causes.OTHER_REQUEST) if f"| `{word}` |" not in manual] == []
    constants = [value for value in vars(events).values() if isinstance(value, str)]
    known = {*vars(commands), *vars(recovery), *constants, causes.NOT_RECORDED}
    assert {name for names in causes.STORED_CAUSES.values() for name in names} - known == set()


@pytest.mark.parametrize("operation", ["retry", "restart"])
def test_a_later_definition_masks_the_copies_that_only_the_earlier_one_made(server, operation):
    name = f"copies_{operation}"
    server.register(workflow(simple(name, {"number": "${workflow.input.card}"}), name=name))
    run_id = server.start(name, {"card": "4111-3333"})
    server.fail(name)
    server.register(workflow(wait("w"), name=name, version=2, maskedFields=["card"]))
    server.call("POST", f"/podium/workflows/{run_id}/{operation}", {"latestDefinition": True})
    [discarded] = of_type(history(server, run_id), "task.discarded")
    assert discarded["input"] == {"number": "***"}


def test_an_automatic_retry_is_not_scheduled_with_the_reason_of_the_failure(server):
    run_id = server.start(workflow(simple("twice", retryCount=1)))
    server.fail("twice")
    assert [each["reason"] for each in of_type(history(server, run_id), "task.scheduled")] == [None, None]
