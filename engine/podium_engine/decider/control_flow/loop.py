"""DO_WHILE. One task stays open throughout. The condition is checked when an iteration has no task pending."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from msgspec import structs

from podium_engine.decider.control_flow.cancelling import end_contents
from podium_engine.decider.control_flow.for_each.items import drop_all
from podium_engine.decider.control_flow.loop_lists import LARGE_PAYLOAD_LENGTH, item_at, store_list
from podium_engine.decider.control_flow.loop_output import output_of
from podium_engine.decider.events.emitting import emit_task_event
from podium_engine.decider.inputs import BadInput, is_final, resolve, resolve_parameters, stored_source
from podium_engine.decider.operator import Operator, map_step
from podium_engine.decider.records import TaskPosition, append, finish, finish_gathering
from podium_engine.decider.scripts import evaluate, is_true
from podium_engine.decider.state import RunState
from podium_engine.definitions.editor_schema.fields import note
from podium_engine.definitions.steps import Step, plan_of
from podium_engine.definitions.task_spec import TaskSpec, placeholder_tasks
from podium_engine.expressions import compile_template, member_names
from podium_engine.model.events import KEEP_LAST_N
from podium_engine.model.large import reading
from podium_engine.model.large.pointers import is_large_array
from podium_engine.model.payload import Json, JsonObject, Payload, to_text
from podium_engine.model.progress import OpenLoop
from podium_engine.model.records import Task
from podium_engine.model.statuses import TaskStatus

# A shorter list is not worth storing, which costs a write and then a look-up for each iteration.
_MIN_STORED_LENGTH = 20


class _Items(NamedTuple):
    length: int
    at: Callable[[int], Json]


class Loop(Operator):
    def start(self, run: RunState, task: Task, step: Step) -> None:
        task.status = "IN_PROGRESS"
        keep = step.task.input_parameters.get("keepLastN")
        try:
            if keep is not None and (type(keep) is not int or keep < 0):
                raise BadInput(f"keepLastN must be a whole number written in the definition, not {to_text(keep)}.")
            run.progress.loops[task.id] = OpenLoop()
            if (items := _items(run, task, step)) and not items.length:
                finish(run, task, "COMPLETED", output={"iteration": 0})
                return
            _next_iteration(run, task, step)
        except BadInput as error:
            finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=str(error))


def enter(run: RunState, loop: Task, step: Step) -> None:
    if not loop.is_open:
        return
    place = TaskPosition(loop.id, loop.id, loop.passes, f"{loop.suffix}__{loop.passes}", loop.fragment, loop.item_path)
    append(run, map_step(run, step.children["loopOver"], place))
    if (keep := step.task.input_parameters.get("keepLastN")) is not None:
        _forget_iterations(run, loop, step, up_to=loop.passes - max(keep, 1))
    if not run.progress.loops[loop.id].pending:
        run.progress.agenda.append(("check", loop.id))


def check(run: RunState, loop: Task, step: Step) -> None:
    state = run.progress.loops.get(loop.id)
    if state and state.failure:
        _end(run, loop, "FAILED", state.failure)
    elif state and not state.pending:
        try:
            if _continues(run, loop, step):
                _next_iteration(run, loop, step)
            else:
                _end(run, loop, "COMPLETED")
        except BadInput as error:
            _end(run, loop, "FAILED_WITH_TERMINAL_ERROR", str(error))


def describe_iteration(run: RunState, loop: Task, step: Step) -> None:
    """Set the part of the loop's output that its body reads."""
    output: JsonObject = {"iteration": loop.passes}
    with run.in_item(loop.item_path):
        if items := _items(run, loop, step):
            output |= _position(items, loop)
    loop.output, loop.updated_at = Payload.of(output), run.now


def _next_iteration(run: RunState, loop: Task, step: Step) -> None:
    loop.passes += 1
    describe_iteration(run, loop, step)
    run.progress.agenda.insert(0, ("enter", loop.id))


def _end(run: RunState, loop: Task, status: TaskStatus, reason: str | None = None) -> None:
    has_open_work = run.progress.loops[loop.id].pending > 0
    finish_gathering(run, loop, status, output_of(run, loop), reason)
    if has_open_work:
        end_contents(run, loop)


def _items(run: RunState, loop: Task, step: Step) -> _Items | None:
    """Return the list that the loop iterates over, or None if the loop has only a condition.

    The list is resolved again each time, unless it cannot change. It is then stored, and read one item at a time.
    """
    state = run.progress.loops.get(loop.id)
    if state and state.list_id:
        return _Items(state.list_length, partial(item_at, run, state.list_id))
    expression, listed = (step.task.items or "").strip(), step.task.input_parameters.get("_items")
    has_listed = isinstance(listed, list) or (isinstance(listed, str) and listed.strip())
    if not expression and not has_listed:
        return None
    if state and (texts := _undecoded_list(run, loop, expression or listed)):
        return _store(run, loop, step, texts)
    items: Json = None
    paths: list[tuple[str, ...]] = []
    for source in (expression or None, listed):
        if items is None:
            template = compile_template([source])
            [items] = resolve(run, template, trusted=step.trusted, task_id=loop.id, paths_read=paths, keeps_large=True)
    if is_large_array(items):
        return _Items(len(items), partial(reading.item, items))
    items = items if isinstance(items, list) else [] if items is None else [items]
    is_worth_storing = len(items) >= _MIN_STORED_LENGTH and all(_is_constant(run, loop, keys) for keys in paths)
    if state and is_worth_storing and "workflow.env." not in to_text([expression, listed]):
        return _store(run, loop, step, items)
    return _Items(len(items), items.__getitem__)


def _undecoded_list(run: RunState, loop: Task, written: Json) -> list[Json] | None:
    """Return the items of a large list to store, as JSON text. Decoding them all would hold up every other run."""
    keys = member_names(written)
    if not (keys and _is_constant(run, loop, keys) and (source := stored_source(run, keys))):
        return None
    texts = source.undecoded_items(keys[2:])
    return texts if texts and len(texts) >= _MIN_STORED_LENGTH else None


def _store(run: RunState, loop: Task, step: Step, items: list[Json]) -> _Items:
    state = run.progress.loops[loop.id]
    state.list_id, state.list_length = run.context.new_id(), len(items)
    store_list(run, state.list_id, items)
    _take_list_out_of_input(run, loop, step, len(items))
    return _Items(len(items), partial(item_at, run, state.list_id))


def _inputs_with_list(step: Step) -> set[str]:
    """Return the inputs that hold the list. The Python SDK's loop has its `items` expression as an input too."""
    written = step.task.input_parameters.items()
    return {key for key, value in written if key == "_items" or (step.task.items and value == step.task.items)}


def _take_list_out_of_input(run: RunState, loop: Task, step: Step, length: int) -> None:
    """Replace a large list, unless an expression may read it there. Each iteration loads the loop's own row."""
    if len(loop.input.text) > LARGE_PAYLOAD_LENGTH and (keys := _inputs_with_list(step)):
        written = run.plan.text + (loop.fragment or "")
        if not re.search(rf"{re.escape(loop.ref)}\W{{1,6}}input\b", written):
            loop.input = Payload.of(run.json(loop.input) | {key: {"tooLarge": True, "length": length} for key in keys})


def _is_constant(run: RunState, loop: Task, keys: tuple[str, ...]) -> bool:
    """Whether a path's value stays the same while this loop is open. A recovery or an upgrade resolves it again."""
    if len(keys) < 2 or keys[0] == "workflow":
        return keys[:2] == ("workflow", "input")
    if not (source := run.newest(keys[0])):
        return False
    if source.id == loop.loop_id:
        return keys[1:3] == ("output", "loopItem")
    return is_final(source) and source.loop_id in (None, loop.loop_id)


def _position(items: _Items, loop: Task) -> JsonObject:
    index = loop.passes - 1
    return {"loopIndex": index} | ({"loopItem": items.at(index)} if index < items.length else {})


def _continues(run: RunState, loop: Task, step: Step) -> bool:
    items, condition = _items(run, loop, step), (step.task.loop_condition or "").strip()
    has_more = items is not None and loop.passes < items.length
    if not condition:
        return has_more
    key = f"{loop.id} {loop.passes}"
    values = {} if key in run.progress.answers else _condition_input(run, loop, step, items)
    # Once the sandbox has been asked about this iteration, its answer counts.
    compiled = None if loop.id in run.progress.script_jobs else step.condition
    result = evaluate(run, key, "javascript", condition, compiled, values, step.parameters.json_lists)
    if result.error is not None:
        raise BadInput(f"Unable to evaluate condition {condition}, exception {result.error}")
    return is_true(result.value) and (items is None or has_more)


def _condition_input(run: RunState, loop: Task, step: Step, items: _Items | None) -> JsonObject:
    """Build `$` from only the members that the condition names, so that an iteration's cost does not grow."""
    named = step.members_in_loop_condition
    # Resolving an input that holds the list would load all of it.
    if named is not None and (unread := _inputs_with_list(step) - named.keys()):
        others = {key: value for key, value in step.task.input_parameters.items() if key not in unread}
        step = replace(step, task=structs.replace(step.task, input_parameters=others))
    values: JsonObject = resolve_parameters(run, step, loop.id, with_template=True)
    own = {None} if named is None else named.get(loop.ref, set())
    reads_iterations = any(member is None or member.isdigit() for member in own)
    values[loop.ref] = output_of(run, loop) if reads_iterations else run.json(loop.output)
    refs = [ref for ref in step.inner_refs if named is None or ref in named]
    run.require_newest(refs)
    values |= {ref: output_of(run, task) for ref in refs if (task := run.newest(ref))}
    if items is not None:
        values |= _position(items, loop)
    if named is None:
        return values
    return {key: _narrowed(run, value, named[key]) for key, value in values.items() if key in named}


def _narrowed(run: RunState, value: Json, names: set[str | None]) -> Json:
    """Leave out the members that a condition does not name, if they could be too large for it."""
    if not (run.saw_large and isinstance(value, dict) and None not in names and reading.holds_large(value)):
        return value
    return {name: each for name in sorted(filter(None, names)) for each in reading.member(value, name)}


def _forget_iterations(run: RunState, loop: Task, step: Step, *, up_to: int) -> None:
    if up_to < 1:
        return
    old: dict[str | None, Task] = {}
    for task in _tasks_inside(run, loop, step):
        if task.executed and (task.loop_id in old or (task.loop_id == loop.id and task.iteration <= up_to)):
            old[task.id] = task
    cause, run.cause = run.cause, KEEP_LAST_N
    for task in old.values():
        if task.kind == "FOR_EACH":
            drop_all(run, task)
        emit_task_event(run, task, "discarded")
    run.cause = cause
    run.changes.forgotten_tasks += (task for task in old.values() if task != run.loaded.tasks.get(task.id))
    run.delete(old.values())


def _tasks_inside(run: RunState, loop: Task, step: Step) -> list[Task]:
    """Return the loop's tasks in order. This includes dynamic forks' children, which the definition does not list."""
    refs = set(step.inner_refs)
    while True:
        attempts = run.since(refs, loop.seq)
        forks = (task for task in attempts if task.kind == "FORK_JOIN_DYNAMIC" and task.status == "COMPLETED")
        found = {str(ref) for fork in forks for ref in run.json(fork.input).get("forkedTasks") or ()}
        found.update(
            ref for task in attempts if task.fragment != loop.fragment for ref in plan_of(task, run.plan).steps
        )
        if found <= refs:
            return attempts
        refs |= found


DO_WHILE = TaskSpec(
    "DO_WHILE",
    "Repeats tasks while a condition holds, or for each item of a list.",
    fields=("loopCondition", "loopOver", "items"),
    required=("loopCondition", "loopOver"),
    inputs={"keepLastN": note("Deletes all but the last N iterations. A number, not an expression.")},
    outputs=("iteration", "loopItem", "loopIndex"),
    skeleton={"loopCondition": "$.${1:name}.iteration < ${2:3}", "loopOver": placeholder_tasks(3, "step")},
    uses_input_template=True,
    checks_schemas=False,
    is_retriable=False,
    takes_large_values=True,
)
