"""The loops of a namespace other than the default one wait until they have work, instead of polling for it.

Each loop declares how its work is found (`Loop.due`). One statement reads all of a namespace's due times. It runs at
each tick while the namespace is in use, and again when one of those times comes. Any other work follows from work that
was due, so a namespace that nobody uses needs no query.

Before a server changes a namespace, it records in the default namespace that it will be using it for some seconds.
Every server reads that record at each tick. So they learn of new work without any notification, even if the server
that made it dies at once. A slow round over all namespaces finds what was changed in any other way.
"""

import asyncio
import contextlib
import logging
import math
import random
import secrets
import time
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass

from podium_engine.model.errors import Unavailable
from podium_engine.model.jobs import JOB_LEASE_MS
from podium_engine.model.namespaces import Namespace
from podium_engine.runtime.background import ON_USE, TICK_SECONDS, Background, Expiry, Loop, Wait
from podium_engine.store import due, namespace_uses
from podium_engine.store.database import Database
from podium_engine.store.statements import Lookup

log = logging.getLogger(__name__)

ROUND_SECONDS = 300
# SQLite has no other server, and a round opens every file.
SQLITE_ROUND_SECONDS = 3600
# While the record of uses cannot be read, as when the default namespace's node is down.
_ROUND_WITHOUT_RECORD_SECONDS = 10
# How long a use is recorded for. It is renewed when two seconds are left, and a change needs one.
USE_SECONDS = 3.0
# A change waits no longer for the record, which is then written when that is possible.
_RECORD_SECONDS = 0.25
_MAX_RETRY_SECONDS = 3
# The statement's plan takes more than a megabyte in each Postgres process, so only a busy namespace keeps one.
_CHECKS_FOR_OWN_PLAN = 10
_KEEP_USES_MS = 2 * ROUND_SECONDS * 1000
_TICK_MS = round(TICK_SECONDS * 1000)
_DAY_MS = 86_400_000


@dataclass(slots=True, eq=False)
class _Waiter:
    wakeup: asyncio.Event
    times: list[Lookup | Expiry]
    conditions: list[Callable[[], object]]
    follows_use: bool
    # Whether the namespace has been used since this loop was last woken for that.
    was_used: bool
    is_waiting: bool = False
    due_at: float = math.inf


class Standby:
    """One namespace's waiting loops. The default namespace has one too, which nothing ticks and no loop waits in."""

    def __init__(self, namespace: Namespace, database: Database, standbys: "Standbys") -> None:
        self.namespace = namespace
        self._database = database
        self.standbys = standbys
        self._waiters: list[_Waiter] = []
        # Those that need a look at every tick.
        self._with_conditions: list[_Waiter] = []
        self._times: dict[Lookup, int] = {}
        self._first_due_at = math.inf
        self._settings_at = namespace.updated_at
        # It rises after any server has used the namespace.
        self.uses = 0
        self._users = 0
        self._was_used = False
        self._is_outdated = True
        self._is_in_round = False
        self._retry_at = self._checked_at = 0.0
        # How many checks have followed each other closely.
        self._series = 0
        self._has_new_waiter = False
        self._checking: asyncio.Task[None] | None = None
        self._has_logged_fault = False
        # The first round comes at a random time, which spreads the namespaces' rounds.
        self._round_at = time.monotonic() - random.uniform(0, standbys.round_seconds)
        self._recorded_until = 0.0 if database.is_shared and not namespace.is_default else math.inf

    def start(self) -> None:
        if not self.namespace.is_default:
            self.standbys.all[self.namespace.location] = self

    async def stop(self) -> None:
        """Call this before the database closes."""
        if self.standbys.all.get(self.namespace.location) is self:
            del self.standbys.all[self.namespace.location]
        if self.namespace.is_default:
            await self.standbys.checks.stop()
        elif self._checking:
            self._checking.cancel()
            await asyncio.wait([self._checking])

    def wait_of(self, loop: Loop, wakeup: asyncio.Event) -> Wait | None:
        if self.namespace.is_default or not loop.due:
            return None
        times = [each for each in loop.due if isinstance(each, Lookup | Expiry)]
        follows_use = ON_USE in loop.due
        waiter = _Waiter(wakeup, times, [each for each in loop.due if callable(each)], follows_use, follows_use)
        self._waiters.append(waiter)
        self._with_conditions += [waiter] * bool(waiter.conditions)
        self._is_outdated = True

        async def wait() -> None:
            waiter.is_waiting = self._has_new_waiter = True
            await wakeup.wait()
            waiter.is_waiting = False
            # Its step will change what is due, so it is not woken again until that has been read.
            waiter.due_at = math.inf

        return wait

    def note_step(self, loop: Loop) -> None:
        self._is_outdated |= any(isinstance(each, Lookup | Expiry) for each in loop.due)

    @property
    def is_recorded(self) -> bool:
        return time.monotonic() < self._recorded_until - 1

    async def record_use(self) -> None:
        """Tell the other servers of a change that is about to be made, unless `is_recorded`."""
        await self.standbys.record(self)

    def note_use(self) -> None:
        """Note that this server has changed something."""
        self._was_used = True
        self.uses += 1

    @contextlib.asynccontextmanager
    async def in_use(self) -> AsyncIterator[None]:
        """Enclose a request that may change something other than by a command."""
        self._users += 1
        try:
            if not self.is_recorded:
                await self.record_use()
            yield
        finally:
            self._users -= 1
            self.note_use()

    def _tick(self, now: int, round_seconds: float, *, is_used_elsewhere: bool) -> None:
        is_used = is_used_elsewhere or self._settings_at != self.namespace.updated_at
        self.uses += is_used
        if self._was_used or self._users:
            is_used, self._was_used = True, False
            if self._recorded_until < time.monotonic() + 2:
                self.standbys.unrecorded.add(self)
        if is_used:
            self._round_at, self._settings_at = time.monotonic(), self.namespace.updated_at
            self._is_outdated, self._retry_at = True, 0.0
            self._tell_of_use()
        elif time.monotonic() > self._round_at + round_seconds:
            self._round_at = time.monotonic()
            self._is_outdated = self._is_in_round = True
        if self._is_outdated or self._has_new_waiter or self._first_due_at <= now + _TICK_MS:
            self._wake(now + _TICK_MS)
        for waiter in self._with_conditions:
            for condition in waiter.conditions:
                if condition() and waiter.is_waiting:
                    waiter.wakeup.set()
        if self._is_outdated and not self._checking and time.monotonic() >= self._retry_at:
            self._is_outdated = False
            self._checking = self.standbys.checks.spawn(self._check())

    def _tell_of_use(self) -> None:
        for waiter in self._waiters:
            waiter.was_used = waiter.follows_use

    def _wake(self, until: float) -> None:
        self._has_new_waiter, self._first_due_at = False, math.inf
        for waiter in self._waiters:
            if not waiter.is_waiting:
                continue
            if waiter.was_used or waiter.due_at <= until:
                waiter.was_used = False
                waiter.wakeup.set()
            else:
                self._first_due_at = min(self._first_due_at, waiter.due_at)

    async def _check(self) -> None:
        lookups = {each.oldest if isinstance(each, Expiry) else each for one in self._waiters for each in one.times}
        is_in_series = time.monotonic() < self._checked_at + USE_SECONDS
        self._checked_at, self._series = time.monotonic(), self._series + 1 if is_in_series else 0
        # While the namespace is in use beside an old snapshot, it costs less to take these as due than to read them.
        skips_dead_rows = self._database.bounds.are_in_use and self._checked_at < self._round_at + USE_SECONDS
        assumed = dict.fromkeys(lookups & due.PAST_DEAD_ROWS if skips_dead_rows else (), 0)
        try:
            async with self._database.reading() as connection:
                if self._series < _CHECKS_FOR_OWN_PLAN:
                    connection.share_plans()
                self._times = await due.read(connection, lookups - assumed.keys()) | assumed
        except Exception as error:
            if not isinstance(error, Unavailable) and not self._has_logged_fault:
                self._has_logged_fault = True
                log.exception("Looking for the due work of the namespace %s failed", self.namespace.name)
            self._is_outdated, self._retry_at = True, time.monotonic() + random.uniform(0, _MAX_RETRY_SECONDS)
            self._notice_outage()
        else:
            # Only now, or in an outage the loops of every idle namespace would start to fail and retry.
            if self._is_in_round:
                self._is_in_round = False
                self._tell_of_use()
            for waiter in self._waiters:
                waiter.due_at = min(map(self._time_of, waiter.times), default=math.inf)
            self._wake(self.standbys.now() + _TICK_MS)
        finally:
            self._checking = None

    def _notice_outage(self) -> None:
        """A job's runner must see an outage for itself, since a lease that expires in one is not a lost attempt."""
        self._wake(self.standbys.now() + JOB_LEASE_MS)

    def _time_of(self, source: Lookup | Expiry) -> float:
        if isinstance(source, Lookup):
            return self._times.get(source, math.inf)
        days = source.days()
        return math.inf if days is None else self._times.get(source.oldest, math.inf) + days * _DAY_MS


class Standbys:
    """The ticks of all of a server's namespaces, and its part in the record of uses."""

    def __init__(self, default: Database) -> None:
        self._default = default
        self._server = secrets.token_hex(6)
        # By the namespace's location.
        self.all: dict[str, Standby] = {}
        self.unrecorded: set[Standby] = set()
        self.checks = Background()
        self._recording = asyncio.Lock()
        self._record_failed_at = -math.inf
        self._used_elsewhere: set[str] = set()
        # The database's time at the last reading, and this process's.
        self._read_at_ms, self._read_at = 0, time.monotonic()
        self._forgot_at_ms = 0

    def loops(self) -> list[Loop]:
        """Separate loops, so that namespaces on a working node go on while the default one's does not answer."""
        return [
            Loop("Reading which namespaces are in use", self.read_uses, kind="core"),
            Loop("Recording which namespaces are in use", self._renew_uses, kind="core"),
            Loop("Waking the loops of namespaces", self.tick, kind="core"),
        ]

    @property
    def round_seconds(self) -> float:
        return ROUND_SECONDS if self._default.is_shared else SQLITE_ROUND_SECONDS

    def now(self) -> int:
        since_ms = round((time.monotonic() - self._read_at) * 1000)
        return self._default.clock(self._read_at_ms + since_ms if self._read_at_ms else time.time_ns() // 1_000_000)

    async def tick(self) -> None:
        used, self._used_elsewhere = self._used_elsewhere, set()
        lacks_record = time.monotonic() > self._read_at + _ROUND_WITHOUT_RECORD_SECONDS
        now, round_seconds = self.now(), _ROUND_WITHOUT_RECORD_SECONDS if lacks_record else self.round_seconds
        for location, standby in self.all.items():
            standby._tick(now, round_seconds, is_used_elsewhere=location in used)

    async def read_uses(self) -> None:
        if not (self.all and self._default.is_shared):
            self._read_at_ms, self._read_at = 0, time.monotonic()
            return
        try:
            async with self._default.reading() as connection:
                # A use that is recorded as this reads may be missed, but is then seen by the next reading.
                now, used = await namespace_uses.by_others(connection, self._server, self._read_at_ms)
        except Unavailable:
            for standby in self.all.values():
                standby._notice_outage()
            raise
        self._read_at_ms, self._read_at = now, time.monotonic()
        self._used_elsewhere |= used

    async def record(self, standby: Standby) -> None:
        """Those that ask during one write share the next."""
        self.unrecorded.add(standby)
        if time.monotonic() > self._record_failed_at + USE_SECONDS:
            writing = self.checks.spawn(self._record_quietly())
            if not (await asyncio.wait([writing], timeout=_RECORD_SECONDS))[0]:
                self._record_failed_at = time.monotonic()

    async def _record_quietly(self) -> None:
        try:
            await self._renew_uses()
        except Unavailable:
            self._record_failed_at = time.monotonic()

    async def _renew_uses(self) -> None:
        async with self._recording:
            if not (used := [each for each in self.unrecorded if each._recorded_until < time.monotonic() + 2]):
                self.unrecorded.clear()
                return
            began_at = time.monotonic()
            await self._write(each.namespace.location for each in used)
            self._record_failed_at = -math.inf
            self.unrecorded.difference_update(used)
            for each in used:
                each._recorded_until = began_at + USE_SECONDS

    async def _write(self, locations: Iterable[str]) -> None:
        async with self._default.transaction() as connection:
            await namespace_uses.put(connection, self._server, set(locations), round(USE_SECONDS * 1000))
            if self._read_at_ms > self._forgot_at_ms + _KEEP_USES_MS:
                self._forgot_at_ms = self._read_at_ms
                await namespace_uses.forget(connection, self._read_at_ms - _KEEP_USES_MS)
