"""The explanation of one run, read at one moment."""

from typing import get_args

from podium_engine.model.explanations import Explanation, Reason, Severity
from podium_engine.runtime.engine import Engine
from podium_engine.runtime.explaining import deciders, endings, open_runs
from podium_engine.runtime.explaining.scene import Finding, Inquiry, Scene, Surroundings
from podium_engine.runtime.explaining.wording import span
from podium_engine.runtime.queries import find_execution
from podium_engine.store import backlog

_WORST_FIRST = get_args(Severity)


async def explain(engine: Engine, run_id: str, surroundings: Surroundings) -> Explanation:
    # A worker that has just polled this server must not be reported as missing.
    await engine.workers.save_poll_data()
    async with backlog.counting(engine.database) as connection:
        run, reasons = await find_execution(connection, run_id), []
        if run.status != "COMPLETED":
            scene = await Inquiry(connection, engine.plans, surroundings, await connection.now()).scene(run, [])
            if obstacle := await engine.recoveries.obstacle(connection, run):
                found = await endings.explain_unretryable(scene, obstacle)
            else:
                found = await (open_runs if run.is_open else endings).explain(scene)
            reasons = [*await _about_deciders(scene), *found]
    return Explanation(run.id, run.status, sorted(reasons, key=lambda reason: _WORST_FIRST.index(reason.severity)))


async def _about_deciders(scene: Scene) -> list[Reason]:
    if not (times := scene.inquiry.decider_times):
        return []
    if absence := await deciders.absence(scene.connection, scene.now, decides=scene.inquiry.surroundings.decides):
        return [scene.reason(Finding("NO_DECIDER", "problem", absence))]
    if (late_ms := scene.now - min(times)) >= deciders.OVERDUE_MS:
        text = f"The run's next step has been due for {span(late_ms)}. {deciders.BEHIND}"
        return [scene.reason(Finding("OVERDUE", "problem", text))]
    return []
