"""A secret that an operator types into a reason, a comment or a query is neither stored nor shown."""

import logging

import pytest

from tests.support import bulk
from tests.support.definitions import simple, task, workflow
from tests.support.stored import tables_holding

KEY = "A" * 43 + "="
VALUE = "zq7Xk2-hunter2"
TYPED, SHOWN = f"{VALUE} has leaked", "[redacted] has leaked"
SCHEDULE = {"name": "tick", "cronExpression": "0 0 0 1 1 *", "startWorkflowRequest": {"name": "flow"}}


@pytest.fixture
def podium(embed, database_url):
    podium = embed(database_url, secret_keys=[KEY])
    podium.http.put("/secrets/TOKEN", content=VALUE).raise_for_status()
    podium.register(workflow(simple("work")))
    return podium


def test_no_table_log_or_answer_holds_a_secret_from_a_reason_or_a_comment(podium, caplog):
    caplog.set_level(logging.DEBUG, "podium_engine")
    caplog.set_level(logging.DEBUG, "podium_api")
    start = {"action": "start_workflow", "start_workflow": {"name": "flow"}}
    podium.call("POST", "/event", {"name": "on_order", "event": "conductor:shop", "active": True, "actions": [start]})
    podium.call("POST", "/scheduler/schedules", SCHEDULE)
    ended = alone, listed, tree, by_job, _purged = [podium.start("flow") for _ in range(5)]
    podium.call("DELETE", f"/workflow/{alone}", reason=TYPED)
    podium.call("POST", "/workflow/bulk/terminate", [listed], reason=TYPED)
    podium.call("POST", f"/podium/workflows/{tree}/terminate-tree", {"reason": TYPED})
    job = bulk.ended(podium, bulk.create(podium, "terminate", f"workflowId={by_job}", reason=TYPED))
    podium.call("DELETE", "/podium/queues/work", reason=TYPED)
    review = podium.start(workflow(task("HUMAN", "review"), simple("next", {"c": "${review.output._answer.comment}"})))
    asked = f"/podium/human-tasks/{podium.task(review, 'review')['taskId']}"
    podium.call("POST", f"{asked}/answer", {"output": {}, "comment": TYPED})
    held = podium.start("flow")
    filed = SCHEDULE | {"name": "filed", "paused": True, "pausedReason": TYPED}
    applied = [{"kind": "schedule", "name": "filed", "definition": filed}]
    podium.call("POST", "/podium/definitions/apply", applied)
    assert podium.call("POST", "/podium/definitions/compare", applied).json()[0]["action"] == "unchanged"

    answers = [
        job,
        podium.call("PUT", "/podium/queues/work/pause", {"reason": TYPED}).json(),
        podium.call("PUT", "/podium/handlers/on_order/pause", reason=TYPED).json(),
        podium.call("PUT", "/scheduler/schedules/tick/pause", reason=TYPED) and podium.get("/scheduler/schedules/tick"),
        podium.call("POST", "/scheduler/schedules", SCHEDULE | {"name": "tock", "pausedReason": TYPED}).json(),
        podium.http.post(f"{asked}/answer", json={"output": {}}).json(),
        podium.get("/scheduler/schedules/filed"),
        *map(podium.get, [asked, bulk.JOBS, "/podium/overview", f"/podium/workflows/{held}/explain"]),
        *map(podium.run, [*ended, review]),
    ]
    assert [each for each in answers if SHOWN not in str(each) or VALUE in str(each)] == []
    assert tables_holding(podium, VALUE) == []
    assert VALUE not in "".join(record.getMessage() for record in caplog.records if "podium" in record.name)
    assert podium.take("next")["inputData"] == {"c": TYPED}


def test_a_bulk_jobs_query_is_shown_without_its_secret_and_still_selects_by_it(podium, monkeypatch):
    monkeypatch.setattr("podium_engine.features.bulk.selection.SELECTED_PER_SLICE", 2)
    wanted = [podium.start("flow", correlationId=VALUE) for _ in range(3)]
    podium.start("flow", correlationId="[redacted]")
    ask = {"idempotencyKey": "once", "reason": "." * 9995 + " abcd"}
    podium.http.put("/secrets/SHORT", content="abcd").raise_for_status()
    job_id = bulk.create(podium, "terminate", f"correlationId={VALUE}", **ask)
    podium.http.put("/secrets/TOKEN", content="another value").raise_for_status()

    assert bulk.outcomes(podium, job_id) == dict.fromkeys(wanted, "APPLIED")
    assert bulk.ended(podium, job_id)["request"]["query"] == "correlationId=[redacted]"
    assert bulk.create(podium, "terminate", f"correlationId={VALUE}", **ask) == job_id
    assert "bulk_jobs" not in tables_holding(podium, VALUE)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_pause_does_not_tell_whether_a_guess_is_the_start_of_a_secret(podium):
    state = podium.call("PUT", "/podium/queues/work/pause", reason=VALUE[:-1]).json()
    assert state["pauses"][0]["reason"] == VALUE[:-1]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_bulk_job_fails_once_the_secret_in_its_query_is_unknown(embed, database_url, clock):
    first = embed(database_url, {"CONDUCTOR_SECRET_TOKEN": VALUE})
    for _ in range(2):
        first.start(workflow(simple("work")), correlationId=VALUE)
    job_id = bulk.create(first, "pause", f"correlationId={VALUE}", ratePerSecond=0.01)
    bulk.wait_for_applied(first, job_id, 1)
    first.stop()
    second = embed(database_url)
    clock.advance(100)
    job = bulk.ended(second, job_id)
    assert (job["status"], bulk.counts(job)) == ("FAILED", {"applied": 1, "canceled": 1})
    assert "TOKEN" in job["reason"]
