"""What a result's decision will read is loaded first, so that the decision is made once."""

import pytest

from podium_engine.decider import loading
from podium_engine.simulation.store import MemoryRunStore
from tests.support.definitions import fork, loop, simple, sub, workflow

READS = {"n": "${first.output.n}"}
AFTER = simple("after", READS)


@pytest.fixture
def work(monkeypatch):
    """The tries at a decision, and the kinds of need in each round of loading, apart from the command's own."""
    noted, decide, load = [], loading.decide, MemoryRunStore.load

    def note_load(store, needs, context):
        kinds = sorted(need.kind for _, need in needs)
        if kinds == ["task_def"]:
            # A server has the definitions in memory, and would not have lost this try.
            del noted[-1:]
        elif "mailbox" not in kinds:
            noted.append(kinds)
        return load(store, needs, context)

    monkeypatch.setattr(loading, "decide", lambda *given: (noted.append("try"), decide(*given))[1])
    monkeypatch.setattr(MemoryRunStore, "load", note_load)
    return noted


@pytest.mark.parametrize(
    ("tasks", "earlier", "loaded"),
    [
        ([simple("a"), simple("after", {"n": "${a.output.n}", "m": "${workflow.input.m}"})], [], []),
        ([simple("a"), AFTER], [], ["newest"]),
        ([simple("a"), fork([AFTER], [simple("b")])], [], ["newest"]),
        ([loop(3, simple("a", READS))], [], ["newest", "task"]),
        ([fork([simple("a")], [simple("b")]), AFTER], [], []),
        ([fork([simple("a")], [simple("b")]), AFTER], ["b"], ["newest", "newest", "task"]),
        ([simple("a")], [], ["newest"]),
    ],
    ids=["chain", "earlier task", "fork", "loop", "early branch", "last branch", "output"],
)
def test_a_result_takes_one_try_and_loads_only_what_it_reads(decider, work, tasks, earlier, loaded):
    decider.start(simple("first"), *tasks, outputParameters=READS)
    decider.complete("first", *earlier, output={"n": 1})
    attempt = decider.take("a")
    work.clear()
    decider.complete(attempt)
    assert work == ([loaded, "try"] if loaded else ["try"])


def test_so_do_a_retry_and_the_end_of_a_run_that_had_one(decider, work):
    decider.start(simple("first"), simple("a", READS, retryCount=1))
    decider.complete("first")
    for report, loaded in ((decider.fail, "newest"), (decider.complete, "unsuccessful")):
        attempt = decider.take("a")
        work.clear()
        report(attempt)
        assert work == [[loaded], "try"]


def test_so_does_the_result_of_a_sub_workflow(decider, work):
    decider.start(simple("first"), sub("s", workflow(simple("a"), name="child")), AFTER)
    decider.complete("first")
    attempt = decider.take("a")
    work.clear()
    decider.complete(attempt)
    assert work == ["try", ["task"], ["newest"], "try"]
