"""Limits on open runs. A limited run is held from its start or reopening until it receives `PermitGranted`."""

from podium_engine.decider.state import RunState
from podium_engine.definitions.limits.live_limits import live_run_limit
from podium_engine.definitions.limits.run_limits import RunLimit
from podium_engine.expressions import DocumentScope, ExpressionTooLarge, compile_template, java_text
from podium_engine.expressions.secrets.references import as_shown
from podium_engine.model.changes import Changes
from podium_engine.model.commands import ReviewPermit
from podium_engine.model.errors import Invalid
from podium_engine.model.large.reading import inlined
from podium_engine.model.payload import EMPTY, Payload, decode
from podium_engine.model.records import Execution, Permit, receipt_key
from podium_engine.model.secret_text import read_literally
from podium_engine.model.wire import name_problem


def hold(execution: Execution, limit: RunLimit | None, given: Payload) -> None:
    """Compute the run's rate limit key, and hold the run. Runs whose key resolves to null share the empty key."""
    execution.rate_limit_key, execution.is_held = None, limit is not None
    if not limit:
        return
    workflow = {
        "input": read_literally(given.shown),
        "variables": decode(execution.variables.shown),
        "correlationId": execution.correlation_id,
        "workflowType": execution.name,
        "version": execution.version,
    }
    try:
        template, scope = compile_template([limit.rate_limit_key]), DocumentScope({"workflow": workflow})
        [value] = inlined(template.resolve(scope, open_large=as_shown if given.holds_large_values else None))
        execution.rate_limit_key = "" if value is None else java_text(value)
    except ExpressionTooLarge as error:
        raise Invalid.at("rateLimitConfig.rateLimitKey", f"is too large for this input: {error}") from None
    if problem := name_problem(execution.rate_limit_key):
        raise Invalid.at("rateLimitConfig.rateLimitKey", f"for this input, {problem}")


def hold_again(run: RunState) -> None:
    """Hold a run that is reopened, or that changes while it is held. The caller must increment its generation."""
    limit = live_run_limit(run.context.catalog, run.plan)
    hold(run.execution, limit, run.input if limit else EMPTY)


def review_permit(run: RunState, command: ReviewPermit) -> None:
    """Apply a changed limit. A run that has a permit keeps it, and a held run keeps its place in the queue."""
    execution, old = run.execution, command.permit
    if not execution.is_open:
        return
    limit, was_held = live_run_limit(run.context.catalog, run.plan), execution.is_held
    try:
        hold(execution, limit, run.input if limit else EMPTY)
    except Invalid:
        execution.rate_limit_key = ""
    execution.is_held &= was_held
    if not limit:
        run.reviewed.update(task.id for task in (run.open_tasks() if was_held else ()))
    elif not old or (old.key, old.allowed) != (_permit_key(execution), limit.concurrent_exec_limit):
        # A grant under the old limit may be in the mailbox. A new generation makes the run ignore it.
        execution.generation += was_held
        run.changes.permits.append(_permit(execution, limit, old.asked_at if old else run.now))
        if not command.is_last_in_queue:
            run.changes.left_permit_keys.append(_permit_key(run.loaded.execution))
    elif command.is_last_in_queue:
        run.changes.permit_keys.append(old.key)


def ask_for_permit(execution: Execution, limit: RunLimit | None, now: int, changes: Changes) -> None:
    """Write the run's row under the limit. For a run that is not held, the permit is granted at once."""
    if limit:
        changes.permits.append(permit := _permit(execution, limit, now))
        changes.permit_keys.append(permit.key)


def update_permit(run: RunState) -> None:
    """Request, move or free the run's permit, to match the run's state after the decision."""
    execution, before, is_new = run.execution, run.loaded.execution, run.loaded.is_new
    is_limited = execution.is_held or execution.rate_limit_key is not None
    if not (is_limited or before.is_held or before.rate_limit_key is not None or run.changes.permits):
        return
    execution.is_held &= execution.is_open
    if before.is_held and not execution.is_held:
        _start_clocks(run)
    changes, reviewed = run.changes, None
    if changes.permits:
        reviewed = next((permit for permit in changes.permits if permit.execution_id == execution.id), None)
        changes.permits = [permit for permit in changes.permits if permit.execution_id != execution.id]
    needs_one = execution.is_open and execution.rate_limit_key is not None
    asks = needs_one and (reviewed or (execution.is_held and (is_new or execution.generation != before.generation)))
    if asks:
        limit = live_run_limit(run.context.catalog, run.plan)
        ask_for_permit(execution, limit, reviewed.asked_at if reviewed else run.now, changes)
    had_one = not is_new and before.is_open and before.rate_limit_key is not None
    if had_one and (asks or not needs_one):
        if not (asks and changes.left_permit_keys):
            changes.permit_keys.append(_permit_key(before))
        if not asks:
            changes.freed_permit_ids.append(execution.id)


def _permit(execution: Execution, limit: RunLimit, asked_at: int) -> Permit:
    key, is_granted = _permit_key(execution), not execution.is_held
    return Permit(execution.id, key, is_granted, asked_at, limit.concurrent_exec_limit, execution.generation)


def _start_clocks(run: RunState) -> None:
    """Restart the timeouts of a run that has got its permit. No worker could take its tasks while it was held."""
    for task in run.tasks.values():
        if task.is_open:
            task.first_scheduled_at = task.scheduled_at = task.updated_at = run.now
            task.due_at = task.due_at and max(task.due_at, run.now)


def _permit_key(execution: Execution) -> str:
    return receipt_key("slots", execution.name, execution.rate_limit_key or "")
