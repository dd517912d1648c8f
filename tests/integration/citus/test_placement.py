"""Where namespaces are put, and moving them."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from sqlalchemy import select, update

from podium_engine.model.errors import CannotStart
from podium_engine.store import keys, schema
from podium_engine.store.drivers import migrate
from tests.support.citus import database_of, move, nodes_of
from tests.support.definitions import simple, workflow
from tests.support.namespaces import InNamespace
from tests.support.postgres import query
from tests.support.waiting import eventually

TWO_STEPS = workflow(simple("a"), simple("b"))
_WAITING_MOVES = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND NOT granted"
_WAITING_FOR_DEFINITIONS = "SELECT FROM pg_locks WHERE relation::regclass::text LIKE '%workflow_defs' AND NOT granted"


def finish(api, run_id):
    api.complete("a")
    api.complete("b")
    assert api.records(run_id) == ["a COMPLETED", "b COMPLETED"]


@pytest.mark.parametrize("setting", [None, "enable_schema_based_sharding = on", "propagate_set_commands = local"])
def test_namespaces_are_spread_over_the_workers_and_the_default_stays_on_the_coordinator(citus, embed, create, setting):
    with citus.database() as url:
        if setting:
            query(url, f"ALTER DATABASE {urlsplit(url).path[1:]} SET citus.{setting}")
        podium = embed(url)
        for api in (podium, create(podium, "one"), create(podium, "two")):
            finish(api, api.start(TWO_STEPS))
        nodes = nodes_of(podium)
        assert nodes.pop("default") == "coordinator"
        assert sorted(nodes.values()) == sorted(citus.workers)

        podium.call("DELETE", "/podium/namespaces/one")
        assert len(query(url, "SELECT FROM pg_dist_schema")) == 1
        podium.stop()


def test_citus_can_be_added_under_running_servers(citus, embed, create):
    with citus.plain_database() as url:
        first, second = embed(url), embed(url)
        old = create(first, "old")
        with InNamespace(second, "old") as old_on_second:
            run_id = old_on_second.start(TWO_STEPS)
            assert move(first, "old", citus.workers[0]).status_code == 409

            citus.add_extension(url)
            create(first, "new")
            assert nodes_of(first)["old"] == "coordinator"
            assert nodes_of(first)["new"] in citus.workers
            assert move(first, "old", citus.workers[0]).json()["node"] == citus.workers[0]

            finish(old_on_second, run_id)
            finish(old, old.start(TWO_STEPS))
        first.stop()
        second.stop()


def test_a_move_off_the_coordinator_does_not_deadlock_with_the_namespaces_transactions(citus, embed, create):
    with citus.plain_database() as url:
        podium = embed(url)
        old = create(podium, "old")
        run_id, holding = old.start(TWO_STEPS), database_of(podium, "old").transaction()
        citus.add_extension(url)
        connection = podium.on_loop(holding.__aenter__())
        podium.on_loop(connection.run(select(schema.workflow_defs)))
        with ThreadPoolExecutor() as threads:
            moving = threads.submit(move, podium, "old", citus.workers[0])
            eventually(lambda: moving.done() or query(url, _WAITING_FOR_DEFINITIONS), 60)
            podium.on_loop(connection.run(update(schema.executions).values(version=1)))
            podium.on_loop(holding.__aexit__(None, None, None))
            assert moving.result().json().get("node") == citus.workers[0], moving.result().text
        finish(old, run_id)
        podium.stop()


def test_a_role_that_is_no_superuser_creates_and_moves_namespaces(citus, citus_url, embed, create):
    role, parts = f"podium_test_{secrets.token_hex(6)}", urlsplit(citus_url)
    query(citus_url, f"CREATE ROLE {role} LOGIN PASSWORD '{role}'")
    try:
        query(citus_url, f"GRANT CREATE ON DATABASE {parts.path[1:]} TO {role}")
        podium = embed(
            parts._replace(netloc=f"{role}:{role}@{parts.hostname}:{parts.port}", query="schema=own").geturl()
        )
        team = create(podium, "team", citus.workers[0])
        run_id = team.start(TWO_STEPS)
        move(podium, "team", citus.workers[1]).raise_for_status()
        finish(team, run_id)
        podium.stop()
    finally:
        query(citus_url, "CALL citus_cleanup_orphaned_resources()")
        query(citus_url, f"DROP OWNED BY {role} CASCADE")
        query(citus_url, f"DROP ROLE {role}")


@pytest.mark.parametrize("mode", ["force_logical", "block_writes"])
def test_a_move_waits_for_a_transaction_that_holds_a_lock(citus, citus_url, embed, create, mode):
    """The lock is on the old node, and would not keep out a transaction on the new one."""
    podium = embed(citus_url)
    team = create(podium, "team", citus.workers[0])
    run_id, database = team.start(TWO_STEPS), database_of(podium, "team")
    host, port = citus.workers[1].split(":")
    holding = database.transaction()
    with ThreadPoolExecutor() as threads:
        assert podium.on_loop(keys.try_lock(podium.on_loop(holding.__aenter__()), ["key"]))
        moving = threads.submit(
            query, citus_url, f"SELECT citus_schema_move('{database.storage}', '{host}', {port}, '{mode}')"
        )
        eventually(lambda: moving.done() or query(citus_url, _WAITING_MOVES), 60)
        reading = threads.submit(team.http.get, f"/workflow/{run_id}")
        assert not moving.done()
        podium.on_loop(holding.__aexit__(None, None, None))
        moving.result()

        # On a busy machine, a copy that blocks writes can outlast the request's wait.
        assert reading.result().status_code in (200, 503)
    finish(team, run_id)
    assert nodes_of(podium)["team"] == citus.workers[1]


def test_a_move_to_an_unknown_node_names_the_workers(citus, citus_url, embed, create):
    create(podium := embed(citus_url), "team")
    refusal = move(podium, "team", "127.0.0.1:1")
    assert refusal.status_code == 400
    assert all(worker in refusal.text for worker in citus.workers)


def test_a_distributed_schema_is_migrated_from_the_first_revision_with_namespaces(citus_url, embed, create):
    podium = embed(citus_url)
    create(podium, "team")
    storage = database_of(podium, "team").storage
    podium.stop()
    query(citus_url, f"DROP SCHEMA {storage} CASCADE")
    query(citus_url, f"CREATE SCHEMA {storage}")
    script = migrate.statements("postgresql", None, migrate.HAS_NAMESPACES)
    query(
        f"{citus_url}?search_path={storage}",
        f"DO $$ BEGIN {script} END $$".replace(" RETURNING podium_schema_version.version_num", ""),
    )
    query(citus_url, f"SELECT citus_schema_distribute('{storage}')")

    with InNamespace(embed(citus_url), "team") as team:
        eventually(lambda: team.http.get("/metadata/workflow").is_success, 90)
        finish(team, team.start(TWO_STEPS))
    local = "SELECT relname FROM pg_class WHERE relnamespace = $1::text::regnamespace AND relkind = 'r'"
    assert query(citus_url, f"{local} AND oid NOT IN (SELECT logicalrelid FROM pg_dist_shard)", storage) == []


def test_a_server_refuses_a_workers_url(citus, citus_url, embed):
    with pytest.raises(CannotStart, match="Give Podium the coordinator's URL"):
        embed(citus.on_worker(citus_url, citus.workers[0]))
