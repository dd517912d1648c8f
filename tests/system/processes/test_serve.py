import os
import shlex
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from bench.programs import free_port
from podium_api.settings import load_settings
from podium_engine.net.loopback import is_loopback
from tests.support.api import Api
from tests.support.definitions import simple, wait, workflow
from tests.support.postgres import query
from tests.support.processes import PODIUM, ROOT, ServerProcess, needs, serving_demo
from tests.support.waiting import eventually


def refusal(tmp_path, *flags, **variables):
    command = [PODIUM, "serve", "--port", "0", *flags]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


def test_sigterm_answers_waiting_polls_and_exits_cleanly(launch, database_url, aws):
    server = launch(PODIUM_DB=database_url, PODIUM_SQS_ENABLED="true", PODIUM_SQS_QUEUE_PREFIX=aws.prefix)
    run_id = server.start(workflow(simple("a")))
    with socket.create_connection(("127.0.0.1", server.port)) as client:
        client.sendall(b"GET /api/tasks/poll/batch/none?timeout=5000 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        server.get("/queue")
        server.process.send_signal(signal.SIGTERM)
        answer = client.makefile("rb").read()

    assert answer.startswith(b"HTTP/1.1 200") and answer.endswith(b"[]")
    assert server.process.wait(15) == 0
    assert "ERROR" not in server.log and server.log.endswith("Podium has stopped\n")
    assert server.boot().take("a")["workflowInstanceId"] == run_id


def test_the_default_database_is_a_file_that_only_one_server_may_use(launch, tmp_path):
    launch()
    assert (tmp_path / "podium.db").exists()
    assert "Another Podium server is using" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("flags", "variables", "words"),
    [
        (["--host", "0.0.0.0"], {}, "--allow-unauthenticated"),
        (["--role", "decider"], {}, "needs Postgres"),
        ([], {"PODIUM_ROLE": "boss"}, "PODIUM_ROLE is 'boss'"),
        (["--db", "mysql://localhost/x"], {}, "postgresql://user:password@host:5432/name"),
        (["--db", "sqlite:///no/such/folder/podium.db"], {}, "No such file or directory"),
        ([], {"PODIUM_HTTP_DENY": "127.0.0.0/99"}, "127.0.0.0/99"),
    ],
)
def test_a_bad_setting_is_refused_in_a_sentence(tmp_path, flags, variables, words):
    assert words in refusal(tmp_path, *flags, **variables)


def test_an_unreachable_database_is_named_without_its_password(tmp_path):
    address = f"127.0.0.1:{free_port()}/orders"
    message = refusal(tmp_path, "--db", f"postgres://podium:hunter2@{address}")
    assert address in message and "hunter2" not in message


def test_only_loopback_needs_no_permission():
    assert [is_loopback(host) for host in ("127.0.0.2", "::1", "localhost")] == [True] * 3
    assert [is_loopback(host) for host in ("0.0.0.0", "::", "", "podium.example")] == [False] * 4
    assert load_settings(host="0.0.0.0", allow_unauthenticated=True).host == "0.0.0.0"


def test_servers_that_start_together_on_an_empty_database_all_come_up(postgres_url, tmp_path):
    pasted = postgres_url.replace("postgresql:", "postgres:") + "?sslmode=disable&connect_timeout=10"
    servers = [ServerProcess(tmp_path / f"{index}.log", ["--db", pasted], {}) for index in range(3)]
    try:
        with ThreadPoolExecutor() as pool:
            list(pool.map(ServerProcess.boot, servers))
        assert servers[2].status(servers[0].start(workflow(simple("a")))) == "RUNNING"
        assert len(query(postgres_url, "SELECT * FROM catalog")) == 1
    finally:
        for server in servers:
            server.kill()


def test_time_moves_only_when_a_decider_runs_and_a_decider_serves_no_api(launch, postgres_url):
    api = launch("--db", postgres_url, "--role", "api")
    run_id = api.start(workflow(wait("w", duration="1s")))
    overdue = "SELECT 1 FROM open_tasks WHERE wake_at + 1000 < extract(epoch FROM now()) * 1000"
    eventually(lambda: query(postgres_url, overdue))

    decider = launch("--db", postgres_url, "--role", "decider")

    api.wait_for(run_id)
    assert decider.http.get(f"/workflow/{run_id}").status_code == decider.http.get("/tasks/poll/a").status_code == 404


def test_the_order_example_runs_with_the_api_and_the_decider_apart(launch, postgres_url, aws):
    variables = {"PODIUM_DB": postgres_url, "PODIUM_SQS_ENABLED": "true", "PODIUM_SQS_QUEUE_PREFIX": aws.prefix}
    api = launch("--role", "api", **variables)
    launch("--role", "decider", **variables)

    example = [sys.executable, "-m", "workflows", "order_fulfilment"]
    env = os.environ | {"CONDUCTOR_SERVER_URL": f"{api.url}/api"}
    done = subprocess.run(example, cwd=ROOT, env=env, capture_output=True, text=True, timeout=90)

    assert done.returncode == 0, done.stdout + done.stderr
    assert '"paymentId": "pay-A-1001", "trackingNumber": "NORTH-A-1001"' in done.stdout.splitlines()[-1]
    attempts = query(postgres_url, "SELECT status FROM tasks WHERE ref = 'reserve_stock' ORDER BY seq")
    assert attempts == [("FAILED",), ("COMPLETED",)]


@needs("curl")
def test_the_demo_keeps_serving_after_its_run_until_it_is_interrupted(tmp_path):
    with serving_demo(tmp_path) as (demo, printed, url):
        assert "order_fulfilment is COMPLETED" in printed
        another = subprocess.check_output(shlex.split(printed.partition("Another order: ")[2]), text=True)
        Api(url).wait_for(another)
        assert Api(url).call("PUT", "/podium/webhooks/forge").json()["secret"]
        demo.send_signal(signal.SIGINT)
        assert demo.wait(30) == 0
    assert list(tmp_path.iterdir()) == []
