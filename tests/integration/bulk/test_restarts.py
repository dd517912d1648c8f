from tests.support.bulk import counts, create, outcomes, preview, results, wait_for_applied
from tests.support.definitions import fork, simple, sub, workflow

CHILD = workflow(simple("charge"), name="child")


def finish_child(podium):
    podium.complete(charging := podium.take("charge"))
    return charging["workflowInstanceId"]


def test_a_tree_is_restarted_once_even_if_it_ends_again_during_the_job(podium, clock):
    parent = podium.start(workflow(sub("s", CHILD)))
    child = finish_child(podium)
    shown = preview(podium, "restart", "status=COMPLETED")
    assert shown["discarded"] == [{"referenceTaskName": "s", "count": 1}]

    job_id = create(podium, "restart", "status=COMPLETED", ratePerSecond=1)
    wait_for_applied(podium, job_id, 1)
    assert finish_child(podium) != child
    clock.advance(1)
    assert list(results(podium, job_id).values()) == shown["results"]
    assert outcomes(podium, job_id) == {parent: "APPLIED", child: "COVERED"}
    assert podium.poll("charge") is None

    assert outcomes(podium, create(podium, "restart", f"workflowId={child}")) == {child: "SKIPPED"}


def test_children_in_parallel_are_each_restarted(podium, clock):
    parent = podium.start(workflow(fork([sub("s", CHILD)], [sub("t", CHILD)])))
    children = {finish_child(podium), finish_child(podium)}
    assert counts(preview(podium, "restart", "workflowType=child")) == {"applied": 2}
    job_id = create(podium, "restart", "workflowType=child", ratePerSecond=1)
    wait_for_applied(podium, job_id, 1)
    first = finish_child(podium)
    podium.wait_for(parent)
    clock.advance(1)
    assert outcomes(podium, job_id) == dict.fromkeys(children, "APPLIED")
    assert {first, finish_child(podium)} == children
    podium.wait_for(parent)


def test_a_child_that_an_earlier_childs_restart_discards_is_not_restarted_too(podium):
    parent = podium.start(workflow(sub("s", CHILD), sub("t", CHILD)))
    first, second = finish_child(podium), finish_child(podium)
    assert outcomes(podium, create(podium, "restart", "workflowType=child")) == {first: "APPLIED", second: "SKIPPED"}
    assert finish_child(podium) == first
    assert finish_child(podium) != second
    assert (podium.status(parent), podium.poll("charge")) == ("COMPLETED", None)


def test_a_restart_can_take_the_latest_definition_and_reset_the_variables(podium):
    setting = {"name": "set", "taskReferenceName": "set", "type": "SET_VARIABLE", "inputParameters": {"n": 1}}
    ended, still_open = podium.start(workflow(setting)), podium.start(workflow(simple("a")))
    podium.register(workflow(simple("b"), version=2))
    job_id = create(podium, "restart", "workflowType=flow", latestDefinition=True, resetVariables=True)
    assert outcomes(podium, job_id) == {ended: "APPLIED", still_open: "REFUSED"}
    assert (podium.records(ended), podium.run(ended)["variables"]) == (["b SCHEDULED"], {})
