"""Choosing a font for each character."""

import unicodedata
from functools import cache
from pathlib import Path

from reportlab.pdfbase import pdfmetrics, ttfonts
from reportlab.pdfbase.ttfonts import TTFError, TTFont

from podium_engine.task_types.pdf.request import CannotDraw

_SYSTEM_FONTS = Path("/usr/share/fonts")
# For emoji, and for Chinese, Japanese and Korean. The last takes longest to load.
_FALLBACKS = ("Symbola_hint", "Symbola", "wqy-microhei")
# ReportLab puts glyphs side by side from the left. From Hebrew to Myanmar, and for Khmer and Mongolian, that is wrong.
_SHAPED = (range(0x0590, 0x10A0), range(0x1780, 0x18B0), range(0xFB1D, 0xFE00), range(0xFE70, 0xFF00))
_unicode_map = ttfonts.makeToUnicodeCMap


def _utf16_map(font_name: str, code_points: list[int]) -> str:
    """The map that readers use to copy and search text is in UTF-16, but ReportLab writes plain code points in it."""
    return _unicode_map(font_name, [int.from_bytes(chr(each).encode("utf-16-be")) for each in code_points])


ttfonts.makeToUnicodeCMap = _utf16_map  # type: ignore[assignment]


class Fonts:
    def __init__(self, extra_paths: list[str]) -> None:
        self._fallbacks = [*extra_paths, *map(_installed, _FALLBACKS)]
        self._chosen: dict[tuple[str, bool, str], str] = {}

    def choose(self, character: str, is_mono: bool, style: str) -> str:
        """Return a font's name, or "" if none can draw it. `style` is "", "Bold", "Oblique" or "BoldOblique"."""
        if (key := (character, is_mono, style)) not in self._chosen:
            self._chosen[key] = self._first_with(character, is_mono, f"-{style}" if style else "")
        return self._chosen[key]

    def _first_with(self, character: str, is_mono: bool, suffix: str) -> str:
        family, standard = ("DejaVuSansMono", "Courier") if is_mono else ("DejaVuSans", "Helvetica")
        if _needs_shaping(character) or unicodedata.category(character) == "Cc":
            return ""
        if _has(path := _installed(family + suffix), character):
            return path
        if character.encode("cp1252", "ignore"):
            return standard + suffix
        for path in (_installed(family), _installed("DejaVuSans"), *self._fallbacks):
            if _has(path, character):
                return path
        # ReportLab registers this encoding.
        return "ZapfDingbats" if character.encode("zapfdingbats", "ignore") else ""


def _needs_shaping(character: str) -> bool:
    is_reordered = unicodedata.bidirectional(character) in ("R", "AL", "RLO", "RLE", "RLI")
    is_sign = unicodedata.category(character) == "Sc"
    return is_reordered or (not is_sign and any(ord(character) in each for each in _SHAPED))


@cache
def _installed(name: str) -> str:
    return str(min(_SYSTEM_FONTS.rglob(f"{name}.tt[fc]"), default=""))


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
