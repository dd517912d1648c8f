"""Showing a bulk job, its preview and its results, and following one to its end."""

import time
from typing import TYPE_CHECKING, Any

import typer

from podium_cli.errors import CommandError
from podium_cli.exit_codes import ExitCode
from podium_cli.formats import local_time
from podium_cli.namespace import command_line
from podium_cli.output import print_facts, print_json, print_table, say
from podium_engine.model.wording import counted

if TYPE_CHECKING:
    from podium_cli.client import Client

_MAX_LISTED = 10
_FIRST_POLL_SECONDS = 0.05
_POLL_SECONDS = 0.5
_PROGRESS_SECONDS = 2
# Long enough for a server to restart, or a database to fail over.
OUTAGE_SECONDS = 120


def counts_text(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if count) or "none"


def print_preview(preview: Any) -> None:
    is_partial = preview["sampled"] < preview["matched"]
    print_facts(
        {
            "Matches": counted(preview["matched"], "run"),
            "Tried": f"the oldest {preview['sampled']:,}" if is_partial else None,
            "Would be": counts_text(preview["counts"]) if preview["sampled"] else None,
            "Runs": _tasks_text(preview["willRun"]),
            "Keeps": _tasks_text(preview["kept"]),
            "Discards": _tasks_text(preview["discarded"]),
            "May repeat": _tasks_text(preview["interrupted"]),
            "Skips": _tasks_text(preview["skipped"]),
        }
    )
    if problems := [each for each in preview["results"] if each["outcome"] in ("REFUSED", "FAILED")]:
        say()
        print_results(problems[:_MAX_LISTED])


def _tasks_text(tasks: list[Any]) -> str:
    rest = f" and {len(tasks) - _MAX_LISTED:,} more" if len(tasks) > _MAX_LISTED else ""
    return ", ".join(f"{task['referenceTaskName']} ({task['count']:,})" for task in tasks[:_MAX_LISTED]) + rest


def print_results(results: list[Any]) -> None:
    rows = ([each["workflowId"], each["outcome"], each.get("detail", "")] for each in results)
    print_table(["RUN", "OUTCOME", "DETAIL"], rows)


def print_job(job: Any) -> None:
    request = job["request"]
    rate = request.get("ratePerSecond")
    print_facts(
        {
            "Job": job["id"],
            "Action": request["action"] + (" on the latest definitions" if request.get("latestDefinition") else ""),
            "Query": request.get("query") or (None if request.get("freeText") else "every run"),
            "Text": request.get("freeText"),
            "Rate": rate and f"{rate:g} a second",
            "Status": job["status"],
            "Reason": job.get("reason"),
            "Created": local_time(job["createTime"]),
            "Created by": job.get("createdBy"),
            "Cancelled by": job.get("canceledBy"),
            "Selected": counted(job["selected"], "run"),
            "Results": counts_text(job["counts"]),
        }
    )


def wait_for_end(client: "Client", job: Any) -> Any:
    """Return the job once it has ended, and print its progress meanwhile."""
    answered_at = printed_at = time.monotonic()
    delay, printed = _FIRST_POLL_SECONDS, ""
    while "endTime" not in job:
        time.sleep(delay)
        delay = min(delay * 2, _POLL_SECONDS)
        try:
            job, answered_at = client.get("/podium/bulk-jobs/{}", job["id"]), time.monotonic()
            line = f"{job['status']}: {job['selected'] - job['counts']['pending']:,} of {job['selected']:,} done"
        except CommandError as error:
            if error.exit_code != ExitCode.UNAVAILABLE:
                raise
            if time.monotonic() > answered_at + OUTAGE_SECONDS:
                again = command_line(f"bulk show {job['id']} --follow")
                advice = f"The job is stored. Follow it again with `{again}`."
                raise CommandError(str(error), error.exit_code, advice) from None
            line = "Waiting for the server"
        if line != printed and "endTime" not in job and time.monotonic() > printed_at + _PROGRESS_SECONDS:
            printed, printed_at = line, time.monotonic()
            say(line, err=True)
    return job


def follow(client: "Client", job: Any, *, as_json: bool) -> None:
    """Print the job at its end. Exit with an error unless it has completed and no run was refused or failed."""
    job = wait_for_end(client, job)
    counts = job["counts"]
    if as_json:
        print_json(job)
    else:
        print_job(job)
        for outcome in (each for each in ("FAILED", "REFUSED") if counts[each.lower()]):
            params = {"outcome": outcome, "size": _MAX_LISTED}
            say()
            print_results(client.get("/podium/bulk-jobs/{}/results", job["id"], params=params)["results"])
            if counts[outcome.lower()] > _MAX_LISTED:
                listing = command_line(f"bulk results {job['id']} --outcome {outcome}")
                say(f"`{listing}` lists them all.", err=True)
    if job["status"] != "COMPLETED" or counts["failed"]:
        raise typer.Exit(ExitCode.FAILED)
    if counts["refused"]:
        raise typer.Exit(ExitCode.CONFLICT)
