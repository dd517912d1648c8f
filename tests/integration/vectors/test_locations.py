"""Which store a name leads to, and what happens while that store is down."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from podium_api.settings import Settings
from podium_cli.commands.server.serve import server_for
from podium_engine.definitions.registry import advice_to_run
from tests.support.model_stand_ins import PROMPT_TOKENS, Refused, Said
from tests.support.vector_tasks import Vectors
from tests.support.waiting import eventually

VARIABLE = "PODIUM_VECTOR_DB_POSTGRES_PROD"


@pytest.fixture
def restart(embed, models, sqlite_template, tmp_path, monkeypatch):
    """Starts a server on one SQLite file, in place of the last, with this setting of the store."""
    path, servers = shutil.copy(sqlite_template, tmp_path / "podium.db"), []

    def start(setting=""):
        if servers:
            servers.pop().stop()
        monkeypatch.setenv(VARIABLE, setting)
        servers.append(embed(f"sqlite:///{path}"))
        return Vectors(servers[0], namespace=tmp_path.name)

    return start


def postponed(vectors, run, cause):
    eventually(lambda: cause in (vectors.server.task(run, "it").get("reasonForIncompletion") or ""))
    assert vectors.server.task(run, "it")["status"] == "IN_PROGRESS"


def test_with_no_store_configured_each_name_is_its_own_embedded_store(restart, caplog):
    vectors = restart()
    vectors.store("kept", [1])
    assert vectors.ids([1], vectorDB="default") == []
    assert f"{VARIABLE} is not set" in caplog.text

    assert "made for the distanceMetric l2" in restart("embedded?distanceMetric=cosine").refusal(
        "GET_EMBEDDINGS", docId=1
    )


def test_a_name_that_is_not_configured_and_has_no_data_is_not_searched_as_if_it_were_empty(restart):
    reason = restart().refusal("SEARCH_EMBEDDINGS", vectorDB="pinecone", embeddings=[1])
    assert "Set PODIUM_VECTOR_DB_PINECONE" in reason


def test_a_backup_of_an_embedded_store_is_restored(restart, tmp_path):
    vectors, folder = restart(), tmp_path / "podium.db.vectors"
    vectors.store("kept", [1])
    with closing(sqlite3.connect(folder / "POSTGRES_PROD.db")) as connection:
        connection.execute("VACUUM INTO ?", (str(tmp_path / "backup.db"),))
    vectors.store("later", [1])
    assert folder.stat().st_mode & 0o077 == 0

    shutil.copy(tmp_path / "backup.db", folder / "POSTGRES_PROD.db")
    assert restart().ids([1]) == ["kept"]


def test_a_store_in_postgres_does_not_become_embedded_when_its_variable_is_lost(restart, pgvector):
    restart(pgvector.url()).store("a", [1])
    assert "no longer set" in restart().refusal("STORE_EMBEDDINGS", embeddings=[1])


def test_servers_on_postgres_share_a_store_and_get_no_embedded_one(embed, postgres_url, pgvector, models, monkeypatch):
    monkeypatch.setenv(VARIABLE, pgvector.url())
    monkeypatch.setenv("PODIUM_VECTOR_DB_LOCAL", "embedded")
    monkeypatch.setenv("PODIUM_VECTOR_DB_BROKEN", "postgresql://podium:hunter2/x@127.0.0.1/postgres")
    monkeypatch.setenv("PODIUM_VECTOR_DB_ABSENT", pgvector.url("absent"))
    first = Vectors(embed(postgres_url))
    first.store("a", [1])
    first.server.stop()
    second = Vectors(embed(postgres_url), **first.inputs)

    assert second.ids([1]) == ["a"]
    causes = {
        "default": "not configured",
        "local": "an embedded store",
        "broken": "Check the URL",
        "absent": "not exist",
    }
    for name, cause in causes.items():
        reason = second.refusal("GET_EMBEDDINGS", docId="a", vectorDB=name)
        assert cause in reason and "hunter2" not in reason


@pytest.mark.parametrize("database", ["postgresql://127.0.0.1/podium", "jdbc:postgresql://db/podium", "host=db"])
def test_on_postgres_the_tasks_go_to_workers_until_a_store_is_configured(models, monkeypatch, database):
    monkeypatch.setenv("PODIUM_DB", "sqlite:///podium.db")
    server_for(Settings(db=database))
    assert "set PODIUM_BLOB_URL" in advice_to_run("GENERATE_PDF")
    assert "set PODIUM_VECTOR_DB_*" in advice_to_run("LLM_INDEX_TEXT")
    monkeypatch.setenv(VARIABLE, "postgresql://127.0.0.1/podium")
    assert advice_to_run("LLM_INDEX_TEXT") is None


def test_types_can_be_kept_for_workers(restart, monkeypatch):
    monkeypatch.setenv("PODIUM_WORKER_TASK_TYPES", "GENERATE_PDF, llm_*_embeddings")
    vectors = restart()
    run = vectors.start("STORE_EMBEDDINGS", embeddings=[1])
    assert eventually(lambda: vectors.server.poll("LLM_STORE_EMBEDDINGS"))["workflowInstanceId"] == run
    assert "PODIUM_WORKER_TASK_TYPES" in advice_to_run("GENERATE_PDF")
    assert advice_to_run("LLM_INDEX_TEXT") is None


def test_an_outage_of_the_store_is_waited_out_and_no_embedding_is_paid_for_twice(restart, pgvector, models, clock):
    vectors = restart(pgvector.url())
    models.may_answer.clear()
    paid = vectors.start("INDEX_TEXT", docId="paid", text="cats")
    eventually(lambda: models.requests)
    pgvector.stop()
    try:
        models.may_answer.set()
        unpaid = vectors.start("INDEX_TEXT", docId="unpaid", text="dogs")
        for run in (paid, unpaid):
            postponed(vectors, run, "is unavailable")
        vectors = restart(pgvector.url())
        clock.advance(1)
        eventually(lambda: vectors.server.task(paid, "it")["callbackAfterSeconds"] == 2)
        eventually(lambda: vectors.server.task(unpaid, "it")["callbackAfterSeconds"] == 2)
        assert len(models.requests) == 1
    finally:
        pgvector.start()

    clock.advance(2)
    assert [vectors.server.wait_for(run)["output"]["tokenUsed"] for run in (paid, unpaid)] == [PROMPT_TOKENS] * 2
    assert [request.body["input"] for request in models.requests] == ["cats", "dogs"]
    assert vectors.search("cats")[0].items() >= {"docId": "paid", "score": 0}.items()


def test_a_document_goes_on_from_the_chunk_that_the_provider_postponed(restart, models, clock):
    vectors = restart()
    models.script(Said(), Refused(429))
    run = vectors.start("INDEX_TEXT", docId="doc", text="aaaabbbb", chunkSize=4)
    postponed(vectors, run, "429")

    clock.advance(1)
    assert vectors.server.wait_for(run)["output"]["tokenUsed"] == 2 * PROMPT_TOKENS
    assert [request.body["input"] for request in models.requests] == ["aaaa", "bbbb", "bbbb"]
