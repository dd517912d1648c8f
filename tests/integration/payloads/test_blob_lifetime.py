"""Blobs are written before their commit, outlast outages, and are deleted only when no run uses them."""

import asyncio
import contextlib
import json

import pytest

from podium_engine.features.retention.blobs import BlobCollector
from podium_engine.model.errors import Unavailable
from podium_engine.runtime.commit import large_values
from podium_engine.store import blobs
from tests.support import definitions as d
from tests.support.api import result
from tests.support.payloads import LARGE, ROWS, blobs_of, on_sqlite
from tests.support.waiting import eventually

READS_A_ROW = d.workflow(
    d.simple("a"),
    d.simple("b", {"name": "${workflow.input.rows[5].name}"}),
    outputParameters={"name": "${workflow.input.rows[99].name}"},
)


def collect(server):
    server.on_loop(BlobCollector(server.engine.database, server.engine.blobs).collect())
    return blobs_of(server)


def remove(server, run_id):
    server.call("DELETE", f"/workflow/{run_id}/remove", archiveWorkflow=False)


async def refuse(*_):
    raise Unavailable("The blob store cannot be reached.")


@contextlib.contextmanager
def outage(server, behaviour=refuse):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("put", "get", "head"):
            patch.setattr(server.engine.blobs, name, behaviour)
        yield


def test_a_blob_is_deleted_with_the_last_run_that_uses_it(server):
    child = d.workflow(d.simple("c"), name="child")
    run_id = server.start(d.workflow(d.sub("sub", child, {"rows": "${workflow.input.rows}"})), LARGE)
    server.complete(task := server.take("c"), {"result": ROWS})
    server.wait_for(run_id)
    server.on_loop(server.engine.blobs.put("payloads/of-another-database/pages.jsonl", b"[]"))

    remove(server, task["workflowInstanceId"])
    assert len(collect(server)) == 3
    assert server.run(run_id)["output"]["result"] == ROWS
    remove(server, run_id)
    assert collect(server) == ["payloads/of-another-database/pages.jsonl"]


@on_sqlite
def test_a_blob_whose_commit_never_came_is_deleted_after_a_while(server, clock, monkeypatch):
    kept = server.start(READS_A_ROW, LARGE)
    monkeypatch.setattr(blobs, "add_uses", refuse)
    assert server.http.post("/workflow", json={"workflowDef": READS_A_ROW, "input": LARGE}).status_code == 503
    assert len(collect(server)) == 2
    clock.advance(blobs.UPLOAD_GRACE_MS / 1000)
    assert len(collect(server)) == 1
    assert server.run(kept)["input"] == LARGE


@on_sqlite
def test_an_outage_delays_runs_and_fails_none(server, clock):
    run_id = server.start(READS_A_ROW, LARGE)
    polled = server.start(d.workflow(d.simple("p", {"rows": "${workflow.input.rows}"})), LARGE)
    task = server.take("a")
    with outage(server):
        assert server.http.post("/tasks", json=result(task, output=LARGE)).status_code == 503
        assert server.http.get("/tasks/poll/p").status_code == 503
        assert server.http.get(f"/workflow/{run_id}").status_code == 503
        server.complete(task)
        for each in (run_id, polled):
            assert server.get(f"/podium/workflows/{each}/explain")["reasons"][0]["kind"] == "BLOB_STORE"
        small = server.start(d.workflow(d.simple("small")))
        server.complete("small")
        assert (server.status(small), server.poll("b")) == ("COMPLETED", None)

    clock.advance(5)
    assert server.take("b")["inputData"] == {"name": "row 5"}
    task = server.take("p")
    assert task["inputData"] == {"rows": ROWS}
    assert (task["retryCount"], task["pollCount"]) == (0, 1)


@on_sqlite
def test_a_task_that_waits_for_the_store_does_not_hold_up_its_queue(server, clock):
    definition, reads = d.workflow(d.simple("p", {"all": "${workflow.input}"})), []

    async def count_and_refuse(path, *_):
        reads.append(path)
        await refuse()

    large = {server.start(definition, LARGE) for _ in range(2)}
    clock.advance(1)
    small = server.start(definition)
    with outage(server, count_and_refuse):
        assert server.http.get("/tasks/poll/batch/p", params={"count": 2}).status_code == 503
        eventually(lambda: server.get("/podium/queues")[0]["delayed"] == 2)
        assert server.take("p")["workflowInstanceId"] == small
        assert len(set(reads)) == 1

    clock.advance(5)
    assert {server.take("p")["workflowInstanceId"] for _ in large} == large


@on_sqlite
def test_a_termination_gets_through_while_the_store_hangs(server, monkeypatch):
    monkeypatch.setattr(large_values, "PATIENCE_SECONDS", 0.01)
    run_id = server.start(d.workflow(d.sub("sub", READS_A_ROW, {"rows": "${workflow.input.rows}"})), LARGE)
    task = server.take("a")
    monkeypatch.setattr("podium_engine.runtime.commands.FOLLOW_UP_SECONDS", 0.01)
    with outage(server, lambda *_: asyncio.Event().wait()):
        server.complete(task)
        server.call("DELETE", f"/workflow/{run_id}")
        assert server.status(run_id) == "TERMINATED"
        eventually(lambda: server.status(task["workflowInstanceId"]) == "TERMINATED")


@pytest.mark.parametrize("fault", ["missing", "damaged"])
def test_a_lost_blob_gives_an_error_and_never_null(server, fault):
    run_id = server.start(
        d.workflow(d.fork(READS_A_ROW["tasks"], [d.simple("p", {"all": "${workflow.input}"})])), LARGE
    )
    other = server.start(d.workflow(d.simple("q"), READS_A_ROW["tasks"][1]), LARGE)
    store = server.engine.blobs
    for path in blobs_of(server):
        server.on_loop(store.delete([path]) if fault == "missing" else store.put(path, b"cut short"))

    read = server.http.get(f"/workflow/{run_id}")
    assert (read.status_code, f"A large payload is {fault}" in read.text) == (409, True)
    assert server.poll("p") is None
    server.complete("q")
    for each in (run_id, other):
        run = server.http.get(f"/workflow/{each}", headers={"Podium-Large-Values": "omit"}).json()
        assert (run["status"], f"A large payload is {fault}" in run["reasonForIncompletion"]) == ("FAILED", True)


@on_sqlite
def test_the_archive_has_whole_payloads(embed, database_url, tmp_path):
    server = embed(database_url, blob_threshold_kib=2, archive_url=str(tmp_path / "archive"))
    definition = d.workflow(d.for_each("${workflow.input.few}", d.task("NOOP", "n")), maskedFields=["name"])
    few = [{"name": "Ada", "pad": "x" * 600}] * 4
    server.wait_for(run_id := server.start(definition, {"few": few, "text": LARGE["text"]}))
    server.call("DELETE", f"/workflow/{run_id}/remove", archiveWorkflow=True)

    [path] = (tmp_path / "archive").glob("*/*.json")
    archived, masked = json.loads(path.read_text()), [each | {"name": "***"} for each in few]
    assert (archived["format"], archived["workflow"]["input"]) == (1, {"few": masked, "text": LARGE["text"]})
    assert [item["loopItem"] for items in archived["items"].values() for item in items] == masked
    assert collect(server) == []
