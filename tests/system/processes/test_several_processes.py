"""`podium serve --workers`."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import Api
from tests.support.processes import PODIUM, START_SECONDS
from tests.support.waiting import eventually

pytestmark = pytest.mark.timeout(4 * START_SECONDS)

CHARGE = {"name": "order", "tasks": [{"name": "charge", "taskReferenceName": "charge", "type": "SIMPLE"}]}


def _total(server, name, **labels):
    """Scrape on a new connection, so that the processes answer in turn."""
    text = server.http.get(f"{server.url}/metrics", headers={"Connection": "close"}).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


def _clients_of(child, server):
    return sum(each.laddr.port == server.port for each in child.net_connections("tcp"))


def _has_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def _serve(*flags, **variables):
    command = [PODIUM, "serve", "--workers", "2", *flags]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=START_SECONDS)


def test_processes_share_one_port_and_one_set_of_metrics_through_a_death_and_a_stop(launch, postgres_url):
    server = launch("--db", postgres_url, "--workers", "2")
    children = psutil.Process(server.process.pid).children()
    with contextlib.ExitStack() as stack:
        for _ in range(8):
            stack.enter_context(contextlib.closing(Api(server.url))).start(CHARGE)
        assert min(_clients_of(child, server) for child in children) >= 3
    # A scrape uses the earlier report of a process that is slow to answer.
    eventually(lambda: _total(server, "podium_runs_started_total") == 8)
    for _ in children:
        assert _total(server, "podium_runs_started_total") == 8
        assert _total(server, "podium_queue_ready_tasks") == 8
    eventually(lambda: _total(server, "podium_memory_budget_bytes") == 2 * 96 * 2**20)
    assert _total(server, "podium_info") == _total(server, "podium_database_up") == 1
    steps = _total(server, "podium_step_seconds_count")

    children[0].kill()
    eventually(lambda: "Another process starts" in server.log)
    assert _total(server, "podium_runs_started_total") == 8
    # Scraping all the while would take the processor from the process that is starting.
    eventually(lambda: re.search(r"The process \d+ is serving", server.log), START_SECONDS, lambda: server.log)
    assert _total(server, "podium_processes_replaced_total") == 1
    assert _total(server, "podium_processes") == 2
    eventually(lambda: _total(server, "podium_memory_budget_bytes") == 2 * 96 * 2**20)
    assert _total(server, "podium_runs_started_total") == 8
    assert _total(server, "podium_step_seconds_count") >= steps >= 8

    children = psutil.Process(server.process.pid).children()
    body = json.dumps({"workflowDef": CHARGE}).encode()
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port)) as client:
        client.request(
            "POST", "/api/workflow", headers={"Content-Type": "application/json", "Content-Length": len(body)}
        )
        eventually(lambda: _total(server, "podium_connections", state="busy") == 2)
        # Ctrl-C reaches every process of the group.
        for process in (*children, server.process):
            process.send_signal(signal.SIGINT)
        eventually(lambda: not server.is_serving())
        client.send(body)
        assert client.getresponse().status == 200
    assert server.process.wait(START_SECONDS) == 0
    assert all(map(_has_gone, children))
    assert (server.log.count("Podium is serving"), server.log.count("Traceback")) == (1, 0)


def test_a_killed_parent_leaves_no_process(launch, postgres_url):
    server = launch("--db", postgres_url, PODIUM_WORKERS="2")
    children = psutil.Process(server.process.pid).children(recursive=True)
    assert len(children) == 2

    server.kill()

    eventually(lambda: all(map(_has_gone, children)), START_SECONDS)


def test_a_failure_to_start_is_printed_once(postgres_url):
    ended = _serve("--db", postgres_url, "--port", "0", PODIUM_MIGRATE_AT_START="false")

    assert ended.returncode == 1
    assert (ended.stderr.count("Run `podium db upgrade`"), ended.stderr.count("Traceback")) == (1, 0)


@pytest.mark.parametrize(
    ("database", "message"),
    [("sqlite:///unused.db", "--workers 2 needs Postgres"), ("postgresql://127.0.0.1:1/unused", "Cannot listen on")],
)
def test_sqlite_and_a_port_in_use_are_refused(database, message):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        ended = _serve("--db", database, "--port", str(taken.getsockname()[1]))

    assert ended.returncode == 1
    assert message in ended.stderr
