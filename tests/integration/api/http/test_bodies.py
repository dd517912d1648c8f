import gc
import json
import socket
from urllib.parse import urlsplit

import pytest

from podium_api.http import bodies
from podium_api.http.protocol import MAX_HEAD_BYTES
from tests.integration.access.helpers import make_key, signed_in
from tests.support.definitions import simple, wait, workflow
from tests.support.raw_http import begin_raw, read_response, send_raw
from tests.support.waiting import eventually

MIB = 2**20
CHUNKED = {"Transfer-Encoding": "chunked"}
# A thin route, one of FastAPI's, and one whose body the audit log reads first.
PATHS = ["/workflow", "/workflow/flow", "/metadata/workflow"]


@pytest.fixture(scope="module")
def shared_database_url(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('bodies')}/podium.db"


def padded_start(size):
    return json.dumps({"name": "flow"}).ljust(size).encode()


@pytest.mark.parametrize("path", PATHS)
def test_a_declared_length_past_the_limit_is_refused_before_the_body_is_sent(shared_podium, path):
    limit = (150 if path in ("/workflow", "/workflow/flow") else 32) * MIB
    answer = send_raw(shared_podium, f"POST /api{path}", {"Content-Length": limit + 1, "Expect": "100-continue"})
    assert (answer.status, answer.body["message"]) == (413, f"The request body is larger than {limit} bytes.")


@pytest.mark.parametrize("path", PATHS)
def test_a_chunked_body_is_refused_as_soon_as_it_passes_the_limit(shared_podium, path, monkeypatch):
    monkeypatch.setattr("podium_api.http.transfers.large_payloads.MAX_BODY_BYTES", 32 * MIB)
    unfinished = (b"%x\r\n" % MIB + b" " * MIB + b"\r\n") * 32 + b"1\r\n \r\n"
    assert send_raw(shared_podium, f"POST /api{path}", CHUNKED, unfinished).status == 413


def test_a_chunked_body_at_the_limits_is_taken(shared_podium):
    shared_podium.register(workflow(wait("w")))
    assert shared_podium.http.post("/workflow", content=iter([padded_start(32 * MIB)])).status_code == 200
    assert (
        shared_podium.http.post("/workflow/flow", content=iter([b'{"a":' * 250, b"1", b"}" * 250])).status_code == 200
    )


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("depth", [251, 100_000])
def test_chunked_json_that_nests_too_deep_is_refused(shared_podium, path, depth):
    answer = shared_podium.http.post(path, content=iter([b'{"a":' * depth, b"1", b"}" * depth]))
    assert (answer.status_code, "more than 250 levels" in answer.json()["message"]) == (400, True)


def test_a_body_that_stalls_is_given_up(shared_podium, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_STALL_SECONDS", 0.1)
    answer = send_raw(shared_podium, "POST /api/workflow", CHUNKED, b"1\r\n{\r\n")
    assert (answer.status, answer.body["retryable"], answer.headers["connection"]) == (408, True, "close")


@pytest.fixture
def small_budget(embed, tmp_path):
    """A server whose budget has 3 MiB for large bodies, and an admin's client for it."""
    server = embed(f"sqlite:///{tmp_path}/podium.db", auth_enabled=True, memory_budget_mib=4)
    admin = signed_in(server, make_key(server, "admin"))
    admin.register(workflow(wait("w")))
    return server.engine.memory, admin


def begin_post(client, path, body, *, unsent=0):
    headers = {"X-Authorization": client.http.headers["X-Authorization"], "Content-Length": len(body)}
    return begin_raw(client, f"POST /api{path}", headers, body[: len(body) - unsent])


def test_a_large_body_waits_for_memory_while_small_ones_and_results_go_on(small_budget):
    memory, client = small_budget
    client.start(workflow(simple("work")))
    task = client.poll("work")
    finishing = begin_post(client, "/workflow", padded_start(3 * MIB), unsent=1)
    eventually(lambda: memory.held["requests"] == 3 * MIB - 1)
    waiting = begin_post(client, "/workflow", padded_start(100_000))
    eventually(lambda: memory.waiting == 1)

    client.start("flow")
    result = {"workflowInstanceId": task["workflowInstanceId"], "taskId": task["taskId"], "status": "COMPLETED"}
    assert client.http.post("/tasks", json=result | {"outputData": {"text": "x" * MIB}}).status_code == 200
    assert memory.waiting == 1

    finishing.sendall(b" ")
    assert (read_response(finishing).status, read_response(waiting).status) == (200, 200)


def test_memory_comes_back_however_a_request_ends(small_budget):
    memory, client = small_budget
    body = padded_start(5 * MIB)
    with begin_post(client, "/workflow", body, unsent=1):
        eventually(lambda: memory.held["requests"] == len(body) - 1)
    for path, status in (("/metadata/workflow", 400), ("/workflow/flow", 200), ("/workflow", 200)):
        assert client.http.post(path, content=body).status_code == status
    eventually(lambda: not any(memory.held.values()))


def test_callers_with_no_token_get_only_a_share_of_the_memory(small_budget):
    memory, client = small_budget
    body = padded_start(3 * MIB // 2)
    with begin_raw(client, "POST /api/podium/webhooks/x", {"Content-Length": len(body)}, body[:-1]):
        eventually(lambda: memory.held["unauthenticated_requests"] == len(body) - 1)
        refused = client.http.post("/podium/webhooks/x", content=body)
        assert (refused.status_code, refused.json()["retryable"], refused.headers["Retry-After"]) == (429, True, "1")
        assert client.http.post("/workflow", content=body).status_code == 200


def test_a_header_that_never_ends_is_cut_off(shared_podium):
    connection = socket.create_connection(("127.0.0.1", urlsplit(shared_podium.url).port), timeout=30)
    connection.sendall(b"GET /api/podium/me HTTP/1.1\r\nX-Authorization: ".ljust(MAX_HEAD_BYTES + 1, b"a"))
    answer = read_response(connection)
    assert (answer.status, answer.body["status"]) == (431, 431)
    assert send_raw(shared_podium, "GET /api/podium/me", {"Cookie": "a" * 100_000}).status == 200


def test_a_request_leaves_nothing_for_the_garbage_collector(embed, tmp_path):
    podium = embed(f"sqlite:///{tmp_path}/podium.db")
    gc.collect()
    gc.disable()
    try:
        for _ in range(10):
            podium.start(workflow(wait("w")))
        # The connection keeps its last request.
        assert sum(type(each) is bodies.Body for each in gc.get_objects()) < 5
    finally:
        gc.enable()
