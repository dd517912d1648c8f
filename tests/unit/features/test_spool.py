"""The temporary file that holds a large response."""

import asyncio
import os

from podium_engine.features.runs import spool
from podium_engine.net.blobs import syncing


def test_a_file_is_written_out_as_it_grows_and_a_small_one_never(monkeypatch):
    synced_at = []
    monkeypatch.setattr(spool, "MAX_BYTES_IN_MEMORY", 10)
    monkeypatch.setattr(syncing, "SYNC_BYTES", 100)
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced_at.append(os.fstat(descriptor).st_size))

    async def write(count):
        with spool.Spool(spool.DiskUse(), None, "") as response:
            for _ in range(count):
                await response.write(b"x" * 30)

    asyncio.run(write(3))
    assert synced_at == []
    asyncio.run(write(10))
    assert synced_at == [120, 210, 300]
