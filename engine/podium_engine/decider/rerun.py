"""Rerunning from a task. Only what follows from that task is discarded; other branches keep their results."""

from collections import defaultdict
from itertools import islice

from podium_engine.decider.attempts import reopen, reset
from podium_engine.decider.operators import loop, try_catch
from podium_engine.decider.reopening import WAITING_TYPES, final_failures, reopen_run, require_ended
from podium_engine.decider.run import Run
from podium_engine.decider.schema_checks import admit_run_input
from podium_engine.decider.starting import input_text, with_defaults
from podium_engine.model.commands import Amend, Rerun
from podium_engine.model.definitions import Phase
from podium_engine.model.errors import Invalid
from podium_engine.model.records import Task
from podium_engine.model.requests import RerunWorkflowRequest
from podium_engine.plan.checks import check_name


def amend(run: Run, command: Amend | Rerun) -> None:
    request = command.request
    require_ended(run, "rerun")
    if violations := list(check_name("correlationId", request.correlation_id, required=False)):
        raise Invalid(violations)
    if request.workflow_input is not None:
        run.execution.input = input_text(with_defaults(run.plan, request.workflow_input))
        admit_run_input(run.plan, run.json(run.execution.input), run.world)
    if request.correlation_id is not None:
        run.execution.correlation_id = request.correlation_id or None


def rerun(run: Run, command: Rerun) -> None:
    amend(run, command)
    tasks = run.all_tasks()
    if command.request.re_run_from_task_id:
        _rerun_from_task(run, command.request)
    else:
        run.delete(tasks)
    run.execution.failures = "[]"
    reopen_run(run, "RERAN")


def _rerun_from_task(run: Run, request: RerunWorkflowRequest) -> None:
    target = run.tasks.get(request.re_run_from_task_id or "")
    if target is None:
        raise Invalid.at("reRunFromTaskId", f"Task {request.re_run_from_task_id} not found in this workflow")
    if target.status == "SKIPPED":
        raise Invalid.at("reRunFromTaskId", f"the task {target.name} was skipped, so it has no place in the run")
    _Unwinding(run).redo(target)
    takes_input = request.task_input is not None and target.kind != "SUB_WORKFLOW"
    others = [task for task in final_failures(run) if task is not target]
    reset(run, target, input_text(request.task_input or {}) if takes_input else None)
    for task in others:
        (reopen if task.kind in WAITING_TYPES else reset)(run, task)


class _Unwinding:
    """Follows the links from a record to all that depended on its outcome."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._followers: defaultdict[str | None, list[Task]] = defaultdict(list)
        self._joins_on: defaultdict[tuple[str, str], list[Task]] = defaultdict(list)
        self._discarded: dict[str, Task] = {}
        self._reopened: dict[str, Task] = {}
        self._nesting = try_catch.Nesting(run.plan, run.all_tasks())
        # The list that each reopened TRY_CATCH goes back to.
        self._phases: dict[str, Phase] = {}
        for task in run.all_tasks():
            self._followers[task.after_id].append(task)
            if task.kind in ("JOIN", "EXCLUSIVE_JOIN") and task.status != "SKIPPED":
                for ref in run.json(task.input).get("joinOn") or ():
                    self._joins_on[str(ref), task.suffix].append(task)

    def redo(self, target: Task) -> None:
        stale = self._undo_outcome(target, keep_passes=0)
        while stale:
            task = stale.pop()
            if task.id not in self._discarded and task is not target:
                self._discarded[task.id] = task
                stale += self._followers[task.id] + self._reopen_joins_on(task)
        self._run.delete(self._discarded.values())
        for task in self._reopened.values():
            if task.id not in self._discarded and task is not target:
                output = try_catch.turned_back(task, self._phases[task.id]) if task.id in self._phases else None
                reopen(self._run, task)
                task.output = output or task.output
                if task.kind == "DO_WHILE":
                    loop.describe_pass(self._run, task, self._run.step(task))

    def _undo_outcome(self, task: Task, *, keep_passes: int) -> list[Task]:
        """The task stays but will end again. Give the records that its ending led to."""
        self._reopened[task.id] = task
        task.continued, task.passes = False, keep_passes
        stale = [each for each in self._followers[task.id] if each.loop_id != task.id or each.iteration > keep_passes]
        if phase := self._phases.get(task.id):
            stale = [each for each in stale if not self._is_inside(each, task, up_to=phase)]
        for guard, phase in islice(self._nesting.around(task), 1):
            if guard.id not in self._phases or try_catch.is_earlier(phase, self._phases[guard.id]):
                self._phases[guard.id] = phase
                stale += self._undo_outcome(guard, keep_passes=0)
        enclosing = self._run.tasks.get(task.loop_id or "")
        if enclosing and enclosing.id not in self._reopened:
            stale += self._undo_outcome(enclosing, keep_passes=task.iteration)
        return stale + self._reopen_joins_on(task)

    def _is_inside(self, task: Task, guard: Task, *, up_to: Phase) -> bool:
        return any(
            each is guard and not try_catch.is_earlier(up_to, phase) for each, phase in self._nesting.around(task)
        )

    def _reopen_joins_on(self, task: Task) -> list[Task]:
        joins = (join for join in self._joins_on[task.ref, task.suffix] if join.id not in self._reopened)
        return [each for join in joins for each in self._undo_outcome(join, keep_passes=0)]
