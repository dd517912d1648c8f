"""JOIN and EXCLUSIVE_JOIN. A join looks at its tasks when it opens and when its countdown runs out."""

from podium_engine.decider.loop_output import output_of
from podium_engine.decider.operators.base import Operator, operator_for
from podium_engine.decider.records import Place, draft, finish, finish_gathering
from podium_engine.decider.run import Run
from podium_engine.model.payload import JsonObject
from podium_engine.model.progress import OpenJoin
from podium_engine.model.records import Task
from podium_engine.model.statuses import UNSUCCESSFUL_TASK
from podium_engine.plan.steps import Step


class Join(Operator):
    retriable = False

    def draft(self, run: Run, step: Step, place: Place) -> Task:
        task = draft(run, step, place)
        task.def_name, task.status = task.kind, "IN_PROGRESS"
        return task

    def input(self, run: Run, step: Step, task: Task) -> JsonObject:
        return {"joinOn": step.task.join_on}

    def start(self, run: Run, task: Task, step: Step) -> None:
        task.status = "IN_PROGRESS"
        run.progress.joins[task.id] = OpenJoin(task.ref)

    def review(self, run: Run, task: Task) -> int:
        """Finish the join if it can be. If not, say how many more outcomes it needs at the least."""
        records = joined(run, task, "joinOn")
        # A task inside a skipped one will never have a record.
        if waiting := sum(
            not (each.executed if each else ref in run.progress.skipped) for ref, each in records.items()
        ):
            return waiting
        ended = [each for each in records.values() if each]
        output = {each.name: output_of(run, each) for each in ended if each.output != "{}"}
        if failed := [each for each in ended if each.status in UNSUCCESSFUL_TASK]:
            all_cancelled = all(each.status == "CANCELED" for each in failed)
            reason = " ".join(each.reason for each in failed if each.reason)
            finish_gathering(run, task, "CANCELED" if all_cancelled else "FAILED", output, reason)
        elif spared := [each for each in ended if each.status == "COMPLETED_WITH_ERRORS" and _optional(run, each)]:
            names = " ".join(f"{each.def_name}/{each.id}" for each in spared)
            finish_gathering(run, task, "COMPLETED_WITH_ERRORS", output, f"{names} completed with errors")
        else:
            finish_gathering(run, task, "COMPLETED", output)
        return 0


class ExclusiveJoin(Join):
    def input(self, run: Run, step: Step, task: Task) -> JsonObject:
        return {
            "joinOn": step.task.join_on,
            "defaultExclusiveJoinTask": step.task.default_exclusive_join_task,
        }

    def review(self, run: Run, task: Task) -> int:
        for key in ("joinOn", "defaultExclusiveJoinTask"):
            ran = (each for each in joined(run, task, key).values() if each and each.status != "SKIPPED")
            if (chosen := next(ran, None)) and chosen.executed:
                if chosen.status in UNSUCCESSFUL_TASK:
                    finish(run, task, "FAILED", reason=chosen.reason)
                else:
                    finish(run, task, "COMPLETED", output=output_of(run, chosen))
                return 0
        return 1


def review_one(run: Run) -> bool:
    for task_id, state in run.progress.joins.items():
        if state.waiting <= 0:
            task = run.task(task_id)
            operator = task and operator_for(task.kind)
            assert task and isinstance(operator, Join)
            state.waiting = operator.review(run, task)
            return True
    return False


def joined(run: Run, join: Task, key: str) -> dict[str, Task | None]:
    """The newest record of each listed reference, if it belongs to the join's own pass of every loop it is in."""
    listed = run.json(join.input).get(key)
    refs = [str(ref) for ref in listed] if isinstance(listed, list) else []
    run.require_newest(refs)
    found = {ref: task if (task := run.newest(ref)) and _is_in_pass(task, join) else None for ref in refs}
    # A retry of an earlier pass's task puts that pass's record last.
    if run.execution.generation and (hidden := [ref for ref in refs if not found[ref] and run.newest(ref)]):
        found |= {task.ref: task for task in run.since(hidden, 0) if _is_in_pass(task, join)}
    return found


def _is_in_pass(task: Task, join: Task) -> bool:
    return f"{join.suffix}_".startswith(f"{task.suffix}_")


def _optional(run: Run, task: Task) -> bool:
    return run.step(task).task.optional
