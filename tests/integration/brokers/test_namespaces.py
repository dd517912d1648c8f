import pytest

from tests.integration.brokers.listening import history, listen, numbered
from tests.integration.brokers.servers.kafka import KafkaServer
from tests.integration.brokers.servers.nats import NatsServer
from tests.integration.brokers.servers.pulsar import PulsarServer
from tests.integration.brokers.servers.redis import RedisServer
from tests.support.namespaces import create_namespace


@pytest.mark.parametrize(
    ("kind", "scheme"), [(RedisServer, "redis"), (NatsServer, "jsm"), (KafkaServer, "kafka"), (PulsarServer, "pulsar")]
)
def test_two_namespaces_that_read_one_topic_each_get_every_message(broker_servers, embed, tmp_path, kind, scheme):
    broker = broker_servers(kind)
    queue = broker.new_queue(scheme)
    server = embed(f"sqlite:///{tmp_path}/podium.db", **broker.settings)
    with create_namespace(server, "team", brokers={"read": [queue.source]}) as team:
        for client in (server, team):
            listen(client, queue.source)
        broker.publish(queue, numbered(1, 2))
        for client in (server, team):
            assert [given["n"] for _, given in history(client, 2)] == [1, 2]
