"""Pausing, skipping, retrying, rerunning, restarting and upgrading a run that has a TRY_CATCH."""

import pytest

from tests.support.definitions import fan_out, fork, loop, simple, sub, task, wait, workflow
from tests.support.operators import try_catch
from tests.support.runs import Runs

WHOLE = try_catch([simple("a"), simple("b")], [simple("mend")], [simple("tidy")])
UNCAUGHT = try_catch([simple("first"), fork([simple("a")], [simple("b")])], last=[simple("tidy"), task("NOOP", "n")])
CHILD = sub("child", workflow(simple("a"), name="kid"))


@pytest.fixture
def runs(shared_podium):
    # For the children of dynamic forks.
    shared_podium.call("POST", "/metadata/taskdefs", [{"name": "a", "retryCount": 0}])
    with Runs(shared_podium) as each:
        yield each


def test_a_pause_holds_the_catch_back_and_nothing_follows_a_success_behind_the_failure(runs):
    run = runs.start(try_catch([fork([simple("a")], [simple("b"), simple("never")])], [simple("mend")]))
    run.do("PUT /pause")
    runs.complete("b")
    runs.fail("a")
    assert run.open() == ["guard", "join"]

    run.do("PUT /resume")

    assert run.records()[2:] == ["a FAILED", "b COMPLETED", "join CANCELED", "mend SCHEDULED"]


def test_a_pause_does_not_use_up_the_time_of_the_try_list(runs):
    run = runs.start(WHOLE | {"taskDefinition": {"name": "guard", "timeoutSeconds": 10}})
    run.do("PUT /pause")
    runs.complete("a")
    runs.advance(60)
    run.do("PUT /resume")
    runs.advance(9)
    assert run.open() == ["guard", "b"]

    runs.advance(1)

    assert run.open() == ["guard", "mend"]


def test_tasks_of_any_list_and_whole_guards_can_be_skipped(runs):
    run = runs.start(WHOLE, try_catch([simple("never")], last=[simple("nor")], ref="second"))
    for ref in ("mend", "second"):
        run.do(f"PUT /skiptask/{ref}")
    runs.fail("a")
    runs.complete("tidy")
    assert (run.status(), run.output("guard")["caught"]) == ("COMPLETED", True)


def test_a_retry_leaves_a_caught_failure_alone(runs):
    run = runs.start(try_catch([fork([simple("a")], [wait("w")])], [task("NOOP", "mend")]), simple("next"))
    runs.fail("a", "next")
    run.do("POST /retry")
    assert run.open() == ["next"]

    runs.complete("next")
    assert run.status() == "COMPLETED"


def test_a_retry_leaves_alone_what_was_caught_in_a_pass_that_the_loop_has_dropped(runs):
    body = try_catch([fan_out([{}], forkTaskName="a")], [task("NOOP", "mend")])
    run = runs.start(loop(2, body, keepLastN=1), simple("next"))
    runs.fail("a", "a", "next")
    run.do("POST /retry")
    assert run.open() == ["next"]


def test_a_retry_resumes_the_list_that_failed_and_runs_the_finally_list_again(runs):
    run = runs.start(UNCAUGHT)
    runs.complete("first")
    runs.fail("a")
    runs.complete("tidy")

    run.do("POST /retry")
    assert (run.open(), run.output("guard")) == (["guard", "join", "a", "b"], {"phase": "try", "caught": False})
    runs.complete("a", "b", "tidy")

    assert (run.status(), run.records()[-2:]) == ("COMPLETED", ["tidy COMPLETED", "n COMPLETED"])
    assert run.records().count("first COMPLETED") == 1


@pytest.mark.parametrize("interruption", ["failure", "termination"])
def test_a_retry_in_the_catch_list_keeps_its_error(runs, interruption):
    run = runs.start(WHOLE)
    runs.fail("a")
    runs.fail("mend") if interruption == "failure" else run.do("DELETE ")
    runs.fail("tidy")

    run.do("POST /retry")

    assert (run.open(), list(run.output("guard"))) == (["guard", "mend"], ["phase", "caught", "error"])
    runs.complete("mend", "tidy")
    assert run.status() == "COMPLETED"


@pytest.mark.parametrize("interruption", ["failure", "termination"])
def test_a_retry_takes_a_cancelled_guard_back_to_its_try_list(runs, interruption):
    inner = try_catch([simple("b")], [simple("unrun")], [simple("unlock")], ref="inner")
    run = runs.start(try_catch([fork([simple("a")], [inner, simple("next")])], last=[task("NOOP", "n")]))
    runs.fail("a")
    if interruption == "termination":
        run.do("DELETE ")
    runs.complete("unlock")

    run.do("POST /retry")

    assert run.open() == ["guard", "inner", "join", "a", "b"]
    runs.complete("a", "b", "unlock", "next")
    assert run.status() == "COMPLETED"


def test_retrying_a_child_revives_nothing_in_a_list_that_is_being_broken_off(runs):
    inner = try_catch([wait("w")], last=[simple("unlock")], ref="inner")
    aside = sub("aside", workflow(simple("b"), name="kid"), permissive=True)
    run = runs.start(aside, try_catch([fork([CHILD], [inner])], [simple("mend")]))
    runs.fail("b", "a")

    answers = [runs.api.http.post(f"/workflow/{run.task(ref)['subWorkflowId']}/retry") for ref in ("child", "aside")]

    assert [answer.status_code for answer in answers] == [409, 204]
    assert run.open() == ["aside", "guard", "inner", "unlock"]
    runs.complete("unlock", "mend", "b")
    assert run.status() == "COMPLETED"


def test_a_retry_schedules_again_what_could_not_be_scheduled(runs):
    chosen = task("DYNAMIC", "d", {"name": "${workflow.variables.name}"}, dynamicTaskNameParam="name")
    run = runs.start(try_catch([task("NOOP", "n"), chosen], last=[task("SET_VARIABLE", "set", {"name": "a"})]))
    assert run.status() == "FAILED"

    run.do("POST /retry")

    assert run.records() == ["guard IN_PROGRESS", "n COMPLETED", "d SCHEDULED"]


@pytest.mark.parametrize(
    ("target", "records", "caught"),
    [
        ("guard", ["a SCHEDULED"], False),
        ("a", ["a SCHEDULED"], False),
        ("mend", ["a FAILED", "mend SCHEDULED"], True),
        ("tidy", ["a FAILED", "mend COMPLETED", "tidy SCHEDULED"], True),
    ],
)
def test_a_rerun_goes_back_to_the_list_of_its_task(runs, target, records, caught):
    run = runs.start(WHOLE, task("NOOP", "next"))
    runs.fail("a")
    runs.complete("mend", "tidy")

    run.do("POST /rerun", {"reRunFromTaskId": run.task(target)["taskId"]})

    assert run.records() == ["guard IN_PROGRESS", *records]
    assert (run.output("guard")["caught"], "error" in run.output("guard")) == (caught, caught)
    while waiting := run.open()[1:]:
        runs.complete(*waiting)
    assert (run.status(), run.records()[-1]) == ("COMPLETED", "next COMPLETED")


def test_a_restart_begins_afresh(runs):
    run = runs.start(WHOLE)
    runs.fail("a")
    run.do("DELETE ")
    runs.complete("tidy")
    run.do("POST /restart")
    assert (run.open(), run.output("guard")) == (["guard", "a"], {"phase": "try", "caught": False})


def test_retrying_a_child_reopens_the_guard_that_it_failed(runs):
    run = runs.start(try_catch([CHILD], last=[simple("tidy")]))
    runs.fail("a")
    runs.complete("tidy")
    child_id = run.task("child")["subWorkflowId"]

    run.do("POST /retry?resumeSubworkflowTasks=true")
    runs.complete("a", "tidy")

    assert (run.status(), run.task("child")["subWorkflowId"]) == ("COMPLETED", child_id)


def test_a_child_whose_failure_was_caught_is_not_done_again(runs):
    run = runs.start(try_catch([CHILD], [task("NOOP", "mend")]), simple("next"))
    runs.fail("a", "next")
    child_id = run.task("child")["subWorkflowId"]

    run.do("POST /retry?resumeSubworkflowTasks=true")
    assert (run.open(), runs.api.status(child_id)) == (["next"], "FAILED")
    answer = runs.api.http.post(f"/workflow/{child_id}/retry")
    assert (answer.status_code, run.id in answer.text, runs.api.poll("a")) == (409, True, None)


def test_an_upgrade_can_add_a_catch_list_but_not_a_guard_around_what_has_begun(runs):
    runs.api.register(workflow(try_catch([simple("a")], last=[simple("tidy")]), name="moving"))
    run = runs.start(try_catch([simple("a")], last=[simple("tidy")]), name="moving")
    runs.api.register(workflow(try_catch([WHOLE], [wait("w")], ref="outer"), name="moving", version=2))
    assert runs.api.http.post(f"/workflow/{run.id}/upgrade", json={}).status_code == 409

    runs.api.register(workflow(WHOLE, name="moving", version=3))
    run.do("POST /upgrade")
    runs.fail("a")

    assert run.open() == ["guard", "mend"]
