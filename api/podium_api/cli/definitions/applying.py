"""From files to a server: read, check, compare, and only then write."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from msgspec import UNSET

from podium_api.cli.client import Client
from podium_api.cli.definitions import registry
from podium_api.cli.definitions.differences import Difference
from podium_api.cli.definitions.lint import print_findings
from podium_api.cli.definitions.registry import Change, Key, Kind
from podium_api.cli.formats import counted
from podium_api.cli.output import Line, Styled, print_json, say
from podium_api.cli.reporting import CommandError
from podium_api.files import DEFINITIONS, Document, read_files
from podium_api.files import Kind as FileKind
from podium_api.files.linting import FileFinding, lint_files
from podium_engine.model.definitions import TaskDef, WorkflowTask
from podium_engine.model.errors import Invalid
from podium_engine.model.payload import Json, JsonObject, to_text
from podium_engine.model.wire import document, read

_KINDS = {
    FileKind.SCHEMA: registry.SCHEMA,
    FileKind.TASK: registry.TASK_DEFINITION,
    FileKind.WORKFLOW: registry.WORKFLOW,
    FileKind.HANDLER: registry.HANDLER,
    FileKind.SCHEDULE: registry.SCHEDULE,
}
_STYLES = {"created": "green", "updated": "yellow", "unchanged": "dim"}
_TASK_DEFAULTS = document(WorkflowTask())
_INDEX = re.compile(r"^\[(\d+)\]\.?")
_NOTHING_WRITTEN = "Nothing was written."


class _Placed(NamedTuple):
    change: Change
    # The file and line that it comes from.
    place: str


_Plan: TypeAlias = dict[tuple[Kind, Key], _Placed]


def apply(client: Client, paths: Sequence[str], *, writes: bool, force: bool, as_json: bool) -> bool:
    """Say whether the server differed from the files."""
    reading = read_files(paths, DEFINITIONS | {FileKind.SCHEMA})
    if not reading.documents and not reading.problems:
        raise CommandError(f"There is no definition in {', '.join(paths)}.")
    kinds = {registry.TASK_DEFINITION, *(_KINDS[each.kind] for each in reading.documents)}
    stored = {kind: registry.stored(client, kind) for kind in kinds}
    findings = lint_files(reading, (read(each, TaskDef) for each in stored[registry.TASK_DEFINITION].values()))
    if not as_json:
        print_findings(findings, reading.passed_over)
    report = _Report(writes=writes, as_json=as_json)
    try:
        _stop_at_errors(findings, force=force)
        plan = _plan(reading.documents, stored)
        for done in _write(client, plan) if writes else plan.values():
            report.add(done)
    finally:
        if as_json:
            print_json(
                {"dryRun": not writes, "changes": report.entries, "findings": [each._asdict() for each in findings]}
            )
    if not as_json:
        say(report.summary())
    return any(change.action != "unchanged" for change, _ in plan.values())


def _stop_at_errors(findings: Sequence[FileFinding], *, force: bool) -> None:
    errors = [each for each in findings if each.severity == "error"]
    if any(each.refused for each in findings):
        raise CommandError(f"The files have {counted(len(errors), 'error')}. {_NOTHING_WRITTEN}")
    if errors and not force:
        advice = "The server would accept the files as they are, and --force writes them."
        raise CommandError(f"The files have {counted(len(errors), 'error')}. {_NOTHING_WRITTEN} {advice}")


def _plan(documents: Sequence[Document], stored: dict[Kind, dict[Key, JsonObject]]) -> _Plan:
    plan: _Plan = {}
    for each in sorted(documents, key=lambda each: registry.KINDS.index(_KINDS[each.kind])):
        kind, place = _KINDS[each.kind], f"{each.file}:{each.line_of()}"
        try:
            key = registry.key_of(kind, each.value)
            current = stored[kind].get(key)
            change = registry.compare(kind, _keeping_pause(kind, each.value, current), current)
        except Invalid as error:
            raise CommandError(f"{place}: {error}. {_NOTHING_WRITTEN}") from None
        first, first_place = plan.setdefault((kind, key), _Placed(change, place))
        if first is not change and registry.compare(kind, change.document, first.document).differences:
            twice = f"The {registry.label(kind, key)} is at both {first_place} and {place}, and they differ."
            raise CommandError(f"{twice} {_NOTHING_WRITTEN}")
    return plan


def _keeping_pause(kind: Kind, given: JsonObject, current: JsonObject | None) -> JsonObject:
    """A deployment must not resume a schedule that an operator has paused, unless its file says so."""
    if kind is registry.SCHEDULE and current and current.get("paused") and given.get("paused") is None:
        return given | {"paused": True, "pausedReason": current.get("pausedReason")}
    return given


def _write(client: Client, plan: _Plan) -> Iterator[_Placed]:
    """Give each change once the server has it."""
    yield from (each for each in plan.values() if each.change.action == "unchanged")
    batches = registry.batches([change for change, _ in plan.values()])
    for number, batch in enumerate(batches):
        placed = [plan[change.kind, change.key] for change in batch]
        try:
            registry.write(client, *batch)
        except CommandError as error:
            written, left = sum(map(len, batches[:number])), sum(map(len, batches[number:]))
            progress = f"Stopped with {counted(written, 'change')} written and {left:,} to go. It is safe to run again."
            details = (_with_place(detail, placed) for detail in error.details)
            raise CommandError(str(error), error.exit_code, *details, progress) from None
        yield from placed


def _with_place(detail: str, batch: Sequence[_Placed]) -> str:
    index = _INDEX.match(detail)
    if not index and len(batch) > 1:
        return detail
    return f"{batch[int(index[1]) if index else 0].place}: {_INDEX.sub('', detail)}"


class _Report:
    def __init__(self, *, writes: bool, as_json: bool) -> None:
        self._writes, self._as_json = writes, as_json
        self.entries: list[JsonObject] = []

    def add(self, placed: _Placed) -> None:
        kind, key, given, action, differences = placed.change
        identity = {"kind": kind.noun, "name": key[0], "version": key[1], "place": placed.place}
        self.entries.append(identity | {"action": action, "differences": differences})
        if not self._as_json:
            note = " (paused)" if kind is registry.SCHEDULE and given.get("paused") else ""
            say(Styled(f"{action:9}  ", _STYLES[action]), registry.label(kind, key), note)
            for difference in () if self._writes else differences:
                say(*_difference_line(difference))

    def summary(self) -> str:
        counts = Counter(entry["action"] for entry in self.entries)
        text = ", ".join(f"{counts[action]:,} {action}" for action in _STYLES)
        return f"{text}." if self._writes else f"Dry run: {text}. {_NOTHING_WRITTEN}"


def _difference_line(difference: Difference) -> Line:
    path, before, after = difference.path, difference.before, difference.after
    if before is UNSET:
        return [Styled(f"  + {path}: {to_text(_without_defaults(after))}", "green")]
    if after is UNSET:
        return [Styled(f"  - {path}: {to_text(_without_defaults(before))}", "red")]
    return [f"  ~ {path}: ", Styled(to_text(before), "red"), " → ", Styled(to_text(after), "green")]


def _without_defaults(value: Json) -> Json:
    """A task as its author would write it."""
    if isinstance(value, list):
        return list(map(_without_defaults, value))
    if not isinstance(value, dict):
        return value
    defaults = _TASK_DEFAULTS if "taskReferenceName" in value else {}
    return {key: _without_defaults(each) for key, each in value.items() if each != defaults.get(key, UNSET)}
