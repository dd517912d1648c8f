"""One copy, in the order that keeps each run going in exactly one place.

1. Check everything that can be checked, and make the target's tables. A new namespace is in the state "copying".
2. Freeze the source.
3. Copy the blobs and the vectors, to which nothing in the target refers yet.
4. Copy the rows, from one snapshot and in one transaction. It also writes a receipt, by which a later attempt can tell.
5. Make the new namespace ready.

A failure before that transaction's commit unfreezes the source. After a kill, or a commit whose outcome is unknown, the
source stays frozen, and only the same copy can be run again.
"""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from podium_engine.bootstrap.copying import blobs
from podium_engine.bootstrap.copying.installs import Install, in_transaction
from podium_engine.bootstrap.copying.vectors import VectorCopy
from podium_engine.bootstrap.storage import Storage
from podium_engine.features.blob_store.service import CheckedStore
from podium_engine.features.namespaces import queries as registry_rows
from podium_engine.features.secrets import queries as secret_queries
from podium_engine.features.secrets.keyring import is_encrypted
from podium_engine.model.errors import Conflict, Invalid, PodiumError
from podium_engine.model.namespaces import DEFAULT_NAMESPACE, NAMESPACE_NAME, Namespace
from podium_engine.model.records import Receipt
from podium_engine.net.blobs import BlobStore
from podium_engine.store import receipts, webhooks
from podium_engine.store.copying import freezing, rows
from podium_engine.store.copying.freezing import Freeze
from podium_engine.store.database import Connection, Database
from podium_engine.store.schema import receipts as receipts_table
from podium_engine.store.schema.access import access_keys
from podium_engine.store.statements import Insert

# Longer than a lease, so that the calls of a server that has died are not waited for in vain.
CALLS_SECONDS = 30.0
_POLL_SECONDS = 0.1
_KEEP_ALIVE_SECONDS = 5
_RECEIPT = Insert(receipts_table)


@dataclass(frozen=True, kw_only=True)
class CopyOptions:
    # The source is left running, and the copy is frozen instead.
    keeps_source: bool = False
    # None copies the keys only if the target has none.
    copies_keys: bool | None = None
    copies_vectors: bool = True
    # The process's variables, which name the target's vector stores.
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass
class Copied:
    rows: int = 0
    blobs: int = 0
    vectors: int = 0
    keys: int = 0
    left_keys_behind: bool = False
    has_encrypted_values: bool = False


class AlreadyCopied(Conflict):
    pass


class _CallsInFlight(Exception):
    pass


class Copy:
    def __init__(
        self,
        source: Install,
        name: str,
        target: Install,
        new_name: str,
        options: CopyOptions,
        say: Callable[[str], None],
    ) -> None:
        self._source, self._target, self._options, self._say = source, target, options, say
        self.name, self.new_name = name, new_name
        self._is_between_defaults = name == new_name == DEFAULT_NAMESPACE
        self._freeze = Freeze(secrets.token_hex(8), secrets.token_hex(8), target.describe(new_name))
        self._has_frozen = self._may_unfreeze = self._may_have_committed = False
        self._copied = Copied()

    async def check(self) -> None:
        """Raise if the copy cannot be made. This changes no namespace."""
        if not NAMESPACE_NAME.fullmatch(self.new_name):
            raise Invalid.at("--as", "must be 1 to 40 lower-case letters, digits, - or _, and begin with a letter")
        if self._options.copies_keys and not self._is_between_defaults:
            raise Invalid.at("--keys", "is only for a copy of the default namespace to the default namespace")
        if self._source.describe(self.name) == self._freeze.runs_in:
            raise Conflict("The source and the target are the same namespace.")
        self._namespace = await self._source.ready(self.name)
        async with self._source.opened(self._namespace) as database:
            async with database.reading() as connection:
                earlier = await freezing.read(connection)
            await self._check_target(earlier)
            self._check_earlier(earlier)
            self._blobs = await blobs.source_store(database, self._source.blob_url_of(self._namespace))
            self._vectors = VectorCopy(
                database, self.new_name, self._options.variables, is_wanted=self._options.copies_vectors
            )
        if self._blobs and not (self._target.options.blob_url or self._target.database.default_blob_folder):
            raise Conflict(
                f"The namespace {self.name} has files or large payloads, in {self._blobs.url}. "
                "Give the PODIUM_BLOB_URL of the target's servers as --to-blob-url."
            )
        self._vectors.check(self._target.database)

    def _check_earlier(self, earlier: Freeze | None) -> None:
        if earlier and earlier.runs_in != self._freeze.runs_in and not self._options.keeps_source:
            raise Conflict(
                f"The namespace {self.name} is frozen, because its runs belong to {earlier.runs_in}. Copy that one. "
                f"If nothing runs there, first run `podium namespaces unfreeze {self.name}` on the source."
            )

    async def _check_target(self, earlier: Freeze | None) -> None:
        existing = await self._target.find(self.new_name)
        if existing and existing.state != "copying":
            ready = await self._target.ready(self.new_name)
            async with self._target.opened(ready) as database, database.reading() as connection:
                if earlier and await receipts.find(connection, _receipt_key(earlier)):
                    raise AlreadyCopied(f"The namespace {self.name} has already been copied to {earlier.runs_in}.")
                await self._require_no_data(connection)

    async def _require_no_data(self, target: Connection) -> None:
        table = await rows.first_table_with_data(target)
        if table or await freezing.read(target):
            found = f"has data, in the table {table}" if table else "is frozen"
            raise Conflict(
                f"In the target, the namespace {self.new_name} {found}. A copy overwrites nothing: "
                "choose another name with --as, or another database."
            )

    async def run(self) -> Copied:
        await self.check()
        new = await self._claim_target()
        try:
            if new.state == "copying":
                await Storage(self._target.database, self._target.options).create(new)
            async with self._source.opened(self._namespace) as source, self._target.opened(new) as target:
                await self._copy(source, target, new)
        except BaseException:
            await self._undo(new)
            raise
        found = await self._target.registry.change_state(new, "ready") if not new.is_default else new
        if not found or found.state != "ready":
            raise Conflict(f"In the target, the namespace {self.new_name} was removed or replaced during the copy.")
        return self._copied

    async def _claim_target(self) -> Namespace:
        existing = await self._target.find(self.new_name)
        if existing and existing.state != "copying":
            return existing
        if existing:
            self._say("Discarding what an interrupted copy left in the target.")
            await self._discard(existing)
        return await self._target.registry.add(self.new_name, self._namespace.settings, "copying")

    async def _discard(self, unfinished: Namespace) -> None:
        # The row goes first, so that an attempt that is still running cannot make the namespace ready.
        await self._target.registry.forget(unfinished)
        if (found := await self._target.find(unfinished.name)) and found.id == unfinished.id:
            raise Conflict(f"Another command has just changed the namespace {unfinished.name} in the target.")
        await Storage(self._target.database, self._target.options).delete(unfinished)

    async def _undo(self, new: Namespace) -> None:
        if new.state == "copying":
            with contextlib.suppress(PodiumError):
                await self._discard(new)
        if self._may_unfreeze and not (self._may_have_committed and new.state != "copying"):
            with contextlib.suppress(PodiumError):
                if await self._source.unfreeze(self._namespace, only_attempt=self._freeze.attempt_id):
                    self._say(f"The copy has failed, so the namespace {self.name} runs in the source again.")
                return
        if self._has_frozen:
            self._say(f"The namespace {self.name} stays frozen in the source. Run the same command again.")

    async def _copy(self, source: Database, target: Database, new: Namespace) -> None:
        store = CheckedStore(target, self._target.blob_url_of(new))
        if self._blobs:
            await store.check()
        if not self._options.keeps_source:
            await self._freeze_source(source)
            self._has_frozen = True
            self._say(f"Froze the namespace {self.name} in the source.")
        await self._copy_blobs(source, store)
        self._copied.vectors = await self._vectors.run(target)

        async def load(writing: Connection) -> None:
            self._may_have_committed = False
            async with source.reading() as snapshot:
                await self._copy_rows(snapshot, writing)
            if self._options.keeps_source:
                # The source has gone on storing blobs, which the snapshot may name.
                await _keeping_alive(writing, self._copy_blobs(source, store))
                freeze = self._freeze._replace(runs_in=self._source.describe(self.name))
                await freezing.freeze(writing, self._target.sql, freeze, is_default=new.is_default)
            self._may_have_committed = True

        await in_transaction(target, load)

    async def _freeze_source(self, source: Database) -> None:
        async def freeze(connection: Connection) -> None:
            self._check_earlier(earlier := await freezing.lock(connection, self._source.sql))
            if earlier:
                self._freeze, self._may_unfreeze = self._freeze._replace(copy_id=earlier.copy_id), False
                await freezing.record(connection, self._freeze)
                return
            await _require_no_calls(connection)
            await freezing.freeze(connection, self._source.sql, self._freeze, is_default=self._namespace.is_default)
            await _require_no_calls(connection)
            self._may_unfreeze = True

        deadline = time.monotonic() + CALLS_SECONDS
        while True:
            try:
                return await in_transaction(source, freeze)
            except _CallsInFlight as calls:
                if time.monotonic() > deadline:
                    raise Conflict(
                        f"The namespace {self.name} always had calls or messages in flight ({calls} now), which the "
                        "target would repeat. Stop the source's servers, and run the command again."
                    ) from None
            await asyncio.sleep(_POLL_SECONDS)

    async def _copy_blobs(self, source: Database, store: BlobStore) -> None:
        if self._blobs:
            self._copied.blobs = await blobs.copy_blobs(self._blobs, store)
        elif await blobs.source_store(source, self._source.blob_url_of(self._namespace)):
            raise Conflict("The source has just stored its first blob. Run the command again.")

    async def _copy_rows(self, snapshot: Connection, target: Connection) -> None:
        copied, sql = self._copied, self._target.sql
        if not self._options.keeps_source and await freezing.read(snapshot) != self._freeze:
            raise Conflict(f"Another command has unfrozen the namespace {self.name}, or is copying it.")
        await rows.prepare_target(snapshot, target, sql)
        await self._require_no_data(target)
        copied.rows = await rows.copy_all(
            snapshot, target, sql, lambda table, count: self._say(f"  {table}: {count:,}")
        )
        await target.write([(_RECEIPT, [Receipt(_receipt_key(self._freeze), None, await target.now(), None, None)])])
        stored = [*(await secret_queries.contents(snapshot)).secrets.values()]
        stored += [webhook.secret for webhook in await webhooks.all_webhooks(snapshot)]
        copied.has_encrypted_values = any(map(is_encrypted, stored))
        if self._is_between_defaults:
            await self._copy_what_the_server_has(snapshot, target)

    async def _copy_what_the_server_has(self, snapshot: Connection, target: Connection) -> None:
        """A target that has keys belongs to someone, and the source's keys would reach all its namespaces."""
        copies_keys = self._options.copies_keys
        if copies_keys or (copies_keys is None and not await rows.has_rows(target, access_keys)):
            self._copied.keys = await rows.copy_table(snapshot, target, access_keys, merges=True)
        else:
            self._copied.left_keys_behind = await rows.has_rows(snapshot, access_keys)
        own = await registry_rows.read(snapshot, DEFAULT_NAMESPACE)
        if own and not await registry_rows.read(target, DEFAULT_NAMESPACE):
            await registry_rows.put(target, own)


def _receipt_key(freeze: Freeze) -> str:
    return f"copy:{freeze.copy_id}"


async def _require_no_calls(connection: Connection) -> None:
    if count := await freezing.calls_in_flight(connection):
        raise _CallsInFlight(count)


async def _keeping_alive(connection: Connection, work: Awaitable[None]) -> None:
    """Postgres ends a transaction that stays idle."""
    task = asyncio.ensure_future(work)
    try:
        while not (await asyncio.wait([task], timeout=_KEEP_ALIVE_SECONDS))[0]:
            await connection.now()
        task.result()
    finally:
        task.cancel()
