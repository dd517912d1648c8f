"""Through a real PgBouncer in transaction mode, with fewer server connections than Podium opens."""

import asyncio
import contextlib
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from bench.programs import free_port
from podium_engine.store.drivers import migrate
from podium_engine.store.drivers.postgres.hosts import Hosts
from podium_engine.store.drivers.postgres.url import PostgresUrl
from tests.integration.store.databases import podium_db, run_script
from tests.integration.store.traffic import is_refusal
from tests.support.definitions import fork, simple, wait, workflow
from tests.support.namespaces import InNamespace, create_namespace
from tests.support.postgres import query
from tests.support.waiting import at_once, eventually

PROGRAM = shutil.which("pgbouncer", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
pytestmark = pytest.mark.skipif(
    not PROGRAM,
    reason="PgBouncer is not installed. Get it with `apt-get install pgbouncer` or `brew install pgbouncer`.",
)
LISTENERS = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'hints'"


def can_keep_statements():
    version = re.search(r"(\d+)\.(\d+)", subprocess.check_output([PROGRAM, "--version"], text=True))
    return tuple(map(int, version.groups())) >= (1, 21)


@pytest.fixture
def bounced(cluster, clock):
    """Gives an empty database's URL through PgBouncer, and its direct one."""
    port = free_port()
    with cluster.database() as direct, tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={cluster.port} user=podium\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
            + ("max_prepared_statements = 200\n" if can_keep_statements() else "")
        )
        # PgBouncer refuses to run as root.
        with subprocess.Popen([PROGRAM, "-q", *(["-u", "nobody"] * (os.geteuid() == 0)), settings]) as process:
            try:
                eventually(lambda: is_listening(port))
                yield f"postgresql://podium@127.0.0.1:{port}{urlsplit(direct).path}", direct
                for server in list(clock.servers):
                    server.stop()
            finally:
                process.kill()


def is_listening(port):
    with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def work_across(first, second, clock):
    first.register(workflow(fork([simple("a")], [wait("nap", duration="60s")]), simple("b")))
    runs = at_once(*[lambda server=server: server.start("flow") for server in (first, second) * 6])
    at_once(*[lambda server=server: server.complete("a") for server in (first, second) * 6])
    assert second.poll("b") is None
    clock.advance(seconds=60)
    at_once(*[lambda server=server: server.complete("b") for server in (first, second) * 6])
    found = second.get("/workflow/search", query="workflowType = 'flow' AND status = 'COMPLETED'")["results"]
    assert {each["workflowId"] for each in found} == set(runs)
    first.on_loop(first.engine.database.vacuum_queues())


@pytest.mark.parametrize(
    "option", ["?pgbouncer=true", "?target_session_attrs=read-write"], ids=["declared", "found out"]
)
def test_migration_work_timers_and_search_go_through_it(bounced, embed, clock, option):
    url, _ = bounced
    first, second = at_once(lambda: embed(url + option), lambda: embed(url + option))
    assert podium_db(url + option, "status").exit_code == 0

    work_across(first, second, clock)

    # Whoever gets these server connections next finds them as they were.
    left = "SELECT current_setting('enable_seqscan'), count(*), ARRAY(SELECT pg_listening_channels())"
    assert [rows_through(url, f"{left} FROM pg_prepared_statements") for _ in range(3)] == [[("on", 0, [])]] * 3


def test_installs_in_two_schemas_share_its_connections(bounced, embed, clock):
    url, direct = bounced
    run_script(direct, migrate.statements("postgresql", None, "0008"))
    moved, other = embed(f"{url}?schema=moved"), embed(f"{url}?search_path=other")
    apart = other.start(workflow(simple("a")))

    work_across(moved, embed(f"{url}?currentSchema=moved"), clock)

    assert other.records(apart) == ["a SCHEDULED"]
    assert [rows_through(url, "SHOW search_path") for _ in range(3)] == [[('"$user", public',)]] * 3


def rows_through(url, sql):
    async def run():
        raw = await Hosts(PostgresUrl.parse(url)).connect()
        try:
            async with raw.transaction():
                return [tuple(row) for row in await raw.fetch(sql)]
        finally:
            await raw.close()

    return asyncio.run(run())


def test_prepared_statements_are_used_on_request_or_refused_with_advice(bounced, embed, clock):
    url = bounced[0] + "?prepared_statements=true"
    first = embed(url)
    if can_keep_statements():
        work_across(first, embed(url), clock)
        assert rows_through(bounced[0], "SELECT count(*) FROM pg_prepared_statements") != [(0,)]
        return

    def refusals():
        start = {"workflowDef": workflow(simple("a"))}
        answers = at_once(*[lambda: first.http.post("/workflow", json=start)] * 8)
        return [answer.json()["message"] for answer in answers if is_refusal(answer)]

    assert "Take prepared_statements=true out" in eventually(refusals)[0]


def test_hints_arrive_over_the_listen_url(bounced, embed, monkeypatch):
    async def never(_):
        """Without this check, only a hint can tell a server of another's task."""

    monkeypatch.setattr("podium_engine.features.workers.service.Workers.check_queues", never)
    url, direct = bounced
    starter, polled = embed(url), embed(url, db_listen_url=f"{direct}?application_name=hints")
    eventually(lambda: query(direct, f"{LISTENERS} AND query LIKE 'SELECT pg_notify%'") == [(1,)])
    assert polled.poll("a", timeout=10) is None

    run_id = starter.start(workflow(simple("a")))

    assert polled.take("a")["workflowInstanceId"] == run_id


def test_a_namespace_is_created_used_and_removed_through_it(bounced, embed, clock):
    first, second = embed(bounced[0]), embed(bounced[0])
    apart = first.start(workflow(simple("a")))
    with create_namespace(first, "team") as here, InNamespace(second, "team") as there:
        run_id = here.start(workflow(simple("a")))
        there.complete("a")
        assert (here.status(run_id), second.status(apart)) == ("COMPLETED", "RUNNING")
    second.call("DELETE", "/podium/namespaces/team")
