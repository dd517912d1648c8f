"""The letters between a parent and its sub-workflows.

Letters from one run arrive in order, but may cross with those going the other way. A child's result therefore
names the generation of the parent's task that it answers, and is dropped if that task has since been reopened.
"""

from podium_engine.decider.attempts import reopen, reset
from podium_engine.decider.ending import end, report_to_parent
from podium_engine.decider.mask_spreading import take_on_masks
from podium_engine.decider.operators.try_catch import Nesting
from podium_engine.decider.records import finish
from podium_engine.decider.recovery import retry_failures
from podium_engine.decider.reopening import WAITING_TYPES, final_failures, reopen_run
from podium_engine.decider.run import Run
from podium_engine.model.commands import CancelChild, ChildEnded, ChildReopened, ReviveChild
from podium_engine.model.records import Task
from podium_engine.model.statuses import TASK_STATUS_AFTER


def child_ended(run: Run, letter: ChildEnded) -> None:
    task = run.task(letter.task_id)
    if task and task.is_open and (task.child_id, task.generation) == (letter.child_id, letter.generation):
        take_on_masks(run, letter.masked_fields)
        output = run.json(task.output) | run.json(letter.output)
        finish(run, task, TASK_STATUS_AFTER[letter.status], output=output, reason=letter.reason)


def cancel_child(run: Run, letter: CancelChild) -> None:
    if run.execution.is_open:
        end(run, "TERMINATED", letter.reason, on_request=True)


def child_reopened(run: Run, letter: ChildReopened) -> None:
    task = run.task(letter.task_id)
    if not task or task.child_id != letter.child_id or task.is_open or task.retried or run.step(task).task.optional:
        return
    if run.step(task).inside and not _can_go_back_to(run, task):
        return
    _wait_again(run, task, letter.child_id, retry=False)
    if not run.execution.is_open:
        run.execution.failures = "[]"
        for other in final_failures(run):
            if other.child_id:
                _wait_again(run, other, other.child_id, retry=True)
            elif other.kind in WAITING_TYPES:
                reopen(run, other)
            elif other.status == "CANCELED":
                reset(run, other)
                other.retry_count += 1
    reopen_run(run, "RETRIED")


def _can_go_back_to(run: Run, task: Task) -> bool:
    """For a task in a TRY_CATCH. Only a run that has ended reopens a guard."""
    nesting = Nesting(run.plan, run.all_tasks())
    return not (nesting.is_behind(task) or (run.execution.is_open and nesting.is_shut_in(task)))


def _wait_again(run: Run, task: Task, child_id: str, *, retry: bool) -> None:
    reopen(run, task)
    run.send(child_id, ReviveChild(task.generation, retry, run.execution.id, task.id))


def revive_child(run: Run, letter: ReviveChild) -> None:
    execution = run.execution
    execution.parent_generation = letter.generation
    if execution.is_open:
        return
    if execution.status == "COMPLETED" or not letter.retry:
        report_to_parent(run)
    else:
        retry_failures(run, tell_parent=False)
