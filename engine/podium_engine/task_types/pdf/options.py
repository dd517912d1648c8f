"""Checking the input of GENERATE_PDF."""

from collections.abc import Iterator

import msgspec

from podium_engine.plugin import Json, JsonObject, TaskFailed
from podium_engine.task_types.pdf.request import Request

# In points.
PAGE_SIZES = {
    "A3": (841.89, 1190.55),
    "A4": (595.28, 841.89),
    "A5": (419.53, 595.28),
    "LETTER": (612.0, 792.0),
    "LEGAL": (612.0, 1008.0),
}
THEMES = ("default", "compact")
MAX_CHARACTERS = 5_000_000
_METADATA = ("title", "author", "subject", "keywords", "creator")
_REFUSED = {
    "outputLocation": ("Podium writes to no path or URL.", "Remove it, and read the file that result.location names."),
    "imageBaseUrl": ("Podium fetches no image.", "Remove it, and give images as data: URIs."),
}


def lint(inputs: JsonObject) -> Iterator[tuple[str, str, str]]:
    for name, (cause, fix) in _REFUSED.items():
        if inputs.get(name):
            yield name, f"{name} cannot be used: {cause}", fix


def request_in(task_input: JsonObject, font_paths: list[str]) -> Request:
    for _, cause, fix in lint(task_input):
        raise _invalid(f"{cause} {fix}")
    markdown = task_input["markdown"]
    if not (isinstance(markdown, str) and len(markdown) <= MAX_CHARACTERS and markdown.strip()):
        raise _invalid(f"markdown must be text that is not blank, of at most {MAX_CHARACTERS} characters.")
    if not (page := PAGE_SIZES.get(str(task_input.get("pageSize") or "A4").upper())):
        raise _invalid(f"pageSize must be one of {', '.join(PAGE_SIZES)}.")
    if (theme := str(task_input.get("theme") or "default").lower()) not in THEMES:
        raise _invalid(f"theme must be {' or '.join(THEMES)}.")
    size = _points(task_input, "baseFontSize", 11, 4, 72)
    margins = [_points(task_input, f"margin{side}", 72, 0, 1000) for side in ("Top", "Right", "Bottom", "Left")]
    top, right, bottom, left = margins
    if min(page[0] - left - right, page[1] - top - bottom) < 5 * size:
        raise _invalid("The margins leave no room for text of this baseFontSize.")
    metadata = _metadata(task_input.get("pdfMetadata"))
    return Request(markdown, page, (top, right, bottom, left), size, theme == "compact", metadata, font_paths)


def _points(task_input: JsonObject, name: str, default: float, least: float, most: float) -> float:
    try:
        given = msgspec.convert(task_input.get(name), float | None, strict=False)
    except msgspec.ValidationError:
        given = -1
    if not least <= (points := default if given is None else float(given)) <= most:
        raise _invalid(f"{name} must be a number of points from {least} to {most}.")
    return points


def _metadata(given: Json) -> dict[str, str]:
    given = {} if given is None else given
    if not (isinstance(given, dict) and all(name in _METADATA for name in given)):
        raise _invalid(f"pdfMetadata must be an object with only {', '.join(_METADATA)}.")
    if wrong := [name for name, value in given.items() if isinstance(value, list | dict)]:
        raise _invalid(f"pdfMetadata.{wrong[0]} must be text.")
    return {name: str(value) for name, value in given.items() if value is not None}


def _invalid(reason: str) -> TaskFailed:
    return TaskFailed(reason, is_terminal=True)
