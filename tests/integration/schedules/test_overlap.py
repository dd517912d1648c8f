from podium_engine.features.schedules import queue
from tests.integration.schedules.helpers import (
    FLOW,
    backfill,
    fire,
    history,
    minutes,
    on_one_database,
    run_count,
    save,
    schedule,
    slots,
    start_queued,
)
from tests.support.definitions import simple, workflow
from tests.support.waiting import at_once


def tick(podium, clock, seconds=60):
    fire(podium, clock, seconds)
    start_queued(podium)


def finish_one(podium):
    """Complete the only open run, and return its slot."""
    [only] = podium.poll_many("work", 9)
    podium.complete(only)
    start_queued(podium)
    return podium.run(only["workflowInstanceId"])["input"]["_scheduledTime"]


def outcomes(podium):
    return [each.get("outcome", each["state"]) for each in history(podium)]


def test_skip_passes_over_a_firing_while_a_run_is_open_and_says_so(podium, clock):
    podium.register(FLOW)
    save(podium, overlapPolicy="skip")
    tick(podium, clock, 20)
    tick(podium, clock)
    first, skipped = history(podium)
    assert (skipped["outcome"], first["workflowId"] in skipped["reason"]) == ("SKIPPED", True)
    finish_one(podium)
    tick(podium, clock)
    assert outcomes(podium) == ["EXECUTED", "SKIPPED", "EXECUTED"]

    assert backfill(podium, -1, 2)["queued"] == 2
    finish_one(podium)
    finish_one(podium)
    assert (slots(podium), outcomes(podium)) == (
        [*minutes(0, 0), *minutes(2, 2), *minutes(-1, 1)[::2]],
        ["EXECUTED"] * 4,
    )


@on_one_database
def test_run_now_is_refused_under_skip_while_even_a_retried_run_is_open(podium):
    podium.register(workflow(simple("work", retryCount=0)))
    save(podium, overlapPolicy="SKIP")

    def run(key):
        return podium.http.post("/podium/schedules/tick/run", headers={"Idempotency-Key": key})

    first = run("a").json()
    podium.fail("work")
    podium.call("POST", f"/workflow/{first['workflowId']}/retry")
    assert (run("a").json(), run("b").status_code, sorted(outcomes(podium))) == (first, 409, ["EXECUTED", "SKIPPED"])
    finish_one(podium)
    assert (run("b").json()["outcome"], outcomes(podium)) == ("EXECUTED", ["EXECUTED"] * 2)


def test_a_queue_is_bounded_keeps_its_order_and_survives_a_restart(embed, database_url, clock, monkeypatch):
    monkeypatch.setattr(queue, "MAX_QUEUED", 2)
    podium = embed(database_url)
    podium.register(FLOW)
    save(podium, overlapPolicy="queue")
    for seconds in (20, 60, 60, 60):
        tick(podium, clock, seconds)
    assert outcomes(podium) == ["EXECUTED", "QUEUED", "QUEUED", "SKIPPED"]
    assert [each["startWorkflowRequest"] for each in history(podium, "outcome=QUEUED")] == [{"name": "flow"}] * 2
    # The SDKs know only Conductor's states.
    assert [each["state"] for each in history(podium, "state IN (POLLED,FAILED)")] == ["POLLED", "POLLED", "FAILED"]
    metrics = podium.http.get(f"{podium.url}/metrics").text
    assert 'podium_schedule_queue_firings{namespace="default"} 2.0' in metrics
    assert 'podium_schedule_queue_oldest_age_seconds{namespace="default"} 120.0' in metrics
    podium.stop()

    podium = embed(database_url)
    assert [finish_one(podium) for _ in range(3)] == minutes(0, 2)
    assert outcomes(podium) == [*["EXECUTED"] * 3, "SKIPPED"]


def test_two_servers_never_have_two_runs_of_a_queue_open(pair, clock):
    one, other = pair
    one.register(FLOW)
    save(one, overlapPolicy="queue", runCatchupScheduleInstances=True)
    clock.now += 260_000
    at_once(lambda: fire(one, clock), lambda: fire(other, clock))
    for slot in minutes(0, 4):
        at_once(lambda: start_queued(one), lambda: start_queued(other))
        [only] = one.poll_many("work", 9)
        one.complete(only)
        assert one.run(only["workflowInstanceId"])["input"]["_scheduledTime"] == slot


@on_one_database
def test_a_pause_holds_queued_firings_and_a_change_to_allow_starts_them(podium, clock):
    podium.register(FLOW)
    save(podium, overlapPolicy="queue")
    for seconds in (20, 60, 60):
        tick(podium, clock, seconds)
    podium.call("PUT", "/scheduler/schedules/tick/pause")
    finish_one(podium)
    assert run_count(podium) == 1
    assert podium.call("POST", "/podium/schedules/tick/run").json()["outcome"] == "EXECUTED"
    save(podium, overlapPolicy="allow")
    start_queued(podium)
    assert run_count(podium) == 4


def test_clearing_the_queue_or_deleting_the_schedule_drops_what_waits(podium):
    podium.register(FLOW)
    save(podium, overlapPolicy="queue")
    backfill(podium, -3, -1)
    assert podium.call("DELETE", "/podium/schedules/tick/queue").json() == {"removed": 2}
    assert outcomes(podium) == ["EXECUTED", "SKIPPED", "SKIPPED"]
    assert (backfill(podium, -3, -1)["queued"], backfill(podium, -3, -1)["alreadyQueued"]) == (2, 2)
    podium.call("DELETE", "/scheduler/schedules/tick")
    finish_one(podium)
    assert [each.get("reason") for each in history(podium)] == [None, *["The schedule was deleted."] * 2]
    assert slots(podium) == minutes(-3, -3)


@on_one_database
def test_a_save_without_the_policy_keeps_it_and_an_unknown_one_is_refused(podium):
    assert "overlapPolicy" not in save(podium)
    save(podium, overlapPolicy="Queue")
    assert save(podium)["overlapPolicy"] == save(podium, overlapPolicy=None)["overlapPolicy"] == "queue"
    assert save(podium, overlapPolicy="allow")["overlapPolicy"] == "allow"
    refused = podium.http.post("/scheduler/schedules", json=schedule(overlapPolicy="buffer"))
    assert (refused.status_code, "allow, skip or queue" in refused.text) == (400, True)
