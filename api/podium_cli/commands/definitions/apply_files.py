"""The work of `podium apply`: read the files, lint them, compare them with the server, and only then write."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from podium_cli import metadata_api
from podium_cli.client import Client, Refused
from podium_cli.commands.definitions.apply_report import Report
from podium_cli.commands.definitions.lint import print_findings
from podium_cli.commands.definitions.pruning import NOTHING_WRITTEN, Addresses, Pruning, confirm
from podium_cli.differences import differences
from podium_cli.errors import CommandError
from podium_cli.exit_codes import ExitCode
from podium_cli.files import DEFINITIONS, Document, read_files
from podium_cli.files import Kind as FileKind
from podium_cli.files.linting import FileFinding, lint_files
from podium_cli.metadata_api import Changes, Entry, Key, Kind
from podium_cli.output import print_json, say
from podium_engine.features.apply.model import MAX_ITEMS, ItemKey, as_stored
from podium_engine.features.apply.pruning.model import FilesComparison, FilesRequest, Removal
from podium_engine.model.definitions import TaskDef, WorkflowDef
from podium_engine.model.errors import Invalid
from podium_engine.model.wire import read
from podium_engine.model.wording import counted

_KINDS = {
    FileKind.SCHEMA: metadata_api.SCHEMA,
    FileKind.TASK: metadata_api.TASK_DEFINITION,
    FileKind.WORKFLOW: metadata_api.WORKFLOW,
    FileKind.HANDLER: metadata_api.HANDLER,
    FileKind.SCHEDULE: metadata_api.SCHEDULE,
}
_INDEX = re.compile(r"^\[(\d+)\]\.(?:definition\.?)?")
_TOO_LARGE = "A prune is one transaction, and these changes are too many for one."
_NEW_ADDRESS = (
    "Nothing is pruned, because nothing has been applied from {} before. Some of the same definitions came from {}. "
    "If the files have moved, give their old folder's address as --moved-from. If they are a copy without a git "
    "remote, give the same --project on every machine."
)


class Outcome(NamedTuple):
    differs: bool
    # Nonzero only in a dry run. Otherwise a conflict raises.
    conflicts: int
    has_conflicts_in_removals: bool


class _Files(NamedTuple):
    entries: list[Entry]
    # The file and line of each entry.
    locations: dict[tuple[Kind, Key], str]
    # Each definition with its file. One that is in two files is here twice.
    holders: list[tuple[str, ItemKey]]


class _Plan(NamedTuple):
    # What has to be sent. The last batch also carries the files and the removals.
    batches: list[list[Entry]]
    files: FilesRequest
    comparison: FilesComparison

    @property
    def removed(self) -> list[Removal]:
        return [each for each in self.comparison.removals if each.action == "removed"]


def apply(
    client: Client,
    paths: Sequence[str],
    *,
    writes: bool,
    force: bool,
    allow_errors: bool,
    as_json: bool,
    pruning: Pruning,
) -> Outcome:
    reading = read_files(paths, DEFINITIONS | {FileKind.SCHEMA})
    if not reading.documents and not reading.problems:
        raise CommandError(f"There is no definition in {', '.join(paths)}.")
    task_defs = metadata_api.stored(client, metadata_api.TASK_DEFINITION)
    workflows = metadata_api.stored(client, metadata_api.WORKFLOW)
    registered = [read(each, TaskDef) for each in task_defs.values()]
    findings = lint_files(reading, [*registered, *(read(each, WorkflowDef) for each in workflows.values())])
    if not as_json:
        print_findings(findings, reading.skipped_files)
    report = Report(writes=writes, force=force, as_json=as_json, prunes=pruning.is_asked)
    try:
        _stop_at_errors(findings, allow_errors=allow_errors or force)
        files = _entries(reading.documents)
        changes = metadata_api.compare(client, files.entries, "apply")
        _stop_at_refusals(files, changes)
        addresses = Addresses(paths, pruning)
        if pruning.is_asked:
            addresses.require_whole(paths, reading)
        plan = _plan(client, files, changes, addresses, prune=pruning.is_asked)
        addresses.require_recognised(reading, plan.comparison.removals)
        addresses.require_deleted(plan.comparison.removals)
        if known_from := plan.comparison.known_from:
            say(_NEW_ADDRESS.format(", ".join([*plan.files.folders, *plan.files.files][:3]), known_from), err=True)
        conflicts = {} if force else {item: change for item, change in changes.items() if change.conflict}
        blocked = [each for each in plan.removed if each.conflict and not force]
        if writes and (conflicts or blocked):
            report.add(files.locations, conflicts)
            report.add_removals(blocked)
            raise conflict_error(len(conflicts) + len(blocked), in_removals=bool(blocked))
        if writes and plan.removed:
            report.announce(plan.removed)
            if not pruning.is_confirmed:
                confirm(len(plan.removed), client.namespace)
        for done in _write(client, files, changes, plan, force=force) if writes else [changes]:
            report.add(files.locations, done)
        report.add_removals(plan.comparison.removals)
    finally:
        if as_json:
            print_json(
                {"dryRun": not writes, "changes": report.entries, "findings": [each._asdict() for each in findings]}
            )
    if not as_json:
        say(report.summary())
    differs = bool(plan.removed) or any(change.action != "unchanged" for change in changes.values())
    return Outcome(differs, len(conflicts) + len(blocked), bool(blocked))


def conflict_error(conflicts: int, *, in_removals: bool) -> CommandError:
    return CommandError(
        f"The files have {counted(conflicts, 'conflict')} with the server. {NOTHING_WRITTEN}",
        ExitCode.CONFLICT,
        "To keep the server's version, make the files match it and apply them. To overwrite it, give --force.",
        *(["To keep what would be pruned, put it back in the files. --force removes it."] if in_removals else []),
    )


def _stop_at_errors(findings: Sequence[FileFinding], *, allow_errors: bool) -> None:
    errors = [each for each in findings if each.severity == "error"]
    if any(each.refused for each in findings):
        raise CommandError(f"The files have {counted(len(errors), 'error')}. {NOTHING_WRITTEN}")
    if errors and not allow_errors:
        advice = "The server would accept the files as they are, and --allow-errors writes them, as --force does."
        raise CommandError(f"The files have {counted(len(errors), 'error')}. {NOTHING_WRITTEN} {advice}")


def _entries(documents: Sequence[Document]) -> _Files:
    files, seen = _Files([], {}, []), {}
    for each in sorted(documents, key=lambda each: metadata_api.KINDS.index(_KINDS[each.kind])):
        kind, place = _KINDS[each.kind], f"{each.file}:{each.line_of()}"
        try:
            key, whole = metadata_api.key_of(kind, each.value), as_stored(kind.name, each.value)
        except Invalid as error:
            raise CommandError(f"{place}: {error}. {NOTHING_WRITTEN}") from None
        files.holders.append((each.file, ItemKey(kind.name, *key)))
        if (kind, key) not in seen:
            seen[kind, key], files.locations[kind, key] = whole, place
            files.entries.append(Entry(kind, key, each.value))
        elif any(differences(seen[kind, key], whole)):
            twice = f"The {metadata_api.label(kind, key)} is at both {files.locations[kind, key]} and {place}"
            raise CommandError(f"{twice}, and they differ. {NOTHING_WRITTEN}")
    return files


def _stop_at_refusals(files: _Files, changes: Changes) -> None:
    if problems := [f"{files.locations[item]}: {each}" for item, change in changes.items() for each in change.problems]:
        raise CommandError(f"The server cannot read the files. {NOTHING_WRITTEN}", ExitCode.FAILED, *problems)


def _plan(client: Client, files: _Files, changes: Changes, addresses: Addresses, *, prune: bool) -> _Plan:
    batches = list(
        metadata_api.batches([each for each in files.entries if not changes[each.kind, each.key].is_recorded])
    )
    if prune and len(batches) > 1:
        raise CommandError(f"{_TOO_LARGE} Apply them without --prune first. {NOTHING_WRITTEN}")
    request = addresses.request(files.holders)
    comparison = metadata_api.compare_files(client, request, batches[0] if prune and batches else [], prune=prune)
    plan = _Plan(batches, request, comparison)
    if len(plan.removed) > MAX_ITEMS:
        advice = f"Delete the files in steps of at most {MAX_ITEMS:,} definitions."
        raise CommandError(f"{_TOO_LARGE} {advice} {NOTHING_WRITTEN}")
    if not batches and (plan.removed or not comparison.is_recorded):
        batches.append([])
    return plan


def _write(client: Client, files: _Files, changes: Changes, plan: _Plan, *, force: bool) -> Iterator[Changes]:
    """Write in batches, and yield each batch's changes once the server has stored them."""
    yield {item: change for item, change in changes.items() if change.is_recorded}
    needed, written = sum(map(len, plan.batches)), 0
    for batch in plan.batches:
        try:
            if batch is plan.batches[-1]:
                done = metadata_api.write_files(client, plan.files, batch, plan.removed, force=force)
            else:
                done = metadata_api.write(client, batch, "apply", force=force, skip_invalid=False)
        except CommandError as error:
            is_untouched = not written and isinstance(error, Refused) and error.status < 500
            progress = f"Stopped with {written:,} of {needed:,} written. It is safe to run again."
            details = (_with_location(detail, batch, files) for detail in error.details)
            raise CommandError(
                str(error), error.exit_code, *details, NOTHING_WRITTEN if is_untouched else progress
            ) from None
        written += len(batch)
        yield done


def _with_location(detail: str, batch: Sequence[Entry], files: _Files) -> str:
    if not (index := _INDEX.match(detail)):
        return detail
    kind, key, _ = batch[int(index[1])]
    return f"{files.locations[kind, key]}: {detail[index.end() :].removeprefix(': ')}"
