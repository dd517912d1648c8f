"""Copying large values to a new blob, with references in place of the secrets in them."""

from collections.abc import Sequence

from podium_engine.model.large.pointers import POINTER_OPENING_BYTES, LargeValue, large_values_in
from podium_engine.model.large.reading import Redacting
from podium_engine.model.payload import to_text
from podium_engine.model.secret_text import parts_of, read_stored, text_of
from podium_engine.runtime.payloads.pages import PageReader
from podium_engine.runtime.payloads.writing import NewBlob, ValueWriter


async def has_secrets(reader: PageReader, values: Sequence[LargeValue], redactor: Redacting) -> bool:
    texts = [text.encode() for text in redactor.json_texts]
    overlap, tail = max(map(len, texts)), b""
    for value in values:
        async for piece in reader.value(value):
            searched = tail + piece
            for text in texts:
                if text in searched:
                    return True
                await reader.pace.pause()
            tail = searched[-overlap:]
    return False


async def redacted_copy(
    reader: PageReader, value: LargeValue, redactor: Redacting, blob: NewBlob, page_bytes: int
) -> LargeValue:
    """Return the copy, whose pointer lacks its key."""
    writer = ValueWriter(blob, value.kind, page_bytes)
    if value.kind == "string":
        await _copy_string(reader, value, redactor, writer)
        return await writer.close_in_blob()
    async for page in reader.pages(value):
        text = page.decode()
        for inner in list(large_values_in(text)) if POINTER_OPENING_BYTES in page else ():
            text = text.replace(inner.text, (await redacted_copy(reader, inner, redactor, blob, page_bytes)).text)
        elements = redactor.inline_data(read_stored(text))
        await writer.add(to_text(elements).encode()[1:-1], len(elements))
    return await writer.close_in_blob()


async def _copy_string(reader: PageReader, value: LargeValue, redactor: Redacting, writer: ValueWriter) -> None:
    """A secret may be cut by the end of a page, so the end of each is held back and redacted with the next."""
    overlap, held = max(map(len, redactor.json_texts)), ""
    async for page in reader.pages(value):
        first, *others = parts_of(read_stored(page.decode()))
        *parts, last = parts_of(redactor.inline_data(text_of([held + first, *others])))
        held = last[-overlap:]
        text = text_of([*parts, last[:-overlap]])
        await writer.add(to_text(text).encode()[1:-1], len(text))
    await writer.add(to_text(held).encode()[1:-1], len(held))
