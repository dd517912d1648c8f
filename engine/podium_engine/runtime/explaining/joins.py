"""A JOIN that waits for a task which will never run."""

from podium_engine.model.definitions import walk
from podium_engine.model.payload import decode
from podium_engine.model.records import Task
from podium_engine.plan.steps import Plan, plan_of
from podium_engine.runtime.explaining import answers
from podium_engine.runtime.explaining.scene import Finding, Scene
from podium_engine.runtime.explaining.wording import listed, sentences
from podium_engine.store import standstill

# Only a dynamic fork lists more, and it makes a record for each.
_MAX_REFS = 200


def joined_refs(join: Task) -> list[str]:
    values = decode(join.input)
    lists = (values.get(key) for key in ("joinOn", "defaultExclusiveJoinTask"))
    return [str(ref) for refs in lists if isinstance(refs, list) for ref in refs]


def passes_around(join: Task) -> list[str]:
    """The suffixes of the records that a join may wait for: its own, and those of the loops' passes that it is in."""
    parts = join.suffix.split("__")
    return ["__".join(parts[: length + 1]) for length in range(len(parts))]


async def stuck(scene: Scene, join: Task, *, is_all_still: bool) -> Finding | None:
    """While other tasks are open, only a case that was not taken is certain never to run."""
    plan, skipped = plan_of(join, scene.plan), scene.progress.skipped
    refs = [ref for ref in joined_refs(join)[:_MAX_REFS] if ref not in skipped and "\0" not in ref]
    ran = await standstill.statuses(scene.connection, scene.run.id, refs, passes_around(join))
    if not (missing := [ref for ref in refs if ref not in ran]):
        return None
    cases = [(ref, *case) for ref in missing if ref in plan.steps for case in _cases_around(plan, ref)]
    if cases and join.kind == "JOIN":
        deciding = {each for _, *switch_and_first in cases for each in switch_and_first}
        ran = await standstill.statuses(scene.connection, scene.run.id, deciding, passes_around(join))
        for ref, switch, first in cases:
            if ran.get(switch) == "COMPLETED" and first not in ran and first not in skipped:
                return _finding(scene, join, f"{ref!r}, which is in a case that {switch!r} did not take")
    if not is_all_still:
        return None
    if unknown := [repr(ref) for ref in missing if ref not in plan.steps]:
        return _finding(scene, join, f"{listed(unknown)}, which this run has no task for")
    return _finding(scene, join, f"{listed([repr(ref) for ref in missing])}, which nothing that is open leads to")


def _cases_around(plan: Plan, ref: str) -> list[tuple[str, str]]:
    """Each switch around a task, with the first task of the case that holds it. The two get their records together."""
    return [
        (container.ref, tasks[0].task_reference_name)
        for container in plan.containers_of(ref)
        if container.task.type in ("SWITCH", "DECISION")
        for _, tasks in container.task.task_lists()
        if any(task.task_reference_name == ref for _, task in walk(tasks))
    ]


def _finding(scene: Scene, join: Task, awaited: str) -> Finding:
    text = sentences(
        f"can never complete: it waits for {awaited}.", scene.timeout(join)[0], "Correct its joinOn for later runs."
    )
    call = answers.completing(scene, join, "To go on without waiting")
    return Finding("STUCK_JOIN", "problem", text, http=call)
