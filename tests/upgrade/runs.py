"""Queues, timers, limits and recovery. A case runs on the released server up to its `yield`, and then on this one."""

from tests.support.definitions import fork, loop, simple, sub, task, wait, workflow
from tests.support.operators import try_catch
from tests.support.waiting import eventually


def queued_tasks_by_priority_and_domain(site):
    site.podium.register(workflow(simple("queued"), name="queueing"))
    low, high = (site.podium.start("queueing", priority=priority) for priority in (1, 9))
    apart = site.podium.start("queueing", taskToDomain={"*": "canary"})
    yield
    tasks = [*site.podium.poll_many("queued", 5), site.podium.take("queued", domain="canary")]
    assert [each["workflowInstanceId"] for each in tasks] == [high, low, apart]
    for each in tasks:
        site.podium.complete(each)
        site.finish(each["workflowInstanceId"])


def a_task_that_a_worker_holds(site):
    run_id = site.start("holding", simple("held"), simple("after_held", {"box": "${held.output.box}"}))
    held = site.podium.take("held", workerid="w1")
    site.podium.call("POST", f"/tasks/{held['taskId']}/log", "packing")
    yield
    assert site.podium.poll("held") is None
    site.podium.complete(held, {"box": 4})
    assert site.finish(run_id, "after_held")["tasks"][1]["inputData"] == {"box": 4}
    assert "packing" in site.podium.get(f"/tasks/{held['taskId']}/log")[0]["log"]


def a_retry_a_callback_and_a_start_that_are_delayed(site):
    retried = simple("retried", retryCount=1, retryDelaySeconds=60)
    run_id = site.start("delaying", fork([retried], [simple("back")], [simple("late", fields={"startDelay": 60})]))
    site.podium.fail("retried")
    site.podium.report(site.podium.take("back"), "IN_PROGRESS", callbackAfterSeconds=60)
    yield
    site.finish(run_id, "retried", "back", "late")
    assert site.podium.task(run_id, "retried")["retryCount"] == 1


def timed_waits(site):
    due = site.start("napping", wait("nap", duration="60s"))
    not_due = site.start("sleeping", wait("nap", duration="30m"))
    yield
    site.finish(due)
    assert site.podium.records(not_due) == ["nap IN_PROGRESS"]


def timeouts_of_a_worker_a_try_list_and_a_run(site):
    silent = site.start("silent", simple("silent", responseTimeoutSeconds=60, retryCount=1))
    site.podium.take("silent")
    limit = {"name": "guard", "timeoutSeconds": 60, "responseTimeoutSeconds": 60}
    guarded = site.start("slow_try", try_catch([wait("w")], [task("NOOP", "caught")], taskDefinition=limit))
    site.podium.register(workflow(simple("mourn"), name="mourning"))
    slow = site.start("slow", wait("w"), timeoutSeconds=60, timeoutPolicy="TIME_OUT_WF", failureWorkflow="mourning")
    yield
    site.finish(silent, "silent")
    assert site.podium.records(silent) == ["silent TIMED_OUT", "silent COMPLETED"]
    assert site.finish(guarded)["tasks"][0]["outputData"]["error"]["status"] == "TIMED_OUT"
    site.finish(site.finish(slow, status="TIMED_OUT")["output"]["conductor.failure_workflow"], "mourn")


def a_task_that_waits_for_a_registered_limit(site):
    site.podium.call("POST", "/metadata/taskdefs", [{"name": "scarce", "concurrentExecLimit": 1}])
    first, second = site.start("limited", task("SIMPLE", "scarce")), site.podium.start("limited")
    held = site.podium.take("scarce")
    yield
    assert site.podium.poll("scarce") is None
    site.podium.complete(held)
    site.finish(first)
    site.finish(second, "scarce")


def a_run_that_waits_for_a_slot(site):
    first = site.start("one_by_one", simple("turn"), rateLimitConfig={"rateLimitKey": "k", "concurrentExecLimit": 1})
    second = site.podium.start("one_by_one")
    yield
    third = site.podium.start("one_by_one")
    for run_id in (first, second, third):
        eventually(lambda: site.podium.get("/tasks/queue/size", taskType="turn"))
        [only] = site.podium.poll_many("turn", 5, timeout=5000)
        site.podium.complete(only)
        site.finish(run_id)


def a_paused_run_with_a_stored_result_and_a_skipped_task(site):
    run_id = site.start("pausing", simple("before_pause"), simple("skipped"), simple("after_pause"))
    site.podium.call("PUT", f"/workflow/{run_id}/skiptask/skipped")
    site.podium.call("PUT", f"/workflow/{run_id}/pause")
    site.complete("before_pause")
    yield
    assert site.podium.poll("after_pause") is None
    site.podium.call("PUT", f"/workflow/{run_id}/resume")
    site.finish(run_id, "after_pause")
    assert site.podium.poll("skipped") is None


def an_idempotency_key(site):
    site.podium.register(workflow(task("NOOP", "a"), name="keyed"))
    keyed = {"idempotencyKey": "order-7", "idempotencyStrategy": "RETURN_EXISTING"}
    run_id = site.podium.start("keyed", **keyed)
    yield
    assert site.podium.start("keyed", **keyed) == run_id


def a_failed_fork_in_a_loop_that_is_retried(site):
    run_id = site.start("retrying", loop(2, fork([simple("paid")], [simple("broke")], [simple("cut_off")])))
    site.complete("paid", "broke", "cut_off", "paid")
    site.podium.fail("broke")
    yield
    site.podium.call("POST", f"/workflow/{run_id}/retry")
    site.finish(run_id, "broke", "cut_off")
    assert site.podium.poll("paid") is None


def a_failed_try_catch_that_is_retried(site):
    run_id = site.start("retrying_guard", try_catch([simple("locked"), simple("moved")], last=[simple("unlock")]))
    site.complete("locked")
    site.podium.fail("moved")
    site.finish(run_id, "unlock", status="FAILED")
    yield
    site.podium.call("POST", f"/workflow/{run_id}/retry")
    site.finish(run_id, "moved", "unlock")
    assert site.podium.poll("locked") is None


def _failed_family(site, name):
    child = workflow(simple(f"{name}_done"), simple(f"{name}_failed"), name=f"{name}_child")
    sibling = workflow(simple(f"{name}_sibling"), name=f"{name}_sibling")
    run_id = site.start(name, fork([sub("kid", child)], [sub("other", sibling)]))
    site.complete(f"{name}_done")
    site.podium.fail(f"{name}_failed")
    site.podium.wait_for(run_id, "FAILED")
    site.podium.wait_for(site.podium.task(run_id, "other")["subWorkflowId"], "TERMINATED")
    return run_id


def a_failed_parent_that_is_retried(site):
    run_id = _failed_family(site, "top")
    yield
    site.podium.call("POST", f"/workflow/{run_id}/retry", resumeSubworkflowTasks=True)
    site.finish(run_id, "top_failed", "top_sibling")
    assert site.podium.poll("top_done") is None


def a_failed_child_that_is_retried(site):
    run_id = _failed_family(site, "bottom")
    yield
    site.podium.call("POST", f"/workflow/{site.podium.task(run_id, 'kid')['subWorkflowId']}/retry")
    site.finish(run_id, "bottom_failed", "bottom_sibling")
    assert site.podium.poll("bottom_done") is None


def a_failed_run_that_is_rerun(site):
    run_id = site.start("rerunning", simple("kept"), simple("redone"), simple("fell"))
    site.complete("kept", "redone")
    site.podium.fail("fell")
    yield
    from_there = {"reRunFromTaskId": site.podium.task(run_id, "redone")["taskId"]}
    site.podium.call("POST", f"/workflow/{run_id}/rerun", from_there)
    site.finish(run_id, "redone", "fell")
    assert site.podium.poll("kept") is None


def a_terminated_run_that_is_restarted(site):
    run_id = site.start("restarting", simple("anew", {"n": "${workflow.input.n}"}), input={"n": 1})
    site.podium.call("DELETE", f"/workflow/{run_id}", reason="By mistake.")
    yield
    site.podium.call("POST", f"/workflow/{run_id}/restart")
    assert site.finish(run_id, "anew")["tasks"][0]["inputData"] == {"n": 1}


def a_run_that_was_retried_and_whose_worker_holds_the_new_attempt(site):
    run_id = site.start("second_chance", sub("kid", workflow(simple("chance"), name="chance")))
    site.podium.fail("chance")
    site.podium.wait_for(run_id, "FAILED")
    site.podium.call("POST", f"/workflow/{run_id}/retry", resumeSubworkflowTasks=True)
    held = site.podium.take("chance")
    yield
    site.podium.complete(held, {"by": "second"})
    assert site.finish(run_id)["output"]["by"] == "second"


def a_run_that_was_rerun_and_whose_worker_holds_the_task(site):
    run_id = site.start("second_go", simple("go"))
    site.podium.fail("go")
    site.podium.call("POST", f"/workflow/{run_id}/rerun", {"reRunFromTaskId": site.podium.task(run_id, "go")["taskId"]})
    held = site.podium.take("go")
    yield
    site.podium.complete(held, {"by": "second"})
    assert site.finish(run_id)["output"] == {"by": "second"}


def a_run_that_is_moved_to_a_corrected_definition(site):
    run_id = site.start("correcting", simple("right"), simple("wrong"))
    site.podium.register(workflow(simple("right"), simple("corrected"), name="correcting", version=2))
    yield
    site.podium.call("POST", f"/workflow/{run_id}/upgrade", {"version": 2})
    site.finish(run_id, "right", "corrected")
