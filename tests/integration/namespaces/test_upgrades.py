from podium_engine.store.drivers import migrate
from tests.integration.store.databases import dialect_of, podium_db, run_script
from tests.integration.store.postgres.test_schemas import new_role
from tests.support.namespaces import InNamespace

PATH = "/podium/namespaces"
EARLIER = migrate.REVISIONS[-2]


def add_namespace(url, name, revision):
    """Register a namespace whose tables are at a revision, or with None are missing."""
    location, dialect = f"{name}_000000000000", dialect_of(url)
    registry = "namespaces" if dialect == "sqlite" else "podium.namespaces"
    run_script(url, f"INSERT INTO {registry} VALUES ('{name}', '000000000000', 'ready', 1, 1, '{{}}')")
    if revision and dialect == "sqlite":
        script = f"BEGIN; {migrate.statements(dialect, None, revision)} COMMIT;"
        run_script(url.replace("podium.db", f"podium.{location}.db"), script)
    elif revision:
        schema = f"CREATE SCHEMA podium_{location}; SET search_path = podium_{location};"
        run_script(url, schema + migrate.statements(dialect, None, revision))


def test_every_namespace_is_upgraded_and_a_lost_one_stops_no_other(database_url, embed):
    podium_db(database_url, "upgrade")
    add_namespace(database_url, "behind", EARLIER)
    status = podium_db(database_url, "status")
    assert (
        status.exit_code == 3 and f"The namespace behind: The database has schema revision {EARLIER}" in status.output
    )
    printed = podium_db(database_url, "upgrade", "--sql").output
    assert "behind_000000000000" in printed and migrate.statements(dialect_of(database_url), EARLIER) in printed

    add_namespace(database_url, "absent", None)
    upgraded = podium_db(database_url, "upgrade")
    assert upgraded.exit_code == 1 and "The namespace absent: Its tables are missing" in upgraded.output
    assert f"Upgraded the namespace behind from revision {EARLIER}" in upgraded.output
    assert "behind" not in podium_db(database_url, "upgrade").output

    add_namespace(database_url, "later", EARLIER)
    server = embed(database_url)
    with InNamespace(server, "later") as later, InNamespace(server, "absent") as absent:
        assert later.get("/metadata/workflow") == []
        assert absent.http.get("/metadata/workflow").status_code == 503
    assert "Restore them from a backup" in server.get(f"{PATH}/absent")["problem"]
    assert "force=true" in server.http.delete(f"{PATH}/absent").text
    server.call("DELETE", f"{PATH}/absent", force=True)
    assert podium_db(database_url, "status").exit_code == 0


def test_a_role_that_may_not_create_schemas_is_told_what_to_ask_for(postgres_url, embed):
    role, url = new_role(postgres_url, creates_schemas=False)
    server = embed(f"{url}?schema=public")
    refused = server.http.post(PATH, json={"name": "team"})
    assert refused.status_code == 409 and "GRANT CREATE ON DATABASE" in refused.text and role in refused.text
    assert [each["name"] for each in server.get(PATH)] == ["default"]
