"""The circuits of one kind of job: holding jobs back, choosing probes, and releasing a backlog gradually."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from podium_engine.model.commands import Command, JobDone
from podium_engine.model.ids import made_at
from podium_engine.model.jobs import JOB_LEASE_MS
from podium_engine.model.records import Job
from podium_engine.runtime.circuits import rules
from podium_engine.runtime.circuits.breakers import Breakers, Call
from podium_engine.runtime.circuits.outcomes import PeerCall
from podium_engine.store import circuits, jobs
from podium_engine.store.circuits import Circuit, Key, waiting_jobs
from podium_engine.store.database import Connection, Database
from podium_engine.store.jobs import DueJob

_CIRCUITS_PER_PASS = 16
_CANDIDATES_PER_END = 16
_REMEMBERED_FAILURES = 64
# How often a circuit with no waiting job is checked for jobs that another server has held back.
_IDLE_CHECK_SECONDS = 5


class JobGate:
    def __init__(
        self,
        database: Database,
        breakers: Breakers,
        kind: str,
        wait_seconds: int,
        path_of: Callable[[str], Sequence[str]] | None = None,
    ) -> None:
        """A job waits until it is `wait_seconds` old at most, and is then run whatever its circuit's state."""
        self._database = database
        self.breakers = breakers
        self._kind = kind
        self._path_of = path_of
        self._wait_ms = wait_seconds * 1000
        # Both by peer, and only for those that have a circuit.
        self._failed: dict[str, deque[rules.Request]] = {}
        self._idle_until: dict[str, float] = {}

    async def hold_back(self, connection: Connection, due: set[DueJob], now: int) -> bool:
        """Remove from `due` the jobs that must wait, and store that they do. Return whether any was stored."""
        by_peer: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for job in [each for each in due if self.breakers.open_circuit(Key(self._kind, each.peer))]:
            if (until := made_at(job.id) + self._wait_ms) > now:
                by_peer[job.peer][job.id] = until
                due.remove(job)
        count = 0
        for peer, times in by_peer.items():
            # Under this lock, the circuit cannot finish releasing its jobs without these.
            if (circuit := await circuits.try_lock(connection, Key(self._kind, peer))) and circuit.is_open:
                count += await waiting_jobs.hold(connection, times, now)
                self._idle_until.pop(peer, None)
        return count > 0

    async def advance(self) -> tuple[list[Job], bool]:
        """Act on the circuits that are due. Return the probes that it leased, and whether it released any job."""
        known = {each.peer: each for each in self.breakers.of_kind(self._kind)}
        self._failed = {peer: each for peer, each in self._failed.items() if peer in known}
        self._idle_until = {peer: at for peer, at in self._idle_until.items() if at > time.monotonic()}
        now = self.breakers.now()
        due = [
            each
            for peer, each in known.items()
            if each.due_at <= now and not (each.is_open and peer in self._idle_until)
        ]
        probes: list[Job] = []
        has_released = False
        if due:
            async with self._database.transaction() as connection:
                now = await connection.now()
                for each in due[:_CIRCUITS_PER_PASS]:
                    circuit = await circuits.try_lock(connection, each.key)
                    if circuit and circuit.due_at <= now:
                        if circuit.is_open:
                            probes += await self._lease_probe(connection, circuit, now)
                        else:
                            has_released |= await self._release_batch(connection, circuit, now)
        return probes, has_released

    async def _lease_probe(self, connection: Connection, circuit: Circuit, now: int) -> list[Job]:
        waiting = await waiting_jobs.from_both_ends(connection, circuit.key, now, _CANDIDATES_PER_END)
        if not waiting:
            if circuit.due_at + rules.IDLE_MS <= now:
                await self.breakers.remove(connection, circuit)
            self._idle_until[circuit.peer] = time.monotonic() + _IDLE_CHECK_SECONDS
            return []
        requests = [self._request(*each) for each in waiting]
        chosen = [rules.choose_probe(requests, self._failed.get(circuit.peer, ())).job_id]
        await waiting_jobs.release(connection, chosen, now)
        if leased := await jobs.lease(connection, chosen, now, lambda _: True):
            await self.breakers.start_probe(connection, circuit, now)
        return leased

    async def _release_batch(self, connection: Connection, circuit: Circuit, now: int) -> bool:
        ids = await waiting_jobs.oldest_ids(connection, circuit.key, now, rules.release_size(circuit.steps))
        if ids:
            await waiting_jobs.release(connection, ids, now)
            later = circuit._replace(due_at=now + rules.RELEASE_PAUSE_MS, steps=circuit.steps + 1)
            await self.breakers.save(connection, later)
        else:
            await self.breakers.remove(connection, circuit)
        return bool(ids)

    def _request(self, job_id: str, payload: str) -> rules.Request:
        return rules.Request(job_id, self._path_of(payload) if self._path_of and payload else ())

    def begin(self, job: Job, *, is_probe: bool) -> Call | None:
        """Return None for a job that no circuit covers."""
        return self.breakers.begin(Key(self._kind, job.peer), is_probe=is_probe) if job.peer and self._wait_ms else None

    async def end(self, call: Call, job: Job, outcome: object) -> bool:
        """Note how the call ended. Return whether the job must wait and run again, in place of reporting its result."""
        if not isinstance(outcome, PeerCall):
            await self.breakers.not_made(call)
            return False
        if not (failure := outcome.failure):
            await self.breakers.answered(call)
            return False
        # A retry differs from the attempt before it only where it quotes its task's id.
        request = job.execution_id, hash(job.payload.replace(job.task_id or "", ""))
        if not await self.breakers.failed(call, failure, [request]):
            return False
        failed = self._failed.setdefault(job.peer, deque(maxlen=_REMEMBERED_FAILURES))
        failed.append(self._request(job.id, job.payload))
        repeat_at = self.breakers.now() + failure.retry_after_seconds * 1000
        return failure.may_repeat and repeat_at < made_at(job.id) + self._wait_ms

    def with_wait(self, call: Call, job: Job, result: Command) -> Command:
        """Tell a task that is postponed how long the circuit held its job, so that its total wait stays bounded."""
        if not (call.began_open and isinstance(result, JobDone) and result.postponement):
            return result
        held_ms = min(max(job.due_at - JOB_LEASE_MS - made_at(job.id), 0), self._wait_ms)
        return replace(result, postponement=replace(result.postponement, held_seconds=held_ms // 1000))
