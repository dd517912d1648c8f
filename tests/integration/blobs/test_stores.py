import io
import os
import stat

import pytest
import uvloop

from podium_engine.model.errors import CannotStart, Unavailable
from podium_engine.net.blobs import MissingBlob, NoBlobStore, blob_store_at
from podium_engine.net.blobs.store import PIECE_BYTES


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    if request.param == "s3":
        return blob_store_at(f"s3://{request.getfixturevalue('bucket')}/some/prefix/")
    return blob_store_at(str(tmp_path / "blobs"))


async def pieces(*values):
    for value in values:
        if isinstance(value, Exception):
            raise value
        yield value


async def keys_in(store, folder):
    return sorted([blob.key async for page in store.list(folder) for blob in page])


def test_a_blob_is_written_read_listed_and_deleted(store):
    large = os.urandom(6 * PIECE_BYTES + 1)

    async def check():
        assert await keys_in(store, "a") == []
        assert await store.put("a/bytes", b"hello") == 5
        assert await store.put("a/deep/file", io.BytesIO(b"from a file")) == 11
        assert await store.put("a/stream", pieces(large[:9], large[9:])) == len(large)
        assert await store.put("ab/empty", pieces()) == 0

        assert [await store.get(key) for key in ("a/bytes", "a/deep/file")] == [b"hello", b"from a file"]
        assert [await store.get("a/bytes", 1, 3), await store.get("a/bytes", 3)] == [b"el", b"lo"]
        assert b"".join([piece async for piece in store.stream("a/stream")]) == large
        assert b"".join([piece async for piece in store.stream("a/stream", 7, 2_000_000)]) == large[7:2_000_000]
        assert [piece async for piece in store.stream("ab/empty")] == []
        assert (await store.head("a/bytes"))[:2] == ("a/bytes", 5)
        assert await keys_in(store, "a") == ["a/bytes", "a/deep/file", "a/stream"]

        await store.delete(["a/never", "a/bytes"])
        for read in (store.get, store.head):
            with pytest.raises(MissingBlob, match="a/bytes"):
                await read("a/bytes")
        await store.delete_folder("a")
        assert await keys_in(store, "") == ["ab/empty"]

    uvloop.run(check())


def test_a_stream_that_fails_leaves_the_older_blob(store):
    async def check():
        await store.put("a/key", b"old")
        with pytest.raises(ConnectionResetError):
            await store.put("a/key", pieces(b"new", ConnectionResetError()))
        assert (await store.get("a/key"), await keys_in(store, "a")) == (b"old", ["a/key"])

    uvloop.run(check())


def test_a_folder_is_private_and_synced(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    uvloop.run(blob_store_at(str(tmp_path / "blobs")).put("a/b", b"x"))

    paths = [tmp_path / "blobs/a/b", tmp_path / "blobs/a", tmp_path / "blobs"]
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o600, 0o700, 0o700]
    assert set(synced) == {path.stat().st_ino for path in (*paths, tmp_path)}


def test_a_key_cannot_leave_the_folder(tmp_path):
    with pytest.raises(ValueError, match="not a blob's key"):
        uvloop.run(blob_store_at(str(tmp_path / "blobs")).put("../outside", b"x"))


def test_a_folder_that_cannot_be_made_is_an_outage(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(Unavailable, match="Cannot use the folder"):
        uvloop.run(blob_store_at(str(tmp_path / "file/blobs")).put("a", b"x"))


def test_an_unreachable_or_missing_bucket_is_an_outage_and_not_a_missing_blob(request):
    store = blob_store_at("s3://no-such-bucket")

    async def check():
        with pytest.raises(Unavailable, match="Could not connect"):
            await store.get("a")
        request.getfixturevalue("aws")
        with pytest.raises(Unavailable, match="NoSuchBucket"):
            await store.get("a")

    uvloop.run(check())


@pytest.mark.parametrize("url", ["ftp://host/x", "s3://", "s3://key:password@bucket", "az://box?sig=password"])
def test_a_wrong_url_is_refused_without_repeating_it(url):
    with pytest.raises(CannotStart, match="PODIUM_BLOB_URL must be") as refused:
        blob_store_at(url)
    assert "password" not in str(refused.value)


def test_sqlite_gets_a_folder_when_it_is_first_needed(embed, tmp_path):
    server = embed(f"sqlite:///{tmp_path}/podium.db")
    assert not (tmp_path / "podium.db.blobs").exists()
    server.on_loop(server.engine.blobs.put("a/b", b"x"))
    assert (tmp_path / "podium.db.blobs/a/b").read_bytes() == b"x"


def test_postgres_has_no_store_unless_one_is_set(embed, postgres_url):
    server = embed(postgres_url, blob_url=None)
    with pytest.raises(NoBlobStore, match="PODIUM_BLOB_URL"):
        server.on_loop(server.engine.blobs.put("a/b", b"x"))
