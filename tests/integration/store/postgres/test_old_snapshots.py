"""Reads beside an old snapshot: how many buffers they touch, and what they find below a bound."""

import asyncio
from types import SimpleNamespace

import asyncpg
import pytest
from sqlalchemy import text

from podium_engine.features.messaging import outbox_queries
from podium_engine.model.access.limits import Limits
from podium_engine.runtime import dead_rows
from podium_engine.runtime.maintenance import Maintenance
from podium_engine.store import bounds, jobs, queues, timers
from podium_engine.store.access.queries import first_ready
from podium_engine.store.bounds import heads
from tests.support.citus import database_of
from tests.support.definitions import simple, workflow
from tests.support.namespaces import InNamespace
from tests.support.postgres import query
from tests.support.waiting import eventually

ONE_STEP = workflow(simple("a"))
_ROWS = "FROM generate_series(1, 6000) n, CAST(md5(n::text) AS uuid) id"
_BUFFERS = text(
    "SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::bigint FROM pg_class "
    "WHERE relnamespace = to_regnamespace(current_schema())"
)


@pytest.fixture
def snapshot(postgres_url):
    """Call it to open a snapshot, and what it returns to close that."""
    loop = asyncio.new_event_loop()
    holder = loop.run_until_complete(asyncpg.connect(postgres_url))

    def begin():
        loop.run_until_complete(holder.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"))
        return lambda: loop.run_until_complete(holder.execute("COMMIT"))

    yield begin
    loop.run_until_complete(holder.close())
    loop.close()


@pytest.fixture
def bounded(embed, postgres_url, monkeypatch):
    """Start a server that uses bounds, and moves them only when the test probes."""
    monkeypatch.setattr(dead_rows, "CHECK_SECONDS", 3600)

    def start(**settings):
        server = embed(postgres_url, **settings)
        server.engine.database.bounds.use(True)
        return server

    return start


def probe(server, *, is_sweep=False):
    server.on_loop(heads.probe(server.engine.database, is_sweep=is_sweep))


def move_bound(server, clock):
    """Leave the bounds of the queue an hour after anything that has happened so far."""
    assert server.poll("a") is None
    clock.now += 3_600_000
    probe(server)


def runs_of(tasks):
    return [task["workflowInstanceId"] for task in tasks]


def test_reads_touch_few_buffers_however_many_dead_rows_there_are(bounded, postgres_url, snapshot, clock):
    server, past = bounded(role="api"), f"{clock.now} - 60000 - n"
    database = server.engine.database
    snapshot()
    dead = {
        "open_tasks": f"id, id, (ARRAY['a', 'a', chr(1) || 'b'])[n % 3 + 1], -(n % 2), {past}, {past}, NULL",
        "mailbox": "n, id, ''",
        "jobs": f"id, id, NULL, 'http', {past}, 0, '', id, '', 0",
        "outbox": f"n, id, NULL, NULL, 'sqs:out', NULL, {past}, 0, ''",
    }
    for table, values in dead.items():
        query(postgres_url, f"ALTER TABLE {table} SET (autovacuum_enabled = off)")
        # In no order, so that nearly every row takes a buffer of its own.
        query(postgres_url, f"INSERT INTO {table} SELECT {values} {_ROWS} ORDER BY id")
        query(postgres_url, f"DELETE FROM {table}")
    reads = {
        "claim": lambda connection: queues.lock_heads(connection, {"a": 5}, (), 1000),
        "check": lambda connection: queues.with_ready_tasks(connection, ["a"]),
        "limited key": lambda connection: first_ready(connection, "a", Limits(), 5),
        "admissions": queues.admission_queues,
        "timers": lambda connection: timers.due(connection, look_ahead_ms=500),
        "jobs": lambda connection: jobs.oldest(connection, "http", clock.now, 5),
        "kinds": lambda connection: jobs.earliest_by_kind(connection, ["http"]),
        "sinks": lambda connection: outbox_queries.sinks_due(connection, ()),
        "outbox": lambda connection: outbox_queries.lease(connection, "sqs:out", 5),
    }

    async def buffers(read, is_repeated):
        async with database.transaction() as connection:
            # Planning reads buffers too, on a connection that has not run the statement yet.
            if is_repeated:
                await read(connection)
            [(before,)] = await connection.run(_BUFFERS)
            await read(connection)
            return (await connection.run(_BUFFERS))[0][0] - before

    def measure(*, is_repeated=False):
        return {name: server.on_loop(buffers(read, is_repeated)) for name, read in reads.items()}

    unbounded = measure()
    database.bounds.of(heads.READY, "a", -1)
    database.bounds.highest[heads.MAILBOX] = 6000 + bounds.MARGIN
    probe(server)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bounds, "SWEEP_SECONDS", 3600)
        costs = measure(is_repeated=True)
    assert min(unbounded.values()) > 1000, unbounded
    assert max(costs.values()) < 200, costs


def test_bounds_are_used_and_swept_only_while_a_snapshot_is_old(embed, postgres_url, snapshot, clock, monkeypatch):
    monkeypatch.setattr(dead_rows, "CHECK_SECONDS", 0.05)
    monkeypatch.setattr(bounds, "SWEEP_SECONDS", 0.05)
    server = embed(postgres_url)
    own, close = server.engine.database.bounds, snapshot()
    commits = f"FOR n IN 1..{dead_rows.OLD_SNAPSHOT_TRANSACTIONS} LOOP PERFORM txid_current(); COMMIT; END LOOP"
    run_id = server.start(ONE_STEP)
    [(ready_at,)] = query(postgres_url, "SELECT ready_at FROM open_tasks")
    query(postgres_url, "UPDATE open_tasks SET ready_at = NULL")
    query(postgres_url, f"DO $$ BEGIN {commits}; END $$")
    clock.now += 3_600_000
    eventually(lambda: server.poll("a") is None and own.keys(heads.READY, "a"))
    eventually(lambda: own.of(heads.READY, "a", 0) > ready_at + bounds.LOOK_BACK)
    query(postgres_url, "UPDATE open_tasks SET ready_at = $1", ready_at)
    assert server.take("a")["workflowInstanceId"] == run_id
    close()
    eventually(lambda: not own.are_in_use)


def test_priority_and_order_hold_across_bounds(bounded, embed, postgres_url, clock):
    server, other = bounded(), embed(postgres_url)
    server.start(ONE_STEP, priority=5)
    server.complete("a")
    move_bound(server, clock)
    started = []
    for priority in (0, 3, 5, 9, 5, 0):
        clock.now += 1
        started.append((-priority, clock.now, other.start(ONE_STEP, priority=priority)))
    assert runs_of(server.poll_many("a", 3) + server.poll_many("a", 9)) == [run_id for *_, run_id in sorted(started)]


def test_a_servers_own_task_below_its_bound_is_found_at_once(bounded, clock):
    server = bounded()
    move_bound(server, clock)
    clock.now -= 1_800_000
    run_id = server.start(ONE_STEP)
    assert runs_of(server.poll_many("a", 5)) == [run_id]


@pytest.mark.parametrize(("late_ms", "is_sweep"), [(bounds.LOOK_BACK, False), (1_800_000, True)])
def test_another_servers_task_below_the_bound_is_found_by_a_probe(
    bounded, embed, postgres_url, clock, late_ms, is_sweep
):
    server, other = bounded(), embed(postgres_url)
    move_bound(server, clock)
    clock.now -= late_ms
    run_id = other.start(ONE_STEP)
    clock.now += late_ms
    assert server.poll("a") is None
    probe(server, is_sweep=is_sweep)
    assert runs_of(server.poll_many("a", 5)) == [run_id]


def test_a_bound_does_not_pass_a_locked_task(bounded, postgres_url, clock):
    server = bounded()
    first, second = server.start(ONE_STEP), server.start(ONE_STEP)
    clock.now += 60_000

    async def lock_and_wait(locked, may_end):
        async with server.engine.database.transaction() as connection:
            await connection.run(text(f"SELECT 1 FROM tasks WHERE execution_id = '{first}' FOR UPDATE"))
            locked.set()
            await may_end.wait()

    async def stage():
        locked, may_end = asyncio.Event(), asyncio.Event()
        holding = asyncio.create_task(lock_and_wait(locked, may_end))
        await locked.wait()
        return holding, may_end

    async def release(holding, may_end):
        may_end.set()
        await holding

    staged = server.on_loop(stage())
    assert runs_of(server.poll_many("a", 5)) == [second]
    probe(server)
    server.on_loop(release(*staged))
    assert runs_of(server.poll_many("a", 5)) == [first]


@pytest.mark.parametrize("ends_during_probe", [False, True])
def test_a_probe_does_not_pass_a_write_that_it_could_not_see(ends_during_probe):
    own, transaction = bounds.Bounds(), object()
    own.use(True)
    own.note_written(transaction, heads.JOBS, ("http",), 100)
    [place] = own.begin_probe(is_sweep=False)
    if ends_during_probe:
        own.end_transaction(transaction)
    own.end_probe({place: 9000})
    assert own.of(heads.JOBS, "http") == 100
    own.end_transaction(transaction)
    own.begin_probe(is_sweep=False)
    own.end_probe({place: 9000})
    assert own.of(heads.JOBS, "http") == 9000


def test_callbacks_and_timeouts_come_due_beside_bounds(bounded, clock):
    server = bounded()
    run_id = server.start(ONE_STEP)
    server.report(server.take("a"), "IN_PROGRESS", callbackAfterSeconds=60)
    clock.advance(30)
    probe(server)
    clock.now += 600_000
    probe(server)
    clock.advance(0)
    assert runs_of(server.poll_many("a", 5)) == [run_id]


def test_a_namespace_finds_its_timers_beside_bounds(bounded, clock):
    server = bounded()
    server.call("POST", "/podium/namespaces", {"name": "team"})
    with InNamespace(server, "team") as team:
        run_id = team.start(ONE_STEP)
        database_of(server, "team").bounds.use(True)
        assert database_of(server, "team").bounds is not server.engine.database.bounds
        team.report(team.take("a"), "IN_PROGRESS", callbackAfterSeconds=60)
        clock.now += 60_000
        assert team.take("a")["workflowInstanceId"] == run_id


def test_queues_are_vacuumed_only_once_beside_one_old_snapshot(bounded):
    engine = bounded().engine
    maintenance, vacuums = Maintenance(engine.database, SimpleNamespace(), engine.standby), []

    async def vacuum_queues():
        vacuums.append(maintenance._dead_rows.horizon)

    maintenance._database = SimpleNamespace(vacuum_queues=vacuum_queues)
    for horizon in (None, None, "700", "700", "900", "900", None):
        maintenance._dead_rows.horizon, maintenance._commit_loop.closed_task_count = horizon, 10_000
        asyncio.run(maintenance._vacuum_queues())
    assert vacuums == [None, None, "700", "900", None]
