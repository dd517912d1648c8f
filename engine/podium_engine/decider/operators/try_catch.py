"""TRY_CATCH. `decider.guards` has its state, and `decider.cancelling` breaks off a list that has failed."""

from podium_engine.decider import guards
from podium_engine.decider.cancelling import break_off
from podium_engine.decider.inputs import CannotMap
from podium_engine.decider.operators.base import Operator, map_step
from podium_engine.decider.parents import expect_cleanup
from podium_engine.decider.records import Place, append
from podium_engine.decider.run import Run
from podium_engine.model.payload import to_text
from podium_engine.model.progress import OpenGuard
from podium_engine.model.records import Task
from podium_engine.plan.steps import Step


class TryCatch(Operator):
    retriable = False
    proceeds = True

    def map(self, run: Run, step: Step, place: Place) -> list[Task]:
        if not step.phases["try"]:
            raise CannotMap(f"The TRY_CATCH {step.ref} has no tryTasks.")
        return super().map(run, step, place)

    def start(self, run: Run, task: Task, step: Step) -> None:
        task.status, task.output = "IN_PROGRESS", to_text({"phase": "try", "caught": False})
        run.progress.guards[guards.key_of(task)] = OpenGuard(task.id)
        run.progress.agenda.insert(0, ("proceed", task.id))

    def proceed(self, run: Run, task: Task, step: Step) -> None:
        state = run.progress.guards[guards.key_of(task)]
        if step.phases["finally"]:
            expect_cleanup(run)
        if not state.is_entered:
            append(run, map_step(run, step.phases[state.phase], Place.after(task)))
            state.is_entered = True
        if not state.unsettled:
            if not state.is_broken_off and (error := guards.permissive_error(run, state)):
                guards.note(run, task, state, error)
            guards.leave(run, task, state)

    def absorbs_timeout(self, run: Run, task: Task, reason: str) -> bool:
        if state := run.progress.guards.get(guards.key_of(task)):
            break_off(run, state, guards.own_error(task, "TIMED_OUT", reason))
        return state is not None
