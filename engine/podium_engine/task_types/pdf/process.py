"""The process that makes one PDF. It reads a `Request` from its input, and writes a `Response` to its output."""

import contextlib
import os
import resource
import sys

import msgspec

from podium_engine.task_types.pdf.layout import render
from podium_engine.task_types.pdf.request import MAX_MEMORY_BYTES, MAX_SECONDS, CannotDraw, Request, Response


def main() -> None:
    os.nice(10)
    # The limit on processor time ends a process whose server has died.
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: MAX_SECONDS, resource.RLIMIT_DATA: MAX_MEMORY_BYTES}
    for kind, most in limits.items():
        # Refused on macOS, and where a stricter limit already applies.
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(kind, (most, most))
    try:
        response = render(msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Request))
    except CannotDraw as error:
        response = Response(refusal=str(error))
    except MemoryError:
        response = Response(refusal=f"The document needs more than {MAX_MEMORY_BYTES} bytes of memory.")
    sys.stdout.buffer.write(msgspec.msgpack.encode(response))
