"""Laying out Markdown's blocks on pages. Nothing that the document names is opened: only data: URIs are drawn."""

import base64
import io
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode as Node
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.footnote import footnote_plugin
from PIL import Image as Pillow
from reportlab.lib.colors import HexColor
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import (
    BaseDocTemplate,
    Flowable,
    Frame,
    HRFlowable,
    Image,
    LongTable,
    PageTemplate,
    Paragraph,
    Spacer,
    XPreformatted,
)
from reportlab.platypus.doctemplate import LayoutError

from podium_engine.task_types.pdf.fonts import Fonts
from podium_engine.task_types.pdf.request import MAX_PDF_BYTES, CannotDraw, Request, Response
from podium_engine.task_types.pdf.text import Text

# The parser silently drops whatever is deeper than its own limit of 100.
_MAX_DEPTH = 60
_MAX_PIXELS = 25_000_000
_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_HEADING_SCALES = {"h1": 2.0, "h2": 1.55, "h3": 1.3, "h4": 1.15, "h5": 1.0, "h6": 0.9}
_ALIGNMENTS = {"text-align:center": 1, "text-align:right": 2}
_SHADE, _LINE, _QUOTED = HexColor("#f1f3f5"), HexColor("#c4c9cf"), HexColor("#555c64")
_CELL_PADDING = 4


def render(request: Request) -> Response:
    parser = MarkdownIt("js-default", {"html": True}).use(footnote_plugin).use(deflist_plugin)
    tokens = parser.parse(request.markdown)
    if any(each.level > _MAX_DEPTH for token in tokens for each in (token, *(token.children or ()))):
        raise CannotDraw(f"The Markdown is nested more than {_MAX_DEPTH} levels deep.")
    text = Text(Fonts(request.font_paths))
    layout = _Layout(request, text)
    blocks = list(layout.blocks(Node(tokens), _Place(layout.width)))
    text.check_readable()
    _, _, bottom, left = request.margins
    frame = Frame(left, bottom, layout.width, layout.height, 0, 0, 0, 0)
    metadata: dict[str, Any] = {"title": "", "author": "", "subject": "", "creator": "Podium"} | request.metadata
    document = BaseDocTemplate(pdf := io.BytesIO(), pagesize=request.page, **metadata)
    document.addPageTemplates(PageTemplate(frames=[frame]))
    try:
        document.build(blocks or [Spacer(0, 0)])
    except LayoutError:
        raise CannotDraw("A part of the document does not fit on a page. Use smaller margins or text.") from None
    if pdf.tell() > MAX_PDF_BYTES:
        raise CannotDraw(f"The PDF is larger than {MAX_PDF_BYTES} bytes.")
    return Response(pdf.getvalue(), list(layout.omitted_images), list(text.missing))


class _Place(NamedTuple):
    # The width of the frame or the cell, with the indent.
    width: float
    indent: float = 0
    is_quoted: bool = False


class _Layout:
    def __init__(self, request: Request, text: Text) -> None:
        top, right, bottom, left = request.margins
        self.width, self.height = request.page[0] - left - right, request.page[1] - top - bottom
        self.omitted_images: dict[str, None] = {}
        self._text = text
        self._size = request.font_size
        self._leading = 1.25 if request.is_compact else 1.45
        self._gap = self._size * (0.35 if request.is_compact else 0.7)

    def blocks(self, parent: Node, place: _Place) -> Iterator[Flowable]:
        for node in parent.children:
            match node.type:
                case "inline":
                    yield from self._inline(node, place, self._style(place), is_bold=parent.type == "dt")
                case "heading":
                    style = self._style(place, _HEADING_SCALES[node.tag], spaceBefore=self._gap * 1.6, keepWithNext=1)
                    yield from self._inline(node.children[0], place, style, is_bold=True)
                case "bullet_list" | "ordered_list" | "footnote_block":
                    yield from self._list(node, place)
                case "blockquote" | "dd":
                    inner = self._indented(place, 1.6 * self._size)
                    yield from self.blocks(node, inner._replace(is_quoted=place.is_quoted or node.type != "dd"))
                case "fence" | "code_block":
                    yield self._code(node.content, place)
                case "html_block":
                    yield Paragraph(self._text.plain(node.content), self._style(place))
                case "table":
                    yield self._table(node, place)
                case "hr":
                    yield HRFlowable(width="100%", color=_LINE, spaceBefore=self._gap, spaceAfter=self._gap)
                case _:
                    yield from self.blocks(node, place)

    def _style(self, place: _Place, scale: float = 1, **options: Any) -> ParagraphStyle:
        size = self._size * scale
        defaults: dict[str, Any] = {"spaceAfter": self._gap, "leftIndent": place.indent, "bulletFontSize": self._size}
        color: dict[str, Any] = {"textColor": _QUOTED} if place.is_quoted else {}
        return ParagraphStyle("", fontSize=size, leading=size * self._leading, **(defaults | color | options))

    def _indented(self, place: _Place, more: float) -> _Place:
        if place.width - place.indent - more < 2 * self._size:
            raise CannotDraw("A list or a quotation is nested too deeply for the width of the page.")
        return place._replace(indent=place.indent + more)

    def _inline(self, node: Node, place: _Place, style: ParagraphStyle, *, is_bold: bool) -> Iterator[Flowable]:
        marks, links = Counter(strong=int(is_bold)), list[str]()
        pending: list[Token] = []
        for token in [*(node.to_tokens()[0].children or ()), None]:
            if token and token.type != "image":
                pending.append(token)
            elif token and not str(token.attrs["src"]).lower().startswith("data:"):
                self.omitted_images[str(token.attrs["src"])] = None
                pending.append(Token("text", "", 0, content=f"[Image: {token.content or token.attrs['src']}]"))
            else:
                if markup := self._text.inline(pending, marks, links):
                    yield Paragraph(markup, style)
                pending = []
                if token:
                    yield self._image(token, place)

    def _image(self, token: Token, place: _Place) -> Flowable:
        try:
            content = base64.b64decode(str(token.attrs["src"]).partition(",")[2])
            with Pillow.open(io.BytesIO(content), formats=_IMAGE_FORMATS) as picture:
                width, height = picture.size
                if width * height > _MAX_PIXELS:
                    raise CannotDraw(f"The image {token.content!r} has more than {_MAX_PIXELS} pixels.")
                picture.load()
        except (ValueError, OSError, SyntaxError, Pillow.DecompressionBombError):
            kinds = ", ".join(_IMAGE_FORMATS)
            raise CannotDraw(f"The image {token.content!r} is not base64 of a valid image ({kinds}).") from None
        # A pixel is 0.75 points, as in a browser.
        scale = min(0.75, (place.width - place.indent) / width, 0.85 * self.height / height)
        image = Image(io.BytesIO(content), width * scale, height * scale, hAlign="CENTER" if place.indent else "LEFT")
        image.spaceAfter = self._gap
        return image

    def _list(self, node: Node, place: _Place) -> Iterator[Flowable]:
        first = int(node.attrs.get("start", 1))
        is_numbered = node.type != "bullet_list"
        inner = self._indented(place, self._size * (1.1 + 0.6 * len(str(first + len(node.children))) * is_numbered))
        if node.type == "footnote_block":
            yield HRFlowable(width="30%", hAlign="LEFT", color=_LINE, spaceBefore=self._gap, spaceAfter=self._gap)
        for number, item in enumerate(node.children, first):
            blocks = list(self.blocks(item, inner))
            has_text = bool(item.children and item.children[0].type == "paragraph" and blocks)
            markup = blocks.pop(0).text if has_text and isinstance(blocks[0], Paragraph) else "&nbsp;"  # type: ignore[attr-defined]
            style = self._style(inner, bulletIndent=place.indent, spaceAfter=self._gap / 3)
            yield Paragraph(markup, style, bulletText=f"{number}." if is_numbered else "•")
            yield from blocks
        if not place.indent:
            yield Spacer(0, self._gap * 2 / 3)

    def _code(self, code: str, place: _Place) -> Flowable:
        style = self._style(place, 0.85, backColor=_SHADE, borderPadding=3, spaceBefore=self._gap + 3)
        style.spaceAfter += 3
        # ReportLab does not wrap preformatted text. A character is 0.6 em wide, or up to twice that in another font.
        columns = (place.width - place.indent) / (0.61 * style.fontSize)
        whole = (self._text.drawable(line, is_mono=True) for line in code.expandtabs(4).splitlines())
        lines = [part for line in whole for part in _wrapped(line, columns)]
        return XPreformatted("\n".join(self._text.markup(line, is_mono=True) for line in lines), style)

    def _table(self, node: Node, place: _Place) -> Flowable:
        rows = [row.children for section in node.children for row in section.children]
        weights = [_weight([cell.children[0].content for cell in column]) for column in zip(*rows, strict=True)]
        widths = [(place.width - place.indent) * each / sum(weights) for each in weights]
        if min(widths) < self._size + 2 * _CELL_PADDING:
            raise CannotDraw(f"A table of {len(widths)} columns is too wide. Use a larger page or smaller text.")
        cells = [[self._cell(cell, width) for cell, width in zip(row, widths, strict=True)] for row in rows]
        commands: list[Any] = [
            ("GRID", (0, 0), (-1, -1), 0.5, _LINE),
            ("BACKGROUND", (0, 0), (-1, 0), _SHADE),
            ("VALIGN", (0, 0), (-1, -1), "TOP"),
            *((side, (0, 0), (-1, -1), _CELL_PADDING) for side in ("LEFTPADDING", "RIGHTPADDING")),
        ]
        spacing: dict[str, Any] = {"spaceBefore": self._gap, "spaceAfter": self._gap * 1.5, "hAlign": "RIGHT"}
        return LongTable(cells, widths, style=commands, repeatRows=1, splitInRow=1, **spacing)

    def _cell(self, cell: Node, width: float) -> list[Flowable]:
        place = _Place(width - 2 * _CELL_PADDING)
        style = self._style(place, 0.92, spaceAfter=0, alignment=_ALIGNMENTS.get(str(cell.attrs.get("style")), 0))
        return list(self._inline(cell.children[0], place, style, is_bold=cell.type == "th")) or [Spacer(0, 0)]


def _weight(texts: list[str]) -> float:
    """Return a column's share of a table's width, which grows with its longest word and its longest text."""
    longest_word = max((len(word) for text in texts for word in text.split()), default=0)
    return 4 + min(longest_word, 20) + min(max(map(len, texts)), 80) / 4


def _wrapped(line: str, columns: float) -> Iterator[str]:
    start = used = 0
    for index, character in enumerate(line):
        width = 1 if ord(character) < 0x2600 else 2
        if used + width > columns:
            yield line[start:index]
            start, used = index, 0
        used += width
    yield line[start:]
