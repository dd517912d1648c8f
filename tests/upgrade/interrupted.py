"""Commits whose letters and scripts the released server did not live to follow up.

These runs move as soon as a server starts. Their names and task types begin with `PREFIX`, to be left out of the
comparison of before and after.
"""

from tests.support.definitions import fork, inline, loop, simple, sub, switch, task, workflow

PREFIX = "cut_"


def _parent(site, name, *after):
    return site.start(name, sub("kid", workflow(simple(name), name=f"{name}_child")), *after)


def _child(site, run_id):
    return site.podium.task(run_id, "kid")["subWorkflowId"]


def a_child_that_has_not_begun(site):
    with site.without_follow_ups():
        run_id = _parent(site, "cut_begin")
    assert site.podium.records(_child(site, run_id)) == []
    yield
    site.finish(run_id, "cut_begin")


def a_childs_result_that_its_parent_has_not_read(site):
    run_id = _parent(site, "cut_result")
    with site.without_follow_ups():
        site.complete("cut_result")
    assert site.podium.status(run_id) == "RUNNING"
    yield
    assert site.finish(run_id)["output"]["by"] == "cut_result"


def a_cancellation_that_the_child_has_not_read(site):
    run_id = _parent(site, "cut_cancel")
    with site.without_follow_ups():
        site.podium.call("DELETE", f"/workflow/{run_id}")
    assert site.podium.status(_child(site, run_id)) == "RUNNING"
    yield
    site.podium.wait_for(_child(site, run_id), "TERMINATED")


def a_retry_that_the_parent_has_not_heard_of(site):
    run_id = _parent(site, "cut_reopen")
    site.podium.fail("cut_reopen")
    site.podium.wait_for(run_id, "FAILED")
    with site.without_follow_ups():
        site.podium.call("POST", f"/workflow/{_child(site, run_id)}/retry")
    assert site.podium.status(run_id) == "FAILED"
    yield
    site.finish(run_id, "cut_reopen")


def a_retry_that_a_sibling_has_not_heard_of(site):
    children = [sub(ref, workflow(simple(f"cut_{ref}"), name=f"cut_{ref}")) for ref in ("kid", "sibling")]
    run_id = site.start("cut_revive", fork(*([each] for each in children)))
    held = site.podium.take("cut_sibling")
    site.podium.fail("cut_kid")
    site.podium.wait_for(held["workflowInstanceId"], "TERMINATED")
    with site.without_follow_ups():
        site.podium.call("POST", f"/workflow/{_child(site, run_id)}/retry")
        site.podium.call("PUT", f"/workflow/decide/{run_id}")
    assert site.podium.status(run_id) == "RUNNING"
    yield
    site.finish(run_id, "cut_kid", "cut_sibling")


def a_slot_that_the_next_run_has_not_heard_of(site):
    site.start("cut_slot", simple("cut_slot"), rateLimitConfig={"rateLimitKey": "k", "concurrentExecLimit": 1})
    run_id = site.podium.start("cut_slot")
    with site.without_follow_ups():
        site.complete("cut_slot")
    assert site.podium.run(run_id)["rateLimited"]
    yield
    site.finish(run_id, "cut_slot")


def scripts_that_have_not_run(site):
    choice = switch(1, {"2": [task("NOOP", "chosen")]}) | {
        "evaluatorType": "javascript",
        "expression": "Number($.value) + 1",
    }
    with site.without_follow_ups():
        computing = site.start("cut_inline", inline("sum", "$.n + 1", n=1))
        choosing = site.start("cut_switch", choice)
        looping = site.start("cut_loop", loop("Math.sqrt(4)", task("NOOP", "pass")))
    assert {site.podium.status(run_id) for run_id in (computing, choosing, looping)} == {"RUNNING"}
    yield
    assert site.finish(computing)["output"] == {"result": 2}
    assert site.finish(choosing)["tasks"][-1]["referenceTaskName"] == "chosen"
    assert site.finish(looping)["tasks"][0]["outputData"]["iteration"] == 2
