"""GENERATE_PDF. PDFium reads the documents back."""

import base64
import io

import pypdfium2
import pytest
from PIL import Image

from podium_engine.plugin import TaskFailed
from podium_engine.task_types.pdf import fonts
from podium_engine.task_types.pdf.layout import render
from podium_engine.task_types.pdf.options import request_in
from podium_engine.task_types.pdf.request import CannotDraw
from tests.support.definitions import task
from tests.support.llm_tasks import ended
from tests.support.web_stub import WebStub


def png(size=(40, 20), mode="RGB"):
    Image.new(mode, size, "red").save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def embedded(content):
    return f"![chart](data:image/png;base64,{base64.b64encode(content).decode()})"


def drawn(markdown, font_paths=(), **options):
    return pypdfium2.PdfDocument(render(request_in({"markdown": markdown, **options}, list(font_paths))).pdf)


def text_of(document):
    return " ".join(" ".join(page.get_textpage().get_text_range() for page in document).split())


def images_in(document):
    return [each for page in document for each in page.get_objects() if isinstance(each, pypdfium2.PdfImage)]


def test_the_pdf_is_a_file_of_the_run_and_nothing_is_fetched(server, tmp_path):
    (local := tmp_path / "local.png").write_bytes(png())
    with WebStub(png()) as web:
        markdown = f'# Sales\n\n![logo]({web.url}/a) ![]({local}) <img src="{local}"/>\n\n<img src="{web.url}/b"/>'
        options = {"pageSize": "letter", "baseFontSize": "12", "pdfMetadata": {"title": "Łódź"}}
        attempt = ended(server, task("GENERATE_PDF", "report", {"markdown": f"{markdown}\n\nש", **options}))
        assert web.requests == []

    result = attempt["outputData"]["result"]
    path = f"/files/{attempt['workflowInstanceId']}/{result['location'].rpartition('/')[2]}"
    content = server.http.get(server.get(f"{path}/download-url")["downloadUrl"]).content
    document = pypdfium2.PdfDocument(content)
    assert (result["sizeBytes"], result["omittedImages"]) == (len(content), [f"{web.url}/a", str(local)])
    assert (document[0].get_size(), document.get_metadata_value("Title")) == ((612, 792), "Łódź")
    assert result["missingCharacters"] == ["ש"]
    assert text_of(document).startswith("Sales [Image: logo]")
    assert images_in(document) == []


def test_a_document_that_takes_too_long_is_stopped(server, monkeypatch):
    monkeypatch.setattr("podium_engine.task_types.pdf.generating.MAX_SECONDS", 0)
    attempt = ended(server, task("GENERATE_PDF", "report", {"markdown": "Hello"}))
    assert "not finished within" in attempt["reasonForIncompletion"]


def test_every_kind_of_block_is_drawn():
    document = drawn(
        "## Head\n\n**a** *b* ~~c~~ `d<e>` [f](https://a.test/?x=1&y=2) [g](#top) h[^1] &amp;lt;\n\n"
        "3. i\n   - j\n4.\n\n> k\n\n---\n\n| l | m |\n|--|--:|\n| n<br>o | |\n\n```\np &\n\n  q\n```\n\n"
        f"r\n: s\n\n{embedded(png())}\n\n[^1]: t"
    )
    assert text_of(document).replace(" ", "") == "Headabcd<e>fgh1&lt;3.i•j4.klmnop&qrs1.t"
    assert len(images_in(document)) == 1


def test_long_content_is_wrapped_and_continues_on_later_pages():
    document = drawn(f"| h |\n|--|\n| {'z ' * 3000} |\n\n{'y' * 500}\n\n```\n{'x' * 6000}\n```", pageSize="A5")
    assert [text_of(document).count(each) for each in "zyx"] == [3000, 500, 6000]
    assert all(each.get_bounds()[2] < 419.53 - 66 for page in document for each in page.get_objects())


def test_a_machine_with_no_fonts_marks_and_lists_what_it_cannot_draw(monkeypatch):
    monkeypatch.setattr(fonts, "_installed", lambda _: "")
    response = render(request_in({"markdown": "🟢 Sales in Zürich 📊"}, []))
    assert text_of(pypdfium2.PdfDocument(response.pdf)) == "● Sales in Zürich [U+1F4CA]"
    assert response.missing_characters == ["📊"]


@pytest.mark.skipif(
    not all(map(fonts._installed, ["DejaVuSans", "Symbola_hint", "wqy-microhei"])),
    reason="Needs Debian's fonts-dejavu-core, fonts-symbola and fonts-wqy-microhei.",
)
def test_emoji_and_other_alphabets_are_drawn_with_the_installed_fonts():
    text = "Łé€ễДΩ王國さ김→≥✓✅📊"
    document = drawn(f"# {text}\n\n`{text}` 👍🏽 1\ufe0f\u20e3")
    assert text_of(document).replace(" ", "") == f"{text}{text}👍1"


def test_a_configured_font_draws_what_the_standard_ones_lack(monkeypatch):
    monkeypatch.setattr(fonts, "_installed", lambda _: "")
    # ReportLab brings this font.
    assert fonts.Fonts(["Vera.ttf"]).choose("Ł", False, "") == "Vera.ttf"


def test_what_no_font_can_draw_is_marked_on_the_page_and_listed():
    response = render(request_in({"markdown": "Customer: של\n\n```\n\U0010fffd\n```"}, []))
    assert text_of(pypdfium2.PdfDocument(response.pdf)) == "Customer: [U+05E9 U+05DC] [U+10FFFD]"
    assert response.missing_characters == ["ש", "ל", "\U0010fffd"]


@pytest.mark.parametrize(
    ("markdown", "options", "cause"),
    [
        ("שלום", {}, r"U\+05E9"),
        (">" * 200 + " deep", {}, "nested"),
        (embedded(b"not an image"), {}, "'chart' is not base64"),
        (embedded(png((6000, 6000), "1")), {}, "more than 25000000 pixels"),
        ("|a" * 80 + "|\n" + "|-" * 80 + "|", {}, "80 columns"),
        (" ", {}, "not blank"),
        ("a", {"outputLocation": "file:///tmp/a.pdf"}, "outputLocation cannot be used"),
        ("a", {"imageBaseUrl": "file:///"}, "imageBaseUrl cannot be used"),
        ("a", {"pageSize": "B5"}, "pageSize must be"),
        ("a", {"marginLeft": 600}, "no room"),
        ("a", {"baseFontSize": "NaN"}, "baseFontSize must be"),
    ],
    ids=range(11),
)
def test_what_cannot_be_drawn_is_refused(markdown, options, cause):
    with pytest.raises((CannotDraw, TaskFailed), match=cause):
        drawn(markdown, **options)
