"""Sub-workflows with an idempotency key."""

import uuid

import pytest

from tests.support.definitions import simple, sub, task, workflow

ORDER = workflow(simple("charge"), simple("ship"), name="order")


def keyed(strategy="RETURN_EXISTING", **fields):
    step = sub("sub", ORDER, **fields)
    step["subWorkflowParam"] |= {"idempotencyKey": str(uuid.uuid4()), "idempotencyStrategy": strategy}
    return step


def test_parents_that_share_a_key_share_one_child_and_its_result(runs):
    step = keyed()
    early = [runs.start(step), runs.start(step)]
    runs.complete("charge", "ship", output={"parcel": 7})
    parents = [*early, runs.start(step)]
    assert [(run.status(), run.output("sub")["parcel"]) for run in parents] == [("COMPLETED", 7)] * 3
    assert runs.api.poll("charge") is None


@pytest.mark.parametrize("order", [1, -1])
def test_a_shared_child_goes_on_until_no_parent_waits(runs, order):
    step = keyed()
    first, second = [runs.start(step), runs.start(step)][::order]
    child = first.task("sub")["subWorkflowId"]
    first.do("DELETE ")
    assert (runs.api.status(child), runs.api.run(child)["parentWorkflowId"]) == ("RUNNING", second.id)
    second.do("DELETE ")
    assert runs.api.status(child) == "TERMINATED"


def test_each_parent_of_a_failed_child_can_be_retried_and_the_work_is_still_done_once(runs):
    step = keyed()
    parents = [runs.start(step), runs.start(step)]
    runs.complete("charge")
    runs.fail("ship")
    for run in reversed(parents):
        run.do("POST /retry")
    runs.complete("ship")
    assert ([run.status() for run in parents], runs.api.poll("charge")) == (["COMPLETED"] * 2, None)


def test_the_strategy_fail_stops_a_second_parent_but_not_a_second_attempt(runs):
    step = keyed("FAIL", taskDefinition={"name": "sub", "retryCount": 1, "retryDelaySeconds": 0})
    first, second = runs.start(step), runs.start(step)
    assert first.task("sub")["subWorkflowId"] in second.view()["reasonForIncompletion"]
    runs.complete("charge")
    runs.fail("ship")
    runs.complete("ship")
    assert first.status() == "COMPLETED"


STRATEGIES = ["RETURN_EXISTING", "FAIL", "FAIL_ON_RUNNING"]


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("way", ["failure", "timeout"])
def test_a_further_attempt_resumes_the_child_under_every_strategy(runs, strategy, way):
    limits = {"name": "sub", "retryCount": 1, "retryDelaySeconds": 0, "timeoutSeconds": 10, "timeoutPolicy": "RETRY"}
    run = runs.start(keyed(strategy, taskDefinition=limits))
    runs.complete("charge")
    runs.fail("ship") if way == "failure" else runs.advance(10)
    assert (runs.api.poll("charge"), run.status()) == (None, "RUNNING")
    runs.complete("ship")
    assert run.status() == "COMPLETED"


@pytest.mark.parametrize("strategy", STRATEGIES[:2])
@pytest.mark.parametrize("operation", ["rerun", "restart"])
def test_a_task_that_is_begun_again_resumes_its_own_child(runs, strategy, operation):
    run = runs.start(keyed(strategy))
    runs.complete("charge")
    run.do("DELETE ")
    run.do(f"POST /{operation}", {"reRunFromTaskId": run.task("sub")["taskId"]})
    assert (runs.api.poll("charge"), run.status()) == (None, "RUNNING")
    runs.complete("ship")
    assert run.status() == "COMPLETED"


def test_a_correction_that_the_key_would_keep_from_the_child_is_refused(runs):
    run = runs.start(keyed())
    runs.fail("charge")
    request = {"reRunFromTaskId": run.task("sub")["taskId"], "taskInput": {"amount": 5}}
    answer = runs.api.http.post(f"/workflow/{run.id}/rerun", json=request)
    assert (answer.status_code, "idempotency key" in answer.text) == (400, True)


@pytest.mark.parametrize("kind", ["SUB_WORKFLOW", "START_WORKFLOW"])
def test_a_key_with_a_missing_part_fails_its_task(runs, kind):
    key = {"idempotencyKey": "order-${workflow.input.id}", "idempotencyStrategy": "RETURN_EXISTING"}
    starter = task(
        kind,
        "sub",
        {"startWorkflow": {"workflowDef": ORDER, **key}},
        subWorkflowParam=keyed()["subWorkflowParam"] | key,
    )
    assert "${workflow.input.id}" in runs.start(starter).view()["reasonForIncompletion"]
