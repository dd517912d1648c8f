"""Answering tasks from the cache of outputs, and filling it. Both are only for a run whose snapshot `caches`.

An entry is plain text that belongs to no run, so an output that refers to a secret, a blob or a file is not cached.
"""

import hashlib

from podium_engine.decider.secrets.mask_spreading import mask_copies_in_output, take_on_masks
from podium_engine.decider.secrets.redaction import secrets_given
from podium_engine.decider.state import RunState
from podium_engine.definitions.caching import CacheRule, Caching, cache_rule_of
from podium_engine.definitions.registry import spec_of
from podium_engine.expressions import ExpressionTooLarge, MissingSetting
from podium_engine.expressions.scope import DocumentScope
from podium_engine.model.commands import JobDone, UpdateTask
from podium_engine.model.costs import FROM_CACHE, CachedOutput
from podium_engine.model.needs import Missing, Need
from podium_engine.model.payload import Json, JsonObject, Payload, decode, to_text
from podium_engine.model.records import LogLine, Task

MAX_OUTPUT_LENGTH = 256 * 1024
_FILE_HANDLE = "conductor://file/"


def skips_cache(run: RunState) -> bool:
    """Whether this run or a parent is from before the cache, or a person has asked for its work to be done again."""
    return run.execution.generation > 0 or run.progress.skips_cache or not run.plan.snapshot.caches


def answer_from_cache(run: RunState, tasks: list[Task]) -> None:
    """Complete each of these drafts for which the cache has an output."""
    if skips_cache(run):
        return
    keyed = [(task, Need("cached_output", (key,))) for task in tasks if task.is_open and (key := _key(run, task))]
    if missing := {need for _, need in keyed if need not in run.loaded.met}:
        raise Missing(missing)
    unsaved = {each.key: [each] for each in run.changes.cached_outputs}
    for task, need in keyed:
        for entry in unsaved.get(need.key[0]) or run.fact(need):
            _answer(run, task, entry)


def _answer(run: RunState, task: Task, entry: CachedOutput) -> None:
    task.status, task.own_state, task.output, task.reason = "COMPLETED", FROM_CACHE, Payload(entry.output), None
    task.started_at = task.ended_at = run.now
    task.due_at = task.delay_seconds = task.callback_seconds = 0
    take_on_masks(run, decode(entry.masked_fields))
    if run.plan.definition.masked_fields:
        mask_copies_in_output(run, task, run.json(task.output))
    run.drafted_input_length += len(entry.output)
    text = f"The output is from the cache. Workflow {entry.execution_id} stored it."
    run.changes.logs.append(LogLine(task.id, task.execution_id, run.now, text))


def cache_output(run: RunState, task: Task) -> None:
    """Cache the output of a task that has just completed, if that came from its job or from a worker that polled it."""
    if not (caching := run.step(task).caching):
        return
    is_system, output = spec_of(task.kind).is_system, task.output
    is_own = run.cause == JobDone.__name__ if is_system else run.cause == UpdateTask.__name__ and task.poll_count > 0
    is_portable = len(output.text) <= MAX_OUTPUT_LENGTH and output.is_plain and _FILE_HANDLE not in output.text
    if is_own and is_portable and (key := _key(run, task)):
        masked = to_text(run.plan.definition.masked_fields)
        expires_at = run.now + caching.ttl_seconds * 1000
        run.changes.cached_outputs.append(CachedOutput(key, expires_at, run.execution.id, masked, output.text))


def _key(run: RunState, task: Task) -> str | None:
    step = run.step(task)
    if not (caching := step.caching) or step.task.async_complete or task.input.holds_large_values:
        return None
    given = run.json(task.input)
    rule = cache_rule_of(step.task.type) if spec_of(task.kind).is_system else CacheRule()
    loop = run.task(task.loop_id) if task.loop_id and spec_of(task.kind).is_system else None
    if not (rule and rule.allows(given, loop is not None and loop.kind == "DO_WHILE")):
        return None
    if (values := _values(run, caching, given)) is None:
        return None
    is_vague = not caching.key.strip() or any(value in (None, "", [], {}) for value in values)
    routes, definition = decode(run.execution.task_to_domain), step.definition
    identity = [
        *(step.task.type, task.kind, task.task_type, task.def_name, routes.get(task.task_type, routes.get("*"))),
        *(definition.input_template, definition.output_schema, definition.enforce_schema),
        *(sorted(set(secrets_given(task, step))), step.trusted, caching.key, caching.ttl_seconds, values),
        # A definition that arrived as data must not choose which other inputs get its output.
        given if is_vague or rule.needs_same_input or not step.trusted else None,
    ]
    return hashlib.sha256(to_text(identity).encode()).hexdigest()


def _values(run: RunState, caching: Caching, given: JsonObject) -> list[Json] | None:
    """Return the values of the key's expressions, or None if it reads what can change while the task is open."""
    others = [position for position in caching.reads if position and position[0] not in given]
    if any(each[0] in ("workflow", *run.plan.steps) and each[:2] != ("workflow", "input") for each in others):
        return None
    if any(each[0] == "workflow" for each in others):
        if run.input.holds_large_values:
            return None
        given = given | {"workflow": {"input": run.json(run.input)}}
    try:
        values: list[Json] = caching.parts.resolve(DocumentScope(given))
    except (ExpressionTooLarge, MissingSetting):
        return None
    return values
