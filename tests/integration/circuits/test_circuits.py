"""While a peer or a destination fails, its work waits and one call at a time probes it."""

import json
import socket

import pytest
from sqlalchemy import select

from podium_engine.net.brokers import BrokerClient, Failure
from podium_engine.plugin import TryLater
from podium_engine.store.schema import jobs, outbox
from tests.support.added_types import add_type
from tests.support.definitions import event, fork, http, task, wait, workflow
from tests.support.waiting import eventually
from tests.support.web_stub import WebStub

NO_RETRY = {"taskDefinition": {"retryCount": 0}}


@pytest.fixture(autouse=True)
def current_views(monkeypatch):
    monkeypatch.setattr("podium_engine.runtime.circuits.breakers._VIEW_SECONDS", 0)
    monkeypatch.setattr("podium_engine.runtime.circuits.job_gate._IDLE_CHECK_SECONDS", 0.1)


@pytest.fixture
def alone(embed, tmp_path):
    return embed(f"sqlite:///{tmp_path}/podium.db")


@pytest.fixture
def peer():
    with WebStub(status=503) as stub:
        yield stub


def circuits(podium):
    return podium.get("/podium/circuits")["results"]


def call(podium, url, fields=NO_RETRY, **request):
    return podium.start(workflow(http("call", url, fields, **request)))


def held(podium, clock):
    return len(podium.sql(select(jobs.c.id).where(jobs.c.attempts == 0, jobs.c.due_at > clock.now)))


def trip(podium, clock, url, **request):
    """Fail four tasks, and return the run whose call opens the circuit, which then waits."""
    for _ in range(4):
        podium.wait_for(call(podium, url, **request), "FAILED")
    run_id = call(podium, url, **request)
    eventually(lambda: held(podium, clock) == 1)
    return run_id


def fail_a_probe(podium, clock):
    """Move the clock to the next probe, and return the length of the pause in seconds."""
    [before] = circuits(podium)
    clock.advance(pause := (before["nextProbeTime"] - clock.now) / 1000)
    eventually(lambda: circuits(podium)[0]["failedProbes"] > before["failedProbes"])
    eventually(lambda: not podium.engine.runners["http"].leases.work.tasks)
    eventually(lambda: not podium.engine.messaging.outbox.leases.work.tasks)
    return pause


def finish(podium, clock, *run_ids):
    eventually(lambda: clock.advance(0.25) or all(podium.status(each) != "RUNNING" for each in run_ids))
    return {podium.status(each) for each in run_ids}


def reason(podium, run_id):
    [only] = podium.get(f"/podium/workflows/{run_id}/explain")["reasons"]
    return only


def test_calls_wait_without_retries_or_slots_and_resume_gradually_after_a_probe_succeeds(podium, peer, clock):
    first = trip(podium, clock, peer.url)
    wide = podium.start(workflow(fork(*([http(f"c{n}", peer.url, NO_RETRY)] for n in range(60)))))
    eventually(lambda: held(podium, clock) == 61)
    rows = sorted(map(tuple, podium.sql(select(jobs.c.due_at, jobs.c.attempts))))
    assert [fail_a_probe(podium, clock) for _ in range(3)] == [1, 2, 4]
    eventually(lambda: sorted(map(tuple, podium.sql(select(jobs.c.due_at, jobs.c.attempts)))) == rows)
    assert len(peer.requests) == 8
    assert reason(podium, wide)["summary"].startswith("60 tasks wait for an open circuit.")
    with WebStub() as healthy:
        podium.wait_for(call(podium, healthy.url))

    peer.status = 200
    clock.advance(8)
    eventually(lambda: len(peer.requests) == 8 + 1 + 4)
    assert (held(podium, clock), circuits(podium)) == (56, [])
    assert finish(podium, clock, first, wide) == {"COMPLETED"}
    assert len(peer.requests) == 8 + 61


def test_a_post_that_reached_nobody_uses_no_retry_and_a_dead_port_fails_it_when_its_wait_runs_out(alone, clock):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        run_id = trip(alone, clock, f"http://127.0.0.1:{unused.getsockname()[1]}", method="POST")
        fail_a_probe(alone, clock)
        eventually(lambda: held(alone, clock) == 1)
        assert alone.records(run_id) == ["call SCHEDULED"]
        clock.advance(299)
        assert "Connection refused" in alone.wait_for(run_id, "FAILED")["reasonForIncompletion"]
    eventually(lambda: clock.advance(400) or not circuits(alone))


def test_a_post_that_the_peer_may_have_acted_on_is_not_sent_again_in_the_same_attempt(alone, peer, clock):
    trip(alone, clock, f"{peer.url}/read")
    run_id = call(alone, f"{peer.url}/pay", method="POST")
    eventually(lambda: held(alone, clock) == 2)
    fail_a_probe(alone, clock)
    alone.wait_for(run_id, "FAILED")
    assert [each.path for each in peer.requests].count("/pay") == 1


@pytest.mark.parametrize(("status", "given"), [(500, {}), (404, {}), (503, {"acceptedStatusCodes": [503]})])
def test_an_answer_that_is_about_the_request_opens_no_circuit(alone, peer, clock, status, given):
    peer.status = status
    finish(alone, clock, *(call(alone, peer.url, **given) for _ in range(6)))
    assert (len(peer.requests), circuits(alone)) == (6, [])


def test_one_tasks_retries_open_no_circuit(alone, peer):
    retries = {"taskDefinition": {"retryCount": 6, "retryDelaySeconds": 0}}
    alone.wait_for(call(alone, peer.url, retries, headers={"Key": "${CPEWF_TASK_ID}"}), "FAILED")
    assert (len(peer.requests), circuits(alone)) == (7, [])


def test_a_wait_of_zero_turns_the_circuits_of_tasks_off(embed, tmp_path, peer, clock):
    podium = embed(f"sqlite:///{tmp_path}/podium.db", circuit_wait_seconds=0)
    assert finish(podium, clock, *(call(podium, peer.url) for _ in range(6))) == {"FAILED"}
    assert circuits(podium) == []


def test_a_broken_path_with_a_backlog_does_not_keep_a_healthy_call_waiting(alone, peer, clock):
    peer.answer = lambda request: (200, b"{}") if request.path == "/orders" else None
    trip(alone, clock, f"{peer.url}/reports/first")
    alone.start(workflow(fork(*([http(f"c{n}", f"{peer.url}/reports/{n}")] for n in range(40)))))
    healthy = call(alone, f"{peer.url}/orders")
    eventually(lambda: held(alone, clock) == 42)
    clock.advance(1)
    alone.wait_for(healthy)


def test_timeouts_and_terminate_end_the_wait_of_a_call_and_of_a_poll(alone, peer, clock):
    peer.headers = {"Retry-After": "120"}
    trip(alone, clock, peer.url)
    timed = call(
        alone, peer.url, {"taskDefinition": {"retryCount": 0, "timeoutSeconds": 60, "responseTimeoutSeconds": 60}}
    )
    polling = alone.start(workflow(task("HTTP_POLL", "poll", {"uri": peer.url, "method": "GET"})))
    eventually(lambda: held(alone, clock) == 3)
    assert reason(alone, polling)["kind"] == "CIRCUIT_OPEN"
    alone.call("DELETE", f"/workflow/{polling}")
    clock.advance(61)
    alone.wait_for(timed, "call TIMED_OUT")
    assert (held(alone, clock), len(peer.requests)) == (1, 5)


def test_a_circuit_is_shown_by_an_api_server_outlasts_a_restart_and_has_one_probe_among_deciders(
    embed, postgres_url, peer, clock
):
    peer.status, peer.headers = 429, {"Retry-After": "120"}
    decider, api = embed(postgres_url), embed(postgres_url, role="api")
    name = peer.url.removeprefix("http://")
    run_id = trip(decider, clock, f"http://{name}/hunter2?key=hunter2")
    decider.stop()
    embed(postgres_url), embed(postgres_url)
    others = [call(api, peer.url) for _ in range(3)]
    eventually(lambda: held(api, clock) == 4)

    found = reason(api, run_id)
    assert (found["kind"], found["dueTime"]) == ("CIRCUIT_OPEN", clock.now + 120_000)
    for words in name, "open since 2030-03-17 17:46:40 UTC", "It returned 429", "(in 2 minutes)", "(in 5 minutes)":
        assert words in found["summary"]
    [concern] = (each for each in api.get("/podium/overview")["attention"] if each["kind"] == "CIRCUIT_OPEN")
    assert (concern["peer"], concern["count"]) == (name, 4)
    metrics = api.http.get(f"{api.url}/metrics").text
    assert 'podium_circuits_open{kind="http",namespace="default"} 1.0' in metrics
    assert f'podium_circuit_waiting{{kind="http",namespace="default",peer="{name}"}} 4.0' in metrics
    assert "hunter2" not in json.dumps([found, concern, circuits(api), metrics])

    peer.status = 200
    peer.may_answer.clear()
    api.call("POST", found["http"]["path"].removeprefix("/api"))
    eventually(lambda: len(peer.requests) == 6)
    clock.advance(5)
    assert ("A probe is under way." in reason(api, others[-1])["summary"], held(api, clock)) == (True, 3)
    peer.may_answer.set()
    assert finish(api, clock, run_id, *others) == {"COMPLETED"}
    assert len(peer.requests) == 9
    assert api.http.post(api.url + found["http"]["path"]).status_code == 404


def test_an_added_type_has_a_circuit_whose_wait_counts_towards_its_own_bound(embed, tmp_path, clock, monkeypatch):
    async def run(*_):
        raise TryLater("Busy with order 4111.", retry_after=100, max_wait_seconds=200)

    add_type(monkeypatch, "ASK", run, peer=lambda _: "https://me:hunter2@models.test/v1")
    podium = embed(f"sqlite:///{tmp_path}/podium.db")
    for _ in range(5):
        podium.start(workflow(task("ASK", "ask", {}, **NO_RETRY)))
    eventually(lambda: circuits(podium) and not podium.sql(select(jobs.c.id)))
    late = podium.start(workflow(task("ASK", "ask", {}, **NO_RETRY)))
    eventually(lambda: reason(podium, late)["kind"] == "CIRCUIT_OPEN")
    [circuit] = circuits(podium)
    assert (circuit["kind"], circuit["peer"], "4111" in circuit["lastError"]) == ("ASK", "models.test", False)
    clock.advance(300)
    assert "Gave up after waiting for 5 minutes" in podium.wait_for(late, "FAILED")["reasonForIncompletion"]


def open_webhook(podium, peer, **fields):
    """Return a run whose five messages have opened the circuit."""
    podium.call("PUT", "/podium/webhooks/shop", {"url": peer.url})
    sends = ([event(f"e{n}", "webhook:shop", {"bad": True}, **NO_RETRY)] for n in range(5))
    run_id = podium.start(workflow(fork(*sends), **fields))
    eventually(lambda: circuits(podium) and not podium.engine.messaging.outbox.leases.work.tasks)
    return run_id


def test_a_destination_is_probed_with_one_message_and_then_gets_its_backlog_in_order(podium, peer, clock):
    sending = open_webhook(podium, peer)
    listened = {"workflowStatusListenerEnabled": True, "workflowStatusListenerSink": "webhook:shop"}
    run_id = podium.start(workflow(wait("w"), **listened))
    for change in "pause", "resume":
        podium.call("PUT", f"/workflow/{run_id}/{change}")
    assert [fail_a_probe(podium, clock) for _ in range(4)] == [1, 2, 4, 8]
    assert len(peer.requests) == 9
    found = reason(podium, sending)
    assert (found["kind"], found["count"], found["dueTime"]) == ("CIRCUIT_OPEN", 5, clock.now + 16_000)
    assert podium.get("/podium/webhooks", health=True)[0]["health"]["circuitOpen"]

    peer.status, peer.requests = 200, []
    clock.advance(16)
    eventually(lambda: not podium.sql(select(outbox.c.id)))
    changes = [body["change"] for each in peer.requests if "change" in (body := json.loads(each.body))]
    assert (changes, len(peer.requests), circuits(podium)) == (["STARTED", "PAUSED", "RESUMED"], 8, [])
    podium.wait_for(sending)


def test_messages_that_always_fail_do_not_keep_a_good_one_waiting(alone, peer, clock):
    peer.answer = lambda request: None if b'"bad"' in request.body else (200, b"")
    open_webhook(alone, peer)
    fail_a_probe(alone, clock)
    good = alone.start(workflow(event("e", "webhook:shop")))
    clock.advance(2)
    alone.wait_for(good)


def test_messages_behind_an_open_circuit_still_expire(embed, database_url, peer, clock):
    podium = embed(database_url, keep_unsent_seconds=60)
    run_id = open_webhook(podium, peer)
    for _ in range(9):
        fail_a_probe(podium, clock)
    younger = podium.start(workflow(event("e", "webhook:shop")))
    assert podium.status(run_id) == "RUNNING"
    fail_a_probe(podium, clock)
    assert "until the message expired. It returned 503." in podium.wait_for(run_id, "FAILED")["reasonForIncompletion"]
    assert podium.status(younger) == "RUNNING"


class Quoting:
    async def max_bytes(self, destination):
        return 100_000

    async def send(self, destination, messages):
        return [Failure(f"Cannot take {message.body}") for message in messages]


def test_a_circuits_error_has_no_secret_and_no_masked_value(embed, tmp_path):
    podium = embed(f"sqlite:///{tmp_path}/podium.db", {"CONDUCTOR_SECRET_key": "hunter2-hunter2"})
    podium.engine.messaging.brokers.enabled["sqs"] = BrokerClient(Quoting())
    given = {"copy": "${workflow.input.card}", "key": "${workflow.secrets.key}"}
    sends = fork(*([event(f"e{n}", "sqs:out", given)] for n in range(5)))
    podium.start(workflow(sends, maskedFields=["card"]), {"card": "4111-2222"})
    [circuit] = eventually(lambda: circuits(podium))
    assert circuit["lastError"].startswith("Cannot take")
    assert not any(each in circuit["lastError"] for each in ("4111", "2222", "hunter2"))


def test_a_webhook_that_refused_a_tasks_message_is_failing_until_it_takes_one(alone, peer):
    peer.status = 410
    alone.call("PUT", "/podium/webhooks/shop", {"url": peer.url})
    sending = workflow(event("e", "webhook:shop", **NO_RETRY))
    alone.wait_for(alone.start(sending), "FAILED")
    assert (alone.get("/podium/webhooks", health=True)[0]["health"]["lastError"], circuits(alone)) == (
        "It returned 410.",
        [],
    )
    peer.status = 200
    alone.wait_for(alone.start(sending))
    assert not alone.get("/podium/webhooks", health=True)[0]["health"].get("lastError")
