"""Message bodies in S3, in the format of AWS's extended clients for SQS and SNS: the message is only a pointer.

Anyone who may send to a queue chooses the pointer, and Podium's credentials may read far more than that sender. So an
object is read only from a place that is meant for message bodies.
"""

import asyncio
import contextlib
import hashlib
import json
import re
import time
from collections.abc import AsyncIterator
from typing import Any

from podium_engine.brokers.aws import AwsSettings
from podium_engine.model.errors import Invalid, Unavailable
from podium_engine.net.aws import AwsError, AwsService
from podium_engine.net.brokers import BrokerContext, BrokerError, Message, StoredBody, too_large

_POINTER_CLASS = "software.amazon.payloadoffloading.PayloadS3Pointer"
# The blob store's folder for the bodies that Podium sends.
_FOLDER = "messages"
_OWN_KEY = re.compile(f"{_FOLDER}/[0-9a-f]{{64}}")
# The extended clients' default. No blob of Podium's has such a key.
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# S3 denies access to a missing object unless the caller may list the bucket.
_UNREADABLE = (
    *("NoSuchKey", "NoSuchBucket", "AccessDenied", "AllAccessDisabled", "InvalidObjectState", "KeyTooLongError"),
    *("InvalidArgument", "InvalidRequest", "InvalidURI", "InvalidBucketName", "ParamValidationError"),
)
_CHUNK_BYTES = 1024 * 1024
_DELETE_AGAIN_SECONDS = 3600


class S3Bodies:
    def __init__(self, settings: AwsSettings, context: BrokerContext) -> None:
        self._context = context
        self._blobs = blobs = context.blobs
        self._s3 = AwsService("s3")
        self._keep_seconds = settings.sqs_keep_bodies_seconds
        self._allowed = [f"s3://{each.removeprefix('s3://').rstrip('/')}/" for each in settings.sqs_body_buckets]
        self.can_store = blobs.url.startswith("s3://")
        self._own = f"{blobs.url}/" if self.can_store else None

    def may_read(self, address: str) -> bool:
        # Some servers and proxies resolve such segments.
        if {"", ".", ".."} & set(re.split(r"[/\\]", address.removeprefix("s3://"))):
            return False
        if self._context.namespace:
            return self._is_open_to_namespace(address)
        allowed = [each for each in self._allowed if address.startswith(each)]
        if self._own and address.startswith(self._own):
            key = address.removeprefix(self._own)
            # Listing the whole of the blob store's bucket does not open Podium's own folders.
            is_listed = any(len(each) > len(self._own) or "/" not in key for each in allowed)
            return is_listed or bool(_UUID.fullmatch(key) or _OWN_KEY.fullmatch(key))
        bucket, key = _split(address)
        return bool(allowed or (self._own and bucket == _split(self._own)[0] and _UUID.fullmatch(key)))

    def _is_open_to_namespace(self, address: str) -> bool:
        """The default namespace's places are not open to it. No grant opens the folders of the server's blob store."""
        if self._own and address.startswith(self._own):
            key = address.removeprefix(self._own)
            return bool(_UUID.fullmatch(key) or _OWN_KEY.fullmatch(key))
        store = self._own and f"{self._own.rpartition('/namespaces/')[0]}/"
        is_in_folder = store and address.startswith(store) and "/" in address.removeprefix(store)
        return not is_in_folder and not self._context.why_not_read(address)

    @contextlib.asynccontextmanager
    async def open(self, address: str) -> AsyncIterator[StoredBody]:
        if not self.may_read(address):
            fix = "its bucket or bucket/folder to PODIUM_SQS_BODY_BUCKETS"
            if self._context.namespace:
                fix = "s3://<bucket>/<folder>/* to the namespace's brokers.read"
            raise Invalid.at(
                "",
                f"The body is a pointer to {address}, where Podium does not read messages. If that place holds only "
                f"message bodies, add {fix} and replay this.",
            )
        bucket, key = _split(address)
        try:
            response = await self._s3.call("get_object", Bucket=bucket, Key=key)
        except AwsError as error:
            if error.code not in _UNREADABLE and not error.code.startswith("KMS."):
                raise Unavailable(f"Cannot read {address} just now. {error}") from None
            raise Invalid.at(
                "",
                f"The body is a pointer to {address}, which is missing or which Podium may not read: {error.code}. "
                "Replay this once it can be read, or with the object's content as the body.",
            ) from None
        with contextlib.closing(response["Body"]) as stream:
            yield StoredBody(response["ContentLength"], _chunks(address, stream))

    async def offload(self, message: Message, limit: int | None) -> Message:
        if not self.can_store:
            fix = "To send it as a pointer for AWS's extended clients, set PODIUM_BLOB_URL to an S3 bucket."
            raise too_large(message, limit, fix)
        content, key = await asyncio.to_thread(_content_and_key, message)
        try:
            await self._blobs.put(key, content)
        except Unavailable as error:
            raise BrokerError(str(error), "BlobStoreUnavailable") from None
        bucket, key = _split(f"{self._own}{key}")
        pointer = json.dumps([_POINTER_CLASS, {"s3BucketName": bucket, "s3Key": key}], separators=(",", ":"))
        return message._replace(body=pointer, stored_size=len(content))

    async def delete_old(self) -> float:
        """A message can outlive its run and have several readers, so its body is deleted by age."""
        oldest = (time.time() - self._keep_seconds) * 1000
        async for page in self._blobs.list(_FOLDER):
            await self._blobs.delete(
                [each.key for each in page if each.modified_at < oldest and _OWN_KEY.fullmatch(each.key)]
            )
        return _DELETE_AGAIN_SECONDS


def _content_and_key(message: Message) -> tuple[bytes, str]:
    """The key is the same on every attempt, and cannot be guessed by anyone who does not have the body."""
    content, digest = message.body.encode(), hashlib.sha256(message.id.encode())
    digest.update(content)
    return content, f"{_FOLDER}/{digest.hexdigest()}"


def _split(address: str) -> tuple[str, str]:
    bucket, _, key = address.removeprefix("s3://").partition("/")
    return bucket, key


async def _chunks(address: str, stream: Any) -> AsyncIterator[bytes]:
    while True:
        try:
            chunk = await asyncio.to_thread(stream.read, _CHUNK_BYTES)
        except Exception as error:
            raise Unavailable(f"Reading {address} was interrupted. {error}") from None
        if not chunk:
            return
        yield chunk
