"""The steps that every recovery of a run shares: it becomes RUNNING, and its unsuccessful tasks run again."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from podium_engine.decider.attempts.late_results import expect_late_result
from podium_engine.decider.attempts.retries import next_attempt, resolve_again, with_task_id
from podium_engine.decider.control_flow.for_each import items
from podium_engine.decider.control_flow.nesting import Nesting, is_abandoned, standing_failures, turned_back
from podium_engine.decider.control_flow.try_scopes import error_without_record, item_error
from podium_engine.decider.events.emitting import emit_run_event, emit_task_event
from podium_engine.decider.idempotency import use_key_again
from podium_engine.decider.inputs import input_of
from podium_engine.decider.limits.permits import hold_again
from podium_engine.decider.operator import operator_for
from podium_engine.decider.records import append, refuse_bad_inputs, try_scope_around
from podium_engine.decider.recovery.discarding import cancel_replaced_child, discard, stop_work
from podium_engine.decider.recovery.fitting import Fit, Unmappable, displacement, fit_item
from podium_engine.decider.recovery.rebuilding import WAITING_TYPES, add_to_progress, rebuild_progress
from podium_engine.decider.recovery.redefining import (
    apply_fit,
    correct_child,
    corrected_attempt,
    first_attempts,
    replace_child,
)
from podium_engine.decider.state import RunState
from podium_engine.definitions.upgrades import Differences
from podium_engine.model.commands import ReviveChild
from podium_engine.model.costs import FROM_CACHE
from podium_engine.model.errors import Conflict
from podium_engine.model.events import Reopening
from podium_engine.model.loops import LoopItem, enclosing_paths, item_path, loop_and_index
from podium_engine.model.payload import EMPTY, Payload
from podium_engine.model.progress import TryScope
from podium_engine.model.records import Receipt, Task, discard_key
from podium_engine.views.corrections import with_hidden_values
from podium_engine.views.loop_output import without_iterations


class Children(NamedTuple):
    """How the children of unsuccessful SUB_WORKFLOW tasks are resumed."""

    # Whether to resume a child that was terminated on request. Only a recovery addressed to an ancestor does.
    revives_terminated: bool


def reopen_run(
    run: RunState,
    kind: Reopening,
    failures: list[Task],
    children: Children | None,
    *,
    in_place: Collection[str] = (),
    resolves: bool = False,
    fit: Fit | None = None,
) -> None:
    """Reopen the run and each of `failures`: by resuming its child, by a reset if `in_place`, or by a new attempt.

    With `fit`, the run has just moved to a corrected definition, and none of them is reset.
    """
    execution, had_ended = run.execution, not run.execution.is_open
    # `all_tasks` does not have the cause if it is in a FOR_EACH item.
    causes = run.tasks_by_id(filter(None, [execution.failed_task_id])) if run.progress.has_for_each else []
    for task in failures:
        if task.kind in WAITING_TYPES:
            reopen(run, task)
    _pass_on_to_items(run, children)
    execution.generation += 1
    if execution.is_held or had_ended:
        hold_again(run)
    if had_ended:
        use_key_again(run)
        execution.status, execution.reason, execution.failed_task_id = "RUNNING", None, None
        execution.retried_at, execution.ended_at, execution.output = run.now, 0, EMPTY
        run.progress.is_terminated_by_request = False
        emit_run_event(run, kind)
    _rewind(run, run.all_tasks())
    rebuild_progress(run)
    if fit:
        append(run, _corrected_attempts(run, failures, children, fit))
        causes = [task for task in causes if task.ref in run.plan.steps and task.ref not in fit.differences.changed]
    for task in () if fit else failures:
        if task.kind in WAITING_TYPES:
            continue
        if children and task.child_id:
            wait_again(
                run,
                task,
                ReviveChild(0, retry=True, revives_terminated=children.revives_terminated),
            )
        elif task.id in in_place:
            reset(run, task, resolves=resolves).retry_count += kind == "retried"
        else:
            cancel_replaced_child(run, task)
            append(run, [next_attempt(run, task, run.step(task))])
            task.retried = task.executed = True
    rebuild_progress(run)
    if had_ended:
        _refuse_to_end_again(run, [task for task in causes if _is_in_retried_item(run, task)])


def _corrected_attempts(
    run: RunState, failures: list[Task], children: Children | None, fit: Fit, *, may_refuse: bool = True
) -> list[Task]:
    """Resume the children on their corrected definitions, and draft the other tasks that run next."""
    drafts = []
    for task in failures:
        if task.kind in WAITING_TYPES or task.id not in run.tasks:
            continue
        if children and task.child_id:
            try:
                if correction := correct_child(run, task, fit):
                    revives = children.revives_terminated
                    wait_again(run, task, ReviveChild(0, retry=True, revives_terminated=revives, correction=correction))
                    continue
                if not (may_refuse or task.fragment or task.ref in fit.differences.changed):
                    raise Unmappable(run, f"its task {task.name!r} would now start another workflow")
            except Unmappable:
                if may_refuse:
                    raise
                # The child only reports its failure again.
                wait_again(run, task, ReviveChild(0, retry=False))
                continue
            replace_child(run, task)
        cancel_replaced_child(run, task)
        drafts.append(corrected_attempt(run, task, fit))
        task.retried = task.executed = True
    return drafts + first_attempts(run, fit)


def _pass_on_to_items(run: RunState, children: Children | None) -> None:
    """Tell each FOR_EACH that has just been reopened what to do with the sub-workflows of the items that it resumes."""
    for retry in run.progress.item_retries.values():
        if retry.resumes_children is None:
            retry.resumes_children = children is not None
            retry.revives_terminated = children is not None and children.revives_terminated


def _is_in_retried_item(run: RunState, task: Task) -> bool:
    loop_ids = (loop_and_index(path)[0] for path in enclosing_paths(task.item_path))
    return task.id in run.tasks and any(each in run.progress.item_retries for each in loop_ids)


def reopen_items_around(run: RunState, task: Task) -> None:
    """Open the FOR_EACH items that contain the task, so that a recovery includes their tasks."""
    open_paths = {scope.item_path for scope in run.progress.try_scopes.values()}
    for path in enclosing_paths(task.item_path):
        if path not in open_paths:
            loop_id, index = loop_and_index(path)
            if not (loop := run.task(loop_id)):
                raise Conflict(f"The task {task.name} is being discarded, with the FOR_EACH around it.")
            if any(displacement(run, each, Differences()) for each in run.tasks_of_items([path])):
                raise Conflict(
                    f"The task {task.name} is in an item of {loop.name} with tasks that the run's corrected definition "
                    f"lacks. Retry workflow {run.execution.id}, or rerun it from {loop.name}."
                )
            items.reopen(run, loop, items.rows(run, loop_id, index, index + 1)[0])


def resume_item(run: RunState, loop: Task, row: LoopItem, differences: Differences | None = None) -> TryScope:
    """Do for one failed or cancelled item what a retry does for a run. Its completed tasks are not repeated.

    The planner gives `differences`. An item that does not fit the corrected definition then refuses the recovery.
    """
    retry, scope = run.progress.item_retries[loop.id], items.reopen(run, loop, row)
    assert scope.item_path
    children = Children(retry.revives_terminated) if retry.resumes_children else None
    try:
        fit = _move_item(run, loop, row, differences)
    except Unmappable as error:
        if differences:
            raise
        scope.error, scope.is_interrupted = item_error(error_without_record(run.step(loop), str(error))), True
        scope.is_entered = True
        return scope
    failures = standing_failures(run.plan, run.tasks_of_items([scope.item_path]))
    for task in failures:
        if task.kind in WAITING_TYPES:
            reopen(run, task)
    _pass_on_to_items(run, children)
    _rewind(run, run.tasks_of_items([scope.item_path]))
    if fit:
        drafts = _corrected_attempts(run, failures, children, fit, may_refuse=differences is not None)
        add_to_progress(run, run.tasks_of_items([scope.item_path]))
        _append_to_item(run, scope.item_path, drafts)
        return scope
    replaced = []
    for task in failures:
        if task.kind in WAITING_TYPES:
            continue
        if children and task.child_id:
            wait_again(run, task, ReviveChild(0, retry=True, revives_terminated=children.revives_terminated))
        else:
            cancel_replaced_child(run, task)
            task.retried = task.executed = True
            replaced.append(task)
    add_to_progress(run, run.tasks_of_items([scope.item_path]))
    with run.in_item(scope.item_path):
        append(run, [next_attempt(run, task, run.step(task)) for task in replaced])
    return scope


def _move_item(run: RunState, loop: Task, row: LoopItem, differences: Differences | None) -> Fit | None:
    """Fit an item to the run's corrected definition, if it has not run since the run moved to that."""
    redefinition = run.progress.redefinition
    tasks = run.tasks_of_items([item_path(loop.item_path, loop.id, row.loop_index)])
    if not redefinition or any(task.seq > redefinition.last_seq for task in tasks):
        return None
    found = (differences or Differences())._replace(changed=frozenset(redefinition.changed))
    stale = {task.name for task in tasks if task.ref in found.changed}
    run.progress.corrected = [name for name in run.progress.corrected if name not in stale]
    apply_fit(run, fit := fit_item(run, loop, row.loop_index, found))
    return fit


def _append_to_item(run: RunState, path: str, drafts: list[Task]) -> None:
    """A draft may be the first task of its list. The list must then not be entered a second time."""
    with run.in_item(path):
        append(run, drafts)
    for task in drafts:
        if scope := try_scope_around(run, task):
            scope.is_entered = True
        if task.loop_id and ("enter", task.loop_id) in run.progress.agenda:
            run.progress.agenda.remove(("enter", task.loop_id))


def wait_again(run: RunState, task: Task, mailbox_message: ReviveChild) -> None:
    """Make a SUB_WORKFLOW task wait again for its existing child, and send the child this message."""
    reopen(run, task)
    send_to_child(run, task, mailbox_message)


def send_to_child(run: RunState, task: Task, mailbox_message: ReviveChild) -> None:
    assert task.child_id
    run.send(
        task.child_id,
        replace(mailbox_message, generation=task.generation, parent_id=run.execution.id, parent_task_id=task.id),
    )


def reopen(run: RunState, task: Task) -> None:
    """Make a finished JOIN, loop, TRY_CATCH or sub-workflow wait again. Its timeouts start over."""
    _clear_outcome(run, task)
    emit_task_event(run, task, "reopened")


def _clear_outcome(run: RunState, task: Task) -> None:
    if task.kind == "DO_WHILE":
        task.output = Payload.of(without_iterations(task))
    elif task.kind == "FOR_EACH":
        counts = {key: value for key, value in run.json(task.output).items() if key in items.COUNTS}
        task.output = Payload.of(counts)
        if task.passes and not task.is_open:
            items.plan_retry(run, task)
    elif task.kind == "TRY_CATCH":
        task.output = turned_back(task)
    else:
        task.output = Payload.of({"subWorkflowId": task.child_id} if task.child_id else {})
    task.status, task.reason, task.executed, task.retried = "IN_PROGRESS", None, False, False
    task.timed_out = False
    if task.own_state == FROM_CACHE:
        task.own_state = None
    task.generation += 1
    task.first_scheduled_at = task.scheduled_at = task.updated_at = run.now
    task.ended_at = task.due_at = 0
    # Closing a task sets `started_at` even if it never started. Clear that: starting a JOIN twice is harmless.
    if not task.passes and not task.child_id and task.kind != "TRY_CATCH":
        task.started_at = 0


def reset(run: RunState, task: Task, *, resolves: bool) -> Task:
    """Schedule a finished task again in its place. It keeps its input, unless `resolves` asks for a new one."""
    stop_work(run, task)
    expands = operator_for(task.kind).expands
    # The items of a FOR_EACH are stored under its id, and the old ones are deleted over several steps.
    keeps_id = expands or (task.kind in (*WAITING_TYPES, "SUB_WORKFLOW") and task.kind != "FOR_EACH")
    task.passes = 0
    if not keeps_id:
        task = _with_new_id(run, task)
    _clear_outcome(run, task)
    task.status, task.output, task.child_id, task.worker_id = "SCHEDULED", EMPTY, None, None
    task.started_at = task.poll_count = task.delay_seconds = task.callback_seconds = 0
    task.due_at = run.now
    emit_task_event(run, task, "reopened" if keeps_id else "scheduled")
    if task.name in run.progress.corrected:
        pass
    elif expands:
        task.input = EMPTY
    # An input may be empty because it could not be built.
    elif (resolves and task.kind not in ("JOIN", "EXCLUSIVE_JOIN")) or task.input.is_empty:
        old = input_of(run, task)
        resolve_again(run, task, run.step(task), {})
        # A forked child's stored parameters hold its secrets only as display text, so restore the references.
        if task.fragment:
            task.input = Payload.of(with_hidden_values(run.json(task.input), old))
    refuse_bad_inputs(run, [task])
    return task


def _with_new_id(run: RunState, old: Task) -> Task:
    """Give the attempt a new id. Otherwise a late result for the old attempt could end the new one."""
    task = replace(old, id=run.context.new_id())
    task.input = with_task_id(old, task.id)
    emit_task_event(run, old, "discarded")
    expect_late_result(run, old)
    run.put_in_place_of(old, task)
    run.changes.receipts.append(Receipt(discard_key(old.id), run.execution.id, run.now, answer=task.id))
    for follower in run.tasks.values() if old.continued else ():
        if follower.after_id == old.id:
            follower.after_id = task.id
    return task


def _rewind(run: RunState, tasks: list[Task]) -> None:
    """After a TRY_CATCH has reopened, discard the tasks of its later lists, and recover those that it abandoned."""
    nesting = Nesting(run.plan, tasks)
    discard(run, filter(nesting.is_ahead, tasks))
    interrupted = {scope.item_path for scope in run.progress.try_scopes.values() if scope.is_interrupted} - {None}
    for task in tasks:
        if is_abandoned(task) and task.item_path not in interrupted and not nesting.is_behind(task):
            task.executed = nesting.is_shut_in(task)


def _refuse_to_end_again(run: RunState, in_items: list[Task]) -> None:
    for task in [*run.all_tasks(), *in_items]:
        if task.kind == "TERMINATE" and task.status == "COMPLETED" and not task.executed:
            raise Conflict(
                f"Workflow {run.execution.id} was ended by its TERMINATE task {task.name}, which would end it again "
                "at once. Rerun it from a task that led to that one, or restart it."
            )
