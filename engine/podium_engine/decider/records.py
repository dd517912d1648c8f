"""The life cycle of a task attempt: drafted, appended to the run, finished, and its outcome processed.

Each step also updates the counts of pending tasks in the run's progress.
"""

import msgspec

from podium_engine.decider.caching import answer_from_cache, cache_output
from podium_engine.decider.control_flow.for_each import items
from podium_engine.decider.control_flow.loop_lists import LARGE_PAYLOAD_LENGTH, forget_loop
from podium_engine.decider.events.emitting import emit_added, emit_outcome
from podium_engine.decider.schema_checks import task_input_problems, task_output_problem
from podium_engine.decider.scripts import withdraw_script
from podium_engine.decider.secrets.mask_spreading import mask_copies_in_inputs, mask_copies_in_output
from podium_engine.decider.secrets.redaction import redactor_for
from podium_engine.decider.slices import parts
from podium_engine.decider.state import RunState
from podium_engine.definitions.registry import spec_of
from podium_engine.definitions.steps import Step, plan_of
from podium_engine.model.definitions import try_scope_key
from podium_engine.model.loops import enclosing_paths
from podium_engine.model.needs import Need
from podium_engine.model.payload import JsonObject, Payload, decode, size_problem, storable, to_text
from podium_engine.model.progress import TryScope
from podium_engine.model.records import Task
from podium_engine.model.statuses import UNSUCCESSFUL_TASK, TaskStatus

# The output limit for a JOIN or a loop. It gathers many outputs, each already within the limit for one task.
MAX_GATHERED_OUTPUT = 50_000_000


class TaskPosition(msgspec.Struct, frozen=True):
    """Where in the run a new task goes."""

    after_id: str | None = None
    loop_id: str | None = None
    iteration: int = 0
    suffix: str = ""
    fragment: str | None = None
    item_path: str | None = None

    @classmethod
    def after(cls, task: Task) -> "TaskPosition":
        return cls(task.id, task.loop_id, task.iteration, task.suffix, task.fragment, task.item_path)


def is_polled(task: Task) -> bool:
    return task.kind == "SIMPLE" or not spec_of(task.kind).is_system


def try_scope_around(run: RunState, task: Task) -> TryScope | None:
    """Return the scope of the open TRY_CATCH whose current list contains this task, or of its FOR_EACH item."""
    if not (run.progress.try_scopes and (inside := run.step(task).inside)):
        return None
    scope = run.progress.try_scopes.get(inside.key(task.suffix))
    return scope if scope and scope.phase == inside.phase else None


def fails_its_loop(run: RunState, task: Task) -> bool:
    """Whether a processed task fails its loop. It does not if a TRY_CATCH inside the loop contains it."""
    if task.status not in UNSUCCESSFUL_TASK or task.retried:
        return False
    inside = run.step(task).inside
    return inside is None or inside.loops > 0


def draft(run: RunState, step: Step, place: TaskPosition) -> Task:
    """Return an attempt that is not part of the run yet. Creating one changes nothing."""
    return Task(
        id=run.context.new_id(),
        execution_id=run.execution.id,
        ref=step.ref,
        kind=step.kind,
        task_type=step.task.type,
        def_name=step.task.name,
        loop_id=place.loop_id,
        iteration=place.iteration,
        suffix=place.suffix,
        after_id=place.after_id,
        fragment=place.fragment,
        item_path=place.item_path,
        first_scheduled_at=run.now,
        scheduled_at=run.now,
        updated_at=run.now,
    )


def conclude(run: RunState, task: Task, status: TaskStatus, reason: str | None = None) -> None:
    """Set an attempt's final status, reason and times. For one that is in the run, `finish` also does the rest."""
    task.status, task.timed_out = status, status == "TIMED_OUT"
    task.reason = reason and storable(reason)
    task.updated_at = task.ended_at = run.now
    if not is_polled(task):
        task.started_at = task.started_at or run.now
    emit_outcome(run, task)


def refuse_bad_inputs(run: RunState, tasks: list[Task]) -> None:
    """Fail each of these unstarted tasks whose input violates an enforced schema."""
    for task, problem in task_input_problems(run, tasks):
        conclude(run, task, "FAILED_WITH_TERMINAL_ERROR", problem)


def append(run: RunState, tasks: list[Task]) -> None:
    refuse_bad_inputs(run, tasks)
    mask_copies_in_inputs(run, tasks)
    if run.plan.snapshot.caches:
        answer_from_cache(run, tasks)
    progress = run.progress
    for task in tasks:
        progress.last_seq = task.seq = progress.last_seq + 1
        if not task.item_path:
            progress.last_task_id = task.id
        progress.has_failures |= task.status in UNSUCCESSFUL_TASK
        progress.has_dynamic_fork |= task.kind == "FORK_JOIN_DYNAMIC"
        run.add(task)
        if len(task.input.column) > LARGE_PAYLOAD_LENGTH:
            progress.largest_payload = max(progress.largest_payload, len(task.input.column))
        emit_added(run, task)
        if task.executed:
            _tell_joins(run, task)
            continue
        progress.pending += 1
        if task.loop_id in progress.loops:
            progress.loops[task.loop_id].pending += 1
        if progress.try_scopes and (scope := try_scope_around(run, task)):
            scope.pending += 1
        if is_polled(task) and task.is_open:
            task.domain = _choose_domain(run, task.task_type)
        elif progress.forks and task.name in progress.forks:
            # This fork was too large to draft at once. Nothing may change what its branches read before it is done.
            progress.agenda.insert(0, ("start", task.id))
        else:
            progress.agenda.append(("start", task.id))


def withdraw_work(run: RunState, task: Task) -> None:
    (run.drop_outgoing if spec_of(task.kind).uses_outbox else run.drop_job)(task.job_id)
    task.job_id = None


def close(run: RunState, task: Task, status: TaskStatus, reason: str | None = None) -> None:
    """End an open task, and withdraw its job, its outgoing message and its state in the run's progress."""
    conclude(run, task, status, reason)
    if task.job_id:
        withdraw_work(run, task)
    if run.progress.script_jobs:
        withdraw_script(run, task.id)
    if task.kind == "DO_WHILE":
        forget_loop(run, task.id)
    elif task.kind == "FOR_EACH":
        items.close_all(run, task)
    elif task.kind in ("JOIN", "EXCLUSIVE_JOIN"):
        if (join := run.progress.joins.pop(task.id, None)) and join.scan:
            parts.drop(run, [join.scan.parts])
    elif (fork := run.progress.forks.get(task.name)) and not fork.first_ref:
        # A retry starts such a fork over.
        parts.forget_fork(run, task.name)
    elif task.kind == "TRY_CATCH":
        run.progress.try_scopes.pop(try_scope_key(task.ref, task.suffix), None)


def finish(
    run: RunState, task: Task, status: TaskStatus, *, output: JsonObject | None = None, reason: str | None = None
) -> None:
    """End an open task, and put the processing of its outcome on the agenda."""
    if (output or reason) and (redactor := redactor_for(run, task, is_polled=is_polled(task))):
        output, reason = redactor.data(output), reason and redactor.message(reason)
    if output:
        mask_copies_in_output(run, task, output)
    if output is not None and (problem := set_output(task, output)):
        status, reason = "FAILED_WITH_TERMINAL_ERROR", problem
    elif status == "COMPLETED" and (problem := task_output_problem(run, task)):
        # The task's work has been done, so a retry would do it twice.
        status, reason = "FAILED_WITH_TERMINAL_ERROR", problem
    if run.plan.snapshot.caches and status == "COMPLETED":
        cache_output(run, task)
    close(run, task, status, reason)
    run.progress.has_failures |= status in UNSUCCESSFUL_TASK
    run.progress.agenda.append(("settle", task.id))


def finish_gathering(
    run: RunState, task: Task, status: TaskStatus, output: JsonObject, reason: str | None = None
) -> None:
    text = to_text(output)
    if problem := gathering_problem(len(text)):
        status, reason = "FAILED_WITH_TERMINAL_ERROR", problem
    else:
        task.output = Payload(text)
    finish(run, task, status, reason=reason)


def gathering_problem(length: int) -> str | None:
    if length > MAX_GATHERED_OUTPUT:
        return f"The outputs that it gathers are {length} characters of JSON; the limit is {MAX_GATHERED_OUTPUT}."
    return None


def set_output(task: Task, output: JsonObject) -> str | None:
    """Store an output, or return the reason that it cannot be stored."""
    text = to_text(output)
    if problem := size_problem(output, text):
        return f"The output {problem}."
    task.output = Payload(text)
    return None


def store_output(run: RunState, task: Task, output: JsonObject) -> bool:
    """Give an open task an output. If that cannot be stored, fail the task and return False."""
    if redactor := redactor_for(run, task, is_polled=is_polled(task)):
        output = redactor.data(output)
    mask_copies_in_output(run, task, output)
    if problem := set_output(task, output):
        finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=problem)
    return not problem


def mark_executed(run: RunState, task: Task) -> None:
    """Mark a task's outcome as processed. Append its successors first, or a pending count could reach zero early."""
    task.executed = True
    run.progress.pending -= 1
    if len(task.output.column) > LARGE_PAYLOAD_LENGTH:
        run.progress.largest_payload = max(run.progress.largest_payload, len(task.output.column))
    if not task.retried:
        _tell_joins(run, task)
    if task.loop_id and (loop := run.progress.loops.get(task.loop_id)):
        loop.pending -= 1
        if fails_its_loop(run, task):
            loop.failure = task.reason or f"Task {task.name} is {task.status}"
        if loop.failure or not loop.pending:
            run.progress.agenda.append(("check", task.loop_id))
    if run.progress.try_scopes and (scope := try_scope_around(run, task)):
        scope.pending -= 1
        scope.last_id = task.id if scope.item_path else None
        if task.status in UNSUCCESSFUL_TASK and not task.retried:
            scope.failed_id = scope.failed_id or task.id
        if not scope.pending:
            run.progress.agenda.append(("proceed", scope.task_id))


def _tell_joins(run: RunState, task: Task) -> None:
    if joins := run.progress.joins:
        waiting = {task.join_ref, *run.plan.joined_by.get(task.ref, ())}
        waiting.update(plan_of(task, run.plan).joined_by.get(task.ref, ()))
        for join in joins.values():
            if not task.item_path or task.item_path in enclosing_paths(join.item_path):
                join.waiting -= join.is_watching or join.ref in waiting


def _choose_domain(run: RunState, task_type: str) -> str | None:
    """Return the first listed domain that a worker has polled recently, or else the last one."""
    if run.execution.task_to_domain == "{}":
        return None
    routes = decode(run.execution.task_to_domain)
    listed = routes.get(task_type, routes.get("*"))
    # Ignore a blank entry, which a template with an empty value produces. Only NO_DOMAIN means no domain.
    if not listed or not (domains := [domain for entry in listed.split(",") if (domain := entry.strip())]):
        return None
    preferred = [domain for domain in domains[:-1] if domain.upper() != "NO_DOMAIN"]
    polled = run.fact(Need("polled_domains", (task_type,))) if preferred else []
    chosen: str = next((domain for domain in preferred if domain in polled), domains[-1])
    return None if chosen.upper() == "NO_DOMAIN" else chosen
