"""A simple condition is evaluated in the decision, with the effects that the sandbox's answer would have."""

import pytest

from tests.support.definitions import fork, loop, simple, switch, task


def scripted_switch(prefix, value=1):
    script = {"evaluatorType": "javascript", "expression": f"{prefix}$.value > 0"}
    return switch(value, {"true": [task("NOOP", "yes")]}, [task("NOOP", "no")]) | script


def decision(prefix):
    cases = {"2": [task("NOOP", "two")]}
    return task("DECISION", "decision", {"n": 1}, caseExpression=f"{prefix}$.n + 1.0", decisionCases=cases)


def repeated(prefix):
    repeat = loop(3, task("NOOP", "body"), keepLastN=1)
    return repeat | {"loopCondition": prefix + repeat["loopCondition"]}


def jobs(decider):
    return [kind for each in decider.decisions for kind in each.jobs]


@pytest.mark.parametrize(
    ("build", "answers"), [(scripted_switch, [True]), (decision, [2]), (repeated, [True, True, False])]
)
def test_records_and_events_are_those_that_the_sandbox_leads_to(decider, build, answers):
    def outcome(run):
        fields = ("referenceTaskName", "status", "inputData", "outputData", "seq", "iteration")
        events = [(each.kind, each.name, each.previous, each.status) for each in decider.events]
        decider.events.clear()
        return run.status(), [[each.get(field) for field in fields] for each in run.view()["tasks"]], events

    at_once = outcome(decider.start(build("")))
    assert (at_once[0], jobs(decider)) == ("COMPLETED", [])

    run = decider.start(build("void 0; "))
    for answer in answers:
        decider.finish_scripts(answer)
    assert outcome(run) == at_once


@pytest.mark.parametrize(
    "choice",
    [
        scripted_switch("", "1"),
        scripted_switch("") | {"evaluatorType": "python"},
        scripted_switch("") | {"inputParameters": {"value": 1, "unread": "${workflow.secrets.TOKEN}"}},
    ],
    ids=["coercion", "python", "secret"],
)
def test_the_sandbox_answers_for_other_values_and_languages(decider, choice):
    decider.register({"name": "flow", "tasks": [choice]})
    decider.start_registered("flow")
    assert jobs(decider) == ["scripts"]


def test_the_answer_of_the_sandbox_counts_though_the_input_has_changed(decider):
    repeat = task("DO_WHILE", "loop", {"n": "${workflow.variables.n}"}, loopCondition="$.n > 0")
    setting = [simple("a"), task("SET_VARIABLE", "set", {"n": 1})]
    run = decider.start(fork([repeat | {"loopOver": [task("NOOP", "body")]}], setting))
    decider.complete("a")
    decider.finish_scripts(False)
    assert (run.status(), run.output("loop")["iteration"]) == ("COMPLETED", 1)


@pytest.mark.parametrize("is_late", [False, True], ids=["steps", "time"])
def test_an_endless_loop_yields_and_can_be_terminated(decider, is_late):
    decider.follows_up, decider.is_out_of_time = False, lambda: is_late
    run = decider.start(task("DO_WHILE", "loop", loopCondition="true", loopOver=[task("NOOP", "body")]))
    first = len(run.records())
    assert decider.step()
    assert len(run.records()) <= (2 if is_late else 300)
    assert is_late or first < len(run.records())

    run.terminate()
    assert (run.status(), jobs(decider)) == ("TERMINATED", [])
