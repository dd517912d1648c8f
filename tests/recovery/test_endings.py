"""Ending a run or a container ends what is inside it, and finally lists run first."""

import pytest

from tests.support.definitions import fork, inline, loop, simple, sub, task, wait, workflow
from tests.support.operators import try_catch

UNLOCK = simple("unlock")
LOCKED = try_catch([simple("work")], [simple("mend")], [UNLOCK])
TIMEOUT = {"timeoutSeconds": 10, "timeoutPolicy": "TIME_OUT_WF"}


def stop(status):
    return task(
        "TERMINATE", "stop", {"terminationStatus": status, "terminationReason": "why", "workflowOutput": {"n": 1}}
    )


def nested(inner, name="kid", **fields):
    return sub("sub", workflow(inner, name=name), **fields)


def answer(runs, run, ref, status="COMPLETED"):
    runs.api.call("POST", f"/tasks/{run.id}/{ref}/{status}", {})


@pytest.mark.parametrize("inner", [LOCKED, loop(2, LOCKED), nested(LOCKED), nested(nested(LOCKED, "grandkid"))])
@pytest.mark.parametrize(
    ("way", "status", "reason"),
    [
        ("timeout", "TIMED_OUT", "Workflow timed out"),
        ("sibling", "FAILED", "it broke"),
        ("task", "COMPLETED", "why"),
        ("request", "TERMINATED", "enough"),
        ("paused", "TERMINATED", "enough"),
    ],
)
def test_a_finally_list_runs_however_the_run_ends(runs, inner, way, status, reason):
    run = runs.start(fork([inner, simple("never")], [simple("x"), stop("COMPLETED")]), **TIMEOUT)
    held = runs.api.take("work")
    if way == "paused":
        run.do("PUT /pause")
    ways = {"timeout": lambda: runs.advance(10), "sibling": lambda: runs.fail("x"), "task": lambda: runs.complete("x")}

    ways.get(way, lambda: run.do("DELETE ?reason=enough"))()

    runs.api.complete(held)
    assert (run.status(), runs.api.poll("x"), runs.api.poll("mend")) == ("RUNNING", None, None)
    runs.complete("unlock")
    assert (run.status(), reason in run.view()["reasonForIncompletion"], run.open()) == (status, True, [])
    assert [runs.api.poll(name) for name in ("unlock", "never", "work")] == [None] * 3


@pytest.mark.parametrize("place", ["try", "catch"])
def test_a_terminate_task_inside_ends_the_run_after_the_finally_list(runs, place):
    lists = ([stop("FAILED"), simple("never")], []) if place == "try" else ([inline("x", "throw 1")], [stop("FAILED")])
    run = runs.start(try_catch(*lists, [UNLOCK]), simple("nor"))
    runs.complete("unlock")
    assert (run.status(), run.view()["output"], runs.api.poll("never")) == ("FAILED", {"n": 1}, None)


def test_inner_finally_lists_run_before_outer_ones(runs):
    run = runs.start(try_catch([nested(LOCKED)], last=[simple("outer")]))
    run.do("DELETE ")
    assert runs.api.poll("outer") is None
    runs.complete("unlock", "outer")
    assert run.status() == "TERMINATED"


def test_a_finally_list_that_has_begun_goes_on_and_is_not_repeated_by_a_retry(runs):
    run = runs.start(try_catch([task("NOOP", "n")], last=[UNLOCK, simple("note")]), simple("next"))
    held = runs.api.take("unlock")
    run.do("DELETE ")
    runs.api.complete(held)
    runs.complete("note")
    assert (run.status(), runs.api.poll("next")) == ("TERMINATED", None)
    run.do("POST /retry")
    assert run.open() == ["next"]


def test_the_first_ending_stands_and_the_failure_workflow_starts_after_the_finally_list(runs):
    runs.api.register(workflow(task("NOOP", "n"), name="undo"))
    run = runs.start(fork([LOCKED], [simple("x")]), failureWorkflow="undo")
    runs.fail("x", reason="first")
    assert run.view()["output"] == {}
    runs.fail("unlock", reason="second")
    undoer = runs.api.run(run.view()["output"]["conductor.failure_workflow"])
    assert "first" in undoer["input"]["reason"] and undoer["input"]["failureTaskId"] == run.task("x")["taskId"]


@pytest.mark.parametrize("inner", [LOCKED, nested(LOCKED)])
@pytest.mark.parametrize("way", ["second terminate", "time"])
def test_the_wait_for_a_finally_list_is_bounded(runs, inner, way):
    run = runs.start(inner)
    run.do("DELETE ?reason=first")
    runs.advance(599)
    kinds = [reason["kind"] for reason in runs.api.get(f"/podium/workflows/{run.id}/explain")["reasons"]]
    assert (run.status(), "CLEANING_UP" in kinds, "NO_WORKER" in kinds or "QUEUED" in kinds) == ("RUNNING", True, True)

    runs.advance(1) if way == "time" else run.do("DELETE ?reason=second")

    assert (run.status(), run.view()["reasonForIncompletion"], runs.api.poll("unlock")) == ("TERMINATED", "first", None)


def test_terminating_a_parent_and_its_child_together_still_runs_the_finally_list(runs):
    run = runs.start(nested(LOCKED))
    runs.api.call("POST", "/workflow/bulk/terminate", [run.id, run.task("sub")["subWorkflowId"]])
    runs.complete("unlock")
    assert run.status() == "TERMINATED"


def test_a_run_that_is_ending_is_not_paused_upgraded_or_removed(runs):
    run = runs.start(LOCKED)
    calls = [("DELETE", "terminate-remove"), ("PUT", "pause"), ("POST", "upgrade"), ("DELETE", "remove")]
    answers = [runs.api.http.request(method, f"/workflow/{run.id}/{path}") for method, path in calls]
    assert [(each.status_code, "finally lists" in each.text) for each in answers] == [(409, True)] * 4
    assert run.open() == ["guard", "unlock"]


def test_the_next_attempt_at_a_sub_workflow_waits_for_the_one_that_timed_out_to_clean_up(runs):
    limits = {"name": "sub", "timeoutSeconds": 10, "timeoutPolicy": "RETRY", "retryCount": 1, "retryDelaySeconds": 0}
    run = runs.start(nested(LOCKED, taskDefinition=limits))
    runs.advance(10)
    assert runs.api.poll("work") is None
    runs.complete("unlock", "work", "unlock")
    assert run.status() == "COMPLETED"


@pytest.mark.parametrize("status", ["COMPLETED", "FAILED"])
def test_ending_a_sub_workflow_task_by_reference_terminates_its_child(runs, status):
    run = runs.start(nested(simple("x")))
    child = run.task("sub")["subWorkflowId"]
    answer(runs, run, "sub", status)
    assert (run.status(), runs.api.status(child), runs.api.poll("x")) == (status, "TERMINATED", None)
    assert runs.api.http.post(f"/workflow/{child}/retry").status_code == {"COMPLETED": 409, "FAILED": 204}[status]


@pytest.mark.parametrize("way", ["by reference", "paused", "timeout"])
def test_ending_a_loop_cancels_what_is_open_in_it_for_good(runs, way):
    body = fork([simple("x"), simple("y")], [loop(2, nested(simple("z")), ref="inner")])
    limits = {"taskDefinition": {"name": "loop", "timeoutSeconds": 10, "timeoutPolicy": "RETRY"}, "optional": True}
    run = runs.start(loop(2, body) | limits, simple("next"))
    if way == "paused":
        run.do("PUT /pause")

    runs.advance(10) if way == "timeout" else answer(runs, run, "loop")

    assert [runs.api.poll(name) for name in "xyz"] == [None] * 3
    if way == "paused":
        run.do("PUT /resume")
    runs.fail("next")
    run.do("POST /retry")
    assert run.open() == ["next"]


def test_a_retry_revives_what_a_failed_loop_cancelled(runs):
    run = runs.start(loop(1, simple("x"), simple("y")))
    answer(runs, run, "loop", "FAILED")
    run.do("POST /retry")
    runs.complete("x", "y")
    assert run.status() == "COMPLETED"


@pytest.mark.parametrize(("container", "ref"), [(loop(2, LOCKED), "loop"), (nested(LOCKED), "sub")])
def test_what_follows_a_container_that_was_ended_waits_for_the_finally_lists_in_it(runs, container, ref):
    run = runs.start(container, wait("next"))
    answer(runs, run, ref)
    assert "next" not in run.open()
    runs.complete("unlock")
    assert run.open() == ["next"]


def test_finishing_a_finally_list_that_was_cut_short_starts_no_failure_workflow(runs):
    runs.api.register(workflow(task("NOOP", "n"), name="undo"))
    run = runs.start(LOCKED, failureWorkflow="undo")
    run.do("DELETE ")
    run.do("DELETE ")
    run.do("POST /rerun", {"reRunFromTaskId": run.task("unlock")["taskId"]})
    runs.complete("unlock")
    assert (run.status(), run.view()["output"]) == ("TERMINATED", {})
