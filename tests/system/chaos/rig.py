"""Postgres, a local SQS, two API servers and two deciders, and the faults that can be done to them."""

import asyncio
import contextlib
import os
from collections import defaultdict
from functools import partial
from urllib.parse import urlsplit

from tests.support import sqs
from tests.system.chaos.flows import QUEUE_PREFIX, REPLIES, REQUESTS
from tests.system.chaos.links import Link
from tests.system.chaos.plan import FAULTS, SERVERS
from tests.system.chaos.processes import Postgres, Server

# With its semicolon, since every transaction begins with READ COMMITTED.
_COMMIT = b"COMMIT;"
# What is lost, of which requests, of one in how many, and how often at least.
_LOSSES = {
    "lose commits": ("request", _COMMIT, 2, 12),
    "lose answers to commits": ("answer", _COMMIT, 2, 8),
    "lose SQS deletes": ("request", b"DeleteMessage", 1, 1),
    "lose answers to SQS sends": ("answer", b"SendMessage", 1, 1),
}
_OVERTIME_SECONDS = 5
# How long a connection that lost data stays silent. At the real lease, Postgres ends its idle transaction before then.
_SILENT_LEASES = 1.5


class Rig:
    # The root of the API that the work uses, its queue of replies, and the kinds of fault.
    prefix = "/api"
    replies = REPLIES
    faults = FAULTS

    def __init__(self, options, told):
        self._options, self._told = options, told
        self._turns = defaultdict(asyncio.Lock)
        self._links = {}
        self.servers = {}

    @contextlib.asynccontextmanager
    async def running(self):
        async with contextlib.AsyncExitStack() as stack:
            self.postgres = await self._start_database(stack)
            sqs.keep_boto3_on_loopback()
            os.environ["AWS_ENDPOINT_URL"] = endpoint = stack.enter_context(sqs.local_server())
            self.aws = sqs.Aws()
            self.aws.prefix = QUEUE_PREFIX
            for queue in (REQUESTS, self.replies, "FAILED"):
                self.aws.url(queue)
            to_sqs = partial(
                asyncio.get_running_loop().create_connection, host="127.0.0.1", port=urlsplit(endpoint).port
            )
            self._links["sqs"] = await stack.enter_async_context(Link(to_sqs))
            for name in SERVERS:
                self._links[name] = await stack.enter_async_context(Link(self.postgres.reach))
                self.servers[name] = self._server(name)
                stack.callback(self.servers[name].kill)
            await self.postgres.wait_until_up()
            async with asyncio.TaskGroup() as booting:
                for server in self.servers.values():
                    booting.create_task(server.boot())
            yield self

    async def _start_database(self, stack):
        return stack.enter_context(Postgres(self._options.folder / "postgres.log", fsync=self._options.fsync))

    def _database_variables(self, address):
        return {"PODIUM_DB": f"postgresql://podium@{address}/postgres"}

    async def prepare(self):
        """Return any work of the rig's own, which goes on beside the clients'."""
        return []

    def _server(self, name):
        options = self._options
        flags = [
            f"--lease-ms={round(options.lease_seconds * 1000)}",
            *([f"--plant={options.plant}"] if options.plant else []),
        ]
        variables = {
            **self._database_variables(self._links[name].address),
            "PODIUM_SQS_ENABLED": "true",
            "PODIUM_SQS_QUEUE_PREFIX": QUEUE_PREFIX,
            "PODIUM_SQS_VISIBILITY_SECONDS": "2",
            "AWS_ENDPOINT_URL": f"http://{self._links['sqs'].address}",
        }
        return Server(name, options.folder, flags, variables, self._told.surprises)

    async def inflict(self, fault):
        """Return once its target is well again, and say whether it struck. A target has one fault at a time."""
        server, link = self.servers.get(fault.target), self._links.get(fault.target)
        async with self._turns[fault.target]:
            match fault.kind:
                case "kill an API server" | "kill a decider":
                    server.kill()
                    await asyncio.sleep(fault.seconds)
                    await server.boot()
                case "crash Postgres" | "restart Postgres":
                    await self.postgres.go_down(crash=fault.kind == "crash Postgres")
                    await asyncio.sleep(fault.seconds)
                    self.postgres.start()
                    await self.postgres.wait_until_up()
                case "pause" | "pause past the leases":
                    with server.paused():
                        await asyncio.sleep(fault.seconds)
                case "cut the database":
                    with link.cut():
                        await asyncio.sleep(fault.seconds)
                case "partition that holds data":
                    return await _partition(link.holding(fault.directions), fault.seconds)
                case "partition that drops data":
                    silent_seconds = _SILENT_LEASES * self._options.lease_seconds
                    return await _partition(link.dropping(fault.directions, silent_seconds), fault.seconds)
                case _:
                    return await _lose(link, fault.seconds, *_LOSSES[fault.kind])
        return True


async def _partition(partition, seconds):
    with partition as intercepted:
        await asyncio.sleep(seconds)
    return bool(intercepted)


async def _lose(link, seconds, part, marker, one_in, at_least):
    """Another fault may have stopped the traffic, so this goes on a while longer if it has had too little."""
    with link.losing(part, marker, one_in=one_in) as lost:
        await asyncio.sleep(seconds)
        for _ in range(_OVERTIME_SECONDS * 10):
            if len(lost) < at_least:
                await asyncio.sleep(0.1)
    return bool(lost)
