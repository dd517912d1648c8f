"""Explaining a run that has not ended."""

from podium_engine.decider.records import is_polled
from podium_engine.features.explain import (
    actors,
    cleanup,
    dead_letters,
    items,
    joins,
    pauses,
    queries,
    queued,
    system_tasks,
)
from podium_engine.features.explain.context import CONTAINERS, FEW, RunContext
from podium_engine.features.explain.model import Reason
from podium_engine.features.explain.task_explainer import Finding
from podium_engine.features.explain.wording import as_sentence, moment, sentences, up_to
from podium_engine.model.records import Task
from podium_engine.model.wording import counted

_DECIDING = Finding("DECIDING", "info", "Podium is about to take the run's next step.")
_DEADLOCK = (
    "Every open task waits for another, so the run cannot go on. Check the joinOn of its JOINs, and terminate it."
)


async def explain(context: RunContext) -> list[Reason]:
    if context.run.status == "PAUSED":
        return [context.reason(await _paused(context)), *await _other_pauses(context)]
    return await _of_running(context)


async def _other_pauses(context: RunContext) -> list[Reason]:
    """Return the paused queues and handlers that would still hold a paused run once it is resumed."""
    if context.run.reason or not context.has_plan:
        return []
    # No decider is late for a paused run.
    times = list(context.explain_context.decider_times)
    reasons = await _of_running(context)
    context.explain_context.decider_times = times
    return [each for each in reasons if each.kind in ("QUEUE_PAUSED", "HANDLER_PAUSED")]


async def _of_running(context: RunContext) -> list[Reason]:
    if context.run.wake_at and context.run.wake_at <= context.now:
        context.needs_decider(context.run.wake_at)
    if context.run.is_held:
        return [context.reason(await _held(context))]

    groups, unread = await _open_tasks(context)
    work = [(size, tasks) for size, tasks in groups if tasks[0].kind not in CONTAINERS]
    reasons = [reason for size, tasks in work for reason in await _of_group(context, size, tasks)]
    reasons += await cleanup.explain(context)
    for task_id in list(context.progress.cleaning)[:FEW]:
        if (task := await context.task(task_id)) and task.child_id:
            reasons += await _of_children(context, 1, [task])
    reasons += [context.reason(*each) for each in await system_tasks.scripts(context)]
    if any(each.severity == "action" and each.workflow_id == context.run.id for each in reasons):
        reasons += await dead_letters.explain(context)
    if any(each.kind in ("AWAITING_MESSAGE", "AWAITING_HUMAN") for each in reasons):
        reasons += await pauses.of_handlers(context)
    if unread:
        text = f"This run has {counted(unread, 'more open task')}, in too many different states to list."
        reasons.append(context.reason(Finding("MORE", "info", text), count=unread))

    is_going = bool(reasons or work or context.progress.is_deciding) or await queries.has_mail(
        context.connection, context.run.id
    )
    for _, (task, *_) in () if is_going else groups:
        if task.kind in ("JOIN", "EXCLUSIVE_JOIN") and (stuck := await joins.stuck(context, task)):
            reasons.append(context.reason(stuck, task))
    if not reasons and is_going:
        context.needs_decider()
    reasons = reasons or [context.reason(_DECIDING if is_going else Finding("STUCK_JOIN", "problem", _DEADLOCK))]
    loops = (task for _, tasks in groups for task in tasks if task.kind == "FOR_EACH" and task.passes)
    return [*[context.reason(await items.progress(context, loop), loop) for loop in loops], *reasons]


async def _open_tasks(context: RunContext) -> tuple[list[tuple[int, list[Task]]], int]:
    """Return the size and first few tasks of each group, and the number of tasks that are in no returned group."""
    limit = max(context.explain_context.tasks_left, FEW)
    total, found = await queries.open_groups(context.connection, context.run.id, context.now, FEW, limit)
    groups = []
    for size, ids in found:
        context.explain_context.tasks_left -= len(ids)
        groups.append((size, [task for each in ids if (task := await context.task(each))]))
    return groups, total - sum(size for size, _ in groups)


async def _of_group(context: RunContext, size: int, tasks: list[Task]) -> list[Reason]:
    if tasks[0].child_id:
        return await _of_children(context, size, tasks)
    counts = [(task, 1) for task in tasks] if size == len(tasks) else [(tasks[0], size)]
    find = queued.for_worker if is_polled(tasks[0]) else system_tasks.find
    findings = [(pauses.holding(context, task) or await find(context, task), task, count) for task, count in counts]
    return [context.reason(finding, task, count) for finding, task, count in findings if finding]


async def _of_children(context: RunContext, size: int, tasks: list[Task]) -> list[Reason]:
    """Explain the oldest sub-workflows. A stuck one eventually becomes one of the oldest."""
    reasons, followed = [], 0
    for task in tasks:
        if context.explain_context.runs_left <= 0 or not await context.explain_context.may_show(task.child_id):
            break
        followed += 1
        child = await context.child(task)
        if child and child.run.is_open:
            reasons += await explain(child)
        else:
            context.needs_decider(child.run.ended_at if child else None)
    if rest := size - followed:
        some = counted(rest, "more sub-workflow" if followed else "sub-workflow")
        if followed:
            finding = Finding("SUB_WORKFLOWS", "info", f"The run waits for {some} too. Each has its own explanation.")
            return [*reasons, context.reason(finding, count=rest)]
        text = f"waits for the sub-workflow {tasks[0].child_id}, which has its own explanation."
        reasons.append(context.reason(Finding("SUB_WORKFLOWS", "info", text, "wait for sub-workflows"), tasks[0], rest))
    return reasons


async def _paused(context: RunContext) -> Finding:
    call = context.call("To resume it", "PUT", f"/workflow/{context.run.id}/resume")
    if context.run.reason:
        fault = (
            await context.quote(context.run.reason) or "Podium paused this run, because it cannot read its definition"
        )
        advice = "Nothing is lost. Report it with the server's log, and resume the run once it is fixed."
        return Finding("FAULT", "problem", f"{as_sentence(fault)} {advice}", http=call)
    act = await actors.pausing(context)
    quoted = f"The run was paused {actors.by_whom(act)} {moment(act.at, context.now)}." if act else "The run is paused."
    text = f"{quoted} Its open tasks can finish, but nothing follows them until it is resumed."
    return Finding("PAUSED", "action", text, http=call)


async def _held(context: RunContext) -> Finding:
    line = await queries.permit_queue_of(context.connection, context.run.id)
    if line is None or line.is_granted:
        context.needs_decider()
        return _DECIDING
    key = await context.quote(context.run.rate_limit_key)
    text = sentences(
        f"The run waits for a permit: the rateLimitConfig of {context.run.name!r} lets {line.allowed:,} run at once",
        f"for the key {key!r}." if key else "among those with no key.",
        f"It is behind {up_to(line.ahead, queries.MAX_COUNTED, 'other run')}." if line.ahead else "It is next.",
        line.holder_id
        and f"If the wait is long, see why the oldest run that has a permit, {line.holder_id}, has not ended.",
    )
    return Finding("RUN_LIMIT", "info", text)
