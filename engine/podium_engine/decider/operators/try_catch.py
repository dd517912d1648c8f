"""TRY_CATCH. One record, the guard, stays open while its lists run in turn: try, catch and finally.

A list ends when all its records have been acted on, or is broken off by the first failure that would otherwise end
the run. So a record that has not been acted on is always in the present list of an open guard. The guard's output
is its durable state; `Progress.guards` only counts, and is rebuilt from the records.
"""

from collections.abc import Iterable, Iterator

from podium_engine.decider.ending import cancel_child, describe_failure, end
from podium_engine.decider.inputs import CannotMap
from podium_engine.decider.operators.base import Operator, map_step
from podium_engine.decider.records import Place, append, close, finish, guard_around, mark_executed, set_output
from podium_engine.decider.run import Run
from podium_engine.model.definitions import Phase, guard_key
from podium_engine.model.payload import JsonObject, decode, storable, to_text
from podium_engine.model.progress import OpenGuard
from podium_engine.model.records import Task
from podium_engine.model.statuses import UNSUCCESSFUL_TASK, WORKFLOW_STATUS_AFTER, TaskStatus
from podium_engine.plan.steps import Plan, Step, step_of

# Where the output holds each list's failure, in the order of the lists.
_ERROR_KEYS: dict[Phase, str] = {"try": "error", "catch": "catchError", "finally": "finallyError"}
_ORDER = {phase: index for index, phase in enumerate(_ERROR_KEYS)}


class TryCatch(Operator):
    retriable = False
    proceeds = True

    def start(self, run: Run, task: Task, step: Step) -> None:
        task.status, task.output = "IN_PROGRESS", to_text({"phase": "try", "caught": False})
        run.progress.guards[_key(task)] = OpenGuard(task.id)
        run.progress.agenda.insert(0, ("proceed", task.id))

    def proceed(self, run: Run, task: Task, step: Step) -> None:
        state = run.progress.guards[_key(task)]
        if not state.is_entered:
            append(run, map_step(run, step.phases[state.phase], Place.after(task)))
            state.is_entered = True
        if not state.unsettled:
            _leave(run, task, state, _permissive_error(run, state))

    def absorbs_timeout(self, run: Run, task: Task, reason: str) -> bool:
        if state := run.progress.guards.get(_key(task)):
            _break_off(run, state, _error(task, "TIMED_OUT", reason) | {"output": {}})
        return state is not None


def fail(run: Run, task: Task, reason: str | None = None) -> None:
    """Act on a task's last failure. The TRY_CATCH around it takes it; with none, the run ends for `reason`."""
    passed_on = _unhandled(run.json(task.output)) if task.kind == "TRY_CATCH" else None
    if state := guard_around(run, task):
        # A JOIN or a loop fails only for a permissive task, which is the better answer to "what failed?".
        behind = _permissive_error(run, state) if task.kind in ("JOIN", "EXCLUSIVE_JOIN", "DO_WHILE") else None
        _break_off(run, state, passed_on or behind or _error(task, task.status, task.reason), task)
        return
    status = WORKFLOW_STATUS_AFTER[task.status]
    cause = (run.task(passed_on["taskId"]) if passed_on and passed_on["taskId"] else None) or task
    end(run, status, reason or describe_failure(cause, status), failed_task=cause)


def fail_to_map(run: Run, after_id: str, error: CannotMap) -> None:
    """Act on a step that could not be turned into records, given the record that led to it."""
    after = run.tasks.get(after_id)
    entering = run.progress.guards.get(_key(after)) if after else None
    if after and (state := entering or guard_around(run, after)):
        _break_off(run, state, _error_without_record(error.step or run.step(after), str(error)), after)
    else:
        end(run, "FAILED", str(error))


def _key(guard: Task) -> str:
    return guard_key(guard.ref, guard.suffix)


def _error(task: Task, status: TaskStatus, reason: str | None) -> JsonObject:
    # The input is here for a mask too: it tells which of the reason's words to hide.
    return {
        "taskId": task.id,
        "taskReferenceName": task.ref,
        "taskDefName": task.def_name,
        "taskType": task.task_type,
        "status": status,
        "reason": reason,
        "retryCount": task.retry_count,
        "iteration": task.iteration,
        "input": decode(task.input),
        "output": decode(task.output),
    }


def _error_without_record(step: Step, reason: str) -> JsonObject:
    blank = Task("", "", step.ref, step.task.type, step.task.type, step.task.name)
    return _error(blank, "FAILED", storable(reason)) | {"taskId": None}


def _permissive_error(run: Run, state: OpenGuard) -> JsonObject | None:
    # A record that a loop's `keepLastN` has dropped no longer counts, here as at the end of a run.
    if not (task := run.task(state.failed_id) if state.failed_id else None):
        return None
    passed_on = _unhandled(run.json(task.output)) if task.kind == "TRY_CATCH" else None
    return passed_on or _error(task, task.status, task.reason)


def _failed_phases(output: JsonObject) -> list[Phase]:
    """The lists whose failure nothing has caught."""
    failed = [phase for phase, key in _ERROR_KEYS.items() if key in output]
    return failed[1:] if output.get("caught") else failed


def _unhandled(output: JsonObject) -> JsonObject | None:
    failed = _failed_phases(output)
    return output[_ERROR_KEYS[failed[-1]]] if failed else None


def _leave(run: Run, guard: Task, state: OpenGuard, error: JsonObject | None) -> None:
    """Go on from a list that has nothing open, to the next one or to the guard's own outcome."""
    phases, left = run.step(guard).phases, state.phase
    if error and left == "try" and phases["catch"]:
        state.phase = "catch"
    elif phases["finally"]:
        state.phase = "finally"
    output = run.json(guard.output) | {"phase": state.phase} | ({"caught": True} if state.phase == "catch" else {})
    key = _ERROR_KEYS[left]
    if not error:
        guard.output = to_text(output)
    elif set_output(guard, output | {key: error}):
        guard.output = to_text(output | {key: error | {"input": None, "output": None}})
    guard.updated_at = run.now
    if state.phase != left:
        state.is_entered, state.failed_id = False, None
        run.progress.agenda.append(("proceed", guard.id))
    elif failure := _unhandled(run.json(guard.output)):
        finish(run, guard, failure["status"], reason=failure["reason"])
    else:
        finish(run, guard, "COMPLETED")


def _break_off(run: Run, state: OpenGuard, error: JsonObject, at_hand: Task | None = None) -> None:
    [guard] = run.tasks_by_id([state.task_id])
    why = f"The {state.phase} list of {guard.name} was broken off, since {error['taskReferenceName']} had failed."
    _abandon(run, guard, state, why, at_hand)
    _leave(run, guard, state, error)


def _abandon(run: Run, guard: Task, state: OpenGuard, why: str, at_hand: Task | None = None) -> None:
    """Cancel what is open in the present list. Nothing follows from any record that has not been acted on yet."""
    for task in _candidates(run, guard, at_hand):
        if not task.executed and guard_around(run, task) is state:
            if inner := run.progress.guards.get(_key(task)):
                _abandon(run, task, inner, why)
            if task.is_open:
                close(run, task, "CANCELED", why)
                cancel_child(run, task, f"Parent workflow has cancelled its task. {why}")
                run.progress.has_failures = True
            run.progress.answers.pop(task.id, None)
            mark_executed(run, task)
        if not state.unsettled:
            return


def _candidates(run: Run, guard: Task, at_hand: Task | None) -> Iterator[Task]:
    """Records that may be in the guard, the cheapest to load first. Only a dynamic fork takes it to the end."""
    yield at_hand or guard
    refs = run.step(guard).inner_refs
    run.require_newest(refs)
    yield from filter(None, map(run.newest, refs))
    yield from run.open_tasks()
    yield from run.tasks_by_id(task_id for _, task_id in run.progress.agenda if task_id)


class Nesting:
    """Which list of which guard each record is in, given all of a run's records. It serves recoveries."""

    def __init__(self, plan: Plan, tasks: Iterable[Task]) -> None:
        self._plan = plan
        self._guards = {_key(task): task for task in tasks if task.kind == "TRY_CATCH" and task.status != "SKIPPED"}
        self._phases: dict[str, Phase | None] = {}

    def around(self, task: Task) -> Iterator[tuple[Task, Phase]]:
        """The guards around a record, the nearest first, each with the list that leads to the record."""
        while self._guards and task.status != "SKIPPED" and (inside := step_of(task, self._plan).inside):
            if not (guard := self._guards.get(inside.key(task.suffix))):
                return
            yield guard, inside.phase
            task = guard

    def is_behind(self, task: Task) -> bool:
        """Whether the run has left this record's list for good, so that no retry goes back to it."""
        around = list(self.around(task))
        # Its guard is gone if a loop's `keepLastN` has dropped the pass, which spares a dynamic fork's children.
        is_orphan = task.status != "SKIPPED" and step_of(around[-1][0] if around else task, self._plan).inside
        return bool(is_orphan) or any(self._phase_of(guard) != phase for guard, phase in around)

    def is_ahead(self, task: Task) -> bool:
        """Whether an open guard has been turned back to a list before this record's."""
        return any(
            guard.is_open and _ORDER[phase] > _ORDER[self._phase_of(guard) or "try"]
            for guard, phase in self.around(task)
        )

    def _phase_of(self, guard: Task) -> Phase | None:
        if guard.id not in self._phases:
            self._phases[guard.id] = _phase_to_resume(guard)
        return self._phases[guard.id]


def _phase_to_resume(guard: Task) -> Phase | None:
    """The list that is running, or the first whose failure stands, or the one that the run's end cut short."""
    output = decode(guard.output)
    if guard.is_open:
        return output.get("phase", "try")  # type: ignore[no-any-return]
    return [*_failed_phases(output), output.get("phase", "try")][0] if guard.status in UNSUCCESSFUL_TASK else None


def turned_back(guard: Task, phase: Phase | None = None) -> str:
    """The output of a guard that goes back to one of its lists: by default, the one that a retry resumes."""
    output, phase = decode(guard.output), phase or _phase_to_resume(guard) or "try"
    kept = {key: output[key] for each, key in _ERROR_KEYS.items() if _ORDER[each] < _ORDER[phase] and key in output}
    return to_text({"phase": phase, "caught": phase != "try" and output.get("caught", False)} | kept)


def is_earlier(phase: Phase, other: Phase) -> bool:
    return _ORDER[phase] < _ORDER[other]


def rewind(run: Run) -> None:
    """Make the records agree with guards that have been turned back: later lists go, and the present one revives."""
    tasks = run.all_tasks()
    if not any(task.kind == "TRY_CATCH" and task.is_open for task in tasks):
        return
    nesting = Nesting(run.plan, tasks)
    run.delete(task for task in tasks if nesting.is_ahead(task))
    for task in run.all_tasks():
        was_abandoned = task.executed and not (task.continued or task.retried)
        if was_abandoned and (around := list(nesting.around(task))) and not nesting.is_behind(task):
            task.executed = not all(guard.is_open for guard, _ in around)


def rebuild(run: Run, tasks: list[Task]) -> None:
    guards = run.progress.guards
    for task in tasks:
        if task.kind == "TRY_CATCH" and task.is_open and task.started_at:
            guards[_key(task)] = OpenGuard(task.id, run.json(task.output)["phase"])
    for task in tasks if guards else ():
        if task.status != "SKIPPED" and (state := guard_around(run, task)):
            state.is_entered = True
            state.unsettled += not task.executed
            if task.executed and task.status in UNSUCCESSFUL_TASK and not task.retried:
                state.failed_id = state.failed_id or task.id
