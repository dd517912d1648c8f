"""GENERATE_PDF turns Markdown into a file of the run.

`generating` has the task's function. It starts `process`, where `layout`, `text` and `fonts` make the document.
"""

from podium_engine.plugin import Requires, TaskSpec, added_type, is_on_postgres, note
from podium_engine.task_types.pdf.options import PAGE_SIZES, THEMES, lint


class _BlobStore(Requires):
    def advice(self) -> str | None:
        variables = ("PODIUM_BLOB_URL",) if is_on_postgres() else ()
        return Requires(modules=self.modules, extra=self.extra, variables=variables).advice()


GENERATE_PDF = added_type(
    TaskSpec(
        "GENERATE_PDF",
        "Turns Markdown into a PDF, and stores it as a file of the run.",
        inputs={
            "markdown": note("The document."),
            "pageSize": note("The default is A4.", examples=list(PAGE_SIZES)),
            **{f"margin{side}": note("In points. The default is 72.") for side in ("Top", "Right", "Bottom", "Left")},
            "theme": note("The spacing.", examples=list(THEMES)),
            "baseFontSize": note("In points. The default is 11."),
            "pdfMetadata": note("The document's title, author, subject and keywords."),
            "outputLocation": note("Is refused, since the PDF is stored as a file of the run."),
            "imageBaseUrl": note("Is refused, since no image is fetched."),
        },
        required_inputs=("markdown",),
        outputs=("result.location", "result.sizeBytes"),
        other_outputs=(
            "result.omittedImages",
            "result.missingCharacters",
            "media",
            "finishReason",
            "tokenUsed",
            "promptTokens",
            "completionTokens",
        ),
        has_fixed_output=True,
        skeleton={"inputParameters": {"markdown": "# Report"}},
    ),
    f"{__name__}.generating:generate_pdf",
    requires=_BlobStore(modules=("reportlab", "markdown_it", "mdit_py_plugins"), extra="pdf"),
    lint=lint,
    at_once=2,
)
