import asyncio
import logging

from bench.programs import free_port
from tests.integration.brokers.maven import JavaServer
from tests.integration.store.certificates import Authority
from tests.support.waiting import eventually

USER, PASSWORD = "podium", "p@ss/w0rd"
PARTITION_COUNT = 3

_SECURITY = "org.apache.kafka.common.security"


class KafkaServer(JavaServer):
    """One node. `port` is open to all, `mutual_port` needs a client's certificate, and `sasl_port` a password."""

    name = "kafka"
    is_slow = True
    schemes = {"kafka": ["ordered"]}
    durable_schemes = ("kafka",)
    missing_destinations = {"kafka": "missing"}
    artifacts = ("org.apache.kafka:kafka_2.13:4.4.0", "org.slf4j:slf4j-simple:1.7.36")
    creates_topics = False

    def __init__(self, folder):
        super().__init__(folder)
        self.mutual_port, self.sasl_port, self._controller_port = free_port(), free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"

    @property
    def settings(self):
        return {"kafka_url": self.address, "kafka_session_seconds": 3}

    def spawn(self):
        options = ("-Xmx400m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
        path = self.folder / "server.properties"
        if not path.exists():
            self.write_properties(path.name, self._properties())
            users = (f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512))
            formatting = self.java(
                *options, "kafka.tools.StorageTool", "format", "-t", "A" * 21 + "Q", "-c", path, *users
            )
            formatting.communicate()
            assert formatting.returncode == 0, formatting.log.read_text()
        return self.java(*options, "kafka.Kafka", path)

    def _properties(self):
        authority = Authority(self.folder, "authority")
        authority.sign("localhost")
        authority.sign("client", password=b"key-word")
        store = self.folder / "store.pem"
        store.write_text("".join((self.folder / f"localhost.{kind}").read_text() for kind in ("key", "crt")))
        secure = {"MUTUAL": self.mutual_port, "SASL": self.sasl_port}
        ports = {"OPEN": self.port, "CONTROLLER": self._controller_port, **secure}
        scram = f"{_SECURITY}.scram.ScramLoginModule required;"
        return {
            "node.id": 1,
            "process.roles": "broker,controller",
            "log.dirs": self.folder / "data",
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
            "advertised.listeners": ",".join(
                f"{name}://{'localhost' if name in secure else '127.0.0.1'}:{port}" for name, port in ports.items()
            ),
            "listener.security.protocol.map": "OPEN:PLAINTEXT,CONTROLLER:PLAINTEXT,MUTUAL:SSL,SASL:SASL_SSL",
            "inter.broker.listener.name": "OPEN",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@127.0.0.1:{self._controller_port}",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": store,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.folder / "authority.crt",
            "listener.name.mutual.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.sasl.plain.sasl.jaas.config": (
                f'{_SECURITY}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
            ),
            "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
            "auto.create.topics.enable": self.creates_topics,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 2**21,
            # After a kill, the controller refuses the new process until the old one's session has expired.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
        }

    def admin(self, call):
        """Return the result of `await call(client)`."""
        from aiokafka.admin import AIOKafkaAdminClient

        async def run():
            client = AIOKafkaAdminClient(bootstrap_servers=self.address, request_timeout_ms=10_000)
            try:
                await client.start()
                return await call(client)
            finally:
                await client.close()

        return asyncio.run(run())

    def is_ready(self):
        from aiokafka.errors import KafkaError

        logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
        try:
            return super().is_ready() and self.admin(lambda client: client.describe_cluster())["brokers"]
        except KafkaError:
            return False

    def new_queue(self, scheme, is_ordered=True):
        queue = super().new_queue(scheme)
        self.create(queue)
        return queue

    def create(self, queue):
        from aiokafka.admin import NewTopic

        self.admin(lambda client: client.create_topics([NewTopic(queue.name, PARTITION_COUNT, 1)]))
        eventually(lambda: queue.name in self.admin(lambda client: client.list_topics()))

    def delete(self, queue):
        self.admin(lambda client: client.delete_topics([queue.name]))
        eventually(lambda: queue.name not in self.admin(lambda client: client.list_topics()))

    def produce(self, call, **options):
        """Return the result of `await call(producer)`."""
        from aiokafka import AIOKafkaProducer

        async def run():
            async with AIOKafkaProducer(bootstrap_servers=self.address, enable_idempotence=True, **options) as producer:
                return await call(producer)

        return asyncio.run(run())

    def publish(self, queue, bodies, key=None, **fields):
        async def send(producer):
            key_bytes = key.encode() if isinstance(key, str) else key
            await asyncio.gather(*[await producer.send(queue.name, body, key_bytes, **fields) for body in bodies])

        self.produce(send)

    def records(self, queue, count):
        from aiokafka import AIOKafkaConsumer

        async def run():
            consumer = AIOKafkaConsumer(
                queue.name, bootstrap_servers=self.address, auto_offset_reset="earliest", fetch_max_wait_ms=50
            )
            async with asyncio.timeout(60), consumer:
                return [await consumer.getone() for _ in range(count)]

        return asyncio.run(run())

    def read(self, queue, count):
        return [each.value for each in self.records(queue, count)]

    def committed(self, queue):
        """Return the offset that Podium has committed for each partition that has one."""
        offsets = self.admin(lambda client: client.list_consumer_group_offsets(f"podium.{queue.name}"))
        return {partition.partition: each.offset for partition, each in offsets.items()}

    def member_count(self, queue):
        """Return the size of Podium's group, or None while it is being rebalanced."""
        [response] = self.admin(lambda client: client.describe_consumer_groups([f"podium.{queue.name}"]))
        [(_, _, state, _, _, members, *_)] = response.groups
        return None if "Rebalance" in state else len(members)

    def unacknowledged(self, queue):
        from aiokafka import AIOKafkaConsumer, TopicPartition

        async def total():
            async with AIOKafkaConsumer(bootstrap_servers=self.address) as consumer:
                ends = await consumer.end_offsets([TopicPartition(queue.name, n) for n in range(PARTITION_COUNT)])
                return sum(ends.values())

        return asyncio.run(total()) - sum(self.committed(queue).values())


class CreatingKafkaServer(KafkaServer):
    creates_topics = True


SERVER = KafkaServer
