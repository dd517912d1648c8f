"""The rig on a Citus cluster: the work runs in a namespace, whose worker node is killed, and which is moved.

Each worker also holds a namespace with a light, steady load, which must not notice that the other worker has died.
"""

import asyncio
import contextlib
import itertools
import json
import os
import shlex
import time
from collections import Counter
from urllib.parse import urlsplit

import asyncpg
import httpx

from tests.support.citus import VARIABLE, Citus
from tests.support.definitions import simple, workflow
from tests.system.chaos.balancer import Balancer
from tests.system.chaos.evidence import NodeOutage
from tests.system.chaos.flows import QUEUE_PREFIX, REPLIES, REQUESTS, RESPONSE_SECONDS
from tests.system.chaos.plan import APIS, CITUS_FAULTS
from tests.system.chaos.processes import DATABASE_IS_DOWN
from tests.system.chaos.rig import Rig

# Each holds a command, to which a worker's host and port are added. They are read before the rig clears the variables.
KILL, START = "PODIUM_TEST_CITUS_KILL", "PODIUM_TEST_CITUS_START"
GIVEN = {name: os.environ.get(name) for name in (VARIABLE, KILL, START)}

_NAMESPACE = "work"
_LEAST_OUTAGE_SECONDS, _MOST_OUTAGE_SECONDS = 4, 45
_LEAST_RUNS = 3
# After a worker is back, its namespaces get this long to notice, before the other worker may be killed.
_RECOVERY_SECONDS = 3
_MOVE_SECONDS = 180
_STEADY = workflow(simple("step", retryCount=100, responseTimeoutSeconds=RESPONSE_SECONDS), name="steady")
_NODE = """
    SELECT nodename || ':' || nodeport FROM pg_dist_shard JOIN pg_dist_shard_placement USING (shardid)
    WHERE logicalrelid = 'executions'::regclass
"""


class _Coordinator:
    def __init__(self, url):
        self.url, self.schema = url, "podium"

    @contextlib.asynccontextmanager
    async def connection(self):
        connection = await asyncpg.connect(self.url, server_settings={"search_path": self.schema})
        try:
            yield connection
            await connection.close()
        finally:
            connection.terminate()

    async def reach(self, factory):
        parts = urlsplit(self.url)
        await asyncio.get_running_loop().create_connection(factory, parts.hostname, parts.port or 5432)

    async def wait_until_up(self):
        pass


class _Bystander:
    """A namespace that stays on one worker, and runs one short workflow after another."""

    def __init__(self, name, servers, surprises):
        self.completed, self.resent = 0, Counter()
        self._api = Balancer(servers, self.resent, surprises, f"/ns/{name}/api")

    async def run(self):
        with contextlib.closing(self._api) as api:
            await api.call("PUT", "/metadata/workflow", [_STEADY])
            for number in itertools.count():
                start = {"name": "steady", "idempotencyKey": str(number), "idempotencyStrategy": "RETURN_EXISTING"}
                await api.call("POST", "/workflow", start)
                for task in json.loads(await api.call("GET", "/tasks/poll/batch/step?count=10&timeout=500") or "[]"):
                    run_id = task["workflowInstanceId"]
                    result = {"workflowInstanceId": run_id, "taskId": task["taskId"], "status": "COMPLETED"}
                    await api.call("POST", "/tasks", result)
                    self.completed += b"COMPLETED" in (await api.call("GET", f"/workflow/{run_id}/status") or b"")
                await asyncio.sleep(0.1)


class CitusRig(Rig):
    prefix = f"/ns/{_NAMESPACE}/api"
    replies = f"ns_{_NAMESPACE}_{REPLIES}"
    faults = CITUS_FAULTS

    async def _start_database(self, stack):
        self._citus = await asyncio.to_thread(Citus)
        database = self._citus.database()
        coordinator = _Coordinator(await asyncio.to_thread(database.__enter__))
        stack.push_async_callback(asyncio.to_thread, database.__exit__, None, None, None)
        return coordinator

    def _database_variables(self, address):
        parts = urlsplit(self.postgres.url)
        login, at, _ = parts.netloc.rpartition("@")
        return {"PODIUM_DB": parts._replace(netloc=login + at + address).geturl()}

    async def prepare(self):
        created = await self._send("", {"name": _NAMESPACE, "brokers": {"write": [f"sqs:{QUEUE_PREFIX}{REQUESTS}"]}})
        self.postgres.schema = created.raise_for_status().json()["storage"]
        self._bystanders = {}
        for name in ("steady1", "steady2"):
            worker = (await self._send("", {"name": name})).raise_for_status().json()["node"]
            self._bystanders[worker] = _Bystander(name, [self.servers[each] for each in APIS], self._told.surprises)
        assert len(self._bystanders) == 2, "Citus did not take the workers in turn."
        return [each.run() for each in self._bystanders.values()]

    async def _send(self, path, body):
        """The last API server is never killed."""
        async with httpx.AsyncClient(timeout=_MOVE_SECONDS, trust_env=False) as client:
            return await client.post(f"{self.servers[APIS[-1]].url}/api/podium/namespaces{path}", json=body)

    async def _workers(self):
        """Return the worker that holds the work, and the other."""
        async with self.postgres.connection() as connection:
            own = await connection.fetchval(_NODE)
        return own, next(each for each in self._citus.workers if each != own)

    async def inflict(self, fault):
        if fault.target not in ("workers", "namespace"):
            return await super().inflict(fault)
        async with self._turns[fault.target]:
            own, other = await self._workers()
            match fault.kind:
                case "kill its worker node":
                    await self._kill(own, other, fault.seconds)
                case "kill the other worker node":
                    await self._kill(other, own, fault.seconds)
                case "move the namespace":
                    await self._move(self._ask_podium, other)
                case "move it by citus_schema_move":
                    await self._move(self._ask_citus, other)
        return True

    async def _kill(self, worker, survivor, seconds):
        bystander, seconds = self._bystanders[survivor], max(seconds, _LEAST_OUTAGE_SECONDS)
        refused = bystander.resent["503"]
        try:
            await _run(GIVEN[KILL], worker)
            before, began_at = bystander.completed, time.monotonic()
            await asyncio.sleep(seconds)
            # On a busy machine, the worker stays dead for as long as the other's namespace needs.
            for _ in range(round((_MOST_OUTAGE_SECONDS - seconds) * 10)):
                if bystander.completed - before < _LEAST_RUNS:
                    await asyncio.sleep(0.1)
            completed, seconds = bystander.completed - before, time.monotonic() - began_at
        finally:
            await _run(GIVEN[START], worker)
        await asyncio.sleep(_RECOVERY_SECONDS)
        self._told.node_outages.append(NodeOutage(worker, seconds, completed, bystander.resent["503"] - refused))

    async def _move(self, ask, target):
        """A move fails if either worker dies meanwhile, and is then tried again."""
        async with asyncio.timeout(_MOVE_SECONDS):
            while (await self._workers())[0] != target:
                await ask(target)
                await asyncio.sleep(0.5)

    async def _ask_podium(self, target):
        answer = await self._send(f"/{_NAMESPACE}/move", {"node": target})
        if answer.status_code not in (200, 409, 503):
            self._told.surprises.append(f"A move gave {answer.status_code}: {answer.text}")

    async def _ask_citus(self, target):
        host, _, port = target.rpartition(":")
        move = "SELECT citus_schema_move(current_schema()::regnamespace, $1, $2, 'block_writes')"
        with contextlib.suppress(*DATABASE_IS_DOWN):
            async with self.postgres.connection() as connection:
                await connection.execute(move, host, int(port))


async def _run(command, worker):
    process = await asyncio.create_subprocess_exec(*shlex.split(command), *worker.rsplit(":", 1))
    assert await process.wait() == 0, f"`{command}` failed for {worker}."
