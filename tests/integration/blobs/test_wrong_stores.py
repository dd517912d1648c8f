import contextlib
import re
import shutil

import pytest

from podium_engine.features.blob_store.service import WrongBlobStore
from podium_engine.model.errors import Unavailable


def put(server, content=b"x"):
    server.on_loop(server.engine.blobs.put("a/b", content))


def check(server):
    server.on_loop(server.engine.blobs.check())


def test_a_server_that_names_another_store_says_so_and_does_not_use_it(embed, postgres_url, tmp_path, caplog):
    first, second = (embed(postgres_url, blob_url=str(tmp_path / name)) for name in ("first", "second"))
    assert f"{tmp_path}/second is not the one that this database uses" in caplog.text
    with pytest.raises(WrongBlobStore, match=f"last seen at {tmp_path}/first"):
        put(second)
    put(first)
    assert not (tmp_path / "second").exists()

    embed(postgres_url, blob_url=None)
    assert "PODIUM_BLOB_URL is not set here" in caplog.text


def test_a_copy_is_accepted_and_the_original_is_then_refused(embed, postgres_url, tmp_path):
    old = embed(postgres_url, blob_url=str(tmp_path / "old"))
    put(old, b"moved")
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    new = embed(postgres_url, blob_url=str(tmp_path / "new"))
    assert new.on_loop(new.engine.blobs.get("a/b")) == b"moved"
    for use in (check, put):
        with pytest.raises(WrongBlobStore):
            use(old)


def test_the_store_of_another_database_is_left_alone(embed, tmp_path):
    first, second = (embed(f"sqlite:///{tmp_path}/{name}.db", blob_url=str(tmp_path / "blobs")) for name in "ab")
    put(first)
    with pytest.raises(WrongBlobStore, match="belongs to another database"):
        second.on_loop(second.engine.blobs.delete_folder("a"))
    assert (tmp_path / "blobs/a/b").exists()


def test_a_lost_store_is_replaced_as_the_error_says(embed, tmp_path):
    server = embed(f"sqlite:///{tmp_path}/podium.db")
    put(server)
    check(server)
    shutil.rmtree(tmp_path / "podium.db.blobs")
    with pytest.raises(WrongBlobStore) as refused:
        check(server)

    marker = tmp_path / "podium.db.blobs" / re.search(r"create an empty (\S+)", str(refused.value))[1]
    marker.parent.mkdir(parents=True)
    marker.touch()
    put(server, b"again")
    assert server.on_loop(server.engine.blobs.get("a/b")) == b"again"


def test_a_store_that_is_down_or_wrong_shows_in_the_metrics_and_the_overview(embed, tmp_path):
    server = embed(f"sqlite:///{tmp_path}/podium.db", blob_url=str(store := tmp_path / "blobs"))

    def state():
        with contextlib.suppress(Unavailable):
            check(server)
        is_up = re.search(r"^podium_blob_store_up\S* (\d)", server.http.get(f"{server.url}/metrics").text, re.M)[1]
        attention = server.get("/podium/overview")["attention"]
        return is_up, " ".join(each["message"] for each in attention if each["kind"] == "BLOB_STORE")

    async def unreachable(_):
        raise Unavailable("Connection refused.")
        yield

    assert state() == ("1", "")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(server.engine.blobs._store, "list", unreachable)
        is_up, message = state()
        assert (is_up, "Connection refused." in message) == ("0", True)
    store.rename(tmp_path / "unmounted")
    is_up, message = state()
    assert (is_up, "is not the one that this database uses" in message) == ("0", True)
    (tmp_path / "unmounted").rename(store)
    assert state() == ("1", "")
