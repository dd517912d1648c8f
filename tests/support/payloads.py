"""Payloads that are large for a server with `blob_threshold_kib=2`."""

import pytest

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

ROWS = [{"id": number, "name": f"row {number}", "tags": ["a", "é"]} for number in range(120)]
TEXT = 'line "one" \\ é😀\n' * 300
WIDE = {f"key{number}": {"n": number} for number in range(200)}
LARGE = {"order": 7, "rows": ROWS, "text": TEXT, "deep": {"wide": WIDE, "ok": True}}


def blobs_of(server):
    """Return the paths of the server's blobs."""

    async def listed():
        return sorted([blob.key async for page in server.engine.blobs.list("payloads") for blob in page])

    return server.on_loop(listed())


def stored_text(server):
    return "".join(server.on_loop(server.engine.blobs.get(path)).decode() for path in blobs_of(server))
