"""Runs that were stored before there was a history. `tests/upgrade` has one that the released version wrote."""

from sqlalchemy import delete, update

from podium_engine.features.history import reading
from podium_engine.store.schema import executions, tasks
from podium_engine.store.schema.history import history_events
from tests.support.definitions import fork, simple, wait, workflow
from tests.support.history import disagreements, history, lines, of_type


def forget_history(server):
    server.sql(delete(history_events))
    for table in (executions, tasks):
        server.sql(update(table).values(is_in_history=False))


def test_an_ended_run_shows_its_records_and_keeps_them_through_a_restart(podium, clock):
    run_id = podium.start(workflow(simple("a"), simple("b")))
    for name, status in (("a", "COMPLETED"), ("b", "FAILED")):
        clock.advance(1)
        attempt = podium.take(name, workerid="w")
        clock.advance(1)
        podium.report(attempt, status, {"by": name}, workerId="w", reasonForIncompletion=f"{name} said so")
    recorded = history(podium, run_id)
    forget_history(podium)

    derived = history(podium, run_id)
    for event in recorded:
        event.pop("workflowVersion", None)
    assert derived == [event | {"cause": "unknown"} for event in recorded]

    clock.advance(1)
    podium.call("POST", f"/workflow/{run_id}/restart")
    after = history(podium, run_id)
    assert history(podium, run_id, 2, newestFirst=True) == after[::-1]
    assert after[: len(derived)] == derived
    assert [each["output"] for each in of_type(after, "task.discarded")] == [{"by": "a"}, {"by": "b"}]
    assert disagreements(podium.run(run_id), after) == []


def test_an_open_run_carries_on_without_a_gap_or_a_repeat(podium, clock, monkeypatch):
    monkeypatch.setattr(reading, "_TRANSITIONS_AT_ONCE", 4)
    monkeypatch.setattr(reading, "FEW_TASKS", 2)
    run_id = podium.start(workflow(fork([simple("held")], [simple("queued")], [simple("back")], [wait("w")])))
    clock.advance(1)
    held = podium.take("held")
    podium.report(podium.take("back"), "IN_PROGRESS")
    podium.call("PUT", f"/workflow/{run_id}/pause")
    forget_history(podium)

    seen = history(podium, run_id)
    assert lines(seen)[-2:] == ["back requeued SCHEDULED", "run paused PAUSED"]
    for step in (
        lambda: podium.take("queued"),
        lambda: podium.call("PUT", f"/workflow/{run_id}/resume"),
        lambda: podium.complete(held),
        lambda: podium.complete("back"),
        lambda: podium.call("DELETE", f"/workflow/{run_id}"),
        lambda: podium.call("POST", f"/workflow/{run_id}/retry"),
    ):
        clock.advance(1)
        step()
        now = history(podium, run_id, size=7)
        assert len(now) > len(seen) and now[: len(seen)] == seen
        assert disagreements(podium.run(run_id), now) == []
        seen = now
