"""The flags with which `podium retry`, `restart`, `terminate`, `pause` and `resume` act on every matching run."""

import sys
from typing import Annotated, Any, NamedTuple

import typer

from podium_cli.commands.bulk import printing
from podium_cli.errors import CommandError, exit_on_error
from podium_cli.exit_codes import ExitCode
from podium_cli.output import is_terminal, print_json, say
from podium_engine.model.wording import counted

OptionalRunIds = Annotated[list[str] | None, typer.Argument(metavar="RUN", help="The ids of runs. Or use --query.")]
Query = Annotated[
    str | None, typer.Option("--query", metavar="QUERY", help="Start a bulk job over the runs that match a search.")
]
Text = Annotated[
    str | None, typer.Option("--text", metavar="TEXT", help="Start a bulk job over the runs that match free text.")
]
All = Annotated[bool, typer.Option("--all", help="Start a bulk job over every run.")]
Rate = Annotated[
    float | None, typer.Option("--rate", metavar="N", min=0.001, help="The most runs that the job changes a second.")
]
Sample = Annotated[
    int | None,
    typer.Option("--sample", metavar="N", min=0, help="How many matches a job's preview tries. Default: 100."),
]
Key = Annotated[
    str | None, typer.Option("--idempotency-key", metavar="KEY", help="With a key used before, follow that job.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="On a terminal, start the job without asking.")]
Detach = Annotated[bool, typer.Option("--detach", help="Print the job's id, and do not wait for it.")]
Preview = Annotated[bool, typer.Option("--dry-run", help="Say what the job would do, and change nothing.")]


class JobFlags(NamedTuple):
    query: str | None
    text: str | None
    all: bool
    rate: float | None
    sample: int | None
    idempotency_key: str | None
    yes: bool
    detach: bool

    def check(self, run_ids: list[str] | None, *, job_only: dict[str, bool] | None = None) -> None:
        """Require either ids or a query. `job_only` has the command's other flags that need a query."""
        given = {
            f"--{name.replace('_', '-')}": value is not None and value is not False
            for name, value in self._asdict().items()
        }
        flags = [flag for flag, is_given in (given | (job_only or {})).items() if is_given]
        with exit_on_error():
            if run_ids and flags:
                raise CommandError(f"{flags[0]} is for a bulk job, so it cannot be used with ids.", ExitCode.USAGE)
            if not (run_ids or self.all or (self.query or "").strip() or (self.text or "").strip()):
                raise CommandError(
                    "Name some runs, or give a --query or --text. --all selects every run.", ExitCode.USAGE
                )


def _can_ask() -> bool:
    return is_terminal() and sys.stdin.isatty()


def run_job(flags: JobFlags, request: dict[str, Any], *, dry_run: bool, as_json: bool, url: str | None) -> None:
    from podium_cli.client import connected

    request = request | {
        "query": flags.query or "",
        "freeText": flags.text or "",
        "all": flags.all,
        "ratePerSecond": flags.rate,
    }
    asks = not (flags.yes or as_json) and _can_ask()
    with connected(url) as client:
        if dry_run or asks:
            sample = {} if flags.sample is None else {"sampleSize": flags.sample}
            preview = client.json_of(client.send("POST", "/podium/bulk-jobs/preview", body=request | sample))
            if as_json:
                print_json(preview)
            else:
                printing.print_preview(preview)
            if dry_run:
                return
            question = f"{request['action'].capitalize()} {counted(preview['matched'], 'run')}?"
            typer.confirm(f"Namespace {client.namespace}: {question}", abort=True)
        body = request | {"idempotencyKey": flags.idempotency_key}
        job = client.json_of(client.send("POST", "/podium/bulk-jobs", body=body))
        if not flags.detach:
            say(f"Bulk job {job['id']} goes on even if this command stops.", err=True)
            printing.follow(client, job, as_json=as_json)
        elif as_json:
            print_json(job)
        else:
            say(job["id"])
