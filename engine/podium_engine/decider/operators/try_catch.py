"""TRY_CATCH. One record, the guard, stays open while its lists run in turn: try, catch and finally.

A list ends when all its records have been acted on. The first failure that would otherwise end the run breaks it
off, and all that it then waits for is the clean-up of the guards inside it. So a record that has not been acted on is
always in the present list of an open guard. The guard's output is its durable state; `Progress.guards` only counts,
and is rebuilt from the records.
"""

from collections.abc import Iterable, Iterator

from podium_engine.decider.ending import cancel_child, describe_failure, end
from podium_engine.decider.inputs import CannotMap, stored_input
from podium_engine.decider.operators.base import Operator, map_step
from podium_engine.decider.records import Place, append, close, finish, guard_around, mark_executed, set_output
from podium_engine.decider.run import Run
from podium_engine.expressions.secret_text import with_echoes_only
from podium_engine.model.definitions import Phase, guard_key
from podium_engine.model.payload import JsonObject, decode, storable, to_text
from podium_engine.model.progress import OpenGuard
from podium_engine.model.records import Task
from podium_engine.model.secret_text import read_stored
from podium_engine.model.statuses import UNSUCCESSFUL_TASK, WORKFLOW_STATUS_AFTER, TaskStatus
from podium_engine.plan.steps import Plan, Step, step_of

# Where the output holds each list's failure, in the order of the lists.
_ERROR_KEYS: dict[Phase, str] = {"try": "error", "catch": "catchError", "finally": "finallyError"}
_ORDER = {phase: index for index, phase in enumerate(_ERROR_KEYS)}
# Guards that break off in one decision each cost a round of loading. Past this many, all that is open comes at once.
_MANY = 100


class TryCatch(Operator):
    retriable = False
    proceeds = True

    def map(self, run: Run, step: Step, place: Place) -> list[Task]:
        if not step.phases["try"]:
            raise CannotMap(f"The TRY_CATCH {step.ref} has no tryTasks.")
        return super().map(run, step, place)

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
            if not state.is_broken_off and (error := _permissive_error(run, state)):
                _note(run, task, state, error)
            _leave(run, task, state)

    def absorbs_timeout(self, run: Run, task: Task, reason: str) -> bool:
        if state := run.progress.guards.get(_key(task)):
            _break_off(run, state, _own_error(task, "TIMED_OUT", reason))
        return state is not None


def fail(run: Run, task: Task, reason: str | None = None) -> None:
    """Act on a task's last failure. The TRY_CATCH around it takes it; with none, the run ends for `reason`."""
    passed_on = _unhandled(run, task)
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
        "input": with_echoes_only(stored_input(task)),
        "output": read_stored(task.output),
    }


def _own_error(guard: Task, status: TaskStatus, reason: str) -> JsonObject:
    return _error(guard, status, reason) | {"output": {}}


def _error_without_record(step: Step, reason: str) -> JsonObject:
    blank = Task("", "", step.ref, step.task.type, step.task.type, step.task.name)
    return _error(blank, "FAILED", storable(reason)) | {"taskId": None}


def _permissive_error(run: Run, state: OpenGuard) -> JsonObject | None:
    # A record that a loop's `keepLastN` has dropped no longer counts, here as at the end of a run.
    if not (task := run.task(state.failed_id) if state.failed_id else None):
        return None
    return _unhandled(run, task) or _error(task, task.status, task.reason)


def _failed_phases(output: JsonObject) -> list[Phase]:
    """The lists whose failure nothing has caught."""
    failed = [phase for phase, key in _ERROR_KEYS.items() if key in output]
    return failed[1:] if output.get("caught") else failed


def _unhandled(run: Run, task: Task) -> JsonObject | None:
    """If the record is a guard, the failure that it passes on."""
    output = run.json(task.output) if task.kind == "TRY_CATCH" else {}
    failed = _failed_phases(output)
    return output[_ERROR_KEYS[failed[-1]]] if failed else None


def _note(run: Run, guard: Task, state: OpenGuard, error: JsonObject) -> None:
    output, key = run.json(guard.output), _ERROR_KEYS[state.phase]
    if set_output(guard, output | {key: error}):
        guard.output = to_text(output | {key: error | {"input": None, "output": None}})
    guard.updated_at = run.now


def _leave(run: Run, guard: Task, state: OpenGuard) -> None:
    """Go on from a list that has nothing open, to the next one or to the guard's own outcome."""
    phases, output = run.step(guard).phases, run.json(guard.output)
    error = output.get("error") if state.phase == "try" else None
    if error and phases["catch"] and (error["taskId"], error["status"]) != (guard.id, "CANCELED"):
        _enter(run, guard, "catch", output | {"caught": True})
    elif phases["finally"] and state.phase != "finally":
        _enter(run, guard, "finally", output)
    else:
        failure = _unhandled(run, guard)
        finish(run, guard, failure["status"] if failure else "COMPLETED", reason=failure["reason"] if failure else None)
        if (outer := guard_around(run, guard)) and outer.is_broken_off:
            mark_executed(run, guard)


def _enter(run: Run, guard: Task, phase: Phase, output: JsonObject) -> None:
    guard.output, guard.updated_at = to_text(output | {"phase": phase}), run.now
    run.progress.guards[_key(guard)] = OpenGuard(guard.id, phase)
    run.progress.agenda.append(("proceed", guard.id))


def _break_off(
    run: Run, state: OpenGuard, error: JsonObject, at_hand: Task | None = None, *, why: str | None = None
) -> None:
    if min(len(run.progress.guards), len(run.loaded.tasks)) > _MANY:
        run.require_open()
    [guard] = run.tasks_by_id([state.task_id])
    why = (
        why or f"The {state.phase} list of {guard.name} was broken off, since {error['taskReferenceName']} had failed."
    )
    state.is_broken_off = True
    _note(run, guard, state, error)
    cleaning_up = set()
    for task in _candidates(run, guard, at_hand):
        if not task.executed and guard_around(run, task) is state:
            _abandon(run, task, why)
            if not task.executed:
                cleaning_up.add(task.id)
        if state.unsettled == len(cleaning_up):
            break
    if not cleaning_up:
        _leave(run, guard, state)


def _abandon(run: Run, task: Task, why: str) -> None:
    """Let nothing follow from a record, and cancel it if it is open. A guard that has begun still cleans up."""
    inner = run.progress.guards.get(_key(task))
    if inner and (inner.is_entered or inner.phase != "try"):
        if inner.phase == "try" and inner.unsettled and not inner.is_broken_off:
            _break_off(run, inner, _own_error(task, "CANCELED", why), why=why)
        return
    if task.is_open:
        close(run, task, "CANCELED", why)
        cancel_child(run, task, f"Parent workflow has cancelled its task. {why}")
        run.progress.has_failures = True
    run.progress.answers.pop(task.id, None)
    mark_executed(run, task)


def _candidates(run: Run, guard: Task, at_hand: Task | None) -> Iterator[Task]:
    """Records that may be in the guard, the cheapest to load first. Only a dynamic fork takes it to the end."""
    yield at_hand or guard
    refs = run.step(guard).inner_refs
    yield from run.loaded_records(refs)
    run.require_newest(refs)
    yield from run.loaded_records(refs)
    waiting = run.tasks_by_id(task_id for _, task_id in run.progress.agenda if task_id)
    yield from run.open_tasks()
    yield from waiting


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

    def is_shut_in(self, task: Task) -> bool:
        """Whether a guard around this record has ended, or has had its present list broken off."""
        return any(not guard.is_open or _is_broken_off(decode(guard.output)) for guard, _ in self.around(task))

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


def _is_broken_off(output: JsonObject) -> bool:
    return _ERROR_KEYS[output.get("phase", "try")] in output


def _phase_to_resume(guard: Task) -> Phase | None:
    """The list that is running, or the first whose failure stands, or the one that the run's end cut short."""
    output = decode(guard.output)
    if guard.is_open:
        return output.get("phase", "try")  # type: ignore[no-any-return]
    return [*_failed_phases(output), output.get("phase", "try")][0] if guard.status in UNSUCCESSFUL_TASK else None


def turned_back(guard: Task, phase: Phase | None = None) -> str:
    """The output of a guard that goes back to one of its lists: by default, the one that a retry resumes."""
    output, phase = read_stored(guard.output), phase or _phase_to_resume(guard) or "try"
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
        if was_abandoned and any(nesting.around(task)) and not nesting.is_behind(task):
            task.executed = nesting.is_shut_in(task)


def rebuild(run: Run, tasks: list[Task]) -> None:
    guards = run.progress.guards
    for task in tasks:
        if task.kind == "TRY_CATCH" and task.is_open and task.started_at:
            output = run.json(task.output)
            guards[_key(task)] = OpenGuard(task.id, output["phase"], is_broken_off=_is_broken_off(output))
    for task in tasks if guards else ():
        if task.status != "SKIPPED" and (state := guard_around(run, task)):
            state.is_entered = True
            state.unsettled += not task.executed
            if task.executed and task.status in UNSUCCESSFUL_TASK and not task.retried:
                state.failed_id = state.failed_id or task.id
