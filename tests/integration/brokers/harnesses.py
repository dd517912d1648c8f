"""For each broker, what the contract tests need: a local service, a destination, and a way to read what arrived.

`HARNESSES` must have an entry for every registered broker. A module in `servers` adds those of its schemes.
"""

import contextlib
import functools
import json
from collections.abc import Callable
from dataclasses import dataclass, field

from bench.programs import free_port
from podium_engine.net.brokers import WebhookTarget
from podium_engine.net.signatures import new_secret
from tests.integration.brokers.servers import SERVERS
from tests.support.waiting import eventually
from tests.support.web_stub import WebStub


@dataclass
class Harness:
    destination: str
    # Waits for this many messages at the destination, and returns their JSON. It must not use the broker's module.
    arrived: Callable[[int], list]
    # Makes the service unreachable. It is called before the broker is opened.
    disconnect: Callable[[], object]
    # A destination that does not exist, or None if the broker creates any destination.
    missing_destination: str | None = None
    settings: dict = field(default_factory=dict)
    webhooks: dict = field(default_factory=dict)
    # Where the messages for `destination` are received, if that has another name.
    source: str | None = None


def _closed_url():
    return f"http://127.0.0.1:{free_port()}"


def _on_aws(request, destination, queue, unwrap=lambda body: body, **settings):
    aws, monkeypatch = request.getfixturevalue("aws"), request.getfixturevalue("monkeypatch")
    return Harness(
        destination,
        arrived=lambda count: [unwrap(json.loads(aws.receive(queue)["Body"])) for _ in range(count)],
        disconnect=lambda: monkeypatch.setenv("AWS_ENDPOINT_URL", _closed_url()),
        missing_destination=f"{aws.prefix}missing",
        settings={"sqs_enabled": True, **settings},
    )


def _queue(aws, is_ordered):
    name = "out.fifo" if is_ordered else "out"
    aws.url(name, **({"FifoQueue": "true"} if is_ordered else {}))
    return name


@contextlib.contextmanager
def sqs(request, is_ordered):
    aws = request.getfixturevalue("aws")
    queue = _queue(aws, is_ordered)
    yield _on_aws(request, aws.prefix + queue, queue, sqs_visibility_seconds=2, sqs_create_queues=False)


@contextlib.contextmanager
def sns(request, is_ordered):
    aws = request.getfixturevalue("aws")
    client, queue = aws.client("sns"), _queue(aws, is_ordered)
    topic = client.create_topic(Name=aws.prefix + queue, Attributes={"FifoTopic": "true"} if is_ordered else {})
    client.subscribe(
        TopicArn=topic["TopicArn"], Protocol="sqs", Endpoint=aws.arn(queue), Attributes={"RawMessageDelivery": "true"}
    )
    yield _on_aws(request, aws.prefix + queue, queue)


@contextlib.contextmanager
def eventbridge(request, is_ordered):
    aws = request.getfixturevalue("aws")
    client, bus = aws.client("events"), f"{aws.prefix}bus"
    client.create_event_bus(Name=bus)
    client.put_rule(Name="all", EventBusName=bus, EventPattern=json.dumps({"source": ["podium"]}))
    client.put_targets(Rule="all", EventBusName=bus, Targets=[{"Id": "queue", "Arn": aws.arn("out")}])
    yield _on_aws(request, bus, "out", unwrap=lambda event: event["detail"])


@contextlib.contextmanager
def webhook(request, is_ordered):
    with WebStub() as stub:
        webhooks = {"out": WebhookTarget(stub.url, new_secret(), now=1_900_000_000_000)}

        def arrived(count):
            eventually(lambda: len(stub.requests) >= count)
            return [json.loads(each.body) for each in stub.requests]

        def disconnect():
            webhooks["out"] = webhooks["out"]._replace(url=_closed_url())

        yield Harness("out", arrived, disconnect, missing_destination="missing", webhooks=webhooks)


@contextlib.contextmanager
def folder(request, is_ordered):
    root = request.getfixturevalue("tmp_path") / "queues"
    root.mkdir()
    yield Harness(
        "out",
        arrived=lambda count: [json.loads(file.read_bytes()) for file in sorted(root.glob("out.queue/*"))],
        disconnect=root.rmdir,
        settings={"folder_path": str(root), "folder_lease_seconds": 1},
    )


@contextlib.contextmanager
def _on_server(kind, scheme, request, is_ordered):
    server, monkeypatch = request.getfixturevalue("broker_servers")(kind), request.getfixturevalue("monkeypatch")
    queue, settings = server.new_queue(scheme, is_ordered), {}

    def connect(to):
        settings.update(to.settings)
        for name, value in to.environment.items():
            monkeypatch.setenv(name, value)

    connect(server)
    yield Harness(
        queue.name,
        arrived=lambda count: [json.loads(body) for body in server.read(queue, count)],
        disconnect=lambda: connect(kind(request.getfixturevalue("tmp_path"))),
        missing_destination=server.missing_destinations.get(scheme),
        settings=settings,
        source=queue.source.partition(":")[2],
    )


# For each scheme, its harness and the kinds of destination that it has.
HARNESSES = {
    "sqs": (sqs, ["unordered", "ordered"]),
    "sns": (sns, ["unordered", "ordered"]),
    "eventbridge": (eventbridge, ["unordered"]),
    "webhook": (webhook, ["unordered"]),
    "folder": (folder, ["ordered"]),
    **{
        scheme: (functools.partial(_on_server, server, scheme), kinds)
        for server in SERVERS
        for scheme, kinds in server.schemes.items()
    },
}
