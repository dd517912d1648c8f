"""JDBC, on Postgres and SQLite."""

import contextlib
import sqlite3
import uuid

import pytest

from podium_engine.plugin import TaskFailed, TryLater
from podium_engine.task_types.jdbc import postgres
from podium_engine.task_types.jdbc import sqlite as sqlite_sessions
from podium_engine.task_types.jdbc.inputs import lint, statement_in
from podium_engine.task_types.jdbc.placeholders import split_at_placeholders
from tests.support.definitions import task, workflow
from tests.support.llm_tasks import ended
from tests.support.tcp_proxy import TcpProxy
from tests.support.waiting import eventually

PASSWORD = "hunter2-hunter2"
on_both = pytest.mark.parametrize("name", ["shop-pg", "shop-lite"])


@pytest.fixture(scope="module")
def environment(cluster, tmp_path_factory):
    path = tmp_path_factory.mktemp("jdbc") / "shop.db"
    path.touch()
    with cluster.database() as url, TcpProxy(url) as proxy, pytest.MonkeyPatch.context() as patch:
        user, _, address = url.partition("://")[2].rpartition("@")
        relayed = f"jdbc:postgresql{proxy.url.removeprefix('http')}/{address.partition('/')[2]}"
        for name, value in {
            "SHOP_PG_URL": f"{relayed}{'&' if '?' in relayed else '?'}password={PASSWORD}",
            "SHOP_PG_USER": user.partition(":")[0],
            "SHOP_LITE_URL": f"jdbc:sqlite:{path}",
            "QUICK_PG_URL": url,
            "QUICK_PG_TIMEOUT_SECONDS": "1",
            "QUICK_LITE_URL": f"sqlite:///{path}",
            "QUICK_LITE_TIMEOUT_SECONDS": "1",
            "OTHER_URL": f"jdbc:mysql://me:{PASSWORD}@127.0.0.1:1/shop",
        }.items():
            patch.setenv(f"PODIUM_JDBC_{name}", value)
        yield proxy, path


def jdbc(name, kind, statement, *parameters, **inputs):
    given = {"connectionId": name, "type": kind, "statement": statement, "parameters": list(parameters)}
    return task("JDBC", "sql", given | inputs)


def select(server, name, statement, *parameters):
    attempt = ended(server, jdbc(name, "SELECT", statement, *parameters))
    assert attempt["status"] == "COMPLETED", attempt["reasonForIncompletion"]
    return attempt["outputData"]["result"]


def new_table(server, name):
    table = f"t{uuid.uuid4().hex}"
    created = ended(server, jdbc(name, "UPDATE", f"CREATE TABLE {table} (id integer, note varchar(40))"))
    assert created["outputData"] == {"update_count": 0}, created
    return table


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("a = ? and b=?", "a = # and b=#"),
        ("'?' \"?\" 'it''s ?' E'\\'?' '\\' = ?", "'?' \"?\" 'it''s ?' E'\\'?' '\\' = #"),
        ("-- ?\n/* ? /* ? */ ? */ $$?$$ $a$ $$ ? $a$ a$b$ = ?", "-- ?\n/* ? /* ? */ ? */ $$?$$ $a$ $$ ? $a$ a$b$ = #"),
        ("d ?? k, d ??| ?, d ? 'k', d ? ?", "d ? k, d ?| #, d ? 'k', d ? #"),
        ("d ?| array[?], d ?& ?, d @? ?, ?||'x', ?::int", "d ?| array[#], d ?& #, d @? #, #||'x', #::int"),
    ],
)
def test_placeholders_are_found_only_where_a_value_can_stand(statement, expected):
    assert "#".join(split_at_placeholders(statement)) == expected


def test_an_expression_in_a_statement_is_refused_by_lint_and_at_run_time():
    written = {"type": "SELECT", "statement": "SELECT '${workflow.input.x}'"}
    assert [name for name, *_ in lint(written)] == ["statement"]
    with pytest.raises(TaskFailed, match="put the expression in parameters"):
        statement_in(written | {"statement": "SELECT 'x'"}, written)


def test_an_expression_in_a_template_s_statement_is_refused(server):
    definition = {"name": "sql", "retryCount": 0, "inputTemplate": {"statement": "SELECT ${workflow.input.x}"}}
    step = task("JDBC", "sql", {"connectionId": "shop-lite", "type": "SELECT"}, taskDefinition=definition)
    assert "let data become SQL" in ended(server, step, input={"x": 1})["reasonForIncompletion"]


@on_both
def test_values_are_bound_and_a_wrong_count_rolls_back_and_a_select_cannot_write(server, name):
    table, text = new_table(server, name), "'); DROP TABLE t; -- ?"
    insert = jdbc(name, "UPDATE", f"INSERT INTO {table} VALUES (?, ?), (?, ?)", "1", text, 2, None)
    assert ended(server, insert)["outputData"] == {"update_count": 2}

    wrong = ended(server, jdbc(name, "UPDATE", f"DELETE FROM {table}", expectedUpdateCount="1"))
    assert (wrong["status"], wrong["outputData"]) == ("FAILED", {"update_count": 2})
    for statement in (f"DELETE FROM {table} RETURNING id", f"COMMIT; DELETE FROM {table}"):
        assert ended(server, jdbc(name, "SELECT", statement))["status"].startswith("FAILED")

    rows = select(server, name, f"SELECT * FROM {table} WHERE id >= ? OR ? IS NULL ORDER BY id LIMIT ?", "1", "a", "5")
    assert rows == [{"id": 1, "note": text}, {"id": 2, "note": None}]


def test_postgres_values_keep_their_meaning(server):
    cases = [
        ("?::numeric", "19.90", 19.9),
        ("?::numeric", "12345678901234567.891", "12345678901234567.891"),
        ("?::numeric", str(10**30), 10**30),
        ("?::bigint", 2**63 - 1, 2**63 - 1),
        ("?::real", 0.1, 0.1),
        ("?::float8", "NaN", "NaN"),
        ("?::bool", "true", True),
        ("?::timestamptz", "2030-01-02 03:04:05.000006+02", "2030-01-02T01:04:05.000006Z"),
        ("?::timestamp", "2030-01-02T03:04:05", "2030-01-02T03:04:05"),
        ("?::date[]", ["infinity"], ["infinity"]),
        ("?::interval", "1 month", "P1M"),
        ("?::time", "24:00", "24:00:00"),
        ("?::bytea", "\\x00ff", "AP8="),
        ("?::jsonb", {"a": [1.5, None]}, {"a": [1.5, None]}),
        ("?::text[]", ['a"\\,', None, "NULL"], ['a"\\,', None, "NULL"]),
        ("?::uuid", str(uuid.UUID(int=1)), str(uuid.UUID(int=1))),
        ("'{\"k\": 1}'::jsonb ? ?", "k", True),
    ]
    columns = ", ".join(f"{sql} AS c{index}" for index, (sql, *_) in enumerate(cases))
    [row] = select(server, "shop-pg", f"SELECT {columns}", *(given for _, given, _ in cases))
    assert list(row.values()) == [expected for *_, expected in cases]


def test_a_value_that_is_too_long_for_its_column_is_not_cut_short(server):
    for statement in ("CREATE DOMAIN code AS varchar(2)", "CREATE TABLE codes (a code, b char(2), c code[])"):
        ended(server, jdbc("shop-pg", "UPDATE", statement))
    insert = "INSERT INTO codes VALUES (?, ?, ?)"
    assert ended(server, jdbc("shop-pg", "UPDATE", insert, "ab", "ab", ["ab"]))["outputData"] == {"update_count": 1}
    for values in (("abc", "", []), ("", "abc", []), ("", "", ["abc"])):
        assert "too long" in ended(server, jdbc("shop-pg", "UPDATE", insert, *values)).get("reasonForIncompletion", "")


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.mark.parametrize(
    ("name", "kind", "statement", "cause"),
    [
        ("podium", "SELECT", "SELECT 1", "Set PODIUM_JDBC_PODIUM_URL"),
        ("other", "SELECT", "SELECT 1", "only to Postgres and SQLite"),
        ("shop-pg", "SELECT", "SELECT ?", "1 placeholders, and parameters has 0"),
        ("shop-pg", "SELECT", "SELECT 1 AS a, 2 AS a", "Several columns"),
        ("shop-pg", "SELECT", "SELECT repeat('x', 50000000)", "Select less"),
        ("shop-pg", "SELECT", ENDLESS + "SELECT repeat('x', 1000) FROM n", "Select less"),
        ("shop-lite", "SELECT", ENDLESS + "SELECT zeroblob(10000) FROM n", "Select less"),
        ("shop-lite", "UPDATE", "ATTACH ':memory:' AS other", "may not attach"),
        ("quick-pg", "UPDATE", "SELECT pg_sleep(30)", "timeout"),
        ("quick-lite", "SELECT", ENDLESS + "SELECT max(i) FROM n", "timeout"),
    ],
)
def test_failures_name_their_cause_and_no_password(server, name, kind, statement, cause):
    reason = ended(server, jdbc(name, kind, statement))["reasonForIncompletion"]
    assert cause in reason
    assert PASSWORD not in reason


def after_waiting(server, clock, run_id):
    eventually(lambda: clock.advance(2) or server.status(run_id) != "RUNNING", what=lambda: server.run(run_id))
    return server.run(run_id)["tasks"][-1]


@contextlib.contextmanager
def locked(path):
    with contextlib.closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        yield


@pytest.mark.parametrize("outage", ["unreachable", "commit not delivered", "locked"])
def test_an_outage_waits_and_the_update_is_made_once(server, environment, shared_clock, monkeypatch, outage):
    monkeypatch.setattr(sqlite_sessions, "_BUSY_SECONDS", 0)
    proxy, path = environment
    table = new_table(server, name := "shop-lite" if outage == "locked" else "shop-pg")
    with {"unreachable": proxy.cut(), "commit not delivered": proxy.losing(b"COMMIT"), "locked": locked(path)}[outage]:
        run_id = server.start(workflow(jdbc(name, "UPDATE", f"INSERT INTO {table} (id) VALUES (1)")))
        assert name in eventually(lambda: server.task(run_id, "sql").get("reasonForIncompletion"))
    assert after_waiting(server, shared_clock, run_id)["outputData"] == {"update_count": 1}
    assert select(server, name, f"SELECT id FROM {table}") == [{"id": 1}]


@pytest.mark.parametrize(
    ("name", "driver", "status"),
    [("shop-pg", postgres, "COMPLETED"), ("shop-lite", sqlite_sessions, "FAILED_WITH_TERMINAL_ERROR")],
)
def test_a_commit_whose_answer_is_lost_is_not_repeated(server, shared_clock, monkeypatch, name, driver, status):
    table, commit = new_table(server, name), driver._Session.commit

    async def commit_and_lose_the_answer(session):
        await commit(session)
        raise TryLater("lost")

    monkeypatch.setattr(driver._Session, "commit", commit_and_lose_the_answer)
    run_id = server.start(workflow(jdbc(name, "UPDATE", f"INSERT INTO {table} (id) VALUES (1)")))
    assert after_waiting(server, shared_clock, run_id)["status"] == status
    assert select(server, name, f"SELECT id FROM {table}") == [{"id": 1}]
