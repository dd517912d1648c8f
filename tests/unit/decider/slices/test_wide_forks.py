"""Forks, JOINs and cancellations that take several transactions."""

import itertools

import pytest

from podium_engine.decider.slices import closing
from podium_engine.decider.state import RunState
from tests.support.decider import Conflict
from tests.support.definitions import fan_out, fork, loop, simple, sub, switch, task, workflow

EIGHT = range(8)
SCRIPT = {"evaluatorType": "javascript", "expression": "choose()"}


def listed(children, inputs=None):
    values = {"tasks": children, "inputs": inputs or {}}
    names = {"dynamicForkTasksParam": "tasks", "dynamicForkTasksInputParamName": "inputs"}
    return [task("FORK_JOIN_DYNAMIC", "fan", values, **names), task("JOIN", "join")]


def bundled(children):
    values = {"work": {"dynamicTasks": children}}
    return [task("FORK_JOIN_DYNAMIC", "fan", values, dynamicForkJoinTasksParam="work"), task("JOIN", "join")]


def work(ref, input=None, **fields):
    return task("SIMPLE", ref, input, **fields) | {"name": "work"}


def wide(width):
    return fan_out(list(range(width)), forkTaskName="work")


def finish_work(decider):
    while each := decider.poll("work"):
        decider.complete(each, output=each["inputData"])


def step_until(decider, is_there):
    while not is_there():
        assert decider.step()


def catch_up(decider):
    decider.follows_up = True
    decider.advance(0)


def stored_parts(decider):
    return list(decider._store._buffered.values())


def history(run):
    def payloads(each):
        return {key: value for key, value in each["inputData"].items() if key != "forkedTaskDefs"}, each["outputData"]

    return run.status(), run.records(), [payloads(each) for each in run.view()["tasks"]]


FORKS = {
    "static": fork(*([work(f"w{n}", {"n": n}), task("NOOP", f"n{n}")] for n in EIGHT)),
    "reading siblings": fork(
        [task("SET_VARIABLE", "set", {"v": 1})],
        *([work(f"w{n}", {"v": "${workflow.variables.v}", "set": "${set.status}"})] for n in EIGHT),
    ),
    "cases not taken": fork(
        *([switch("x" if n % 2 else "y", {"x": [work(f"w{n}", {"n": n})]}, ref=f"s{n}")] for n in EIGHT),
        join_on=[f"w{n}" for n in EIGHT],
    ),
    "inputs": fan_out([{"n": n, "text": "$${workflow.workflowType}"} for n in EIGHT], forkTaskName="work"),
    "data": fan_out("${workflow.input.rows}", forkTaskName="work"),
    "listed": listed([work(f"w{n}") for n in EIGHT], {f"w{n}": {"n": n} for n in EIGHT}),
    "bundled": bundled([{"taskName": "work", "referenceName": f"w{n}", "input": {"n": n}} for n in EIGHT]),
    "in a loop": [loop(2, wide(8))],
    "twice": [wide(8), fan_out(list(EIGHT), "again", "end", forkTaskName="work")],
}


@pytest.mark.parametrize("is_late", [False, True], ids=["in time", "out of time"])
@pytest.mark.parametrize("tasks", FORKS.values(), ids=FORKS)
def test_a_fork_in_slices_has_the_same_attempts_order_and_results(decider, small_slices, tasks, is_late):
    def result():
        before = len(decider.decisions)
        run = decider.start(*tasks, input={"rows": [f"${{workflow.version}} {n}" for n in EIGHT]})
        transactions = len(decider.decisions) - before
        finish_work(decider)
        return history(run), transactions

    whole, one = result()
    small_slices()
    decider.is_out_of_time = decider.is_far_out_of_time = lambda: is_late
    sliced, several = result()

    assert (whole[0], one, several > 6) == ("COMPLETED", 1, True)
    assert sliced == whole
    assert not stored_parts(decider)


def test_a_narrow_fork_with_slow_branches_drafts_one_in_each_transaction(decider):
    tasks = fork(*([work(f"w{n}", {"n": n})] for n in EIGHT))
    whole = history(decider.start(tasks))
    decider.is_out_of_time = decider.is_far_out_of_time = lambda: True
    assert history(decider.start(tasks)) == whole
    assert len(decider.decisions) > 16


def test_a_dynamic_fork_that_is_short_of_time_does_not_read_its_group_again_for_each_child(decider):
    decider.is_out_of_time = lambda: True
    assert len(decider.start(wide(200)).open()) == 201
    assert len(decider.decisions) < 20


def test_large_inputs_are_stored_a_few_in_each_transaction_and_limited_in_all(decider, monkeypatch):
    monkeypatch.setattr("podium_engine.decider.operator.MAX_INPUTS_PER_SLICE", 1500)
    monkeypatch.setattr("podium_engine.decider.flow._INPUT_LENGTH_PER_STEP", 1)
    tasks = fork(*([work(f"w{n}", {"text": "x" * 1000})] for n in EIGHT))
    assert len(decider.start(tasks).open()) == 9
    assert max(len(each.ready) for each in decider.decisions) == 2

    monkeypatch.setattr("podium_engine.decider.inputs.MAX_INPUTS_AT_ONCE", 7000)
    assert "over 7000 bytes in all" in decider.start(tasks).view()["reasonForIncompletion"]


def test_branches_that_begin_with_a_condition_are_drafted_in_slices(decider, small_slices):
    small_slices()
    run = decider.start(fork(*([switch("", {"x": [work(f"w{n}")]}, ref=f"s{n}") | SCRIPT] for n in EIGHT)))
    for _ in range(3):
        decider.finish_scripts("x")
    assert run.open() == [f"w{n}" for n in EIGHT]


def test_wide_forks_in_the_branches_of_a_wide_fork_get_different_references(decider, small_slices):
    small_slices()
    branches = (fan_out(list(range(4)), f"fan{n}", f"join{n}", forkTaskName="work") for n in range(4))
    run = decider.start(fork(*branches))
    finish_work(decider)
    children = [each.split()[0] for each in run.records() if "_work_" in each]
    assert (run.status(), len(set(children)), "_work_0" in children) == ("COMPLETED", 16, True)


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        (work("w0"), "duplicate task reference name: w0"),
        (work("join"), "duplicate task reference name: join"),
        (work("w8") | {"optional": []}, "tasks[8].optional"),
        (task("SWITCH", "w8", evaluatorType="none"), "No evaluator"),
    ],
)
def test_a_bad_last_branch_fails_the_fork_before_any_branch_starts(decider, small_slices, last, cause):
    small_slices()
    run = decider.start(listed("${workflow.input.tasks}"), input={"tasks": [*(work(f"w{n}") for n in EIGHT), last]})
    assert (run.status(), run.records()) == ("FAILED", ["fan CANCELED"])
    assert (cause in run.view()["reasonForIncompletion"], stored_parts(decider)) == (True, [])


def test_a_try_catch_catches_a_bad_branch_of_a_wide_fork(decider, small_slices):
    small_slices()
    bad = listed([work(f"w{n % 7}") for n in EIGHT])
    run = decider.start(task("TRY_CATCH", "try", tryTasks=bad, catchTasks=[work("caught")]))
    assert run.open() == ["try", "caught"]


def test_no_transaction_and_no_progress_grows_with_the_width(decider, small_slices):
    def largest(width):
        del decider.decisions[:]
        run, lengths = decider.start(fan_out(list(range(width)), forkTaskType="NOOP")), []
        while decider.step():
            lengths.append(len(decider._store.runs[run.id].execution.progress))
        assert run.status() == "COMPLETED"
        return max(len(each.tasks) for each in decider.decisions), max(lengths)

    small_slices()
    decider.follows_up = False
    (rows, length), (more_rows, more_length) = largest(30), largest(90)
    assert (more_rows, more_length < length + 10) == (rows, True)


@pytest.mark.parametrize("recover", ["retry", "rerun", "restart"])
def test_a_run_that_is_terminated_after_any_transaction_recovers_with_each_branch_once(decider, small_slices, recover):
    small_slices()
    for transactions in itertools.count():
        decider.follows_up = False
        run = decider.start(wide(11))
        if not all(decider.step() for _ in range(transactions)):
            break
        run.terminate()
        catch_up(decider)
        assert (run.status(), run.open()) == ("TERMINATED", [])

        run.rerun("fan") if recover == "rerun" else getattr(run, recover)()
        finish_work(decider)

        done = sorted(each for each in run.records() if each.startswith("_") and each.endswith("COMPLETED"))
        assert (run.status(), done) == ("COMPLETED", sorted(f"_work_{n} COMPLETED" for n in range(11)))
        assert list(run.output("join")) == [f"_work_{n}" for n in range(11)]
    assert transactions > 10


def test_a_retry_after_a_branch_fails_opens_the_remaining_branches(decider, small_slices):
    small_slices()
    decider.register_tasks({"name": "work", "retryCount": 0})
    decider.follows_up = False
    run = decider.start(wide(12))
    step_until(decider, lambda: "_work_0" in run.open())
    decider.fail("work")
    catch_up(decider)
    assert (run.status(), "_work_11 CANCELED" in run.records()) == ("FAILED", False)

    run.retry()
    finish_work(decider)
    assert (run.status(), len(run.output("join")), stored_parts(decider)) == ("COMPLETED", 12, [])


def test_wide_forks_in_the_items_of_a_for_each_are_terminated_and_retried(decider, small_slices):
    small_slices()
    decider.follows_up = False
    run = decider.start(task("FOR_EACH", "each", {"items": [1, 2]}, loopOver=wide(12)))
    step_until(decider, lambda: len(run.open()) > 12)
    run.terminate()
    catch_up(decider)
    assert (run.status(), run.open()) == ("TERMINATED", [])

    run.retry()
    finish_work(decider)
    done = [each for each in run.records() if each.startswith("_") and each.endswith("COMPLETED")]
    assert (run.status(), len(done), len(set(done)), stored_parts(decider)) == ("COMPLETED", 24, 24, [])


def test_a_finally_list_runs_when_a_run_is_terminated_while_its_fork_opens(decider, small_slices):
    small_slices()
    decider.follows_up = False
    run = decider.start(task("TRY_CATCH", "try", tryTasks=wide(12), finallyTasks=[simple("undo")]))
    step_until(decider, lambda: "_work_3" in run.open())
    run.terminate()
    catch_up(decider)
    assert run.open() == ["try", "undo"]
    decider.complete("undo")
    assert run.status() == "TERMINATED"


def test_a_pause_stops_a_fork_between_two_slices(decider, small_slices):
    small_slices()
    decider.follows_up = False
    run = decider.start(wide(12))
    step_until(decider, lambda: "_work_0" in run.open())
    run.pause()
    opened = run.open()
    catch_up(decider)
    assert (run.open(), "_work_11" in opened) == (opened, False)
    with pytest.raises(Conflict, match="is a fork"):
        decider.report(run.task("fan"), "COMPLETED")

    run.resume()
    finish_work(decider)
    assert (run.status(), len(run.output("join"))) == ("COMPLETED", 12)


def test_a_run_times_out_while_its_fork_opens(decider, small_slices):
    small_slices()
    decider.follows_up = False
    run = decider.start(wide(12), timeoutSeconds=5, timeoutPolicy="TIME_OUT_WF")
    step_until(decider, lambda: "_work_3" in run.open())
    decider.advance(5)
    catch_up(decider)
    assert (run.status(), run.open()) == ("TIMED_OUT", [])


def test_a_wide_join_reports_the_failures_of_every_slice(decider, small_slices):
    small_slices()
    decider.register_tasks({"name": "work", "retryCount": 0})
    run = decider.start(fork(*([work(f"w{n}", permissive=True)] for n in EIGHT)))
    for n, each in reversed(list(enumerate(decider.poll_many("work", 8)))):
        assert run.task("join")["status"] == "IN_PROGRESS"
        decider.fail(each, reason=f"r{n}") if n in (1, 7) else decider.complete(each, output={"n": n})
    assert (run.task("join")["status"], run.task("join")["reasonForIncompletion"]) == ("FAILED", "r1 r7")
    assert len(run.output("join")) == 6


def test_a_wide_join_fails_if_its_outputs_add_up_to_too_much(decider, small_slices, monkeypatch):
    small_slices()
    monkeypatch.setattr("podium_engine.decider.records.MAX_GATHERED_OUTPUT", 200)
    run = decider.start(wide(9))
    finish_work(decider)
    assert ("the limit is 200" in run.task("join")["reasonForIncompletion"], stored_parts(decider)) == (True, [])


def test_a_terminate_ends_the_run_at_once_and_cancels_its_children_in_slices(decider, small_slices):
    small_slices()
    run = decider.start(fork(*([sub(f"s{n}", workflow(simple("a"), name="kid"))] for n in EIGHT), [work("late")]))
    late = decider.take("work")
    decider.follows_up = False
    del decider.decisions[:]

    run.terminate()
    assert (run.status(), "late" in run.open()) == ("TERMINATED", True)
    decider.complete(late)
    catch_up(decider)

    assert (run.task("late")["status"], run.open()) == ("CANCELED", [])
    assert {run.child(f"s{n}").status() for n in EIGHT} == {"TERMINATED"}
    assert max(len(each.tasks) for each in decider.decisions) <= 4


def test_a_fork_of_large_payloads_is_opened_and_joined_a_few_tasks_at_a_time(decider, monkeypatch):
    task_counts, initialise = [], RunState.__init__

    def count_tasks(run, loaded, *others):
        task_counts.append(len(loaded.tasks))
        initialise(run, loaded, *others)

    monkeypatch.setattr(RunState, "__init__", count_tasks)
    branches = ([work(f"b{index}", {"data": "${workflow.input.data}"})] for index in range(12))
    run = decider.start(fork(*branches), input={"data": "x" * 1_000_000})
    assert max(len(each.tasks) for each in decider.decisions) <= 5
    while each := decider.poll("work"):
        decider.complete(each, output={"n": 1})

    assert run.status() == "COMPLETED"
    assert list(run.output("join")) == [f"b{index}" for index in range(12)]
    assert max(task_counts) <= 6


def test_tasks_with_large_payloads_are_cancelled_a_few_at_a_time(decider, monkeypatch):
    monkeypatch.setattr(closing, "BYTES_PER_SLICE", 100_000)
    branches = ([work(f"b{index}", {"data": "${workflow.input.data}"})] for index in range(12))
    run = decider.start(fork(*branches), input={"data": "x" * 30_000})
    decider.decisions.clear()

    run.terminate()

    assert (run.status(), run.open()) == ("TERMINATED", [])
    assert max(len(each.tasks) for each in decider.decisions) == 3
