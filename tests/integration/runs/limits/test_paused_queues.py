"""Pausing and resuming queues, through servers."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

from podium_engine.features.queues import pausing
from podium_engine.features.workers import service as workers
from podium_engine.model.pauses import SUSPENDED
from podium_engine.runtime.commit import loop
from podium_engine.store.schema import executions, open_tasks
from podium_engine.store.schema.pauses import queue_pauses
from tests.support.api import result
from tests.support.definitions import inline, simple, sub, task, workflow
from tests.support.waiting import eventually


def pause(server, name, body=None, **params):
    return server.call("PUT", f"/podium/queues/{name}/pause", body, **params).json()


def resume(server, name, **params):
    return server.call("PUT", f"/podium/queues/{name}/resume", **params).json()


def listed(server, name):
    return next(each for each in server.get("/podium/queues") if each["taskType"] == name)


def poll_until_served(server, queue):
    return eventually(lambda: server.poll(queue, timeout=5000))


def wait_for_a_waiting_poll(server, queue):
    eventually(lambda: server.engine.commit_loop.polls.is_empty(queue, has_reporters=False))


def test_a_late_repeat_of_a_pause_or_a_resume_undoes_nothing(podium, clock):
    def keyed_pause(key):
        return podium.http.put("/podium/queues/ship/pause", headers={"Idempotency-Key": key}).json()

    first = keyed_pause("first")
    assert keyed_pause("first") == first
    assert keyed_pause("second") == keyed_pause("second") == first | {"alreadyPaused": True}
    seen = {"pauseTime": first["pauses"][0]["pauseTime"]}
    for _ in range(2):
        assert not podium.call("PUT", "/podium/queues/ship/resume", seen).json()["paused"]
    assert not keyed_pause("first")["paused"]
    assert not keyed_pause("second")["paused"]

    clock.advance(1)
    pause(podium, "ship")
    assert podium.http.put("/podium/queues/ship/resume", json=seen).status_code == 409
    assert listed(podium, "ship")["paused"]


def test_no_route_hands_out_a_task_until_the_resume(shared_podium):
    podium, flow = shared_podium, workflow(simple("route"))
    in_progress = podium.start(flow)
    taken = podium.take("route")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(poll_until_served, podium, "route")
        wait_for_a_waiting_poll(podium, "route")
        pause(podium, "route")
        first, second = podium.start(flow), podium.start(flow)

        assert podium.call("GET", "/tasks/poll/route").status_code == 204
        assert podium.poll_many("route", 10) == []
        assert podium.call("POST", "/tasks/update-v2", result(taken)).status_code == 204
        assert (podium.status(in_progress), podium.records(first)) == ("COMPLETED", ["route SCHEDULED"])

        resume(podium, "route")
        assert waiting.result()["workflowInstanceId"] == first
    assert podium.poll("route")["workflowInstanceId"] == second


def test_a_pause_covers_every_domain_or_one_and_a_resume_ends_only_its_own(shared_podium):
    podium = shared_podium
    for domain in ("eu", "us"):
        podium.start(workflow(simple("zoned"), simple("again", name="zoned")), taskToDomain={"*": domain})
    podium.start(workflow(simple("other", name="billing:zoned")))
    pause(podium, "zoned", {"domain": "eu"})
    podium.complete(podium.poll("zoned", domain="us"))

    pause(podium, "zoned")
    assert (podium.poll("zoned", domain="us"), podium.poll("us:zoned")) == (None, None)
    assert podium.poll("billing:zoned")
    assert podium.http.put("/podium/queues/zoned/resume?domain=eu").status_code == 409
    for queue in ("eu:zoned", "us:zoned"):
        assert podium.http.put(f"/podium/queues/{queue}/resume").status_code == 409
    pause(podium, "billing:zoned")
    assert not resume(podium, "billing:zoned")["paused"]

    assert [each["domain"] for each in resume(podium, "zoned")["pauses"]] == ["eu"]
    assert podium.poll("zoned", domain="us")
    assert podium.poll("zoned", domain="eu") is None
    resume(podium, "eu:zoned")
    assert podium.poll("zoned", domain="eu")


def test_a_pause_outlasts_a_restart_and_a_repeat_changes_nothing(embed, database_url, clock):
    podium = embed(database_url)
    first = pause(podium, "a", reason="The provider is down")
    clock.advance(60)
    assert pause(podium, "a", reason="Again") == first
    podium.stop()

    podium = embed(database_url)
    assert listed(podium, "a")["pause"] == podium.get("/podium/paused-queues")[0] == first["pauses"][0]
    run_id = podium.start(workflow(simple("a")))
    assert podium.poll("a") is None
    [reason] = podium.get(f"/podium/workflows/{run_id}/explain")["reasons"]
    assert (reason["kind"], reason["http"]["path"]) == ("QUEUE_PAUSED", "/api/podium/queues/a/resume")
    assert "(60 seconds ago). The reason given was: The provider is down." in reason["summary"]
    assert resume(podium, "a") == resume(podium, "a") == {"taskType": "a", "paused": False, "pauses": []}


def test_a_paused_run_also_names_the_paused_queue_that_holds_it_or_its_child(podium):
    pause(podium, "a")
    run_id = podium.start(workflow(sub("child", workflow(simple("a"), name="held_child"))))
    child_id = eventually(lambda: podium.task(run_id, "child").get("subWorkflowId"))
    eventually(lambda: podium.records(child_id))

    def kinds(each):
        return [reason["kind"] for reason in podium.get(f"/podium/workflows/{each}/explain")["reasons"]]

    podium.call("PUT", f"/workflow/{run_id}/pause")
    assert kinds(run_id) == ["PAUSED", "QUEUE_PAUSED"]
    podium.call("PUT", f"/workflow/{child_id}/pause")
    assert kinds(run_id) == kinds(child_id) == ["PAUSED", "QUEUE_PAUSED"]
    resume(podium, "a")
    assert kinds(run_id) == ["PAUSED"]


def test_timers_are_suspended_and_restart_in_slices_with_the_time_that_they_had_left(podium, clock, monkeypatch):
    monkeypatch.setattr(pausing, "TIMERS_PER_SLICE", 2)
    by_task = [podium.start(workflow(simple("a", pollTimeoutSeconds=100))) for _ in range(5)]
    by_run = podium.start(workflow(simple("a"), timeoutSeconds=100, timeoutPolicy="TIME_OUT_WF"))
    clock.advance(30)
    pause(podium, "a")
    clock.advance(3600)
    assert podium.sql(select(func.count()).where(open_tasks.c.wake_at > SUSPENDED)) == [(5,)]

    resume(podium, "a")
    for table in (open_tasks, executions):
        eventually(lambda table=table: not podium.sql(select(table.c.wake_at).where(table.c.wake_at > SUSPENDED)))
    clock.advance(69)
    assert {podium.status(each) for each in (*by_task, by_run)} == {"RUNNING"}
    clock.advance(1)
    assert {podium.status(each) for each in (*by_task, by_run)} == {"TIMED_OUT"}


@pytest.mark.parametrize("name", ["mark", "SET_VARIABLE"])
def test_held_system_tasks_are_released_oldest_first_in_slices(podium, clock, monkeypatch, name):
    monkeypatch.setattr(workers, "_ADMISSIONS_PER_CLAIM", 2)
    slices = []
    podium.engine.commit_loop.observers.append(
        lambda committed: slices.append([each.run_id for each in committed.events if each.kind == "claimed"])
    )
    pause(podium, name)
    run_ids = [podium.start(workflow(task("SET_VARIABLE", "mark", {"x": 1}))) for _ in range(5)]
    clock.advance(60)
    assert listed(podium, name)["heldSystemTasks"] == 5
    assert podium.get(f"/podium/workflows/{run_ids[0]}/explain")["reasons"][0]["kind"] == "QUEUE_PAUSED"

    resume(podium, name)
    for run_id in run_ids:
        podium.wait_for(run_id)
    assert [each for one in slices for each in one] == run_ids
    assert max(map(len, slices)) < 5


def test_a_held_script_runs_after_the_resume(shared_podium):
    pause(shared_podium, "sum")
    run_id = shared_podium.start(workflow(inline("sum", "1 + 1")))
    assert shared_podium.records(run_id) == ["sum SCHEDULED"]
    resume(shared_podium, "sum")
    assert shared_podium.wait_for(run_id)["output"] == {"result": 2}


def test_a_server_that_gets_no_notification_obeys_the_pause_and_the_resume(pair, monkeypatch):
    one, other = pair
    monkeypatch.setattr(one.engine.notifications, "describe", lambda _: None)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(poll_until_served, other, "a")
        wait_for_a_waiting_poll(other, "a")
        pause(one, "a")
        run_id = other.start(workflow(simple("a")))
        assert other.records(run_id) == ["a SCHEDULED"]
        resume(one, "a")
        assert waiting.result()["workflowInstanceId"] == run_id


def test_a_pause_is_not_confirmed_while_another_server_may_still_hand_out_a_task(pair, monkeypatch):
    one, other = pair
    one.start(workflow(simple("a")))
    is_claiming, may_claim, claim_for = threading.Event(), threading.Event(), loop.claim_for

    async def claim_slowly(*arguments):
        is_claiming.set()
        await asyncio.to_thread(may_claim.wait, 15)
        return await claim_for(*arguments)

    monkeypatch.setattr(loop, "claim_for", claim_slowly)
    with ThreadPoolExecutor() as pool, monkeypatch.context() as impatient:
        impatient.setattr(pausing, "WAIT_FOR_BATCHES_SECONDS", 0.05)
        polled = pool.submit(other.poll, "a")
        assert is_claiming.wait(15)
        status = one.http.put("/podium/queues/a/pause").status_code
        may_claim.set()
        assert (status, bool(polled.result())) == (503, True)
    assert pause(one, "a")["paused"]


def test_the_numbers_of_pauses_in_force_and_of_ended_ones_are_limited(podium, monkeypatch):
    monkeypatch.setattr(pausing, "MAX_PAUSES_IN_FORCE", 1)
    monkeypatch.setattr(pausing, "MAX_ENDED_PAUSES", 2)
    for name in "abc":
        pause(podium, name)
        assert podium.http.put("/podium/queues/z/pause").status_code == 409
        resume(podium, name)
    assert sorted(podium.sql(select(queue_pauses.c.name))) == [("b",), ("c",)]


@pytest.mark.parametrize(
    ("path", "body", "place"),
    [
        ("%01a/pause", None, "taskType"),
        ("JOIN/pause", None, "taskType"),
        ("SIMPLE/pause", None, "taskType"),
        ("DYNAMIC/pause", None, "taskType"),
        ("*/pause", None, "taskType"),
        ("a/pause?domain=*", None, "domain"),
        ("*:a/pause", None, "domain"),
        ("a/pause", {"domain": "NO_DOMAIN"}, "domain"),
        ("a/resume?reason=Fixed", None, "reason"),
        ("a/resume", {"reason": "Fixed"}, "reason"),
        ("a/pause?domian=eu", None, "domian"),
        ("a/pause?domain=eu", {"domain": "us"}, "domain"),
        ("a/pause", {"reason": "x" * 501}, "reason"),
    ],
)
def test_a_bad_request_pauses_nothing(shared_podium, path, body, place):
    before = shared_podium.get("/podium/paused-queues")
    response = shared_podium.http.put(f"/podium/queues/{path}", json=body)
    assert (response.status_code, response.json()["validationErrors"][0]["path"]) == (400, place)
    assert shared_podium.get("/podium/paused-queues") == before


def test_a_human_task_shows_its_postponed_timeout_and_a_held_one_takes_no_answer(podium, clock):
    definition = {"name": "ask", "timeoutSeconds": 100, "responseTimeoutSeconds": 50}
    flow = workflow(task("HUMAN", "ask", taskDefinition=definition))
    opened = podium.task(podium.start(flow), "ask")["taskId"]
    pause(podium, "ask")
    held = podium.task(podium.start(flow), "ask")["taskId"]
    clock.advance(3600)
    assert [each.get("timeoutTime") for each in podium.get("/podium/human-tasks")["results"]] == [None]
    refusal = podium.http.post(f"/podium/human-tasks/{held}/answer", json={"output": {}})
    assert (refusal.status_code, "is paused" in refusal.text) == (409, True)

    resume(podium, "ask")
    assert podium.get(f"/podium/human-tasks/{opened}")["timeoutTime"] == clock.now + 100_000


def test_an_update_ends_a_held_human_task_unless_it_is_restricted(podium):
    pause(podium, "ask")
    for settings, expected in (({}, 200), ({"humanTaskParam": {"form": {"type": "object"}}}, 409)):
        by_ref, by_id = (podium.start(workflow(task("HUMAN", "ask", **settings))) for _ in range(2))
        assert podium.http.post(f"/tasks/{by_ref}/ask/COMPLETED", json={}).status_code == expected
        assert podium.http.post("/tasks", json=result(podium.task(by_id, "ask"))).status_code == expected


def test_explain_gives_no_end_time_to_a_finally_list_that_a_pause_holds(podium, clock):
    run_id = podium.start(workflow(task("TRY_CATCH", "try", tryTasks=[task("WAIT", "w")], finallyTasks=[simple("a")])))
    pause(podium, "a")
    podium.call("DELETE", f"/workflow/{run_id}")
    clock.advance(3600)
    summaries = {each["kind"]: each["summary"] for each in podium.get(f"/podium/workflows/{run_id}/explain")["reasons"]}
    assert summaries.keys() == {"QUEUE_PAUSED", "CLEANING_UP"}
    assert "at the latest" not in summaries["CLEANING_UP"]
