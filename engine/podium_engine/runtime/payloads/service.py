"""Taking in large payloads, uploading their blobs, and making the reads that decisions ask for."""

import asyncio
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, TypeVar

from cachetools import TTLCache

from podium_engine.model import payload
from podium_engine.model.errors import Full, TooLarge, Unavailable
from podium_engine.model.large.pointers import LargeValue, size_in_blobs
from podium_engine.model.large.reading import (
    Fetched,
    NotFetched,
    PageRead,
    Read,
    Redaction,
    Search,
    Unreadable,
    WholeRead,
    current_fetched,
)
from podium_engine.model.payload import Json, JsonObject, to_text
from podium_engine.model.secret_text import map_scalars, read_stored
from podium_engine.net.blobs import BlobStore, MissingBlob, NoBlobStore
from podium_engine.runtime.background import Background
from podium_engine.runtime.payloads.pages import PageReader, checked, with_key
from podium_engine.runtime.payloads.redacting import has_secrets, redacted_copy
from podium_engine.runtime.payloads.splitting import Splitter
from podium_engine.runtime.payloads.writing import NewBlob
from podium_engine.store import blobs
from podium_engine.store.database import Database

T = TypeVar("T")

PAGE_BYTES = 64 * 1024
NEEDS_A_STORE = "Set PODIUM_BLOB_URL on every server to take larger ones."

_CACHED_LENGTH = 32 * 1024 * 1024
_CACHED_SECONDS = 60
# Of reads that go through a whole value, and of uploads. Each holds several MiB.
_SCANS_AT_ONCE = _UPLOADS_AT_ONCE = 4

_is_in_search = ContextVar("is_in_search", default=False)


class Received(NamedTuple):
    # The document with `{}` in place of its payload.
    rest: bytes
    # None if the document has no object at the path, or if that is over the limit.
    payload: JsonObject | None
    size: int
    # The other members that were too large to keep, and are null in `rest`.
    dropped: set[str]
    # Frees the temporary file without waiting for the garbage collector. Call it once the command has its answer.
    discard: Callable[[], None]


class Payloads:
    def __init__(self, database: Database, store: BlobStore, threshold_bytes: int) -> None:
        self._database = database
        self._store = store
        self.has_store = store.is_configured
        # A payload of up to this size stays in the database.
        self.threshold_bytes = threshold_bytes if self.has_store else payload.MAX_PAYLOAD_BYTES
        self._page_bytes = min(PAGE_BYTES, threshold_bytes // 2) if self.has_store else PAGE_BYTES
        self._new: weakref.WeakValueDictionary[str, NewBlob] = weakref.WeakValueDictionary()
        self._recent: TTLCache[Read, str] = TTLCache(_CACHED_LENGTH, _CACHED_SECONDS, getsizeof=_cached_length)
        self._in_flight: dict[Read | NewBlob, asyncio.Task[Any]] = {}
        self._scans, self._uploads = asyncio.Semaphore(_SCANS_AT_ONCE), asyncio.Semaphore(_UPLOADS_AT_ONCE)
        self.background = Background()
        # By run id, why this server could not reach the store for the run just now.
        self.waiting_runs: TTLCache[str, str] = TTLCache(10_000, _CACHED_SECONDS)

    @property
    def max_bytes(self) -> int:
        return payload.MAX_LARGE_PAYLOAD_BYTES if self.has_store else payload.MAX_PAYLOAD_BYTES

    def size_problem(self, size: int) -> str:
        """Describe a payload that is over the limit."""
        return f"is {size} bytes of JSON; the limit is {self.max_bytes}.{'' if self.has_store else f' {NEEDS_A_STORE}'}"

    async def receive(
        self, chunks: AsyncIterator[bytes], path: tuple[str, ...] = (), *, stops_at_limit: bool = False
    ) -> Received:
        """Read JSON from outside, in which the members named by `path` lead to a payload. Raise `Invalid` if it is bad.

        The payload can be given to any command, and its blob is uploaded before a commit names it. One that is over
        `max_bytes` is measured to its end or, with `stops_at_limit`, raises `TooLarge` at once.
        """

        async def limited() -> AsyncIterator[bytes]:
            async for chunk in chunks:
                if stops_at_limit and splitter.size > self.max_bytes:
                    raise TooLarge(f"The payload is larger than {self.max_bytes} bytes of JSON.")
                yield chunk

        blob = NewBlob(self._new)
        splitter = Splitter(limited(), blob if self.has_store else None, self._page_bytes, self.max_bytes)
        with ExitStack() as unless_kept:
            unless_kept.callback(blob.discard)
            rest, json = await splitter.split(path)
            size = len(json) + size_in_blobs(json.decode()) if json else 0
            if not json or size > self.max_bytes or not self.has_store:
                return Received(rest, None, size, splitter.dropped, blob.discard)
            await blob.flush()
            unless_kept.pop_all()
        return Received(rest, _from_new_blob(json, blob), size, splitter.dropped, blob.discard)

    @contextmanager
    def noting_outage(self, run_id: str) -> Iterator[None]:
        """Record in `waiting_runs` whether the block, which works for this run, reached the store."""
        try:
            yield
        except Unavailable as error:
            self.waiting_runs[run_id] = str(error)
            raise
        self.waiting_runs.pop(run_id, None)

    def new_fetched(self) -> Fetched:
        return Fetched(self._recent)

    def not_uploaded(self, keys: Iterable[str]) -> list[NewBlob]:
        return [blob for key in keys if (blob := self._new.get(key)) and not blob.is_uploaded]

    async def upload(self, new: Collection[NewBlob]) -> None:
        for blob in new:
            await self._shared(blob, partial(self._upload, blob))

    async def _upload(self, blob: NewBlob) -> None:
        async with self._uploads:
            if blob.is_uploaded:
                return
            # The row comes first, so that the blob is collected even if this server dies before a commit names it.
            async with self._database.transaction() as connection:
                await blobs.register(connection, blob.key, blob.size)
            await blob.upload(self._store, _path_of(blob.key))

    async def fetching(self, work: Callable[[], Awaitable[T]]) -> T:
        """Call `work` until it has all that it reads of large values. It must leave no effect when it raises."""
        token = current_fetched.set(fetched := self.new_fetched())
        try:
            while True:
                try:
                    return await work()
                except NotFetched as lacking:
                    read = lacking.read
                await self.fetch(read, fetched)
        finally:
            current_fetched.reset(token)

    async def fetch(self, read: Read, into: Fetched) -> None:
        """Make a read, or raise `Unavailable`. If the caller stops waiting, the read goes on for the next to ask."""
        into.own[read] = result = await self._shared(read, partial(self._result_of, read))
        if isinstance(read, Redaction) and isinstance(result, list) and all(result):
            # A result is redacted more than once, and the copies need not be searched again.
            into.own[Redaction(tuple(each.text for each in result), read.name, read.redactor)] = result

    async def _shared(self, what: Read | NewBlob, work: Callable[[], Awaitable[T]]) -> T:
        async def outcome() -> Any:
            try:
                return await work(), None
            except Exception as error:
                return None, error
            finally:
                del self._in_flight[what]

        if what not in self._in_flight:
            self._in_flight[what] = self.background.spawn(outcome())
        result: T
        result, error = await asyncio.shield(self._in_flight[what])
        if error:
            raise error
        return result

    async def _result_of(self, read: Read) -> Any:
        try:
            result = await self._make(read)
        except Exception as error:
            # Anything but a shortage or an outage is the read's result, such as an expression's own error.
            if isinstance(error, Unavailable | Full):
                raise
            return error
        if isinstance(result, str) and _cached_length(result) < _CACHED_LENGTH // 2:
            self._recent[read] = result
        return result

    async def _make(self, read: Read) -> Any:
        if isinstance(read, PageRead):
            text = await self.read_range(read.key, read.page.offset, read.page.offset + read.page.length)
            return checked(read.key, read.page, text).decode()
        # A search's own reads must not wait for the permit that it holds.
        async with asyncio.Semaphore() if _is_in_search.get() else self._scans:
            _is_in_search.set(True)
            reader = PageReader(self.read_range)
            if isinstance(read, WholeRead):
                values = [each.as_json for each in map(LargeValue.parse, read.texts)]
                return b"".join([piece async for piece in reader.expanded(to_text(values).encode())]).decode()
            return await (self._search(reader, read) if isinstance(read, Search) else self._redact(reader, read))

    async def _search(self, reader: PageReader, search: Search) -> str:
        async def select(page: Json) -> list[Json]:
            return search.select(page)

        parts, length = [], 0
        async for page in reader.pages(LargeValue.parse(search.text)):
            if search.may_match(page) and (found := await self.fetching(partial(select, read_stored(page.decode())))):
                parts.append(to_text(found)[1:-1])
                if (length := length + len(parts[-1])) > payload.MAX_PAYLOAD_BYTES:
                    raise Unreadable(
                        f"A path selects more than {payload.MAX_PAYLOAD_BYTES} bytes of JSON from a large value. "
                        "Narrow it, or pass the value whole."
                    )
        return f"[{','.join(parts)}]"

    async def _redact(self, reader: PageReader, redaction: Redaction) -> list[LargeValue | None]:
        """Return None for each value if there is nothing to redact."""
        values = list(map(LargeValue.parse, redaction.texts))
        if not await has_secrets(reader, values, redaction.redactor):
            return [None] * len(values)
        blob = NewBlob(self._new)
        copies = [await redacted_copy(reader, each, redaction.redactor, blob, self._page_bytes) for each in values]
        await blob.flush()
        return [LargeValue(blob.key, each.pointer, each.stored_references, blob) for each in copies]

    async def read_range(self, key: str, start: int, stop: int) -> bytes:
        if (blob := self._new.get(key)) and not blob.is_uploaded:
            return await blob.read(start, stop)
        try:
            try:
                return await self._store.get(_path_of(key), start, stop)
            except Unavailable:
                # A store refuses a range past the end of a blob that has been cut short. That is no outage.
                if (await self._store.head(_path_of(key))).size > start:
                    raise
                return b""
        except MissingBlob as error:
            raise Unreadable(f"A large payload is missing. {error} Restore it from a backup.") from None
        except NoBlobStore as error:
            raise Unavailable(f"A large payload cannot be read. {error}") from None


def folder_of(key: str) -> str:
    """A blob has a folder to itself, so that what an interrupted upload leaves is deleted with it."""
    return f"payloads/{key}"


def _path_of(key: str) -> str:
    return f"{folder_of(key)}/pages.jsonl"


def _cached_length(result: str) -> int:
    # The read itself takes memory too.
    return len(result) + 2000


def _from_new_blob(json: bytes, blob: NewBlob) -> JsonObject:
    def with_source(each: Json) -> Json:
        return LargeValue(each.key, each.pointer, source=blob) if type(each) is LargeValue else each

    value: JsonObject = map_scalars(read_stored(with_key(json, blob.key).decode()), with_source)
    return value
