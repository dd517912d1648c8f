"""The function of GENERATE_PDF. Layout is slow Python code, so it runs in a process that can be killed."""

import asyncio
import contextlib
import os
import sys

import msgspec

from podium_engine.plugin import JobContext, JsonObject, TaskFailed
from podium_engine.task_types.pdf.options import request_in
from podium_engine.task_types.pdf.request import MAX_MEMORY_BYTES, MAX_SECONDS, Request, Response

_BOOT = f"import sys; sys.path[:] = sys.argv[1:]; from {__package__}.process import main; main()"
_CONTENT_TYPE = "application/pdf"


async def generate_pdf(task_input: JsonObject, context: JobContext) -> JsonObject:
    font_paths = [each for each in context.environment.get("PODIUM_PDF_FONTS", "").split(os.pathsep) if each]
    response = await _in_process(request_in(task_input, font_paths))
    if response.refusal:
        raise TaskFailed(response.refusal, is_terminal=True)
    name = f"{context.task_reference_name}.pdf"
    location = await context.store_file(response.pdf, name=name, content_type=_CONTENT_TYPE)
    lists = {"omittedImages": response.omitted_images, "missingCharacters": response.missing_characters}
    omitted = {key: items for key, items in lists.items() if items}
    return {
        "result": {"location": location, "sizeBytes": len(response.pdf), **omitted},
        "media": [{"location": location, "mimeType": _CONTENT_TYPE}],
        "finishReason": "COMPLETED",
        **dict.fromkeys(("tokenUsed", "promptTokens", "completionTokens"), 0),
    }


async def _in_process(request: Request) -> Response:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-c", _BOOT, *map(str, sys.path)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        # Some builds of Python do not start without these.
        env={name: os.environ[name] for name in ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH") if name in os.environ},
        start_new_session=True,
    )
    try:
        async with asyncio.timeout(MAX_SECONDS):
            answer, _ = await process.communicate(msgspec.msgpack.encode(request))
    except TimeoutError:
        raise TaskFailed(f"The PDF was not finished within {MAX_SECONDS} seconds.") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    if process.returncode:
        reason = f"The process that makes the PDF ended with the status {process.returncode}."
        raise TaskFailed(f"{reason} It may use {MAX_MEMORY_BYTES} bytes of memory and {MAX_SECONDS} seconds.")
    return msgspec.msgpack.decode(answer, type=Response)
