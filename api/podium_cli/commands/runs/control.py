"""`podium pause`, `resume`, `budget`, `terminate`, `complete` and `fail`."""

from typing import TYPE_CHECKING, Annotated

import typer

from podium_cli.bulk import for_each
from podium_cli.commands.bulk import starting as jobs
from podium_cli.errors import CommandError, exit_on_error
from podium_cli.exit_codes import ExitCode
from podium_cli.options import AsJson, RunId, Url
from podium_cli.output import print_json, say

if TYPE_CHECKING:
    from podium_cli.client import Client

app = typer.Typer()

_MAX_LISTED = 10

Reference = Annotated[str, typer.Argument(metavar="TASK", help="The reference of an open task.")]
Values = Annotated[
    list[str] | None,
    typer.Argument(metavar="OUTPUT", help="key=value, a JSON object, @file, or @- for standard input."),
]
Outputs = Annotated[
    list[str] | None, typer.Option("--output", "-o", metavar="OUTPUT", help="Same as the OUTPUT argument.")
]


@app.command()
def pause(
    run_ids: jobs.OptionalRunIds = None,
    query: jobs.Query = None,
    text: jobs.Text = None,
    every_run: jobs.All = False,
    rate: jobs.Rate = None,
    sample: jobs.Sample = None,
    idempotency_key: jobs.Key = None,
    yes: jobs.Yes = False,
    detach: jobs.Detach = False,
    dry_run: jobs.Preview = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Stop runs from starting more tasks.

    With --query, a bulk job does so for every run that matches.

    Example: podium pause $RUN
    """
    flags = jobs.JobFlags(query, text, every_run, rate, sample, idempotency_key, yes, detach)
    flags.check(run_ids, job_only={"--dry-run": dry_run})
    if run_ids:
        _send_for_each(url, run_ids, as_json, "Paused", "PUT", "/workflow/{}/pause")
    else:
        jobs.run_job(flags, {"action": "pause"}, dry_run=dry_run, as_json=as_json, url=url)


@app.command()
def budget(
    run_id: RunId,
    tokens: Annotated[int, typer.Argument(metavar="TOKENS", help="The new budget, including what has been used.")],
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Change a run's budget of tokens. If the run has failed, retry it afterwards.

    Example: podium budget $RUN 200000
    """
    from podium_cli.client import connected

    with connected(url) as client:
        counts = client.send("PUT", "/podium/workflows/{}/token-budget", run_id, body={"tokenBudget": tokens}).json()
    if as_json:
        print_json(counts)
    else:
        say(f"The budget is {tokens:,} tokens, of which {counts['totalTokens']:,} are used.")


@app.command()
def resume(
    run_ids: jobs.OptionalRunIds = None,
    query: jobs.Query = None,
    text: jobs.Text = None,
    every_run: jobs.All = False,
    rate: jobs.Rate = None,
    sample: jobs.Sample = None,
    idempotency_key: jobs.Key = None,
    yes: jobs.Yes = False,
    detach: jobs.Detach = False,
    dry_run: jobs.Preview = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Resume paused runs.

    With --query, a bulk job does so for every run that matches.

    Example: podium resume $RUN
    """
    flags = jobs.JobFlags(query, text, every_run, rate, sample, idempotency_key, yes, detach)
    flags.check(run_ids, job_only={"--dry-run": dry_run})
    if run_ids:
        _send_for_each(url, run_ids, as_json, "Resumed", "PUT", "/workflow/{}/resume")
    else:
        jobs.run_job(flags, {"action": "resume"}, dry_run=dry_run, as_json=as_json, url=url)


@app.command()
def terminate(
    run_ids: jobs.OptionalRunIds = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="The reason to store with each run.")] = None,
    failure_workflow: Annotated[
        bool, typer.Option("--failure-workflow", help="Start each run's failure workflow.")
    ] = False,
    tree: Annotated[
        bool,
        typer.Option("--tree", help="End each run's root and every run that it led to, even if this one has ended."),
    ] = False,
    query: jobs.Query = None,
    text: jobs.Text = None,
    every_run: jobs.All = False,
    rate: jobs.Rate = None,
    sample: jobs.Sample = None,
    idempotency_key: jobs.Key = None,
    yes: jobs.Yes = False,
    detach: jobs.Detach = False,
    dry_run: jobs.Preview = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """End runs, and cancel their open tasks.

    The finally tasks of an open TRY_CATCH run first. Terminate a run a second time to end it without them.

    With --query, a bulk job ends every run that matches.

    Example: podium terminate $RUN --reason "Ordered twice"
    """
    from podium_cli.client import connected

    flags = jobs.JobFlags(query, text, every_run, rate, sample, idempotency_key, yes, detach)
    flags.check(run_ids, job_only={"--dry-run": dry_run})
    with exit_on_error():
        if tree and failure_workflow:
            raise CommandError("--tree starts no failure workflow, so leave out --failure-workflow.", ExitCode.USAGE)
        if tree and not run_ids:
            raise CommandError("--tree takes the ids of runs, so it cannot be used in a bulk job.", ExitCode.USAGE)
    params = {"reason": reason, "triggerFailureWorkflow": failure_workflow}
    if not run_ids:
        jobs.run_job(flags, {"action": "terminate", **params}, dry_run=dry_run, as_json=as_json, url=url)
        return
    with connected(url) as client:

        def act(run_id: str) -> str:
            if tree:
                result = client.send(
                    "POST", "/podium/workflows/{}/terminate-tree", run_id, body={"reason": reason}
                ).json()
                verb = "Terminated" if result["finished"] else "Terminating"
                return f"{verb} {result['rootId']} and every run that it led to"
            client.send("DELETE", "/workflow/{}", run_id, params=params)
            if client.get("/workflow/{}/status", run_id)["status"] == "RUNNING":
                return f"Terminating {run_id}. Its finally lists are running; terminate it again to end it at once."
            return f"Terminated {run_id}"

        for_each(run_ids, act, as_json=as_json)


@app.command()
def complete(
    run_id: RunId,
    ref: Reference,
    values: Values = None,
    outputs: Outputs = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Complete an open task, such as a WAIT or a HUMAN one.

    The output is merged into what the task already has.

    Example: podium complete $RUN approval approved=true by=finance
    """
    from podium_cli.client import Refused, connected
    from podium_cli.json_arguments import object_from

    with connected(url) as client:
        output = object_from([*(outputs or ()), *(values or ())])
        try:
            client.send("POST", "/tasks/{}/{}/COMPLETED", run_id, ref, params={"keep": False}, body=output)
        except Refused as refusal:
            if refusal.status == 404:
                raise _not_open(client, run_id, ref) from None
            raise
    _print_result(run_id, ref, "COMPLETED", as_json)


@app.command()
def fail(
    run_id: RunId,
    ref: Reference,
    values: Values = None,
    outputs: Outputs = None,
    reason: Annotated[
        str, typer.Option(metavar="TEXT", help="The reason to store with the task.")
    ] = "Failed by `podium fail`.",
    terminal: Annotated[
        bool, typer.Option("--terminal", help="Do not retry it, whatever retries it has left.")
    ] = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Fail an open task.

    The output replaces what the task had.

    Example: podium fail $RUN approval --reason "Over budget" --terminal
    """
    from podium_cli.client import Refused, connected
    from podium_cli.json_arguments import object_from

    status = "FAILED_WITH_TERMINAL_ERROR" if terminal else "FAILED"
    with connected(url) as client:
        output = object_from([*(outputs or ()), *(values or ())])
        result = {"status": status, "reasonForIncompletion": reason, "outputData": output}
        # Of the routes that end a task by its reference, only this one takes a reason. It waits for a second at most.
        update, params = (
            {"taskReferenceName": ref, "taskResult": result},
            {"waitUntilTaskRef": ref, "waitForSeconds": 1},
        )
        try:
            client.send("POST", "/workflow/{}/state", run_id, params=params, body=update)
        except Refused as refusal:
            has_ended = refusal.status == 409 and client.get("/workflow/{}/status", run_id)["status"] not in (
                "RUNNING",
                "PAUSED",
            )
            if refusal.status == 404 or has_ended:
                raise _not_open(client, run_id, ref) from None
            raise
    _print_result(run_id, ref, status, as_json)


def _send_for_each(url: str | None, run_ids: list[str], as_json: bool, done: str, method: str, path: str) -> None:
    from podium_cli.client import connected

    with connected(url) as client:

        def act(run_id: str) -> str:
            client.send(method, path, run_id)
            return f"{done} {run_id}"

        for_each(run_ids, act, as_json=as_json)


def _not_open(client: "Client", run_id: str, ref: str) -> CommandError:
    params = {"status": "SCHEDULED,IN_PROGRESS", "count": _MAX_LISTED}
    status = client.get("/workflow/{}/status", run_id)["status"]
    page = client.get("/workflow/{}/tasks", run_id, params=params)
    names = ", ".join(task["referenceTaskName"] for task in page["results"])
    more = f" and {page['totalHits'] - _MAX_LISTED:,} more" if page["totalHits"] > _MAX_LISTED else ""
    advice = f"Its open tasks are: {names}{more}." if names else f"It is {status}, and has none."
    return CommandError(f"Run {run_id} has no open task {ref!r}. {advice}", ExitCode.NOT_FOUND)


def _print_result(run_id: str, ref: str, status: str, as_json: bool) -> None:
    if as_json:
        print_json({"workflowId": run_id, "taskReferenceName": ref, "status": status})
    else:
        say(f"{'Completed' if status == 'COMPLETED' else 'Failed'} {ref} in {run_id}")
