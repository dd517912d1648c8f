"""What every blob store offers.

A key is a relative path such as `files/1/2`, and each feature keeps to a first segment of its own. Any method raises
`Unavailable` if the store cannot be reached or refuses the server's credentials.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, AsyncIterator, Sequence
from typing import IO, NamedTuple, NoReturn, TypeAlias

from podium_engine.model.errors import Conflict, PodiumError

PIECE_BYTES = 1024 * 1024

# A file is read from its start, and is left open.
Content: TypeAlias = bytes | bytearray | memoryview | IO[bytes] | AsyncIterable[bytes]


class Blob(NamedTuple):
    key: str
    size: int
    # In milliseconds, on the store's clock and not the database's.
    modified_at: int


class MissingBlob(PodiumError):
    def __init__(self, url: str, key: str) -> None:
        super().__init__(f"The blob store {url} has no {key}.")
        self.key = key


class NoBlobStore(Conflict):
    def __init__(self) -> None:
        super().__init__(
            "This server has no blob store. Set PODIUM_BLOB_URL, on every server, to a bucket or to a folder that "
            "they all share."
        )


class BlobStore(ABC):
    # Where the blobs are. It holds no credentials.
    url: str
    is_configured = True

    def require(self) -> None:
        if not self.is_configured:
            raise NoBlobStore

    @abstractmethod
    async def put(self, key: str, content: Content) -> int:
        """Create or replace a blob atomically, and return its size once it is durable.

        A stream or a file is never held in memory whole. If a stream raises, so does this, and nothing is written.
        """

    @abstractmethod
    async def get(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        """Return a blob, or a range of it that is not empty and starts within it. Raise `MissingBlob` for no blob."""

    @abstractmethod
    async def head(self, key: str) -> Blob:
        """Raise `MissingBlob` if there is no such blob."""

    @abstractmethod
    async def delete(self, keys: Sequence[str]) -> None:
        """Delete those of the blobs that exist."""

    @abstractmethod
    def list(self, folder: str) -> AsyncIterator[Sequence[Blob]]:
        """Yield the blobs whose keys begin with `folder/`, in pages and in no particular order."""

    async def stream(self, key: str, start: int = 0, stop: int | None = None) -> AsyncIterator[bytes]:
        """Yield a blob, or a range within it, in pieces. The blob must not be replaced meanwhile.

        Each piece is a read of its own, so a slow consumer holds no connection to the store and meets no timeout.
        """
        if stop is None:
            stop = (await self.head(key)).size
        for offset in range(start, stop, PIECE_BYTES):
            yield await self.get(key, offset, min(offset + PIECE_BYTES, stop))

    async def delete_folder(self, folder: str) -> None:
        async for page in self.list(folder):
            await self.delete([blob.key for blob in page])


class NotConfigured(BlobStore):
    """The store of a server on Postgres without PODIUM_BLOB_URL. Every method raises `NoBlobStore`."""

    url = ""
    is_configured = False

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise NoBlobStore

    put = get = head = delete = list = _refuse
