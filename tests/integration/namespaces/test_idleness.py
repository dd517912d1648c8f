"""An idle namespace makes no query, and its work is still done when it is due."""

import asyncio
import threading

import psutil
import pytest
from sqlalchemy import update

from podium_engine.runtime.namespaces import standby
from podium_engine.store.drivers import sqlite_namespaces
from podium_engine.store.schema import open_tasks
from tests.support.definitions import simple, wait, workflow
from tests.support.namespaces import create_namespace
from tests.support.waiting import eventually

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def short_uses_and_no_round(monkeypatch):
    monkeypatch.setattr(standby, "USE_SECONDS", 1.1)
    monkeypatch.setattr(standby, "ROUND_SECONDS", 10**9)
    monkeypatch.setattr(standby, "SQLITE_ROUND_SECONDS", 10**9)


def services_of(server, name="team"):
    return server.on_loop(server.server.namespaces.services_of(name))


def count_transactions(server, monkeypatch):
    """Return a function that ticks the server many times, and gives the transactions that the namespace began."""
    services, begun = services_of(server), []

    def counting(begin):
        return lambda **options: begun.append(begin) or begin(**options)

    for name in ("transaction", "reading", "searching"):
        monkeypatch.setattr(services.database, name, counting(getattr(services.database, name)))

    async def tick():
        standbys = services.standby.standbys
        begun.clear()
        for _ in range(5):
            await standbys.read_uses()
            await standbys.tick()
            await asyncio.gather(*standbys.checks.tasks)
        return len(begun)

    return lambda: server.on_loop(tick())


def wait_until_idle(server, monkeypatch):
    transactions = count_transactions(server, monkeypatch)
    eventually(lambda: not transactions())
    return transactions


@on_sqlite
def test_every_loop_says_how_its_work_is_found(podium):
    """One that does not would poll in each of a thousand namespaces."""
    create_namespace(podium, "team").close()
    services = services_of(podium)

    assert [loop.name for loop in (*services.loops, *services.messaging.loops()) if loop.polls and not loop.due] == []


def test_ended_runs_distant_work_and_idle_polls_cost_nothing_until_the_work_is_due(podium, clock, monkeypatch):
    with create_namespace(podium, "team") as team:
        team.register(workflow(simple("work"), name="quick"), workflow(wait("rest", duration="1 days"), name="slow"))
        yearly = {"name": "yearly", "cronExpression": "0 0 0 1 1 *", "startWorkflowRequest": {"name": "quick"}}
        team.call("POST", "/scheduler/schedules", yearly)
        team.start("quick")
        team.complete("work")
        slow = team.start("slow")
        team.poll("work", timeout=1)
        transactions = wait_until_idle(podium, monkeypatch)

        assert team.poll("work", timeout=1) is None
        assert transactions() == 0

        clock.now += 86_400_000
        team.wait_for(slow)
        clock.now += 365 * 86_400_000
        assert team.take("work")["workflowType"] == "quick"
        assert {bucket["backlog"] for bucket in team.get("/podium/overview")["buckets"]} <= {0, 1}


def test_a_decider_finds_what_a_lost_server_wrote_with_no_notification(embed, postgres_url, clock, monkeypatch):
    monkeypatch.setattr("podium_engine.runtime.dispatch.notifications.Notifications.describe", lambda *_: None)
    decider, api = embed(postgres_url), embed(postgres_url, role="api")
    with create_namespace(api, "team") as team:
        wait_until_idle(decider, monkeypatch)
        run_id = team.start(workflow(wait("rest", duration="10 seconds")))
        assert "NO_DECIDER" not in str(team.get("/podium/overview"))
    api.stop()

    clock.now += 10_000

    status = services_of(decider).runs.status
    eventually(lambda: decider.on_loop(status(run_id)).status == "COMPLETED")


@on_sqlite
def test_the_round_finds_work_that_no_server_announced(podium, clock, monkeypatch):
    with create_namespace(podium, "team") as team:
        run_id, services = team.start(workflow(wait("rest", duration="10 seconds"))), services_of(podium)

        async def set_timer(wake_at):
            async with services.database.transaction() as connection:
                await connection.run(update(open_tasks).values(wake_at=wake_at))

        podium.on_loop(set_timer(None))
        services.standby.note_use()
        wait_until_idle(podium, monkeypatch)
        clock.now += 10_000
        podium.on_loop(set_timer(clock.now))

        monkeypatch.setattr(standby, "SQLITE_ROUND_SECONDS", 0)

        team.wait_for(run_id)


@on_sqlite
def test_an_idle_sqlite_namespace_has_no_open_file_and_no_thread(podium, monkeypatch):
    def held():
        files = [each.path for each in psutil.Process().open_files() if ".team_" in each.path]
        return files, sum(thread.name.startswith("sqlite-") for thread in threading.enumerate())

    monkeypatch.setattr(sqlite_namespaces, "IDLE_SECONDS", 0)
    podium.get("/podium/overview")
    with create_namespace(podium, "team") as team:
        run_id = team.start(workflow(simple("work")))
        # The default namespace has two threads.
        eventually(lambda: held()[0] == [] and held()[1] <= 2, what=held)

        team.complete("work")
        assert team.status(run_id) == "COMPLETED"
