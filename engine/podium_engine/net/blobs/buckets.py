"""A blob store in S3, Google Cloud Storage or Azure Blob Storage, through obstore, which is imported on first use."""

import asyncio
import contextlib
import mimetypes
import os
import re
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from podium_engine.model.errors import Unavailable
from podium_engine.net.blobs.store import Blob, BlobStore, Content, MissingBlob

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import AzureStore, GCSStore, S3Store

    _Client = AzureStore | GCSStore | S3Store

_PAGE_SIZE = 1000
_DELETES_AT_ONCE = 16
# An upload holds a few parts of 5 MiB in memory. These two limits bound the total.
_PARTS_AT_ONCE = 2
_UPLOADS_AT_ONCE = 8
_PART_BYTES = 5 * 1024 * 1024
_NO_BUCKET = re.compile("NoSuchBucket|ContainerNotFound")
# HTTP is used only if an endpoint's variable asks for it.
_CLIENT_OPTIONS: Any = {"allow_http": True, "connect_timeout": "5s", "read_timeout": "30s", "timeout": "10min"}
# Callers retry an outage, so it should be reported soon.
_RETRIES: Any = {"max_retries": 2, "retry_timeout": timedelta(seconds=10)}


class Bucket(BlobStore):
    def __init__(self, scheme: str, bucket: str, prefix: str) -> None:
        self.url = f"{scheme}://{bucket}/{prefix}".removesuffix("/")
        self._open = lambda: _OPENERS[scheme](bucket, prefix or None)
        self._opening: asyncio.Task[_Client] | None = None
        self._uploads = asyncio.Semaphore(_UPLOADS_AT_ONCE)

    async def put(self, key: str, content: Content) -> int:
        if isinstance(content, AsyncIterable):
            # A stream waits on disk, so that a slow or broken one leaves no open upload in the bucket.
            with self._as_unavailable():
                file = await asyncio.to_thread(tempfile.TemporaryFile)
            try:
                async for piece in content:
                    with self._as_unavailable():
                        await asyncio.to_thread(file.write, piece)
                return await self._upload(key, file, file.tell())
            finally:
                # On a full disk, closing would raise again. Freeing a large file takes a while.
                with contextlib.suppress(OSError):
                    await asyncio.to_thread(file.close)
        if isinstance(content, bytes | bytearray | memoryview):
            return await self._upload(key, content, len(content))
        return await self._upload(key, content, content.seek(0, os.SEEK_END))

    async def _upload(self, key: str, content: bytes | bytearray | memoryview | IO[bytes], size: int) -> int:
        attributes: Any = {"Content-Type": mimetypes.types_map.get(Path(key).suffix, "application/octet-stream")}
        async with self._uploads if size > _PART_BYTES else contextlib.nullcontext(), self._using() as client:
            if not isinstance(content, bytes | bytearray | memoryview):
                content.seek(0)
            await client.put_async(key, content, attributes=attributes, max_concurrency=_PARTS_AT_ONCE)
        return size

    async def get(self, key: str, start: int = 0, stop: int | None = None) -> bytes:
        options: Any = {"range": (start, stop)} if stop is not None else {"range": {"offset": start}} if start else {}
        async with self._using(key) as client:
            found = await client.get_async(key, options=options)
            return (await found.bytes_async()).to_bytes()

    async def head(self, key: str) -> Blob:
        async with self._using(key) as client:
            return _blob(await client.head_async(key))._replace(key=key)

    async def delete(self, keys: Sequence[str]) -> None:
        # One request for each, because a bulk delete stops at a missing blob in some clouds.
        async def delete_one(key: str) -> None:
            with contextlib.suppress(MissingBlob):
                async with self._using(key) as client:
                    await client.delete_async(key)

        for first in range(0, len(keys), _DELETES_AT_ONCE):
            await asyncio.gather(*map(delete_one, keys[first : first + _DELETES_AT_ONCE]))

    async def list(self, folder: str) -> AsyncIterator[Sequence[Blob]]:
        async with self._using() as client:
            pages = client.list(folder or None, chunk_size=_PAGE_SIZE)
        while True:
            with self._as_unavailable():
                page = await anext(pages, None)
            if not page:
                return
            yield tuple(map(_blob, page))

    @contextlib.asynccontextmanager
    async def _using(self, expected_key: str | None = None) -> AsyncIterator["_Client"]:
        with self._as_unavailable():
            client = await self._client()
        with self._as_unavailable(expected_key):
            yield client

    async def _client(self) -> "_Client":
        if self._opening is None or (self._opening.done() and (self._opening.cancelled() or self._opening.exception())):
            self._opening = asyncio.create_task(asyncio.to_thread(self._open))
        return await asyncio.shield(self._opening)

    @contextlib.contextmanager
    def _as_unavailable(self, expected_key: str | None = None) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, FileNotFoundError) and expected_key and not _NO_BUCKET.search(str(error)):
                raise MissingBlob(self.url, expected_key) from None
            # The rest of obstore's message is a dump of its structures. A URL's query can hold a signature.
            reason = re.sub(r"\?\S+", "", str(error).partition("\n\nDebug source")[0])
            raise Unavailable(f"Cannot use {self.url}: {' '.join(reason.split())}") from None


def _blob(found: "ObjectMeta") -> Blob:
    return Blob(found["path"], found["size"], round(found["last_modified"].timestamp() * 1000))


def _open_s3(bucket: str, prefix: str | None) -> "S3Store":
    """Take the credentials, the endpoint and the region from boto3, which knows more of their sources than obstore."""
    import boto3
    from botocore.config import Config
    from botocore.exceptions import ClientError
    from obstore.auth.boto3 import Boto3CredentialProvider
    from obstore.store import S3Store

    session: Any = boto3.Session(region_name=os.environ.get("AWS_REGION"))
    config = Config(connect_timeout=5, read_timeout=10, retries={"mode": "standard", "total_max_attempts": 1})
    client = session.client("s3", config=config)
    # obstore follows no redirect to the bucket's region. S3 names that region even when it denies this request.
    try:
        response = client.head_bucket(Bucket=bucket)
    except ClientError as error:
        response = error.response
    region = response["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region") or client.meta.region_name
    authorities = os.environ.get("AWS_CA_BUNDLE")
    return S3Store(
        bucket,
        prefix=prefix,
        region=region,
        endpoint=session.client("s3", region_name=region).meta.endpoint_url,
        # boto3 renews temporary credentials when they have ten minutes left.
        credential_provider=Boto3CredentialProvider(session, ttl=timedelta(minutes=9)),
        client_options=_CLIENT_OPTIONS | ({"root_certificate": Path(authorities).read_bytes()} if authorities else {}),
        retry_config=_RETRIES,
    )


def _open_gcs(bucket: str, prefix: str | None) -> "GCSStore":
    from obstore.store import GCSStore

    emulator = os.environ.get("STORAGE_EMULATOR_HOST")
    config: Any = {"base_url": emulator, "skip_signature": True} if emulator else {}
    return GCSStore(bucket, prefix=prefix, config=config, client_options=_CLIENT_OPTIONS, retry_config=_RETRIES)


def _open_azure(container: str, prefix: str | None) -> "AzureStore":
    from obstore.store import AzureStore

    parts = (part.partition("=") for part in os.environ.get("AZURE_STORAGE_CONNECTION_STRING", "").split(";"))
    given = {name: value for name, _, value in parts}
    if "EndpointSuffix" in given:
        given.setdefault("BlobEndpoint", f"https://{given.get('AccountName')}.blob.{given['EndpointSuffix']}")
    config: Any = {option: given[name] for name, option in _AZURE_OPTIONS.items() if name in given}
    return AzureStore(container, prefix=prefix, config=config, client_options=_CLIENT_OPTIONS, retry_config=_RETRIES)


# obstore's name for each part of a connection string.
_AZURE_OPTIONS = {
    "AccountName": "account_name",
    "AccountKey": "account_key",
    "BlobEndpoint": "endpoint",
    "SharedAccessSignature": "sas_key",
}
_OPENERS: dict[str, Any] = {"s3": _open_s3, "gs": _open_gcs, "az": _open_azure}
SCHEMES = frozenset(_OPENERS)
