"""Run workflows on two API servers and two deciders under faults, and check the database against what was answered."""

import argparse
import asyncio
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import msgspec
import uvloop

from podium_engine.model.jobs import JOB_LEASE_MS
from tests.system.chaos.checks import findings
from tests.system.chaos.citus import GIVEN
from tests.system.chaos.evidence import Figures
from tests.system.chaos.launcher import PLANTS
from tests.system.chaos.plan import CITUS_FAULTS, FAULTS
from tests.system.chaos.report import figure_lines, verdict_lines
from tests.system.chaos.trial import Trial

_SECONDS_PER_FAULT = 4.5
_SHORT = {"seconds": 10, "rate": 25, "faults": len(FAULTS), "lease_seconds": 3, "settle_seconds": 60, "fsync": False}
_CITUS = {"seconds": 120, "rate": 10, "faults": 2 * len(CITUS_FAULTS)}


def _positive(text):
    if not 0 < float(text) < 1e6:
        raise ValueError(text)
    return float(text)


def _options():
    parser = argparse.ArgumentParser("python -m tests.system.chaos", description=__doc__)
    add = parser.add_argument
    add("--short", action="store_true", help="the size that CI runs, with 3-second leases and no fsync")
    add(
        "--citus",
        action="store_true",
        help=f"kill workers of a Citus cluster, and move a namespace; needs {', '.join(GIVEN)}",
    )
    add("--seconds", type=_positive, default=600, help="how long work and faults go on (600)")
    add("--seed", type=int, default=1, help="fixes the starts, the faults and the clients' conduct (1)")
    add("--rate", type=_positive, default=35, help="starts a second (35)")
    add("--runs", type=int, default=0, help="go on until this many runs have started, for at most twice --seconds")
    add("--faults", type=int, help=f"how many faults (one every {_SECONDS_PER_FAULT} seconds)")
    add("--settle-seconds", type=_positive, default=180, help="how long runs get to finish afterwards (180)")
    add("--plant", choices=PLANTS, help="a bug to patch into the servers, which the checks should catch")
    add("--folder", type=Path, help="a new folder to keep the logs and evidence in, even if every check passes")
    parser.set_defaults(lease_seconds=JOB_LEASE_MS / 1000, fsync=True)
    if parser.parse_args().short:
        parser.set_defaults(**_SHORT)
    if parser.parse_args().citus:
        if missing := [name for name, value in GIVEN.items() if not value]:
            parser.error(f"--citus needs {', '.join(missing)}. See docs/fault-harness.md.")
        parser.set_defaults(**_CITUS)
    options = parser.parse_args()
    if options.faults is None:
        options.faults = round(options.seconds / _SECONDS_PER_FAULT)
    if options.folder and options.folder.exists():
        parser.error(f"{options.folder} exists already.")
    return options


async def _until_interrupted(trial):
    """A signal cancels the trial, which then ends every process that it started."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, asyncio.current_task().cancel)
    return await trial.run()


def main():
    options, figures = _options(), Figures()
    is_kept = options.folder is not None
    options.folder = folder = options.folder or Path(tempfile.mkdtemp(prefix="podium-chaos-"))
    folder.mkdir(parents=True, exist_ok=True)
    print(f"Seed {options.seed}, {options.seconds:g} s, {options.faults} faults. Logs are in {folder}", flush=True)
    try:
        evidence = uvloop.run(_until_interrupted(Trial(options, figures)))
    except asyncio.CancelledError:
        sys.exit(f"Interrupted. The logs are kept in {folder}")
    found = findings(evidence)
    print("", *figure_lines(evidence, figures), "", *verdict_lines(found), sep="\n")
    has_failed = any(found.values())
    if has_failed or is_kept:
        (folder / "evidence.json").write_bytes(msgspec.json.encode(evidence))
        (folder / "findings.txt").write_text("\n".join(verdict_lines(found, most=None)) + "\n")
        print(f"\nThe logs, the evidence and every finding are kept in {folder}")
    else:
        shutil.rmtree(folder)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
