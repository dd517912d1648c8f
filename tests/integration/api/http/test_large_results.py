"""A result of any size past the limit ends its task."""

import json
import tracemalloc

import pytest

from podium_api.http import bodies
from podium_api.http.transfers import large_payloads
from podium_engine.model import payload
from podium_engine.runtime.payloads import splitting
from tests.support.api import result
from tests.support.definitions import simple, wait, workflow

MIB = 2**20
FAILED = "FAILED_WITH_TERMINAL_ERROR"


@pytest.fixture(scope="module")
def shared_database_url(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('results')}/podium.db"


@pytest.fixture
def held(shared_podium):
    shared_podium.start(workflow(simple("pay", retryCount=2)))
    return shared_podium.take("pay")


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(bodies, "MAX_BODY_BYTES", MIB)
    monkeypatch.setattr(large_payloads, "MAX_BODY_BYTES", MIB)
    monkeypatch.setattr(payload, "MAX_LARGE_PAYLOAD_BYTES", 10 * MIB)


def ending_of(server, task):
    [record] = server.run(task["workflowInstanceId"])["tasks"]
    return record["status"], record.get("reasonForIncompletion")


@pytest.mark.parametrize(("path", "status"), [("/tasks", 200), ("/tasks/update-v2", 204)])
def test_a_result_past_the_limit_ends_its_task(shared_podium, held, low_limit, path, status):
    body = json.dumps(result(held, output={"text": "a" * 11_000_000}, workerId="w1"), separators=(",", ":"))
    assert shared_podium.http.post(path, content=body).status_code == status
    assert ending_of(shared_podium, held) == (FAILED, "The output is 11000011 bytes of JSON; the limit is 10485760.")
    assert shared_podium.get(f"/tasks/{held['taskId']}")["workerId"] == "w1"


def test_the_ids_may_follow_a_chunked_output_that_is_never_held(shared_podium, held, low_limit):
    def chunks():
        yield b'{"outputData": {"rows": ['
        yield from [b'{"taskId": "other", "text": "\\"}],\\\\%s"},' % (b"a" * 10_000) * 10] * 300
        yield b"1]}, " + json.dumps(result(held)).replace('"outputData": null', '"logs": []').encode()[1:]

    tracemalloc.start()
    try:
        assert shared_podium.http.post("/tasks", content=chunks()).text == held["taskId"]
        assert tracemalloc.get_traced_memory()[1] < 8 * MIB
    finally:
        tracemalloc.stop()
    assert ending_of(shared_podium, held)[0] == FAILED


def test_a_result_that_is_large_for_its_logs_ends_its_task_too(shared_podium, held, low_limit):
    shared_podium.complete(held, logs=[{"log": "a" * MIB}])
    status, reason = ending_of(shared_podium, held)
    assert (status, reason.startswith("The result is 1048")) == (FAILED, True)


def test_so_does_one_whose_logs_are_too_large_to_keep_beside_a_large_output(shared_podium, held, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_BODY_BYTES", 1000)
    monkeypatch.setattr(splitting, "MAX_REST_BYTES", 100_000)
    shared_podium.complete(held, logs=[{"log": "a" * MIB}])
    status, reason = ending_of(shared_podium, held)
    assert (status, reason.startswith("The member logs of the result is larger than")) == (FAILED, True)


def test_a_large_result_for_an_attempt_that_has_ended_changes_nothing(shared_podium, held, low_limit):
    shared_podium.complete(held)
    shared_podium.complete(held, {"text": "a" * MIB})
    assert ending_of(shared_podium, held) == ("COMPLETED", None)


def test_a_large_body_that_is_no_result_is_refused(shared_podium, held, low_limit):
    whole = json.dumps(result(held, output={"text": "a" * MIB}))
    for body in (whole[:-1], whole + "{}", f"[{whole}]", "a" * 2 * MIB, whole.replace("taskId", "id")):
        assert shared_podium.http.post("/tasks", content=body).status_code == 400
    assert ending_of(shared_podium, held) == ("IN_PROGRESS", None)


@pytest.mark.parametrize("route", ["w/COMPLETED", "w/COMPLETED/sync", "COMPLETED/signal", "COMPLETED/signal/sync"])
def test_a_large_answer_ends_the_task_that_waits(shared_podium, low_limit, route):
    run_id = shared_podium.start(workflow(wait("w")))
    shared_podium.http.post(f"/tasks/{run_id}/{route}", content=b'{"a":"%s"}' % (b"a" * 11 * MIB)).raise_for_status()
    reason = f"The output is {11 * MIB + 8} bytes of JSON; the limit is 10485760."
    assert ending_of(shared_podium, {"workflowInstanceId": run_id}) == (FAILED, reason)


def test_so_does_a_large_result_beside_variables_but_large_variables_are_refused(shared_podium, low_limit):
    run_id, large = shared_podium.start(workflow(wait("w"))), {"text": "a" * MIB}
    update = {"taskResult": {"status": "COMPLETED"}, "taskReferenceName": "w", "variables": large}
    assert shared_podium.http.post(f"/workflow/{run_id}/state", json=update).status_code == 413
    update |= {"taskResult": {"status": "COMPLETED", "outputData": large}, "variables": {"n": 1}}
    shared_podium.call("POST", f"/workflow/{run_id}/state", update)
    run = shared_podium.run(run_id)
    assert (run["tasks"][0]["status"], run["variables"]) == (FAILED, {"n": 1})
