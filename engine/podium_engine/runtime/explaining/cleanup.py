"""Finally lists that a run's end waits for, or that it has cut short."""

from podium_engine.decider.ending import CLEANUP_CUT_SHORT
from podium_engine.model.explanations import Reason
from podium_engine.runtime.explaining.scene import FEW, Finding, Scene
from podium_engine.runtime.explaining.wording import moment
from podium_engine.store import standstill


async def explain(scene: Scene) -> list[Reason]:
    if ending := scene.progress.ending:
        text = (
            f"The run is ending as {ending.status}, and waits only for finally lists. "
            f"It ends {moment(ending.deadline, scene.now)} at the latest."
        )
        purpose = (
            f"To end it without them, terminate it {'again' if scene.progress.is_terminated_by_request else 'twice'}"
        )
        call = scene.call(purpose, "DELETE", f"/workflow/{scene.run.id}")
        return [scene.reason(Finding("CLEANING_UP", "info", text, http=call))]
    failures = [] if scene.run.is_open else await standstill.final_failures(scene.connection, scene.run.id)
    guards = [each.id for each in failures if each.kind == "TRY_CATCH" and each.ended_at == scene.run.ended_at]
    finding = Finding("CLEANUP_CUT_SHORT", "action", "did not finish its finally list. See to what that left undone.")
    tasks = [await scene.task(each) for each in guards[:FEW]]
    return [scene.reason(finding, task) for task in tasks if task and task.reason == CLEANUP_CUT_SHORT]
