"""A job that is lost with its server again and again fails its task. Nothing else counts against it."""

import pytest
from sqlalchemy import select

from podium_engine.model.errors import Unavailable
from podium_engine.store import jobs as job_store
from podium_engine.store.schema import jobs
from tests.support.definitions import http, inline, task, workflow
from tests.support.waiting import eventually
from tests.support.web_stub import WebStub

NO_RETRIES = {"retryCount": 0}


def attempts_of(podium):
    return [row[0] for row in podium.sql(select(jobs.c.attempts))]


def lose_the_work(podium, kind):
    """As a crash does: the work ends, and its lease is neither renewed nor given back."""
    podium.on_loop(podium.engine.runners[kind].leases.work.stop())


def slow_call(stub, kind="HTTP"):
    return workflow(task(kind, "call", {"uri": stub.url, "method": "POST", "readTimeOut": 600_000}, **NO_RETRIES))


@pytest.mark.parametrize("kind", ["HTTP", "HTTP_POLL"])
def test_a_call_that_is_lost_five_times_fails_its_task(podium, clock, kind):
    with WebStub(held=True) as stub:
        run_id = podium.start(slow_call(stub, kind))
        for count in range(1, 6):
            eventually(lambda count=count: len(stub.requests) == count)
            lose_the_work(podium, "http")
            clock.advance(15)
        [record] = podium.wait_for(run_id, "FAILED")["tasks"]
    assert (record["status"], len(stub.requests), attempts_of(podium)) == ("FAILED", 5, [])
    assert "The call was begun 5 times" in record["reasonForIncompletion"]


@pytest.mark.parametrize(
    "step",
    [
        inline("calc", "1") | NO_RETRIES,
        task("SWITCH", "pick", evaluatorType="javascript", expression="f()", decisionCases={"1": [http("a", "x")]}),
    ],
    ids=["a task", "a condition"],
)
def test_so_does_a_script(podium, clock, monkeypatch, step):
    begun = []

    async def crash(script):
        begun.append(script)
        raise RuntimeError("the server is lost")

    podium.register(workflow(step))
    monkeypatch.setattr(podium.server.shared.sandbox, "run", crash)
    run_id = podium.start("flow")
    for count in range(1, 6):
        eventually(lambda count=count: len(begun) == count and not podium.engine.runners["scripts"].leases.held)
        clock.advance(15)
    assert "The script was begun 5 times" in podium.wait_for(run_id, "FAILED")["reasonForIncompletion"]
    assert len(begun) == 5


def test_a_graceful_stop_uses_no_attempt(embed, database_url, monkeypatch):
    monkeypatch.setattr("podium_engine.runtime.jobs.leases._STOP_GRACE_SECONDS", 0)
    with WebStub(held=True) as stub:
        first = embed(database_url)
        first.start(slow_call(stub))
        eventually(lambda: stub.requests)
        first.stop()
        second = embed(database_url)
        eventually(lambda: len(stub.requests) == 2)
        assert attempts_of(second) == [1]


def test_an_outage_of_the_database_uses_no_attempt_and_repeats_no_call(pair, clock, monkeypatch):
    async def away(*_):
        raise Unavailable("The database is away.")

    monkeypatch.setattr("podium_engine.runtime.jobs.runner._TAKEOVER_PAUSE_SECONDS", 600)
    with WebStub(held=True) as stub:
        run_id = pair[0].start(slow_call(stub))
        eventually(lambda: stub.requests)
        runners = [(server, server.engine.runners["http"]) for server in pair]
        # The server that does not have the call is the first to come back.
        runners.sort(key=lambda each: bool(each[1].leases.held))
        for _ in range(7):
            with monkeypatch.context() as outage:
                outage.setattr(job_store, "oldest", away)
                for server, runner in runners:
                    with pytest.raises(Unavailable):
                        server.on_loop(runner.take_due())
                clock.advance(60)
            for server, runner in runners:
                server.on_loop(runner.take_due())
        assert attempts_of(pair[0]) == [1]
        stub.may_answer.set()
        pair[0].wait_for(run_id)
    assert len(stub.requests) == 1


def test_a_server_that_lacks_a_secrets_key_uses_no_attempt(embed, postgres_url, clock):
    embed(postgres_url, secret_keys=["B" * 42 + "A="])
    keeper = embed(postgres_url, role="api")
    keeper.http.put("/secrets/TOKEN", content="hunter2-hunter2").raise_for_status()
    with WebStub() as stub:
        run_id = keeper.start(workflow(http("call", stub.url, NO_RETRIES, body="${workflow.secrets.TOKEN}")))
        for _ in range(7):
            eventually(lambda: keeper.sql(select(jobs.c.due_at, jobs.c.attempts))[0][:] == (clock.now + 15_000, 0))
            clock.advance(15)
        embed(postgres_url)
        eventually(lambda: clock.advance(15) or keeper.status(run_id) == "COMPLETED")
