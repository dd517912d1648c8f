"""What joins and expressions make of a task that has no record in the present pass."""

import pytest

from tests.support.definitions import fan_out, fork, loop, simple, switch, task
from tests.support.operators import fork_of, try_catch
from tests.support.runs import Runs


@pytest.fixture
def runs(shared_podium):
    with Runs(shared_podium) as each:
        yield each


@pytest.mark.parametrize(
    "branch",
    [
        [simple("y"), switch("other", {"case": [simple("x")]})],
        [switch("other", {"case": [simple("x")]}, [simple("y")])],
        [switch("other", {"case": [loop(1, simple("x"), ref="inner")]}, [simple("y")])],
        [try_catch([simple("y")], [simple("x")])],
        [simple("y"), loop(1, simple("x"), ref="inner") | {"loopCondition": "", "items": "${workflow.input.none}"}],
    ],
)
@pytest.mark.parametrize("passes", [0, 2])
def test_a_join_passes_over_a_task_that_can_no_longer_run(runs, branch, passes):
    forked = fork(branch, [simple("z")], join_on=["x", "z"])
    run = runs.start(loop(passes, forked) if passes else forked, input={"none": []})
    for _ in range(passes or 1):
        runs.complete("z")
        assert any(name.startswith("join") for name in run.open())
        runs.complete("y")
    assert run.status() == "COMPLETED"


def test_a_join_still_waits_for_the_case_that_is_taken(runs):
    run = runs.start(fork([simple("y"), switch("case", {"case": [simple("w"), simple("x")]})], join_on=["x"]))
    runs.complete("y", "w")
    assert run.open() == ["join", "x"]


def test_a_join_passes_over_a_task_in_another_case_of_its_own_switch(runs):
    run = runs.start(switch("one", {"one": fork([simple("y")], join_on=["y", "x"]), "two": [simple("x")]}))
    runs.complete("y")
    assert run.status() == "COMPLETED"


def test_a_join_on_a_reference_that_no_task_has_fails_and_names_it(runs):
    run = runs.start(fork([simple("y")], join_on=["typo"]))
    runs.complete("y")
    assert (run.status(), "'typo'" in run.view()["reasonForIncompletion"]) == ("FAILED", True)


def test_an_exclusive_join_ends_when_none_of_its_tasks_can_run(runs):
    run = runs.start(switch("other", {"case": [simple("x")]}), task("EXCLUSIVE_JOIN", "either", joinOn=["x"]))
    assert (run.status(), run.output("either")) == ("COMPLETED", {})


@pytest.mark.parametrize("phase", ["catch", "last"])
@pytest.mark.parametrize("charge", [simple("charge"), try_catch([simple("charge")], ref="inner")])
def test_a_catch_or_finally_list_reads_nothing_of_an_earlier_pass(runs, phase, charge):
    refund = simple("refund", {"id": "${charge.output.id}", "why": "${check.status}"})
    runs.start(loop(2, try_catch([simple("check"), charge], **{phase: [refund]})))
    runs.complete("check", "charge", *["refund"] * (phase == "last"), output={"id": "pay-1"})
    runs.fail("check")
    assert runs.api.take("refund")["inputData"] == {"id": None, "why": "FAILED"}


@pytest.mark.parametrize(
    ("body", "per_pass"),
    [
        (fan_out([1, 2], forkTaskType="NOOP"), 4),
        (fork_of([loop(2, task("NOOP", "n"), task("NOOP", "m"), ref="inner")]), 7),
    ],
)
def test_keep_last_n_drops_the_children_of_a_dynamic_fork(runs, body, per_pass):
    run = runs.start(loop(5, body, keepLastN=1))
    assert (run.status(), len(run.records())) == ("COMPLETED", 1 + per_pass)
