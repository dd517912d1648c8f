"""Predicting what a decision will read after a task's result, so that it is loaded before the first try.

Each `Missing` discards a decision and costs a statement. A wrong prediction costs only the rows that it loads.
"""

from collections.abc import Iterable, Iterator

import msgspec

from podium_engine.definitions.steps import Plan, Step
from podium_engine.model.commands import ChildEnded, Command, JobDone, UpdateTask
from podium_engine.model.needs import Loaded, Need
from podium_engine.model.progress import Progress
from podium_engine.model.records import Task

# More than this is left to the decision, which may load it in slices.
_MAX_NEEDS = 20
_read_progress = msgspec.json.Decoder(Progress).decode


def read_ahead(commands: Iterable[Command], loaded: Loaded, plan: Plan) -> set[Need]:
    # Each task that a result ends, and whether it has succeeded.
    ended: list[tuple[Task, Step, bool]] = []
    for command in commands:
        if isinstance(command, UpdateTask):
            status: str | None = command.result.status
        elif isinstance(command, ChildEnded):
            status = command.status
        elif isinstance(command, JobDone):
            status = "FAILED" if command.error else "COMPLETED"
        else:
            continue
        task = loaded.tasks.get(command.task_id)
        if not task or task.fragment or task.item_path or not (step := plan.steps.get(task.ref)):
            continue
        # In a plain chain the next task reads only this one.
        is_plain = status == "COMPLETED" and step.next and step.next.refs_read_to_begin <= {task.ref}
        if status in ("COMPLETED", "FAILED") and task.is_open and not is_plain:
            ended.append((task, step, status == "COMPLETED"))
    if not ended or len(ended) > _MAX_NEEDS or loaded.execution.status != "RUNNING":
        return set()
    return _Prediction(loaded, plan, len(ended)).needs(ended)


class _Prediction:
    def __init__(self, loaded: Loaded, plan: Plan, results: int) -> None:
        self._loaded, self._plan, self._results = loaded, plan, results
        self._progress = _read_progress(loaded.execution.progress)
        # The references whose newest attempt is open, and is loaded or about to be.
        self._known = {task.ref for task in loaded.tasks.values() if task.is_open}

    def needs(self, ended: list[tuple[Task, Step, bool]]) -> set[Need]:
        needs: set[Need] = set()
        for task, step, has_succeeded in ended:
            if has_succeeded:
                needs.update(self._after(task, step))
            elif task.retry_count < step.definition.retry_count:
                needs.update(self._newest(step.refs_read_to_begin))
        return needs - self._loaded.met.keys() if len(needs) <= _MAX_NEEDS else set()

    def _after(self, task: Task, step: Step) -> Iterator[Need]:
        progress = self._progress
        if step.next:
            yield from self._newest(step.next.refs_read_to_begin)
        elif step.ends_branch:
            for join_id, state in progress.joins.items():
                join = self._plan.steps.get(state.ref)
                if join and state.waiting <= self._results and state.ref in self._plan.joined_by.get(task.ref, ()):
                    self._known.add(join.ref)
                    yield from self._task(join_id)
                    # A JOIN reads large outputs in slices.
                    if not progress.largest_payload:
                        yield from self._newest(join.task.join_on)
                        yield from self._newest(join.next.refs_read_to_begin if join.next else ())
        elif step.inside and not step.inside.loops:
            return
        elif task.loop_id and step.loop_ref:
            self._known.add(step.loop_ref)
            yield from self._task(task.loop_id)
            if (loop := progress.loops.get(task.loop_id)) and not loop.list_id:
                yield from self._newest(self._plan.steps[step.loop_ref].refs_read_to_begin)
        elif progress.pending == 1:
            yield from self._newest(self._plan.output.roots)
            if progress.has_failures and not progress.has_for_each:
                yield Need("unsuccessful")

    def _task(self, task_id: str) -> list[Need]:
        return [] if task_id in self._loaded.tasks else [Need("task", (task_id,))]

    def _newest(self, refs: Iterable[str]) -> list[Need]:
        # The point of a cached read is that its task is not loaded.
        if self._progress.cached_reads:
            return []
        plan, known = self._plan, self._known
        outside_items = (ref for ref in refs if ref in plan.steps and ref not in plan.item_refs)
        return [Need("newest", (ref,)) for ref in outside_items if ref not in known]
