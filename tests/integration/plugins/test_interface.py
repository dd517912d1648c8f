"""What an added type's function can ask of the server."""

import asyncio
import shutil
from contextlib import asynccontextmanager

import pytest
from sqlalchemy import select

from podium_engine.model.secret_text import REDACTED
from podium_engine.plugin import Requires, TaskFailed, TryLater
from podium_engine.store import jobs as job_store
from podium_engine.store.schema import jobs
from tests.support.added_types import add_type
from tests.support.definitions import task, workflow
from tests.support.waiting import eventually


@pytest.fixture
def serve(embed, sqlite_template, tmp_path, monkeypatch):
    monkeypatch.setattr("podium_engine.runtime.jobs.leases._STOP_GRACE_SECONDS", 0)
    url = f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}"

    def start(run, settings=None, **options):
        add_type(monkeypatch, "CALL", run, **options)
        return embed(url, **settings or {})

    return start


def call(inputs=None, **fields):
    return workflow(task("CALL", "c", inputs or {}, **fields))


def explanation(server, run_id):
    return server.get(f"/podium/workflows/{run_id}/explain")["reasons"][0]["summary"]


def test_a_postponed_call_waits_as_asked_and_uses_no_retry_and_no_slot(serve, clock):
    calls = []

    async def run(task_input, context):
        if task_input.get("other"):
            return {}
        calls.append(context.task_id)
        if len(calls) < 3:
            raise TryLater("The peer answered 429", retry_after="30" if len(calls) == 1 else None)
        return {"calls": len(calls)}

    server = serve(run, at_once=1)
    run_id = server.start(call())
    eventually(lambda: "The peer answered 429" in explanation(server, run_id))
    server.wait_for(server.start(call({"other": True})))
    assert server.get(f"/podium/workflows/{run_id}/explain")["reasons"][0]["dueTime"] == clock.now + 30_000
    clock.advance(30)
    eventually(lambda: "postponed 2 times" in explanation(server, run_id))
    clock.advance(2)

    [attempt] = server.wait_for(run_id)["tasks"]
    assert (attempt["outputData"], attempt.get("reasonForIncompletion")) == ({"calls": 3}, None)
    assert calls == [attempt["taskId"]] * 3


def test_postponing_has_a_bound(serve, clock):
    async def run(task_input, _):
        raise TryLater("The peer is down.", retry_after=task_input["delay"], max_wait_seconds=10)

    server = serve(run)
    too_long, run_id = server.start(call({"delay": 11})), server.start(call({"delay": 9.5}))
    assert "more than the 10 seconds left" in server.wait_for(too_long, "FAILED")["reasonForIncompletion"]
    eventually(lambda: "is down" in explanation(server, run_id))
    clock.advance(10)
    assert "Gave up after waiting for 10" in server.wait_for(run_id, "FAILED")["reasonForIncompletion"]


def test_a_failure_keeps_its_output_but_not_the_servers_keys(serve, monkeypatch):
    async def run(*_):
        tried = ["p@ssword-of-some-length", "p%40ssword-of-some-length"]
        failure = TaskFailed("Wrong key sk-123456.", output={"tokens": 7, "tried": tried})
        raise ExceptionGroup("wrapped", [failure])

    monkeypatch.setenv("CALL_KEY", "sk-123456")
    monkeypatch.setenv("CALL_MAIN_URL", "postgresql://me:p%40ssword-of-some-length@127.0.0.1/db")
    server = serve(run, secret_variables=("CALL_KEY", "CALL_*_URL"))
    [attempt] = server.wait_for(server.start(call()), "FAILED")["tasks"]
    assert attempt["reasonForIncompletion"] == f"Wrong key {REDACTED}."
    assert attempt["outputData"] == {"tokens": 7, "tried": [REDACTED] * 2}


def test_a_resource_is_opened_once_and_closed_with_the_server(serve, monkeypatch):
    events = []

    @asynccontextmanager
    async def client(name):
        events.append("open")
        if len(events) == 1:
            raise ConnectionError("not yet")
        if len(events) == 2:
            raise SystemExit
        yield name.upper()
        events.append("close")

    async def run(_, context):
        return {"client": await context.resource(client, context.environment["CALL_NAME"])}

    monkeypatch.setenv("CALL_NAME", "main")
    server = serve(run)
    assert "not yet" in server.wait_for(server.start(call()), "FAILED")["reasonForIncompletion"]
    assert "SystemExit" in server.wait_for(server.start(call()), "FAILED")["reasonForIncompletion"]
    assert [server.wait_for(server.start(call()))["output"] for _ in range(2)] == [{"client": "MAIN"}] * 2
    server.stop()
    assert events == ["open", "open", "open", "close"]


def test_the_guard_refuses_an_address_from_the_input(serve):
    async def run(task_input, context):
        return {"addresses": await context.allowed_addresses(task_input["host"])}

    server = serve(run, {"http_deny": ["127.0.0.2"]})
    assert server.wait_for(server.start(call({"host": "127.0.0.1"})))["output"] == {"addresses": ["127.0.0.1"]}
    refused = server.wait_for(server.start(call({"host": "127.0.0.2"})), "FAILED")
    assert "127.0.0.2 is on the deny list" in refused["reasonForIncompletion"]


def test_a_call_is_cancelled_at_its_timeout(serve):
    async def run(*_):
        await asyncio.Event().wait()

    server = serve(run, timeout_seconds=0.05)
    assert "limit of 0.05 seconds" in server.wait_for(server.start(call()), "FAILED")["reasonForIncompletion"]


def test_a_type_that_lacks_its_extra_goes_to_a_worker_and_says_what_would_run_it(serve):
    server = serve("absent:run", requires=Requires(modules=("absent.client",), extra="call", variables=("CALL_KEY",)))
    run_id = server.start(call())

    assert "install the call extra with `pip install '.[call]'` and set CALL_KEY" in explanation(server, run_id)
    server.complete(server.take("CALL"))
    server.wait_for(run_id)


def test_a_concurrency_limit_applies_and_a_terminated_runs_call_is_cancelled(serve):
    events = []

    async def run(task_input, _):
        events.append(f"begin {task_input['n']}")
        try:
            await asyncio.Event().wait()
        finally:
            events.append(f"end {task_input['n']}")

    server = serve(run)
    server.call("POST", "/metadata/taskdefs", [{"name": "c", "concurrentExecLimit": 1}])
    first = server.start(call({"n": 1}))
    eventually(lambda: events == ["begin 1"])
    second = server.start(call({"n": 2}))
    assert "concurrentExecLimit" in explanation(server, second)

    server.call("DELETE", f"/workflow/{first}")
    eventually(lambda: {"end 1", "begin 2"} <= set(events))


def test_a_call_whose_server_stops_is_made_again_by_another_with_the_same_task_id(serve):
    calls = []

    async def run(_, context):
        calls.append(context.task_id)
        if len(calls) == 1:
            await asyncio.Event().wait()
        return {}

    first = serve(run)
    run_id = first.start(call())
    eventually(lambda: calls)
    first.stop()

    [attempt] = serve(run).wait_for(run_id)["tasks"]
    assert calls == [attempt["taskId"]] * 2


def test_a_call_that_no_decider_can_make_is_reported(embed, postgres_url, clock, monkeypatch, caplog):
    add_type(monkeypatch, "CALL", "absent:run", requires=Requires(variables=("CALL_KEY",)))
    embed(postgres_url)
    monkeypatch.setenv("CALL_KEY", "only for the API server")
    api = embed(postgres_url, role="api")
    run_id = api.start(call())

    clock.advance(30)

    reasons = api.get(f"/podium/workflows/{run_id}/explain")["reasons"]
    [reason] = [each for each in reasons if each["kind"] == "JOB"]
    assert reason["severity"] == "problem"
    assert "Check that the deciders have the extra or plugin" in reason["summary"]
    assert "OVERDUE" not in [each["kind"] for each in reasons]
    eventually(lambda: "A job of the type CALL has waited for 30 seconds" in caplog.text)


def test_a_type_is_searched_for_only_when_it_has_a_due_job(serve, monkeypatch):
    async def run(*_):
        return {}

    searches, oldest = [], job_store.oldest
    monkeypatch.setattr("podium_engine.runtime.background.TICK_SECONDS", 0.01)
    monkeypatch.setattr(job_store, "oldest", lambda *given: searches.append(given[1]) or oldest(*given))
    server = serve(run)
    eventually(lambda: searches.count("http") > 5)
    assert searches.count("CALL") == 1

    # The job's notification is lost.
    monkeypatch.delitem(server.engine.wakeups, "CALL")
    server.wait_for(server.start(call()))


def test_calls_name_their_peer_without_its_password(serve):
    async def run(*_):
        await asyncio.Event().wait()

    server = serve(run, peer=lambda task_input: task_input["url"])
    server.start(call({"url": "amqp://me:pw@Queue.Example:5672/x"}))
    server.start(call())

    assert {peer for (peer,) in server.sql(select(jobs.c.peer))} == {"queue.example:5672", ""}
