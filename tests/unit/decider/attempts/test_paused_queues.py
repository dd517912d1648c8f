"""What a paused queue does to system tasks and to timeouts."""

import pytest

from podium_engine.model.pauses import PausedTime, postponed, suspended
from podium_engine.model.records import ADMISSION_PREFIX
from tests.support.definitions import event, fan_out, for_each, http, inline, simple, sub, task, wait, workflow

DAY = 86_400
URI = "http://127.0.0.1:1/"
TIMES_OUT = {"timeoutSeconds": 100, "timeoutPolicy": "TIME_OUT_WF"}


def assert_times_out_after(decider, run, seconds):
    decider.advance(seconds - 1)
    assert run.status() == "RUNNING"
    decider.advance(1)
    assert run.status() in ("TIMED_OUT", "FAILED")


@pytest.mark.parametrize(
    ("paused", "expected"),
    [
        ([], 200),
        ([(10, 100)], 200),
        ([(50, 120)], 220),
        ([(200, 300)], 200),
        ([(150, 300), (340, 400)], 410),
        ([(150, 300), (160, 170), (290, 310)], 360),
        ([(110, 120), (150, 0, 7)], suspended(7, 60)),
    ],
)
def test_paused_time_counts_once_and_only_before_the_deadline(paused, expected):
    assert postponed(200, 100, [PausedTime(*each) for each in paused]) == expected


@pytest.mark.parametrize("setting", ["pollTimeoutSeconds", "totalTimeoutSeconds"])
def test_a_queued_task_keeps_the_time_that_it_had_left_and_is_woken_once_meanwhile(decider, setting):
    run = decider.start(simple("a", **{setting: 100}))
    decider.advance(30)
    decider.pause_queue("a")
    before = len(decider.decisions)
    for _ in range(5):
        decider.advance(DAY)
    assert len(decider.decisions) == before + 1

    decider.resume_queue("a")
    assert_times_out_after(decider, run, 70)


def test_a_pause_of_one_domain_stops_no_timeout_in_another(decider):
    decider.pause_queue("a", "eu")
    assert_times_out_after(decider, decider.start(simple("a", pollTimeoutSeconds=100)), 100)


def test_a_dead_workers_task_is_retried_during_a_pause_within_its_total_timeout(decider):
    run = decider.start(simple("a", retryCount=1, responseTimeoutSeconds=50, totalTimeoutSeconds=100))
    decider.take("a")
    decider.pause_queue("a")
    decider.advance(DAY)
    assert run.records() == ["a TIMED_OUT", "a SCHEDULED"]

    decider.resume_queue("a")
    decider.complete(decider.take("a"))
    assert run.status() == "COMPLETED"


@pytest.mark.parametrize(
    "held",
    [
        http("a", URI),
        inline("a", "1"),
        event("a", "conductor"),
        sub("a", workflow(wait("w"), name="child")),
        task("START_WORKFLOW", "a", {"startWorkflow": {"workflowDef": workflow(wait("w"), name="other")}}),
        task("SET_VARIABLE", "a", {"x": 1}),
        task("HUMAN", "a"),
        wait("a", duration="1s"),
    ],
    ids=lambda held: held["type"],
)
def test_a_system_task_starts_only_after_the_resume(decider, held):
    decider.pause_queue("a")
    run = decider.start(held, **TIMES_OUT)
    decider.advance(DAY)
    assert (run.records(), run.task("a")["startTime"], decider.outbox) == (["a SCHEDULED"], 0, [])

    decider.resume_queue("a")
    if held["type"] == "INLINE":
        decider.finish_scripts(1)
    assert run.task("a")["startTime"]
    assert run.status() in ("RUNNING", "COMPLETED")


def test_a_system_task_that_was_admitted_just_before_a_pause_is_held_again(decider):
    decider.pause_queue("a")
    run = decider.start(event("a", "conductor"))
    decider.follows_up = False
    decider.resume_queue("a")
    decider.pause_queue("a")
    decider.step()
    assert (run.records(), decider.outbox) == (["a SCHEDULED"], [])

    decider.follows_up = True
    decider.resume_queue("a")
    assert len(decider.outbox) == 1


def test_a_script_that_is_running_finishes_during_a_pause(decider):
    run = decider.start(inline("a", "1"))
    decider.pause_queue("a")
    decider.finish_scripts(1)
    assert run.status() == "COMPLETED"


def test_a_held_script_is_not_run_ahead_of_its_start(decider):
    decider.pause_queue("b")
    decider.start(task("FORK_JOIN", "fork", forkTasks=[[inline("a", "1")], [inline("b", "2")]]), task("JOIN", "j"))
    assert len(decider._jobs) == 1


def test_the_retry_of_a_call_is_held_and_its_timeout_leaves_out_the_pause(decider):
    definition = {"name": "a", "retryCount": 1, "retryDelaySeconds": 10, "responseTimeoutSeconds": 50, **TIMES_OUT}
    run = decider.start(http("a", URI, {"taskDefinition": definition}))
    decider.pause_queue("a")
    decider.finish_call(error="refused")
    decider.advance(DAY)
    assert (run.records(), decider._jobs) == (["a FAILED", "a SCHEDULED"], {})

    decider.resume_queue("a")
    decider.finish_call({})
    assert run.status() == "COMPLETED"


def test_a_polling_task_makes_its_next_call_after_the_resume(decider):
    request = {"uri": URI, "method": "GET", "pollingInterval": 60}
    run = decider.start(task("HTTP_POLL", "a", {"http_request": request}))
    decider.pause_queue("a")
    decider.finish_call({"response": {"statusCode": 503}})
    decider.advance(DAY)
    assert run.task("a")["pollCount"] == 1

    decider.resume_queue("a")
    assert run.task("a")["pollCount"] == 2


def test_a_paused_run_leaves_the_queue_and_returns_to_it(decider):
    decider.pause_queue("a")
    run = decider.start(inline("a", "1"))
    run.pause()
    assert decider.poll(ADMISSION_PREFIX + "a") is None

    run.resume()
    decider.resume_queue("a")
    decider.finish_scripts(1)
    assert run.status() == "COMPLETED"


@pytest.mark.parametrize(
    "tasks",
    [
        simple("a"),
        fan_out([{}] * 150, forkTaskName="a"),
        sub("child", "registered"),
        sub("child", workflow(sub("inner", workflow(simple("a"), name="inner")), name="child")),
    ],
    ids=["task", "wide fork", "registered child", "inline grandchild"],
)
def test_a_runs_timeout_stops_while_a_pause_holds_its_work(decider, tasks):
    decider.register(workflow(simple("a"), name="registered"))
    run = decider.start(tasks, **TIMES_OUT)
    decider.advance(30)
    decider.pause_queue("a")
    decider.advance(DAY)
    decider.advance(DAY)
    decider.resume_queue("a")
    assert_times_out_after(decider, run, 70)


def dynamic(name):
    return task("DYNAMIC", "chosen", {"name": name}, dynamicTaskNameParam="name")


def fork_of(listed):
    settings = {"dynamicForkTasksParam": "tasks", "dynamicForkTasksInputParamName": "inputs"}
    return [task("FORK_JOIN_DYNAMIC", "fork", {"tasks": listed, "inputs": {}}, **settings), task("JOIN", "join")]


def child_with(*tasks):
    return sub("child", workflow(*tasks, name="child"), {"given": "${workflow.input.given}"})


def start_with(decider, tasks, given):
    decider.register(workflow(simple("a"), name="registered"))
    return decider.start(tasks, input={"given": given}, **TIMES_OUT)


GIVEN = "${workflow.input.given}"
WRITTEN_CHILDREN = {
    "forked children": (fan_out([{}], forkTaskWorkflow="registered"), None),
    "listed child": (fork_of([sub("child", "registered")]), None),
    "forked grandchildren": (child_with(*fan_out(GIVEN, forkTaskWorkflow="registered")), [{}]),
    "child's forked tasks": (child_with(*fan_out(GIVEN, forkTaskName="a")), [{}]),
    "child's dynamic task": (child_with(dynamic("a")), None),
}
CHILDREN_FROM_DATA = {
    "child's name": (sub("child", GIVEN), "registered"),
    "child's definition": (
        task("SUB_WORKFLOW", "child", subWorkflowParam={"name": "child", "workflowDefinition": GIVEN}),
        workflow(simple("a"), name="child"),
    ),
    "forked children's name": (fan_out([{}], forkTaskWorkflow=GIVEN), "registered"),
    "list of children": (fork_of(GIVEN), [sub("child", "registered")]),
    "name of a child's task": (child_with(dynamic(GIVEN)), "a"),
    "name of a child's forked tasks": (child_with(*fan_out([{}], forkTaskName=GIVEN)), "a"),
    "child's list": (child_with(*fork_of(GIVEN)), [simple("a")]),
    "member of a child's list": (child_with(*fork_of([wait("w"), GIVEN])), simple("a")),
    "name in a child's list": (child_with(*fork_of([simple("b", name=GIVEN)])), "a"),
    "one task of a wide fork": (fork_of(GIVEN), [simple("a" if n == 110 else f"b{n}") for n in range(220)]),
}


@pytest.mark.parametrize("case", WRITTEN_CHILDREN | CHILDREN_FROM_DATA)
def test_a_runs_timeout_stops_for_held_work_that_is_chosen_at_run_time(decider, case):
    run = start_with(decider, *(WRITTEN_CHILDREN | CHILDREN_FROM_DATA)[case])
    decider.advance(30)
    decider.pause_queue("a")
    decider.advance(DAY)
    decider.resume_queue("a")
    assert_times_out_after(decider, run, 70)


@pytest.mark.parametrize("case", WRITTEN_CHILDREN | CHILDREN_FROM_DATA)
def test_a_pause_that_holds_none_of_its_work_stops_no_timeout(decider, case):
    decider.pause_queue("unrelated")
    assert_times_out_after(decider, start_with(decider, *(WRITTEN_CHILDREN | CHILDREN_FROM_DATA)[case]), 100)


@pytest.mark.parametrize(
    "tasks",
    [[child_with(wait("w"), simple("a"))], [*fan_out([{}] * 150, forkTaskName="b"), simple("a")]],
    ids=["child", "wide fork"],
)
def test_a_pause_of_a_queue_that_a_run_has_yet_to_reach_stops_no_timeout(decider, tasks):
    decider.pause_queue("a")
    assert_times_out_after(decider, start_with(decider, tasks, None), 100)


@pytest.mark.parametrize("paused_seconds", [20, DAY])
@pytest.mark.parametrize("is_resumed", [True, False])
@pytest.mark.parametrize("limited", ["run", "task"])
def test_a_parent_gets_exactly_the_time_for_which_a_grandchild_was_held(decider, limited, is_resumed, paused_seconds):
    child = child_with(sub("inner", workflow(simple("a"), name="inner")), wait("w"))
    if limited == "task":
        child["taskDefinition"] = {"name": "child", "retryCount": 0, "responseTimeoutSeconds": 50, **TIMES_OUT}
    run = decider.start(child, **(TIMES_OUT if limited == "run" else {}))
    decider.advance(30)
    decider.pause_queue("a")
    decider.advance(paused_seconds)
    if is_resumed:
        decider.resume_queue("a")
    run.child("child").child("inner").answer("a")
    assert_times_out_after(decider, run, 70)


def test_an_upgraded_run_remembers_the_time_for_which_it_was_held(decider):
    decider.register(workflow(simple("a"), wait("w"), **TIMES_OUT))
    decider.pause_queue("a")
    run = decider.start_registered("flow")
    decider.advance(60)
    decider.resume_queue("a")
    decider.complete(decider.take("a"))
    run.upgrade()
    assert_times_out_after(decider, run, 100)


def test_a_pause_of_a_type_stops_the_timeout_above_a_fork_of_that_type(decider):
    decider.pause_queue("WAIT")
    run = start_with(decider, child_with(*fan_out(GIVEN, forkTaskType="WAIT", forkTaskName="w")), [{}])
    decider.advance(DAY)
    decider.resume_queue("WAIT")
    assert_times_out_after(decider, run, 100)


def test_a_run_remembers_a_pause_that_ended_before_its_timer_fired(decider):
    decider.pause_queue("a")
    run = decider.start(simple("a"), wait("w"), **TIMES_OUT)
    decider.advance(60)
    decider.resume_queue("a")
    decider.complete(decider.take("a"))
    assert_times_out_after(decider, run, 100)


def test_a_run_that_a_pause_does_not_hold_times_out_as_usual(decider):
    decider.pause_queue("a")
    assert_times_out_after(decider, decider.start(wait("w"), simple("a"), **TIMES_OUT), 100)


def test_a_runs_timeout_runs_again_once_its_held_task_is_completed_by_hand(decider):
    decider.pause_queue("a")
    run = decider.start(simple("a"), wait("w"), **TIMES_OUT)
    decider.advance(DAY)
    run.answer("a")
    assert_times_out_after(decider, run, 100)


def test_the_timeout_of_a_loop_stops_while_a_pause_holds_its_body(decider):
    definition = {"name": "each", "retryCount": 0, "responseTimeoutSeconds": 50, **TIMES_OUT}
    run = decider.start(for_each([1, 2], simple("a"), fields={"taskDefinition": definition}))
    decider.advance(30)
    decider.pause_queue("a")
    decider.advance(DAY)
    decider.resume_queue("a")
    assert_times_out_after(decider, run, 70)


def test_a_pause_does_not_cut_a_finally_list_short(decider):
    run = decider.start(task("TRY_CATCH", "try", tryTasks=[wait("w")], finallyTasks=[simple("refund")]))
    decider.pause_queue("refund")
    run.terminate()
    decider.advance(DAY)
    decider.resume_queue("refund")
    decider.complete(decider.take("refund"))
    assert (run.status(), run.task("refund")["status"]) == ("TERMINATED", "COMPLETED")
