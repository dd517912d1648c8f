"""What the suites need of a broker's server. Nothing here may use Podium's module for that broker."""

import os
import socket
import subprocess
import uuid
from pathlib import Path
from typing import NamedTuple

from bench.programs import Program, free_port
from tests.support.waiting import eventually

# For servers that no system package provides. Git ignores it.
CACHE = Path(os.environ.get("BROKER_CACHE") or Path(__file__).parents[4] / ".cache" / "brokers")
# `make test-brokers` sets this.
ALL_BROKERS = bool(os.environ.get("ALL_BROKERS"))
SLOW = "It is slow, so only `make test-brokers` runs it."


def apt_install(*packages):
    sudo = ["sudo"] if os.geteuid() else []
    subprocess.run([*sudo, "apt-get", "install", "--yes", "--no-install-recommends", *packages], check=True)


class Queue(NamedTuple):
    """What is sent to the address `sink` is received from the address `source`."""

    sink: str
    source: str

    @property
    def name(self):
        return self.sink.partition(":")[2]


class BrokerServer:
    """A subclass imports its client library inside its methods, and listens on 127.0.0.1 only."""

    name: str
    # For each scheme that it serves, the kinds of destination that it has: "ordered", "unordered" or both.
    schemes: dict[str, list[str]]
    # The schemes whose confirmed messages outlive `kill`. The crash tests run on these.
    durable_schemes: tuple[str, ...] = ()
    # Whether only `make test-brokers` starts it, even where it is installed.
    is_slow = False
    # Whether a restart is cheap enough for `make test`.
    starts_quickly = False
    # For each scheme that does not create destinations, one that does not exist.
    missing_destinations: dict[str, str] = {}

    def __init__(self, folder):
        """This starts nothing. The settings of a server that was never started stand for an outage."""
        self.folder, self.port, self.process = folder, free_port(), None

    @classmethod
    def is_installed(cls):
        raise NotImplementedError

    @classmethod
    def install(cls):
        raise NotImplementedError

    @property
    def settings(self):
        """Podium's settings for this server, by field name. Leases should last about two seconds."""
        raise NotImplementedError

    @property
    def environment(self):
        """The variables that the broker's library reads by itself."""
        return {}

    @property
    def variables(self):
        """All the variables for a Podium process."""
        return {f"PODIUM_{name.upper()}": str(value) for name, value in self.settings.items()} | self.environment

    def spawn(self):
        """Return the server's process, started with `run`. It uses the same port and data after a `kill`."""
        raise NotImplementedError

    def run(self, *command, **variables):
        return Program(command, self.folder / f"{self.name}.log", variables)

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self):
        self.process = self.spawn()
        eventually(lambda: self.process.require_alive() or self.is_ready(), 170, self.process.log.read_text)

    def kill(self):
        """Send SIGKILL to the server and its children."""
        if self.process:
            self.process.close()
            self.process = None

    def new_queue(self, scheme, is_ordered=True):
        """Return a new queue. Whatever is sent to it from now on can be read with `read`, or by Podium."""
        address = f"{scheme}:q{uuid.uuid4().hex[:12]}"
        return Queue(address, address)

    def publish(self, queue, bodies, key=None):
        """Send bytes as another producer would, in order and with no message id. Return once they are confirmed."""
        raise NotImplementedError

    def read(self, queue, count):
        """Wait for the first `count` messages of a queue that Podium does not receive from, and return their bytes."""
        raise NotImplementedError

    def unacknowledged(self, queue):
        """Return how many messages Podium has yet to acknowledge, received or not, or None if that is unknown."""
        return

    def wait_for_listener(self, podium, queue):
        """Return once a message that is published now would reach `podium`, which is set to listen to `queue`."""
