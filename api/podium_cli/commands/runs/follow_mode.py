"""`--follow`: showing a run until it ends, as a redrawn tree on a terminal and otherwise as a line per change."""

import sys
from collections.abc import Sequence
from time import monotonic, sleep
from typing import Protocol

import typer

from podium_cli.client import Client
from podium_cli.commands.runs.details import print_run_json, show_run
from podium_cli.commands.runs.explanations import explanation_of, reason_lines
from podium_cli.commands.runs.live_outline import LiveOutline, name_of
from podium_cli.commands.runs.tree_text import STATUSES_WITH_REASON, elapsed, heading, notes, tree_lines
from podium_cli.errors import CommandError
from podium_cli.exit_codes import ExitCode
from podium_cli.formats import local_time, status_counts, status_text
from podium_cli.namespace import command_line
from podium_cli.output import Line, Part, Styled, height_of, is_terminal, render, say
from podium_engine.features.outline.model import ItemCounts, TaskRow
from podium_engine.model.payload import JsonObject
from podium_engine.model.statuses import OPEN_TASK
from podium_engine.model.wording import counted

MIN_POLL_SECONDS, MAX_POLL_SECONDS = 0.1, 1.0
# How long a run must be unchanged before the server is asked to explain it, and the interval between such requests.
IDLE_SECONDS = 2.0
# How long to keep retrying while the server is unreachable, as during a deployment.
OUTAGE_SECONDS = 60.0
# The least time between two lines about the progress of one FOR_EACH.
PROGRESS_SECONDS = 2.0

_MAX_LINES_PER_POLL = 20
_EXIT_CODES = {
    "COMPLETED": ExitCode.OK,
    "FAILED": ExitCode.RUN_FAILED,
    "TIMED_OUT": ExitCode.RUN_TIMED_OUT,
    "TERMINATED": ExitCode.RUN_TERMINATED,
}


class _Display(Protocol):
    def update(self, reasons: Sequence[JsonObject]) -> None: ...

    def clear(self) -> None: ...


def follow(client: Client, run_id: str, *, as_json: bool, whole: bool = False) -> ExitCode:
    is_live = is_terminal() and not as_json
    # After `start --follow`, this message may be the only place where the user sees the run's id.
    how_to_resume = f"The run is not being followed. To go on: {command_line(f'show {run_id} --follow')}"
    try:
        outline = LiveOutline(client, run_id)
        display = _LiveTree(outline) if is_live else _ChangeLog(outline, err=as_json)
        try:
            _watch(outline, display)
        finally:
            display.clear()
    except KeyboardInterrupt:
        say(how_to_resume, err=True)
        return ExitCode.INTERRUPTED
    except CommandError as error:
        if error.exit_code == ExitCode.NOT_FOUND:
            raise
        raise CommandError(str(error), error.exit_code, *error.details, how_to_resume) from None
    if as_json:
        print_run_json(outline)
    else:
        if not is_live:
            say()
        show_run(outline, whole=whole)
    return _EXIT_CODES[outline.run.status]


def _watch(outline: LiveOutline, display: _Display) -> None:
    reasons: Sequence[JsonObject] = ()
    interval, idle_since, reached_at, is_unreachable = MIN_POLL_SECONDS, monotonic(), monotonic(), False
    while True:
        began = monotonic()
        try:
            if outline.refresh():
                reasons, interval, idle_since = (), MIN_POLL_SECONDS, began
            elif outline.is_open and began - idle_since >= IDLE_SECONDS:
                reasons, idle_since = explanation_of(outline.client, outline.id)["reasons"], began
            display.update(reasons)
            if not outline.is_open:
                return
            reached_at, is_unreachable = monotonic(), False
        except CommandError as error:
            if error.exit_code != ExitCode.UNAVAILABLE or monotonic() - reached_at > OUTAGE_SECONDS:
                raise
            if not is_unreachable:
                display.clear()
                say(f"{outline.client.url} is not answering. Trying again for {OUTAGE_SECONDS:.0f} seconds.", err=True)
            is_unreachable = True
        # Poll less often when the run is so large that a poll is slow.
        sleep(max(interval, min(monotonic() - began, 5)))
        interval = min(interval * 1.5, MAX_POLL_SECONDS)


class _LiveTree:
    def __init__(self, outline: LiveOutline) -> None:
        self._outline = outline
        self._height = 0

    def update(self, reasons: Sequence[JsonObject]) -> None:
        """Redraw the run.

        Lines that do not fit the window are omitted, because the cursor cannot move above its top.
        """
        columns, rows = typer.get_terminal_size()
        # Let the terminal wrap the explanation, so that a command in it can be copied in one piece.
        why: list[str] = []
        height = 0
        for line in [[], *reason_lines(reasons)] if reasons else []:
            if height + (more := height_of(line, columns)) > rows * 2 // 3:
                break
            why.append(render(line))
            height += more
        top, max_lines = [*heading(self._outline), []], rows - 1 - height
        lines = [*top, *self._tree(max(max_lines - len(top), 3))][:max_lines]
        self._draw([*(render(line, columns) for line in lines), *why], len(lines) + height)

    def clear(self) -> None:
        self._draw([], 0)

    def _tree(self, max_lines: int) -> list[Line]:
        tree = tree_lines(self._outline, folded=True)
        lines = [each.line for each in tree]
        if len(lines) <= max_lines:
            return lines
        # Scroll to the last open task that is not a JOIN, which is the innermost one.
        busy = (index for index, (_, row) in enumerate(tree) if row and row.status in OPEN_TASK and row.type != "JOIN")
        end = min(max(max(busy, default=len(lines)) + 3, max_lines), len(lines))
        start = end - max_lines
        shown = lines[start:end]
        if start:
            shown[0] = [Styled(f"… {start + 1:,} lines above", "dim")]
        if end < len(lines):
            shown[-1] = [Styled(f"… {len(lines) - end + 1:,} lines below", "dim")]
        return shown

    def _draw(self, lines: Sequence[str], height: int) -> None:
        back = f"\x1b[{self._height}A" if self._height else ""
        # Write a space first. Erasing from the top left corner would make tmux save each frame in its scrollback.
        sys.stdout.write(f"\r{back} \x1b[J\r" + "".join(f"{line}\n" for line in lines))
        sys.stdout.flush()
        self._height = height


class _ChangeLog:
    def __init__(self, outline: LiveOutline, *, err: bool) -> None:
        self._outline, self._err = outline, err
        self._statuses: dict[str, str] = {}
        # The counts last logged for each FOR_EACH, and when.
        self._progress: dict[str, tuple[ItemCounts, float]] = {}
        self._explained: set[tuple[object, ...]] = set()

    def update(self, reasons: Sequence[JsonObject]) -> None:
        outline = self._outline
        if outline.is_open:
            self._log_run()
        changed = [row for row in outline.rows if self._statuses.get(row.task_id) != row.status]
        self._statuses |= {row.task_id: row.status for row in changed}
        changed = self._log_progress(changed)
        is_many = len(changed) > _MAX_LINES_PER_POLL
        for row in [row for row in changed if row.status in STATUSES_WITH_REASON or not is_many][:_MAX_LINES_PER_POLL]:
            self._log_task(row)
        if is_many:
            self._log(f"{counted(len(changed), 'task')} changed: {status_counts(row.status for row in changed)}")
        self._log_run()
        for reason in reasons:
            # Deduplicate by key, not text: the text includes the time waited, so it changes on every poll.
            if (key := (reason["kind"], reason["workflowId"], reason.get("taskId"))) not in self._explained:
                self._explained.add(key)
                for line in reason_lines([reason]):
                    self._log(*line)

    def clear(self) -> None:
        """Do nothing, since a log is never erased."""

    def _log_progress(self, changed: list[TaskRow]) -> list[TaskRow]:
        """Log the counts of each long FOR_EACH in place of its items' tasks. Return the changes still to be logged."""
        outline, inside = self._outline, set[str | None]()
        for row in outline.rows:
            if row.loop_id in inside:
                inside.add(row.task_id)
                if row.status not in STATUSES_WITH_REASON:
                    # Such rows come and go with the outline's choice of items, so remembering them would use up memory.
                    self._statuses.pop(row.task_id, None)
            elif row.items and row.items.total > _MAX_LINES_PER_POLL:
                inside.add(row.task_id)
                counts, at = self._progress.setdefault(row.task_id, (row.items, monotonic()))
                if counts != row.items and row.status in OPEN_TASK and monotonic() - at >= PROGRESS_SECONDS:
                    self._progress[row.task_id] = row.items, monotonic()
                    self._log_task(row)
        return [row for row in changed if row.loop_id not in inside or row.status in STATUSES_WITH_REASON]

    def _log_run(self) -> None:
        run = self._outline.run
        if self._statuses.get(run.workflow_id) != run.status:
            self._statuses[run.workflow_id] = run.status
            self._log(f"{run.workflow_name} v{run.workflow_version} {run.workflow_id} ", status_text(run.status))

    def _log_task(self, row: TaskRow) -> None:
        now = self._outline.now
        details = [*([elapsed(row, now)] if row.end_time else []), *notes(row, now)]
        reason = self._outline.reason_of(row) if row.status in STATUSES_WITH_REASON else ""
        ending = (f" ({', '.join(details)})" if details else "") + (f": {reason}" if reason else "")
        self._log(f"{name_of(row)} ", status_text(row.status), ending)

    def _log(self, *parts: Part) -> None:
        say(local_time(self._outline.now, "%H:%M:%S  "), *parts, err=self._err)
