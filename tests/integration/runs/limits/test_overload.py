import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from podium_engine.model.commands import JobDone, Terminate, UpdateVariables, Wake
from tests.support.api import result
from tests.support.definitions import fan_out, simple, wait, workflow
from tests.support.waiting import eventually

START = {"workflowDef": workflow(wait("w"))}


@pytest.fixture
def server(embed, tmp_path):
    return embed(f"sqlite:///{tmp_path}/podium.db")


@contextlib.contextmanager
def stalled(server):
    """Hold the database's one writer, so that commands pile up."""
    taken, done = asyncio.Event(), asyncio.Event()

    async def hold():
        async with server.engine.database.transaction():
            taken.set()
            await done.wait()

    async def let_go():
        done.set()

    with ThreadPoolExecutor(8) as pool:
        pool.submit(server.on_loop, hold())
        server.on_loop(taken.wait())
        try:
            yield pool.submit
        finally:
            server.on_loop(let_go())


def assert_turned_away(response):
    assert (response.status_code, response.json()["retryable"]) == (429, True)


def test_starts_are_turned_away_first_and_then_results_and_all_that_was_taken_is_done(server, monkeypatch):
    monkeypatch.setattr("podium_engine.runtime.commands.MAX_COMMANDS_IN_FLIGHT", 4)
    runs = [server.start(workflow(simple("a"))) for _ in range(3)]
    results = [result(task) for task in server.poll_many("a", 3)]
    unwanted = server.start(START["workflowDef"])
    post, loop = server.http.post, server.engine.commit_loop
    with stalled(server) as meanwhile:
        taken = [meanwhile(post, "/workflow", json=START) for _ in range(2)]
        eventually(lambda: loop.commands_in_flight == 2)
        assert_turned_away(post("/workflow", json=START))
        taken += [meanwhile(post, "/tasks", json=each) for each in results[:2]]
        eventually(lambda: loop.commands_in_flight == 4)
        assert_turned_away(post("/tasks", json=results[2]))
        assert server.http.get(f"{server.url}/health/ready").status_code == 503
        terminated = meanwhile(server.on_loop, server.engine.commands.submit(unwanted, Terminate(None)))
        eventually(lambda: loop.commands_in_flight == 5)

    assert [call.result().status_code for call in taken] == [200] * 4
    assert (terminated.result(), server.status(unwanted)) == (None, "TERMINATED")
    assert server.http.get(f"{server.url}/health/ready").status_code == 200
    assert [server.status(run_id) for run_id in runs] == ["COMPLETED", "COMPLETED", "RUNNING"]
    assert post("/tasks", json=results[2]).is_success


def test_large_commands_count_by_their_size_and_do_not_keep_out_a_small_start(server, monkeypatch):
    monkeypatch.setattr("podium_engine.runtime.commands.MAX_BYTES_IN_FLIGHT", 100_000)
    with stalled(server) as meanwhile:
        meanwhile(server.start, START["workflowDef"], {"blob": "x" * 60_000})
        eventually(lambda: server.engine.commit_loop.commands_in_flight)
        assert_turned_away(server.http.post("/workflow", json=START | {"input": {"blob": "x" * 20_000}}))
        small = meanwhile(server.http.post, "/workflow", json=START)
        eventually(lambda: small.done() or server.engine.commit_loop.commands_in_flight == 2)
    assert (small.result().status_code, server.engine.commit_loop.callers.total.size) == (200, 0)


def test_a_command_counts_by_its_size_whichever_way_it_came(server):
    server.register(START["workflowDef"])
    run_id, engine, large = server.start("flow"), server.engine, {"blob": "x" * 60_000}
    with stalled(server) as meanwhile:
        meanwhile(server.call, "POST", "/workflow/flow", large)
        meanwhile(server.on_loop, engine.commands.submit(run_id, UpdateVariables(large, append_arrays=False)))
        eventually(lambda: engine.commit_loop.callers.total.count == 2)
        assert 120_000 < engine.commit_loop.callers.total.size < 125_000


def test_follow_ups_are_measured_and_do_not_count_against_callers(server, monkeypatch):
    monkeypatch.setattr("podium_engine.runtime.commands.MAX_COMMANDS_IN_FLIGHT", 4)
    run_id, engine = server.start(START["workflowDef"]), server.engine

    async def follow_up():
        engine.commands.send(run_id, JobDone(run_id, run_id, {"blob": "x" * 60_000}))
        for _ in range(10):
            engine.commands.send(run_id, Wake())

    with stalled(server) as meanwhile:
        server.on_loop(follow_up())
        assert engine.commit_loop.follow_ups.total.size > 60_000
        started = meanwhile(server.http.post, "/workflow", json=START)
        eventually(lambda: started.done() or engine.commit_loop.callers.total.count)
    assert started.result().status_code == 200


def test_the_callers_of_one_busy_run_are_turned_away_before_any_others(server, monkeypatch):
    monkeypatch.setattr("podium_engine.runtime.commands.MAX_COMMANDS_IN_FLIGHT", 12)
    server.start(workflow(fan_out([{}] * 4, forkTaskName="a")))
    server.start(workflow(simple("b")))
    busy, other = [result(task) for task in server.poll_many("a", 4)], result(server.take("b"))
    post, loop = server.http.post, server.engine.commit_loop
    with stalled(server) as meanwhile:
        taken = [meanwhile(post, "/tasks", json=each) for each in busy[:3]]
        eventually(lambda: loop.commands_in_flight == 3)
        assert_turned_away(post("/tasks", json=busy[3]))
        taken += [meanwhile(post, "/tasks", json=other), meanwhile(post, "/workflow", json=START)]
        eventually(lambda: loop.commands_in_flight == 5)
    assert [call.result().status_code for call in taken] == [200] * 5


def test_waiting_calls_are_bounded_and_a_refused_one_starts_nothing(server, monkeypatch):
    monkeypatch.setattr("podium_engine.runtime.dispatch.watches.MAX_WATCHES", 0)
    assert_turned_away(server.http.post("/workflow/execute/flow/1", json={"workflowDef": workflow(simple("a"))}))
    assert server.poll("a") is None
    monkeypatch.setattr("podium_engine.runtime.dispatch.polls.MAX_POLLED_QUEUES", 1)
    assert server.poll("a") is None
    assert_turned_away(server.http.get("/tasks/poll/b"))
    monkeypatch.setattr("podium_engine.runtime.dispatch.polls.MAX_WAITING_POLLS", 0)
    assert_turned_away(server.http.get("/tasks/poll/a"))


def test_starts_are_turned_away_from_a_short_line_once_it_is_slow(server, monkeypatch):
    monkeypatch.setattr("podium_engine.runtime.commands.MAX_COMMANDS_IN_FLIGHT", 20)
    loop = server.engine.commit_loop
    with stalled(server) as meanwhile:
        for count in (1, 2):
            meanwhile(server.start, START["workflowDef"])
            eventually(lambda count=count: loop.commands_in_flight == count)
        monkeypatch.setattr("podium_engine.runtime.commands.MAX_WAIT_FOR_STARTS_SECONDS", 0)
        assert_turned_away(server.http.post("/workflow", json=START))
    assert server.http.post("/workflow", json=START).is_success
