"""The last part of a batch: claiming tasks for the waiting polls, within each task's current limits.

It runs after the batch's own writes. So a task that the batch created can be claimed in the same commit, by the same
query and the same rules as any other.
"""

from podium_engine.decider.attempts.claiming import claim
from podium_engine.decider.context import DecisionContext
from podium_engine.decider.limits.pauses import pause_of
from podium_engine.decider.records import is_polled
from podium_engine.definitions.registry import spec_of
from podium_engine.definitions.steps import step_of
from podium_engine.model.changes import Changes
from podium_engine.model.definitions import TaskDef
from podium_engine.model.large.pointers import size_in_blobs
from podium_engine.model.records import ADMISSION_PREFIX, RunHeader, Task
from podium_engine.runtime.commit.quarantine import FAULTS_IN_A_ROW, Faults
from podium_engine.runtime.dispatch.polls import Claimed, Waiter
from podium_engine.runtime.plans import UNREADABLE, Plans, load_limits
from podium_engine.store import queues
from podium_engine.store.database import Connection
from podium_engine.store.queues import Usage

# The payloads that one transaction claims, for all its polls together. Tasks past it stay queued for the next.
MAX_CLAIM_BYTES = 1024 * 1024


async def claim_for(
    connection: Connection, plans: Plans, faults: Faults, reserved: dict[str, list[Waiter]], context: DecisionContext
) -> tuple[Changes, set[str]]:
    """Fill the waiters' `claimed`. Return the changes, and the queues whose limiter another server had locked."""
    wanted = {name: sum(waiter.count for waiter in waiters) for name, waiters in reserved.items()}
    counts = {
        name: min(count, reserved[name][0].count_limit or count)
        for name, count in wanted.items()
        if name.removeprefix(ADMISSION_PREFIX) not in context.pauses.in_force
    }
    chosen = {
        name: list(dict.fromkeys(task_id for waiter in waiters for task_id in waiter.task_ids))
        for name, waiters in reserved.items()
        if waiters[0].task_ids
    }
    candidates, limits, usage, cut = await _candidates(connection, plans, faults, counts, chosen, context)
    by_hash = await plans.get(connection, {each.run.snapshot_hash for head in candidates.values() for each in head})
    changes, contended = Changes(), set()
    for name, head in candidates.items():
        waiters = iter(reserved[name])
        waiter, bytes_in_blobs = next(waiters), 0
        for candidate in head:
            task, step, run = candidate
            if task.id in limits and not _admit(usage, task.def_name, limits[task.id]):
                if task.def_name not in usage:
                    contended.add(name)
                continue
            if len(waiter.claimed) == waiter.count:
                waiter = next(waiters)
            masked = by_hash[run.snapshot_hash].definition.masked_fields
            claim(task, step, run, waiter.worker_id, context, changes, masked, limits.get(task.id))
            waiter.claimed.append(candidate)
            if (bytes_in_blobs := bytes_in_blobs + size_in_blobs(task.input.column)) > MAX_CLAIM_BYTES:
                cut.add(name)
                break
        # If a limit held back every task, claiming again at once would only repeat that.
        if reserved[name][0].claimed and (name in cut or len(head) == counts[name] < wanted[name]):
            for each in reserved[name]:
                each.was_cut_short = True
    return changes, contended


async def _candidates(
    connection: Connection,
    plans: Plans,
    faults: Faults,
    counts: dict[str, int],
    chosen: dict[str, list[str]],
    context: DecisionContext,
) -> tuple[dict[str, list[Claimed]], dict[str, TaskDef], dict[str, Usage], set[str]]:
    """Return each queue's first tasks, their limits by id, each limited name's usage, and the queues cut by size.

    The queue of a custom type holds tasks of several names. If one name is at its limit, the heads are read again
    without it.
    """
    excluded: set[str] = set()
    while True:
        heads = await queues.lock_heads(connection, counts, excluded, MAX_CLAIM_BYTES, chosen)
        cut = {name for name, head in heads.items() if head.is_cut}
        # A queue's name does not show its tasks' type, so pauses of a whole type are checked task by task.
        for head in heads.values() if context.pauses.in_force else ():
            head.tasks[:] = [each for each in head.tasks if not pause_of(context.pauses, each[0])]
        candidates = {name: await _with_steps(connection, plans, faults, head.tasks) for name, head in heads.items()}
        every = [each for head in candidates.values() for each in head]
        by_hash = await plans.get(connection, {run.snapshot_hash for _, _, run in every})
        # A pause also queues system tasks of the types that no limit applies to.
        throttled = [each for each in every if spec_of(each.task.kind).is_throttled]
        limits = await load_limits(
            connection, context.catalog, [(by_hash[run.snapshot_hash], task, step) for task, step, run in throttled]
        )
        if not limits:
            return candidates, limits, {}, cut
        limited = [task for task, _, _ in every if task.id in limits]
        windows: dict[str, int] = {}
        for task in limited:
            seconds = limits[task.id].rate_limit_frequency_in_seconds
            windows[task.def_name] = max(seconds, windows.get(task.def_name, 0))
        usage = await queues.lock_limiters(connection, windows, context.now)
        full = {
            task.def_name
            for task in limited
            if is_polled(task) and task.task_type != task.def_name and task.def_name in usage
            if not _is_under_limit(usage[task.def_name], limits[task.id])
        }
        if not full:
            return candidates, limits, usage, cut
        excluded |= full


async def _with_steps(
    connection: Connection, plans: Plans, faults: Faults, head: list[tuple[Task, RunHeader]]
) -> list[Claimed]:
    """Add each task's step. Skip a run whose plan is unreadable, or it would fail every claim from its queue."""
    try:
        by_hash = await plans.get(connection, {run.snapshot_hash for _, run in head})
        return [Claimed(task, step_of(task, by_hash[run.snapshot_hash]), run) for task, run in head]
    except UNREADABLE as fault:
        if len(head) > 1:
            return [each for one in head for each in await _with_steps(connection, plans, faults, [one])]
        faults.count(head[0][0].execution_id, fault, times=FAULTS_IN_A_ROW)
        return []


def _is_under_limit(used: Usage, definition: TaskDef) -> bool:
    if definition.limits_concurrency and used.in_progress >= (definition.concurrent_exec_limit or 0):
        return False
    return not definition.limits_rate or used.handed_out < definition.rate_limit_per_frequency


def _admit(usage: dict[str, Usage], name: str, definition: TaskDef) -> bool:
    used = usage.get(name)
    if used is None or not _is_under_limit(used, definition):
        return False
    usage[name] = Usage(used.in_progress + 1, used.handed_out + 1)
    return True
