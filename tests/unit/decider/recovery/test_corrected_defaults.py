"""The defaults from `inputTemplate`, in a run that moves to another definition."""

import pytest

from podium_engine.model.commands import AnswerTask
from podium_engine.model.recovery import Rerun, Retry
from podium_engine.model.requests import RerunWorkflowRequest
from tests.support.decider import Conflict
from tests.support.definitions import simple, sub, task, wait, workflow

SHIP = simple("ship", {"to": "${workflow.input.to}"})
MOVES = ["retry", "rerun", "restart", "upgrade"]


def register(decider, template, *tasks, **fields):
    decider.register(workflow(*tasks or (wait("w"), SHIP), createTime=1, inputTemplate=template, **fields))


def start(decider, template, given=None, *tasks):
    register(decider, template, *tasks)
    return decider.start_registered("flow", given)


def move(decider, run, how, **request):
    if how == "upgrade":
        return run.upgrade(**({"workflowInput": request["workflow_input"]} if request else {}))
    if run.status() == "RUNNING":
        run.terminate()
    if how == "restart":
        return run.restart(use_latest=True)
    rerun = Rerun(RerunWorkflowRequest(**request), use_latest_definitions=True)
    return decider._recover(run.id, rerun if how == "rerun" else Retry(True, use_latest_definitions=True), run.id)


@pytest.mark.parametrize("how", MOVES)
def test_defaults_follow_the_definition_and_given_values_stay(decider, how):
    template = dict.fromkeys(["to", "null", "same", "other", "gone"], "old")
    run = start(decider, template, {"null": None, "same": "old", "other": "new", "own": 1})
    for default in ("new", "newer"):
        register(decider, dict.fromkeys(["to", "null", "same", "other", "own", "added"], default))
        move(decider, run, how)
        defaults = dict.fromkeys(["to", "null", "added"], default)
        assert run.view()["input"] == {"same": "old", "other": "new", "own": 1} | defaults
    run.answer("w")
    assert decider.take("ship")["inputData"] == {"to": "newer"}


def test_a_retried_task_gets_the_corrected_default_of_a_child_or_of_its_parent(decider):
    ship = simple("ship", {"to": "${workflow.input.to}", "by": "${workflow.input.by}"})
    child = sub("child", "shipping", {"by": "${workflow.input.by}"})
    register(decider, {"to": "wrong", "by": "unused"}, ship, name="shipping")
    run = start(decider, {"by": "sea"}, None, child)
    decider.fail("ship")
    register(decider, {"to": "right", "by": "still unused"}, ship, name="shipping")
    register(decider, {"by": "air"}, child)
    move(decider, run, "retry")
    assert decider.take("ship")["inputData"] == {"to": "right", "by": "air"}


@pytest.mark.parametrize("how", ["rerun", "upgrade"])
def test_a_value_in_a_new_input_counts_as_given(decider, how):
    run = start(decider, {"to": "old", "by": "old"}, {"by": "sea"})
    move(decider, run, how, workflow_input={"to": "old"})
    register(decider, {"to": "new", "by": "new"})
    move(decider, run, "retry")
    assert run.view()["input"] == {"to": "old", "by": "new"}


@pytest.mark.parametrize("how", MOVES)
def test_a_run_without_the_record_is_refused_only_if_a_doubtful_default_changes(decider, monkeypatch, how):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("podium_engine.decider.starting.overridden_defaults", lambda *_: None)
        run = start(decider, {"to": "old", "by": "old"}, {"by": "sea"})
    register(decider, {"to": "old", "by": "new"})
    move(decider, run, how)
    register(decider, {"to": "new", "by": "new"})
    with pytest.raises(Conflict, match="the default of 'to' has changed"):
        move(decider, run, how)
    assert run.view()["input"] == {"to": "old", "by": "sea"}

    move(decider, run, "rerun", workflow_input={"by": "sea"})
    assert run.view()["input"] == {"to": "new", "by": "sea"}


@pytest.mark.parametrize("how", ["retry", "upgrade"])
def test_a_default_that_a_person_has_approved_cannot_change(decider, how):
    review = task("HUMAN", "review", {"to": "${workflow.input.to}"}, humanTaskParam={"form": {"type": "object"}})
    run = start(decider, {"to": "old"}, None, review, SHIP)
    decider._apply(run.id, AnswerTask(run.task("review")["taskId"], {}))
    register(decider, {"to": "new"}, review, SHIP)
    with pytest.raises(Conflict, match="review has put to a person"):
        move(decider, run, how)
