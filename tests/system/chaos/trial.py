"""One run of the harness: work and faults by the plan, then time to settle, then the evidence."""

import asyncio
import contextlib
import time

from tests.system.chaos.balancer import Balancer
from tests.system.chaos.citus import CitusRig
from tests.system.chaos.clients import Clients
from tests.system.chaos.evidence import Evidence, Told, count_open_work, now_ms, read_stored
from tests.system.chaos.flows import BULK_TASK, FLOWS, HANDLER, REQUESTS, TASK_TYPES
from tests.system.chaos.plan import APIS, plan_faults, plan_starts
from tests.system.chaos.processes import DATABASE_IS_DOWN
from tests.system.chaos.rig import Rig

# Past this backlog, starts are left out. A machine that cannot keep the rate then makes fewer runs, and still ends.
_MAX_BACKLOG = 3000
# They are also left out while those of this many seconds have had no response.
_MAX_SECONDS_BEHIND = 10
# Starts that go on for the sake of `--runs` stop at this many times `--seconds`.
_MAX_OVERRUN = 2
_PROGRESS_SECONDS = 30


class Trial:
    def __init__(self, options, figures):
        self._options, self._figures = options, figures
        self._told = Told()
        self._rig = (CitusRig if options.citus else Rig)(options, self._told)
        self._in_flight = set()
        self._open_work = 0
        self._has_enough_runs = asyncio.Event()

    async def run(self):
        async with self._rig.running() as rig:
            apis = [rig.servers[name] for name in APIS]
            with contextlib.closing(Balancer(apis, self._figures.resent, self._told.surprises, rig.prefix)) as api:
                async with asyncio.TaskGroup() as self._group:
                    clients = Clients(self._options.seed, self._options.rate, api, rig.aws, self._told, self._spawn)
                    await self._drive(api, apis, clients)
            async with rig.postgres.connection() as connection:
                stored = await read_stored(connection)
        self._told.surprises += [line for server in rig.servers.values() for line in server.logged_errors()]
        return Evidence(self._told, stored)

    async def _drive(self, api, apis, clients):
        own_work = await self._rig.prepare()
        async with asyncio.timeout(self._options.settle_seconds):
            await api.call("POST", "/metadata/taskdefs", [BULK_TASK])
            await api.call("PUT", "/metadata/workflow", [flow.definition for flow in FLOWS.values()])
            await api.call("POST", "/event", HANDLER)
        assert not self._told.surprises, self._told.surprises
        polls = [clients.poll(server, task_type) for server in apis for task_type in TASK_TYPES]
        self._began = time.monotonic()
        standing = [
            self._group.create_task(each)
            for each in [*polls, *own_work, clients.answer_requests(self._rig.replies), self._watch()]
        ]
        starting = self._group.create_task(self._start_runs(clients))
        # A fault is late if its target is still getting over another, and it too must find work to disturb.
        await asyncio.gather(asyncio.sleep(self._options.seconds), self._inflict_faults())
        await self._has_enough_runs.wait()
        starting.cancel()
        self._figures.load_seconds = self._elapsed
        # What is still unfinished after this, the checks report.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._options.settle_seconds):
                await self._process_outcome()
        self._figures.settle_seconds = self._elapsed - self._figures.load_seconds
        for task in [*standing, *self._in_flight]:
            task.cancel()

    @property
    def _elapsed(self):
        return time.monotonic() - self._began

    def _spawn(self, work):
        task = self._group.create_task(work)
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)

    async def _start_runs(self, clients):
        """The runs of a tree do not count towards `--runs`, since their number is left to chance."""
        runs, deadline = 0, self._options.seconds * _MAX_OVERRUN
        for planned in plan_starts(self._options.seed, self._options.rate):
            await asyncio.sleep(max(planned.at - self._elapsed, 0))
            is_behind = clients.unanswered_starts > self._options.rate * _MAX_SECONDS_BEHIND
            if not is_behind and self._open_work + len(self._in_flight) < _MAX_BACKLOG:
                self._spawn(clients.start(planned))
                runs += 2 if FLOWS[planned.flow].leads_to else 1
            if runs >= self._options.runs or self._elapsed > deadline:
                self._has_enough_runs.set()

    async def _inflict_faults(self):
        options = self._options
        with (options.folder / "faults.log").open("w", buffering=1) as log:

            async def inflict(fault):
                await asyncio.sleep(fault.at)
                print(now_ms(), "due", fault, file=log)
                if await self._rig.inflict(fault):
                    self._figures.struck[fault.kind] += 1
                else:
                    self._figures.missed += 1
                print(now_ms(), "over", fault, file=log)

            async with asyncio.TaskGroup() as faults:
                for fault in plan_faults(
                    options.seed, options.seconds, options.faults, options.lease_seconds, self._rig.faults
                ):
                    faults.create_task(inflict(fault))

    async def _count_open_work(self):
        async with self._rig.postgres.connection() as connection:
            return await count_open_work(connection)

    async def _watch(self):
        told, report_at = self._told, _PROGRESS_SECONDS
        while True:
            await asyncio.sleep(1)
            with contextlib.suppress(*DATABASE_IS_DOWN):
                self._open_work = await self._count_open_work()
            if self._elapsed >= report_at:
                report_at += _PROGRESS_SECONDS
                done = (
                    f"{len(told.starts):,} starts, {len(told.results):,} results, {self._figures.struck.total()} faults"
                )
                print(f"{self._elapsed:4.0f} s: {done}; {self._open_work:,} rows of open work", flush=True)

    async def _process_outcome(self):
        """Work moves between clients, queues and tables, so all must be seen empty twice running."""
        calm_looks = 0
        while calm_looks < 2:
            await asyncio.sleep(0.25)
            is_busy = self._in_flight or await self._count_open_work() or await asyncio.to_thread(self._count_messages)
            calm_looks = 0 if is_busy else calm_looks + 1

    def _count_messages(self):
        return sum(self._rig.aws.depth(queue) for queue in (REQUESTS, self._rig.replies))
