"""Masking what a run and its tree already hold, when a recovery or an upgrade makes the run mask more keys.

The run sends itself `SpreadMasks`, so that the recovery stays as it was planned, and a wide tree takes many decisions.
"""

from podium_engine.decider.messages.parents import waiting_tasks
from podium_engine.decider.secrets.mask_spreading import take_on_masks
from podium_engine.decider.state import RunState
from podium_engine.definitions.masked_copies import keys_of_copies
from podium_engine.definitions.steps import Plan
from podium_engine.model.commands import InheritMasks, SpreadMasks
from podium_engine.model.needs import HISTORY_ROWS_AT_ONCE, Missing, Need
from podium_engine.model.progress import Progress
from podium_engine.model.records import Execution


def may_mask_late(execution: Execution, progress: Progress) -> bool:
    return execution.generation > 0 or progress.was_masked_late


def spread_new_masks(run: RunState, plan_before: Plan) -> None:
    """Call this once, after all the commands of a decision."""
    if may_mask_late(run.execution, run.progress) and _masks_more(run.plan, plan_before):
        run.send(run.execution.id, SpreadMasks())


def inherit_masks(run: RunState, mailbox_message: InheritMasks) -> None:
    before = run.plan
    take_on_masks(run, mailbox_message.masked_fields)
    run.progress.was_masked_late |= _masks_more(run.plan, before)


def spread_masks(run: RunState, mailbox_message: SpreadMasks) -> None:
    """Pass the run's keys to its parents, and to every sub-workflow that it has or has had."""
    rows = run.fact(Need("past_children", (mailbox_message.first_row,)))
    relatives = {child_id for _, child_ids in rows for child_id in child_ids}
    if not mailbox_message.first_row:
        _mask_stored_copies(run)
        relatives.update(parent.run_id for parent in waiting_tasks(run))
        # A run that is older than the history has children that no event names.
        relatives.update(task.child_id for task in run.tasks.values() if task.child_id)
    for run_id in sorted(relatives):
        run.send(run_id, InheritMasks(run.plan.definition.masked_fields))
    if len(rows) == HISTORY_ROWS_AT_ONCE:
        run.send(run.execution.id, SpreadMasks(rows[-1][0] + 1))


def _masks_more(plan: Plan, before: Plan) -> bool:
    return not set(plan.definition.masked_fields).issubset(before.definition.masked_fields)


def _mask_stored_copies(run: RunState) -> None:
    """Of the FOR_EACH items that have ended, only each task's newest attempt is read."""
    wanted = (Need("newest_anywhere", (ref,)) for ref in run.plan.item_refs)
    if needs := [need for need in wanted if need not in run.loaded.met]:
        raise Missing(needs)
    run.all_tasks()
    payloads = [run.input, run.execution.output, run.execution.variables]
    payloads += (payload for task in run.tasks.values() for payload in (task.input, task.output))
    values = [run.json(payload) for payload in payloads if payload.is_loaded]
    take_on_masks(run, keys_of_copies(values, values, run.plan.definition.masked_fields))
