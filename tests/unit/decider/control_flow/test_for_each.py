"""FOR_EACH: the order and number of open items, what each item reads, failures, and the output."""

import pytest

from podium_engine.decider.control_flow.for_each import output
from tests.support.decider import Conflict
from tests.support.definitions import fan_out, for_each, fork, loop, simple, sub, switch, task, wait, workflow

ITEM = {"item": "${each.output.loopItem}"}


def noop(ref, input=None):
    return task("NOOP", ref, input)


def try_catch(tried, caught=(), final=(), ref="guard"):
    return task("TRY_CATCH", ref, tryTasks=list(tried), catchTasks=list(caught), finallyTasks=list(final))


def counts(run, ref="each"):
    return [run.output(ref)[key] for key in ("itemCount", "startedCount", "completedCount", "failedCount")]


def test_items_start_in_order_and_only_max_concurrency_are_open(decider):
    run = decider.start(for_each(list("abcd"), wait("w", i="${each.output.loopIndex}", **ITEM), maxConcurrency=2))
    assert run.records() == ["each IN_PROGRESS", "w__1 IN_PROGRESS", "w__2 IN_PROGRESS"]
    run.answer("w__2", {"n": 2})
    assert (run.open(), counts(run)) == (["each", "w__1", "w__3"], [4, 3, 1, 0])
    assert run.task("w__3")["inputData"] == {"i": 2, "item": "c"}
    for number in (3, 4, 1):
        run.answer(f"w__{number}", {"n": number})
    assert run.status() == "COMPLETED"
    assert run.view()["output"] == {
        "itemCount": 4,
        "startedCount": 4,
        "completedCount": 4,
        "failedCount": 0,
        "results": [{"n": 1}, {"n": 2}, {"n": 3}, {"n": 4}],
        "failures": [],
    }


def test_ten_items_are_open_by_default(decider):
    assert len(decider.start(for_each(list(range(30)), simple("a"))).open()) == 11


def test_an_empty_list_runs_nothing(decider):
    run = decider.start(for_each([], simple("a")))
    assert (run.records(), run.output("each")["results"]) == (["each COMPLETED"], [])


def test_a_reference_reads_the_task_of_its_own_item(decider):
    body = simple("a", ITEM), wait("w"), simple("b", {"a": "${a.output.n}", "before": "${before.output.n}", **ITEM})
    run = decider.start(wait("before"), for_each([10, 20, 30], *body))
    run.answer("before", {"n": 5})
    for each in decider.poll_many("a", 3):
        decider.complete(each, output={"n": each["inputData"]["item"] + 1})
    for number in (1, 3, 2):
        run.answer(f"w__{number}")
        assert decider.take("b")["inputData"] == {"a": number * 10 + 1, "before": 5, "item": number * 10}


def test_a_task_that_this_item_did_not_run_reads_as_null(decider):
    body = switch("${each.output.loopItem}", {"yes": [noop("a")]}), simple("b", {"a": "${a.status}"})
    decider.start(for_each(["yes", "no"], *body))
    inputs = {each["referenceTaskName"]: each["inputData"]["a"] for each in decider.poll_many("b", 2)}
    assert inputs == {"b__1": "COMPLETED", "b__2": None}


def test_an_automatic_retry_reads_its_own_item(decider):
    decider.start(for_each(["x", "y"], simple("a", ITEM, retryCount=1)))
    first, _ = decider.poll_many("a", 2)
    decider.fail(first)
    assert decider.take("a")["inputData"] == {"item": "x"}


def test_items_are_data_and_never_templates(decider):
    rows = ["${workflow.input.secret}", {"nested": "${workflow.workflowId}"}]
    decider.start(for_each("${workflow.input.rows}", simple("a", ITEM)), input={"rows": rows, "secret": "s"})
    assert [each["inputData"]["item"] for each in decider.poll_many("a", 2)] == rows


def test_a_task_after_the_for_each_cannot_read_its_body(decider):
    run = decider.start(for_each([1], noop("a")), simple("b", {"a": "${a.output}"}))
    assert run.status() == "FAILED"
    assert "Read each.output.results instead" in run.task("b")["reasonForIncompletion"]


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"items": None}, "The input items must be a list, but is null."),
        ({"items": {"a": 1}}, "The input items must be a list, but is an object."),
        ({"most": 0}, "The input maxConcurrency must be a whole number from 1 to 1000."),
        ({"most": 1001}, "The input maxConcurrency must be"),
        ({"most": 1.5}, "The input maxConcurrency must be"),
        ({"most": True}, "The input maxConcurrency must be"),
        ({"tolerated": -1}, "The input toleratedFailures must be"),
        ({"tolerated": "101%"}, "The input toleratedFailures must be"),
        ({"tolerated": "few"}, "The input toleratedFailures must be"),
    ],
)
def test_a_bad_input_fails_the_task_before_any_item_starts(decider, given, reason):
    settings = {"maxConcurrency": "${workflow.input.most}", "toleratedFailures": "${workflow.input.tolerated}"}
    run = decider.start(for_each("${workflow.input.items}", simple("a"), **settings), input={"items": [1], **given})
    assert run.records() == ["each FAILED_WITH_TERMINAL_ERROR"]
    assert run.task("each")["reasonForIncompletion"].startswith(reason)


def test_too_many_failures_start_no_more_items_and_let_the_open_ones_finish(decider):
    run = decider.start(for_each(list("abc"), simple("a"), maxConcurrency=2), simple("after"))
    first, second = decider.poll_many("a", 2)
    decider.fail(second, reason="no stock")
    assert (run.status(), run.open()) == ("RUNNING", ["each", "a__1"])
    decider.complete(first, output={"n": 1})
    assert (run.status(), counts(run)) == ("FAILED", [3, 2, 1, 1])
    assert run.output("each")["results"] == [{"n": 1}, None, None]
    error = {"taskId": second["taskId"], "taskReferenceName": "a", "status": "FAILED", "reason": "no stock"}
    assert run.output("each")["failures"] == [{"loopIndex": 1, "loopItem": "b", **error}]
    assert run.task("each")["reasonForIncompletion"] == (
        "1 of 3 items failed, and toleratedFailures allows 0. "
        "The first has the index 1, and its task a ended as FAILED: no stock"
    )


@pytest.mark.parametrize(
    ("tolerated", "status"), [(2, "COMPLETED"), (1, "FAILED"), ("50%", "COMPLETED"), ("49.9%", "FAILED")]
)
def test_failures_are_tolerated_up_to_a_count_or_a_percentage(decider, tolerated, status):
    run = decider.start(for_each([1, 2, 3, 4], simple("a"), toleratedFailures=tolerated))
    decider.fail("a", "a")
    decider.complete("a", "a")
    assert (run.status(), counts(run)) == (status, [4, 4, 2, 2])


def test_a_failure_cancels_the_other_branches_of_its_item_only(decider):
    run = decider.start(for_each([1, 2], fork([simple("a")], [wait("w")]), toleratedFailures=1))
    decider.fail("a")
    assert run.open() == ["each", "a__2", "w__2", "join__2"]
    decider.complete("a", output={"n": 2})
    run.answer("w__2")
    assert (run.status(), run.output("each")["results"]) == ("COMPLETED", [None, {"a__2": {"n": 2}}])


def test_a_join_waits_only_for_the_tasks_of_its_item(decider):
    maybe = switch("${each.output.loopItem}", {"yes": [wait("w")]})
    run = decider.start(for_each(["yes", "no", "yes"], fork([maybe], [noop("n")], join_on=["w", "n"])))
    assert run.open() == ["each", "w__1", "join__1", "w__3", "join__3"]
    run.answer("w__3")
    assert run.open() == ["each", "w__1", "join__1"]


def test_each_item_has_its_own_dynamic_fork(decider):
    body = fan_out("${each.output.loopItem}", forkTaskName="child")
    run = decider.start(for_each([[1, 2], [3]], body))
    for child in reversed(decider.poll_many("child", 3)):
        decider.complete(child, output={"n": child["inputData"]["input"]})
    results = [[each["n"] for each in result.values()] for result in run.output("each")["results"]]
    assert (run.status(), results) == ("COMPLETED", [[1, 2], [3]])
    assert {"_fan_child_0__1 COMPLETED", "_fan_child_0__2 COMPLETED"} < set(run.records())


def test_optional_and_permissive_tasks_apply_within_their_item(decider):
    body = simple("a", fields={"optional": True}), simple("b", fields={"permissive": True}), noop("c")
    run = decider.start(for_each([1, 2], *body, toleratedFailures=1))
    decider.fail("a", "a", "b")
    decider.complete("b")
    assert (run.status(), counts(run), run.task("c__1")["status"]) == ("COMPLETED", [2, 2, 1, 1], "COMPLETED")


def test_a_step_that_cannot_be_scheduled_fails_its_item(decider):
    run = decider.start(for_each([None, []], fan_out("${each.output.loopItem}"), toleratedFailures=1))
    [failure] = run.output("each")["failures"]
    assert (run.status(), failure["taskId"], failure["taskReferenceName"]) == ("COMPLETED", None, "fan")


def test_nested_for_each_tasks_read_both_items(decider):
    cell = simple("cell", {"row": "${each.output.loopIndex}", "value": "${inner.output.loopItem}"})
    run = decider.start(for_each([["a", "b"], ["c"]], for_each("${each.output.loopItem}", cell, ref="inner")))
    for each in reversed(decider.poll_many("cell", 3)):
        decider.complete(each, output=each["inputData"])
    assert [each["results"] for each in run.output("each")["results"]] == [
        [{"row": 0, "value": "a"}, {"row": 0, "value": "b"}],
        [{"row": 1, "value": "c"}],
    ]


def test_a_do_while_in_the_body_has_the_iterations_of_its_item(decider):
    run = decider.start(for_each(["x", "y"], loop(2, simple("a", ITEM))))
    while each := decider.poll("a"):
        decider.complete(each, output=each["inputData"])
    assert run.output("each")["results"] == [
        {"iteration": 2, "1": {"a": {"item": item}}, "2": {"a": {"item": item}}} for item in "xy"
    ]


def test_keep_last_n_deletes_the_items_of_a_for_each(decider):
    run = decider.start(loop(3, for_each([1, 2], noop("n")), keepLastN=1))
    assert run.records() == ["loop COMPLETED", "each__3 COMPLETED", "n__3__1 COMPLETED", "n__3__2 COMPLETED"]
    assert (len(decider.stored_items()), len(decider.stored_lists())) == (2, 1)


def test_a_child_runs_for_each_item(decider):
    run = decider.start(for_each(["x", "y"], sub("call", workflow(simple("a", {"v": "${workflow.input.item}"})), ITEM)))
    for each in decider.poll_many("a", 2):
        decider.complete(each, output=each["inputData"])
    assert [each["v"] for each in run.output("each")["results"]] == ["x", "y"]


def test_a_try_catch_in_the_body_handles_its_own_item(decider):
    undo = simple("undo", {"why": "${guard.output.error.reason}", **ITEM})
    run = decider.start(for_each(["x", "y"], try_catch([simple("a")], [undo])))
    decider.fail("a", reason="first")
    decider.fail("a", reason="second")
    undone = decider.poll_many("undo", 2)
    assert [each["inputData"] for each in undone] == [{"why": "first", "item": "x"}, {"why": "second", "item": "y"}]
    decider.complete(*undone)
    assert (run.status(), counts(run)) == ("COMPLETED", [2, 2, 2, 0])


def test_a_catch_list_reads_the_failures(decider):
    report = simple("report", {"failed": "${each.output.failures[*].loopItem}"})
    decider.start(try_catch([for_each(["x"], simple("a"))], [report]))
    decider.fail("a")
    assert decider.take("report")["inputData"] == {"failed": ["x"]}


def test_a_cancelled_for_each_runs_the_finally_lists_of_its_items(decider):
    each = for_each([1, 2, 3], try_catch([wait("w")], final=[simple("release")], ref="inner"), maxConcurrency=2)
    run = decider.start(try_catch(fork([each], [simple("other")]), [simple("undo")]))
    decider.fail("other")
    assert sorted(run.open()) == ["each", "guard", "inner__1", "inner__2", "release__1", "release__2"]
    decider.complete("release", "release")
    assert (run.task("each")["status"], run.open()) == ("CANCELED", ["guard", "undo"])


def test_terminating_runs_the_finally_lists_of_the_open_items(decider):
    run = decider.start(for_each([1, 2, 3], try_catch([wait("w")], final=[simple("release")]), maxConcurrency=2))
    run.terminate()
    decider.complete("release", "release")
    assert (run.status(), run.open(), counts(run)) == ("TERMINATED", [], [3, 2, 0, 0])


def test_its_own_timeout_cancels_the_open_items(decider):
    timed = {"taskDefinition": {"name": "each", "timeoutSeconds": 5}}
    run = decider.start(for_each([1, 2], wait("w"), maxConcurrency=1, fields=timed))
    decider.advance(5)
    assert (run.status(), run.records()) == ("TIMED_OUT", ["each TIMED_OUT", "w__1 CANCELED"])


def test_a_timeout_in_the_body_fails_only_its_item(decider):
    run = decider.start(for_each([1, 2], simple("a", timeoutSeconds=5, responseTimeoutSeconds=5), toleratedFailures=1))
    decider.take("a")
    decider.advance(5)
    decider.complete("a")
    assert (run.status(), run.output("each")["failures"][0]["status"]) == ("COMPLETED", "TIMED_OUT")


def test_a_paused_run_starts_no_item(decider):
    run = decider.start(for_each([1, 2], simple("a"), maxConcurrency=1))
    run.pause()
    decider.complete("a")
    assert run.open() == ["each"]
    run.resume()
    assert run.open() == ["each", "a__2"]


def test_items_whose_first_task_needs_a_script_start_in_order(decider):
    choice = switch(None, {"go": [wait("w")]}) | {"evaluatorType": "javascript", "expression": "choose()"}
    run = decider.start(for_each([1, 2], choice))
    decider.finish_scripts("go")
    decider.finish_scripts("go")
    assert run.open() == ["each", "w__1", "w__2"]


def test_an_update_by_reference_needs_the_suffix_of_its_item(decider):
    run = decider.start(for_each([1, 2], wait("w"), maxConcurrency=1))
    with pytest.raises(Conflict, match="needs its item's suffix"):
        run.answer("w")
    with pytest.raises(Conflict, match="ends with its items"):
        run.answer("each")
    with pytest.raises(Conflict, match="has only 2 items"):
        run.answer("w__3")


def test_an_early_answer_waits_for_its_item_and_a_late_one_is_refused(decider):
    run = decider.start(for_each([1, 2, 3], wait("w"), maxConcurrency=1))
    assert run.answer("w__2", {"n": 2}) is None
    run.answer("w__1", {"n": 1})
    assert (run.output("w__2"), run.open()) == ({"n": 2}, ["each", "w__3"])
    with pytest.raises(Conflict, match="has ended"):
        run.answer("w__1", {"n": "late"})


def test_an_early_answer_for_an_item_that_fails_becomes_a_dead_letter(decider):
    run = decider.start(for_each([1, 2], simple("a"), wait("w"), toleratedFailures=1))
    run.answer("w__1", {"n": 1})
    decider.fail("a")
    assert run.dead_letters() == [('{"n":1}', "The item of w__1 has ended.")]


@pytest.mark.parametrize(("limit", "value"), [("MAX_LISTED_ITEMS", 1), ("MAX_LISTED_BYTES", 10)])
def test_results_that_are_too_large_are_replaced_by_their_route(decider, monkeypatch, limit, value):
    monkeypatch.setattr(output, limit, value)
    count, first = (
        task("SET_VARIABLE", "count", {"n": "${each.output.completedCount}"}),
        simple("first", {"n": "${each.output.results[0]}"}),
    )
    run = decider.start(for_each([1, 2], simple("a")), count, first)
    decider.complete("a", "a", output={"n": 1})
    path = f"/api/podium/tasks/{run.task('each')['taskId']}/items"
    assert (run.output("each")["results"], run.task("count")["inputData"]) == (
        {"tooLarge": True, "path": path},
        {"n": 2},
    )
    assert run.status() == "FAILED"
    assert run.task("first")["reasonForIncompletion"].endswith(f"Read them in pages from {path}.")


@pytest.mark.parametrize("read", ["results", "results[0]", "results[*].n", "results.length()"])
def test_results_that_are_too_large_cannot_be_read_from_a_copy_either(decider, monkeypatch, read):
    monkeypatch.setattr(output, "MAX_LISTED_ITEMS", 1)
    copy = task("SET_VARIABLE", "copy", {"batch": "${each.output}"})
    run = decider.start(
        for_each([1, 2], simple("a")), copy, simple("last", {"n": f"${{workflow.variables.batch.{read}}}"})
    )
    decider.complete("a", "a", output={"n": 1})
    assert run.status() == "FAILED"
    assert run.task("last")["reasonForIncompletion"].endswith(f"/tasks/{run.task('each')['taskId']}/items.")


@pytest.mark.parametrize("read", ["${each.input.items}", "${each.input}"])
@pytest.mark.parametrize(
    "rows",
    [list(range(5000)), ["x" * (33_000 if number % 90 == 3 else number) for number in range(300)]],
    ids=["even", "uneven"],
)
def test_an_expression_reads_a_list_that_is_too_large_to_show(decider, rows, read):
    each = for_each("${workflow.input.rows}", simple("a", {"read": read}), maxConcurrency=1)
    run = decider.start(try_catch([each], [simple("after", {"read": read})]), input={"rows": rows})
    inside = decider.take("a")
    decider.fail(inside)
    expected = rows if "items" in read else {"items": rows, "maxConcurrency": 1}
    assert inside["inputData"] == decider.take("after")["inputData"] == {"read": expected}
    assert run.task("each")["inputData"]["items"]["tooLarge"]


@pytest.mark.parametrize("ending", [wait("last"), switch("yes", {"yes": [wait("last")], "no": [noop("other")]})])
def test_the_result_is_from_the_end_of_the_body_even_if_a_branch_ends_later(decider, ending):
    run = decider.start(for_each([1], fork([noop("n")], [wait("side")], join_on=["n"]), ending))
    run.answer("last__1", {"from": "last"})
    run.answer("side__1", {"from": "side"})
    assert run.output("each")["results"] == [{"from": "last"}]


def test_an_update_for_a_forked_child_needs_the_suffix_of_its_item(decider):
    run = decider.start(
        for_each([[1], [2]], fan_out("${each.output.loopItem}", forkTaskName="child"), maxConcurrency=1)
    )
    with pytest.raises(Conflict, match="needs its item's suffix, as in _fan_child_0__1"):
        run.answer("_fan_child_0")
    assert run.answer("_fan_child_0__2") is None
    run.answer("_fan_child_0__1")
    assert run.status() == "COMPLETED"


def test_an_early_answer_without_a_suffix_never_ends_a_forked_child_of_an_item(decider):
    each = for_each([[1]], fan_out("${each.output.loopItem}", forkTaskName="child"))
    later = task("FORK_JOIN_DYNAMIC", "later", {"forkTaskName": "b", "forkTaskInputs": []}), task("JOIN", "later_join")
    run = decider.start(wait("first"), each, *later)
    run.answer("_fan_child_0")
    run.answer("first")
    assert "_fan_child_0__1" in run.open()


@pytest.mark.parametrize(
    "path", ["each.output..n", "each.output.*[0]", "copy.input.all[0].results[0]", "copy.input.all[*].results[*].n"]
)
def test_no_path_looks_into_results_that_are_too_large(decider, monkeypatch, path):
    monkeypatch.setattr(output, "MAX_LISTED_ITEMS", 1)
    copy = task("SET_VARIABLE", "copy", {"all": ["${each.output}"]})
    run = decider.start(for_each([1, 2], simple("a")), copy, simple("last", {"n": f"${{{path}}}"}))
    decider.complete("a", "a", output={"n": 1})
    assert run.status() == "FAILED"
    assert f"/tasks/{run.task('each')['taskId']}/items" in run.task("last")["reasonForIncompletion"]
