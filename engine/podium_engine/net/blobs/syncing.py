"""Writing a large file without holding up a database on the same disk."""

import os
from typing import IO

# Linux writes out a file's pages together, once they are 30 seconds old or at a sync, and a database's commits wait
# behind them. So a file is written out each time it has grown by this much.
SYNC_BYTES = 16 * 1024 * 1024


def append(file: IO[bytes], data: bytes) -> None:
    """This blocks."""
    before = file.tell()
    file.write(data)
    file.flush()
    if file.tell() // SYNC_BYTES > before // SYNC_BYTES:
        os.fsync(file.fileno())
