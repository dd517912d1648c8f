"""Reading the documents in the files and folders that a user names."""

import os
import re
import sys
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from podium_cli.files.json_parser import parse_json
from podium_cli.files.kinds import DEFINITIONS, Kind, is_foreign, is_saved_run, kinds_of
from podium_cli.files.positions import Malformed, Parsed, Position
from podium_cli.files.yaml_parser import parse_yaml
from podium_engine.definitions.findings import steps_to
from podium_engine.definitions.schedules.model import WorkflowSchedule
from podium_engine.model.definitions import SchemaDef, TaskDef, WorkflowDef
from podium_engine.model.errors import PodiumError
from podium_engine.model.handlers import EventHandler
from podium_engine.model.payload import Json
from podium_engine.model.wire.coercion import coerce, restore_digits

MAX_FILE_BYTES = 32 * 1024 * 1024
STDIN = "-"

_SUFFIXES = (".json", ".yaml", ".yml")
# Skip these folders: a virtual environment with Podium installed also contains the examples' definitions.
_INSTALLED = ("node_modules", "site-packages")
_TEST_FILE = re.compile(r"\.test\.(json|ya?ml)$", re.IGNORECASE)
_SHAPES = {
    Kind.WORKFLOW: WorkflowDef,
    Kind.TASK: TaskDef,
    Kind.HANDLER: EventHandler,
    Kind.SCHEDULE: WorkflowSchedule,
    Kind.SCHEMA: SchemaDef,
}


class Document(NamedTuple):
    file: str
    kind: Kind
    value: Json
    path: str
    """The document's path in its file: `[2]` in a list, and otherwise usually empty."""
    position: Position

    def line_of(self, path: str | Sequence[str | int] = "") -> int:
        """Return the line of the value at a path within this document: `"tasks[0].name"` or `["tasks", 0, "name"]`."""
        return self.position.line_of(steps_to(path, self.value) if isinstance(path, str) else path)


class FileProblem(NamedTuple):
    file: str
    line: int
    cause: str
    fix: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause} {self.fix}"


class Unreadable(PodiumError):
    def __init__(self, problems: list[FileProblem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


@dataclass
class ReadResult:
    documents: list[Document] = field(default_factory=list)
    problems: list[FileProblem] = field(default_factory=list)
    skipped_files: list[str] = field(default_factory=list)
    """The JSON and YAML files in folders that hold neither a definition nor a test."""
    unparsed: list[FileProblem] = field(default_factory=list)
    """The skipped files that are malformed, and seem to belong to another program."""
    empty_lists: set[str] = field(default_factory=set)
    """The skipped files that hold only an empty list."""

    def documents_or_raise(self) -> list[Document]:
        """Return the documents, or raise `Unreadable` if any file had a problem."""
        if self.problems:
            raise Unreadable(self.problems)
        return self.documents

    def _add(self, file: str, kinds: Collection[Kind], *, named: bool) -> None:
        is_test, text = bool(_TEST_FILE.search(file)), ""
        if is_test and Kind.TEST not in kinds and not named:
            return
        try:
            text = _text_of(file)
            parsed = _parse(file, text)
        except Malformed as error:
            if not named and not is_test and is_foreign(text):
                self.skipped_files.append(file)
                self.unparsed.append(_problem(file, error))
            else:
                self.problems.append(_problem(file, error))
            return
        if is_test:
            documents = [Document(_display_name(file), Kind.TEST, value, "", position) for value, position in parsed]
        else:
            documents = _definitions(file, parsed, named=named)
            if _is_json(file, text):
                _keep_digits(documents, parsed[0].value, text)
        if wanted := [document for document in documents if document.kind in kinds]:
            self.documents += wanted
        elif named and documents:
            self.problems.append(_wrong_kind(documents[0], kinds))
        elif all(document.kind in (Kind.OTHER, Kind.SCHEMA) for document in documents):
            self.skipped_files.append(file)
            if not documents:
                self.empty_lists.add(file)


def read_files(
    paths: Iterable[str | Path], kinds: Collection[Kind] = DEFINITIONS, *, recursive: bool = True
) -> ReadResult:
    """Read the documents of these kinds. A file of another kind is an error if named, and skipped if in a folder."""
    result = ReadResult()
    files: dict[str, tuple[str, bool]] = {}
    for file, named in _Listing(recursive, result.problems).files(map(str, paths)):
        files.setdefault(os.path.realpath(file), (file, named))
    for file, named in files.values():
        result._add(file, kinds, named=named)
    return result


def read_value(path: str | Path) -> Json:
    """Read a file that holds one value, such as a run's input."""
    file = str(path)
    try:
        first, *others = _parse(file, _text_of(file))
        if others:
            raise Malformed(others[0].position.line, "A second document begins here.", "Keep one.")
    except Malformed as error:
        raise Unreadable([_problem(file, error)]) from None
    return first.value


class _Listing:
    """Lists each folder once. Links to folders come last, so that a file keeps its own path if that is listed too."""

    def __init__(self, recursive: bool, problems: list[FileProblem]) -> None:
        self._recursive = recursive
        self._problems = problems
        self._listed: set[Path] = set()
        self._links: deque[Path] = deque()

    def files(self, paths: Iterable[str]) -> Iterator[tuple[str, bool]]:
        """Yield each file, with whether it was named."""
        for path in paths:
            yield from self._files_in(path) if path != STDIN and os.path.isdir(path) else [(path, True)]
        while self._links:
            link = self._links.popleft()
            if (target := link.resolve()) in self._listed:
                continue
            if link.parent.resolve().is_relative_to(target):
                cause = f"This symbolic link leads up to {target}, which contains it."
                self._problems.append(FileProblem(str(link), 1, cause, "Remove it, or name that folder."))
            else:
                yield from self._files_in(str(link))

    def _files_in(self, folder: str) -> Iterator[tuple[str, bool]]:
        for parent, folders, names in os.walk(folder, onerror=self._note):
            if (real := Path(parent).resolve()) in self._listed:
                folders.clear()
                continue
            self._listed.add(real)
            folders[:] = sorted(
                each for each in folders if self._recursive and not is_passed_over(each, is_folder=True)
            )
            self._links += filter(Path.is_symlink, (Path(parent, each) for each in folders))
            for name in sorted(names):
                if not is_passed_over(name, is_folder=False):
                    yield str(Path(parent, name)), False

    def _note(self, error: OSError) -> None:
        self._problems.append(_problem(error.filename, _cannot_open(error)))


def is_passed_over(name: str, *, is_folder: bool) -> bool:
    """Return whether reading a folder leaves out a file or a folder of this name."""
    return name.startswith(".") or (name in _INSTALLED if is_folder else not name.lower().endswith(_SUFFIXES))


def _text_of(file: str) -> str:
    try:
        if file == STDIN:
            content = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
        else:
            with open(file, "rb") as stream:
                content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise Malformed(1, f"The file is larger than {MAX_FILE_BYTES} bytes.", "Split it.")
        return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
    except OSError as error:
        raise _cannot_open(error) from None
    except UnicodeDecodeError as error:
        cause = f"The file is not UTF-8: it has the byte 0x{error.object[error.start]:02X} here."
        fix = "Save it as UTF-8, not as UTF-16 or ANSI."
        raise Malformed(error.object.count(b"\n", 0, error.start) + 1, cause, fix) from None


def _cannot_open(error: OSError) -> Malformed:
    return Malformed(1, f"{error.strerror}.", "Check the path and its permissions.")


def _parse(file: str, text: str) -> list[Parsed]:
    if text.lstrip().startswith("```"):
        raise Malformed(1, "The file begins with a Markdown fence.", "Remove the lines with ```.")
    if text.strip() and (parsed := [parse_json(text)] if _is_json(file, text) else parse_yaml(text)):
        return parsed
    raise Malformed(1, "The file is empty.", "Fill it in, or remove it.")


def _is_json(file: str, text: str) -> bool:
    suffix = Path(file).suffix.lower()
    return suffix == ".json" or (suffix not in _SUFFIXES and text.lstrip().startswith(("{", "[")))


def _keep_digits(documents: list[Document], whole: Json, text: str) -> None:
    """Restore the original digits of numbers in text fields, as the server would if it were sent the file itself."""
    conversions = [
        each._replace(steps=steps_to(document.path, whole) + each.steps)
        for document in documents
        if (shape := _SHAPES.get(document.kind))
        for each in coerce(document.value, shape).conversions
    ]
    restore_digits(whole, conversions, text)


def _definitions(file: str, parsed: list[Parsed], *, named: bool) -> list[Document]:
    items: list[tuple[Json, str, Position]] = []
    for value, position in parsed:
        if isinstance(value, list):
            items += [(item, f"[{index}]", position.children[index]) for index, item in enumerate(value)]
        elif named and is_saved_run(value):
            items.append((value["workflowDefinition"], "workflowDefinition", position.children["workflowDefinition"]))
        else:
            items.append((value, "", position))
    kinds = kinds_of([value for value, _, _ in items], Path(file).name)
    return [Document(_display_name(file), kind, *item) for kind, item in zip(kinds, items, strict=True)]


def _wrong_kind(document: Document, kinds: Collection[Kind]) -> FileProblem:
    *others, last = [kind.value for kind in Kind if kind in kinds]
    cause = f"The file holds no {', '.join(others)}{' or ' if others else ''}{last}."
    fix = "Leave it out, or name its folder."
    if document.kind is Kind.OTHER:
        fix += (
            " A workflow is known by its tasks, a task definition by a setting such as retryCount,"
            " a handler by its actions, a schedule by its startWorkflowRequest, and a test by the name *.test.yaml."
        )
    return FileProblem(document.file, document.line_of(), cause, fix)


def _problem(file: str, error: Malformed) -> FileProblem:
    return FileProblem(_display_name(file), error.line, error.cause, error.fix)


def _display_name(file: str) -> str:
    return "<stdin>" if file == STDIN else file
