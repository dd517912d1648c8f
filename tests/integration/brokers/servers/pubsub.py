import contextlib
import functools
import uuid

from tests.integration.brokers.programs import GoServer
from tests.integration.brokers.servers.base import Queue
from tests.support.waiting import eventually

PROJECT = "test-project"


class PubSubServer(GoServer):
    name = "pubsub"
    is_slow = True
    schemes = {"pubsub": ["ordered"]}
    missing_destinations = {"pubsub": "missing"}

    @property
    def settings(self):
        return {"pubsub_emulator_host": f"127.0.0.1:{self.port}", "google_cloud_project": PROJECT}

    @property
    def variables(self):
        return {name.upper(): value for name, value in self.settings.items()}

    def spawn(self):
        return self.run(self.program(), f"127.0.0.1:{self.port}")

    @contextlib.contextmanager
    def client(self, kind):
        import grpc
        from google import pubsub_v1

        client = getattr(pubsub_v1, f"{kind}Client")
        options = [("grpc.max_receive_message_length", -1), ("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(f"127.0.0.1:{self.port}", options) as channel:
            yield client(transport=client.get_transport_class("grpc")(channel=channel))

    def new_queue(self, scheme, is_ordered=True, name=None):
        name = name or f"q{uuid.uuid4().hex[:12]}"
        queue = Queue(f"pubsub:{name}", f"pubsub:{name}-reader")
        with self.client("Publisher") as publisher, self.client("Subscriber") as subscriber:
            publisher.create_topic(name=topic_of(queue))
            options = {"topic": topic_of(queue), "enable_message_ordering": is_ordered, "ack_deadline_seconds": 10}
            subscriber.create_subscription({"name": subscription_of(queue), **options})
        return queue

    def publish(self, queue, bodies, key=None):
        with self.client("Publisher") as publisher:
            messages = [{"data": body, "ordering_key": key or ""} for body in bodies]
            return list(publisher.publish(topic=topic_of(queue), messages=messages).message_ids)

    def read(self, queue, count):
        return [message.data for message in self.messages(queue, count)]

    def messages(self, queue, count):
        found, subscription = [], subscription_of(queue)
        with self.client("Subscriber") as subscriber:
            pull = functools.partial(subscriber.pull, subscription=subscription, max_messages=count)
            while len(found) < count:
                batch = eventually(lambda: pull().received_messages)
                subscriber.acknowledge(subscription=subscription, ack_ids=[each.ack_id for each in batch])
                found += [each.message for each in batch]
        return found


def topic_of(queue):
    return f"projects/{PROJECT}/topics/{queue.name}"


def subscription_of(queue):
    return f"projects/{PROJECT}/subscriptions/{queue.name}-reader"


SERVER = PubSubServer
