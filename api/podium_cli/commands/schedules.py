"""`podium schedules`."""

from datetime import datetime
from typing import Annotated, Any

import typer

from podium_cli.errors import CommandError
from podium_cli.formats import local_time
from podium_cli.options import DEFAULT_LIMIT, AsJson, Limit, Url
from podium_cli.output import Line, print_json, print_table, say
from podium_engine.model.wording import counted

app = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="SCHEDULE", help="A schedule's name.")]

# Shorter numbers are more likely to be seconds, or a date without its dashes, than milliseconds.
_LEAST_DIGITS = 12


@app.callback(invoke_without_command=True)
def schedules(context: typer.Context, as_json: AsJson = False, url: Url = None) -> None:
    """List schedules, run one now, or backfill one.

    With no command, it lists them.

    Example: podium schedules
    """
    if not context.invoked_subcommand:
        list_schedules(as_json, url)
    elif as_json or url:
        raise typer.BadParameter(f"Put the flags after `{context.invoked_subcommand}`.")


@app.command("list")
def list_schedules(as_json: AsJson = False, url: Url = None) -> None:
    """List the schedules, and when each fires next.

    Example: podium schedules list
    """
    from podium_cli.client import connected

    with connected(url) as client:
        found = client.get("/scheduler/schedules")
    if as_json:
        print_json(found)
    elif found:
        print_table(["NAME", "WORKFLOW", "OVERLAP", "NEXT", "CRON"], map(_schedule_cells, found))
    else:
        say("There are no schedules.", err=True)


def _schedule_cells(schedule: dict[str, Any]) -> Line:
    request, next_at = schedule["startWorkflowRequest"], schedule.get("nextRunTime")
    return [
        schedule["name"],
        request.get("name") or request["workflowDef"]["name"],
        schedule.get("overlapPolicy", "allow"),
        local_time(next_at) if next_at else "paused" if schedule["paused"] else "ended",
        "; ".join(f"{each['cronExpression']} {each['zoneId']}" for each in schedule["cronSchedules"] or [schedule]),
    ]


@app.command()
def history(name: Name, limit: Limit = DEFAULT_LIMIT, as_json: AsJson = False, url: Url = None) -> None:
    """List a schedule's firings, with those that were skipped or are queued.

    Example: podium schedules history nightly_orders
    """
    from podium_cli.client import connected

    quoted = name.replace("'", "''")
    with connected(url) as client:
        params = {"query": f"scheduleName='{quoted}'", "size": limit}
        page = client.get("/scheduler/search/executions", params=params)
        if not (found := page["results"]):
            client.get("/podium/schedules/{}/definition", name)
    if as_json:
        print_json(found)
    elif found:
        print_table(["SLOT", "OUTCOME", "ORIGIN", "RUN OR REASON"], map(_firing_cells, found))
    else:
        say("The schedule's history is empty.", err=True)
    if page["totalHits"] > len(found):
        say(f"These are the latest {len(found):,} of {page['totalHits']:,}. --limit shows more.", err=True)


def _firing_cells(firing: dict[str, Any]) -> Line:
    origin = firing.get("origin", "SCHEDULE").lower().replace("_", " ")
    return [
        local_time(firing["scheduledTime"]),
        firing.get("outcome", firing["state"]),
        f"{origin} by {firing['requestedBy']}" if "requestedBy" in firing else origin,
        firing.get("workflowId") or firing.get("reason") or "-",
    ]


@app.command()
def run(
    name: Name,
    idempotency_key: Annotated[
        str | None, typer.Option(metavar="KEY", help="Repeating the command with this key starts no second run.")
    ] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Start one extra run of a schedule now, and print its id.

    The schedule's overlap policy may queue the run, or refuse it.

    Example: podium schedules run nightly_orders
    """
    from podium_cli.client import connected

    key = idempotency_key
    if key is not None and not (key and key.isascii() and key.isprintable() and key == key.strip()):
        raise typer.BadParameter("It must be printable ASCII, with no space at an end.", param_hint="--idempotency-key")
    with connected(url) as client:
        headers = {"Idempotency-Key": key} if key else None
        done = client.json_of(client.send("POST", "/podium/schedules/{}/run", name, headers=headers))
    if as_json:
        print_json(done)
    elif "workflowId" in done:
        say(done["workflowId"])
    elif done["outcome"] == "QUEUED":
        say("The run is queued. It starts after the schedule's earlier runs.", err=True)
    else:
        say("This key has already started a run, which has since been removed.", err=True)


@app.command()
def backfill(
    name: Name,
    first: Annotated[
        str,
        typer.Option(
            "--from", metavar="TIME", help="A local time such as 2026-03-01T09:00, one with an offset, or epoch ms."
        ),
    ],
    last: Annotated[str, typer.Option("--to", metavar="TIME", help="The end, which is included too, or `now`.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the slots, and start nothing.")] = False,
    include_unrecorded: Annotated[
        bool, typer.Option("--include-unrecorded", help="Also start slots that an earlier Podium may have started.")
    ] = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Start a run for each past slot in a range that has had none.

    It is safe to repeat, and to give ranges that overlap.

    Example: podium schedules backfill nightly_orders --from 2026-03-01 --to 2026-03-08T12:00Z
    """
    from podium_cli.client import connected

    body = {
        "from": _epoch_ms(first, "--from"),
        # The server ends the range at its own present time.
        "to": 2**53 if last == "now" else _epoch_ms(last, "--to"),
        "dryRun": dry_run,
        "includeUnrecorded": include_unrecorded,
    }
    with connected(url) as client:
        done = client.json_of(client.send("POST", "/podium/schedules/{}/backfill", name, body=body))
        if as_json:
            print_json(done)
        else:
            say(_summary(done))
        if done["failed"]:
            raise CommandError(f"{counted(done['failed'], 'slot')} did not start. {done.get('reason', '')}".strip())


def _epoch_ms(text: str, flag: str) -> int:
    if text.isascii() and text.isdecimal() and _LEAST_DIGITS <= len(text) < 19:
        return int(text)
    try:
        if "-" in text:
            return round(datetime.fromisoformat(text).timestamp() * 1000)
    except (ValueError, OverflowError):
        pass
    message = f"{text!r} is neither a time, such as 2026-03-01T09:00, nor epoch milliseconds."
    raise typer.BadParameter(message, param_hint=flag)


def _summary(done: dict[str, Any]) -> str:
    counts = {
        "would start": done["added"] if done["dryRun"] else 0,
        "started": done["started"],
        "queued": done["queued"],
        "failed": done["failed"],
        "already started": done["alreadyStarted"],
        "already queued": done["alreadyQueued"],
    }
    parts = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    text = f"{counted(done['slots'], 'slot')} from {local_time(done['from'])} to {local_time(done['to'])}"
    return f"{'Dry run: ' if done['dryRun'] else ''}{text}{parts and f': {parts}'}."


@app.command("clear-queue")
def clear_queue(name: Name, as_json: AsJson = False, url: Url = None) -> None:
    """Drop the firings that wait in a schedule's queue, which stops a backfill.

    Runs that have started go on.

    Example: podium schedules clear-queue nightly_orders
    """
    from podium_cli.client import connected

    with connected(url) as client:
        done = client.json_of(client.send("DELETE", "/podium/schedules/{}/queue", name))
    if as_json:
        print_json(done)
    else:
        say(f"Removed {counted(done['removed'], 'firing')} from the queue.")
