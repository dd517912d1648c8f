"""What a TRY_CATCH takes for a failure, and what it does about one. Operations on it are in their own file."""

import pytest

from podium_engine.runtime import deciding
from tests.support.api import result
from tests.support.definitions import fan_out, fork, http, loop, simple, sub, switch, task, wait, workflow
from tests.support.operators import fork_of, try_catch
from tests.support.runs import Runs
from tests.support.waiting import eventually
from tests.support.web_stub import WebStub


@pytest.fixture
def runs(shared_podium):
    # For the children of dynamic forks.
    shared_podium.call("POST", "/metadata/taskdefs", [{"name": "a", "retryCount": 0}])
    with Runs(shared_podium) as each:
        yield each


def guarded(*attempt, **fields):
    return try_catch(attempt, [simple("mend", {"error": "${guard.output.error}"})], [simple("tidy")], **fields)


def test_without_a_failure_the_catch_list_is_passed_over(runs):
    run = runs.start(guarded(simple("a")), simple("next"))
    runs.complete("a")
    assert run.records() == ["guard IN_PROGRESS", "a COMPLETED", "tidy SCHEDULED"]

    runs.complete("tidy", "next")

    assert (run.status(), run.output("guard")) == ("COMPLETED", {"phase": "finally", "caught": False})


def test_the_catch_list_reads_the_last_attempt_and_the_run_goes_on(runs):
    run = runs.start(guarded(simple("a", {"sum": 5}, retryCount=1), simple("never")), simple("next"))
    runs.fail("a")
    runs.fail("a", reason="declined", output={"code": 51})

    assert run.task("mend")["inputData"]["error"] == {
        "taskId": run.task("a")["taskId"],
        "taskReferenceName": "a",
        "taskDefName": "a",
        "taskType": "a",
        "status": "FAILED",
        "reason": "declined",
        "retryCount": 1,
        "iteration": 0,
        "input": {"sum": 5},
        "output": {"code": 51},
    }
    runs.complete("mend", "tidy", "next")
    assert run.records() == ["guard COMPLETED", *["a FAILED"] * 2, "mend COMPLETED", "tidy COMPLETED", "next COMPLETED"]
    assert (run.status(), run.view()["failedTaskNames"]) == ("COMPLETED", ["a"])


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (switch("x", {"x": [simple("a")]}), "a"),
        (fork([simple("a")], [wait("w")]), "a"),
        (fan_out([{}, {}], forkTaskName="a"), "_a_0"),
        (loop(3, fork([simple("a")], [wait("w")])), "a"),
        (loop(3, fan_out([{}, {}], forkTaskName="a")), "_a_0"),
        (sub("child", workflow(simple("a"), name="kid")), "child"),
        (try_catch([simple("a")], last=[task("NOOP", "n")], ref="inner"), "a"),
        (fork_of([try_catch([simple("a")], last=[task("NOOP", "n")], ref="inner"), wait("w")]), "a"),
        (fork([simple("a")], [try_catch([wait("w")], [simple("unrun")], ref="inner")]), "a"),
        (fork([simple("a", fields={"permissive": True})], [task("NOOP", "n")]), "a"),
        (loop(3, simple("a", fields={"permissive": True})), "a"),
    ],
)
def test_a_failure_at_any_depth_is_caught_and_leaves_nothing_open(runs, attempt, cause):
    run = runs.start(guarded(attempt))
    runs.fail("a")

    assert run.open() == ["guard", "mend"]
    assert run.output("guard")["error"]["taskReferenceName"] == cause
    runs.complete("mend", "tidy")
    assert run.status() == "COMPLETED"


def test_what_is_open_is_cancelled_and_its_late_results_change_nothing(runs):
    with WebStub(held=True) as stub:
        branches = [simple("a")], [simple("b"), simple("never")], [sub("child", workflow(wait("w"), name="kid"))]
        run = runs.start(guarded(fork(*branches, [http("call", stub.url, readTimeOut=60_000)])))
        held = runs.api.take("b")
        eventually(lambda: stub.requests)
        runs.fail("a")
        before = run.records()
        runs.api.complete(held)
        stub.may_answer.set()
        eventually(lambda: not runs.api.engine.runners["http"].leases.held)

    assert run.records() == before
    assert [run.task(ref)["status"] for ref in ("b", "child", "call", "join")] == ["CANCELED"] * 4
    assert run.task("b")["reasonForIncompletion"] == "The try list of guard was broken off, since a had failed."
    assert runs.api.status(run.task("child")["subWorkflowId"]) == "TERMINATED"


LOCKING = try_catch([wait("w")], [simple("unrun")], [simple("unlock")], ref="inner")


@pytest.mark.parametrize(
    "branch",
    [[LOCKING, simple("never")], [try_catch([LOCKING], [simple("nor")], ref="middle")], fork_of([LOCKING], join="j")],
)
def test_a_guard_that_is_cancelled_cleans_up_before_the_one_around_it_goes_on(runs, branch):
    run = runs.start(guarded(fork([simple("a")], branch)))
    runs.fail("a")
    assert (run.open()[-2:], run.output("inner")["error"]["status"]) == (["inner", "unlock"], "CANCELED")

    runs.complete("unlock")

    assert (run.open(), run.task("inner")["status"]) == (["guard", "mend"], "CANCELED")
    assert run.output("guard")["error"]["taskReferenceName"] == "a"


def test_a_catch_list_that_has_begun_is_not_cut_short_by_the_guard_around_it(runs):
    paying = try_catch([simple("ship")], [simple("refund"), simple("tell")], ref="inner")
    run = runs.start(guarded(loop(2, paying, simple("never")), taskDefinition={"name": "g", "timeoutSeconds": 10}))
    runs.fail("ship")
    runs.advance(10)
    runs.advance(10)
    assert run.open() == ["guard", "inner__1", "refund__1"]

    runs.complete("refund", "tell")

    assert (run.open(), run.output("guard")["error"]["status"]) == (["guard", "mend"], "TIMED_OUT")


def test_a_guard_whose_try_list_is_misspelt_does_not_pass_for_done(runs):
    run = runs.start(task("TRY_CATCH", "guard", tryTask=[simple("a")], catchTasks=[simple("mend")]))
    assert (run.status(), run.view()["reasonForIncompletion"]) == ("FAILED", "The TRY_CATCH guard has no tryTasks.")


def test_a_branch_outside_is_left_alone_and_a_join_waits_for_the_whole_guard(runs):
    run = runs.start(fork([guarded(fan_out([{}, {}], forkTaskName="a", join="inner"))], [simple("b")]))
    runs.fail("a")
    runs.complete("b", "mend")
    assert run.open() == ["guard", "join", "tidy"]

    runs.complete("tidy")

    assert (run.status(), run.output("join")["guard"]["caught"]) == ("COMPLETED", True)


def test_each_pass_of_a_loop_begins_afresh(runs):
    run = runs.start(loop(2, try_catch([simple("a")], [task("NOOP", "mend")])))
    runs.fail("a")
    runs.api.wait_for(run.id, "a__2 SCHEDULED")
    runs.complete("a")

    passes = runs.api.wait_for(run.id)["tasks"][0]["outputData"]
    assert (list(passes["1"]), passes["1"]["guard"]["error"]["iteration"]) == (["guard", "a", "mend"], 1)
    assert passes["2"] == {"guard": {"phase": "try", "caught": False}, "a": {}}


@pytest.mark.parametrize(
    ("catch", "failing", "keys"),
    [
        ([], ["a"], ["error"]),
        ([simple("mend")], ["a", "mend"], ["error", "catchError"]),
        ([simple("mend")], ["tidy"], ["finallyError"]),
        ([], ["a", "tidy"], ["error", "finallyError"]),
    ],
)
def test_a_failure_that_is_left_ends_the_run_after_the_finally_list(runs, catch, failing, keys):
    runs.api.register(workflow(task("NOOP", "n"), name="on_failure"))
    run = runs.start(try_catch([simple("a")], catch, [simple("tidy")]), simple("never"), failureWorkflow="on_failure")
    for name in dict.fromkeys(["a", *failing, "tidy"]):
        assert run.status() == "RUNNING"
        runs.fail(name, reason=f"{name} broke") if name in failing else runs.complete(name)

    view, cause = run.view(), run.task(failing[-1])["taskId"]
    assert view["reasonForIncompletion"] == f"Task {cause} failed with status: FAILED and reason: '{failing[-1]} broke'"
    assert (view["status"], run.task("guard")["status"], list(run.output("guard"))[2:]) == ("FAILED", "FAILED", keys)
    assert runs.api.run(view["output"]["conductor.failure_workflow"])["input"]["failureTaskId"] == cause


def test_an_optional_task_is_no_failure_and_a_permissive_one_is_at_the_end_of_its_list(runs):
    steps = simple("a", fields={"optional": True}), simple("b", fields={"permissive": True}), simple("c")
    run = runs.start(guarded(*steps))
    runs.fail("a", "b")
    assert run.open() == ["guard", "c"]

    runs.complete("c", "mend", "tidy")

    assert (run.status(), run.output("guard")["error"]["taskReferenceName"]) == ("COMPLETED", "b")


@pytest.mark.parametrize(("leniency", "ending"), [("optional", "COMPLETED"), ("permissive", "FAILED")])
def test_a_guard_can_be_lenient_itself(runs, leniency, ending):
    run = runs.start(try_catch([simple("a")], last=[task("NOOP", "n")], **{leniency: True}), simple("next"))
    runs.fail("a")
    runs.complete("next")
    assert run.status() == ending


@pytest.mark.parametrize("before", [[], [task("NOOP", "n")]])
def test_a_task_that_cannot_be_scheduled_is_caught(runs, before):
    run = runs.start(guarded(*before, switch("x", {"x": [task("DYNAMIC", "d", dynamicTaskNameParam="name")]})))

    error = run.task("mend")["inputData"]["error"]
    assert (error["taskId"], error["taskReferenceName"], error["status"]) == (None, "d", "FAILED")
    assert error["reason"].startswith("Cannot map a dynamic task")


def test_payloads_too_large_for_an_input_or_for_the_error_are_no_obstacle(runs, monkeypatch):
    monkeypatch.setattr("podium_engine.model.payload.MAX_PAYLOAD_BYTES", 2000)
    too_large = simple("b", {"twice": ["${a.output}", "${a.output}"]})
    run = runs.start(simple("a"), guarded(too_large), try_catch([simple("c", {"blob": "${a.output}"})], ref="second"))
    runs.complete("a", output={"blob": "x" * 1200})
    runs.complete("mend", "tidy")
    runs.fail("c", output={"blob": "y" * 1200})

    assert run.output("guard")["error"]["status"] == "FAILED_WITH_TERMINAL_ERROR"
    assert [run.output("second")["error"][key] for key in ("reason", "input", "output")] == ["it broke", None, None]


def test_a_terminated_child_is_caught(runs):
    run = runs.start(guarded(sub("child", workflow(wait("w"), name="kid"))))
    runs.api.call("DELETE", f"/workflow/{run.task('child')['subWorkflowId']}")
    assert (run.open(), run.output("guard")["error"]["status"]) == (["guard", "mend"], "CANCELED")


@pytest.mark.parametrize(
    "limits",
    [
        {"timeoutPolicy": "TIME_OUT_WF", "pollTimeoutSeconds": 10, "retryCount": 3},
        {"timeoutPolicy": "RETRY", "pollTimeoutSeconds": 10},
        {"timeoutPolicy": "RETRY", "totalTimeoutSeconds": 10, "retryCount": 3},
    ],
)
def test_a_timeout_is_caught_whatever_its_policy(runs, limits):
    run = runs.start(guarded(simple("a", **limits)))
    runs.advance(10)
    assert run.records() == ["guard IN_PROGRESS", "a TIMED_OUT", "mend SCHEDULED"]


def test_the_guards_own_timeout_bounds_its_try_list_alone(runs):
    run = runs.start(
        try_catch([wait("w")], last=[simple("tidy")], taskDefinition={"name": "g", "timeoutSeconds": 7200})
    )
    runs.advance(7199)
    assert run.open() == ["guard", "w"]
    runs.advance(1)
    runs.advance(10_000)
    assert run.open() == ["guard", "tidy"]

    runs.complete("tidy")

    assert (run.status(), run.records()) == ("TIMED_OUT", ["guard TIMED_OUT", "w CANCELED", "tidy COMPLETED"])


def test_the_end_of_the_run_is_never_caught(runs):
    stopped = runs.start(guarded(task("TERMINATE", "stop", {"terminationStatus": "FAILED"})))
    terminated = runs.start(guarded(wait("w")))
    timed_out = runs.start(guarded(wait("w")), timeoutSeconds=5, timeoutPolicy="TIME_OUT_WF")
    runs.api.call("DELETE", f"/workflow/{terminated.id}")
    runs.advance(5)
    runs.complete("tidy", "tidy", "tidy")

    assert [(run.status(), run.records()) for run in (stopped, terminated, timed_out)] == [
        ("FAILED", ["guard CANCELED", "stop COMPLETED", "tidy COMPLETED"]),
        ("TERMINATED", ["guard CANCELED", "w CANCELED", "tidy COMPLETED"]),
        ("TIMED_OUT", ["guard CANCELED", "w CANCELED", "tidy COMPLETED"]),
    ]


def test_a_guard_takes_no_result_from_outside(runs):
    run = runs.start(guarded(wait("w")))
    by_id = runs.api.http.post("/tasks", json=result(run.task("guard")))
    by_ref = runs.api.http.post(f"/tasks/{run.id}/guard/FAILED", json={})

    assert (by_id.status_code, by_ref.status_code, run.open()) == (409, 409, ["guard", "w"])
    assert "Send the result to a task inside it" in by_ref.text


def test_a_reply_for_the_guard_or_for_a_task_that_it_passed_over_or_cancelled_is_a_dead_letter(embed, tmp_path, aws):
    podium = embed(f"sqlite:///{tmp_path}/podium.db", sqs_enabled=True, sqs_queue_prefix=aws.prefix)
    run_id = podium.start(workflow(try_catch([wait("w")], [wait("mend")]), wait("next")))
    for count, ref in enumerate(("guard", "mend", "w"), 1):
        aws.reply(run_id, ref)
        podium.outcomes(count)

    assert podium.outcomes(4) == ["DEAD_LETTER", "KEPT", "APPLIED", "DEAD_LETTER"]
    assert "guard has ended without running mend" in repr(podium.dead_letters())

    run_id = podium.start(workflow(loop(2, try_catch([fork([simple("a")], [wait("paid")])], [wait("mend")]))))
    podium.fail("a")
    aws.reply(run_id, "paid")
    assert podium.outcomes(5)[-1] == "DEAD_LETTER"


def test_the_error_is_masked_as_the_failed_task_is(runs):
    stop = task(
        "TERMINATE", "stop", {"terminationStatus": "FAILED", "terminationReason": "${guard.output.error.reason}"}
    )
    run = runs.start(try_catch([simple("a", {"card": "4111-1111"})], [stop]), maskedFields=["card"])
    runs.fail("a", reason="4111-1111 was declined", output={"card": "4111-1111"})

    alone = runs.api.get(f"/tasks/{run.task('guard')['taskId']}")
    assert alone["outputData"]["error"]["reason"] == "*** was declined"
    assert "4111-1111" not in repr([alone, run.view()])


def test_a_step_reads_no_more_in_a_guard_or_among_many_guards(runs, monkeypatch):
    loaded_rows, decide = [], deciding.decide
    children = [
        try_catch([simple(f"a{n}", name="a")], [simple(f"mend{n}", name="mend")], ref=f"guard{n}") for n in range(100)
    ]
    runs.start(try_catch([fork_of(children)], last=[simple("tidy")]))
    monkeypatch.setattr(deciding, "decide", lambda *given: loaded_rows.append(len(given[0].tasks)) or decide(*given))

    runs.fail("a", "a")
    runs.complete("a", "mend")

    assert max(loaded_rows) == 2


def test_many_guards_are_cancelled_in_a_few_rounds_of_loading(runs, monkeypatch):
    monkeypatch.setattr("podium_engine.decider.cancelling._MANY", 5)
    rounds, decide = [], deciding.decide
    children = [try_catch([wait(f"w{n}")], last=[wait(f"u{n}")], ref=f"guard{n}") for n in range(30)]
    run = runs.start(guarded(fork([simple("a")], fork_of(children, join="all"))))
    monkeypatch.setattr(deciding, "decide", lambda *given: rounds.append(1) or decide(*given))

    runs.fail("a")

    assert (len(run.open()), len(rounds) < 10) == (61, True)


def test_a_definition_without_a_guard_has_none_of_its_fields(runs):
    run = runs.start(fan_out([{}], forkTaskName="a"))
    assert "tryTasks" not in repr(run.view())
