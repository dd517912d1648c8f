"""Turning Markdown's inline tokens into the markup of ReportLab's paragraphs.

That markup has tags that read files and URLs, so every character of the document is escaped on its way into it.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from html import escape
from itertools import groupby

from markdown_it.token import Token

from podium_engine.task_types.pdf.fonts import Fonts
from podium_engine.task_types.pdf.request import CannotDraw

_LINK_SCHEMES = ("http://", "https://", "mailto:")
_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
# Soft hyphens, zero-width characters and variation selectors; then an emoji's keycap, skin tone and tags.
_INVISIBLE = re.compile(
    "[\u00ad\u200b-\u200e\u2060\ufe00-\ufe0f\ufeff\u20e3\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]"
)
# Emoji are outlines in the text's colour, but these differ only by colour, and often show a status.
_COLORS = {
    emoji: color
    for color, group in {
        "#d93025": "🔴🟥❌",
        "#e8710a": "🟠🟧",
        "#c9a000": "🟡🟨",
        "#188038": "🟢🟩✅",
        "#1a73e8": "🔵🟦",
        "#9334e6": "🟣🟪",
        "#795548": "🟤🟫",
    }.items()
    for emoji in group
}
# Few fonts have the coloured circles and squares, and every PDF reader has these.
_SHAPES = str.maketrans(dict.fromkeys("🔴🟠🟡🟢🔵🟣🟤", "●") | dict.fromkeys("🟥🟧🟨🟩🟦🟪🟫", "■"))
_MAX_NAMED = 20


class Text:
    def __init__(self, fonts: Fonts) -> None:
        self.missing: Counter[str] = Counter()
        self._fonts = fonts
        self._drawn_letters = 0

    def plain(self, text: str, *, is_mono: bool = False, style: str = "") -> str:
        return self.markup(self.drawable(text, is_mono=is_mono, style=style), is_mono=is_mono, style=style)

    def drawable(self, text: str, *, is_mono: bool, style: str = "") -> str:
        """Return the text with code points in place of the characters that no font can draw."""
        text = re.sub(r"[\t\n]", " ", unicodedata.normalize("NFC", _INVISIBLE.sub("", text)))
        parts = []
        for has_font, characters in groupby(text, lambda each: bool(self._font(each, is_mono, style))):
            run = "".join(characters)
            if has_font:
                self._drawn_letters += sum(map(str.isalpha, run))
            else:
                self.missing.update(run)
            parts.append(run if has_font else f"[{_code_points(run)}]")
        return "".join(parts)

    def _font(self, character: str, is_mono: bool, style: str) -> str:
        return self._fonts.choose(character.translate(_SHAPES), is_mono, style)

    def markup(self, drawable: str, *, is_mono: bool, style: str = "") -> str:
        parts = []
        runs = groupby(drawable, lambda each: (self._font(each, is_mono, style), _COLORS.get(each)))
        for (font, color), run in runs:
            attributes = f'name="{escape(font)}"' + (f' color="{color}"' if color else "")
            parts.append(f"<font {attributes}>{escape(''.join(run).translate(_SHAPES), quote=False)}</font>")
        return "".join(parts)

    def check_readable(self) -> None:
        letters = {each: count for each, count in self.missing.items() if each.isalpha()}
        if sum(letters.values()) > self._drawn_letters:
            raise CannotDraw(
                f"Most of the document's letters cannot be drawn, such as {_code_points(list(letters)[:_MAX_NAMED])}. "
                "Name a TrueType font that has them in PODIUM_PDF_FONTS. "
                "Scripts that run from right to left or need shaping cannot be drawn with any font."
            )

    def inline(self, tokens: Iterable[Token], marks: Counter[str], links: list[str]) -> str:
        """`marks` and `links` hold what is open, which carries over from one side of an image to the other."""
        parts = []
        for token in tokens:
            if token.tag == "a":
                links[:] = [str(token.attrs["href"])] if token.nesting > 0 else []
            elif token.nesting:
                marks[token.tag] += token.nesting
            elif token.type == "hardbreak" or (token.type == "html_inline" and _BREAK.fullmatch(token.content)):
                parts.append("<br/>")
            elif token.type == "footnote_ref":
                parts.append(f"<super>{self.plain(str(token.meta['id'] + 1))}</super>")
            else:
                parts.append(self._styled(token, marks, links[0] if links else ""))
        return "".join(parts)

    def _styled(self, token: Token, marks: Counter[str], link: str) -> str:
        style = "Bold" * bool(marks["strong"]) + "Oblique" * bool(marks["em"])
        content = " " if token.type == "softbreak" else token.content
        if not (markup := self.plain(content, is_mono=token.type == "code_inline", style=style)):
            return ""
        if marks["s"]:
            markup = f"<strike>{markup}</strike>"
        if link.lower().startswith(_LINK_SCHEMES):
            markup = f'<a href="{escape(link)}" color="#0b57d0"><u>{markup}</u></a>'
        return markup


def _code_points(characters: Iterable[str]) -> str:
    return " ".join(f"U+{ord(each):04X}" for each in characters)
