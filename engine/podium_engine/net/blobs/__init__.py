"""The blob store: named byte strings in a folder, S3, Google Cloud Storage or Azure Blob Storage."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

from podium_engine.model.errors import CannotStart
from podium_engine.net.blobs.buckets import SCHEMES, Bucket
from podium_engine.net.blobs.folder import Folder
from podium_engine.net.blobs.store import Blob, BlobStore, Content, MissingBlob, NoBlobStore, NotConfigured

__all__ = ["Blob", "BlobStore", "Content", "MissingBlob", "NoBlobStore", "NotConfigured", "blob_store_at"]


def blob_store_at(url: str, setting: str = "PODIUM_BLOB_URL") -> BlobStore:
    """Nothing is connected to or created until the store is used."""
    scheme, has_scheme, rest = url.partition("://")
    if not has_scheme:
        return Folder(Path(url))
    if scheme == "file" and rest.startswith("/"):
        return Folder(Path(unquote(urlsplit(url).path)))
    bucket, _, prefix = rest.partition("/")
    # Credentials do not belong in the URL, which is shown in errors.
    if scheme in SCHEMES and bucket and "@" not in bucket and "?" not in rest:
        return Bucket(scheme, bucket, prefix.strip("/"))
    raise CannotStart(
        f"{setting} must be the path of a folder, file:///path, s3://bucket/prefix, gs://bucket/prefix or "
        "az://container/prefix."
    )
