"""The notifications that events become."""

import json

import pytest

from podium_engine.model.messages import Listeners
from tests.support.definitions import loop, simple, task
from tests.support.operators import try_catch

LISTENED = {"workflowStatusListenerEnabled": True}


def bodies(decider):
    return [json.loads(each.payload)["body"] for each in decider.outbox]


def received(decider):
    return [f"{each.get('change') or each['referenceTaskName']} {each['status']}" for each in bodies(decider)]


def test_one_sink_gets_the_changes_of_a_run_and_its_tasks_in_order(decider):
    decider.listeners = Listeners("webhook:all", "webhook:all")
    decider.start(simple("a"), **LISTENED)
    decider.complete("a")
    assert received(decider) == [
        "STARTED RUNNING",
        "a SCHEDULED",
        "a IN_PROGRESS",
        "a COMPLETED",
        "COMPLETED COMPLETED",
    ]


def test_a_task_is_reported_with_its_last_status_in_a_decision(decider):
    decider.listeners = Listeners(task_sink="webhook:tasks")
    decider.start(task("NOOP", "n"), simple("a", fields={"optional": True}))
    decider.fail("a")
    assert received(decider) == ["n COMPLETED", "a SCHEDULED", "a IN_PROGRESS", "a COMPLETED_WITH_ERRORS"]


def test_a_task_is_reported_though_its_decision_also_forgets_its_iteration(decider):
    decider.listeners = Listeners(task_sink="webhook:tasks", task_statuses=frozenset({"COMPLETED"}))
    decider.start(loop(2, simple("a"), keepLastN=1), loop(2, task("NOOP", "n"), keepLastN=1, ref="again"))
    decider.complete("a", "a")
    assert [each.split()[0] for each in received(decider)] == ["a__1", "a__2", "loop", "n__1", "n__2", "again"]


def test_a_run_is_reported_as_it_was_at_each_event(decider):
    decider.listeners = Listeners("webhook:runs")
    decider.start(task("NOOP", "n"), outputParameters={"x": 1}, **LISTENED)
    assert len(decider.decisions) == 1
    assert [(each["status"], each["output"]) for each in bodies(decider)] == [
        ("RUNNING", "{}"),
        ("COMPLETED", '{"x":1}'),
    ]


def test_a_run_with_a_finally_list_is_reported_only_when_it_has_ended(decider):
    decider.listeners = Listeners("webhook:runs")
    decider.start(try_catch([simple("a")], last=[simple("undo")]), **LISTENED).terminate()
    assert received(decider) == ["STARTED RUNNING"]
    decider.complete("undo")
    assert received(decider)[1:] == ["TERMINATED TERMINATED"]


def test_a_quarantine_is_reported_as_a_pause(decider, monkeypatch):
    decider.listeners = Listeners("webhook:runs")
    monkeypatch.setattr("podium_engine.decider.flow.map_step", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        decider.start(simple("a"), **LISTENED)
    assert received(decider) == ["STARTED RUNNING", "PAUSED PAUSED"]


def test_a_task_is_reported_with_the_payloads_that_the_decision_left_unchanged(decider):
    decider.listeners = Listeners(task_sink="webhook:tasks")
    decider.start(simple("a", {"card": "4111111111111111", "item": "teapot"}), maskedFields=["card"])
    decider.fail("a", reason="4111111111111111 is declined")
    ended = bodies(decider)[-1]
    assert ended["reasonForIncompletion"] == "*** is declined"
    assert (json.loads(ended["input"]), ended["output"]) == ({"card": "***", "item": "teapot"}, "{}")
