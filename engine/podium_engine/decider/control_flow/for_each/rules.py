"""Starting and ending a FOR_EACH and its items."""

from itertools import islice

from podium_engine.decider.control_flow import try_scopes
from podium_engine.decider.control_flow.cancelling import abort_list
from podium_engine.decider.control_flow.for_each import items, output, spec
from podium_engine.decider.control_flow.loop_lists import LARGE_PAYLOAD_LENGTH, store_list
from podium_engine.decider.control_flow.loop_output import output_of
from podium_engine.decider.inputs import BadInput, CannotMap, input_of, set_input
from podium_engine.decider.operator import Operator, map_step
from podium_engine.decider.records import TaskPosition, append, finish, finish_gathering
from podium_engine.decider.recovery.reopening import resume_item
from podium_engine.decider.state import RunState
from podium_engine.definitions.steps import Step
from podium_engine.expressions import ExpressionTooLarge
from podium_engine.model.definitions import WorkflowTask
from podium_engine.model.large.pointers import LargeValue
from podium_engine.model.loops import LoopItem, item_path
from podium_engine.model.needs import Missing, Need
from podium_engine.model.payload import EMPTY, Json, JsonObject, Payload
from podium_engine.model.progress import TryScope
from podium_engine.model.records import Task
from podium_engine.model.statuses import TaskStatus
from podium_engine.model.wording import counted
from podium_engine.views.loop_output import is_partial

# How many items' tasks a retry loads in one round.
_ITEMS_LOADED_AHEAD = 50
_SWITCHES = ("SWITCH", "DECISION")


class ForEach(Operator):
    proceeds = True

    def map(self, run: RunState, step: Step, place: TaskPosition) -> list[Task]:
        if not step.children["loopOver"]:
            raise CannotMap(f"The FOR_EACH {step.ref} has no tasks in loopOver.")
        return super().map(run, step, place)

    def start(self, run: RunState, task: Task, step: Step) -> None:
        try:
            listed = self._take_list(run, step, task)
        except BadInput as error:
            finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=str(error))
            return
        task.status = "IN_PROGRESS"
        task.output = Payload.of(dict.fromkeys(items.COUNTS, 0) | {"itemCount": len(listed)})
        run.progress.has_for_each = True
        run.progress.try_scopes[try_scopes.key_of(task)] = items.own_scope(task)
        store_list(run, task.id, listed)
        # A recovery takes a FOR_EACH with no started item to have no stored list, so open one in this action.
        if listed:
            items.start(run, task)
        run.progress.agenda.insert(0, ("proceed", task.id))

    def _take_list(self, run: RunState, step: Step, task: Task) -> list[Json] | LargeValue:
        """Check the input, and take a large list out of it: the task's row is loaded for every item."""
        values = input_of(run, task)
        if task.generation and task.name not in run.progress.corrected:
            values = self.input(run, step, task)
            set_input(run, task, values)
        if problems := [f"The input {key} {problem}." for key, problem in spec.input_problems(values)]:
            raise BadInput(" ".join(problems))
        if isinstance(values["items"], list) and values["items"] and len(task.input.text) > LARGE_PAYLOAD_LENGTH:
            task.input = Payload.of(values | {"items": output.placeholder(task)})
        listed: list[Json] | LargeValue = values["items"]
        return listed

    def proceed(self, run: RunState, task: Task, step: Step) -> None:
        """Record the items that have ended, and schedule the tasks of at most one more."""
        is_interrupted = run.progress.try_scopes[try_scopes.key_of(task)].is_interrupted
        for scope in items.open_items(run, task):
            if is_interrupted and not scope.is_interrupted:
                _cancel_item(run, task, scope)
            if not scope.pending and (scope.is_entered or scope.is_interrupted):
                _end_item(run, task, scope)
        scopes = items.open_items(run, task)
        if not is_interrupted and (scope_to_enter := _next_item(run, task, scopes)):
            if not scope_to_enter.is_entered:
                _enter(run, task, step, scope_to_enter)
            run.progress.agenda.append(("proceed", task.id))
        elif not scopes:
            _finish(run, task)

    def absorbs_timeout(self, run: RunState, task: Task, reason: str) -> bool:
        if state := run.progress.try_scopes.get(try_scopes.key_of(task)):
            abort_list(run, state, try_scopes.own_error(task, "TIMED_OUT", reason))
        return state is not None


def _next_item(run: RunState, loop: Task, scopes: list[TryScope]) -> TryScope | None:
    """Return an open item that waits for a script to begin, or else open the next one if the limits allow it."""
    if waiting := next((scope for scope in scopes if not (scope.is_entered or scope.is_interrupted)), None):
        return waiting
    if len(scopes) >= (spec.max_concurrency(run.json(loop.input)) or 1) or _has_too_many_failures(run, loop):
        return None
    if row := _next_to_resume(run, loop):
        return resume_item(run, loop, row)
    return items.start(run, loop) if loop.passes < run.json(loop.output)["itemCount"] else None


def _next_to_resume(run: RunState, loop: Task) -> LoopItem | None:
    if not (retry := run.progress.item_retries.get(loop.id)):
        return None
    unfinished = items.unfinished(run, loop, retry.next_index)
    rows = (row for row in unfinished if items.is_to_resume(run, loop, row))
    if not (row := next(rows, None)):
        del run.progress.item_retries[loop.id]
        return None
    try:
        run.require_items([item_path(loop.item_path, loop.id, row.loop_index)])
    except Missing as missing:
        coming_up = (item_path(loop.item_path, loop.id, each.loop_index) for each in islice(rows, _ITEMS_LOADED_AHEAD))
        raise Missing([*missing.needs, *(Need("in_item", (path,)) for path in coming_up)]) from None
    retry.next_index = row.loop_index + 1
    return row


def _tolerated(run: RunState, loop: Task) -> int:
    return spec.tolerated_failures(run.json(loop.input), run.json(loop.output)["itemCount"]) or 0


def _has_too_many_failures(run: RunState, loop: Task) -> bool:
    retry = run.progress.item_retries.get(loop.id)
    failed: int = run.json(loop.output)["failedCount"] - (retry.failed if retry else 0)
    return failed > 0 and failed > _tolerated(run, loop)


def _enter(run: RunState, loop: Task, step: Step, scope: TryScope) -> None:
    index, first = items.index_of(scope), step.children["loopOver"]
    place = TaskPosition(loop.id, loop.id, index + 1, items.suffix_of(loop, index), loop.fragment, scope.item_path)
    with run.in_item(scope.item_path):
        try:
            append(run, map_step(run, first, place))
        except (CannotMap, ExpressionTooLarge) as error:
            culprit = (error.step if isinstance(error, CannotMap) else None) or first or step
            scope.error = try_scopes.item_error(try_scopes.error_without_record(culprit, str(error)))
            scope.is_interrupted = True
    scope.is_entered = True


def _cancel_item(run: RunState, loop: Task, scope: TryScope) -> None:
    why = run.json(loop.output)["error"]["reason"]
    scope.is_cancelled = scope.is_interrupted = True
    if scope.pending:
        with run.in_item(scope.item_path):
            abort_list(run, scope, try_scopes.own_error(loop, "CANCELED", why), why=why)


def _end_item(run: RunState, loop: Task, scope: TryScope) -> None:
    index = items.index_of(scope)
    if scope.is_cancelled:
        items.end(run, loop, index, "CANCELED")
    elif error := scope.error or try_scopes.permissive_error(run, scope):
        failure = items.position(run, loop.id, index) | try_scopes.item_error(error)
        items.end(run, loop, index, "FAILED", Payload.of(failure))
    else:
        last = _task_with_result(run, loop, scope)
        if last and is_partial(last):
            items.end(run, loop, index, "COMPLETED", Payload.of(output_of(run, last)))
        else:
            items.end(run, loop, index, "COMPLETED", last.output if last else EMPTY)


def _task_with_result(run: RunState, loop: Task, scope: TryScope) -> Task | None:
    """Return the task at the end of the item's body. A branch that no JOIN waits for, or a retry, may end later."""
    body = run.step(loop).task.loop_over
    ended_last = run.task(scope.last_id) if scope.last_id else None
    # The usual case, which loads no other task.
    if ended_last and ended_last.ref == body[-1].task_reference_name and ended_last.kind not in _SWITCHES:
        return ended_last
    with run.in_item(scope.item_path):
        return _final_task(run, body)


def _final_task(run: RunState, tasks: list[WorkflowTask]) -> Task | None:
    """Return the last of these tasks that ran. For a SWITCH, that is the last one of the case that it took."""
    for each in reversed(tasks):
        if (task := run.newest(each.task_reference_name)) and task.status != "SKIPPED":
            cases = [case for _, case in each.task_lists()] if task.kind in _SWITCHES else []
            run.require_newest(case[-1].task_reference_name for case in cases if case)
            return next(filter(None, (_final_task(run, case) for case in cases)), task)
    return None


def _finish(run: RunState, loop: Task) -> None:
    counts = run.json(loop.output)
    status: TaskStatus = "COMPLETED"
    reason = None
    if error := counts.get("error"):
        status, reason = error["status"], error["reason"]
    elif _has_too_many_failures(run, loop):
        status, reason = "FAILED", _why_failed(run, loop, counts)
    else:
        run.progress.tolerated.pop(loop.id, None)
    finish_gathering(run, loop, status, counts | output.gathered(run, loop), reason)
    try_scopes.finish_if_cancelled(run, loop)


def _why_failed(run: RunState, loop: Task, counts: JsonObject) -> str:
    first = run.json(next(row for row in items.unfinished(run, loop, 0) if row.status == "FAILED").outcome)
    # The reason may quote a masked value of this task, and a status listener masks only those of loaded tasks.
    run.tasks_by_id(filter(None, [first["taskId"]]))
    return (
        f"{counts['failedCount']} of {counted(counts['itemCount'], 'item')} failed, and toleratedFailures allows "
        f"{_tolerated(run, loop)}. The first has the index {first['loopIndex']}, and its task "
        f"{first['taskReferenceName']} ended as {first['status']}: {first['reason'] or 'no reason was given'}"
    )
