import base64
import contextlib
import hmac
import json
import os

import httpx

from bench.programs import free_port
from tests.integration.brokers.maven import JavaServer
from tests.integration.store.certificates import Authority
from tests.support.waiting import eventually

_KEY = b"k" * 32
_AUTHENTICATION = "org.apache.pulsar.broker.authentication.AuthenticationProvider"


def token_for(role, key=_KEY):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    signed = b".".join(encoded(json.dumps(each).encode()) for each in ({"alg": "HS256"}, {"sub": role}))
    return (signed + b"." + encoded(hmac.digest(key, signed, "sha256"))).decode()


TOKEN = token_for("admin")


class PulsarServer(JavaServer):
    """The standalone server. It takes a token on either port, and a client's certificate on `tls_port`."""

    name = "pulsar"
    is_slow = True
    schemes = {"pulsar": ["ordered"]}
    durable_schemes = ("pulsar",)
    missing_destinations = {"pulsar": "missing"}
    artifacts = ("org.apache.pulsar:pulsar-broker:4.2.4",)
    managed_by = ("org.apache.pulsar:pulsar:4.2.4",)

    def __init__(self, folder):
        super().__init__(folder)
        self.tls_port, self._web_port = free_port(), free_port()

    @property
    def settings(self):
        return {"pulsar_url": f"pulsar://127.0.0.1:{self.port}?token={TOKEN}"}

    def spawn(self):
        path = self.folder / "standalone.conf"
        if not path.exists():
            self.write_properties(path.name, self._properties())
        opened = ("java.io", "java.lang", "java.nio", "java.util.zip", "sun.net", "jdk.internal.misc")
        return self.java(
            "-Xmx768m",
            *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in opened),
            "org.apache.pulsar.PulsarStandaloneStarter",
            *("--config", path, "--no-functions-worker", "--no-stream-storage"),
        )

    def _properties(self):
        authority = Authority(self.folder, "authority")
        for name in ("localhost", "admin"):
            authority.sign(name)
        return {
            "clusterName": "standalone",
            "bindAddress": "127.0.0.1",
            "advertisedAddress": "localhost",
            "listeningInterface": "lo",
            "allowLoopback": "true",
            "brokerServicePort": self.port,
            "brokerServicePortTls": self.tls_port,
            "webServicePort": self._web_port,
            "tlsCertificateFilePath": self.folder / "localhost.crt",
            "tlsKeyFilePath": self.folder / "localhost.key",
            "tlsTrustCertsFilePath": self.folder / "authority.crt",
            "authenticationEnabled": "true",
            "authenticationProviders": f"{_AUTHENTICATION}Token,{_AUTHENTICATION}Tls",
            "tokenSecretKey": f"data:;base64,{base64.b64encode(_KEY).decode()}",
            "brokerClientAuthenticationPlugin": "org.apache.pulsar.client.impl.auth.AuthenticationToken",
            "brokerClientAuthenticationParameters": f"token:{TOKEN}",
            "authorizationEnabled": "true",
            "superUserRoles": "admin",
            "allowAutoTopicCreation": "false",
            "managedLedgerDefaultEnsembleSize": 1,
            "managedLedgerDefaultWriteQuorum": 1,
            "managedLedgerDefaultAckQuorum": 1,
            "loadBalancerEnabled": "false",
            "activeConsumerFailoverDelayTimeMillis": 0,
            "diskUsageThreshold": 0.999,
            "diskUsageWarnThreshold": 0.99,
        }

    def admin(self, method, path, **options):
        url, headers = f"http://127.0.0.1:{self._web_port}/admin/v2/{path}", {"Authorization": f"Bearer {TOKEN}"}
        return httpx.request(method, url, headers=headers, timeout=60, trust_env=False, **options).raise_for_status()

    def is_ready(self):
        try:
            return "public/default" in self.admin("GET", "namespaces/public").json()
        except httpx.HTTPError:
            return False

    def new_queue(self, scheme, is_ordered=True):
        queue = super().new_queue(scheme)
        self.admin("PUT", f"persistent/public/default/{queue.name}/partitions", json=2)
        return queue

    def client(self):
        import pulsar

        logger = pulsar.FileLogger(pulsar.LoggerLevel.Error, os.devnull)
        client = pulsar.Client(f"pulsar://127.0.0.1:{self.port}", pulsar.AuthenticationToken(TOKEN), logger=logger)
        return contextlib.closing(client)

    def publish(self, queue, bodies, key=None, **fields):
        import pulsar

        with self.client() as client:
            producer, results = client.create_producer(queue.name, batching_enabled=True, block_if_queue_full=True), []
            for body in bodies:
                producer.send_async(body, lambda result, _: results.append(result), partition_key=key, **fields)
            producer.flush()
            eventually(lambda: len(results) == len(bodies))
            assert set(results) == {pulsar.Result.Ok}

    def messages(self, queue, count):
        import pulsar

        with self.client() as client:
            consumer = client.subscribe(queue.name, "reader", initial_position=pulsar.InitialPosition.Earliest)
            return [consumer.receive(60_000) for _ in range(count)]

    def read(self, queue, count):
        return [each.data() for each in self.messages(queue, count)]

    def unacknowledged(self, queue):
        path = f"persistent/public/default/{queue.name}/partitioned-stats?getPreciseBacklog=true"
        return self.admin("GET", path).json()["subscriptions"].get("podium", {}).get("msgBacklog")


SERVER = PulsarServer
