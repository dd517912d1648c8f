"""Copying every item, one at a time, so that one which is refused holds up no other."""

import asyncio
from collections.abc import Callable

from podium_api.cli.client import Client, Refused
from podium_api.cli.definitions import registry
from podium_api.cli.definitions.registry import Change, Key, Kind
from podium_api.cli.exit_codes import ExitCode
from podium_api.cli.reporting import CommandError
from podium_api.importing import triggers
from podium_api.importing.needs import queue_notes
from podium_api.importing.report import Item, Remark, Report
from podium_api.importing.reviewing import review
from podium_api.importing.source import holdings, reply_queues
from podium_api.importing.target import require_podium, setup_of, why_refused
from podium_api.importing.triggers import Mark
from podium_engine.model.errors import Invalid
from podium_engine.model.payload import JsonObject

_ON_BOTH = Remark("todo", "active-on-both", "", "It is active on both servers, so both act on it. Stop one.")
_STOPPED = Remark(
    "todo",
    "stopped-at-source",
    "",
    "It was active at an earlier import, but no longer is. --activate leaves it off, unless given --include-stopped.",
)


def refuse_same(source: Client, target: Client, *, hold_the_same: bool = False) -> None:
    if source.url == target.url or hold_the_same:
        why = ": they hold the same items, saved at the same moments" if source.url != target.url else ""
        raise CommandError(
            f"The source, {source.url}, and the target, {target.url}, are the same server{why}. "
            "Name the Podium to copy into with --url or CONDUCTOR_SERVER_URL.",
            ExitCode.USAGE,
        )


def copy(source: Client, target: Client, *, dry_run: bool, on_item: Callable[[Item, int, int], None]) -> Report:
    """`on_item` also gets how many items are done, and how many there are."""
    refuse_same(source, target)
    require_podium(target)
    setup, held = setup_of(target), holdings(source)
    current = {kind: registry.stored(target, kind) for kind in held.documents}
    refuse_same(source, target, hold_the_same=current == held.documents and any(map(_has_times, current.values())))

    report = Report(source.url, target.url, dry_run, notes=list(queue_notes(reply_queues(source), setup)))
    report.absent = [kind.noun for kind in held.absent]
    report.unread = {kind.noun: str(error) for kind, error in held.unread.items()}
    items = [(kind, *each) for kind in registry.KINDS for each in sorted(held.documents.get(kind, {}).items())]
    copier = _Copier(target, report)
    for (kind, key, document), (remarks, refusals) in zip(items, asyncio.run(review(items, setup)), strict=True):
        item = copier.copy(kind, key, document, current[kind].get(key), refusals)
        for remark in remarks:
            report.note(kind, key, remark)
        on_item(item, len(report.items), len(items))
    for kind in (each for each in triggers.KINDS if each in current):
        for key in sorted(current[kind].keys() - held.documents[kind].keys()):
            copier.mark(kind, key, current[kind][key], at_source=False)
    return report


def _has_times(documents: dict[Key, JsonObject]) -> bool:
    return any(document.get("createTime") for document in documents.values())


def _change(kind: Kind, given: JsonObject, current: JsonObject | None) -> Change:
    return registry.compare(
        kind, triggers.with_state_of(kind, given, current) if kind in triggers.KINDS else given, current
    )


class _Copier:
    def __init__(self, target: Client, report: Report) -> None:
        self._target, self._report = target, report

    def copy(self, kind: Kind, key: Key, given: JsonObject, current: JsonObject | None, refusals: list[str]) -> Item:
        """`refusals` are those that lint foresees. They stand in for the server's in a dry run."""
        item = self._write(kind, key, given, current, refusals)
        # One whose update was refused may have been stopped at the source all the same.
        if kind in triggers.KINDS and (current or item.outcome != "refused"):
            mark = self.mark(kind, key, current, at_source=triggers.is_active(kind, given))
            item.awaits_cut_over = mark is Mark.WAITING
        return item

    def _write(self, kind: Kind, key: Key, given: JsonObject, current: JsonObject | None, refusals: list[str]) -> Item:
        report = self._report
        try:
            change = _change(kind, given, current)
            if change.action == "updated" and kind in triggers.KINDS:
                # Someone may have switched it since the import began.
                change = _change(kind, given, registry.stored(self._target, kind).get(key))
            if change.action != "unchanged" and report.dry_run and refusals:
                return report.add(kind, key, "refused", *refusals)
            if change.action != "unchanged" and not report.dry_run:
                registry.write(self._target, change)
        except Invalid as error:
            return report.add(kind, key, "refused", *map(str, error.violations))
        except Refused as refusal:
            return report.add(kind, key, "refused", *why_refused(refusal))
        return report.add(kind, key, change.action, *(each.path for each in change.differences))

    def mark(self, kind: Kind, key: Key, before: JsonObject | None, *, at_source: bool) -> Mark | None:
        old = triggers.mark_of(self._target, kind, key[0]) if before else None
        at_target = before is not None and triggers.is_active(kind, before)
        new = triggers.mark_after_import(old, at_source=at_source, at_target=at_target)
        if new and new is not old and not self._report.dry_run:
            triggers.set_mark(self._target, kind, key[0], new)
        if new is Mark.STOPPED:
            self._report.note(kind, key, _STOPPED)
        elif before and at_source and at_target and triggers.has_shared_cause(kind, before):
            self._report.note(kind, key, _ON_BOTH)
        return new
