"""What passes between the server and the process that makes a PDF."""

import msgspec

MAX_SECONDS = 120
MAX_MEMORY_BYTES = 1024**3
MAX_PDF_BYTES = 50 * 1024**2


class Request(msgspec.Struct, frozen=True):
    markdown: str
    # Lengths are in points. The margins go clockwise from the top.
    page: tuple[float, float]
    margins: tuple[float, float, float, float]
    font_size: float
    is_compact: bool
    metadata: dict[str, str]
    font_paths: list[str]


class Response(msgspec.Struct, frozen=True):
    pdf: bytes = b""
    omitted_images: list[str] = []
    missing_characters: list[str] = []
    refusal: str | None = None


class CannotDraw(Exception):
    """The document cannot be drawn as it is written."""
