"""Deferring a run's commands while the blob store is read or written for them, outside any transaction."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from podium_engine.model.changes import Changes
from podium_engine.model.commands import ChildEnded, Wake
from podium_engine.model.errors import Unavailable
from podium_engine.model.large.pointers import POINTER, POINTER_OPENING
from podium_engine.model.large.reading import NotFetched
from podium_engine.runtime.commit.pending import PendingCommand
from podium_engine.runtime.payloads.service import Payloads
from podium_engine.runtime.payloads.writing import NewBlob

# After waiting this long for a read, a command is applied without the steps that follow it. A wakeup takes those.
PATIENCE_SECONDS = 2.0
_MAX_READS = 5000


class NotUploaded(Exception):
    """A decision names new blobs. It is discarded, and made again once they are durable."""

    def __init__(self, blobs: list[NewBlob]) -> None:
        self.blobs = blobs


def blob_uses_in(changes: Changes) -> list[tuple[str, str]]:
    """Return the run id and key for each pointer that is stored, or is on its way to a run."""
    return [
        (run_id, found[1])
        for run_id, text in _texts(changes)
        if POINTER_OPENING in text
        for found in POINTER.finditer(text)
    ]


def _texts(changes: Changes) -> Iterator[tuple[str, str]]:
    """Other rows get their payloads from these, in the same run."""
    for run in changes.executions:
        if not (run.input.is_plain and run.output.is_plain and run.variables.is_plain):
            yield from ((run.id, run.input.column), (run.id, run.output.column), (run.id, run.variables.column))
    for task in changes.tasks:
        if not (task.input.is_plain and task.output.is_plain):
            yield from ((task.execution_id, task.input.column), (task.execution_id, task.output.column))
    for former in changes.former_payloads:
        yield from ((former.execution_id, former.input), (former.execution_id, former.output))
    for buffered in changes.buffered:
        yield buffered.execution_id, buffered.body
    for addressee, message in changes.mailbox_messages:
        if isinstance(message, ChildEnded):
            yield addressee, message.output


class BlobWaits:
    def __init__(
        self,
        payloads: Payloads,
        enqueue: Callable[[PendingCommand], None],
        finish: Callable[[PendingCommand, Any], None],
    ) -> None:
        self._payloads = payloads
        self._enqueue = enqueue
        self._finish = finish

    def defer(self, entries: Sequence[PendingCommand], lacking: NotFetched | NotUploaded, *, ends_run: bool) -> None:
        """`ends_run` says that the run's mailbox holds a cancellation."""
        for entry in entries:
            entry.fetched = entry.fetched or self._payloads.new_fetched()
            self._payloads.background.spawn(self._wait(entry, lacking, ends_run or entry.ends_run))

    async def _wait(self, entry: PendingCommand, lacking: NotFetched | NotUploaded, ends_run: bool) -> None:
        assert entry.fetched
        # A wakeup has nothing to apply but the steps, and an upload is needed by the command itself.
        may_skip_steps = isinstance(lacking, NotFetched) and not (entry.skips_steps or type(entry.command) is Wake)
        try:
            if len(entry.fetched.own) > _MAX_READS:
                raise Unavailable(f"One step reads more than {_MAX_READS} parts of large payloads.")
            async with asyncio.timeout(PATIENCE_SECONDS if may_skip_steps or ends_run else None):
                with self._payloads.noting_outage(entry.execution_id):
                    if isinstance(lacking, NotUploaded):
                        await self._payloads.upload(lacking.blobs)
                    else:
                        await self._payloads.fetch(lacking.read, entry.fetched)
        except Exception as error:
            if not (may_skip_steps or ends_run):
                # A wakeup's cause stays in the database, where the timer loop finds it again.
                self._finish(entry, error)
                return
            entry.skips_steps = True
            entry.fetched.refusal = (str(error) or "The blob store did not answer in time.") if ends_run else None
        self._enqueue(entry)
