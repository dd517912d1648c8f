"""Runs that are hard on the decider. None may harm another, or be left where nobody can reach it."""

import pytest

from podium_engine.task_types import set_variable
from tests.support.definitions import fan_out, fork, inline, loop, simple, sub, switch, task, workflow


def test_a_name_made_from_an_id_of_the_same_decision_can_be_looked_up(podium):
    chosen = task("DYNAMIC", "d", {"name": "job_${n.taskId}"}, dynamicTaskNameParam="name")
    run_id = podium.start(workflow(task("NOOP", "n"), chosen))
    assert podium.take(f"job_{podium.task(run_id, 'n')['taskId']}")["workflowInstanceId"] == run_id


def test_a_fault_in_the_decider_sets_the_run_aside_and_loses_no_result(podium, monkeypatch):
    run_id = podium.start(
        workflow(sub("s", workflow(simple("a"), name="kid")), task("SET_VARIABLE", "v", {"n": "${s.output.n}"}))
    )
    with monkeypatch.context() as patch:
        patch.setattr(set_variable, "set_variables", lambda *_: 1 / 0)
        podium.complete("a", {"n": 7})
        run = podium.run(run_id)
        assert (run["status"], podium.records(run_id)) == ("PAUSED", ["s COMPLETED"])
        assert "ZeroDivisionError" in run["reasonForIncompletion"]

    podium.call("PUT", f"/workflow/{run_id}/resume")

    run = podium.run(run_id)
    assert (run["status"], run["variables"], "reasonForIncompletion" in run) == ("COMPLETED", {"n": 7}, False)


def test_a_value_too_large_to_compare_fails_its_run(podium):
    run_id = podium.start(workflow(simple("a"), switch("${a.output.list}", {"x": []})))
    podium.complete("a", {"list": [None] * 1_900_000})
    run = podium.get(f"/workflow/{run_id}", includeTasks=False)
    assert (run["status"], "too large" in run["reasonForIncompletion"]) == ("FAILED", True)


@pytest.fixture
def wide(podium):
    def run_with(branches):
        reading = ([simple(f"b{index}", {"blob": "${a.output.blob}"}, name="b")] for index in range(branches))
        run_id = podium.start(workflow(simple("a"), fork(*reading)))
        podium.complete("a", {"blob": "x" * 10_000})
        return podium.run(run_id)

    return run_with


def test_a_decision_too_large_for_one_statement_is_written_in_several(wide, monkeypatch):
    monkeypatch.setattr("podium_engine.store.drivers.postgres.statements.MAX_PARAMETER_LENGTH", 30_000)
    assert [len(record["inputData"].get("blob", "")) for record in wide(20)["tasks"][2:-1]] == [10_000] * 20


def test_a_fork_whose_inputs_add_up_to_too_much_fails_its_run(wide, monkeypatch):
    monkeypatch.setattr("podium_engine.decider.inputs.MAX_INPUTS_AT_ONCE", 100_000)
    assert (wide(9)["status"], wide(11)["status"]) == ("RUNNING", "FAILED")


@pytest.mark.parametrize("gathering", [fork([simple("a")], [simple("b")]), loop(1, simple("a"), simple("b"))])
def test_a_join_or_loop_whose_outputs_add_up_to_too_much_fails(podium, monkeypatch, gathering):
    monkeypatch.setattr("podium_engine.decider.records.MAX_GATHERED_OUTPUT", 1500)
    run_id = podium.start(workflow(gathering))
    for name in "ab":
        podium.complete(name, {"blob": "x" * 1000})
    assert "the limit is 1500" in podium.wait_for(run_id, "FAILED")["reasonForIncompletion"]


def test_a_pull_takes_only_the_messages_that_fit_and_loses_none(podium):
    pulls = (task("PULL_WORKFLOW_MESSAGES", ref, {"batchSize": 2}) for ref in ("first", "second"))
    run_id = podium.start(workflow(simple("a"), *pulls))
    sizes = (6_000_000, 11_000_000, 6_000_000)
    answers = [
        podium.http.post(f"/workflow/{run_id}/messages", json={"blob": "x" * size}).status_code for size in sizes
    ]
    podium.complete("a")
    assert answers == [200, 400, 200]
    assert [record["outputData"]["count"] for record in podium.wait_for(run_id)["tasks"][1:]] == [1, 1]


def test_the_conditions_of_a_forks_branches_make_one_job_and_each_script_task_another(podium, monkeypatch):
    runner, jobs = podium.engine.runners["scripts"], []
    run = runner.run
    monkeypatch.setattr(runner, "run", lambda job, trails: (jobs.append(job), run(job, trails)))
    script = {"evaluatorType": "javascript", "expression": "String($.value)"}
    branches = ([switch("x", {"x": []}, ref=f"s{index}") | script] for index in range(20))
    scripts = [{"evaluatorType": "javascript", "expression": "1"}] * 20
    podium.wait_for(
        podium.start(workflow(fork(*branches), fan_out(scripts, join="end", forkTaskType="INLINE"), inline("i", "1")))
    )
    assert len(jobs) == 1 + 20 + 1
