import shutil

from tests.integration.brokers.servers.base import BrokerServer, apt_install
from tests.support.waiting import eventually

PASSWORD = "s3cret-word"


class RedisServer(BrokerServer):
    name = "redis"
    schemes = {"redis": ["ordered"]}
    durable_schemes = ("redis",)
    starts_quickly = True
    options = ()

    @classmethod
    def is_installed(cls):
        return bool(shutil.which("redis-server"))

    @classmethod
    def install(cls):
        apt_install("redis-server")

    @property
    def settings(self):
        return {"redis_url": f"redis://:{PASSWORD}@127.0.0.1:{self.port}", "redis_lease_seconds": 2}

    def spawn(self):
        listening = ("--bind", "127.0.0.1", "--port", self.port, "--requirepass", PASSWORD)
        return self.run("redis-server", *listening, "--appendonly", "yes", "--save", "", *self.options)

    def client(self):
        import redis

        return redis.Redis("127.0.0.1", self.port, password=PASSWORD, retry=None)

    def is_ready(self):
        import redis

        try:
            with self.client() as client:
                return client.ping()
        except redis.ConnectionError:
            return False

    def publish(self, queue, bodies, key=None):
        with self.client() as client, client.pipeline(transaction=False) as pipeline:
            for body in bodies:
                pipeline.xadd(queue.name, {"body": body} | ({"key": key} if key else {}))
            pipeline.execute()

    def read(self, queue, count):
        with self.client() as client:
            eventually(lambda: client.xlen(queue.name) >= count)
            return [fields[b"body"] for _, fields in client.xrange(queue.name, count=count)]

    def unacknowledged(self, queue):
        with self.client() as client:
            groups = client.xinfo_groups(queue.name) if client.exists(queue.name) else []
            return groups[0]["pending"] + groups[0]["lag"] if groups else client.xlen(queue.name)


SERVER = RedisServer
