"""The archive: one JSON file for each removed run, and a copy of each of its files, in a folder or a bucket."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator

from podium_engine.features.files import queries as file_queries
from podium_engine.features.files.model import FileHandle
from podium_engine.features.files.service import Files
from podium_engine.features.history.service import write_history
from podium_engine.features.loop_items.queries import for_each_tasks
from podium_engine.features.loop_items.service import all_items
from podium_engine.features.retention import removal_queries
from podium_engine.features.retention.removal_queries import State
from podium_engine.features.runs.reader import Reader, Reads
from podium_engine.features.runs.spool import Spool
from podium_engine.features.runs.writing import write_logs, write_run
from podium_engine.features.secrets.service import Vault
from podium_engine.model.errors import Unavailable
from podium_engine.model.messages import Origin
from podium_engine.model.payload import encode, iso_time
from podium_engine.net.blobs import Content, blob_store_at
from podium_engine.runtime.payloads.showing import Showing
from podium_engine.runtime.plans import Plans
from podium_engine.store import task_logs
from podium_engine.views.masking import Mask
from podium_engine.views.message_masking import ShownBody
from podium_engine.views.message_secrets import read_message

FORMAT = 1
_AT_ONCE = 4
_FILES_AT_ONCE = 200


class ArchiveFailed(Unavailable):
    pass


class Archive:
    def __init__(self, reads: Reads, plans: Plans, vault: Vault, files: Files, showing: Showing, url: str) -> None:
        self._showing = showing
        self._reads = reads
        self._plans = plans
        self._vault = vault
        self._files = files
        self._target = blob_store_at(url, "PODIUM_ARCHIVE_URL")
        self._permits = asyncio.Semaphore(_AT_ONCE)

    async def put_all(self, runs: list[State]) -> dict[str, Exception]:
        """Return the error of each run that was not archived. After one failed write, the rest are not attempted."""
        problems: dict[str, Exception] = {}
        failure: ArchiveFailed | None = None

        async def put(run: State) -> None:
            nonlocal failure
            async with self._permits:
                try:
                    if failure:
                        problems[run.id] = failure
                    else:
                        await self._put(run)
                except ArchiveFailed as error:
                    problems[run.id] = failure = error
                except Exception as error:
                    problems[run.id] = error

        await asyncio.gather(*map(put, runs))
        return problems

    async def _put(self, run: State) -> None:
        """Archive one run. The name includes a digest of its state, so a slow server cannot overwrite a newer copy."""
        name = f"{iso_time(run.ended_at)[:10]}/{run.id}"
        for start in range(0, run.files, _FILES_AT_ONCE):
            for file in (await self._files.page(run.id, start, _FILES_AT_ONCE)).results:
                stored = await self._files.open(run.id, file.file_handle_id)
                async with contextlib.aclosing(self._files.contents.read(stored)) as pieces:
                    await self._store(f"{name}.files/{stored.file.id}", pieces)
        with await self._reads.spooled(functools.partial(self._write, run), "", has_limit=False) as document:
            async with contextlib.aclosing(self._showing.chunks(document.chunks())) as whole:
                await self._store(
                    f"{name}.{run.digest}.json", whole if document.has_large_values else document.as_file()
                )

    async def _store(self, key: str, content: Content) -> None:
        try:
            await self._target.put(key, content)
        except Unavailable as error:
            raise ArchiveFailed(f"Cannot write to the archive, so the run is not removed. {error}") from None

    async def _write(self, run: State, reader: Reader, out: Spool) -> None:
        connection = reader.connection
        now, execution = await connection.now(), await reader.execution(run.id)
        plan = await self._plans.one(connection, execution.snapshot_hash)
        mask = await reader.whole_mask(plan, execution)
        await out.write(b'{"format":%d,"archivedTime":%d,"workflow":' % (FORMAT, now))
        await write_run(reader, out, execution, plan, mask, include_tasks=True)
        await out.write(b',"logs":{')
        if run.log_lines:
            await _write_all_logs(reader, out, run.id, mask)
        await out.write(b'},"items":{')
        if run.items:
            await _write_all_items(reader, out, run.id, mask)
        await out.write(b'},"messages":')
        await _write_list(reader, out, _messages(reader, run.id))
        await out.write(b',"deadLetters":')
        await _write_list(reader, out, self._dead_letters(reader, run.id, plan.definition.masked_fields))
        if run.files:
            await out.write(b',"files":')
            await _write_list(reader, out, _files(reader, run))
        await out.write(b',"history":')
        await write_history(reader, out, execution, plan)
        await out.write(b"}")

    async def _dead_letters(self, reader: Reader, run_id: str, masked_keys: list[str]) -> AsyncIterator[object]:
        async for letter in removal_queries.dead_letters_of(reader.connection, run_id):
            body = ShownBody(read_message(letter.origin, Origin), masked_keys, self._vault.secrets)
            yield {"createTime": letter.created_at, "reason": body.reason(letter.reason), "body": body.text}


async def _write_all_logs(reader: Reader, out: Spool, run_id: str, mask: Mask) -> None:
    separator = b""
    async for task_ids in reader.id_slices(removal_queries.tasks_with_logs(run_id)):
        for task_id, lines in zip(task_ids, await task_logs.sizes(reader.connection, task_ids), strict=True):
            await out.write(separator + encode(task_id) + b":")
            await write_logs(reader, out, lines, mask)
            separator = b","


async def _write_all_items(reader: Reader, out: Spool, run_id: str, mask: Mask) -> None:
    separator = b""
    async for loop in reader.tasks(for_each_tasks(run_id)):
        await out.write(separator + encode(loop.id) + b":")
        await _write_list(reader, out, all_items(reader, loop, mask))
        separator = b","


async def _files(reader: Reader, run: State) -> AsyncIterator[object]:
    for start in range(0, run.files, _FILES_AT_ONCE):
        for file in await file_queries.uploaded_by(reader.connection, run.id, start, _FILES_AT_ONCE):
            yield FileHandle.of(file)


async def _messages(reader: Reader, run_id: str) -> AsyncIterator[object]:
    async for entry in removal_queries.history_of(reader.connection, run_id):
        yield {
            "createTime": entry.created_at,
            "source": entry.source,
            "messageId": entry.message_id,
            "handler": entry.handler,
            "action": entry.action,
            "outcome": entry.outcome,
            "detail": entry.detail,
        }


async def _write_list(reader: Reader, out: Spool, items: AsyncIterator[object]) -> None:
    separator = b""
    await out.write(b"[")
    async for item in items:
        await out.write(separator + encode(item))
        await reader.pause()
        separator = b","
    await out.write(b"]")
