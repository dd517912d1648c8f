"""Measure Podium, alone or beside its peers. It starts its own Postgres and servers, all on loopback."""

import argparse
import contextlib
import os
import resource
import signal
import sys
import tempfile
from pathlib import Path

import uvloop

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
    replies,
    run_page,
)

SCENARIOS = {
    "comparison": comparison.measure,
    "growth": growth.measure,
    "isolation": isolation.measure,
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


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add, absolute = parser.add_argument, os.path.abspath
    add("scenarios", nargs="*", default=["comparison", "brokers"], help=f"all, or some of: {', '.join(SCENARIOS)}")
    add("--rounds", type=int, default=3, help="measured rounds after the warm-up")
    add("--scale", type=float, default=1, help="multiplies every size and duration")
    cases = [*isolation.CASES, *batch.CASES]
    add(
        "--case",
        action="append",
        choices=cases,
        metavar="NAME",
        help=f"only this case of isolation or batch; may be repeated: {', '.join(cases)}",
    )
    add("--conductor", type=absolute, metavar="JAR", help="Conductor's server")
    add("--java", default="java", help="Java 21 or newer, for Conductor")
    add("--peer-python", type=absolute, metavar="PYTHON", help="a Python that has dbos and temporalio")
    add("--temporal", type=absolute, metavar="PROGRAM", help="Temporal's command line")
    add("--sqs-port", type=int, metavar="PORT", help="a local SQS")
    add("--chart", type=Path, metavar="FILE", help="draw the comparison as SVG")
    options = parser.parse_args()
    options.scenarios = list(SCENARIOS) if "all" in options.scenarios else options.scenarios
    if unknown := set(options.scenarios) - SCENARIOS.keys():
        parser.error(f"There is no scenario {min(unknown)!r}. Choose from {', '.join(SCENARIOS)}.")
    if options.rounds < 1 or options.scale <= 0:
        parser.error("--rounds and --scale must be more than 0.")
    for name, scenario in (("isolation", isolation), ("batch", batch)):
        if name not in options.scenarios and (unused := scenario.CASES.keys() & (options.case or ())):
            parser.error(f"The case {min(unused)} belongs to the scenario {name}.")
    if options.chart and "comparison" not in options.scenarios:
        parser.error("--chart draws the scenario comparison.")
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
