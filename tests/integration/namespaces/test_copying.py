"""`podium namespaces copy`."""

import shutil

import pytest
from typer.testing import CliRunner

from podium_cli.main import app
from podium_engine.bootstrap.copying import copy as copying
from podium_engine.model.errors import Unavailable
from podium_engine.store.copying import rows, tables
from podium_engine.store.drivers import migrate
from tests.integration.files.helpers import RemoteFile
from tests.integration.store.databases import podium_db
from tests.support.definitions import http, simple, sub, wait, workflow
from tests.support.namespaces import InNamespace, create_namespace
from tests.support.pgvector import pgvector_cluster
from tests.support.vector_tasks import Vectors
from tests.support.waiting import eventually
from tests.support.web_stub import WebStub

LARGE = "é\0" * 2000
YEARLY = {"name": "yearly", "cronExpression": "0 0 0 1 1 *", "paused": True, "startWorkflowRequest": {"name": "report"}}


def command(*arguments, code=0):
    result = CliRunner().invoke(app, ["namespaces", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def copy(name, source, target, *flags, code=0):
    return command("copy", name, "--db", source, "--to", target, *flags, code=code)


def refusal_to_start(server):
    response = server.http.post("/workflow", json={"workflowDef": workflow(simple("a"))})
    assert response.status_code == 503
    return response.json()["message"]


@pytest.fixture
def sqlite(sqlite_template, tmp_path):
    return lambda name: f"sqlite:///{shutil.copy(sqlite_template, tmp_path / f'{name}.db')}"


def test_open_runs_go_on_in_postgres_and_then_back_in_sqlite_and_never_in_two_places(
    embed, clock, sqlite, postgres_url, tmp_path, monkeypatch
):
    monkeypatch.setattr(rows, "PAGE_ROWS", 3)
    monkeypatch.setattr(rows, "PAGE_BYTES", 500)
    first_url, last_url = sqlite("first"), sqlite("last")
    first = embed(first_url, blob_threshold_kib=1)
    first.call("PUT", "/secrets/bank", "s3cret-value")
    paying = workflow(simple("pay", {"key": "${workflow.secrets.bank}"}), name="paying")
    ship = simple("ship", {"note": "${workflow.input.note}"})
    first.register(workflow(simple("reserve"), wait("cool", duration="60s"), sub("child", paying), ship, name="order"))
    run = first.start("order", {"note": LARGE}, idempotencyKey="once")
    reserving, file = first.take("reserve"), RemoteFile(first, run).upload(b"invoice")
    first.call("POST", f"/tasks/{reserving['taskId']}/log", "in the first")
    before = first.run(run), first.get(f"/podium/workflows/{run}/history")

    assert "--to-blob-url" in copy("default", first_url, postgres_url, "--as", "shop", code=1)
    second = embed(postgres_url, blob_url=str(tmp_path / "shared"))
    assert "PODIUM_SECRET_KEYS" in copy("default", first_url, postgres_url, "--as", "shop")

    assert "frozen" in refusal_to_start(first)
    with InNamespace(second, "shop") as shop:
        assert (shop.run(run), shop.get(f"/podium/workflows/{run}/history")) == before
        assert shop.start("order", {"note": LARGE}, idempotencyKey="once", idempotencyStrategy="RETURN_EXISTING") == run
        shop.call("POST", f"/tasks/{reserving['taskId']}/log", "in the second")
        shop.complete(reserving)
        clock.now += 61_000
        paid = shop.take("pay")
        assert "s3cret-value" in paid["inputData"]["key"]

        copy("shop", postgres_url, last_url, "--as", "default")

        assert "frozen" in refusal_to_start(shop)
    last = embed(last_url)
    last.complete(paid)
    shipping = last.take("ship")
    assert shipping["inputData"]["note"] == LARGE
    last.complete(shipping)
    last.wait_for(run)
    assert len(last.get(f"/tasks/{reserving['taskId']}/log")) == 2
    file.server = last
    assert file.download().content == b"invoice"
    assert first.records(run) == ["reserve IN_PROGRESS"]


def test_a_frozen_namespace_gives_out_no_task_and_deletes_nothing_until_it_is_unfrozen(podium, database_url, sqlite):
    with create_namespace(podium, "shop", description="Orders") as shop:
        run = shop.start(workflow(simple("pay")))
        shop.call("PUT", "/environment/REGION", "north")
        shop.call("POST", "/scheduler/schedules", YEARLY)
        shop.call("DELETE", f"/workflow/{(ended := shop.start(workflow(wait('never'))))}")
        copy("shop", database_url, target := sqlite("target"))

        for path in ("/environment/REGION", "/scheduler/schedules/yearly", f"/workflow/{ended}/remove"):
            assert shop.http.delete(path).status_code == 503, path
        response = shop.http.get("/tasks/poll/batch/pay", params={"timeout": 0})
        assert response.status_code == 503 or response.json() == []
        podium.start(workflow(simple("unaffected")))
        assert "already been copied" in copy("shop", database_url, target, code=1)
        assert "its runs belong to" in copy("shop", database_url, sqlite("another"), code=1)

        command("unfreeze", "shop", "--db", database_url)
        shop.complete("pay")
        shop.wait_for(run)
        assert "has data, in the table executions" in copy("shop", database_url, target, code=1)
        shop.start(workflow(simple("pay")))


@pytest.mark.parametrize("name", ["default", "shop"])
def test_a_migration_changes_the_rows_of_a_frozen_namespace_and_leaves_it_frozen(
    embed, database_url, sqlite, monkeypatch, name
):
    server = embed(database_url)
    with InNamespace(server, name) if name == "default" else create_namespace(server, name) as client:
        client.call("POST", "/metadata/taskdefs", [{"name": "pay", "description": "before"}])
    server.stop()
    copy(name, database_url, sqlite("target"))

    migration = "UPDATE task_defs SET body = replace(body, 'before', 'after');\n"
    with monkeypatch.context() as patch:
        patch.setattr(migrate, "NEWEST", "9999")
        patch.setattr(migrate, "statements", lambda *_: migration)
        assert (upgraded := podium_db(database_url, "upgrade")).exit_code == 0, upgraded.output

    with InNamespace(embed(database_url), name) as client:
        assert client.get("/metadata/taskdefs/pay")["description"] == "after"
        assert "frozen" in refusal_to_start(client)


def test_keeping_the_source_freezes_the_copy(embed, database_url, sqlite):
    source = embed(source_url := sqlite("source"))
    run, target = source.start(workflow(simple("pay"))), embed(database_url)

    copy("default", source_url, database_url, "--keep-source")

    source.complete("pay")
    assert target.records(run) == ["pay SCHEDULED"] and "frozen" in refusal_to_start(target)
    command("unfreeze", "default", "--db", database_url)
    target.complete("pay")
    target.wait_for(run)


@pytest.mark.parametrize(("name", "is_killed"), [("default", False), ("shop", True)])
def test_an_interrupted_copy_is_not_served_and_can_be_run_again(embed, sqlite, monkeypatch, name, is_killed):
    source, target = embed(source_url := sqlite("source")), embed(target_url := sqlite("target"))
    run = source.start(workflow(simple("pay")))

    async def fail(*_):
        raise Unavailable("The connection was lost.")

    async def do_nothing(*_):
        pass

    with monkeypatch.context() as patch:
        # This is read after the last row has been written.
        patch.setattr(copying.webhooks, "all_webhooks", fail)
        if is_killed:
            patch.setattr(copying.Copy, "_undo", do_nothing)
        assert "was lost" in copy("default", source_url, target_url, "--as", name, code=1)

    with InNamespace(target, name) as copied:
        assert copied.http.get(f"/workflow/{run}").status_code in (404, 503)
        if is_killed:
            assert "frozen" in refusal_to_start(source)
        else:
            source.start(workflow(simple("other")))
        copy("default", source_url, target_url, "--as", name)
        copied.complete("pay")
        copied.wait_for(run)


def test_a_call_in_flight_is_not_left_for_the_target_to_repeat(embed, sqlite, monkeypatch):
    monkeypatch.setattr(copying, "CALLS_SECONDS", 0)
    source = embed(source_url := sqlite("source"), http_allow=["127.0.0.1"])
    with WebStub(held=True) as bank:
        run = source.start(workflow(http("pay", bank.url)))
        eventually(lambda: bank.requests)

        assert "in flight" in copy("default", source_url, sqlite("target"), code=1)

    source.wait_for(run)


def test_all_copies_each_namespace_with_its_settings_and_the_keys_only_to_a_server_without_any(embed, sqlite):
    source = embed(source_url := sqlite("source"))
    create_namespace(source, "shop", description="Orders").close()

    def keys(url, *arguments):
        return CliRunner().invoke(app, ["keys", *arguments, "--db", url], catch_exceptions=False).output

    keys(source_url, "create", "ada", "--role", "admin")
    keys(occupied := sqlite("occupied"), "create", "grace", "--role", "admin")
    assert "keys have not been copied" in copy("--all", source_url, occupied, "--keep-source")
    assert "ada" not in keys(occupied, "list")

    copy("shop", source_url, target := sqlite("target"))
    assert "shop has already been copied" in copy("--all", source_url, target)
    assert "ada" in keys(target, "list")
    assert embed(target).get("/podium/namespaces/shop")["description"] == "Orders"


@pytest.mark.extended
def test_an_embedded_vector_store_goes_into_a_file_or_into_pgvector(embed, sqlite, postgres_url, monkeypatch):
    source_url, file_url = sqlite("source"), sqlite("target")
    monkeypatch.setenv("PODIUM_DB", source_url)
    vectors = Vectors(embed(source_url), vectorDB="default")
    vectors.store("near", [1, 0])
    vectors.store("far", [0, 1])

    copy("default", source_url, file_url)
    vectors.server = embed(file_url)
    assert vectors.ids([1, 0]) == ["near", "far"]

    assert "Set PODIUM_VECTOR_DB_DEFAULT" in copy("default", file_url, postgres_url, code=1)
    with pgvector_cluster() as cluster:
        monkeypatch.setenv("PODIUM_VECTOR_DB_DEFAULT", cluster.url())
        assert "vectors: 2" in copy("default", file_url, postgres_url)
        vectors.server = embed(postgres_url)
        assert vectors.ids([1, 0]) == ["near", "far"]


def test_mistakes_are_refused_before_anything_is_frozen(sqlite, tmp_path):
    source, target = sqlite("source"), sqlite("target")
    assert "has none of Podium's tables" in copy("default", f"sqlite:///{tmp_path}/mistyped.db", target, code=1)
    assert "No such namespace" in copy("absent", source, target, code=1)
    assert "the same namespace" in copy("default", source, source, code=1)
    assert "lower-case" in copy("default", source, target, "--as", "Shop", code=1)
    assert "s3cret" not in copy("default", source, "postgresql://podium:s3cret@127.0.0.1:1/podium", code=1)
    assert "is not frozen" in command("unfreeze", "default", "--db", source)


def test_the_tables_that_a_copy_treats_differently_exist():
    assert {table.name for table in tables.all_tables()} >= tables.LEFT_BEHIND | tables.REPLACED | tables.MERGED
