"""The overview's counts of ended runs, and its items about paused runs, overdue tasks, handlers and bulk jobs."""

from podium_engine.features.overview import queries as stored
from podium_engine.features.trends import service as trends
from tests.integration.messaging.test_replays import starts
from tests.support.bulk import create, ended, wait_for_applied
from tests.support.definitions import event, simple, task, wait, workflow
from tests.support.waiting import eventually


def concerns(podium):
    return {each["kind"]: each for each in podium.get("/podium/overview")["attention"]}


def test_the_counts_of_runs_that_are_still_ended_follow_retries_and_removals(podium, clock, monkeypatch):
    failed = [podium.start(workflow(simple("a"))) for _ in range(3)]
    for _ in failed:
        podium.fail("a")
    done = [podium.start(workflow(task("NOOP", "nothing"))) for _ in range(3)]
    clock.advance(180)
    podium.on_loop(trends.record(podium.engine.database))
    podium.call("POST", f"/workflow/{failed[0]}/retry")
    podium.call("DELETE", f"/workflow/{done[0]}/remove")

    def counts():
        totals = podium.get("/podium/overview")["totals"]
        return [totals.get(name) for name in ("completed", "failed", "stillCompleted", "stillFailed")]

    assert counts() == [3, 3, 2, 2]
    for sample, expected in (3, [3, 3, None, 2]), (2, [3, 3, None, None]):
        monkeypatch.setattr(stored, "FAILURE_SAMPLE", sample)
        assert counts() == expected


def test_paused_runs_and_overdue_tasks_are_listed(podium, clock):
    podium.start(workflow(task("HUMAN", "sign", humanTaskParam={"dueIn": "1 minute"})))
    podium.call("PUT", f"/workflow/{podium.start(workflow(wait('w')))}/pause")
    assert list(concerns(podium)) == ["RUNS_PAUSED", "HUMAN_TASKS"]
    clock.advance(61)
    assert list(concerns(podium)) == ["HUMAN_TASKS_OVERDUE", "RUNS_PAUSED", "HUMAN_TASKS"]


def test_messages_that_wait_for_an_inactive_handler_are_listed_and_then_its_failure(podium):
    handler = {"name": "orders", "event": "conductor:flow:e", "active": False, "actions": starts("missing")}
    podium.call("POST", "/event", handler)
    assert concerns(podium) == {}
    podium.start(workflow(event("e", "conductor")))
    [waiting] = concerns(podium).values()
    assert (waiting["kind"], waiting["handler"], waiting["count"]) == ("HANDLER_INACTIVE", "orders", 1)

    podium.call("PUT", "/event", handler | {"active": True})
    eventually(lambda: list(concerns(podium)) == ["HANDLER_FAILING", "DEAD_LETTERS"])
    assert "missing" in concerns(podium)["HANDLER_FAILING"]["message"]


def test_a_bulk_job_is_listed_while_it_runs_and_afterwards_only_if_it_had_failures(podium, clock):
    for _ in range(2):
        podium.start(workflow(wait("w")))
    job_id = create(podium, "terminate", "workflowType=flow", ratePerSecond=1)
    wait_for_applied(podium, job_id, 1)
    running = concerns(podium)["BULK_JOB_RUNNING"]
    assert (running["bulkJobId"], running["count"]) == (job_id, 1)
    assert running["message"] == "A bulk terminate is under way, and has dealt with 1 of 2 runs."
    clock.advance(1)
    ended(podium, job_id)
    assert concerns(podium) == {}

    # These runs were started with their definition, so there is no latest one.
    job_id = ended(podium, create(podium, "retry", "workflowType=flow", latestDefinition=True))["id"]
    failed = concerns(podium)["BULK_JOB_FAILED"]
    assert (failed["bulkJobId"], failed["count"]) == (job_id, 2)
    clock.advance(3660)
    assert "BULK_JOB_FAILED" not in concerns(podium)
