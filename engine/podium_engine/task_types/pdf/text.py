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

_LINK_SCHEMES = ("http://", "https://", "mailto:")
_BREAK = re.compile(r"<br\s*/?>", re.IGNORECASE)
# Soft hyphens, zero-width characters and variation selectors.
_INVISIBLE = re.compile("[\u00ad\u200b-\u200e\u2060\ufe00-\ufe0f\ufeff]")


class Text:
    def __init__(self, fonts: Fonts) -> None:
        self._fonts = fonts

    def plain(self, text: str, *, is_mono: bool = False, style: str = "") -> str:
        text = re.sub(r"[\t\n]", " ", unicodedata.normalize("NFC", _INVISIBLE.sub("", text)))
        runs = groupby(text, lambda each: self._fonts.choose(each, is_mono, style))
        return "".join(f'<font name="{escape(font)}">{escape("".join(run), quote=False)}</font>' for font, run in runs)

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
