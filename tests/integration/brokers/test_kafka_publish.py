"""The KAFKA_PUBLISH task, on the real server."""

import json
import shutil
import socket

import pytest

from tests.integration.brokers.servers.kafka import KafkaServer
from tests.integration.brokers.test_kafka import secure_url
from tests.support.definitions import task, workflow
from tests.support.waiting import eventually


@pytest.fixture
def kafka(broker_servers):
    return broker_servers(KafkaServer)


@pytest.fixture
def serve(embed, sqlite_template, tmp_path, monkeypatch):
    def start(url, **settings):
        monkeypatch.setenv("PODIUM_KAFKA_URL", url)
        return embed(f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}", **settings)

    return start


def publishing(topic, **request):
    return workflow(
        task("KAFKA_PUBLISH", "send", {"kafka_request": {"topic": topic, "value": 1} | request}, retryCount=0)
    )


def explanation(podium, run_id):
    return str(podium.get(f"/podium/workflows/{run_id}/explain"))


def test_a_record_is_sent_as_conductor_sends_it(kafka, serve):
    podium, queue = serve(secure_url(kafka, "SCRAM-SHA-512")), kafka.new_queue("kafka")
    request = {
        "bootStrapServers": f"localhost:{kafka.sasl_port}",
        "value": {"text": "ж"},
        "key": "258",
        "keySerializer": "org.apache.kafka.common.serialization.IntegerSerializer",
        "headers": {"count": 2, "from": "shop"},
        "requestTimeoutMs": 100,
        "maxBlockMs": "500",
    }
    [sent] = podium.wait_for(podium.start(publishing(queue.name, **request)))["tasks"]
    [record] = kafka.records(queue, 1)
    assert (json.loads(record.value), record.key, sent["outputData"]) == ({"text": "ж"}, b"\0\0\1\2", {})
    expected = {"count": b"2", "from": b"shop", "podium-message-id": sent["taskId"].encode()}
    assert dict(record.headers).items() >= expected.items()


def test_the_servers_own_cluster_is_the_default_and_is_not_guarded(kafka, serve):
    podium, queue = serve(kafka.address, http_deny=["127.0.0.0/8"]), kafka.new_queue("kafka")
    podium.wait_for(run_id := podium.start(publishing(queue.name, value="text")))
    [record] = kafka.records(queue, 1)
    assert (record.key, record.value) == (run_id.encode(), b'"text"')

    refused = podium.start(publishing(queue.name, bootStrapServers=f"localhost:{kafka.port}"))
    assert "deny list" in podium.wait_for(refused, "FAILED")["reasonForIncompletion"]


def test_another_cluster_gets_neither_tls_nor_credentials(kafka, serve):
    # The open port would fail a client that began with either.
    podium, queue = serve(secure_url(kafka, "PLAIN")), kafka.new_queue("kafka")
    podium.wait_for(podium.start(publishing(queue.name, bootStrapServers=kafka.address)))
    assert kafka.read(queue, 1) == [b"1"]


def test_an_advertised_broker_is_guarded_too(kafka, serve):
    # The name is allowed, but the broker advertises its address.
    podium, queue = serve(secure_url(kafka, "PLAIN"), http_allow=["localhost"]), kafka.new_queue("kafka")
    run_id = podium.start(publishing(queue.name, bootStrapServers=f"localhost:{kafka.port}"))
    assert "127.0.0.1 is not on the allow list" in podium.wait_for(run_id, "FAILED")["reasonForIncompletion"]
    assert kafka.unacknowledged(queue) == 0


def test_a_missing_topic_can_be_retried_and_a_record_that_is_too_large_cannot(kafka, serve):
    podium, queue = serve(kafka.address), kafka.new_queue("kafka")
    requests = publishing("missing"), publishing(queue.name, value="x" * 2_000_000)
    missing, large = (podium.wait_for(podium.start(each), "FAILED")["tasks"][0] for each in requests)
    assert (missing["status"], large["status"]) == ("FAILED", "FAILED_WITH_TERMINAL_ERROR")
    assert "does not exist" in missing["reasonForIncompletion"] and "TooLarge" in large["reasonForIncompletion"]


def test_an_unreachable_cluster_makes_the_task_wait(serve, tmp_path):
    podium = serve(KafkaServer(tmp_path).address)
    run_id = podium.start(publishing("orders"))
    eventually(lambda: "Kafka at 127.0.0.1" in explanation(podium, run_id))
    assert podium.records(run_id) == ["send IN_PROGRESS"]


def test_the_task_completes_after_an_outage(kafka, serve, clock):
    podium, queue = serve(kafka.address), kafka.new_queue("kafka")
    podium.wait_for(podium.start(publishing(queue.name, key="k")))
    kafka.kill()
    run_id = podium.start(publishing(queue.name, key="k", value=2))
    eventually(lambda: "Kafka at 127.0.0.1" in explanation(podium, run_id), 60)
    kafka.start()
    eventually(lambda: clock.advance(5) or podium.records(run_id) == ["send COMPLETED"], 90)
    assert kafka.read(queue, 2) == [b"1", b"2"]


def test_a_response_from_another_cluster_is_limited(serve, tmp_path):
    podium = serve(KafkaServer(tmp_path).address)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        run_id = podium.start(publishing("orders", bootStrapServers=f"127.0.0.1:{listener.getsockname()[1]}"))
        with listener.accept()[0] as connection:
            connection.recv(1000)
            connection.sendall((2**20 + 1).to_bytes(4))
            assert "more than 1 MiB" in podium.wait_for(run_id, "FAILED")["reasonForIncompletion"]


def test_lint_finds_what_would_fail_the_task(serve, tmp_path):
    podium = serve(KafkaServer(tmp_path).address)

    def findings(inputs):
        definition = workflow(task("KAFKA_PUBLISH", "send", inputs))
        found = podium.call("POST", "/metadata/workflow/validate", definition).json()["findings"]
        return [each["path"].partition("inputParameters.")[2] for each in found if each["severity"] == "error"]

    assert findings({}) == findings({"kafka_request": [1]}) == ["kafka_request"]
    wrong = findings({"kafka_request": {"topic": "a b", "bootstrapServers": "127.0.0.1:1"}})
    assert sorted(wrong) == ["kafka_request.bootstrapServers", "kafka_request.topic", "kafka_request.value"]
    assert findings({"kafka_request": "${workflow.input.request}"}) == []
    assert findings({"kafka_request": {"topic": "${workflow.input.topic}", "value": False}}) == []
    template = {"kafka_request": {"topic": "orders", "value": 1}}
    podium.call("POST", "/metadata/taskdefs", [{"name": "send", "inputTemplate": template}])
    assert findings({}) == []


def test_without_the_url_the_task_goes_to_a_worker(serve):
    podium = serve("")
    run_id = podium.start(publishing("orders", bootStrapServers="127.0.0.1:9092"))
    podium.complete("KAFKA_PUBLISH")
    assert podium.status(run_id) == "COMPLETED"
