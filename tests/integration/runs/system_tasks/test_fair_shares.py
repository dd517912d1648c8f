"""One run's or one peer's jobs leave slots and processes for the others, and a local shortage only delays a task."""

import asyncio
import errno
import socket
import sqlite3

import pytest
from sqlalchemy import select

from podium_engine.runtime.jobs.shares import Shares
from podium_engine.sandbox.process import WorkerProcess
from podium_engine.store import jobs
from podium_engine.store.drivers import sqlite
from podium_engine.store.schema import jobs as jobs_table
from tests.integration.store.test_step_cost import explain
from tests.support.definitions import fork, http, inline, workflow
from tests.support.postgres import query
from tests.support.waiting import eventually
from tests.support.web_stub import WebStub

NO_RETRIES = {"retryCount": 0}


def with_slots(podium, kind, count):
    runner = podium.engine.runners[kind]
    runner._shares = Shares(count)
    return runner


def calls(url, count):
    return workflow(fork(*([http(f"c{n}", url, readTimeOut=600_000)] for n in range(count))))


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    monkeypatch.setattr("podium_engine.runtime.jobs.backlog._OLDEST_JOBS", 4)
    monkeypatch.setattr("podium_engine.runtime.jobs.backlog._GROUPS", 3)


def test_a_run_with_many_slow_calls_leaves_slots_for_another_run_and_the_same_peer(podium, clock):
    with_slots(podium, "http", 8)
    with WebStub(held=True) as slow:
        heavy = podium.start(calls(slow.url, 30))
        eventually(lambda: len(slow.requests) == 4)
        clock.advance(1)
        podium.start(calls(f"{slow.url}/other", 1))
        eventually(lambda: len(slow.requests) == 5)
        assert slow.requests[-1].path == "/other"
        slow.may_answer.set()
        podium.wait_for(heavy)
    assert len(slow.requests) == 31


def test_a_slow_peer_of_many_runs_leaves_slots_for_another_peer(podium, clock):
    with_slots(podium, "http", 6)
    with WebStub(held=True) as slow, WebStub() as fast:
        for _ in range(16):
            podium.start(calls(slow.url, 1))
        eventually(lambda: len(slow.requests) == 4)
        clock.advance(1)
        podium.wait_for(podium.start(calls(fast.url, 1)))
        assert len(slow.requests) == 4


def test_two_servers_make_each_call_once(pair):
    with WebStub() as stub:
        pair[0].wait_for(pair[0].start(calls(stub.url, 40)))
    assert len(stub.requests) == 40


def test_endless_scripts_leave_processes_for_another_run_and_end_with_their_run(podium, monkeypatch):
    sandbox, running = podium.server.shared.sandbox, []
    dispatch = sandbox._dispatch

    async def endless_without_processor_time(operation, script):
        if "endless" not in script.source:
            return await dispatch(operation, script)
        running.append(script)
        try:
            await asyncio.Event().wait()
        finally:
            running.remove(script)

    monkeypatch.setattr(sandbox, "_dispatch", endless_without_processor_time)
    monkeypatch.setattr("podium_engine.runtime.commands.FOLLOW_UP_SECONDS", 0)
    heavy = podium.start(workflow(fork(*([inline(f"s{n}", "endless()")] for n in range(12)))))
    eventually(lambda: len(running) == 2)
    assert podium.wait_for(podium.start(workflow(inline("quick", "6 * 7"))))["output"] == {"result": 42}
    assert len(running) == 2
    podium.call("DELETE", f"/workflow/{heavy}")
    eventually(lambda: not running and not podium.engine.runners["scripts"].leases.held)


def test_a_script_job_beyond_the_slots_waits_in_the_table_and_uses_no_attempt(podium):
    runner = with_slots(podium, "scripts", 0)
    run_id = podium.start(workflow(inline("calc", "6 * 7")))
    eventually(lambda: [row[0] for row in podium.sql(select(jobs_table.c.attempts))] == [0])
    assert not runner.leases.held
    with_slots(podium, "scripts", 1)
    assert podium.wait_for(run_id)["output"] == {"result": 42}


def test_a_script_waits_while_no_process_can_start(embed, database_url, monkeypatch):
    podium, start, failures = embed(database_url, script_timeout_seconds=5), WorkerProcess.start, [errno.EAGAIN]

    async def start_later(limits):
        if failures:
            raise OSError(failures.pop(), "Resource temporarily unavailable")
        return await start(limits)

    monkeypatch.setattr(WorkerProcess, "start", start_later)
    run = podium.wait_for(podium.start(workflow(inline("calc", "6 * 7") | NO_RETRIES)))
    assert (len(run["tasks"]), run["output"], failures) == (1, {"result": 42}, [])


def fail_connections(monkeypatch, stub, number, count):
    """Return the list of the failures that are still to come."""
    import aiohappyeyeballs

    connect, failures = aiohappyeyeballs.start_connection, [number] * count

    async def start_connection(addr_infos, **options):
        if failures and addr_infos[0][4][1] == stub.server_port:
            raise OSError(failures.pop(), "A shortage")
        return await connect(addr_infos, **options)

    monkeypatch.setattr(aiohappyeyeballs, "start_connection", start_connection)
    monkeypatch.setattr("podium_engine.runtime.jobs.runner._SHORTAGE_PAUSE_SECONDS", 0)
    monkeypatch.setattr("podium_engine.task_types.http.redirects.TICK_SECONDS", 0)
    return failures


@pytest.mark.parametrize("number", [errno.EMFILE, errno.EADDRNOTAVAIL, errno.ENOBUFS], ids=errno.errorcode.get)
def test_a_call_waits_out_a_local_shortage(podium, monkeypatch, number):
    with WebStub() as stub:
        failures = fail_connections(monkeypatch, stub, number, 7)
        run = podium.wait_for(podium.start(workflow(http("call", stub.url, NO_RETRIES))))
    assert (len(run["tasks"]), len(stub.requests), failures) == (1, 1, [])


def test_a_shortage_after_a_redirect_does_not_repeat_the_first_request(podium, monkeypatch):
    with WebStub(status=303) as first, WebStub() as second:
        first.headers["Location"] = second.url
        failures = fail_connections(monkeypatch, second, errno.EMFILE, 2)
        podium.wait_for(podium.start(workflow(http("call", first.url, NO_RETRIES, method="POST"))))
    assert (len(first.requests), len(second.requests), failures) == (1, 1, [])


def test_a_refused_connection_is_the_peers_failure(podium):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        run_id = podium.start(workflow(http("call", f"http://127.0.0.1:{closed.getsockname()[1]}", NO_RETRIES)))
        assert "Connection refused" in podium.wait_for(run_id, "FAILED")["reasonForIncompletion"]


LOOKUPS = [
    (jobs.OLDEST, "jobs_by_due"),
    (jobs.EARLIEST_BY_KIND, "jobs_by_due"),
    (jobs.LOCK, "jobs_pkey"),
    *((lookup, "jobs_by_root") for lookup in (jobs.BY_ROOT.groups, jobs.BY_ROOT.due)),
    *((lookup, "jobs_by_peer") for lookup in (jobs.BY_PEER.groups, jobs.BY_PEER.due)),
]


def test_searches_on_postgres_probe_their_own_indexes(embed, postgres_url):
    embed(postgres_url).stop()
    fill = (
        "INSERT INTO jobs SELECT gen_random_uuid(), root, NULL, 'http', n, 0, '{}', root, 'peer', 2 "
        "FROM generate_series(1, 3000) n, CAST(md5('root') AS uuid) root"
    )
    for statement in ("SELECT 1", "VACUUM ANALYZE jobs", fill, "VACUUM ANALYZE jobs"):
        query(postgres_url, statement)
        for lookup, index in LOOKUPS:
            plan = asyncio.run(explain(postgres_url, lookup))
            assert {(node.get("Index Name"), "Index Cond" in node) for node in plan if "Relation Name" in node} == {
                (index, True)
            }, statement
            assert not any("Sort" in node["Node Type"] for node in plan)


def test_searches_on_sqlite_neither_scan_the_jobs_nor_sort(embed, tmp_path):
    embed(f"sqlite:///{tmp_path}/podium.db").stop()
    connection = sqlite3.connect(tmp_path / "podium.db")
    for lookup, index in LOOKUPS:
        plan = connection.execute(f"EXPLAIN QUERY PLAN {sqlite.lookup_sql(lookup)}", [1] * len(lookup.key_types))
        steps = [step[3] for step in plan if "jobs" in step[3] or "B-TREE" in step[3]]
        name = index.replace("jobs_pkey", "sqlite_autoindex_jobs")
        assert steps and all(step.startswith("SEARCH") and name in step for step in steps), steps
    connection.close()
