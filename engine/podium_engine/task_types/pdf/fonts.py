"""Choosing a font for each character, and noting those that none can draw."""

import unicodedata
from functools import cache
from pathlib import Path

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFError, TTFont

from podium_engine.task_types.pdf.request import CannotDraw

# Where Debian, Fedora, Alpine and Arch install DejaVu.
_FOLDERS = ("truetype/dejavu", "dejavu-sans-fonts", "dejavu-sans-mono-fonts", "dejavu", "TTF")
# ReportLab puts glyphs side by side from the left. From Hebrew to Myanmar, and for Khmer and Mongolian, that is wrong.
_SHAPED = (range(0x0590, 0x10A0), range(0x1780, 0x18B0), range(0xFB1D, 0xFE00), range(0xFE70, 0xFF00))
_MAX_NAMED = 20


class Fonts:
    def __init__(self, extra_paths: list[str]) -> None:
        self._extra_paths = extra_paths
        self._missing: dict[str, None] = {}
        self._chosen: dict[tuple[str, bool, str], str] = {}

    def choose(self, character: str, is_mono: bool, style: str) -> str:
        """Return a font's name. `style` is "", "Bold", "Oblique" or "BoldOblique"."""
        if (key := (character, is_mono, style)) not in self._chosen:
            self._chosen[key] = self._first_with(character, is_mono, f"-{style}" if style else "")
        return self._chosen[key]

    def check(self) -> None:
        if self._missing:
            named = ", ".join(f"{each!r} (U+{ord(each):04X})" for each in list(self._missing)[:_MAX_NAMED])
            more = f" and {len(self._missing) - _MAX_NAMED} more" if len(self._missing) > _MAX_NAMED else ""
            raise CannotDraw(
                f"These characters cannot be drawn: {named}{more}. Name a TrueType font that has them in "
                "PODIUM_PDF_FONTS. Scripts that run from right to left or need shaping cannot be drawn with any font."
            )

    def _first_with(self, character: str, is_mono: bool, suffix: str) -> str:
        family, standard = ("DejaVuSansMono", "Courier") if is_mono else ("DejaVuSans", "Helvetica")
        if not _needs_shaping(character):
            if _has(path := _installed(family + suffix), character):
                return path
            if character.encode("cp1252", "ignore") and unicodedata.category(character) != "Cc":
                return standard + suffix
            for path in (_installed(family), _installed("DejaVuSans"), *self._extra_paths):
                if _has(path, character):
                    return path
        self._missing[character] = None
        return standard


def _needs_shaping(character: str) -> bool:
    is_reordered = unicodedata.bidirectional(character) in ("R", "AL", "RLO", "RLE", "RLI")
    is_sign = unicodedata.category(character) == "Sc"
    return is_reordered or (not is_sign and any(ord(character) in each for each in _SHAPED))


@cache
def _installed(name: str) -> str:
    paths = (Path("/usr/share/fonts", folder, f"{name}.ttf") for folder in _FOLDERS)
    return next((str(each) for each in paths if each.is_file()), "")


def _has(path: str, character: str) -> bool:
    return bool(path and _glyphs(path).get(ord(character)))


@cache
def _glyphs(path: str) -> dict[int, int]:
    """Register a font under the name of its path, and return its glyph for each code point."""
    try:
        font = TTFont(path, path)
    except (TTFError, OSError) as error:
        raise CannotDraw(f"The font {path} cannot be used: {error}") from None
    pdfmetrics.registerFont(font)
    return font.face.charToGlyph or {}
