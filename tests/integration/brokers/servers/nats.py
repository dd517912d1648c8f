import asyncio
import json
import os
import shutil
import urllib.request
import uuid

from bench.programs import free_port
from tests.integration.brokers.servers.base import BrokerServer, Queue, apt_install
from tests.support.waiting import eventually

PASSWORD = "s3cret/w@rd"
QUOTED_PASSWORD = "s3cret%2Fw%40rd"
_PROGRAM = shutil.which("nats-server", path=f"{os.environ.get('PATH')}:/usr/sbin")


class NatsServer(BrokerServer):
    name = "nats"
    schemes = {"nats": ["ordered"], "jsm": ["ordered"]}
    durable_schemes = ("jsm",)
    starts_quickly = True

    def __init__(self, folder, configuration=None):
        super().__init__(folder)
        self._monitor_port = free_port()
        self.url = f"nats://podium:{QUOTED_PASSWORD}@127.0.0.1:{self.port}"
        self._configuration = configuration or (
            f'jetstream {{store_dir: "{folder}"}}\nauthorization {{user: podium, password: "{PASSWORD}"}}'
        )

    @classmethod
    def is_installed(cls):
        return bool(_PROGRAM)

    @classmethod
    def install(cls):
        apt_install("nats-server")

    @property
    def settings(self):
        return {"nats_url": self.url, "jsm_ack_wait_seconds": 2}

    def spawn(self):
        file = self.folder / f"{self.port}.conf"
        file.write_text(f"listen: 127.0.0.1:{self.port}\nhttp: 127.0.0.1:{self._monitor_port}\n{self._configuration}")
        return self.run(_PROGRAM, "--config", file)

    def on_client(self, use):
        """Return the result of `use`, an async function that takes a client."""
        import nats

        async def run():
            client = await nats.connect(
                f"127.0.0.1:{self.port}",
                user="podium",
                password=PASSWORD,
                allow_reconnect=False,
                max_reconnect_attempts=1,
            )
            try:
                return await use(client)
            finally:
                await client.close()

        return asyncio.run(run())

    def on_jetstream(self, use):
        return self.on_client(lambda client: use(client.jetstream(timeout=30)))

    def new_queue(self, scheme, is_ordered=True):
        """A plain subject gets a stream too, which only records its messages for `read`."""
        name = f"q{uuid.uuid4().hex[:12]}"
        self.on_jetstream(lambda jetstream: jetstream.add_stream(name=name, subjects=[name]))
        return Queue(f"{scheme}:{name}", f"{scheme}:{name}")

    def publish(self, queue, bodies, key=None):
        async def publish(jetstream):
            await jetstream.account_info()
            for start in range(0, len(bodies), 500):
                await asyncio.gather(*(jetstream.publish(queue.name, each) for each in bodies[start : start + 500]))

        bodies = list(bodies)
        self.on_jetstream(publish)

    def read(self, queue, count):
        async def read(jetstream):
            subscription = await jetstream.subscribe(queue.name, ordered_consumer=True)
            return [(await subscription.next_msg(30)).data for _ in range(count)]

        return self.on_jetstream(read)

    def unacknowledged(self, queue):
        async def count(jetstream):
            stream = await jetstream.find_stream_name_by_subject(queue.name)
            if own := [each for each in await jetstream.consumers_info(stream) if each.config.durable_name]:
                return sum(each.num_pending + each.num_ack_pending for each in own)
            return (await jetstream.stream_info(stream)).state.messages

        return self.on_jetstream(count) if queue.source.startswith("jsm:") else None

    def listener_count(self, subject):
        with urllib.request.urlopen(f"http://127.0.0.1:{self._monitor_port}/connz?subs=1") as response:
            return sum(subject in each.get("subscriptions_list", ()) for each in json.load(response)["connections"])

    def wait_for_listener(self, podium, queue):
        if queue.source.startswith("nats:"):
            eventually(lambda: self.listener_count(queue.name))


SERVER = NatsServer
