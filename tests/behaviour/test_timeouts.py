import pytest

from tests.support.definitions import loop, simple, task, wait, workflow
from tests.support.waiting import size


@pytest.fixture
def among_idle_runs(podium):
    podium.register(workflow(wait("for_ever"), name="idle"))
    for _ in range(size(10_000, 100)):
        podium.start("idle")


@pytest.mark.scaled
@pytest.mark.usefixtures("among_idle_runs")
def test_a_silent_worker_loses_its_attempt_on_time_and_for_good(podium, clock):
    run_id = podium.start(workflow(simple("a", responseTimeoutSeconds=2, retryCount=1)))
    first = podium.take("a")
    clock.advance(1.999)
    assert podium.poll("a") is None

    clock.advance(0.001)
    podium.complete(first, {"late": True})

    second = podium.poll("a")
    assert second["taskId"] != first["taskId"]
    assert podium.poll("a") is None
    assert podium.records(run_id) == ["a TIMED_OUT", "a IN_PROGRESS"]
    assert podium.get(f"/tasks/{first['taskId']}")["outputData"] == {}


@pytest.mark.scaled
@pytest.mark.usefixtures("among_idle_runs")
def test_a_task_that_nobody_polls_times_out_its_workflow_on_time(podium, clock):
    run_id = podium.start(workflow(simple("a", pollTimeoutSeconds=2, timeoutPolicy="TIME_OUT_WF", retryCount=3)))
    clock.advance(1.999)
    assert podium.status(run_id) == "RUNNING"
    clock.advance(0.001)
    assert (podium.status(run_id), podium.records(run_id)) == ("TIMED_OUT", ["a TIMED_OUT"])
    assert podium.poll("a") is None


@pytest.mark.parametrize("setting", ["timeoutSeconds", "totalTimeoutSeconds"])
@pytest.mark.parametrize(
    ("policy", "status", "first"),
    [("ALERT_ONLY", "RUNNING", "a IN_PROGRESS"), ("TIME_OUT_WF", "TIMED_OUT", "a TIMED_OUT")],
)
def test_a_timeout_follows_its_policy_even_for_an_optional_task(podium, clock, setting, policy, status, first):
    run_id = podium.start(
        workflow(simple("a", retryCount=2, timeoutPolicy=policy, fields={"optional": True}, **{setting: 60}))
    )
    podium.take("a")
    clock.advance(60)
    assert (podium.status(run_id), podium.records(run_id)) == (status, [first])


def test_the_time_limit_counts_from_the_first_poll_and_can_retry(podium, clock):
    run_id = podium.start(workflow(simple("a", retryCount=1, timeoutSeconds=60, timeoutPolicy="RETRY")))
    clock.advance(500)
    podium.report(podium.take("a"), "IN_PROGRESS")
    clock.advance(59)
    podium.take("a")
    assert podium.records(run_id) == ["a IN_PROGRESS"]
    clock.advance(1)
    assert podium.records(run_id) == ["a TIMED_OUT", "a SCHEDULED"]


def test_a_heartbeat_restarts_the_response_timeout_and_nothing_else(podium, clock):
    run_id = podium.start(workflow(simple("a", responseTimeoutSeconds=10, timeoutSeconds=25)))
    attempt = podium.take("a", workerid="w1")
    for _ in range(3):
        clock.advance(8)
        podium.report(attempt, "IN_PROGRESS", {"ignored": 1}, extendLease=True)

    held = podium.task(run_id, "a")
    assert (held["status"], held["workerId"], held["outputData"]) == ("IN_PROGRESS", "w1", {})
    clock.advance(1)
    assert podium.status(run_id) == "TIMED_OUT"


def test_a_paused_run_keeps_its_timeouts_for_the_resume_but_finishes_its_waits(podium, clock):
    forked = [task("FORK_JOIN", "f", forkTasks=[[simple("a", responseTimeoutSeconds=5)], [wait("w", duration="5s")]])]
    run_id = podium.start(workflow(forked, task("JOIN", "j", joinOn=["a", "w"])))
    podium.take("a")
    podium.call("PUT", f"/workflow/{run_id}/pause")

    clock.advance(100)
    assert podium.records(run_id) == ["f COMPLETED", "a IN_PROGRESS", "w COMPLETED", "j IN_PROGRESS"]

    podium.call("PUT", f"/workflow/{run_id}/resume")
    assert podium.status(run_id) == "TIMED_OUT"


def test_the_workflow_timeout_starts_over_at_a_resume_and_fires_in_a_pause(podium, clock):
    run_id = podium.start(workflow(task("HUMAN", "h"), timeoutSeconds=100, timeoutPolicy="TIME_OUT_WF"))
    clock.advance(90)
    for operation in ("pause", "resume", "pause"):
        podium.call("PUT", f"/workflow/{run_id}/{operation}")
    clock.advance(99)
    assert podium.status(run_id) == "PAUSED"
    clock.advance(1)
    assert (podium.status(run_id), podium.records(run_id)) == ("TIMED_OUT", ["h CANCELED"])


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        ({"duration": "30d 1HR 2 mins 3s"}, 30 * 86400 + 3723),
        # The clock starts at 2030-03-17 17:46:40 UTC.
        ({"until": "2030-03-17 18:00 UTC"}, 800),
        ({"until": "2030-03-17 10:00 PST"}, 800),
        ({"until": "2030-03-17 20:00 GMT+02:00"}, 800),
        ({"until": "2030-03-17T18:00:01Z"}, 801),
    ],
)
def test_a_timed_wait_ends_on_time_across_a_restart(embed, database_url, clock, given, seconds):
    before = embed(database_url)
    run_id = before.start(workflow(wait("w", **given)))
    before.stop()
    after = embed(database_url)

    clock.advance(seconds - 0.001)
    assert after.status(run_id) == "RUNNING"
    clock.advance(0.001)
    assert after.status(run_id) == "COMPLETED"


def test_more_deadlines_than_one_page_all_fire(podium, clock):
    waits = [[wait(f"w{index}", duration="1s")] for index in range(700)]
    run_id = podium.start(workflow(task("FORK_JOIN", "f", forkTasks=waits), task("JOIN", "j")))
    clock.advance(1)
    assert podium.status(run_id) == "COMPLETED"


def test_a_silent_worker_loses_its_attempt_even_with_async_complete(podium, clock):
    podium.start(workflow(simple("a", responseTimeoutSeconds=2, retryCount=1, fields={"asyncComplete": True})))
    podium.take("a")
    clock.advance(2)
    assert podium.poll("a")["retryCount"] == 1


@pytest.mark.parametrize("kind", ["HUMAN", "WAIT", "PULL_WORKFLOW_MESSAGES"])
@pytest.mark.parametrize(
    "deadline",
    [
        {"timeoutSeconds": 86_400},
        {"timeoutSeconds": 86_400, "responseTimeoutSeconds": 1},
        {"totalTimeoutSeconds": 86_400},
    ],
    ids=["alone", "beside a response timeout", "total"],
)
def test_a_task_that_waits_for_an_answer_has_until_its_deadline(podium, clock, kind, deadline):
    run_id = podium.start(workflow(task(kind, "ask", taskDefinition={"name": "ask", **deadline})))
    podium.report(podium.task(run_id, "ask"), "IN_PROGRESS")
    clock.advance(86_399)
    assert podium.records(run_id) == ["ask IN_PROGRESS"]
    clock.advance(1)
    assert podium.status(run_id) == "TIMED_OUT"


def test_a_response_timeout_that_is_a_human_tasks_only_deadline_counts_unless_it_is_the_default(podium, clock):
    with_default, with_own = (
        podium.start(workflow(task("HUMAN", "ask", taskDefinition={"name": "ask", "retryCount": 0, **fields})))
        for fields in ({}, {"responseTimeoutSeconds": 7200})
    )
    clock.advance(7200)
    assert [podium.status(with_default), podium.status(with_own)] == ["RUNNING", "TIMED_OUT"]


def test_a_long_pass_does_not_time_out_a_loop_that_has_a_task_definition(podium, clock):
    run_id = podium.start(workflow(loop(1, wait("w")) | {"taskDefinition": {"name": "loop"}}))
    clock.advance(3601)
    assert podium.records(run_id) == ["loop IN_PROGRESS", "w__1 IN_PROGRESS"]
