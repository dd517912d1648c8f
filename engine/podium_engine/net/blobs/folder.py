"""A blob store in a private folder. obstore's own neither syncs its files nor restricts their modes."""

import asyncio
import contextlib
import itertools
import os
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, TypeVar

from podium_engine.model.errors import Unavailable
from podium_engine.net.blobs.store import PIECE_BYTES, Blob, BlobStore, Content, MissingBlob
from podium_engine.net.blobs.syncing import append

T = TypeVar("T")

_PAGE_SIZE = 1000


class Folder(BlobStore):
    def __init__(self, root: Path) -> None:
        self._root = root.expanduser().resolve()
        self.url = str(self._root)

    async def put(self, key: str, content: Content) -> int:
        path = self._path(key)
        # A crash leaves the draft behind. `list` shows it, so it is collected like any blob that nothing names.
        file, draft = await self._in_thread(lambda: self._open_draft(path.parent))
        try:
            if isinstance(content, AsyncIterable):
                async for piece in content:
                    await self._in_thread(append, file, piece)
            elif isinstance(content, bytes | bytearray | memoryview):
                await self._in_thread(file.write, content)
            else:
                content.seek(0)
                await self._in_thread(_copy, content, file)
            return await self._in_thread(self._publish, file, draft, path)
        except BaseException:
            await asyncio.to_thread(self._discard, file, draft)
            raise

    async def get(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        def read() -> bytes:
            with self._expecting(key) as path, path.open("rb") as file:
                file.seek(start)
                return file.read(-1 if stop is None else stop - start)

        return await self._in_thread(read)

    async def head(self, key: str) -> Blob:
        def describe() -> Blob:
            with self._expecting(key) as path:
                return self._describe(path)

        return await self._in_thread(describe)

    async def delete(self, keys: Sequence[str]) -> None:
        def unlink_all() -> None:
            for path in map(self._path, keys):
                path.unlink(missing_ok=True)
                self._remove_if_empty(path.parent)

        await self._in_thread(unlink_all)

    async def list(self, folder: str) -> AsyncIterator[Sequence[Blob]]:
        found = self._walk(self._path(folder) if folder else self._root)
        while page := await self._in_thread(lambda: tuple(itertools.islice(found, _PAGE_SIZE))):
            yield page

    def _path(self, key: str) -> Path:
        if {"", ".", ".."} & set(key.split("/")):
            raise ValueError(f"{key!r} is not a blob's key.")
        return self._root / key

    def _folders_down_to(self, folder: Path) -> Sequence[Path]:
        return [each for each in (*reversed(folder.parents), folder) if each.is_relative_to(self._root)]

    def _open_draft(self, folder: Path) -> tuple[IO[bytes], Path]:
        while True:
            self._root.mkdir(0o700, parents=True, exist_ok=True)
            # `delete` may remove an empty folder between these steps.
            with contextlib.suppress(FileNotFoundError):
                for each in self._folders_down_to(folder)[1:]:
                    each.mkdir(0o700, exist_ok=True)
                descriptor, name = tempfile.mkstemp(dir=folder, prefix=".", suffix=".part")
                return open(descriptor, "wb"), Path(name)

    def _publish(self, file: IO[bytes], draft: Path, path: Path) -> int:
        with file:
            size = file.tell()
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        # A new directory entry is durable only once its folder is synced, and each folder may itself be new. The
        # root's parent is not Podium's, and may be unreadable.
        for folder in self._folders_down_to(path.parent):
            _sync(folder)
        with contextlib.suppress(OSError):
            _sync(self._root.parent)
        return size

    def _discard(self, file: IO[bytes], draft: Path) -> None:
        with contextlib.suppress(OSError):
            file.close()
        with contextlib.suppress(OSError):
            draft.unlink()
        self._remove_if_empty(draft.parent)

    def _remove_if_empty(self, folder: Path) -> None:
        with contextlib.suppress(OSError):
            for each in self._folders_down_to(folder)[:0:-1]:
                each.rmdir()

    def _walk(self, folder: Path) -> Iterator[Blob]:
        # Files and folders can be deleted during the walk.
        with contextlib.suppress(FileNotFoundError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    yield from self._walk(Path(entry.path))
                else:
                    with contextlib.suppress(FileNotFoundError):
                        yield self._describe(Path(entry.path))

    def _describe(self, path: Path) -> Blob:
        status = path.stat()
        return Blob(path.relative_to(self._root).as_posix(), status.st_size, status.st_mtime_ns // 1_000_000)

    @contextlib.contextmanager
    def _expecting(self, key: str) -> Iterator[Path]:
        try:
            yield self._path(key)
        except FileNotFoundError:
            raise MissingBlob(self.url, key) from None

    async def _in_thread(self, work: Callable[..., T], *arguments: object) -> T:
        try:
            return await asyncio.to_thread(work, *arguments)
        except OSError as error:
            raise Unavailable(f"Cannot use the folder {self.url}: {error.strerror or error}.") from None


def _copy(source: IO[bytes], file: IO[bytes]) -> None:
    while piece := source.read(PIECE_BYTES):
        append(file, piece)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
