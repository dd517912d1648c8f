import asyncio
import json
import shlex
import shutil
import subprocess
import uuid
from pathlib import Path

from bench.programs import free_port
from tests.integration.brokers.servers.base import BrokerServer, Queue, apt_install
from tests.integration.store.certificates import Authority
from tests.support.waiting import eventually

PASSWORD = "s3cret/w@rd"
QUOTED_PASSWORD = "s3cret%2Fw%40rd"
# Debian's wrappers in /usr/sbin switch to the service's user.
_BIN = Path(shutil.which("rabbitmq-server", path="/usr/lib/rabbitmq/bin") or shutil.which("rabbitmq-server") or "")
_EVERYTHING = {"configure": ".*", "write": ".*", "read": ".*"}
_DEFINITIONS = {
    "vhosts": [{"name": "/"}, {"name": "shop/eu"}],
    "users": [{"name": name, "password": PASSWORD, "tags": ""} for name in ("podium", "reader", "client")],
    "permissions": [
        {"user": "podium", "vhost": "/", **_EVERYTHING},
        {"user": "podium", "vhost": "shop/eu", **_EVERYTHING},
        {"user": "client", "vhost": "/", **_EVERYTHING},
        {"user": "reader", "vhost": "/", "configure": "^$", "write": "^$", "read": ".*"},
    ],
}


class RabbitServer(BrokerServer):
    """It also listens on `tls_port`, as localhost, for clients with a certificate."""

    name = "rabbitmq"
    schemes = {"amqp_queue": ["ordered"], "amqp_exchange": ["ordered"]}
    durable_schemes = ("amqp_queue",)
    missing_destinations = {"amqp_exchange": "unbound"}

    def __init__(self, folder):
        super().__init__(folder)
        self.tls_port, self._epmd_port, self._node_port = free_port(), free_port(), free_port()
        self.url = f"amqp://podium:{QUOTED_PASSWORD}@127.0.0.1:{self.port}/"

    @classmethod
    def is_installed(cls):
        return _BIN.is_file()

    @classmethod
    def install(cls):
        apt_install("rabbitmq-server")

    @property
    def settings(self):
        return {"amqp_url": self.url}

    @property
    def _erlang_variables(self):
        return {
            "HOME": str(self.folder),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(self._epmd_port),
            # Erlang's schedulers otherwise spin while they wait.
            "ERL_AFLAGS": "-kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none",
            # Each scheduler makes the start cost more.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1:1",
            "RABBITMQ_NODENAME": "podium@localhost",
            "RABBITMQ_DIST_PORT": str(self._node_port),
            "RABBITMQ_CONF_ENV_FILE": str(self.folder / "none"),
            "RABBITMQ_CONFIG_FILE": str(self.folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.folder / "data"),
            "RABBITMQ_LOG_BASE": str(self.folder),
            "RABBITMQ_LOGS": "-",
        }

    def spawn(self):
        if not (self.folder / "rabbitmq.conf").exists():
            self._configure()
        # Left to itself, Erlang would start epmd as a daemon that outlives the server.
        return self.run("sh", "-c", f"epmd & exec {shlex.quote(str(_BIN))}", **self._erlang_variables)

    def kill(self):
        super().kill()
        # The process is only a script. Erlang's port closes a little later, and would pass for the next server's.
        eventually(lambda: not self.is_ready())

    def _configure(self):
        authority = Authority(self.folder, "authority")
        authority.sign("localhost")
        authority.sign("client")
        (self.folder / "plugins").write_text("[rabbitmq_auth_mechanism_ssl].")
        (self.folder / "definitions.json").write_text(json.dumps(_DEFINITIONS))
        (self.folder / "rabbitmq.conf").write_text(f"""\
listeners.tcp.1 = 127.0.0.1:{self.port}
listeners.ssl.1 = 127.0.0.1:{self.tls_port}
ssl_options.cacertfile = {self.folder}/authority.crt
ssl_options.certfile = {self.folder}/localhost.crt
ssl_options.keyfile = {self.folder}/localhost.key
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = true
ssl_cert_login_from = common_name
auth_mechanisms.1 = PLAIN
auth_mechanisms.2 = EXTERNAL
load_definitions = {self.folder}/definitions.json
""")

    def control(self, *arguments):
        program = self.run(_BIN.with_name("rabbitmqctl"), *arguments, **self._erlang_variables)
        program.communicate()
        if program.returncode:
            raise subprocess.CalledProcessError(program.returncode, arguments)

    def on_channel(self, use, url=None):
        """Return the result of `use`, an async function that takes an aio-pika channel."""
        import aio_pika

        async def run():
            async with await aio_pika.connect(url or self.url) as connection:
                return await use(await connection.channel(on_return_raises=True))

        return asyncio.run(run())

    def new_queue(self, scheme, is_ordered=True, **arguments):
        name = f"q{uuid.uuid4().hex[:12]}"

        async def declare(channel):
            queue = await channel.declare_queue(name, durable=True, arguments=arguments)
            if scheme == "amqp_exchange":
                await queue.bind(await channel.declare_exchange(name, "topic", durable=True), "a.b")

        self.on_channel(declare)
        if scheme == "amqp_queue":
            return Queue(f"{scheme}:{name}", f"{scheme}:{name}")
        return Queue(f"{scheme}:{name}?routingKey=a.b", f"{scheme}:{name}?routingKey=a.*&bindQueueName={name}")

    def publish(self, queue, bodies, key=None, **properties):
        from pamqp import body, commands, header

        async def publish(channel):
            # aio-pika would give each message an id, so write the frames.
            from aiormq.abc import ChannelFrame

            raw = await channel.get_underlay_channel()
            fields = commands.Basic.Properties(delivery_mode=2, **properties)
            confirmations = []
            for each in bodies:
                frames = [
                    commands.Basic.Publish(routing_key=name_of(queue)),
                    header.ContentHeader(0, len(each), fields),
                ]
                size = raw.max_content_size
                frames += [body.ContentBody(each[start : start + size]) for start in range(0, len(each), size)]
                raw.delivery_tag += 1
                confirmations.append(raw.confirmations.setdefault(raw.delivery_tag, raw.create_future()))
                await raw.write_queue.put(ChannelFrame.marshall(raw.number, frames))
            await asyncio.gather(*confirmations)

        self.on_channel(publish)

    def read_messages(self, queue, count, url=None):
        async def read(channel):
            arrived = asyncio.Queue()
            await (await channel.get_queue(name_of(queue))).consume(arrived.put)
            return [await asyncio.wait_for(arrived.get(), 30) for _ in range(count)]

        return self.on_channel(read, url)

    def read(self, queue, count):
        return [each.body for each in self.read_messages(queue, count)]

    def state(self, queue):
        """Return the queue's `message_count` and `consumer_count`."""
        return self.on_channel(lambda channel: channel.get_queue(name_of(queue))).declaration_result


def name_of(queue):
    return queue.name.partition("?")[0]


SERVER = RabbitServer
