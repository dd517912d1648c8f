"""Limits on running workflows. A limited run is held from its start or reopening until a letter grants it a slot."""

from podium_engine.decider.run import Run
from podium_engine.expressions import DocumentScope, ExpressionTooLarge, compile_template, java_text
from podium_engine.model.changes import Changes
from podium_engine.model.errors import Invalid
from podium_engine.model.payload import decode
from podium_engine.model.records import Execution, Slot, receipt_key
from podium_engine.model.secret_text import shown
from podium_engine.model.wire import name_problem
from podium_engine.plan.run_limits import run_limit
from podium_engine.plan.steps import Plan


def hold(execution: Execution, plan: Plan, input_text: str) -> None:
    """Work out the run's key. One that comes to nothing is the empty key, which such runs share."""
    limit = run_limit(plan.definition)
    execution.rate_limit_key, execution.is_held = None, limit is not None
    if not limit:
        return
    workflow = {
        "input": decode(shown(input_text)),
        "variables": decode(shown(execution.variables)),
        "correlationId": execution.correlation_id,
        "workflowType": execution.name,
        "version": execution.version,
    }
    try:
        [value] = compile_template([limit.rate_limit_key]).resolve(DocumentScope({"workflow": workflow}))
        execution.rate_limit_key = "" if value is None else java_text(value)
    except ExpressionTooLarge as error:
        raise Invalid.at("rateLimitConfig.rateLimitKey", f"is too large for this input: {error}") from None
    if problem := name_problem(execution.rate_limit_key):
        raise Invalid.at("rateLimitConfig.rateLimitKey", f"for this input, {problem}")


def hold_again(run: Run) -> None:
    """For a run that is reopened, or that changes while it is held. Its generation must have been raised."""
    hold(run.execution, run.plan, run.input_text if run.plan.definition.rate_limit_config else "{}")


def ask_for_slot(execution: Execution, plan: Plan, now: int, changes: Changes) -> None:
    if execution.is_held and (limit := run_limit(plan.definition)):
        key = _slot_key(execution)
        changes.slots.append(Slot(execution.id, key, False, now, limit.concurrent_exec_limit, execution.generation))
        changes.slot_keys.append(key)


def settle_slot(run: Run) -> None:
    """Bring the run's row in line with what a decision has made of the run."""
    execution, before, is_new = run.execution, run.loaded.execution, run.loaded.is_new
    execution.is_held &= execution.is_open
    if before.is_held and not execution.is_held:
        _start_clocks(run)
    asks = execution.is_held and (is_new or execution.generation != before.generation)
    if asks:
        ask_for_slot(execution, run.plan, run.now, run.changes)
    had_one = not is_new and before.is_open and before.rate_limit_key is not None
    if had_one and (asks or not execution.is_open or execution.rate_limit_key is None):
        run.changes.slot_keys.append(_slot_key(before))
        if not asks:
            run.changes.freed_slot_ids.append(execution.id)


def _start_clocks(run: Run) -> None:
    """Nothing could work on the tasks that a reopening gave a held run, so their timeouts count from now."""
    for task in run.tasks.values():
        if task.is_open:
            task.first_scheduled_at = task.scheduled_at = task.updated_at = run.now
            task.due_at = task.due_at and max(task.due_at, run.now)


def _slot_key(execution: Execution) -> str:
    return receipt_key("slots", execution.name, execution.rate_limit_key or "")
