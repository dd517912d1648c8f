"""Sub-workflows with an idempotency key."""

import uuid

import pytest

from tests.support.definitions import simple, sub, workflow

ORDER = workflow(simple("charge"), simple("ship"), name="order")


def keyed(strategy="RETURN_EXISTING", **fields):
    task = sub("sub", ORDER, **fields)
    task["subWorkflowParam"] |= {"idempotencyKey": str(uuid.uuid4()), "idempotencyStrategy": strategy}
    return task


def test_parents_that_share_a_key_share_one_child_and_its_result(runs):
    task = keyed()
    early = [runs.start(task), runs.start(task)]
    runs.complete("charge", "ship", output={"parcel": 7})
    parents = [*early, runs.start(task)]
    assert [(run.status(), run.output("sub")["parcel"]) for run in parents] == [("COMPLETED", 7)] * 3
    assert runs.api.poll("charge") is None


@pytest.mark.parametrize("order", [1, -1])
def test_a_shared_child_goes_on_until_no_parent_waits(runs, order):
    task = keyed()
    first, second = [runs.start(task), runs.start(task)][::order]
    child = first.task("sub")["subWorkflowId"]
    first.do("DELETE ")
    assert (runs.api.status(child), runs.api.run(child)["parentWorkflowId"]) == ("RUNNING", second.id)
    second.do("DELETE ")
    assert runs.api.status(child) == "TERMINATED"


def test_each_parent_of_a_failed_child_can_be_retried_and_the_work_is_still_done_once(runs):
    task = keyed()
    parents = [runs.start(task), runs.start(task)]
    runs.complete("charge")
    runs.fail("ship")
    for run in reversed(parents):
        run.do("POST /retry")
    runs.complete("ship")
    assert ([run.status() for run in parents], runs.api.poll("charge")) == (["COMPLETED"] * 2, None)


def test_the_strategy_fail_stops_a_second_parent_but_not_a_second_attempt(runs):
    task = keyed("FAIL", taskDefinition={"name": "sub", "retryCount": 1, "retryDelaySeconds": 0})
    first, second = runs.start(task), runs.start(task)
    assert first.task("sub")["subWorkflowId"] in second.view()["reasonForIncompletion"]
    runs.complete("charge")
    runs.fail("ship")
    runs.complete("ship")
    assert first.status() == "COMPLETED"
