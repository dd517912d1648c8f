import json

import httpx

from bench.programs import free_port
from tests.integration.brokers.programs import GoServer
from tests.integration.brokers.servers.base import Queue
from tests.integration.brokers.servers.redis import PASSWORD, RedisServer
from tests.support.waiting import eventually

COMPONENT = "bus"
API_TOKEN, APP_TOKEN = "for-the-sidecar", "for-podium"


class DaprServer(GoServer):
    """The sidecar, with Redis streams as its pub/sub component."""

    name = "dapr"
    is_slow = True
    schemes = {"dapr": ["ordered"]}
    missing_destinations = {"dapr": "missing/orders"}

    def __init__(self, folder):
        super().__init__(folder)
        self.redis, self.app_port = RedisServer(folder), None

    @classmethod
    def is_installed(cls):
        return super().is_installed() and RedisServer.is_installed()

    @classmethod
    def install(cls):
        super().install()
        if not RedisServer.is_installed():
            RedisServer.install()

    @property
    def settings(self):
        return {"dapr_http_port": self.port, "dapr_api_token": API_TOKEN, "dapr_app_token": APP_TOKEN}

    @property
    def variables(self):
        return {"DAPR_HTTP_PORT": str(self.port), "DAPR_API_TOKEN": API_TOKEN, "APP_API_TOKEN": APP_TOKEN}

    def declare(self, kind, version, name, spec):
        """Add a resource, which the sidecar reads when it next starts."""
        resource = {"apiVersion": f"dapr.io/{version}", "kind": kind, "metadata": {"name": name}, "spec": spec}
        (self.folder / "resources").mkdir(exist_ok=True)
        (self.folder / "resources" / f"{name}.yaml").write_text(json.dumps(resource))

    def spawn(self):
        if not self.redis.process:
            self.redis.start()
        options = {"redisHost": f"127.0.0.1:{self.redis.port}", "redisPassword": PASSWORD, "concurrency": "1"}
        options |= {"processingTimeout": "2s", "redeliverInterval": "500ms"}
        metadata = [{"name": name, "value": value} for name, value in options.items()]
        self.declare(
            "Component", "v1alpha1", COMPONENT, {"type": "pubsub.redis", "version": "v1", "metadata": metadata}
        )
        arguments = (self.folder / "resources", self.port, free_port(), self.app_port or "")
        return self.run(self.program(), *arguments, **self.variables, DAPR_HOST_IP="127.0.0.1")

    def call(self, method, path, headers=(), **options):
        headers = {"dapr-api-token": API_TOKEN, **dict(headers)}
        return httpx.request(method, f"http://127.0.0.1:{self.port}/v1.0/{path}", headers=headers, **options)

    def is_ready(self):
        return super().is_ready() and self.call("GET", "healthz").is_success

    def restart(self, podium):
        """Start the sidecar again as that of `podium`, whose topics it then reads."""
        super().kill()
        self.app_port = podium.http.base_url.port
        self.start()

    def kill(self):
        super().kill()
        self.redis.kill()
        self.app_port = None

    def new_queue(self, scheme, is_ordered=True):
        address = f"dapr:{COMPONENT}/{super().new_queue(scheme).name}"
        return Queue(address, address)

    def publish(self, queue, bodies, key=None):
        for body in bodies:
            try:
                json.loads(body)
                kind = "application/json"
            except ValueError:
                kind = "application/octet-stream"
            self.call("POST", f"publish/{queue.name}", {"Content-Type": kind}, content=body).raise_for_status()

    def stored(self, queue, count):
        """Return the messages as they are in Redis."""
        with self.redis.client() as client:
            eventually(lambda: client.xlen(topic_of(queue)) >= count)
            return [json.loads(fields[b"data"]) for _, fields in client.xrange(topic_of(queue), count=count)]

    def read(self, queue, count):
        return [json.dumps(event["data"]).encode() for event in self.stored(queue, count)]

    def unacknowledged(self, queue):
        return self.redis.unacknowledged(Queue(*[f"redis:{topic_of(queue)}"] * 2))

    def wait_for_listener(self, podium, queue):
        subscribed = [each["topic"] for each in self.call("GET", "metadata").json().get("subscriptions", ())]
        if self.app_port != podium.http.base_url.port or topic_of(queue) not in subscribed:
            self.restart(podium)


def topic_of(queue):
    return queue.name.partition("/")[2]


SERVER = DaprServer
