import pytest

from tests.integration.files.helpers import on_sqlite
from tests.support.added_types import add_type
from tests.support.definitions import task, workflow
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def report_type(monkeypatch):
    async def run(_, context):
        return {"file": await context.store_file(b"%PDF", name="a.pdf", content_type="application/pdf")}

    add_type(monkeypatch, "REPORT", run, peer=lambda _: "reports.test:443")


@on_sqlite
def test_a_task_type_stores_a_file_and_waits_while_the_store_is_down(embed, database_url, tmp_path, clock):
    (tmp_path / "in the way").touch()
    server = embed(database_url, blob_url=str(tmp_path / "in the way/blobs"))
    run_id = server.start(workflow(task("REPORT", "r")))
    eventually(lambda: "Cannot use the folder" in str(server.get(f"/podium/workflows/{run_id}/explain")))
    (tmp_path / "in the way").unlink()
    clock.advance(2)

    [attempt] = server.wait_for(run_id)["tasks"]
    path = f"/files/{run_id}/{attempt['outputData']['file'].rpartition('/')[2]}"
    assert server.get(path)["taskId"] == attempt["taskId"]
    assert server.http.get(server.get(f"{path}/download-url")["downloadUrl"]).content == b"%PDF"


@on_sqlite
def test_an_outage_of_the_store_does_not_open_the_circuit_of_the_types_peer(embed, database_url, tmp_path):
    (tmp_path / "in the way").touch()
    server = embed(database_url, blob_url=str(tmp_path / "in the way/blobs"))
    for _ in range(7):
        run_id = server.start(workflow(task("REPORT", "r")))
        eventually(lambda run_id=run_id: server.task(run_id, "r").get("reasonForIncompletion"), seconds=10)
    assert server.get("/podium/circuits")["total"] == 0


def test_without_a_store_the_task_fails_and_names_the_setting(embed, postgres_url):
    server = embed(postgres_url, blob_url=None)
    [attempt] = server.wait_for(server.start(workflow(task("REPORT", "r"))), "FAILED")["tasks"]
    assert "PODIUM_BLOB_URL" in attempt["reasonForIncompletion"]
