"""Retry, rerun and restart across parents, children and siblings."""

import pytest

from tests.support.decider import Conflict
from tests.support.definitions import fan_out, fork, loop, simple, sub, task, workflow
from tests.support.operators import try_catch

ORDER = workflow(simple("charge"), simple("ship"), name="order")
CHILD = sub("sub", ORDER)
QUOTE = sub("sub", workflow(simple("quote"), name="pricing"))
BILL = simple("bill", {"price": "${sub.output.price}"})


def recover(run, operation):
    getattr(run, operation)()


def failed_at_shipping(decider, *tasks, **fields):
    run = decider.start(*tasks or [CHILD], **fields)
    decider.complete("charge")
    decider.fail("ship")
    return run


def queued(decider, *names):
    return [len(decider.poll_many(name, 10)) for name in names]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("operation", ["retry", "rerun"])
def test_a_cancelled_sibling_is_resumed_in_either_order(decider, order, operation):
    run = decider.start(fork(*[[CHILD], [simple("x")]][::order]))
    decider.complete("charge")
    decider.fail("x")
    child = run.child("sub")

    run.rerun("x") if operation == "rerun" else run.retry(resume_children=True)

    assert queued(decider, "charge") == [0]
    decider.complete("x", "ship")
    assert (run.status(), run.child("sub").id) == ("COMPLETED", child.id)


def test_retrying_a_child_retries_its_parents_other_failures_too(decider):
    run = decider.start(fork([CHILD], [simple("x")]))
    decider.complete("charge")
    decider.fail("x")
    run.child("sub").retry()
    decider.complete("x", "ship")
    assert run.status() == "COMPLETED"


@pytest.mark.parametrize("operation", ["retry", "rerun", "restart"])
@pytest.mark.parametrize("has_failed", [False, True])
def test_nothing_under_a_run_that_a_person_terminated_revives_it(decider, operation, has_failed):
    run = decider.start(sub("sub", workflow(CHILD, name="middle")), simple("after"))
    if has_failed:
        decider.fail("charge")
    run.terminate("cancelled")
    middle = run.child("sub")

    for below in (middle, middle.child("sub")):
        with pytest.raises(Conflict, match=run.id):
            recover(below, operation)

    assert (run.status(), run.view()["reasonForIncompletion"]) == ("TERMINATED", "cancelled")
    run.retry(resume_children=True)
    decider.complete("charge", "ship", "after")
    assert run.status() == "COMPLETED"


def test_retrying_a_child_does_not_revive_a_sibling_that_a_person_terminated(decider):
    run = decider.start(fork([CHILD], [sub("other", workflow(simple("x"), name="other"))]))
    run.child("other").terminate()
    with pytest.raises(Conflict, match=run.child("other").id):
        run.child("sub").retry()
    assert run.status() == "TERMINATED"


@pytest.mark.parametrize("through", ["parent", "child", "restart"])
@pytest.mark.parametrize(
    "around", [lambda *tasks: tasks, lambda *tasks: [try_catch(tasks)], lambda *tasks: [loop(1, *tasks)]]
)
def test_a_rerun_in_a_child_repeats_what_followed_it_in_every_ancestor(decider, through, around):
    middle = workflow(*around(QUOTE, BILL), name="middle", outputParameters={"price": "${bill.input.price}"})
    run = decider.start(simple("first"), sub("sub", middle), BILL, outputParameters={"billed": "${bill.input.price}"})
    decider.complete("first")
    quote = decider.take("quote")
    decider.complete(quote, output={"price": 10})
    decider.complete("bill", "bill")

    addressed = run if through == "parent" else decider.run(quote["workflowInstanceId"])
    addressed.restart() if through == "restart" else addressed.rerun(quote)
    decider.complete("quote", output={"price": 20})
    decider.complete("bill", "bill")

    assert (run.status(), run.view()["output"], queued(decider, "first")) == ("COMPLETED", {"billed": 20}, [0])


def test_a_rerun_in_a_child_stops_what_its_open_parent_had_gone_on_to(decider):
    run = decider.start(QUOTE, fork([BILL], [sub("next", ORDER)]))
    decider.complete("quote", output={"price": 10})
    stale, following = decider.take("bill"), run.child("next")

    run.child("sub").rerun()

    decider.complete(stale)
    assert (run.records(), following.status()) == (["sub IN_PROGRESS"], "TERMINATED")
    decider.complete("quote", output={"price": 20})
    assert decider.take("bill")["inputData"] == {"price": 20}


def test_a_rerun_in_a_child_is_refused_if_it_would_skip_a_finally_list_of_its_open_parent(decider):
    run = decider.start(QUOTE, try_catch([BILL], last=[simple("unlock")]))
    decider.complete("quote")
    with pytest.raises(Conflict):
        run.child("sub").rerun()
    assert run.open() == ["guard", "bill"]


def test_a_rerun_from_a_retried_permissive_task_repeats_what_had_followed_its_first_attempt(decider):
    run = decider.start(
        simple("quote", fields={"permissive": True}), simple("bill", {"price": "${quote.output.price}"})
    )
    decider.fail("quote")
    decider.complete("bill")
    run.retry()
    decider.complete("quote")
    run.rerun("quote")
    decider.complete("quote", output={"price": 20})
    assert decider.poll("bill")["inputData"] == {"price": 20}


def test_a_retry_that_a_terminate_task_would_end_again_is_refused(decider):
    stop = task("TERMINATE", "stop", {"terminationStatus": "FAILED"})
    run = decider.start(sub("sub", workflow(fork([simple("charge"), stop], [simple("x")]), name="order")))
    decider.complete("charge")
    for each in (run, run.child("sub")):
        with pytest.raises(Conflict, match="TERMINATE task stop"):
            each.retry(resume_children=True)


@pytest.mark.parametrize("operation", ["retry", "rerun", "restart"])
def test_a_message_in_the_inbox_outlives_a_failure(decider, operation):
    run = decider.start(simple("x"), task("PULL_WORKFLOW_MESSAGES", "pull"))
    run.push_message({"n": 1})
    decider.fail("x")
    recover(run, operation)
    decider.complete("x")
    assert [message["payload"] for message in run.output("pull")["messages"]] == [{"n": 1}]


def test_a_dry_run_says_what_a_retry_then_does(decider):
    run = failed_at_shipping(decider, fork([CHILD], [simple("x")]))
    child = run.child("sub").id

    plan = run.retry(resume_children=True, dry_run=True)

    named = {key: [tuple(each.values()) for each in plan[key]] for key in ("willRun", "kept", "discarded")}
    assert named == {
        "willRun": [(run.id, "x"), (child, "ship")],
        "kept": [(run.id, "fork"), (child, "charge")],
        "discarded": [],
    }
    assert (plan["reopens"], run.status()) == ([run.id, child], "FAILED")
    assert run.retry(resume_children=True) == plan


REPLACING = [
    lambda run: run.retry(dry_run=True),
    lambda run: run.rerun("sub", dry_run=True),
    lambda run: run.rerun("before", dry_run=True),
    lambda run: run.restart(dry_run=True),
]


def listed(plan, key):
    return [tuple(each.values()) for each in plan[key] if each["referenceTaskName"] != "before"]


@pytest.mark.parametrize("preview", REPLACING)
def test_a_preview_lists_the_work_of_a_failed_child_that_a_new_one_would_repeat(decider, preview):
    inner = workflow(simple("charge"), simple("ship"), name="order")
    run = decider.start(task("NOOP", "before"), sub("sub", workflow(sub("inner", inner), name="middle")))
    decider.complete("charge")
    decider.fail("ship")
    middle = run.child("sub")
    assert listed(preview(run), "discarded") == [(run.id, "sub"), (middle.child("inner").id, "charge")]


@pytest.mark.parametrize("preview", REPLACING)
@pytest.mark.parametrize("is_polled", [False, True])
def test_a_replaced_child_with_no_result_is_listed_only_if_a_worker_had_its_task(decider, preview, is_polled):
    run = decider.start(task("NOOP", "before"), CHILD)
    if is_polled:
        decider.poll_many("charge", 1)
    run.terminate("stop")
    plan = preview(run)
    assert listed(plan, "discarded") == [(run.id, "sub")] * is_polled
    assert listed(plan, "interrupted") == [(run.child("sub").id, "charge")] * is_polled


def test_a_replaced_child_that_is_not_read_counts_as_having_work(decider, monkeypatch):
    monkeypatch.setattr("podium_engine.decider.recovery.planning.MAX_REPLACED_READ", 0)
    run = failed_at_shipping(decider)
    plan = run.restart(dry_run=True)
    assert (listed(plan, "discarded"), plan["truncated"]) == ([(run.id, "sub")], True)


@pytest.mark.parametrize("operation", ["restart", "rerun from the start", "rerun from a task"])
@pytest.mark.parametrize("resets", [False, True])
def test_variables_that_would_carry_over_are_named_and_can_be_reset(decider, operation, resets):
    check, paid = simple("check", {"paid": "${workflow.variables.paid}"}), task("SET_VARIABLE", "set", {"paid": True})
    run = decider.start(check, paid, simple("x"), variables={"paid": False, "zone": "eu"})
    decider.complete("check")
    decider.fail("x")
    again = run.restart if operation == "restart" else run.rerun
    target = ["check"] if operation.endswith("task") else []

    plan = again(*target, dry_run=True)
    again(*target, reset_variables=resets)

    assert plan["carriedVariables"] == [{"workflowId": run.id, "name": "paid"}]
    assert run.view()["variables"] == {"paid": not resets, "zone": "eu"}


def test_a_task_that_is_rerun_reads_the_variables_as_they_were_reset(decider):
    run = decider.start(
        simple("pay", {"n": "${workflow.variables.n}"}), task("SET_VARIABLE", "set", {"n": 5}), variables={"n": 0}
    )
    decider.complete("pay")
    run.restart()
    decider.fail("pay")
    run.rerun("pay", reset_variables=True)
    assert decider.take("pay")["inputData"] == {"n": 0}


def test_a_variable_whose_earlier_value_a_loop_has_dropped_is_not_reset(decider):
    run = decider.start(loop(2, simple("pay"), task("SET_VARIABLE", "set", {"n": 5}), keepLastN=1), variables={"n": 0})
    decider.complete("pay")
    decider.fail("pay")
    with pytest.raises(Conflict, match="keepLastN"):
        run.rerun("pay__2", reset_variables=True)


def test_a_rerun_keeps_the_references_of_a_dynamic_forks_children(decider):
    fans = (fan_out([1], ref=f"fan{n}", join=f"join{n}", forkTaskType="NOOP") for n in (1, 2))
    run = decider.start(fork(*([simple(name), *fan] for name, fan in zip("xy", fans, strict=True))))
    decider.complete("x", "y")
    before = sorted(run.records())
    run.rerun("x")
    decider.complete("x")
    assert sorted(run.records()) == before


def test_a_completed_run_that_is_not_restartable_is_not_rerun_from_the_start(decider):
    run = decider.start(task("NOOP", "n"), restartable=False)
    with pytest.raises(Conflict):
        run.rerun()
