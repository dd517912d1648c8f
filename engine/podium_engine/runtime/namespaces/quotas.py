"""The part of a batch that refuses the API's starts and recoveries past a namespace's quotas.

It comes after deciding, so a repeated start, which changes nothing, is never refused. A batch with a start holds the
lock on one row from its count until its commit, so the quotas hold across partitions and servers.
"""

import math
from collections.abc import Collection

from podium_engine.model.commands import Recover, Start
from podium_engine.model.errors import Busy, OverQuota
from podium_engine.model.namespaces import Namespace
from podium_engine.model.namespaces.settings import Quotas
from podium_engine.runtime.commit.deciding import RunBatch
from podium_engine.runtime.commit.pending import PendingCommand
from podium_engine.store import quotas as counts
from podium_engine.store.database import Connection
from podium_engine.store.quotas import QuotaUse

_MICROSECONDS = 1_000_000
_MAX_INTERVAL = 365 * 86_400 * _MICROSECONDS


class Allowance:
    """What is left of the quotas at one moment."""

    def __init__(self, name: str, quotas: Quotas, use: QuotaUse, open_runs: int, now: int) -> None:
        self._name = name
        self._quotas = quotas
        self.use = use
        self._open_runs = open_runs
        self._now_us = now * 1000

    @classmethod
    async def read(cls, connection: Connection, namespace: Namespace, now: int) -> "Allowance":
        quotas, use = namespace.settings.quotas, await counts.lock(connection)
        # A later statement than the lock, so that it sees the runs of the transaction that held it.
        open_runs = await counts.count_open_runs(connection, quotas.open_runs) if quotas.open_runs else 0
        return cls(namespace.name, quotas, use, open_runs, now)

    def take(self, *, opens_run: bool = True) -> None:
        """Count one start, or raise `OverQuota`."""
        quotas, stored = self._quotas, self.use.stored_bytes
        if quotas.stored_bytes is not None and stored >= quotas.stored_bytes:
            advice = f"It stores {stored:,} bytes. Remove runs or files, or shorten its retention."
            raise self._refusal("storedBytes", f"{quotas.stored_bytes:,}", advice, 10)
        if opens_run and quotas.open_runs is not None and self._open_runs >= quotas.open_runs:
            advice = "Try again when a run has ended." if quotas.open_runs else "An admin of the server can raise it."
            raise self._refusal("openRuns", f"{quotas.open_runs:,}", advice, 1)
        if quotas.starts_per_second is not None:
            self.use = self.use._replace(starts_until=self._after_start(quotas.starts_per_second))
        self._open_runs += opens_run

    def _after_start(self, rate: float) -> int:
        """Starts may be ahead of an even pace by one second's worth, or by one start if that is more."""
        if not rate:
            raise self._refusal("startsPerSecond", "0", "It takes no starts.", 10)
        interval = int(min(_MICROSECONDS / rate, _MAX_INTERVAL))
        latest = self._now_us + max(interval, _MICROSECONDS)
        # Past `latest`, the time was set under a lower quota, and must not outlast it.
        ahead = self._now_us if self.use.starts_until > latest + _MICROSECONDS else self.use.starts_until
        if (until := max(ahead, self._now_us) + interval) > latest:
            seconds = math.ceil((until - latest) / _MICROSECONDS)
            raise self._refusal("startsPerSecond", f"{rate:g}", "Try again shortly.", seconds)
        return until

    def _refusal(self, quota: str, value: str, advice: str, seconds: int) -> OverQuota:
        return OverQuota(f"The namespace {self._name} has reached its quota {quota} of {value}. {advice}", seconds)


async def enforce_quotas(connection: Connection, namespace: Namespace, groups: Collection[RunBatch], now: int) -> None:
    if not (limited := [(group, entry) for group in groups if (entry := _limited_entry(group))]):
        return
    allowance = await Allowance.read(connection, namespace, now)
    before = allowance.use
    for group, entry in limited:
        command = entry.command
        try:
            allowance.take(opens_run=not isinstance(command, Recover) or any(each.ended_as for each in command.path))
        except OverQuota as refusal:
            # The run's other commands are decided again without this one.
            group.refuse(Busy("A recovery of this workflow was refused in the same batch."))
            group.answers = [
                refusal if each is entry else busy
                for each, busy in zip(group.entries, group.answers or (), strict=True)
            ]
    if allowance.use != before:
        await counts.save(connection, allowance.use)


def _limited_entry(group: RunBatch) -> PendingCommand | None:
    """A start by a schedule, a message or another run would be lost if it were refused."""
    if not (group.answers and group.changes.executions):
        return None
    for entry, answer in zip(group.entries, group.answers, strict=True):
        command = entry.command
        is_start = isinstance(command, Start) and command.event is None and command.origin is None
        if entry.is_request and (is_start or isinstance(command, Recover)) and not isinstance(answer, Exception):
            return entry
    return None
