"""Conductor's external payload storage."""

import json

import pytest

from podium_api.http.bodies import MAX_BODY_BYTES
from tests.integration.files.helpers import DAY, RemoteFile, blobs_in, collect, on_shared_sqlite, on_sqlite
from tests.support.api import result
from tests.support.definitions import simple, wait, workflow
from tests.support.waiting import eventually

INPUT, OUTPUT = "externalInputPayloadStoragePath", "externalOutputPayloadStoragePath"


def locate(server, operation, path=""):
    query = {"operation": operation, "payloadType": "TASK_OUTPUT", "path": path}
    return server.http.get("/tasks/externalstoragelocation", params=query)


def upload(server, content):
    location = locate(server, "WRITE").json()
    text = content if isinstance(content, bytes) else json.dumps(content)
    server.http.put(location["uri"], content=text).raise_for_status()
    return location["path"]


def report(server, task, path, output=None):
    return server.http.post("/tasks", json=result(task, output=output, **{OUTPUT: path}))


def test_an_uploaded_input_and_output_are_used_like_posted_ones(shared_podium):
    server, rows = shared_podium, list(range(30_000))
    flow = workflow(simple("a", {"n": "${workflow.input.n}"}), outputParameters={"last": "${a.output.rows[29999]}"})
    run_id = server.start(flow, **{INPUT: upload(server, {"n": 1})})
    task, path = server.take("a"), upload(server, {"rows": rows, "by": "upload"})
    assert task["inputData"] == {"n": 1}
    assert server.http.get(locate(server, "read", path).json()["uri"]).json()["rows"] == rows

    for _ in range(2):
        assert report(server, task, path, {"by": "post"}).status_code == 200
    assert server.wait_for(run_id)["output"] == {"last": 29999}
    assert server.task(run_id, "a")["outputData"] == {"rows": rows, "by": "post"}


@on_shared_sqlite
def test_an_upload_may_be_larger_than_a_body_that_fits_in_memory(shared_podium):
    server, text = shared_podium, "x" * MAX_BODY_BYTES
    run_id = server.start(workflow(simple("large"), simple("next", {"text": "${large.output.text}"})))
    task, path = server.take("large"), upload(server, {"text": text})
    assert report(server, task, path, {"n": 1}).status_code == 200
    assert server.take("next")["inputData"] == {"text": text}
    assert server.status(run_id) == "RUNNING"


@on_shared_sqlite
def test_a_state_update_takes_an_uploaded_output(shared_podium):
    run_id = shared_podium.start(workflow(wait("w")))
    reported = {"status": "COMPLETED", OUTPUT: upload(shared_podium, {"n": 1})}
    shared_podium.call("POST", f"/workflow/{run_id}/state", {"taskReferenceName": "w", "taskResult": reported})
    assert shared_podium.task(run_id, "w")["outputData"] == {"n": 1}


@on_shared_sqlite
@pytest.mark.parametrize("content", [b"", b"[1]", b'{"cut":', b'{"a":"\xff"}', b'{"a":' * 5000])
def test_an_upload_is_checked_like_a_body(shared_podium, content):
    start = {"workflowDef": workflow(wait("w")), INPUT: upload(shared_podium, content)}
    refusal = shared_podium.http.post("/workflow", json=start)
    assert (refusal.status_code, refusal.json()["validationErrors"][0]["path"]) == (400, INPUT)


@on_sqlite
def test_an_upload_cannot_forge_a_reference_to_a_secret(embed, database_url):
    server = embed(database_url, {"CONDUCTOR_SECRET_KEY": "hidden-value"})
    path = upload(server, rb'{"v":"\u0024{workflow.secrets.KEY}"}')
    server.start(workflow(simple("a", {"v": "${workflow.input.v}"})), **{INPUT: path})
    assert server.take("a")["inputData"] == {"v": "${workflow.secrets.KEY}"}


@on_shared_sqlite
def test_a_path_names_nothing_but_an_upload_for_the_same_run(shared_podium):
    server = shared_podium
    for _ in range(2):
        server.start(workflow(simple("b")))
    first, second = server.take("b"), server.take("b")
    location, file = locate(server, "WRITE").json(), RemoteFile(server).upload(b"{}")
    assert report(server, first, location["path"]).status_code == 400
    server.http.put(location["uri"], json={"n": 1}).raise_for_status()
    report(server, first, location["path"]).raise_for_status()

    assert server.http.put(location["uri"], json={"n": 2}).status_code == 409
    assert "another run" in report(server, second, location["path"]).text
    assert locate(server, "WRITE", location["path"]).json()["path"] != location["path"]
    assert server.http.get(f"/files/{first['workflowInstanceId']}/{location['path'][8:-5]}").status_code == 404
    for path in (f"uploads/{file.id}.json", f"files/{file.id}/content", "../podium.db", "uploads/\0.json"):
        assert (report(server, second, path).status_code, locate(server, "READ", path).status_code) == (400, 404)
    assert server.task(second["workflowInstanceId"], "b")["status"] == "IN_PROGRESS"


@on_sqlite
def test_uploads_are_collected_after_a_day_and_the_run_keeps_its_copy(podium, clock):
    upload(podium, b"unused")
    run_id = podium.start(workflow(wait("w")), **{INPUT: upload(podium, {"n": 1})})
    clock.advance(DAY)
    collect(podium)
    eventually(lambda: not blobs_in(podium))
    assert podium.run(run_id)["input"] == {"n": 1}
