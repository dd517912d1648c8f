"""Printing a run, or one of its tasks."""

from podium_cli.commands.runs.explanations import explanation_of, reason_lines
from podium_cli.commands.runs.live_outline import LiveOutline, name_of
from podium_cli.commands.runs.tokens import run_token_facts, tokens_used
from podium_cli.commands.runs.tree_text import elapsed, heading, tree_lines
from podium_cli.errors import CommandError
from podium_cli.exit_codes import ExitCode
from podium_cli.formats import item_progress, local_time, status_text
from podium_cli.namespace import command_line
from podium_cli.output import (
    Styled,
    is_terminal,
    json_text,
    print_facts,
    print_json,
    print_lines,
    print_section,
    print_table,
    say,
)
from podium_engine.features.outline.model import TaskRow
from podium_engine.model.payload import Json
from podium_engine.model.wire.spelling import suggestion

_MAX_PAYLOAD_LINES = 30
_MAX_ATTEMPTS = 20
_LONG_LIST_ITEMS = 1000


def show_run(outline: LiveOutline, *, whole: bool) -> None:
    folded = is_terminal() and not whole
    print_lines([*heading(outline), [], *(each.line for each in tree_lines(outline, folded=folded))])
    run = outline.client.get("/workflow/{}", outline.id, params={"includeTasks": False})
    facts = run_token_facts(outline.id, outline.client.get("/podium/workflows/{}/tokens", outline.id))
    if any(facts.values()):
        say()
        print_facts(facts)
    has_long_list = any(row.items and row.items.total > _LONG_LIST_ITEMS for row in outline.rows)
    for title in ("Input", "Variables", "Output"):
        if value := run.get(title.lower()):
            _print_payload(title, value, _MAX_PAYLOAD_LINES if folded or (has_long_list and not whole) else None)
    if outline.run.status != "COMPLETED":
        say()
        for line in reason_lines(explanation_of(outline.client, outline.id)["reasons"]):
            say(*line)


def print_run_json(outline: LiveOutline) -> None:
    if is_long := outline.started_items > _LONG_LIST_ITEMS:
        say(f"The tasks of {outline.started_items:,} items are left out. `podium items` lists the items.", err=True)
    print_json(outline.client.get("/workflow/{}", outline.id, params={"includeTasks": not is_long}))


def show_task(outline: LiveOutline, name: str, *, as_json: bool) -> None:
    """Print the newest attempt with the reference `name`, or the attempt with that id."""
    row = find_row(outline, name)
    task = outline.client.get("/tasks/{}", row.task_id)
    logs = outline.client.get("/tasks/{}/log", row.task_id) or []
    if as_json:
        print_json(task | {"logs": logs})
        return
    say(Styled(name_of(row), "bold"), "  ", status_text(row.status), f"  {elapsed(row, outline.now)}")
    facts = {
        "Id": row.task_id,
        "Type": row.type if row.name in (row.type, row.ref) else f"{row.type} {row.name}",
        "Scheduled": local_time(row.scheduled_time),
        "Started": local_time(row.start_time) if row.start_time else None,
        "Ended": local_time(row.end_time) if row.end_time else None,
        "Items": row.items and item_progress(row.items.total, row.items.completed, row.items.failed),
        "Worker": task.get("workerId"),
        "Cache": "The output is from the cache" if task.get("cached") else None,
        "Tokens": tokens_used(outline.client.get("/podium/tasks/{}/tokens", row.task_id)),
        "Domain": task.get("domain"),
        "Sub-workflow": row.sub_workflow_id,
    }
    print_facts(facts)
    if reason := task.get("reasonForIncompletion"):
        print_section("Reason", reason)
    _print_payload("Input", task["inputData"])
    _print_payload("Output", task["outputData"])
    if logs:
        entries = (f"{local_time(log['createdTime'])}  " + log["log"].rstrip().replace("\n", "\n  ") for log in logs)
        print_section("Logs", "\n".join(entries))
    if len(attempts := [each for each in outline.rows if name_of(each) == name_of(row)]) > 1:
        say()
        print_table(
            ["ATTEMPT", "ID", "STATUS", "TOOK", "REASON"],
            (
                [
                    str(each.retry_count + 1),
                    each.task_id,
                    status_text(each.status),
                    elapsed(each, outline.now),
                    outline.reason_of(each),
                ]
                for each in attempts[-_MAX_ATTEMPTS:]
            ),
        )


def find_row(outline: LiveOutline, name: str) -> TaskRow:
    for row in reversed(outline.rows):
        if name in (row.task_id, row.ref, name_of(row)):
            return row
    showing = command_line(f"show {outline.id}")
    advice = suggestion(name, {row.ref for row in outline.rows}, f"`{showing}` shows its tasks.")
    raise CommandError(f"The run has not reached a task {name!r}. {advice}", ExitCode.NOT_FOUND)


def _print_payload(title: str, value: Json, max_lines: int | None = None) -> None:
    lines = json_text(value).split("\n")
    if max_lines and len(lines) > max_lines:
        lines[max_lines - 1 :] = [f"… {len(lines) - max_lines + 1:,} more lines, which --all shows"]
    print_section(title, "\n".join(lines))
