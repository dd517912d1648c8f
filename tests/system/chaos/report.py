"""What a run of the harness prints. The figures show that the hard cases came up, as well as how many runs did."""

import resource
from collections import Counter

from podium_engine.decider.messages.replies import REDELIVERED
from tests.system.chaos.flows import SUBTREE

_FINDINGS_SHOWN = 5


def _listed(counts):
    return ", ".join(f"{name} {count:,}" for name, count in counts.most_common()) or "none"


def _cpu_seconds(who):
    used = resource.getrusage(who)
    return used.ru_utime + used.ru_stime


def figure_lines(evidence, figures):
    told, stored = evidence.told, evidence.stored
    flows = Counter(run.flow for run in stored.runs)
    worked = Counter(attempt.status for attempt in stored.attempts if attempt.kind == "SIMPLE")
    late = Counter(f"after {result.sent_after}" for result in told.results if result.sent_after)
    fates = Counter("redelivered" if fate.detail == REDELIVERED else fate.outcome for fate in stored.fates)
    operations = Counter(each.action for each in told.operations if each.acknowledged_at)
    rows = {
        "Time": f"{figures.load_seconds:.0f} s of work and faults, then {figures.settle_seconds:.0f} s to settle",
        "Faults": f"{figures.struck.total()}, and {figures.missed} that met no request: {_listed(figures.struck)}",
        "Workflows": f"{len(stored.runs) - flows[SUBTREE]:,} from {len(told.starts):,} starts, "
        f"and {flows.pop(SUBTREE, 0):,} more in trees: {_listed(flows)}",
        "Operations": f"{len(told.operations):,}, of which were acknowledged: {_listed(operations)}",
        "Attempts": f"{worked.total():,} for workers: {_listed(worked)}",
        "Results": f"{len(told.results):,}, of which {_listed(late)}",
        "Resent": f"{figures.resent.total():,} HTTP requests, after: {_listed(figures.resent)}",
        "SQS": f"{len(set(told.requests)):,} events, delivered {len(told.requests):,} times; "
        f"{len(told.replies):,} replies",
        "Messages in": _listed(fates),
        "CPU": f"{_cpu_seconds(resource.RUSAGE_SELF):.0f} s in the harness, "
        f"{_cpu_seconds(resource.RUSAGE_CHILDREN):.0f} s in the servers, Postgres and SQS",
    }
    if outages := told.node_outages:
        rows["Other node"] = (
            f"{sum(each.completed_runs for each in outages):,} runs completed there in the "
            f"{sum(each.seconds for each in outages):.0f} s that a worker node was dead, "
            f"and {sum(each.refusals for each in outages):,} requests got a 503"
        )
    return [f"{name:<12}{text}" for name, text in rows.items()]


def verdict_lines(findings, most=_FINDINGS_SHOWN):
    for check, found in findings.items():
        name = check.__name__.replace("_", " ")
        yield f"FAILED  {name}: {len(found):,} findings" if found else f"ok      {name}"
        for run_id, what in found[:most]:
            yield f"          {f'run {run_id}: ' if run_id else ''}{what}"
