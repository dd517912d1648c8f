import hashlib
import os
import shutil

import pytest

from tests.integration.access.helpers import make_key, signed_in
from tests.integration.files.helpers import RemoteFile, begin_transfer, blobs_in, on_shared_sqlite, on_sqlite
from tests.support.raw_http import read_response
from tests.support.waiting import eventually

MIB = 1024 * 1024


def test_a_file_is_uploaded_confirmed_and_downloaded(shared_podium):
    content = os.urandom(2 * MIB + 1)
    file = RemoteFile(shared_podium, fileName="a.pdf", contentType="application/pdf", taskId="t")
    assert file.ask("GET").json()["uploadStatus"] == "UPLOADING"
    assert [file.ask("GET", "/download-url").status_code, file.ask("POST", "/upload-complete").status_code] == [400] * 2

    file.put(b"a first attempt").raise_for_status()
    file.put(content, file.ask("GET", "/upload-url").json()["uploadUrl"]).raise_for_status()
    confirmed = file.ask("POST", "/upload-complete").json()

    assert confirmed["contentHash"] == hashlib.sha256(content).hexdigest()
    assert file.ask("GET").json() == confirmed | {
        "fileName": "a.pdf",
        "contentType": "application/pdf",
        "fileSize": len(content),
        "storageType": "CONDUCTOR",
        "workflowId": "flow",
        "taskId": "t",
        "createdAt": file.created["createdAt"],
        "updatedAt": file.created["createdAt"],
    }
    assert file.download().content == content
    assert RemoteFile(shared_podium).upload(b"").download().content == b""


def test_parts_make_a_file_in_the_order_of_their_numbers(shared_podium):
    file = RemoteFile(shared_podium).begin_multipart()
    replaced, third = file.put_part(1, b"replaced"), file.put_part(3, b"three")
    first = file.put_part(1, b"one,")
    assert "part 2, which has not been uploaded" in file.complete([first, third]).text
    second, late_url = file.put_part(2, b"two,"), file.part_url(2)
    assert "partETags[0]" in file.complete([replaced, second, third]).text
    assert "part 3 has been uploaded too" in file.complete([first, second]).text
    assert file.complete([]).status_code == 400

    completed = file.complete([first, second, third]).raise_for_status().json()
    assert file.complete([first, second, third]).json() == completed
    assert [file.put(b"late", late_url).status_code, file.complete([first]).status_code] == [409, 409]
    assert (file.download().content, file.ask("GET").json()["fileSize"]) == (b"one,two,three", 13)
    for asked, expected in {"2-9": b"e,two,th", "8-": b"three", "-7": b"o,three", "5-99": b"wo,three"}.items():
        response = file.download(range=f"bytes={asked}")
        assert (response.status_code, response.content) == (206, expected)
    assert file.download(range="bytes=13-").status_code == 416


@on_shared_sqlite
def test_an_aborted_upload_takes_no_more_parts(shared_podium):
    file = RemoteFile(shared_podium).begin_multipart()
    etag, url = file.put_part(1, b"aborted"), file.part_url(2)
    assert file.ask("DELETE", file.multipart).status_code == 204
    assert [file.put(b"x", url).status_code, file.complete([etag]).status_code] == [404, 404]
    assert file.begin_multipart().complete([etag]).status_code == 400


def test_a_confirmed_file_cannot_be_changed_even_by_an_upload_that_had_begun(podium):
    file = RemoteFile(podium)
    slow = begin_transfer(podium, "PUT", file.upload_url, {"Content-Length": 8}, b"slow")
    eventually(lambda: blobs_in(podium))
    file.upload(b"confirmed")
    slow.sendall(b"late")

    assert read_response(slow).status == 409
    refused = [file.put(b"x"), file.ask("GET", "/upload-url"), file.ask("POST", "/multipart")]
    assert [each.status_code for each in refused] == [409] * 3
    eventually(lambda: blobs_in(podium) == [b"confirmed"])
    assert file.download().content == b"confirmed"


@on_sqlite
def test_an_upload_that_breaks_off_stores_nothing(podium):
    file = RemoteFile(podium)
    with begin_transfer(podium, "PUT", file.upload_url, {"Content-Length": 8}, b"half"):
        eventually(lambda: blobs_in(podium))
    eventually(lambda: not blobs_in(podium))
    assert file.ask("POST", "/upload-complete").status_code == 400


@on_sqlite
def test_a_url_allows_only_its_own_transfer_until_it_expires(podium, clock):
    file, other = RemoteFile(podium).upload(), RemoteFile(podium)
    url = file.download_url()
    wrong = [
        podium.http.get(url.partition("?")[0]),
        podium.http.get(url.replace("exp=1", "exp=2")),
        podium.http.get(url.replace(file.id, other.id)),
        podium.http.get(file.upload_url),
        podium.http.put(url),
        podium.http.put(f"{other.upload_url}&partNumber=1"),
    ]
    assert [each.status_code for each in wrong] == [403] * 6
    clock.advance(60)
    assert podium.http.get(url).content == b"content"
    clock.advance(1)
    assert ["expired" in each.text for each in (podium.http.get(url), other.put(b"x"))] == [True, True]


@on_sqlite
def test_a_file_past_the_limit_is_refused_however_it_is_sent(embed, database_url):
    server = embed(database_url, max_file_mib=1)
    file = RemoteFile(server).begin_multipart()
    declared = read_response(begin_transfer(server, "PUT", file.upload_url, {"Content-Length": MIB + 1}))
    assert (declared.status, "PODIUM_MAX_FILE_MIB" in declared.body["message"]) == (413, True)
    assert file.put(iter([bytes(MIB), b"x"])).status_code == 413
    file.put_part(1, bytes(MIB))
    assert file.put(b"x", file.part_url(2)).status_code == 413


@on_shared_sqlite
def test_a_download_is_never_a_page_and_its_name_stays_text(shared_podium):
    file = RemoteFile(shared_podium, fileName='../é";\r\nx=1.html', contentType="text/html").upload(
        b"<script></script>"
    )
    headers = file.download().headers
    assert headers["content-disposition"] == (
        "attachment; filename=\"..______x_1.html\"; filename*=UTF-8''.._%C3%A9%22%3B%0D%0Ax%3D1.html"
    )
    assert (headers["x-content-type-options"], headers["content-security-policy"][:8]) == ("nosniff", "sandbox;")


@on_shared_sqlite
@pytest.mark.parametrize(
    ("field", "value"),
    [("workflowId", " "), ("fileName", "a\0"), ("contentType", "a/b\n"), ("fileName", "n" * 999)],
)
def test_a_bad_field_is_named(shared_podium, field, value):
    refusal = shared_podium.http.post("/files", json={"workflowId": "flow", field: value})
    assert (refusal.status_code, refusal.json()["validationErrors"][0]["path"]) == (400, field)


@on_sqlite
def test_stalled_downloads_hold_nothing_up(podium):
    content = bytes(8 * MIB)
    file = RemoteFile(podium).upload(content)
    stalled = [begin_transfer(podium, "GET", file.download_url()) for _ in range(40)]
    assert [each.recv(12) for each in stalled] == [b"HTTP/1.1 200"] * 40
    assert file.download().content == content
    assert sum(podium.engine.memory.held.values()) < 8 * MIB
    for each in stalled:
        each.close()


@on_sqlite
def test_urls_follow_the_proxy_and_need_no_token(embed, database_url):
    server = embed(database_url, auth_enabled=True)
    worker, viewer = (signed_in(server, make_key(server, role)) for role in ("worker", "viewer"))
    worker.http.headers.update({"X-Forwarded-Proto": "https", "X-Forwarded-Host": "a.test", "X-Forwarded-Prefix": "/p"})
    file = RemoteFile(worker, "my flow")
    public, _, path = file.upload_url.partition("/api/")
    assert (public, path.partition("?")[0]) == ("https://a.test/p", f"files/content/my%20flow/{file.id}")

    server.http.put(f"/{path}", content=b"content").raise_for_status()
    file.ask("POST", "/upload-complete").raise_for_status()
    file.server = viewer
    assert server.http.get(file.download_url()).content == b"content"
    assert file.ask("GET", "/upload-url").status_code == 403
    assert server.http.get(f"/files/my flow/{file.id}/download-url").status_code == 401


@on_sqlite
def test_a_public_url_is_used_as_it_is_set(embed, database_url):
    server = embed(database_url, public_url="https://a.test/podium/")
    assert RemoteFile(server).upload_url.startswith("https://a.test/podium/api/files/content/flow/")


def test_a_url_from_one_server_works_on_another_with_s3(embed, postgres_url, bucket):
    first, second = (embed(postgres_url, blob_url=f"s3://{bucket}/podium") for _ in range(2))
    file, content = RemoteFile(first), os.urandom(MIB + 1)
    file.upload_url = file.upload_url.replace(first.url, second.url)
    url = file.upload(content).download_url()
    assert [second.http.get(each).content for each in (url, url.replace(first.url, second.url))] == [content] * 2


@on_sqlite
def test_a_store_that_has_gone_is_an_outage(podium, tmp_path):
    file = RemoteFile(podium).upload()
    podium.on_loop(podium.engine.blobs.check())
    shutil.move(podium.engine.blobs.url, tmp_path / "away")
    assert file.download().status_code == 503
    shutil.move(tmp_path / "away", podium.engine.blobs.url)
    assert file.download().content == b"content"


def test_without_a_store_the_refusal_names_the_setting(embed, postgres_url):
    server = embed(postgres_url, blob_url=None)
    for refusal in (
        server.http.post("/files", json={"workflowId": "flow"}),
        server.http.get("/tasks/externalstoragelocation?operation=WRITE&payloadType=TASK_OUTPUT"),
    ):
        assert (refusal.status_code, "PODIUM_BLOB_URL" in refusal.text) == (409, True)
