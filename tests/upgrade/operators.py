"""Runs that are open in each operator. A case runs on the released server up to its `yield`, and then on this one."""

from tests.support.definitions import fan_out, fork, http, inline, loop, simple, sub, switch, task, wait, workflow
from tests.support.operators import fork_of, poll, try_catch
from tests.support.waiting import eventually
from tests.upgrade.site import calls


def switches_and_an_exclusive_join(site):
    older = task("DECISION", "tier", {"t": "x"}, caseValueParam="t", decisionCases={"x": [simple("gold")]})
    cases = {"bank": [simple("bank"), older], "card": [simple("card")]}
    joined = task("EXCLUSIVE_JOIN", "paid", joinOn=["card", "gold"])
    run_id = site.start("switching", switch("${workflow.input.by}", cases), joined, input={"by": "bank"})
    site.complete("bank")
    yield
    assert site.finish(run_id, "gold")["output"] == {"by": "gold"}


def a_fork_with_one_branch_done(site):
    run_id = site.start("forking", fork([simple("left")], [simple("right_1"), simple("right_2")]))
    site.complete("left")
    yield
    site.finish(run_id, "right_1", "right_2")
    assert site.podium.task(run_id, "join")["outputData"] == {"left": {"by": "left"}, "right_2": {"by": "right_2"}}


def a_fork_with_tolerated_failures(site):
    branches = [simple(kind, fields={kind: True}) for kind in ("optional", "permissive")]
    run_id = site.start("tolerating", fork(*([each] for each in (*branches, simple("sound")))))
    site.podium.fail("optional")
    site.podium.fail("permissive")
    yield
    site.finish(run_id, "sound", status="FAILED")
    assert {"optional COMPLETED_WITH_ERRORS", "sound COMPLETED", "join FAILED"} < set(site.podium.records(run_id))


def dynamic_forks_under_way_and_to_come(site):
    first = fan_out([{"n": 0}, {"n": 1}, {"n": 2}], forkTaskName="item")
    run_id = site.start("fanning", first, fork_of([simple("listed")], ref="second", join="last"))
    site.complete("item")
    held = site.podium.take("item")
    yield
    site.podium.complete(held, {"by": "item"})
    assert site.finish(run_id, "item", "listed")["output"] == {"listed": {"by": "listed"}}
    assert site.podium.task(run_id, "join")["outputData"] == {f"_item_{n}": {"by": "item"} for n in range(3)}


def a_dynamic_fork_of_children(site):
    site.podium.register(workflow(simple("piece"), name="piece"))
    run_id = site.start("fanning_children", fan_out([{}, {}], forkTaskWorkflow="piece"))
    site.complete("piece")
    yield
    assert [each["by"] for each in site.finish(run_id, "piece")["output"].values()] == ["piece"] * 2


def nested_loops_around_a_fork(site):
    cell = fork([simple("cell")], [task("NOOP", "beside")])
    run_id = site.start("grid", loop(2, loop(2, cell, ref="column"), ref="row"))
    site.complete("cell", "cell", "cell")
    yield
    site.finish(run_id, "cell")
    cells = [record for record in site.podium.records(run_id) if record.startswith("cell")]
    assert cells == [f"cell__{row}__{column} COMPLETED" for row in (1, 2) for column in (1, 2)]


def a_loop_over_a_list_that_keeps_its_last_passes(site):
    body = [simple("word", {"word": "${each.output.loopItem}"})]
    each = task("DO_WHILE", "each", {"keepLastN": 2}, items="${workflow.input.words}", loopCondition="", loopOver=body)
    run_id = site.start("listing", each, input={"words": list("abcde")}, outputParameters={"all": "${each.output}"})
    site.complete("word", "word", "word")
    yield
    output = site.finish(run_id, "word", "word")["output"]["all"]
    assert (output["iteration"], output["loopItem"], [key for key in output if key.isdigit()]) == (5, "e", ["4", "5"])


def _guarded(site, name, *after):
    lists = ([simple(f"{name}_{phase}")] for phase in ("try", "catch", "finally"))
    return site.start(name, try_catch(*lists), *after, outputParameters={"caught": "${guard.output.caught}"})


def a_try_list(site):
    run_id = _guarded(site, "trying")
    yield
    site.podium.fail("trying_try")
    assert site.finish(run_id, "trying_catch", "trying_finally")["output"] == {"caught": True}


def a_try_list_that_is_then_terminated(site):
    run_id = _guarded(site, "stopping")
    yield
    site.podium.call("DELETE", f"/workflow/{run_id}")
    site.finish(run_id, "stopping_finally", status="TERMINATED")


def a_try_list_that_was_terminated_and_is_retried(site):
    run_id = _guarded(site, "stopped")
    site.podium.call("DELETE", f"/workflow/{run_id}")
    yield
    site.podium.call("POST", f"/workflow/{run_id}/retry")
    assert site.finish(run_id, "stopped_try", "stopped_finally")["output"] == {"caught": False}


def a_child_in_a_try_list_whose_parent_is_then_terminated(site):
    child = workflow(try_catch([simple("child_try")], last=[simple("child_finally")]), name="guarded_child")
    run_id = site.start("guarding_child", try_catch([sub("kid", child)], last=[simple("parent_finally")]))
    yield
    site.podium.call("DELETE", f"/workflow/{run_id}")
    site.finish(run_id, "child_finally", "parent_finally", status="TERMINATED")
    site.podium.wait_for(site.podium.task(run_id, "kid")["subWorkflowId"], "TERMINATED")


def a_catch_list(site):
    run_id = _guarded(site, "catching", simple("told", {"why": "${guard.output.error.reason}"}))
    site.podium.fail("catching_try", "declined")
    yield
    site.finish(run_id, "catching_catch", "catching_finally", "told")
    assert site.podium.task(run_id, "told")["inputData"] == {"why": "declined"}


def a_finally_list_with_a_failure_left(site):
    run_id = _guarded(site, "cleaning")
    site.podium.fail("cleaning_try")
    site.podium.fail("cleaning_catch", "no refund")
    yield
    assert "no refund" in site.finish(run_id, "cleaning_finally", status="FAILED")["reasonForIncompletion"]


def an_inner_finally_list_that_a_failed_try_list_waits_for(site):
    inner = try_catch([simple("inner_try")], last=[simple("inner_finally")], ref="inner")
    run_id = site.start("nesting", try_catch([fork([inner], [simple("outer_try")])], [simple("outer_catch")]))
    site.podium.fail("outer_try")
    yield
    assert site.podium.poll("outer_catch") is None
    site.finish(run_id, "inner_finally", "outer_catch")


def a_parent_with_an_open_grandchild_and_a_child_to_come(site):
    site.podium.register(workflow(simple("deep"), name="grandchild"), workflow(simple("later"), name="later"))
    site.podium.register(workflow(sub("down", "grandchild"), sub("again", "grandchild"), name="child"))
    last = sub("inline", workflow(simple("written_out"), name="written_out"))
    run_id = site.start("parent", sub("first", "child"), sub("second", "later"), last)
    site.podium.register(workflow(simple("too_new"), name="later", version=2))
    yield
    site.finish(run_id, "deep", "deep", "later", "written_out")
    assert site.podium.task(run_id, "first")["outputData"]["by"] == "deep"


def a_parent_that_is_then_terminated(site):
    run_id = site.start("ending", sub("kid", workflow(simple("orphan"), name="orphan")))
    child = site.podium.task(run_id, "kid")["subWorkflowId"]
    yield
    site.podium.call("DELETE", f"/workflow/{run_id}")
    site.podium.wait_for(child, "TERMINATED")
    assert site.podium.poll("orphan") is None


def waits_for_a_person_an_update_and_a_message(site):
    inbox = task("PULL_WORKFLOW_MESSAGES", "inbox")
    unread = task("PULL_WORKFLOW_MESSAGES", "unread")
    asking = site.start("asking", fork([task("HUMAN", "review")], [wait("update")], [inbox]))
    reading = site.start("reading", simple("before_reading"), unread)
    site.podium.call("POST", f"/workflow/{reading}/messages", {"text": "early"})
    asked = site.start("asked", task("HUMAN", "review"))
    site.podium.call("POST", f"/tasks/{asked}/review/COMPLETED", {"approved": True})
    yield
    [decided] = site.podium.get("/podium/human-tasks", workflowType="asked", decided="true")["results"]
    assert decided["workflowId"] == asked
    [listed] = site.podium.get("/podium/human-tasks", workflowType="asking")["results"]
    assert listed["workflowId"] == asking
    for ref in ("review", "update"):
        site.podium.call("POST", f"/tasks/{asking}/{ref}/COMPLETED", {"by": ref})
    assert not site.podium.get("/podium/human-tasks", workflowType="asking")["totalHits"]
    site.podium.call("POST", f"/workflow/{asking}/messages", {"text": "late"})
    output = site.finish(asking)["output"]
    assert (output["review"], output["inbox"]["messages"][0]["payload"]) == ({"by": "review"}, {"text": "late"})
    assert site.finish(reading, "before_reading")["output"]["messages"][0]["payload"] == {"text": "early"}


def workers_tasks_of_a_chosen_name_and_a_custom_type(site):
    chosen = task("DYNAMIC", "ship", {"name": "by_${workflow.input.way}"}, dynamicTaskNameParam="name")
    run_id = site.start("choosing", fork([chosen], [task("RENDER_PDF", "invoice")]), input={"way": "post"})
    yield
    output = site.finish(run_id, "by_post", "RENDER_PDF")["output"]
    assert output == {"ship": {"by": "by_post"}, "invoice": {"by": "RENDER_PDF"}}


def instant_tasks_that_are_still_to_come(site):
    site.podium.register(workflow(task("NOOP", "nothing"), name="spawned"))
    results = {ref: f"${{{ref}.output.result}}" for ref in ("js", "py", "old", "jq")}
    run_id = site.start(
        "computing",
        task("SET_VARIABLE", "set", {"n": 2}),
        simple("before_computing"),
        inline("js", "$.n * 10", n="${workflow.variables.n}"),
        inline("py", "return 1 + 2", evaluatorType="python"),
        task("LAMBDA", "old", {"n": "${workflow.input.big}", "scriptExpression": "return 4;"}),
        task("JSON_JQ_TRANSFORM", "jq", {"list": [5], "queryExpression": ".list[0]"}),
        task("START_WORKFLOW", "spawn", {"startWorkflow": {"name": "spawned"}}),
        task("TERMINATE", "stop", {"terminationStatus": "COMPLETED", "workflowOutput": results}),
        input={"big": 2**70, "text": "5 € \0 \U0001f600"},
    )
    yield
    assert site.finish(run_id, "before_computing")["output"] == {"js": 20, "py": 3, "old": 4, "jq": 5}
    site.finish(site.podium.task(run_id, "spawn")["outputData"]["workflowId"])


def an_http_call_in_flight(site):
    site.podium.call("PUT", "/secrets/api_key", "key-of-the-peer")
    call = http(
        "call", f"{site.silent.url}/call", headers={"X-Key": "${workflow.secrets.api_key}"}, readTimeOut=300_000
    )
    run_id = site.start("calling", call)
    calls(site.silent, "/call", 1)
    yield
    assert site.finish(run_id)["output"]["response"]["statusCode"] == 200
    assert [each.headers["x-key"] for each in calls(site.silent, "/call", 2)] == ["key-of-the-peer"] * 2


def an_http_poll_between_calls(site):
    run_id = site.start("polling", poll("ready", f"{site.failing.url}/poll", "$.output.response.statusCode === 200"))
    eventually(lambda: site.podium.task(run_id, "ready")["outputData"].get("nextPollTime"))
    yield
    assert site.finish(run_id)["output"]["pollCount"] == 2
