"""Splitting a long text into parts that are each embedded."""

from podium_engine.plugin import TaskFailed

MAX_CHUNKS = 1000
_BREAKS = ("\n\n", "\n", ". ", " ")


def chunks_of(text: str, size: int, overlap: int) -> list[str]:
    """Each ends at the best break in the second half of its new text, if there is one. Blank chunks are left out."""
    chunks: list[str] = []
    start = 0
    for _ in range(MAX_CHUNKS):
        end = start + size
        if end >= len(text):
            return [each for each in (*chunks, text[start:]) if each.strip()]
        earliest = end - (size - overlap) // 2
        end = next((at + len(mark) for mark in _BREAKS if (at := text.rfind(mark, earliest, end)) >= 0), end)
        chunks.append(text[start:end])
        start = end - overlap
    reason = f"The text makes more than {MAX_CHUNKS:,} chunks. Raise chunkSize, or index it as several documents."
    raise TaskFailed(reason, is_terminal=True)
