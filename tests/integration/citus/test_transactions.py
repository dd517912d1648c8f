"""What a transaction on a distributed schema does, and on which node."""

import asyncio
import types

import asyncpg
import pytest
from sqlalchemy import func, select, text

from podium_engine.model.errors import Unavailable
from podium_engine.store import definitions, keys, runs
from podium_engine.store.bounds import heads
from podium_engine.store.drivers.postgres.schema import channel_of
from podium_engine.store.schema import executions
from tests.support.citus import database_of
from tests.support.definitions import fork, simple, sub, workflow
from tests.support.postgres import query

ONE_STEP = workflow(simple("a"))
_OF_THIS_DATABASE = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
# Citus's own advisory locks have other values of objsubid.
_NAMED_LOCKS = f"SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND {_OF_THIS_DATABASE}"
_END_SESSION = f"SELECT pg_terminate_backend(pid, 5000) FROM ({_NAMED_LOCKS}) l"


@pytest.fixture
def team(citus, citus_url, embed, create):
    podium = embed(citus_url)
    api = create(podium, "team", citus.workers[0])
    worker_url = citus.on_worker(citus_url, citus.workers[0])
    return types.SimpleNamespace(api=api, database=database_of(podium, "team"), run=podium.on_loop, worker=worker_url)


def test_settings_reach_the_worker(team):
    async def on_worker(transaction, *names):
        async with transaction as connection:
            settings = ", ".join(f"current_setting('{name}')" for name in names)
            return (await connection.run(text(f"SELECT {settings} FROM catalog")))[0]

    async def check():
        batch = team.database.transaction(has_short_lock_timeout=True)
        names = "lock_timeout", "idle_in_transaction_session_timeout", "enable_seqscan", "synchronous_commit", "port"
        port = team.worker.rpartition(":")[2].partition("/")[0]
        assert await on_worker(batch, *names) == ("250ms", "20s", "off", "on", port)
        names = "statement_timeout", "transaction_isolation", "transaction_read_only"
        assert await on_worker(team.database.searching(), *names) == ("10s", "repeatable read", "on")

    team.run(check())


def test_locks_are_taken_on_the_worker_and_exclude_each_other(team, citus_url):
    run_id = team.api.start(ONE_STEP)

    async def check():
        async with team.database.transaction() as first, team.database.transaction() as second:
            assert await keys.try_lock(first, ["key"]) == {"key"}
            assert await keys.try_lock(second, ["key", "other"]) == {"other"}
            assert len(await asyncio.to_thread(query, team.worker, _NAMED_LOCKS)) == 2
            assert await asyncio.to_thread(query, citus_url, _NAMED_LOCKS) == []

            assert run_id in (await runs.lock(first, {run_id: None})).runs
            assert not (await runs.lock(second, {run_id: None})).runs
            assert await second.other_readers("catalog")
            assert not await team.database.wait_for_row_lockers("queue_pauses", 0.01)
        assert await team.database.wait_for_row_lockers("queue_pauses", 10)

    team.run(check())


def test_a_transaction_does_not_go_on_after_its_session_on_the_worker_has_ended(team):
    async def check():
        async with team.database.transaction() as connection:
            await keys.try_lock(connection, ["key"])
            await asyncio.to_thread(query, team.worker, _END_SESSION)
            await connection.now()
            raise AssertionError("It went on without its lock.")

    with pytest.raises(Unavailable):
        team.run(check())


@pytest.mark.parametrize("writes", [True, False])
def test_a_commit_that_does_not_reach_the_worker_is_not_acknowledged(team, writes):
    async def check():
        async with team.database.transaction() as connection:
            await keys.try_lock(connection, ["key"])
            if writes:
                await definitions.begin_change(connection)
            # The commit is then the next thing that is sent.
            connection.has_written = True
            await asyncio.to_thread(query, team.worker, _END_SESSION)

    with pytest.raises(Unavailable, match="during a commit"):
        team.run(check())


def test_no_transaction_commits_in_two_phases(team, citus_url):
    def prepared():
        return set(query(citus_url, "SELECT gid FROM pg_dist_transaction"))

    # Creating the namespace took two phases. Citus keeps the record of that for up to a minute.
    earlier, api = prepared(), team.api
    api.register(workflow(simple("a"), name="child"))
    run_id = api.start(workflow(fork([sub("sub", "child")], [simple("b")])), idempotencyKey="key")
    api.call("POST", "/files", {"workflowId": run_id, "fileName": "a.txt"})
    api.complete("a", logs=[{"log": "done"}])
    api.complete("b")
    api.wait_for(run_id)
    api.call("DELETE", f"/workflow/{run_id}/remove")
    assert prepared() <= earlier


def test_a_read_keeps_its_snapshot(team):
    async def check():
        count = select(func.count()).select_from(executions)
        async with team.database.reading() as connection:
            assert await connection.run(count) == [(0,)]
            await asyncio.to_thread(team.api.start, ONE_STEP)
            assert await connection.run(count) == [(0,)]

    team.run(check())


def test_a_notification_reaches_the_coordinators_listeners(team, citus_url):
    async def check():
        listener, received = await asyncpg.connect(citus_url), asyncio.Queue()
        await listener.add_listener(channel_of(team.database.storage), lambda *said: received.put_nowait(said[-1]))
        async with team.database.transaction() as connection:
            await connection.write([], "{}")
        assert await received.get() == "{}"
        await listener.close()

    team.run(check())


def test_an_old_snapshot_is_seen_on_the_worker_and_tasks_are_claimed_beside_it(team):
    async def age():
        holder = await asyncpg.connect(team.worker)
        await holder.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        commits = "DO $$ BEGIN FOR n IN 1..200 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$"
        await asyncio.to_thread(query, team.worker, commits)
        async with team.database.reading() as connection:
            found, _ = await heads.oldest_snapshot(connection)
        await holder.close()
        return found

    assert team.run(age()) >= 200
    team.database.bounds.use(True)
    run_ids = [team.api.start(ONE_STEP, priority=priority) for priority in (0, 5)]
    team.run(heads.probe(team.database, is_sweep=True))
    assert [team.api.take("a")["workflowInstanceId"] for _ in run_ids] == run_ids[::-1]


def test_the_queues_are_vacuumed_on_the_worker(team):
    team.run(team.database.vacuum_queues())
    vacuumed = "SELECT pg_stat_get_vacuum_count(to_regclass(shard_name)) FROM citus_shards"
    assert query(team.worker, f"{vacuumed} WHERE table_name = '{team.database.storage}.open_tasks'::regclass") == [(1,)]
