"""Uploading and downloading as the SDKs do."""

import contextlib
from pathlib import Path

import pytest

from tests.support.raw_http import begin_raw

DAY = 24 * 3600
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
on_shared_sqlite = pytest.mark.parametrize("shared_database_url", ["sqlite"], indirect=True)


class RemoteFile:
    def __init__(self, server, workflow_id="flow", **fields):
        self.server, self.workflow_id = server, workflow_id
        self.created = server.call("POST", "/files", {"workflowId": workflow_id, **fields}).json()
        self.id = self.created["fileHandleId"].removeprefix("conductor://file/")
        self.upload_url = self.created["uploadUrl"]

    def ask(self, method, rest="", body=None, *, by=None):
        return self.server.http.request(method, f"/files/{by or self.workflow_id}/{self.id}{rest}", json=body)

    def put(self, content, url=None):
        return self.server.http.put(url or self.upload_url, content=content)

    def upload(self, content=b"content"):
        self.put(content).raise_for_status()
        self.ask("POST", "/upload-complete").raise_for_status()
        return self

    def download_url(self, by=None):
        return self.ask("GET", "/download-url", by=by).raise_for_status().json()["downloadUrl"]

    def download(self, by=None, **headers):
        return self.server.http.get(self.download_url(by), headers=headers)

    def begin_multipart(self):
        self.multipart = f"/multipart/{self.ask('POST', '/multipart').json()['uploadId']}"
        return self

    def part_url(self, number):
        return self.ask("GET", f"{self.multipart}/part/{number}").raise_for_status().json()["uploadUrl"]

    def put_part(self, number, content):
        return self.put(content, self.part_url(number)).raise_for_status().headers["etag"]

    def complete(self, etags):
        return self.ask("POST", f"{self.multipart}/complete", {"partETags": etags})


def begin_transfer(server, method, url, headers=None, body=b""):
    return begin_raw(server, f"{method} {url.removeprefix(server.url)}", headers, body)


def collect(server):
    server.on_loop(server.engine.files.collector.sweep())


def blobs_in(server):
    """The content of each blob of a file, and of each that is being written."""
    while True:
        # The server may be deleting one.
        with contextlib.suppress(FileNotFoundError):
            return sorted(path.read_bytes() for path in Path(server.engine.blobs.url).glob("files/*/*"))
