"""The iterations of a loop: their references and what they can read."""

import pytest

from podium_engine.model import payload
from tests.support.definitions import fan_out, loop, simple, task, wait
from tests.support.operators import fork_of


def test_double_underscores_in_references_are_only_text(decider):
    run = decider.start(
        loop(3, simple("eu__fetch"), simple("eu__store", {"n": "${eu__fetch.output.n}"}), ref="eu__loop")
    )
    for number in (1, 2, 3):
        decider.complete("eu__fetch", output={"n": number})
        store = decider.take("eu__store")
        assert (store["referenceTaskName"], store["inputData"]) == (f"eu__store__{number}", {"n": number})
        decider.complete(store)
    assert (run.status(), len(run.records())) == ("COMPLETED", 7)


@pytest.mark.parametrize(
    ("body", "per_iteration"),
    [
        (fan_out([1, 2], forkTaskType="NOOP"), 4),
        (fork_of([loop(2, task("NOOP", "n"), task("NOOP", "m"), ref="inner")]), 7),
    ],
)
def test_keep_last_n_drops_the_children_of_a_dynamic_fork(decider, body, per_iteration):
    run = decider.start(loop(5, body, keepLastN=1))
    assert (run.status(), len(run.records())) == ("COMPLETED", 1 + per_iteration)


def test_a_progress_update_cannot_make_a_loop_unreadable(decider):
    run = decider.start(loop(2, wait("w")))
    run.answer("loop", {"1": "a note"}, status="IN_PROGRESS")
    assert run.output("loop") == {"iteration": 1, "1": {"w": {}}}


def over(items, *body, **input):
    return task("DO_WHILE", "loop", input, items=items, loopCondition="", loopOver=list(body))


def test_a_stored_list_gives_each_item_and_is_deleted_with_its_loop(decider):
    rows = [f"{number}:" + "x" * 3000 for number in range(30)]
    run = decider.start(
        over("${workflow.input.rows}", simple("a", {"row": "${loop.output.loopItem}"})), input={"rows": rows}
    )
    seen = []
    while polled := decider.poll("a"):
        seen.append(polled["inputData"]["row"])
        assert len(seen) == 13 or len(decider.stored_lists()) == 1
        decider.report(polled, "FAILED" if len(seen) == 12 else "COMPLETED")
        if run.status() == "FAILED":
            run.retry()
    assert (run.status(), seen, decider.stored_lists()) == ("COMPLETED", [*rows[:12], *rows[11:]], [])


@pytest.mark.parametrize("source", ["workflow.input", "fetch.output"])
def test_a_large_list_is_stored_without_being_decoded(decider, monkeypatch, source):
    rows = [{"n": number, "text": 'é"$' * 10, "big": 2**70} for number in range(5000)]
    body = simple("a", {"row": "${loop.output.loopItem}"})
    data = {"page": {"rows": rows}}
    run = decider.start(simple("fetch"), wait("w"), over(f"${{{source}.page.rows}}", body), input=data)
    decider.complete("fetch", output=data)
    lengths, decode_with = [], payload.decode_with
    monkeypatch.setattr(payload, "decode_with", lambda how, text: lengths.append(len(text)) or decode_with(how, text))
    run.answer("w")
    assert lengths == []
    for row in rows[:300]:
        polled = decider.poll("a")
        assert polled["inputData"] == {"row": row}
        decider.complete(polled)


@pytest.mark.parametrize(("path", "first"), [("rows.x", None), ("one", {"n": 1}), ("rows[1]", 1), ("absent", None)])
def test_a_path_to_no_list_in_a_large_input_is_resolved_as_usual(decider, path, first):
    body = simple("a", {"row": "${loop.output.loopItem}"})
    decider.start(over(f"${{workflow.input.{path}}}", body), input={"rows": list(range(20_000)), "one": {"n": 1}})
    polled = decider.poll("a")
    assert (polled["inputData"]["row"] if polled else None) == first


def test_a_long_list_in_a_variable_is_resolved_again_for_each_iteration(decider):
    shorten = task("SET_VARIABLE", "shorten", {"rows": [0, 1]})
    run = decider.start(over("${workflow.variables.rows}", shorten), variables={"rows": list(range(30))})
    assert (run.status(), run.output("loop")["iteration"]) == ("COMPLETED", 2)


def test_a_large_list_stays_in_the_input_if_an_expression_reads_it_there(decider):
    rows = ["x" * 1000] * 30
    decider.start(over(None, simple("a", {"first": "${loop.input._items[0]}"}), _items=rows))
    assert decider.take("a")["inputData"] == {"first": rows[0]}
