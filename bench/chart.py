"""The chart of the comparison, as SVG."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from xml.sax.saxutils import escape

from bench.systems import CEILING

_PANELS = {"chains": "Tasks a second (more is better)", "idle p50": "One idle run, p50 in ms (less is better)"}
_LABELS, _PANEL, _BAR, _ROW, _TOP = 220, 320, 250, 28, 44


def chart(figures: Mapping[str, Sequence[float]]) -> str:
    names = [key.removesuffix(": chains") for key in figures if key.endswith(": chains") and CEILING not in key]
    width, height = _LABELS + _PANEL * len(_PANELS), _TOP + _ROW * len(names) + 12
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" '
        'font-size="13" fill="#1f2328">',
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        *(_text(_LABELS - 12, _TOP + _ROW * row + 14, name, 'text-anchor="end"') for row, name in enumerate(names)),
    ]
    for index, (figure, title) in enumerate(_PANELS.items()):
        medians = {name: statistics.median(figures[f"{name}: {figure}"]) for name in names}
        parts += _panel(_LABELS + _PANEL * index, title, medians)
    return "\n".join([*parts, "</svg>\n"])


def _panel(left: int, title: str, values: Mapping[str, float]) -> Iterator[str]:
    yield _text(left, 26, title, 'font-weight="bold"')
    for row, (name, value) in enumerate(values.items()):
        top, length = _TOP + _ROW * row, round(_BAR * value / max(values.values()))
        colour = "#0b62d6" if name.startswith("Podium") else "#9aa4af"
        yield f'<rect x="{left}" y="{top}" width="{length}" height="18" fill="{colour}"/>'
        yield _text(left + length + 6, top + 14, f"{value:,.0f}")


def _text(x: int, y: int, text: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(text)}</text>'
