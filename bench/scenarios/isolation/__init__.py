"""Whether one heavy run or one bad client delays the small runs beside it. Each case gets a new server and database."""

import asyncio
import contextlib
import dataclasses
import statistics
import sys
import tempfile
import time

from bench.lab import ROOT, Lab, percentile
from bench.programs import Program, cpu_seconds, until
from bench.scenarios.isolation import clients, forks, jobs, payloads, reads, trees
from bench.scenarios.isolation.heavy import Heavy
from bench.small_runs import SmallRun, read_log

CASES = {
    "slow-decision": forks.slow_decision,
    "self-forking": trees.self_forking,
    "self-forking-grown": trees.self_forking_grown,
    "failure-chain": trees.failure_chain,
    "start-chain": trees.start_chain,
    "many-sub-workflows": trees.many_sub_workflows,
    "terminate-sub-workflows": trees.terminate_sub_workflows,
    "masked-read": reads.masked_read,
    "wide-fork": forks.wide_fork,
    "long-list": forks.long_list,
    "slow-script": jobs.slow_script,
    "many-scripts": jobs.many_scripts,
    "large-responses": reads.large_responses,
    "slow-clients": clients.slow_clients,
    "idle-connections": clients.idle_connections,
    "slow-peer": jobs.slow_peer,
    "silent-peer": jobs.silent_peer,
    "task-logs": reads.task_logs,
    "many-definitions": reads.many_definitions,
    "large-definition": reads.large_definition,
    "blocked-commits": clients.blocked_commits,
    "large-http-results": jobs.large_http_results,
    "many-values": clients.many_values,
    "large-strings": payloads.long_strings,
    "large-lists": payloads.many_objects,
}
_LAUNCHERS = {"idle-connections": clients.WITH_FEW_FILES}

_MAX_SLOWEST, _MAX_P99, _MAX_MEGABYTES = 50, 10, 500
_CASE_SECONDS = 300
_WARM_UP_RUNS, _IDLE_RUNS = 20, 50
# A case that ends at once is still followed by some small runs, which show any work that it left behind.
_RUNS_AFTER = 10
_RECOVERY_SECONDS = 15


async def measure(lab: Lab) -> None:
    lab.say(
        f"Targets: slowest under {_MAX_SLOWEST}x and p99 under {_MAX_P99}x of the idle median, "
        f"no 429, under {_MAX_MEGABYTES} MB"
    )
    lab.say(
        f"{'case':<25}{'idle ms':>8}{'runs':>7}{'slowest':>9}{'p99':>8}"
        f"{'429s':>6}{'peak MB':>9}{'CPU s':>7}{'time s':>8}  verdict"
    )
    wrong = []
    for name in filter(lab.selects, CASES):
        async with contextlib.AsyncExitStack() as cleanup:
            if not await _measure_case(dataclasses.replace(lab, cleanup=cleanup), name):
                wrong.append(name)
    if wrong:
        raise RuntimeError(f"These cases did not end as they should: {', '.join(wrong)}.")


async def _measure_case(lab: Lab, name: str) -> bool:
    """Print the case's figures. Return whether the heavy work ended as it should, whatever the times."""
    database_url = await lab.new_database()
    blobs = lab.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="podium-blobs-"))
    settings = {"PODIUM_BLOB_URL": blobs}
    if CASES[name].__module__ == payloads.__name__:
        settings["PODIUM_BLOB_THRESHOLD_KIB"] = str(min(lab.scaled(payloads.THRESHOLD_KIB), payloads.THRESHOLD_KIB))
    server = await lab.podium(database_url, launcher=_LAUNCHERS.get(name, ()), **settings)
    heavy = Heavy(lab, server, database_url, await lab.connect(database_url))
    small = lab.start("small-runs", [sys.executable, "-m", "bench.small_runs", server.url], {"PYTHONPATH": str(ROOT)})
    await _wait_for_runs(small, 0, _WARM_UP_RUNS + lab.scaled(_IDLE_RUNS, least=5), _CASE_SECONDS)

    began, cpu_before, is_right = time.time(), cpu_seconds(server.program.pid), True
    try:
        async with asyncio.timeout(_CASE_SECONDS):
            await CASES[name](heavy)
    except (RuntimeError, OSError) as error:
        heavy.note(f"WRONG END: {str(error) or f'it was not over in {_CASE_SECONDS} s'}")
        is_right = False
    ended = time.time()
    with contextlib.suppress(TimeoutError):
        await _wait_for_runs(small, ended, _RUNS_AFTER, _RECOVERY_SECONDS)
    server.program.require_alive()

    runs = read_log(small.log.read_text(), time.time())
    idle = statistics.median(run.ended - run.began for run in runs[_WARM_UP_RUNS:] if run.ended < began)
    beside = [run for run in runs if run.ended >= began]
    multiples = [_seconds_counted(run, heavy.locks) / idle for run in beside]
    slowest, p99 = max(multiples), percentile(multiples, 99) if len(multiples) > 1 else multiples[0]
    rejections, megabytes = sum(run.rejections for run in beside), server.program.peak_megabytes
    errors = [error for run in beside for error in run.errors]
    targets = {
        "slowest": slowest < _MAX_SLOWEST,
        "p99": p99 < _MAX_P99,
        "429s": not rejections,
        "errors": not errors,
        "memory": megabytes < _MAX_MEGABYTES,
        "end": is_right,
    } | heavy.targets
    missed = [target for target, is_met in targets.items() if not is_met]
    lab.say(
        f"{name:<25}{idle * 1000:>8.1f}{len(beside):>7,}{slowest:>8.1f}x{p99:>7.1f}x{rejections:>6,}{megabytes:>9,.0f}"
        f"{cpu_seconds(server.program.pid) - cpu_before:>7.1f}{ended - began:>8.1f}"
        f"  {'MISSED ' + ', '.join(missed) if missed else 'ok'}"
    )
    if errors:
        heavy.note(f"small runs got {len(errors)} errors, the first: {errors[0]}")
    if slowest >= _MAX_SLOWEST:
        heavy.note(f"the slowest small run began at {beside[multiples.index(slowest)].began - began:.1f} s")
    for note in heavy.notes:
        lab.say(f"    {note}")
    return is_right


async def _wait_for_runs(small: Program, since: float, count: int, seconds: float) -> None:
    async def has_enough() -> bool:
        small.require_alive()
        return sum(run.began >= since for run in read_log(small.log.read_text(), time.time())) > count

    await until(has_enough, "the small runs", seconds, pause_seconds=0.1)


def _seconds_counted(run: SmallRun, locks: list[tuple[float, float]]) -> float:
    """Return a run's time, less any for which the case itself had locked the database."""
    locked = sum(max(min(run.ended, released) - max(run.began, taken), 0) for taken, released in locks)
    return run.ended - run.began - locked
