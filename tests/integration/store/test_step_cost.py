"""The cost of a step, counted and not timed."""

import asyncio
import json

import asyncpg
import pytest

from podium_engine.decider import loading
from podium_engine.features.messaging import outbox_queries
from podium_engine.store import queues, runs, saving, timers
from podium_engine.store.bounds import heads
from podium_engine.store.columns import Id, Number
from podium_engine.store.drivers import sqlite
from podium_engine.store.drivers.postgres import database, statements
from tests.support.definitions import fan_out, loop, simple, workflow
from tests.support.postgres import query

HOT_LOOKUPS = {
    "lock": (runs.LOCK, {"executions_pkey", "mailbox_by_execution", "tasks_pkey"}),
    "task": (runs.TASK_LOOKUPS["task"], {"tasks_pkey"}),
    "newest": (runs.TASK_LOOKUPS["newest"], {"tasks_by_ref"}),
    "since": (runs.TASK_LOOKUPS["since"], {"tasks_by_ref"}),
    "newest in an item": (runs.TASK_LOOKUPS["newest_in_item"], {"tasks_by_item"}),
    "tasks of an item": (runs.TASK_LOOKUPS["in_item"], {"tasks_by_item"}),
    "tasks outside items": (runs.TASK_LOOKUPS["all_between"], {"tasks_by_ref"}),
    "list chunk": (runs.FACT_LOOKUPS["list_chunk"], {"list_chunks_pkey"}),
    "unfinished items": (runs.FACT_LOOKUPS["unfinished_items"], {"loop_items_unfinished"}),
    "open": (runs.TASK_LOOKUPS["open"], {"open_tasks_by_execution", "tasks_pkey"}),
    "mailbox": (runs.FACT_LOOKUPS["mailbox"], {"mailbox_by_execution"}),
    "ancestors": (runs.FACT_LOOKUPS["ancestors"], {"executions_pkey", "mailbox_by_execution", "open_tasks_pkey"}),
    "open runs": (runs.FACT_LOOKUPS["open_runs"], {"executions_by_root"}),
    "head": (queues.HEAD, {"open_tasks_ready", "tasks_pkey", "executions_pkey"}),
    "outbox": (outbox_queries.DUE, {"outbox_by_sink", "outbox_by_group"}),
    "task timers": (timers.TASK_TIMERS, {"open_tasks_by_wake", "executions_pkey"}),
    "bound of a queue": (heads.READY.first, {"open_tasks_ready"}),
    "bound of jobs": (heads.JOBS.first, {"jobs_by_due"}),
    "bound of a sink": (heads.OUTBOX.first, {"outbox_by_sink"}),
    "run timers": (timers.RUN_TIMERS, {"executions_by_wake"}),
}

# This one groups its rows, so it may sort them.
OPEN_WORK = {"open work": (runs.FACT_LOOKUPS["open_work"], {"open_tasks_by_execution", "tasks_pkey"})}


def nodes(plan):
    yield plan
    for child in plan.get("Plans", ()):
        yield from nodes(child)


async def explain(url, lookup):
    samples = {Id: "00000000-0000-7000-8000-000000000000", Number: 1}
    values = f"'{json.dumps([[samples.get(kind, 'x') for kind in lookup.key_types]])}'"
    return await explain_sql(url, statements.fetch_sql((lookup,)), values)


async def explain_sql(url, sql, values):
    connection = await asyncpg.connect(url)
    await connection.execute(f"BEGIN; {database.PLANNER_SETTINGS} PREPARE hot AS {sql}")
    plan = await connection.fetchval(f"EXPLAIN (FORMAT JSON) EXECUTE hot({values})")
    await connection.close()
    return list(nodes(json.loads(plan)[0]["Plan"]))


@pytest.mark.parametrize("tables", ["empty", "analysed empty", "analysed full"])
def test_hot_queries_on_postgres_probe_their_own_indexes(embed, postgres_url, tables):
    podium = embed(postgres_url)
    if tables == "analysed full":
        podium.start(workflow(fan_out(list(range(2000)), forkTaskName="a")))
    if tables != "empty":
        query(postgres_url, "VACUUM ANALYZE")
    for name, (lookup, indexes) in (HOT_LOOKUPS | OPEN_WORK).items():
        plan = asyncio.run(explain(postgres_url, lookup))
        scans = [node for node in plan if "Relation Name" in node]
        assert {node.get("Index Name") for node in scans} == indexes, name
        assert all("Index Cond" in node for node in scans), name
        assert name in OPEN_WORK or "Sort" not in {node["Node Type"] for node in plan}, name
    for update in (saving.EXECUTION_STEPS, saving.TASK_STEPS):
        plan = asyncio.run(explain_sql(postgres_url, statements.write_sql((update,), None), "'[]', '{}'"))
        [scan] = [node for node in plan if "Index Name" in node]
        assert (scan["Index Name"], "Index Cond" in scan) == (f"{update.table.name}_pkey", True)


def test_hot_queries_on_sqlite_neither_scan_nor_sort(embed, tmp_path):
    embed(f"sqlite:///{tmp_path}/podium.db").stop()
    connection = sqlite.sqlite3.connect(tmp_path / "podium.db")
    for name, (lookup, _) in HOT_LOOKUPS.items():
        plan = connection.execute(f"EXPLAIN QUERY PLAN {sqlite.lookup_sql(lookup)}", [1] * len(lookup.key_types))
        # A recursive query scans its own rows, which are named "above".
        steps = {step[3].split()[0] for step in plan if step[3] not in ("SCAN above", "SCAN CONSTANT ROW")}
        assert steps - {"CORRELATED", "SCALAR", "CO-ROUTINE", "SETUP", "RECURSIVE"} == {"SEARCH"}, name
    connection.close()


def test_claims_and_results_write_whole_rows_only_for_new_tasks(podium, monkeypatch):
    run_id = podium.start(workflow(simple("a"), simple("b")))
    whole = []
    for name in ("execution_row", "task_row"):
        make = getattr(saving, name)
        monkeypatch.setattr(saving, name, lambda row, make=make: whole.append(row.id) or make(row))
    for name in "ab":
        podium.complete(name, {"from": name})
    run = podium.run(run_id)
    assert (run["status"], run["output"], whole) == ("COMPLETED", {"from": "b"}, [run["tasks"][1]["taskId"]])


def test_postgres_compresses_a_long_payload_with_lz4(embed, postgres_url):
    embed(postgres_url).start(workflow(simple("a")), {"text": "x" * 10_000})
    assert [row[0] for row in query(postgres_url, "SELECT pg_column_compression(input) FROM executions")] == ["lz4"]


@pytest.fixture
def rows_read_by(podium, monkeypatch):
    """How many task rows the decisions of one call load."""
    counts, decide = [], loading.decide

    def counting(loaded, *rest):
        counts.append(len(loaded.tasks))
        return decide(loaded, *rest)

    monkeypatch.setattr(loading, "decide", counting)

    def measure(call):
        counts.clear()
        call()
        return max(counts)

    return measure


def test_a_pass_of_a_loop_reads_as_much_late_as_early(podium, rows_read_by):
    podium.start(
        workflow(simple("first"), loop(100, simple("a", {"x": "${first.output.x}", "n": "${loop.output.iteration}"})))
    )
    podium.complete("first")
    costs = [rows_read_by(lambda: podium.complete("a")) for _ in range(60)]
    assert max(costs[-10:]) <= max(costs[:10]) <= 3


def test_a_result_in_a_wide_fork_reads_one_record(podium, rows_read_by):
    podium.start(workflow(fan_out(list(range(500)), forkTaskName="a")))
    assert {rows_read_by(lambda: podium.complete("a")) for _ in range(10)} == {1}
