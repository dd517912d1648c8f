"""Claiming a batch's new tasks before they are written, for polls that wait at an empty queue.

That saves the batch two statements, and each task a second write. With nothing else in the queue and no limit to check,
the result is the same as that of the claim query. Every other case is left to that query.
"""

from collections import defaultdict
from collections.abc import Iterable

from podium_engine.decider.attempts.claiming import claim
from podium_engine.decider.context import DecisionContext
from podium_engine.decider.limits.pauses import pause_of
from podium_engine.definitions.limits.live_limits import live_task_limits
from podium_engine.definitions.steps import Plan, Step, step_of
from podium_engine.model.changes import Changes
from podium_engine.model.large.pointers import size_in_blobs
from podium_engine.model.needs import Missing
from podium_engine.model.records import OpenTask, RunHeader, Task
from podium_engine.runtime.commit.deciding import RunBatch
from podium_engine.runtime.dispatch.claims import MAX_CLAIM_BYTES
from podium_engine.runtime.dispatch.polls import Claimed, Polls, Waiter

_Offer = tuple[OpenTask, Claimed, Plan]


def hand_off(
    groups: Iterable[RunBatch],
    changes: Changes,
    polls: Polls,
    reporters: dict[str, list[Waiter]],
    context: DecisionContext,
) -> dict[str, list[Waiter]]:
    """Add the claims to `changes`, and return the waiters that got tasks. Those are removed from `reporters`."""
    wanted = {name for name in set(changes.ready_queues) if polls.is_empty(name, bool(reporters.get(name)))}
    if not wanted:
        return {}
    claims, served, bytes_left = Changes(), {}, MAX_CLAIM_BYTES
    for name, offers in _offers(groups, wanted, context).items():
        size = sum(_size(claimed.task) for _, claimed, _ in offers)
        if size > bytes_left:
            continue
        bytes_left -= size
        offers.sort(key=lambda offer: (offer[0].rank, offer[0].ready_at, offer[0].task_id))
        served[name] = waiters = polls.take_waiters(name, reporters.get(name, []), len(offers))
        places = [waiter for waiter in waiters for _ in range(waiter.count)]
        for (_, claimed, plan), waiter in zip(offers, places, strict=False):
            claim(*claimed, waiter.worker_id, context, claims, plan.definition.masked_fields)
            waiter.claimed.append(claimed)
        if len(places) >= len(offers):
            changes.ready_queues = [each for each in changes.ready_queues if each != name]
    taken = {row.task_id: row for row in claims.open_tasks}
    changes.open_tasks = [taken.get(row.task_id, row) for row in changes.open_tasks]
    changes.outgoing += claims.outgoing
    changes.events += claims.events
    return served


def _size(task: Task) -> int:
    return (
        len(task.input.column) + len(task.output.column) + len(task.fragment or "") + size_in_blobs(task.input.column)
    )


def _offers(groups: Iterable[RunBatch], wanted: set[str], context: DecisionContext) -> dict[str, list[_Offer]]:
    """Return the tasks that the batch makes claimable, for each wanted queue in which all are new and unlimited."""
    offers: defaultdict[str, list[_Offer]] = defaultdict(list)
    excluded = set()
    for group in groups:
        rows = [row for row in group.changes.open_tasks if row.queue in wanted and row.ready_at is not None]
        # A queue that is ready without a new row has older tasks, which a limit had been holding back.
        excluded |= set(group.changes.ready_queues) - {row.queue for row in rows}
        if not (rows and group.loaded and group.plan):
            continue
        before, tasks = group.loaded.execution, {task.id: task for task in group.changes.tasks}
        run = next((each for each in group.changes.executions if each.id == before.id), before)
        header = RunHeader(run.name, run.priority, run.correlation_id, run.snapshot_hash)
        for row in rows:
            assert row.queue
            is_new = row.task_id not in group.loaded.tasks and run.snapshot_hash == before.snapshot_hash
            task = tasks[row.task_id] if is_new else None
            if task and _is_unlimited(context, group.plan, task, step := step_of(task, group.plan)):
                offers[row.queue].append((row, Claimed(task, step, header), group.plan))
            else:
                excluded.add(row.queue)
    return {name: each for name, each in offers.items() if name not in excluded}


def _is_unlimited(context: DecisionContext, plan: Plan, task: Task, step: Step) -> bool:
    """Whether the task is known to have no pause and no limit. A limit is unknown until a claim has loaded it."""
    if pause_of(context.pauses, task):
        return False
    try:
        return live_task_limits(context.catalog, plan, task, step) is None
    except Missing:
        return False
