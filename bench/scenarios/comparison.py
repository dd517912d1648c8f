"""Podium beside its peers and its own earlier commits. The systems take turns, and ratios are taken within a round."""

import asyncio
import contextlib
import signal
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence

from bench import workloads
from bench.driver import Driver
from bench.lab import Lab, percentile
from bench.programs import cpu_seconds
from bench.systems import CEILING, CONDUCTOR, PODIUM, OverHttp, Runner, System, start_ceiling, start_systems
from bench.workloads import Workload

_WARM_UP_SECONDS = 3
# The JVM takes about this long under load to finish compiling.
_JVM_WARM_UP_SECONDS = 60
_IDLE_RUNS = 100

# The workloads that saturate a system, and what their rates count.
_COUNTED = {
    "chains": "task",
    "mix": "run",
    "loops": "iteration",
    "worker-loops": "iteration",
    "large": "task",
    "http": "task",
    "sdk": "task",
}
WORKLOADS = (*_COUNTED, "idle", "fixed-rate")


class _Trial:
    """One system under test. It is suspended between its rounds, because several use a whole core when idle."""

    def __init__(self, lab: Lab, system: System, chosen: dict[str, Workload]) -> None:
        self._lab = lab
        self.system = system
        self._workloads = {name: workload for name, workload in chosen.items() if self._can_run(name, workload)}
        self._counts: dict[str, int] = {}
        # By figure and unit, one value for each round.
        self.samples: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        self.idle_ms: list[float] = []

    def _can_run(self, name: str, workload: Workload) -> bool:
        if not isinstance(self.system, OverHttp):
            return name in ("chains", "idle")
        return self.system.name != CEILING or workload.name == "chain"

    async def warm_up(self) -> None:
        """Warm the system up, and find how many runs fill a round."""
        options = self._lab.options
        seconds = _JVM_WARM_UP_SECONDS if self.system.name == CONDUCTOR else _WARM_UP_SECONDS
        for workload in {each.name: each for each in self._workloads.values()}.values():
            async with self._turn(workload) as runner:
                count, end = 16, time.monotonic() + seconds * options.scale
                while workload.name not in self._counts or time.monotonic() < end:
                    rate = count / await runner.time_runs(count)
                    self._counts[workload.name] = self._lab.scaled(round(rate * options.seconds), least=16)
                    count = min(count * 4, self._counts[workload.name], max(round(rate * seconds / 2), 16))
            seconds = max(seconds // 4, _WARM_UP_SECONDS)
        if not self._workloads:
            await self._stop()

    async def measure(self, name: str) -> None:
        if workload := self._workloads.get(name):
            async with self._turn(workload) as runner:
                if name in _COUNTED:
                    await self._saturate(name, workload, runner)
                elif name == "idle":
                    await self._idle(runner)
                else:
                    assert isinstance(runner, Driver)
                    await self._at_fixed_rate(name, runner)

    async def _saturate(self, name: str, workload: Workload, runner: Runner) -> None:
        runs, counted, before = self._counts[workload.name], _COUNTED[name], self._cpu()
        done = runs if counted == "run" else runs * workload.tasks
        self.samples[name, f"{counted}s/s"].append(done / await runner.time_runs(runs))
        each = "ms an iteration" if counted == "iteration" else "ms a task"
        for whose, seconds in self._cpu().items():
            self.samples[f"{name}, {whose} CPU", each].append((seconds - before[whose]) * 1000 / runs / workload.tasks)
        if name == "chains":
            self.samples["memory", "MB"].append(sum(program.megabytes for program in self.system.programs))
            if isinstance(runner, Driver):
                self._note_latency("saturated", runner)

    async def _idle(self, runner: Runner) -> None:
        times: list[float] = []
        while len(times) < 2 or (
            len(times) < self._lab.scaled(_IDLE_RUNS) and sum(times) < self._lab.options.seconds * 1000
        ):
            times.append(await runner.time_runs(1) * 1000)
        self.samples["idle p50", "ms"].append(percentile(times, 50))
        self.idle_ms += times

    async def _at_fixed_rate(self, name: str, driver: Driver) -> None:
        options = self._lab.options
        await driver.start_at_rate(self._lab.scaled(round(options.rate * options.seconds), least=2), options.rate)
        self._note_latency(name, driver)

    def _note_latency(self, name: str, driver: Driver) -> None:
        # The first run is the one that begins each turn.
        seconds = driver.take_run_seconds()[1:]
        for rank in (50, 99):
            self.samples[f"{name} p{rank}", "ms"].append(percentile(seconds, rank) * 1000)

    def _cpu(self) -> dict[str, float]:
        own = sum(cpu_seconds(program.pid) for program in self.system.programs)
        return {"own": own, "Postgres": cpu_seconds(self._lab.postgres.pid)}

    @contextlib.asynccontextmanager
    async def _turn(self, workload: Workload) -> AsyncIterator[Runner]:
        print(f"{time.strftime('%X')} {self.system.name}: {workload.name}", file=sys.stderr, flush=True)
        self.system.signal_all(signal.SIGCONT)
        async with self.system.running(workload) as runner:
            await runner.time_runs(1)
            yield runner
            await runner.check()
        await self._stop()

    async def _stop(self) -> None:
        """Suspend the system between writes, since an open transaction would block vacuum for the other systems."""
        admin = await self._lab.connect(self._lab.postgres.url())
        writing = "SELECT 1 FROM pg_stat_activity WHERE backend_xid IS NOT NULL AND backend_type = 'client backend'"
        while True:
            self.system.signal_all(signal.SIGSTOP)
            await asyncio.sleep(0.02)
            if not await admin.fetch(writing):
                break
            self.system.signal_all(signal.SIGCONT)
            await asyncio.sleep(0.05)
        await admin.close()


async def measure(lab: Lab) -> None:
    chosen = {name: await _workload(lab, name) for name in lab.options.workloads}
    trials = []
    async for system in start_systems(lab):
        trials.append(_Trial(lab, system, chosen))
        await trials[-1].warm_up()
    for number in range(lab.options.rounds):
        for name in chosen:
            # A turn leaves Postgres some work, so no system always follows the same one.
            for trial in reversed(trials) if number % 2 else trials:
                await trial.measure(name)
    for trial in trials:
        for (figure, unit), values in trial.samples.items():
            lab.report(f"{trial.system.name}: {figure}", values, unit)
        if trial.idle_ms:
            lab.report(f"{trial.system.name}: idle p99", percentile(trial.idle_ms, 99), "ms")
    if trials[0].system.name == PODIUM:
        _report_ratios(lab, trials[0], trials[1:])


async def _workload(lab: Lab, name: str) -> Workload:
    match name:
        case "mix":
            return workloads.mix()
        case "loops" | "worker-loops":
            return workloads.scripted_loop(workers=name == "worker-loops")
        case "large":
            return workloads.large_chain()
        case "http":
            return workloads.http_chain(f"{(await start_ceiling(lab)).url}/api/add-one")
        case "sdk":
            return workloads.sdk_chain()
    return workloads.chain()


def _report_ratios(lab: Lab, ours: _Trial, peers: Sequence[_Trial]) -> None:
    """Print each ratio so that more than 1 is in Podium's favour."""
    for peer in peers:
        for (figure, unit), values in peer.samples.items():
            if unit == "ms" or unit.endswith("/s"):
                over, under = (peer, ours) if unit == "ms" else (ours, peer)
                ratios = [over.samples[figure, unit][n] / under.samples[figure, unit][n] for n in range(len(values))]
                lab.report(f"{figure}: {over.system.name} / {under.system.name}", ratios, "x")
