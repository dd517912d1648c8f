"""`podium bulk`."""

from typing import Annotated, Any

import typer

from podium_cli.commands.bulk import printing
from podium_cli.formats import local_time
from podium_cli.options import DEFAULT_LIMIT, AsJson, Limit, Quiet, Url
from podium_cli.output import print_json, print_table, say

app = typer.Typer()

_JOBS_PER_PAGE = 100

JobId = Annotated[str, typer.Argument(metavar="JOB", help="A bulk job's id.")]


@app.callback(invoke_without_command=True)
def bulk(
    context: typer.Context, limit: Limit = DEFAULT_LIMIT, quiet: Quiet = False, as_json: AsJson = False, url: Url = None
) -> None:
    """See or cancel bulk jobs.

    `podium retry`, `restart`, `terminate`, `pause` and `resume` start one when given --query or --text. With no
    command, it lists them.

    Example: podium bulk
    """
    if not context.invoked_subcommand:
        list_jobs(limit, quiet, as_json, url)
    elif (limit, quiet, as_json, url) != (DEFAULT_LIMIT, False, False, None):
        raise typer.BadParameter(f"Put the flags after `{context.invoked_subcommand}`.")


@app.command("list")
def list_jobs(limit: Limit = DEFAULT_LIMIT, quiet: Quiet = False, as_json: AsJson = False, url: Url = None) -> None:
    """List bulk jobs, newest first.

    Example: podium bulk list
    """
    from podium_cli.client import connected
    from podium_cli.pagination import newest

    with connected(url) as client:
        found = newest(client, "/podium/bulk-jobs", {}, limit, "id", page_size=_JOBS_PER_PAGE)
    found.print(_print_jobs, "There are no bulk jobs.", quiet=quiet, as_json=as_json)


def _print_jobs(jobs: list[dict[str, Any]]) -> None:
    rows = (
        [
            job["id"],
            job["request"]["action"],
            job["status"],
            local_time(job["createTime"]),
            job.get("createdBy", "-"),
            printing.counts_text(job["counts"]),
            _search_text(job["request"]),
        ]
        for job in jobs
    )
    print_table(["ID", "ACTION", "STATUS", "CREATED", "BY", "RESULTS", "QUERY"], rows)


def _search_text(request: dict[str, Any]) -> str:
    text = request.get("freeText")
    return ", ".join(filter(None, [request.get("query"), text and f"with the text {text}"]))


@app.command()
def show(
    job_id: JobId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait for its end, and exit with its result.")] = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show a bulk job and its progress.

    Example: podium bulk show $JOB --follow
    """
    from podium_cli.client import connected

    with connected(url) as client:
        job = client.get("/podium/bulk-jobs/{}", job_id)
        if follow:
            printing.follow(client, job, as_json=as_json)
        else:
            (print_json if as_json else printing.print_job)(job)


@app.command()
def results(
    job_id: JobId,
    outcome: Annotated[
        str | None,
        typer.Option(
            "--outcome", metavar="OUTCOME", help="PENDING, APPLIED, COVERED, SKIPPED, REFUSED, FAILED or CANCELED."
        ),
    ] = None,
    run_id: Annotated[str | None, typer.Option("--run", metavar="RUN", help="Only this run's result.")] = None,
    limit: Annotated[
        int | None,
        typer.Option("--limit", "-n", metavar="N", min=1, help="The maximum number to list. By default all."),
    ] = None,
    quiet: Quiet = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """List what a bulk job did with each run, oldest run first.

    Example: podium bulk results $JOB --outcome REFUSED
    """
    from podium_cli.client import connected
    from podium_cli.pagination import PAGE_SIZE

    # Keyed by id to drop duplicates: while the job runs, a new result can push an earlier one on to the next page.
    found: dict[str, Any] = {}
    with connected(url) as client:
        params, start, total = {"outcome": outcome and outcome.upper(), "workflowId": run_id}, 0, 1
        while start < min(total, limit or total):
            size = min(PAGE_SIZE, limit - start) if limit else PAGE_SIZE
            page = client.get("/podium/bulk-jobs/{}/results", job_id, params=params | {"start": start, "size": size})
            found |= {each["workflowId"]: each for each in page["results"]}
            start, total = start + size, page["totalHits"]
    if as_json:
        print_json(list(found.values()))
    elif quiet:
        for each in found:
            say(each)
    elif found:
        printing.print_results(list(found.values()))
    else:
        say("The job has no such results.", err=True)
    if total > len(found):
        say(f"These are {len(found):,} of {total:,}.", err=True)


@app.command()
def cancel(job_id: JobId, as_json: AsJson = False, url: Url = None) -> None:
    """Stop a bulk job. What it has done stays done.

    Example: podium bulk cancel $JOB
    """
    from podium_cli.client import connected

    with connected(url) as client:
        job = printing.wait_for_end(client, client.json_of(client.send("POST", "/podium/bulk-jobs/{}/cancel", job_id)))
    (print_json if as_json else printing.print_job)(job)
