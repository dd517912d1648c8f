"""What searches read among many runs, shown by their plans and not by their time."""

import asyncio
import contextlib
import json
import sqlite3

import pytest
from sqlalchemy import text
from sqlalchemy.sql.functions import count

from podium_engine.features.search import queries as search_queries
from podium_engine.model.indexing import digest_of
from podium_engine.store import keys
from podium_engine.store.database import compile_positional
from podium_engine.store.drivers import sqlite
from podium_engine.store.drivers.postgres import statements as postgres_statements
from podium_engine.store.schema import executions, tasks
from tests.integration.store.test_step_cost import explain, nodes
from tests.support.definitions import simple, workflow
from tests.support.embedded import Clock, Embedded
from tests.support.postgres import query
from tests.support.waiting import size

pytestmark = pytest.mark.scaled

RUNS = size(300_000, 6000)
T0 = Clock().now


def copy_rows(podium, table, copies, **changed):
    """Copy the table's one row, with the SQL in `changed`, in which `n` counts the copies."""
    values = ", ".join(changed.get(column.name, column.name) for column in table.columns)
    for start in range(0, copies, 100_000):
        counting = f"SELECT {start} UNION ALL SELECT n + 1 FROM series WHERE n + 1 < {min(start + 100_000, copies)}"
        first = f"(SELECT * FROM {table.name} ORDER BY id LIMIT 1) original"
        names = ", ".join(table.columns.keys())
        rows = f"WITH RECURSIVE series(n) AS ({counting}) SELECT {values} FROM {first}, series"
        podium.sql(text(f"INSERT INTO {table.name} ({names}) {rows}"))


@pytest.fixture(scope="module")
def crowded(shared_database_url):
    """A third of the runs are of type x, and share their correlation id with the five of type y."""
    podium = Embedded(shared_database_url, Clock(), {}, {})
    podium.is_postgres = shared_database_url.startswith("postgres")
    podium.register(*(workflow(simple("a"), name=name, indexedFields=["input.key", "output.shop"]) for name in "xy"))
    podium.start(workflow(simple("a", {"order": "${workflow.input}"})), {"note": "n" * 200})
    podium.complete("a")

    def id_of(number):
        spelled = f"'ffffffff-0000-7000-8000-' || (100000000000 + {number})"
        return f"CAST({spelled} AS uuid)" if podium.is_postgres else spelled

    copy_rows(
        podium,
        executions,
        RUNS,
        id=id_of("n"),
        name="CASE WHEN n < 5 THEN 'y' WHEN n % 3 = 0 THEN 'x' ELSE 'other' || n % 20 END",
        correlation_id="CASE WHEN n < 5 OR n % 3 = 0 THEN '7' ELSE 'c' || n END",
        status="CASE n % 500 WHEN 7 THEN 'FAILED' WHEN 9 THEN 'RUNNING' ELSE 'COMPLETED' END",
        created_at=f"{T0} + n",
        ended_at=f"CASE n % 500 WHEN 9 THEN 0 ELSE {T0} + n + 5 END",
    )
    copy_rows(podium, tasks, RUNS * 10 // 3, id=id_of("n"), execution_id=id_of("n * 3 / 10"), seq="n")
    # The index has a key and a shop for each run of x. Only the keys that tests search for need a real digest.
    known = " ".join(f"WHEN {n} THEN '{digest_of('input.key', str(n))}'" for n in (6, 12))
    values = f"CAST(id AS text) || ' input', id, name, CASE created_at - {T0} {known} ELSE CAST(id AS text) END"
    columns = "source, execution_id, workflow, digest"
    podium.sql(text(f"INSERT INTO field_values ({columns}) SELECT {values} FROM executions WHERE name = 'x'"))
    values = f"CAST(id AS text) || ' output', id, name, '{digest_of('output.shop', '1')}'"
    podium.sql(text(f"INSERT INTO field_values ({columns}) SELECT {values} FROM executions WHERE name = 'x'"))
    if podium.is_postgres:
        query(shared_database_url, "VACUUM ANALYZE")
    yield podium
    podium.stop()


@pytest.fixture
def work_of(crowded, shared_database_url, monkeypatch):
    """For one request: its answer, and the most rows that any of its statements took from a table.

    SQLite does not tell that, so it is estimated from the steps that its virtual machine takes.
    """
    statements = []
    kind = postgres_statements.PostgresConnection if crowded.is_postgres else sqlite._SearchConnection
    run = kind.run

    async def recording(connection, statement):
        statements.append(statement)
        return await run(connection, statement)

    monkeypatch.setattr(kind, "run", recording)

    def on_postgres(statement):
        sql, values = compile_positional(statement, postgres_statements.DIALECT)
        [(plan,)] = query(shared_database_url, f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}", *values)
        scans = (node for node in nodes(json.loads(plan)[0]["Plan"]) if "Relation Name" in node)
        return sum(
            (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"] for node in scans
        )

    def on_sqlite(statement):
        ticks = []
        with contextlib.closing(sqlite3.connect(shared_database_url.removeprefix("sqlite:///"))) as connection:
            # A connection's first statement also reads the schema, which is no part of a search.
            connection.execute("SELECT 1 FROM executions LIMIT 0")
            connection.set_progress_handler(lambda: ticks.append(1), 3)
            connection.execute(*compile_positional(statement, sqlite._DIALECT)).fetchall()
        return len(ticks)

    def measure(path, **params):
        statements.clear()
        answer = crowded.get(path, **params)
        # A total has to count every hit.
        reads = [each for each in statements if not isinstance(each.selected_columns[0], count)]
        return answer, max(map(on_postgres if crowded.is_postgres else on_sqlite, reads))

    return measure


def test_a_correlation_id_that_many_runs_share_costs_only_the_runs_asked_for(work_of):
    found, rows = work_of("/workflow/y/correlated/7", includeClosed=True)
    assert [run["workflowName"] for run in found] == ["y"] * 5
    assert rows < 500


@pytest.mark.parametrize(
    ("wanted", "total"),
    [
        ("", RUNS + 1),
        ("workflowType=x", RUNS // 3 - 2),
        ("workflowType IN (y)", 5),
        ("status=COMPLETED", RUNS + 1 - RUNS // 250),
        ("status IN (FAILED)", RUNS // 500),
        ("status IN (COMPLETED,FAILED)", RUNS + 1 - RUNS // 500),
        ("correlationId IN (c8,c10)", 2),
        ("input.key=6", 1),
        ("output.shop=1 AND input.key=6", 1),
        ("(output.shop=1 OR priority=1) AND (input.key=6 OR input.key=12)", 2),
        ("input.key IN (6,12) AND workflowType=x", 2),
        ("input.key=6 AND status=COMPLETED AND startTime>0", 1),
        ("input.key=6 AND correlationId=7 AND workflowType IN (x,y)", 1),
        ("input.key=6 OR input.key=12 OR correlationId=c8", 3),
        ("(input.key=6 OR input.key=12) AND status=COMPLETED", 2),
        (f"workflowType IN (x) AND status IN (COMPLETED) AND startTime>{T0 + 10} AND startTime<{T0 + 41}", 10),
    ],
)
def test_a_first_page_of_runs_is_read_off_an_index(work_of, wanted, total):
    page, rows = work_of("/workflow/search", query=wanted, sort="startTime:DESC", size=5)
    assert page["totalHits"] == total
    assert rows < 500


@pytest.mark.parametrize(
    "wanted",
    ["", "status=SCHEDULED", "workflowType=y", "input.key=6", "workflowId=ffffffff-0000-7000-8000-100000000008"],
)
def test_a_first_page_of_tasks_is_read_off_an_index(work_of, wanted):
    assert work_of("/tasks/search", query=wanted, size=5)[1] < 500


def test_tasks_are_counted_only_so_far_past_the_start_of_the_page(crowded, monkeypatch):
    monkeypatch.setattr(search_queries, "MAX_COUNTED_TASKS", 1000)
    totals = [crowded.get("/tasks/search", start=start, size=5)["totalHits"] for start in (0, 995)]
    assert totals == [1000, 1995]
    assert 5 < crowded.get("/tasks/search", query="workflowType=y", size=5)["totalHits"] < 100


def test_free_text_reads_only_the_runs_that_the_query_leaves(work_of):
    page, rows = work_of("/workflow/search", query="workflowType=y", freeText="absent")
    assert (page["totalHits"], rows < 1000) == (0, True)


def test_a_search_that_takes_too_long_is_stopped_with_advice(crowded, monkeypatch):
    database = crowded.engine.database
    with monkeypatch.context() as patch:
        if crowded.is_postgres:
            patch.setattr(database, "options", type(database.options)(search_seconds=0.001))
        else:
            patch.setattr(database._searcher, "_seconds", 0.001)
        response = crowded.http.get("/workflow/search", params={"freeText": "absent"})
    assert response.status_code == 400
    assert "stopped after 0.001 seconds. Narrow it" in response.json()["message"]
    assert crowded.get("/workflow/search", query="workflowType=y")["totalHits"] == 5


def test_the_indexes_for_search_do_not_tempt_the_look_up_of_an_idempotency_key(embed, postgres_url):
    embed(postgres_url)
    query(postgres_url, "VACUUM ANALYZE")
    for lookup in (keys._OPEN_RUN, keys._LAST_RUN):
        plan = asyncio.run(explain(postgres_url, lookup))
        assert [node["Index Name"] for node in plan if "Relation Name" in node] == ["executions_by_key"]
