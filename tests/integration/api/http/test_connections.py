import json
import logging
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from http.client import HTTPResponse
from urllib.parse import urlsplit

import pytest

from podium_api import server as server_module
from podium_api.http import bodies, protocol
from tests.support.definitions import simple, wait, workflow
from tests.support.raw_http import begin_raw, read_response, send_raw
from tests.support.waiting import eventually

MIB = 2**20
READ_DEFINITION = "GET /api/metadata/workflow/flow"


@pytest.fixture
def serve(embed, tmp_path, monkeypatch):
    monkeypatch.setattr(protocol, "CHECK_SECONDS", 0.02)
    return lambda **settings: embed(f"sqlite:///{tmp_path}/podium.db", **settings)


def connect(podium):
    return socket.create_connection(("127.0.0.1", urlsplit(podium.url).port), timeout=30)


def read_to_end(connection):
    received = bytearray()
    with connection, suppress(ConnectionResetError):
        while chunk := connection.recv(MIB):
            received += chunk
    return received


def with_large_definition(podium):
    podium.register(workflow(wait("w"), description="x" * 8 * MIB))
    return podium


def test_a_silent_connection_and_an_unfinished_head_are_closed_and_a_long_poll_is_not(serve, monkeypatch):
    monkeypatch.setattr(protocol, "MAX_HEAD_SECONDS", 0.2)
    monkeypatch.setattr(server_module, "_KEEP_ALIVE_SECONDS", 0.5)
    podium = serve()
    poll = begin_raw(podium, "GET /api/tasks/poll/batch/work?timeout=5000")
    silent, unfinished = connect(podium), connect(podium)
    unfinished.sendall(b"GET /health HTTP/1.1\r\nHost: loc")

    assert read_response(unfinished).status == 408
    assert read_to_end(silent) == b""
    send_raw(podium, "POST /api/workflow", *json_body({"workflowDef": workflow(simple("work"))}))
    assert len(read_response(poll).body) == 1


def json_body(value):
    body = json.dumps(value).encode()
    return {"Content-Length": len(body)}, body


def test_a_body_that_keeps_arriving_has_no_deadline(serve, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_STALL_SECONDS", 1)
    monkeypatch.setattr(bodies, "MIN_BYTES_PER_SECOND", 1)
    headers, body = json_body({"workflowDef": workflow(wait("w"))})
    connection = begin_raw(serve(), "POST /api/workflow", headers, body[:-30])
    for byte in body[-30:]:
        time.sleep(0.05)
        connection.sendall(bytes([byte]))
    assert read_response(connection).status == 200


def test_an_unread_response_counts_as_memory_until_its_connection_is_closed(serve, monkeypatch):
    podium = with_large_definition(serve())
    held = podium.engine.memory.held
    connection = begin_raw(podium, READ_DEFINITION)
    eventually(lambda: held["responses"] > 8 * MIB)

    monkeypatch.setattr(protocol, "MAX_STALL_SECONDS", 0.1)
    eventually(lambda: held["responses"] == 0)
    assert len(read_to_end(connection)) < 8 * MIB
    assert podium.server.connections.turned_away == {"unread_response": 1}


def test_a_slow_reader_gets_its_whole_response(serve, monkeypatch):
    podium = with_large_definition(serve())
    monkeypatch.setattr(protocol, "MAX_STALL_SECONDS", 1)
    with begin_raw(podium, READ_DEFINITION) as connection, HTTPResponse(connection) as response:
        response.begin()
        content = b""
        while chunk := response.read(MIB // 4):
            content += chunk
            time.sleep(0.05)
    assert len(json.loads(content)["description"]) == 8 * MIB
    eventually(lambda: podium.engine.memory.held["responses"] == 0)


def test_large_reads_are_refused_while_unsent_responses_fill_their_share(serve, monkeypatch):
    monkeypatch.setattr(protocol, "MAX_STALL_SECONDS_WHEN_FULL", 60)
    podium = with_large_definition(serve(memory_budget_mib=12))
    unread = begin_raw(podium, READ_DEFINITION)
    eventually(lambda: podium.engine.memory.held["responses"] > 8 * MIB)

    assert send_raw(podium, READ_DEFINITION).status == 429
    assert send_raw(podium, "GET /api/metadata/taskdefs").status == 200
    assert read_response(unread).status == 200
    assert send_raw(podium, READ_DEFINITION).status == 200


def test_pipelined_requests_wait_for_the_client_to_read(serve):
    podium = with_large_definition(serve())
    connection = connect(podium)
    request = f"{READ_DEFINITION} HTTP/1.1\r\nHost: localhost\r\n".encode()
    connection.sendall((request + b"\r\n") * 2 + request + b"Connection: close\r\n\r\n")
    eventually(lambda: podium.engine.memory.held["responses"])
    assert send_raw(podium, "GET /health").status == 200
    assert podium.engine.memory.held["responses"] < 9 * MIB
    assert read_to_end(connection).count(b"HTTP/1.1 200") == 3


def test_a_client_that_pipelines_without_limit_is_disconnected(serve):
    podium = serve()
    connection = connect(podium)
    connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n" * 200)
    assert read_to_end(connection).count(b"HTTP/1.1 200") < 200
    assert podium.server.connections.turned_away == {"pipeline_limit": 1}


@pytest.fixture
def forty_connections(serve, monkeypatch):
    monkeypatch.setattr(server_module, "raise_file_limit", lambda _: 40)
    return serve()


def test_idle_connections_give_way_to_new_ones_and_that_is_logged_once(forty_connections, caplog):
    podium = forty_connections
    poll = begin_raw(podium, "GET /api/tasks/poll/batch/work?timeout=5000")
    eventually(lambda: podium.server.connections.busy)
    with ExitStack() as stack, caplog.at_level(logging.WARNING):
        idle = [stack.enter_context(connect(podium)) for _ in range(100)]
        podium.start(workflow(simple("work")))
        assert len(read_response(poll).body) == 1
        assert read_to_end(idle[0]) == b""
    assert podium.server.connections.turned_away["connection_limit"] > 60
    assert caplog.text.count("Clients were turned away") == 1


def test_polls_are_refused_before_other_requests_and_probes_never(forty_connections):
    podium = forty_connections
    with ExitStack() as stack:

        def occupy(total):
            eventually(lambda: len(podium.server.connections.busy) in (0, 27))
            for _ in range(total - len(podium.server.connections.busy)):
                stack.enter_context(begin_raw(podium, "POST /api/workflow", {"Content-Length": 1}))
            eventually(lambda: len(podium.server.connections.busy) == total)

        occupy(27)
        assert send_raw(podium, "GET /api/tasks/poll/work").status == 429
        assert send_raw(podium, "GET /api/metadata/taskdefs").status == 200
        occupy(30)
        refused = send_raw(podium, "GET /api/metadata/taskdefs")
        assert (refused.status, refused.body["retryable"], refused.headers["retry-after"]) == (429, True, "1")
        assert send_raw(podium, "GET /health").status == 200


@pytest.mark.parametrize(("hard", "connections"), [(1024, 512), (4000, 2000)])
def test_the_soft_limit_on_open_files_is_raised_and_part_of_it_is_reserved(hard, connections):
    script = (
        "import resource; from podium_api.http.connections.limits import raise_file_limit;"
        f"resource.setrlimit(resource.RLIMIT_NOFILE, (256, {hard}));"
        "print(raise_file_limit(8), resource.getrlimit(resource.RLIMIT_NOFILE)[0])"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"%d" % connections, b"%d" % hard]


def test_pipelined_polls_are_answered_in_order_and_the_last_may_close_the_connection(serve):
    poll = b"GET /api/tasks/poll/batch/work?timeout=%d HTTP/1.1\r\nHost: localhost\r\n%s\r\n"
    connection = connect(serve())
    connection.sendall(poll % (0, b"") + poll % (9999, b"") + poll % (0, b"") + poll % (0, b"Connection: close\r\n"))
    responses = read_to_end(connection).split(b"HTTP/1.1 ")[1:]
    assert [each[:3] for each in responses] == [b"200", b"400", b"200", b"200"]
    assert [b"connection: close" in each for each in responses] == [False, False, False, True]
