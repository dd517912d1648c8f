from sqlalchemy import func, select

from podium_engine.store import schema
from tests.support.definitions import fan_out, fork, inline, loop, simple, task, wait, workflow


def test_a_message_without_a_suffix_ends_the_wait_of_each_pass_in_turn(messaging, aws):
    run_id = messaging.start(workflow(loop(3, simple("a"), wait("w"))))
    for number in (1, 2, 3):
        attempt = messaging.take("a")
        assert attempt["referenceTaskName"] == f"a__{number}"
        messaging.complete(attempt)
        aws.reply(run_id, "w", note=number)
        aws.wait_until_empty()
        assert messaging.task(run_id, f"w__{number}")["outputData"]["note"] == number
    messaging.wait_for(run_id)


def test_double_underscores_in_references_are_only_text(podium):
    run_id = podium.start(
        workflow(loop(3, simple("eu__fetch"), simple("eu__store", {"n": "${eu__fetch.output.n}"}), ref="eu__loop"))
    )
    for number in (1, 2, 3):
        podium.complete("eu__fetch", {"n": number})
        store = podium.take("eu__store")
        assert (store["referenceTaskName"], store["inputData"]) == (f"eu__store__{number}", {"n": number})
        podium.complete(store)
    assert (podium.status(run_id), len(podium.records(run_id))) == ("COMPLETED", 7)


def test_a_running_loop_shows_and_offers_its_earlier_passes(podium):
    run_id = podium.start(workflow(loop(3, simple("a", {"first": "${loop.output.1.a.n}"}))))
    podium.complete("a", {"n": 7})
    assert podium.take("a")["inputData"] == {"first": 7}
    record = podium.task(run_id, "loop")
    expected = {"iteration": 2, "1": {"a": {"n": 7}}, "2": {"a": {}}}
    assert record["outputData"] == podium.get(f"/tasks/{record['taskId']}")["outputData"] == expected


def test_a_long_loop_of_instant_tasks_spans_transactions_and_runs_each_pass_once(podium):
    body = task("SET_VARIABLE", "note", {"last": "${each.output.loopItem}"})
    each = task("DO_WHILE", "each", items="${workflow.input.items}", loopCondition="", loopOver=[body])
    run = podium.wait_for(podium.start(workflow(each), {"items": list(range(900))}))
    assert [record["inputData"]["last"] for record in run["tasks"][1:]] == list(range(900))


def test_passes_that_are_not_kept_leave_no_rows_behind(podium):
    run_id = podium.start(workflow(loop(30, loop(2, inline("calc", "1"), ref="inner"), keepLastN=2)))
    run = podium.wait_for(run_id)
    names = [record["referenceTaskName"] for record in run["tasks"]]
    assert names == ["loop", "inner__29", "calc__29__1", "calc__29__2", "inner__30", "calc__30__1", "calc__30__2"]
    assert list(run["tasks"][0]["outputData"]) == ["iteration", "29", "30"]
    assert podium.sql(select(func.count()).select_from(schema.tasks)) == [(7,)]


def test_a_wide_fork_joins_only_after_its_last_result(podium):
    run_id = podium.start(workflow(fan_out(list(range(300)), forkTaskName="a")))
    held, *others = podium.poll_many("a", 300)
    for attempt in others:
        podium.complete(attempt, {"n": attempt["inputData"]["input"]})
    assert podium.task(run_id, "join")["status"] == "IN_PROGRESS"

    podium.complete(held, {"n": 0})
    assert podium.run(run_id)["output"] == {f"_a_{index}": {"n": index} for index in range(300)}


def test_dynamic_forks_that_open_together_give_their_children_distinct_references(podium):
    branches = (fan_out([1], ref=name, join=f"{name}_join", forkTaskName="a") for name in ("left", "right"))
    podium.start(workflow(fork(*branches)))
    assert [attempt["referenceTaskName"] for attempt in podium.poll_many("a", 9)] == ["_a_0", "_right_a_0"]
