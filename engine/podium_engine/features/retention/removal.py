"""Removing runs: read them, archive them outside any transaction, then lock and delete those that have not changed."""

import asyncio
from collections.abc import Iterator, Sequence

import msgspec

from podium_engine.features.files import queries as file_queries
from podium_engine.features.retention import removal_queries
from podium_engine.features.retention.archive import Archive
from podium_engine.features.retention.removal_queries import State
from podium_engine.model.changes import Changes
from podium_engine.model.commands import ChildEnded, MailboxMessage, ReviveChild, Terminate, Wake
from podium_engine.model.errors import Busy, Conflict, Invalid, NotFound, Unavailable, no_such_workflow
from podium_engine.model.payload import decode
from podium_engine.model.records import is_id
from podium_engine.runtime.commands import Commands
from podium_engine.runtime.commit.pending import Committed
from podium_engine.runtime.protocols import SaveChanges
from podium_engine.store import reading
from podium_engine.store.database import Database

BATCH_RUNS = 100
# Of a run with more rows, the run's own row is deleted first, so that nothing can read or retry half a run.
BATCH_ROWS = 5000
# The rest are then deleted this many to a transaction.
SLICE_ROWS = 1000
_UNFINISHED_CHECK_SECONDS = 60
_BETWEEN_SLICES_SECONDS = 0.002
_MAX_TRIES = 20
_read_mailbox_message = msgspec.json.Decoder(ReviveChild).decode

# Why each run was not removed, by run id.
Problems = dict[str, Exception]


class Removal:
    def __init__(
        self,
        database: Database,
        commands: Commands,
        save: SaveChanges,
        archive: Archive | None,
        collect_files: asyncio.Event,
    ) -> None:
        self._database = database
        self._commands = commands
        self._save = save
        self._archive = archive
        self._collect_files = collect_files
        self._missing: set[str] = set()
        self.orphans_wakeup = asyncio.Event()

    def require_archive(self) -> None:
        if not self._archive:
            raise Conflict(
                "archiveWorkflow=true asks for a copy, but this server has no archive, so nothing was removed. "
                "Set PODIUM_ARCHIVE_URL, or send archiveWorkflow=false to remove without a copy."
            )

    async def remove(self, run_ids: Sequence[str], *, archives: bool) -> Problems:
        """Remove runs for a request.

        An open run is terminated first or, as in Conductor, refused if it is to be archived.
        """
        problems: Problems = {run_id: no_such_workflow(run_id) for run_id in run_ids if not is_id(run_id)}
        wanted = [run_id for run_id in run_ids if run_id not in problems]
        for tries in range(_MAX_TRIES):
            await asyncio.sleep(tries * 0.02)
            for start in range(0, len(wanted), BATCH_RUNS):
                page = wanted[start : start + BATCH_RUNS]
                for run_id in page:
                    problems.pop(run_id, None)
                problems |= await self._try(page, archives=archives)
            if not (wanted := [run_id for run_id in wanted if isinstance(problems.get(run_id), Busy)]):
                break
        return problems

    async def _try(self, run_ids: list[str], *, archives: bool) -> Problems:
        try:
            async with self._database.reading() as connection:
                found = await removal_queries.states(connection, run_ids)
        except Unavailable as error:
            return dict.fromkeys(run_ids, error)
        problems: Problems = {run_id: no_such_workflow(run_id) for run_id in run_ids if run_id not in found}
        unready = [run for run in found.values() if run.is_open or run.mailbox_messages]
        obstacles = await asyncio.gather(*(self._make_ready(run, archives=archives) for run in unready))
        problems.update(zip((run.id for run in unready), obstacles, strict=True))
        ready = [run for run in found.values() if run.id not in problems]
        return problems | await self.remove_ended(ready, archives=archives, with_dead_letters=True)

    async def _make_ready(self, run: State, *, archives: bool) -> Exception:
        """Terminate an open run or have its mailbox processed, and return why it cannot be removed yet.

        A run must end first, since that notifies its parent and children and releases its permit. Its mailbox must be
        empty, since a message could reopen it.
        """
        if run.is_open and await self._is_ending(run.id):
            return Conflict(
                f"Workflow {run.id} is running its finally lists, so it has not been removed. "
                "Remove it when they have ended, or terminate it again to end it without them."
            )
        if run.is_open and archives:
            advice = "Terminate it first, or remove it with archiveWorkflow=false."
            return Invalid.at("archiveWorkflow", f"Cannot archive workflow {run.id}: it is {run.status}. {advice}")
        try:
            await self._commands.submit(run.id, Terminate("It was removed.") if run.is_open else Wake())
        except Conflict:
            pass
        except Exception as error:
            # The commit loop has already waited for this run, so do not report `Busy`, which `remove` would retry.
            return Unavailable(str(error)) if isinstance(error, Busy) else error
        return _busy(run.id)

    async def _is_ending(self, run_id: str) -> bool:
        async with self._database.reading() as connection:
            execution = await reading.execution(connection, run_id)
        return execution is not None and execution.status == "RUNNING" and "ending" in decode(execution.progress)

    async def remove_ended(self, runs: Sequence[State], *, archives: bool, with_dead_letters: bool) -> Problems:
        problems = await self._archive.put_all(list(runs)) if self._archive and archives else {}
        for batch in _batches([run for run in runs if run.id not in problems]):
            try:
                async with self._database.transaction() as connection:
                    locked = await removal_queries.states(
                        connection, await removal_queries.lock(connection, [run.id for run in batch])
                    )
                    unchanged = [run for run in batch if locked.get(run.id) == run]
                    kept_files = await file_queries.release(connection, [run.id for run in unchanged])
                    await removal_queries.delete_runs(
                        connection, unchanged, with_dead_letters=with_dead_letters, max_rows=BATCH_ROWS
                    )
                if kept_files:
                    self._collect_files.set()
                problems |= {run.id: _busy(run.id) for run in batch if locked.get(run.id) != run}
                for run in unchanged:
                    if run.rows > BATCH_ROWS:
                        await self._delete_rest(run.id)
            except Unavailable as error:
                problems |= {run.id: error for run in batch}
        return problems

    async def _delete_rest(self, run_id: str) -> None:
        while True:
            async with self._database.transaction() as connection:
                if not await removal_queries.delete_some_rows(connection, run_id, SLICE_ROWS):
                    return
            await asyncio.sleep(_BETWEEN_SLICES_SECONDS)

    async def finish_removals(self) -> float:
        """Delete the rest of any large run whose removal was interrupted."""
        async with self._database.reading() as connection:
            run_ids = await reading.runs_being_removed(connection)
        for run_id in run_ids:
            await self._delete_rest(run_id)
        return _UNFINISHED_CHECK_SECONDS

    def note_missing_runs(self, committed: Committed) -> None:
        """Note the runs that were woken but do not exist.

        A mailbox message is written without checking that its recipient exists. The `Wake` that follows every message
        detects a removed one.
        """
        for entry, result in committed.outcomes:
            if isinstance(result, NotFound) and isinstance(entry.command, Wake):
                self._missing.add(entry.execution_id)
                self.orphans_wakeup.set()

    async def clear_orphaned_mailboxes(self) -> float:
        """Delete the mailbox messages of removed runs.

        If this fails they remain, and the timers wake their runs again.
        """
        run_ids, changes = [self._missing.pop() for _ in range(min(len(self._missing), BATCH_RUNS))], Changes()
        if run_ids:
            async with self._database.transaction() as connection:
                for run_id, body in await removal_queries.take_orphaned_messages(connection, run_ids):
                    changes.mailbox_messages += _bounce(run_id, body)
                await self._save(connection, changes)
        for recipient, _ in changes.mailbox_messages:
            self._commands.post(recipient, Wake())
        return 0 if self._missing else 3600


def _bounce(child_id: str, body: str) -> list[tuple[str, MailboxMessage]]:
    """Return the failure reply to an undeliverable message. Only the sender of a `ReviveChild` waits for one."""
    mailbox_message = _read_mailbox_message(body) if decode(body)["type"] == ReviveChild.__name__ else None
    if not (mailbox_message and mailbox_message.parent_id and mailbox_message.parent_task_id):
        return []
    reason = (
        f"The sub-workflow {child_id} has been removed. To start a new one, retry with resumeSubworkflowTasks=false."
    )
    return [
        (
            mailbox_message.parent_id,
            ChildEnded(mailbox_message.parent_task_id, child_id, mailbox_message.generation, "FAILED", "{}", reason),
        )
    ]


def _busy(run_id: str) -> Busy:
    return Busy(f"Workflow {run_id} keeps changing, or another server is holding it, so it has not been removed.")


def _batches(runs: Sequence[State]) -> Iterator[list[State]]:
    batch: list[State] = []
    rows = 0
    for run in runs:
        if batch and rows + run.rows > BATCH_ROWS:
            yield batch
            batch, rows = [], 0
        batch.append(run)
        rows += run.rows
    if batch:
        yield batch
