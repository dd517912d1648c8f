"""What `/podium/schedules` and the overview say about schedules that fail, wait or are paused."""

import pytest

from podium_engine.features.overview.attention import MAX_PER_KIND
from tests.integration.schedules.helpers import FIRST, FLOW, fire, minutes, run_count, save, start_queued
from tests.support.definitions import simple, workflow


def health(podium, name="tick"):
    return podium.get(f"/podium/schedules/{name}")


def names(podium, **asked):
    return [each["name"] for each in podium.get("/podium/schedules", **asked)["results"]]


def concerns(podium):
    found = podium.get("/podium/overview")["attention"]
    return {each["kind"]: each for each in found if each["kind"].startswith("SCHEDULE")}


def test_a_schedule_is_failing_until_its_latest_run_has_started_and_not_failed(podium, clock):
    save(podium, zoneId="Asia/Tokyo")
    save(podium, "own", "0 0 0 1 1 *", startWorkflowRequest={"workflowDef": workflow(simple("a"), name="inline")})
    assert [health(podium, name)["state"] for name in ("tick", "own")] == ["NO_WORKFLOW", "ACTIVE"]
    assert health(podium)["nextTimes"] == [{"time": at, "zoneId": "Asia/Tokyo"} for at in minutes(0, 4)]

    fire(podium, clock, 20)
    [listed] = podium.get("/podium/schedules", only="failing")["results"]
    last = listed["lastFiring"]
    assert (listed["state"], last["outcome"], last["scheduledTime"]) == ("FAILING", "FAILED", FIRST)
    assert concerns(podium)["SCHEDULE_FAILING"]["schedule"] == "tick"
    assert last["reason"] in concerns(podium)["SCHEDULE_FAILING"]["message"]

    podium.register(FLOW)
    fire(podium, clock, 60)
    assert (health(podium)["state"], concerns(podium)) == ("ACTIVE", {})
    podium.fail("work")
    last = health(podium)["lastFiring"]
    assert (health(podium)["state"], last["outcome"], last["workflowStatus"]) == ("FAILING", "EXECUTED", "FAILED")
    assert concerns(podium)["SCHEDULE_FAILING"]["workflowId"] == last["workflowId"]

    podium.call("DELETE", "/scheduler/schedules/tick")
    assert podium.http.get("/podium/schedules/tick").status_code == 404
    clock.advance(1)
    save(podium)
    assert (health(podium)["state"], "lastFiring" in health(podium), concerns(podium)) == ("ACTIVE", False, {})


def test_a_cleared_queue_needs_no_attention(podium, clock):
    podium.register(FLOW)
    save(podium, overlapPolicy="queue")
    for seconds in (20, 60):
        fire(podium, clock, seconds)
        start_queued(podium)
    podium.call("DELETE", "/podium/schedules/tick/queue")
    assert (health(podium)["state"], concerns(podium)) == ("ACTIVE", {})


@pytest.mark.parametrize(("policy", "state", "queued"), [("skip", "SKIPPING", 0), ("queue", "QUEUEING", 1)])
def test_a_schedule_that_an_open_run_holds_up_names_that_run(podium, clock, policy, state, queued):
    podium.register(FLOW)
    save(podium, overlapPolicy=policy)
    for seconds in (20, 60):
        fire(podium, clock, seconds)
        start_queued(podium)

    found, concern = health(podium), concerns(podium)["SCHEDULE_WAITING"]
    assert (found["state"], found["queued"], concern["count"]) == (state, queued, queued)
    assert found["openWorkflowId"] == concern["workflowId"]

    podium.complete("work")
    start_queued(podium)
    assert (health(podium)["state"], concerns(podium)) == ("ACTIVE", {})


def test_pauses_show_at_once_and_the_list_is_filtered_and_paged(podium, clock):
    podium.register(FLOW)
    save(podium), save(podium, "held", paused=True, pausedReason="Audit"), save(podium, "over", scheduleEndTime=1)
    podium.call("POST", "/scheduler/admin/pause")

    page = podium.get("/podium/schedules")
    assert [each["state"] for each in page["results"]] == ["PAUSED", "ENDED", "ALL_PAUSED"]
    assert (page["allPaused"], page["due"], page["results"][0]["pausedReason"]) == (True, 0, "Audit")
    assert (names(podium, only="paused"), names(podium, freeText="IC")) == (["held"], ["tick"])
    assert (names(podium, start=1, size=1), podium.get("/podium/schedules", size=1)["totalHits"]) == (["over"], 3)

    clock.advance(120)
    assert {kind: each["count"] for kind, each in concerns(podium).items()} == {
        "SCHEDULER_PAUSED": 1,
        "SCHEDULES_PAUSED": 1,
    }
    for path in ("?size=101", "?only=odd", "?freeText=a%00b"):
        assert podium.http.get(f"/podium/schedules{path}").status_code == 400


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_schedule_that_no_server_fires_is_overdue(embed, database_url, clock):
    api = embed(database_url, role="api")
    api.register(FLOW)
    save(api)
    clock.advance(79)
    assert (health(api)["state"], concerns(api)) == ("ACTIVE", {})
    clock.advance(1)
    assert (health(api)["state"], list(concerns(api))) == ("OVERDUE", ["SCHEDULES_OVERDUE"])


def test_the_overview_counts_the_failing_schedules_that_it_does_not_list(podium, clock):
    for number in range(MAX_PER_KIND + 2):
        save(podium, f"tick{number}")
    fire(podium, clock, 20)
    found = podium.get("/podium/overview")
    assert (len(found["attention"]), found["omitted"]) == (MAX_PER_KIND, {"SCHEDULE_FAILING": 2})


def test_a_backfill_is_refused_if_the_schedule_has_changed_since_it_was_read(podium):
    podium.register(FLOW)
    save(podium)
    seen = health(podium)["etag"]
    save(podium, cron="*/20 * * * * *")

    def backfill(etag):
        body = {"from": FIRST - 60_000, "to": FIRST}
        return podium.http.post("/podium/schedules/tick/backfill", json=body, headers={"If-Match": etag}).status_code

    assert (backfill(seen), run_count(podium)) == (412, 0)
    assert (backfill(health(podium)["etag"]), run_count(podium)) == (200, 3)


def test_a_repeated_clearing_leaves_what_was_queued_since(podium):
    podium.register(FLOW)
    save(podium, overlapPolicy="queue")

    def queue_and_clear(key):
        podium.call("POST", "/podium/schedules/tick/run")
        cleared = podium.http.delete("/podium/schedules/tick/queue", headers={"Idempotency-Key": key})
        return cleared.json()["removed"], health(podium)["queued"]

    podium.call("POST", "/podium/schedules/tick/run")
    assert [queue_and_clear(key) for key in "aab"] == [(1, 0), (1, 1), (2, 0)]
