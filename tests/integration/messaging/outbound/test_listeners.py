import json

import pytest
from sqlalchemy import select

from podium_engine.store.schema import outbox
from tests.support.definitions import simple, sub, wait, workflow
from tests.support.outbox import advance_in_steps
from tests.support.waiting import eventually
from tests.support.web_stub import WebStub

LISTENED = {"workflowStatusListenerEnabled": True}


@pytest.fixture
def stub():
    with WebStub() as running:
        yield running


@pytest.fixture
def listening(embed, database_url, stub):
    def start(**settings):
        podium = embed(database_url, **settings)
        podium.call("PUT", "/podium/webhooks/news", {"url": stub.url})
        return podium

    return start


def heard(podium, stub):
    eventually(lambda: podium.sql(select(outbox.c.sink)) == [])
    return [json.loads(request.body) for request in stub.requests]


def test_every_change_of_a_run_that_opted_in_is_told_in_order(listening, stub):
    podium = listening(workflow_status_sink="webhook:news")
    podium.start(workflow(wait("w")))
    run_id = podium.start(workflow(simple("a"), **LISTENED), {"order": 7}, correlationId="c")
    for method, path in ["PUT", "/pause"], ["PUT", "/pause"], ["PUT", "/resume"], ["DELETE", ""], ["POST", "/restart"]:
        podium.call(method, f"/workflow/{run_id}{path}")
    podium.fail("a")
    podium.call("POST", f"/workflow/{run_id}/retry")
    podium.complete("a")
    podium.call("POST", f"/workflow/{run_id}/rerun")

    news = heard(podium, stub)
    assert [f"{each['change']} {each['status']}" for each in news] == [
        *("STARTED RUNNING", "PAUSED PAUSED", "RESUMED RUNNING", "TERMINATED TERMINATED", "RESTARTED RUNNING"),
        *("TERMINATED FAILED", "RETRIED RUNNING", "COMPLETED COMPLETED", "RERAN RUNNING"),
    ]
    summary = {"workflowId": run_id, "correlationId": "c", "input": '{"order":7}', "failedReferenceTaskNames": "a"}
    assert summary.items() <= news[5].items()
    assert news[5]["endTime"] == "2030-03-17T17:46:40.000Z"


def test_a_definition_may_name_its_own_sink_and_a_child_reports_its_start(messaging, aws):
    child = workflow(wait("w"), name="kid", workflowStatusListenerSink=aws.sink("news"), **LISTENED)
    parent = messaging.start(workflow(sub("s", child, {"blob": "x" * 300_000})))
    news = json.loads(aws.receive("news")["Body"])
    assert (news["change"], news["parentWorkflowId"], "input" in news, news["inputSize"] > 300_000) == (
        "STARTED",
        parent,
        False,
        True,
    )


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [([], ["SCHEDULED", "IN_PROGRESS", "FAILED", "SCHEDULED", "IN_PROGRESS", "COMPLETED"]), (["FAILED"], ["FAILED"])],
)
def test_task_changes_are_told_unless_the_task_opts_out(listening, stub, wanted, expected):
    podium = listening(task_status_sink="webhook:news", task_status_filter=wanted)
    podium.start(workflow(simple("a", retryCount=1), simple("quiet", taskStatusListenerEnabled=False)))
    podium.fail("a")
    podium.complete("a")
    podium.fail("quiet")
    assert [(each["taskDefName"], each["status"]) for each in heard(podium, stub)] == [
        ("a", status) for status in expected
    ]


def test_a_listener_that_is_down_misses_nothing_across_a_restart(listening, stub, clock):
    stub.status = 503
    podium = listening(workflow_status_sink="webhook:news")
    runs = {podium.start(workflow(wait("w"), **LISTENED)) for _ in range(80)}
    eventually(lambda: podium.get("/podium/circuits")["total"])
    podium.stop()
    stub.requests.clear()
    stub.status = 200

    podium = listening()
    clock.advance(1)

    assert sorted(each["workflowId"] for each in heard(podium, stub)) == sorted(runs)


def test_a_notification_that_keeps_failing_becomes_a_dead_letter_and_can_be_replayed(listening, stub, clock):
    stub.status = 500
    podium = listening(workflow_status_sink="webhook:news")
    run_id = podium.start(workflow(wait("w"), **LISTENED))
    advance_in_steps(podium, clock, 900)
    assert podium.dead_letters() == []
    clock.advance(24 * 3600)
    [letter] = eventually(podium.dead_letters)
    assert (letter["workflowId"], letter["reason"]) == (
        run_id,
        "Could not publish to webhook:news in 17 tries. It returned 500.",
    )

    stub.requests.clear()
    stub.status = 200
    podium.call("POST", f"/podium/dead-letters/{letter['id']}/replay")

    assert (heard(podium, stub), podium.dead_letters()) == ([json.loads(letter["body"])], [])
