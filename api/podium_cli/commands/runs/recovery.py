"""`podium retry`, `podium rerun` and `podium restart`."""

import sys
from collections.abc import Callable
from operator import itemgetter
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from podium_cli.bulk import for_each
from podium_cli.commands.bulk import starting as jobs
from podium_cli.errors import CommandError
from podium_cli.exit_codes import ExitCode
from podium_cli.options import AsJson, RunId, Url
from podium_cli.output import is_terminal, plain, say

if TYPE_CHECKING:
    from podium_cli.client import Client

app = typer.Typer()

_MAX_LISTED = 10
_NAME = itemgetter("referenceTaskName")
_PAST = {"retry": "Retried", "rerun": "Reran", "restart": "Restarted"}

DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would run again, and change nothing.")]
Latest = Annotated[
    bool, typer.Option("--latest-definition", "--latest", help="Use the latest definitions, in sub-workflows too.")
]
Key = Annotated[
    str | None,
    typer.Option("--idempotency-key", metavar="KEY", help="A repeat of the command with this key changes nothing."),
]
ResetVariables = Annotated[
    bool | None,
    typer.Option(
        "--reset-variables/--keep-variables",
        help="Reset or keep changed variables. By default, ask on a terminal and otherwise keep them.",
    ),
]


@app.command()
def retry(
    run_ids: jobs.OptionalRunIds = None,
    descend: Annotated[
        bool, typer.Option(help="Resume each failed sub-workflow. Otherwise a new one starts from its beginning.")
    ] = True,
    latest: Latest = False,
    query: jobs.Query = None,
    text: jobs.Text = None,
    every_run: jobs.All = False,
    rate: jobs.Rate = None,
    sample: jobs.Sample = None,
    yes: jobs.Yes = False,
    detach: jobs.Detach = False,
    dry_run: DryRun = False,
    key: Key = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Give the failed tasks of runs a new attempt.

    With --query, a bulk job does so for every run that matches.

    Example: podium retry $RUN --latest-definition --dry-run
    """
    from podium_cli.client import connected

    flags = jobs.JobFlags(query, text, every_run, rate, sample, None if run_ids else key, yes, detach)
    flags.check(run_ids)
    if not run_ids:
        request = {"action": "retry", "resumeSubworkflowTasks": descend, "latestDefinition": latest}
        jobs.run_job(flags, request, dry_run=dry_run, as_json=as_json, url=url)
        return
    reopened_by: dict[str, str] = {}
    with connected(url) as client:

        def act(run_id: str) -> str:
            if run_id in reopened_by:
                return f"{'Would retry' if dry_run else 'Retried'} {run_id} with {reopened_by[run_id]}"
            body = {"resumeSubworkflowTasks": descend, "latestDefinition": latest, "dryRun": dry_run}
            plan = _send(client, "retry", run_id, body, key)
            reopened_by.update(dict.fromkeys(plan["reopens"], run_id))
            return _outcome("retry", run_id, plan, dry_run)

        for_each(run_ids, act, as_json=as_json)


@app.command()
def rerun(
    run_id: RunId,
    task: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="TASK",
            help="A task's reference, or its id, which may be in a sub-workflow. By default the run starts over.",
        ),
    ] = None,
    latest: Latest = False,
    reset_variables: ResetVariables = None,
    dry_run: DryRun = False,
    key: Key = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Run an ended run again from one task.

    Example: podium rerun $RUN --from ship --dry-run
    """
    fields = {"reRunFromTaskId": None if task is None else _task_id(run_id, task, url), "latestDefinition": latest}
    _start_over("rerun", [run_id], fields, reset_variables, dry_run, key, as_json, url)


def _task_id(run_id: str, task: str, url: str | None) -> str:
    from podium_cli.client import connected
    from podium_engine.model.records import is_id

    if is_id(task):
        return task
    with connected(url) as client:
        run: Any = client.get("/workflow/{}", run_id)
        if not (named := [each["taskId"] for each in run["tasks"] if each["referenceTaskName"] == task]):
            advice = "In a loop, add the iteration, as in ship__2. In a sub-workflow, give the task's id."
            raise CommandError(f"Workflow {run_id} has no task {task!r}. {advice}", ExitCode.NOT_FOUND)
    return str(named[-1])


@app.command()
def restart(
    run_ids: jobs.OptionalRunIds = None,
    latest: Latest = False,
    reset_variables: ResetVariables = None,
    query: jobs.Query = None,
    text: jobs.Text = None,
    every_run: jobs.All = False,
    rate: jobs.Rate = None,
    sample: jobs.Sample = None,
    yes: jobs.Yes = False,
    detach: jobs.Detach = False,
    dry_run: DryRun = False,
    key: Key = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Start ended runs again, deleting their tasks.

    With --query, a bulk job does so for every run that matches.

    Example: podium restart $RUN --latest-definition --reset-variables
    """
    flags = jobs.JobFlags(query, text, every_run, rate, sample, None if run_ids else key, yes, detach)
    flags.check(run_ids)
    if run_ids:
        _start_over("restart", run_ids, {"latestDefinition": latest}, reset_variables, dry_run, key, as_json, url)
    else:
        request = {"action": "restart", "latestDefinition": latest, "resetVariables": bool(reset_variables)}
        jobs.run_job(flags, request, dry_run=dry_run, as_json=as_json, url=url)


def _start_over(
    verb: str,
    run_ids: list[str],
    fields: dict[str, Any],
    reset_variables: bool | None,
    dry_run: bool,
    key: str | None,
    as_json: bool,
    url: str | None,
) -> None:
    from podium_cli.client import connected

    asks = reset_variables is None and not (dry_run or as_json) and is_terminal() and sys.stdin.isatty()
    with connected(url) as client:

        def send(run_id: str, *, resets: bool, is_dry: bool) -> Any:
            return _send(client, verb, run_id, fields | {"resetVariables": resets, "dryRun": is_dry}, key)

        def act(run_id: str) -> str:
            resets = bool(reset_variables)
            if asks and (names := _variables(send(run_id, resets=False, is_dry=True))):
                resets = typer.confirm(plain(f"These variables of {run_id} would carry over: {names}. Reset them?"))
            plan = send(run_id, resets=resets, is_dry=dry_run)
            if reset_variables is None and not asks and (names := _variables(plan)):
                carried = "would carry" if dry_run else "carried"
                say(f"podium: {run_id} {carried} over the variables {names}. --reset-variables resets them.", err=True)
            return _outcome(verb, run_id, plan, dry_run)

        for_each(run_ids, act, as_json=as_json)


def _send(client: "Client", verb: str, run_id: str, body: dict[str, Any], key: str | None) -> Any:
    headers = {"Idempotency-Key": quote(key, errors="surrogateescape")} if key else None
    return client.send("POST", f"/podium/workflows/{{}}/{verb}", run_id, body=body, headers=headers).json()


def _outcome(verb: str, run_id: str, plan: Any, dry_run: bool) -> str:
    warnings = {
        "A worker may already have done": _listed(plan, "interrupted", _NAME),
        "Finished iterations do not run": _listed(plan, "skipped", _NAME),
    }
    everything = {
        "Moves": _listed(plan, "definitions", "{name} from version {fromVersion} to {toVersion}".format_map),
        "Runs": _listed(plan, "willRun", _NAME),
        "Keeps": _listed(plan, "kept", _NAME),
        "Discards": _listed(plan, "discarded", _NAME),
        **warnings,
        "Items": _listed(plan, "loops", "{referenceTaskName} keeps {kept:,} and resumes {resumed:,}".format_map),
        "Reopens": _listed(plan, "reopens", str),
    }
    effects = [f"{label}: {names}." for label, names in (everything if dry_run else warnings).items() if names]
    if dry_run and (unlisted := sum(loop["unlisted"] for loop in plan["loops"])):
        effects.append(f"The tasks of {unlisted:,} items are not counted.")
    done = f"Would {verb} {run_id}" if dry_run else f"{_PAST[verb]} {run_id}"
    return f"{done}. {' '.join(effects)}" if effects else done


def _variables(plan: Any) -> str:
    return _listed(plan, "carriedVariables", itemgetter("name"))


def _listed(plan: Any, key: str, describe: Callable[[Any], str]) -> str:
    more = plan["totals"][key] - _MAX_LISTED
    return ", ".join(map(describe, plan[key][:_MAX_LISTED])) + (f" and {more:,} more" if more > 0 else "")
