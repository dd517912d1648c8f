"""What is particular to Dapr: first with the test in the sidecar's place, and then with the real sidecar."""

import base64
import json

import pytest

from bench.programs import free_port
from podium_engine.brokers.dapr import BROKER, delivery_of
from podium_engine.features.messaging.inbound.dispatch import Dispatcher
from podium_engine.model.errors import Invalid, Unavailable
from tests.integration.brokers.servers.dapr import APP_TOKEN, COMPONENT, DaprServer, topic_of
from tests.support.definitions import event, wait, workflow
from tests.support.sqs import reply_body
from tests.support.waiting import eventually

AS_SIDECAR = {"dapr-api-token": APP_TOKEN}
WITH_AUTH = {"auth_enabled": True}


def cloud_event(id="1", source="shop", **fields):
    return json.dumps({"specversion": "1.0", "id": id, "source": source, **fields}).encode()


def push(server, destination, body, headers=AS_SIDECAR):
    headers = {"Content-Type": "application/cloudevents+json", **headers}
    return server.http.post(f"/podium/dapr/{destination}", content=body, headers=headers)


def subscribe(server, headers=AS_SIDECAR):
    return server.http.get(server.http.base_url.join("/dapr/subscribe"), headers=headers)


def listen(server, address):
    server.register(workflow(wait("w")))
    start = {"action": "start_workflow", "start_workflow": {"name": "flow", "input": {"n": "${n}"}}}
    server.call("POST", "/event", {"name": "h", "event": address, "active": True, "actions": [start]})


def started(server, count):
    assert server.outcomes(count, outcome="APPLIED") == ["APPLIED"] * count
    entries = server.get("/podium/messages", outcome="APPLIED")["results"]
    return [server.run(each["workflowId"])["input"]["n"] for each in reversed(entries)]


@pytest.fixture
def start(embed, tmp_path):
    """Start a server whose sidecar is down, unless the settings name one."""
    defaults = {"dapr_http_port": free_port(), "dapr_app_token": APP_TOKEN}
    return lambda **settings: embed(f"sqlite:///{tmp_path}/podium.db", **defaults | settings)


@pytest.fixture
def dapr(broker_servers):
    yield (server := broker_servers(DaprServer))
    server.kill()


@pytest.mark.parametrize(
    ("sent", "body"),
    [
        (cloud_event(data={"n": 2**70}), '{"n": 1180591620717411303424}'),
        (cloud_event(data='{"n":1}', datacontenttype="text/plain"), '{"n":1}'),
        (cloud_event(data_base64=base64.b64encode("ж".encode()).decode()), "ж"),
        (cloud_event(), "null"),
        (b'{"id": 7, "data": 1}', '{"id": 7, "data": 1}'),
        (b"[1]", "[1]"),
        (b"plain", "plain"),
    ],
)
def test_a_cloud_event_is_unwrapped_and_anything_else_is_left_whole(sent, body):
    delivery = delivery_of(sent)
    assert (delivery.body, delivery.problem) == (body, None)
    assert (delivery.id == delivery_of(sent).id) == (b"specversion" in sent)


@pytest.mark.parametrize("sent", [cloud_event(data_base64="/w=="), cloud_event(data_base64="?"), b'{"a": "\xff"}'])
def test_bytes_that_are_not_text_are_a_problem(sent):
    assert delivery_of(sent).problem


def test_a_bulk_envelope_is_not_taken_for_a_message():
    with pytest.raises(Invalid, match="bulkSubscribe"):
        delivery_of(json.dumps({"pubsubname": "bus", "topic": "t", "entries": [{"event": {}}]}).encode())


@pytest.mark.parametrize(
    "destination", ["bus", "bus/", "/t", "../shutdown", "bus/../../shutdown", "bus/t?a=1", "b/t/."]
)
def test_an_address_cannot_lead_to_another_api_of_the_sidecar(destination):
    assert BROKER.sink_problem(destination) and not BROKER.sink_problem("bus/orders.v1/eu")


def test_the_sidecar_is_told_the_topics_and_its_messages_are_applied_once(start, monkeypatch):
    server = start(completed_sources=["dapr:bus/done"], dapr_raw_topics=["bus/orders/é"])
    listen(server, "dapr:bus/orders/é")
    done, orders = subscribe(server).json()
    assert (done["pubsubname"], done["topic"], done["route"]) == ("bus", "done", "/api/podium/dapr/bus/done")
    assert (orders["topic"], orders["metadata"]) == ("orders/é", {"rawPayload": "true"})

    for source, n in (("shop", 1), ("shop", 1), ("other", 2)):
        response = server.http.post(
            server.http.base_url.join(orders["route"]),
            content=cloud_event("1", source, data={"n": n}),
            headers=AS_SIDECAR,
        )
        assert response.json() == {"status": "SUCCESS"}
    assert server.outcomes(3, messageId="1") == ["APPLIED", "DUPLICATE", "APPLIED"]
    assert started(server, 2) == [1, 2]

    run_id = server.start("flow")
    reply = cloud_event(data=reply_body(run_id, "w"))
    assert push(server, "bus/unheard", reply).json() == {"status": "RETRY"}

    async def fail(*_):
        raise Unavailable("The database is down.")

    with monkeypatch.context() as outage:
        outage.setattr(Dispatcher, "load_secrets", fail)
        assert push(server, "bus/done", reply).json() == {"status": "RETRY"}
    assert push(server, "bus/done", reply).json() == {"status": "SUCCESS"}
    assert server.run(run_id)["status"] == "COMPLETED"
    assert "cannot tell whether" in server.get("/podium/handlers/h")["sourceProblem"]


@pytest.mark.parametrize(
    ("settings", "refused", "cause"),
    [
        (WITH_AUTH | {"dapr_app_token": ""}, [{}, {"dapr-api-token": ""}], "APP_API_TOKEN"),
        (
            WITH_AUTH,
            [{}, {"dapr-api-token": "wrong"}, AS_SIDECAR | {"dapr-caller-app-id": "shop"}],
            "Only Dapr's sidecar",
        ),
        ({}, [{}], "Only Dapr's sidecar"),
    ],
)
def test_only_the_sidecar_may_call(start, settings, refused, cause):
    server = start(completed_sources=["dapr:bus/done"], **settings)
    for headers in refused:
        for response in (push(server, "bus/done", b"{}", headers), subscribe(server, headers)):
            assert response.status_code == 403 and cause in response.text
    assert push(server, "bus/done", b"{}").is_success == ("dapr_app_token" not in settings)


def test_a_handler_added_after_the_sidecar_started_says_what_to_do(start, dapr):
    server, queue = start(**dapr.settings), dapr.new_queue("dapr")
    dapr.restart(server)
    listen(server, queue.source)
    dapr.publish(queue, [b'{"n": 1}'])
    problem = server.get("/podium/handlers/h")["sourceProblem"]
    assert "Restart the sidecar" in problem and f"/api/podium/dapr/{queue.name}" in problem
    reasons = server.get(f"/podium/workflows/{server.start('flow')}/explain")["reasons"]
    assert [problem in each["message"] for each in reasons if each["kind"] == "NOT_SUBSCRIBED"] == [True]

    dapr.restart(server)
    assert started(server, 1) == [1]
    eventually(lambda: "sourceProblem" not in server.get("/podium/handlers")[0])


def test_a_declared_subscription_keeps_its_messages_until_there_is_a_handler(start, dapr):
    server, queue = start(**dapr.settings), dapr.new_queue("dapr")
    routes = {"default": f"/api/podium/dapr/{queue.name}"}
    dapr.declare("Subscription", "v2alpha1", "s", {"pubsubname": COMPONENT, "topic": topic_of(queue), "routes": routes})
    dapr.restart(server)
    (dapr.folder / "resources" / "s.yaml").unlink()
    dapr.publish(queue, [b'{"n": 1}'])
    eventually(lambda: "RETRY" in dapr.process.log.read_text())
    listen(server, queue.source)
    assert started(server, 1) == [1]


def test_raw_topics_have_no_envelope_in_either_direction(start, dapr):
    queue = dapr.new_queue("dapr")
    server = start(**dapr.settings, dapr_raw_topics=[queue.name])
    listen(server, queue.source)
    dapr.restart(server)
    server.wait_for(server.start(workflow(event("send", queue.sink, {"n": 1}), name="sender")))
    assert dapr.stored(queue, 1)[0]["n"] == 1
    assert started(server, 1) == [1]


def test_a_message_over_the_sidecars_own_limit_fails_at_once(start, dapr):
    server = start(**dapr.settings, dapr_max_bytes=8_000_000)
    run_id = server.start(workflow(event("send", dapr.new_queue("dapr").sink, {"text": "x" * 5_000_000})))
    assert "too large" in server.wait_for(run_id, "send FAILED")["tasks"][0]["reasonForIncompletion"]
