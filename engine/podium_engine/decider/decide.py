"""The decider's entry point: apply commands to one run, and return what must be written."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from podium_engine.decider import controls, scripts, timers
from podium_engine.decider.attempts import results
from podium_engine.decider.attempts.answering import answer_task
from podium_engine.decider.bulk import once_per_job
from podium_engine.decider.context import DecisionContext
from podium_engine.decider.deadlines import queue_row
from podium_engine.decider.events.emitting import emit_if_started, emit_run_event
from podium_engine.decider.events.history import VAGUE_COMMANDS, cause_of, keeping_payloads, take_into_history
from podium_engine.decider.events.listeners import notifications
from podium_engine.decider.flow import advance
from podium_engine.decider.idempotency import use_key
from podium_engine.decider.indexing import index_run
from podium_engine.decider.limits.callers import admit_command
from podium_engine.decider.limits.pauses import child_was_held, note_ended_tasks, paused_times_in
from podium_engine.decider.limits.permits import review_permit, update_permit
from podium_engine.decider.limits.task_limits import queue_to_wake
from podium_engine.decider.messages import inbox, replies, sub_workflows
from podium_engine.decider.messages.answers import end_task, signal, update_by_ref
from podium_engine.decider.messages.resends import once, once_per_key
from podium_engine.decider.operator import job_done, operator_for
from podium_engine.decider.recovery import upgrade
from podium_engine.decider.recovery.operations import recover
from podium_engine.decider.secrets import late_masks
from podium_engine.decider.secrets.mask_spreading import take_on_masks_of_sender
from podium_engine.decider.slices.closing import cancel_more
from podium_engine.decider.starting import give_token_budget
from podium_engine.decider.state import RunState
from podium_engine.definitions.registry import spec_of
from podium_engine.definitions.steps import Plan
from podium_engine.model import commands as c
from podium_engine.model.changes import Changes
from podium_engine.model.errors import PodiumError
from podium_engine.model.events import RecordBeforeHistory
from podium_engine.model.needs import Contended, Loaded, Missing
from podium_engine.model.payload import NOT_LOADED, to_text
from podium_engine.model.records import EXECUTION_STEP_FIELDS, TASK_STEP_FIELDS, Execution, Outcome, Task
from podium_engine.model.statuses import DECIDED_TASK, OPEN_TASK

_rest_of_execution = attrgetter(*set(Execution.__struct_fields__) - {*EXECUTION_STEP_FIELDS, "output"})
_rest_of_task = attrgetter(*set(Task.__struct_fields__) - {*TASK_STEP_FIELDS, "output"})


class Decision(NamedTuple):
    changes: Changes
    # For each command, its result or the exception that it raised. A command that raised has changed nothing.
    answers: list[Any]
    # The internal errors for which the run was quarantined.
    faults: list[Exception]


def decide(
    loaded: Loaded,
    plan: Plan,
    mailbox_messages: Sequence[c.MailboxMessage],
    commands: Sequence[c.Command],
    context: DecisionContext,
) -> Decision:
    """Apply the mailbox messages and then the commands, each seeing the effect of those before it.

    When one raises, the decision is made again without it. No caller can be told of an error in a mailbox message, or
    in the actions that follow a command. The run is then quarantined: paused with the error as its reason, so that
    nothing is lost and it can still be resumed or terminated.
    """
    everything = [*mailbox_messages, *commands]
    refused: dict[int, Exception] = {}
    faults: dict[int, Exception] = {}
    last_terminate, begins_abandoned = 0, False
    if len(everything) > 1:
        last_terminate = max((index for index, each in enumerate(everything) if type(each) is c.Terminate), default=0)
        # Half of a growing tree's runs have not begun when it is terminated. Their tasks would only be cancelled.
        first, second = everything[:2]
        begins_abandoned = type(first) is c.Begin and isinstance(second, c.CancelChild) and second.is_abandoned
    while True:
        run, answers = RunState(loaded, plan, context), []
        cancel_more(run, everything)
        try:
            for index, command in enumerate(everything):
                is_applied, run.cause, run.actor = False, type(command).__name__, command.actor
                if type(command) in VAGUE_COMMANDS:
                    run.cause = cause_of(command, is_from_mailbox=index < len(mailbox_messages))
                if command.limits and index not in refused:
                    admit_command(run, command, command.limits)
                agenda_length = len(run.progress.agenda)
                answers.append(refused[index] if index in refused else _HANDLERS[type(command)](run, command))
                is_applied = True
                if len(run.progress.agenda) > agenda_length:
                    scripts.stop_waiting(run)
                if index in faults:
                    controls.quarantine(run, faults[index])
                elif index == 0 and begins_abandoned:
                    continue
                elif index not in refused:
                    # A terminate must not wait for a suspended decision, whose next action may be too slow to commit.
                    if index >= last_terminate or type(command) is not c.Wake or last_terminate in refused:
                        advance(run)
                elif isinstance(command, c.ReviveChild):
                    sub_workflows.refuse_revival(run, command)
        except (Missing, Contended):
            raise
        except Exception as error:
            if (is_applied and index in faults) or (loaded.is_new and not is_applied):
                raise
            if not is_applied:
                refused[index] = error
            is_refusal = isinstance(command, c.ReviveChild) and isinstance(error, PodiumError)
            if is_applied or (index < len(mailbox_messages) and not is_refusal):
                faults[index] = error
        else:
            if run.plan is not plan:
                late_masks.spread_new_masks(run, plan)
                if run.plan.definition.token_budget != plan.definition.token_budget:
                    give_token_budget(run, run.execution.id, run.plan)
            index_run(run, plan)
            changes = _changes(run)
            # Otherwise the values of every run in the batch would stay in memory until the commit.
            loaded.forget_values()
            return Decision(changes, answers[len(mailbox_messages) :], list(faults.values()))


def _start(run: RunState, command: c.Start) -> str:
    use_key(run, run.execution, command.request)
    give_token_budget(run, run.execution.id, run.plan, command.request)
    run.execution.event = command.event
    if command.actor or command.event:
        run.execution.starters = to_text([command.actor] if command.actor else [])
    take_on_masks_of_sender(run, command)
    if command.once_key:
        run.add_receipt(command.once_key)
    if command.origin:
        run.record(command.origin, "APPLIED", f"Started {run.execution.name}.")
    emit_run_event(run, "started")
    return run.execution.id


def _begin(run: RunState, _: c.Begin) -> None:
    emit_run_event(run, "started")
    controls.terminate_if_root_is_stopped(run)


def _by_message(run: RunState, asked: c.ByMessage) -> Outcome:
    if run.has_receipt(asked.origin.key):
        return run.record(asked.origin, "DUPLICATE", replies.REDELIVERED)
    run.add_receipt(asked.origin.key)
    take_on_masks_of_sender(run, asked)
    _HANDLERS[type(asked.command)](run, asked.command)
    return run.record(asked.origin, "APPLIED", "")


def _reply(run: RunState, reply: c.Reply) -> Outcome:
    take_on_masks_of_sender(run, reply)
    return replies.receive(run, reply)


def _job_done(run: RunState, command: c.JobDone) -> None:
    job_done(run, command)
    if task := run.task(command.task_id):
        emit_if_started(run, task)


def _admitted(run: RunState, command: c.Admitted) -> None:
    if run.execution.is_open:
        run.progress.agenda.append(("start", command.task_id))


def _permit_granted(run: RunState, mailbox_message: c.PermitGranted) -> None:
    if run.execution.is_held and run.execution.generation == mailbox_message.generation:
        run.execution.is_held = False
        run.reviewed.update(task.id for task in run.open_tasks())


_HANDLERS: dict[type[c.Command], Callable[[RunState, Any], Any]] = {
    c.Start: _start,
    c.Begin: _begin,
    c.ByMessage: _by_message,
    c.UpdateVariables: controls.update_variables,
    c.Wake: timers.wake,
    c.UpdateTask: results.update_task,
    c.UpdateByRef: update_by_ref,
    c.AnswerTask: answer_task,
    c.Signal: once(signal),
    c.EndTask: once(end_task),
    c.UpdateState: once(controls.update_state),
    c.Upgrade: keeping_payloads(upgrade.upgrade),
    c.Release: results.release,
    c.JobDone: _job_done,
    c.ResetCallbacks: results.reset_callbacks,
    c.Requeue: results.requeue,
    c.Purge: results.purge,
    c.ScriptsDone: scripts.scripts_done,
    c.Admitted: _admitted,
    c.PermitGranted: _permit_granted,
    c.ReviewPermit: review_permit,
    c.Reply: _reply,
    c.PushMessage: once(inbox.push),
    c.Pause: once_per_job(once_per_key(controls.pause)),
    c.Resume: once_per_job(once_per_key(controls.resume)),
    c.Terminate: once_per_job(once_per_key(controls.terminate)),
    c.TerminateWithRoot: controls.terminate_with_root,
    c.Skip: controls.skip,
    c.Recover: once_per_job(keeping_payloads(recover)),
    c.ChildCleansUp: sub_workflows.child_cleans_up,
    c.ChildEnded: sub_workflows.child_ended,
    c.ChildWasHeld: child_was_held,
    c.ChildReopened: keeping_payloads(sub_workflows.child_reopened),
    c.SpreadMasks: late_masks.spread_masks,
    c.InheritMasks: late_masks.inherit_masks,
    c.CancelChild: sub_workflows.cancel_child,
    c.ReviveChild: keeping_payloads(sub_workflows.revive_child),
}


def _changes(run: RunState) -> Changes:
    """Find the rows to write by comparing the run with what was loaded, so that no rule has to remember to save."""
    changes, execution, before = run.changes, run.execution, run.loaded
    update_permit(run)
    # Notifications show and mask the payloads, so they come before `_task_changes` drops the unchanged ones.
    if run.changed_items:
        changes.loop_items += run.changed_items.values()
    changes.outgoing[:0] = notifications(run)
    if run.context.pauses.last_end > execution.created_at:
        tasks = run.with_forgotten()
        were_open = (tasks.get(task.id) for task in before.tasks.values() if task.is_open)
        note_ended_tasks(run, (task for task in were_open if task and not task.is_open))
    for task in run.tasks.values():
        _task_changes(run, task, before.tasks.get(task.id))
    for task in changes.forgotten_tasks:
        if (stored := before.tasks.get(task.id)) and (queue := queue_to_wake(run, task, stored)):
            changes.ready_queues.append(queue)
    for task in before.tasks.values():
        if task.id not in run.tasks:
            changes.deleted_task_ids.append(task.id)
            changes.closed_task_ids += [task.id] if task.is_open else []
            changes.unlabelled_task_ids += [task.id] if task.is_open and task.own_state else []
            changes.deleted_decided_ids += [task.id] if _is_decided(task) else []
            if not task.is_in_history:
                changes.records_before_history.append(RecordBeforeHistory.of_task(task))

    execution.progress = to_text(run.progress)
    deadlines = timers.run_deadline(run), run.progress.reply_expires_at, scripts.wait_deadline(run)
    execution.wake_at = min(filter(None, deadlines), default=None)
    if before.is_new:
        changes.snapshots.append((run.plan.hash, run.plan.text))
        changes.executions.append(execution)
    elif execution != before.execution:
        execution.updated_at = run.now
        if not execution.is_in_history:
            take_into_history(run)
        if _rest_of_execution(execution) == _rest_of_execution(before.execution):
            changes.stepped_ids.append(execution.id)
        _leave_out_unchanged(execution, before.execution)
        if execution.variables.column == before.execution.variables.column:
            execution.variables = NOT_LOADED
        changes.executions.append(execution)
    return changes


def _task_changes(run: RunState, task: Task, before: Task | None) -> None:
    changes, changed, is_open = run.changes, task != before, task.status in OPEN_TASK
    if is_open and (changed or task.id in run.reviewed):
        paused, held = run.execution.status == "PAUSED", run.execution.is_held
        row = queue_row(
            task,
            run.step(task),
            priority=run.execution.priority,
            paused=paused,
            held=held,
            now=run.now,
            paused_times=paused_times_in(run, task),
        )
        changes.open_tasks.append(row)
        if row.queue and row.ready_at is not None:
            changes.ready_queues.append(row.queue)
        if task.own_state:
            changes.task_labels += ((label, task.id) for label in operator_for(task.kind).labels(run, task))
    elif before and not is_open and before.is_open:
        changes.closed_task_ids.append(task.id)
        if before.own_state:
            changes.unlabelled_task_ids.append(task.id)
    if before and changed and (queue := queue_to_wake(run, task, before)):
        changes.ready_queues.append(queue)
    if changed:
        task.is_in_history = True
        if before:
            if _rest_of_task(task) == _rest_of_task(before):
                changes.stepped_ids.append(task.id)
            _leave_out_unchanged(task, before)
            if not before.is_in_history:
                changes.records_before_history.append(RecordBeforeHistory.of_task(before))
        changes.tasks.append(task)
        if not is_open and _is_decided(task):
            changes.decided_tasks.append((task.id, task.execution_id, task.ended_at))


def _is_decided(task: Task) -> bool:
    return spec_of(task.kind).takes_answers and task.status in DECIDED_TASK


def _leave_out_unchanged(row: Execution | Task, before: Execution | Task) -> None:
    if row.input.column == before.input.column:
        row.input = NOT_LOADED
    if row.output.column == before.output.column:
        row.output = NOT_LOADED
