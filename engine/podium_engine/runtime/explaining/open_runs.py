"""Why a run that has not ended is where it is."""

from podium_engine.decider.records import is_polled
from podium_engine.model.explanations import Reason
from podium_engine.model.records import Task
from podium_engine.runtime.explaining import acts, answers, cleanup, joins, queued, system_tasks
from podium_engine.runtime.explaining.scene import CONTAINERS, FEW, Finding, Scene
from podium_engine.runtime.explaining.wording import as_sentence, counted, moment, sentences, up_to
from podium_engine.store import standstill

_DECIDING = Finding("DECIDING", "info", "Podium is about to take the run's next step.")
_STILL = "Every open task waits for another, so the run cannot go on. Check the joinOn of its JOINs, and terminate it."


async def explain(scene: Scene) -> list[Reason]:
    if scene.run.status == "PAUSED":
        return [scene.reason(await _paused(scene))]
    if scene.run.wake_at and scene.run.wake_at <= scene.now:
        scene.needs_decider(scene.run.wake_at)
    if scene.run.is_held:
        return [scene.reason(await _held(scene))]

    groups, unread = await _open_tasks(scene)
    work = [(size, tasks) for size, tasks in groups if tasks[0].kind not in CONTAINERS]
    reasons = [reason for size, tasks in work for reason in await _of_group(scene, size, tasks)]
    reasons += await cleanup.explain(scene)
    for task_id in list(scene.progress.cleaning)[:FEW]:
        if (task := await scene.task(task_id)) and task.child_id:
            reasons += await _of_children(scene, 1, [task])
    if job_id := scene.progress.script_job_id:
        reasons.append(scene.reason(*await system_tasks.script(scene, job_id)))
    if any(each.severity == "action" and each.workflow_id == scene.run.id for each in reasons):
        reasons += await answers.dead_letters(scene)
    if unread:
        text = f"This run has {counted(unread, 'more open task')}, in too many different states to tell of each."
        reasons.append(scene.reason(Finding("MORE", "info", text), count=unread))

    is_going = bool(reasons or work or scene.progress.agenda) or await standstill.has_mail(
        scene.connection, scene.run.id
    )
    for _, (task, *_) in () if is_going else groups:
        if task.kind in ("JOIN", "EXCLUSIVE_JOIN") and (stuck := await joins.stuck(scene, task)):
            reasons.append(scene.reason(stuck, task))
    if not reasons and is_going:
        scene.needs_decider()
    return reasons or [scene.reason(_DECIDING if is_going else Finding("STUCK_JOIN", "problem", _STILL))]


async def _open_tasks(scene: Scene) -> tuple[list[tuple[int, list[Task]]], int]:
    """The size and the first few tasks of each group, and how many tasks belong to none of those."""
    limit = max(scene.inquiry.tasks_left, FEW)
    total, alike = await standstill.open_groups(scene.connection, scene.run.id, scene.now, FEW, limit)
    groups = []
    for size, ids in alike:
        scene.inquiry.tasks_left -= len(ids)
        groups.append((size, [task for each in ids if (task := await scene.task(each))]))
    return groups, total - sum(size for size, _ in groups)


async def _of_group(scene: Scene, size: int, tasks: list[Task]) -> list[Reason]:
    if tasks[0].child_id:
        return await _of_children(scene, size, tasks)
    counts = [(task, 1) for task in tasks] if size == len(tasks) else [(tasks[0], size)]
    find = queued.for_worker if is_polled(tasks[0]) else system_tasks.find
    return [scene.reason(finding, task, count) for task, count in counts if (finding := await find(scene, task))]


async def _of_children(scene: Scene, size: int, tasks: list[Task]) -> list[Reason]:
    """The oldest are followed. Whichever of many is stuck will in time be among those."""
    reasons, followed = [], 0
    for task in tasks:
        if scene.inquiry.runs_left <= 0:
            break
        followed += 1
        child = await scene.child(task)
        if child and child.run.is_open:
            reasons += await explain(child)
        else:
            scene.needs_decider(child.run.ended_at if child else None)
    if rest := size - followed:
        some = counted(rest, "more sub-workflow" if followed else "sub-workflow")
        if followed:
            finding = Finding("SUB_WORKFLOWS", "info", f"The run waits for {some} too. Each has its own explanation.")
            return [*reasons, scene.reason(finding, count=rest)]
        text = f"waits for the sub-workflow {tasks[0].child_id}, which has its own explanation."
        reasons.append(scene.reason(Finding("SUB_WORKFLOWS", "info", text, "wait for sub-workflows"), tasks[0], rest))
    return reasons


async def _paused(scene: Scene) -> Finding:
    call = scene.call("To resume it", "PUT", f"/workflow/{scene.run.id}/resume")
    if scene.run.reason:
        fault = await scene.quote(scene.run.reason) or "Podium paused this run, because it cannot read its definition"
        advice = "Nothing is lost. Report it with the server's log, and resume the run once it is mended."
        return Finding("FAULT", "problem", f"{as_sentence(fault)} {advice}", http=call)
    act = await acts.pausing(scene)
    said = f"The run was paused {acts.by_whom(act)} {moment(act.at, scene.now)}." if act else "The run is paused."
    text = f"{said} Its open tasks can finish, but nothing follows them until it is resumed."
    return Finding("PAUSED", "action", text, http=call)


async def _held(scene: Scene) -> Finding:
    line = await standstill.line_of(scene.connection, scene.run.id)
    if line is None or line.is_granted:
        scene.needs_decider()
        return _DECIDING
    key = await scene.quote(scene.run.rate_limit_key)
    text = sentences(
        f"The run waits for a slot: the rateLimitConfig of {scene.run.name!r} lets {line.allowed:,} run at once",
        f"for the key {key!r}." if key else "among those with no key.",
        f"It is behind {up_to(line.ahead, standstill.MAX_COUNTED, 'other run')}." if line.ahead else "It is next.",
        line.holder_id and f"If the wait is long, see why the oldest that has a slot, {line.holder_id}, has not ended.",
    )
    return Finding("RUN_LIMIT", "info", text)
