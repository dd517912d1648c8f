"""`podium start`, `list`, `search`, `show`, `items` and `explain`."""

from enum import StrEnum
from typing import Annotated

import typer

from podium_cli.formats import status_text
from podium_cli.options import DEFAULT_LIMIT, AsJson, Limit, Quiet, RunId, Url, Version
from podium_cli.output import print_json, say

app = typer.Typer()

Follow = Annotated[
    bool, typer.Option("--follow", "-f", help="Watch the run to its end, and exit with 0 only if it COMPLETED.")
]


class OnRepeat(StrEnum):
    RETURN_EXISTING = "RETURN_EXISTING"
    FAIL = "FAIL"
    FAIL_ON_RUNNING = "FAIL_ON_RUNNING"


class ItemStatus(StrEnum):
    IN_PROGRESS = "IN_PROGRESS"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"
    CANCELED = "CANCELED"


@app.command()
def start(
    name: Annotated[str, typer.Argument(metavar="WORKFLOW", help="A registered workflow's name.")],
    values: Annotated[
        list[str] | None,
        typer.Argument(metavar="INPUT", help="key=value, a JSON object, @file, or @- for standard input."),
    ] = None,
    inputs: Annotated[
        list[str] | None, typer.Option("--input", "-i", metavar="INPUT", help="Same as the INPUT argument.")
    ] = None,
    version: Version = None,
    correlation_id: Annotated[str | None, typer.Option(metavar="ID", help="Your own id for the run.")] = None,
    idempotency_key: Annotated[
        str | None, typer.Option(metavar="KEY", help="Makes the command safe to repeat.")
    ] = None,
    idempotency_strategy: Annotated[
        OnRepeat,
        typer.Option(
            case_sensitive=False,
            metavar="NAME",
            help="What to do if a run has used the key: RETURN_EXISTING, FAIL or FAIL_ON_RUNNING.",
        ),
    ] = OnRepeat.RETURN_EXISTING,
    priority: Annotated[int, typer.Option(metavar="N", help="From 0 to 99. Higher goes first.")] = 0,
    token_budget: Annotated[
        int | None, typer.Option(metavar="N", help="The tokens that the run may use, in place of the definition's.")
    ] = None,
    follow: Follow = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Start a run, and print its id.

    In key=value, the value is JSON if it is a number, true, false or null, or begins with {, [ or ". Otherwise it is
    text. A later input's keys replace an earlier one's.

    Example: podium start order_fulfilment @order.json amountCents=900 --follow
    """
    from podium_cli.client import connected
    from podium_cli.json_arguments import object_from
    from podium_cli.workflow_names import suggesting_names

    with connected(url) as client:
        request = {
            "name": name,
            "version": version,
            "input": object_from([*(inputs or ()), *(values or ())]),
            "correlationId": correlation_id,
            "priority": priority,
        }
        if token_budget is not None:
            request["tokenBudget"] = token_budget
        if idempotency_key is not None:
            request |= {"idempotencyKey": idempotency_key, "idempotencyStrategy": idempotency_strategy}
        with suggesting_names(client, name):
            run_id = client.send("POST", "/workflow", body=request).text
        if follow:
            from podium_cli.commands.runs import follow_mode

            raise typer.Exit(follow_mode.follow(client, run_id, as_json=as_json))
    if as_json:
        print_json({"workflowId": run_id})
    else:
        say(run_id)


@app.command("list")
def list_runs(
    name: Annotated[
        str | None, typer.Argument(metavar="WORKFLOW", help="Only this workflow's runs. * stands for any text.")
    ] = None,
    statuses: Annotated[
        list[str] | None,
        typer.Option(
            "--status",
            "-s",
            metavar="STATUS",
            help="RUNNING, PAUSED, COMPLETED, FAILED, TIMED_OUT or TERMINATED. Join several with commas.",
        ),
    ] = None,
    correlation_id: Annotated[
        str | None, typer.Option(metavar="ID", help="Only runs with this correlation id.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Only runs started since an age, such as 2h, or an ISO time.")
    ] = None,
    query: Annotated[
        str | None, typer.Option("--query", metavar="QUERY", help="A search query, such as 'priority>5'.")
    ] = None,
    text: Annotated[
        str | None, typer.Option("--text", metavar="TEXT", help="Only runs whose data or failure reasons contain this.")
    ] = None,
    limit: Limit = DEFAULT_LIMIT,
    quiet: Quiet = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """List runs, newest first.

    Example: podium list order_fulfilment --status FAILED,TIMED_OUT --since 2h
    """
    from podium_cli.client import connected
    from podium_cli.commands.runs import search
    from podium_cli.pagination import newest

    with connected(url) as client:
        terms = " AND ".join(search.clauses(name, statuses or (), correlation_id, since, query))
        found = newest(client, "/workflow/search", {"query": terms, "freeText": text}, limit, "workflowId")
    if_none = "No run matches." if terms or text else "There are no runs yet. `podium start` starts one."
    found.print(search.print_runs, if_none, quiet=quiet, as_json=as_json)


@app.command("search")
def search_runs(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="A search query, which may name indexed fields.")],
    limit: Limit = DEFAULT_LIMIT,
    quiet: Quiet = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """List the runs that match a query, newest first.

    Example: podium search 'input.orderId="123" AND status=FAILED'
    """
    list_runs(query=query, limit=limit, quiet=quiet, as_json=as_json, url=url)


@app.command()
def show(
    run_id: RunId,
    task: Annotated[
        str | None, typer.Argument(metavar="TASK", help="A task's reference or id, for its input, output and logs.")
    ] = None,
    follow: Follow = False,
    whole: Annotated[
        bool, typer.Option("--all", help="Do not fold wide forks, long loops and long data on a terminal.")
    ] = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show a run as a tree, or one of its tasks.

    Example: podium show $RUN

    Example: podium show $RUN charge --json
    """
    from podium_cli.client import connected
    from podium_cli.commands.runs import details, follow_mode
    from podium_cli.commands.runs.live_outline import LiveOutline

    if task is not None and follow:
        raise typer.BadParameter("It follows a whole run, so leave out the task.", param_hint="--follow")
    with connected(url) as client:
        if follow:
            raise typer.Exit(follow_mode.follow(client, run_id, as_json=as_json, whole=whole))
        if task is not None:
            details.show_task(LiveOutline(client, run_id, task), task, as_json=as_json)
        elif as_json:
            details.print_run_json(LiveOutline(client, run_id))
        else:
            details.show_run(LiveOutline(client, run_id), whole=whole)


@app.command()
def items(
    run_id: RunId,
    task: Annotated[
        str | None, typer.Argument(metavar="TASK", help="The FOR_EACH's reference or id, if the run has several.")
    ] = None,
    status: Annotated[
        ItemStatus | None,
        typer.Option(
            "--status",
            "-s",
            case_sensitive=False,
            metavar="STATUS",
            help="Only items that are IN_PROGRESS, COMPLETED, FAILED or CANCELED.",
        ),
    ] = None,
    first: Annotated[int, typer.Option("--start", metavar="N", min=0, help="The lowest index to list.")] = 0,
    limit: Limit = DEFAULT_LIMIT,
    whole: Annotated[bool, typer.Option("--all", help="List them all, a page at a time.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each item.")] = False,
    url: Url = None,
) -> None:
    """List the items of a FOR_EACH, with their results or failures.

    Example: podium items $RUN --status FAILED
    """
    from podium_cli.client import connected
    from podium_cli.commands.runs.items import find_loop, print_items

    with connected(url) as client:
        print_items(client, find_loop(client, run_id, task), status, first, None if whole else limit, as_json=as_json)


@app.command()
def explain(run_id: RunId, as_json: AsJson = False, url: Url = None) -> None:
    """Say why a run is waiting or has failed, and what to do.

    Example: podium explain $RUN
    """
    from podium_cli.client import connected
    from podium_cli.commands.runs.explanations import explanation_of, reason_lines

    with connected(url) as client:
        explanation = explanation_of(client, run_id)
    if as_json:
        print_json(explanation)
        return
    say(f"Run {run_id} is ", status_text(explanation["status"]), ".")
    for line in reason_lines(explanation["reasons"]):
        say(*line)
