"""Measure Podium, alone or beside its peers. It starts its own Postgres and servers, all on loopback."""

import argparse
import contextlib
import os
import resource
import signal
import sys
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path

import uvloop

from bench import commits
from bench.chart import chart
from bench.lab import POSTGRES_SETTINGS, Lab
from bench.postgres import NOT_INSTALLED, Postgres, installed_programs
from bench.programs import NO_AWS
from bench.scenarios import (
    batch,
    brokers,
    business_key,
    cluster,
    comparison,
    endurance,
    full_database,
    growth,
    idleness,
    isolation,
    namespaces,
    replies,
    run_page,
)
from bench.systems import SYSTEMS

SCENARIOS = {
    "comparison": comparison.measure,
    "growth": growth.measure,
    "isolation": isolation.measure,
    "namespaces": namespaces.measure,
    "batch": batch.measure,
    "full-database": full_database.measure,
    "business-key": business_key.measure,
    "idleness": idleness.measure,
    "cluster": cluster.measure,
    "replies": replies.measure,
    "brokers": brokers.measure,
    "run-page": run_page.measure,
    "old-snapshot": endurance.measure_old_snapshot,
    "endurance": endurance.measure,
}


def _some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(known)}.")
        return text.split(",")

    return parse


def _commit(ref: str) -> str:
    if not (commit := commits.resolve(ref)):
        raise argparse.ArgumentTypeError(f"This checkout has no commit {ref!r}.")
    return commit


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add, absolute = parser.add_argument, os.path.abspath
    add("scenarios", nargs="*", help=f"all, or some of: {', '.join(SCENARIOS)}")
    add("--rounds", type=int, default=3, help="measured rounds after the warm-up")
    add("--scale", type=float, default=1, help="multiplies every size and duration")
    cases = [*isolation.CASES, *batch.CASES, *namespaces.CASES]
    add(
        "--case",
        action="append",
        choices=cases,
        metavar="NAME",
        help=f"only this case of isolation, batch or namespaces; may be repeated: {', '.join(cases)}",
    )
    for flag, known in (("--workloads", comparison.WORKLOADS), ("--systems", SYSTEMS)):
        add(flag, type=_some_of(known), metavar="A,B", help=f"compare only some of: {', '.join(known)}")
    add("--seconds", type=float, default=8, help="the length of one system's turn in the comparison")
    add("--rate", type=float, default=50, help="runs a second in the workload fixed-rate")
    add("--commit", type=_commit, metavar="REF", help="a commit of Podium to compare with")
    add("--conductor", type=absolute, metavar="JAR", help="Conductor's server")
    add("--java", default="java", help="Java 21 or newer, for Conductor")
    add("--peer-python", type=absolute, metavar="PYTHON", help="a Python that has dbos and temporalio")
    add("--temporal", type=absolute, metavar="PROGRAM", help="Temporal's command line")
    add("--sqs-port", type=int, metavar="PORT", help="a local SQS")
    add("--chart", type=Path, metavar="FILE", help="draw the comparison as SVG")
    options = parser.parse_args()
    compares = options.commit or options.workloads or options.systems
    options.scenarios = options.scenarios or (["comparison"] if compares else ["comparison", "brokers"])
    options.scenarios = list(SCENARIOS) if "all" in options.scenarios else options.scenarios
    if unknown := set(options.scenarios) - SCENARIOS.keys():
        parser.error(f"There is no scenario {min(unknown)!r}. Choose from {', '.join(SCENARIOS)}.")
    if options.rounds < 1 or min(options.scale, options.seconds, options.rate) <= 0:
        parser.error("--rounds, --scale, --seconds and --rate must be more than 0.")
    for system in options.systems or ():
        if missing := [flag for flag in SYSTEMS[system] if not getattr(options, flag.replace("-", "_"))]:
            parser.error(f"The system {system} needs --{missing[0]}.")
    options.systems, options.workloads = options.systems or SYSTEMS, options.workloads or comparison.WORKLOADS
    for name, scenario in (("isolation", isolation), ("batch", batch), ("namespaces", namespaces)):
        if name not in options.scenarios and (unused := scenario.CASES.keys() & (options.case or ())):
            parser.error(f"The case {min(unused)} belongs to the scenario {name}.")
    if options.chart and not {"comparison", "chains", "idle"} <= {*options.scenarios, *options.workloads}:
        parser.error("--chart draws the workloads chains and idle of the scenario comparison.")
    return options


async def _measure(options: argparse.Namespace, postgres: Postgres, folder: Path) -> None:
    for name in options.scenarios:
        print(name, flush=True)
        async with contextlib.AsyncExitStack() as cleanup:
            lab = Lab(options, postgres, folder, cleanup)
            await SCENARIOS[name](lab)
        if name == "comparison" and options.chart:
            options.chart.write_text(chart(lab.figures))


def main() -> None:
    options, programs = _options(), installed_programs()
    if not programs:
        sys.exit(NOT_INSTALLED)
    os.environ.update(NO_AWS)
    # A thousand polls need a thousand connections, here and in the server.
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Postgres(programs, **POSTGRES_SETTINGS) as postgres, tempfile.TemporaryDirectory() as folder:
        uvloop.run(_measure(options, postgres, Path(folder)))


if __name__ == "__main__":
    main()
