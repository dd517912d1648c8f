"""Propagating masked keys. A run inherits those of any sender of its data, and masks copies of masked values too."""

from collections.abc import Collection, Iterable

from podium_engine.decider.control_flow.for_each.items import current_items
from podium_engine.decider.secrets.large_copies import keys_of_large_copies
from podium_engine.decider.state import RunState
from podium_engine.definitions.masked_copies import keys_of_copies
from podium_engine.definitions.registry import spec_of
from podium_engine.expressions import MissingSetting
from podium_engine.model import commands as c
from podium_engine.model.errors import PodiumError
from podium_engine.model.large.reading import holds_large
from podium_engine.model.messages import Origin
from podium_engine.model.needs import Need
from podium_engine.model.payload import Json, JsonObject, decode
from podium_engine.model.records import Task
from podium_engine.views.masking import with_masks
from podium_engine.views.message_secrets import real_body


def take_on_masks(run: RunState, keys: Iterable[str]) -> None:
    """Add masked keys to the run. They are stored in its snapshot, where reads and searches find them."""
    if (plan := with_masks(run.plan, keys)) is not run.plan:
        run.plan, run.execution.snapshot_hash = plan, plan.hash
        run.changes.snapshots.append((plan.hash, plan.text))


def mask_copies_in_inputs(run: RunState, tasks: list[Task]) -> None:
    """Mask copied values in the inputs of tasks that are created together, such as a dynamic fork and its children."""
    if keys := run.plan.definition.masked_fields:
        inputs = [run.json(task.input) for task in tasks]
        read = _of_tasks(run, {ref for task in tasks for ref in run.step(task).parameters.roots})
        sources = [*_of_run(run), *read, *current_items(run)]
        take_on_masks(run, keys_of_copies([*sources, *inputs], inputs, keys))
        for task, each in zip(tasks, inputs, strict=True):
            if run.step(task).parameters.has_wildcards:
                _mask_copies_from_blobs(run, sources, each, keys)


def mask_copies_in_run_output(run: RunState) -> None:
    if keys := run.plan.definition.masked_fields:
        sources = [*_of_run(run), *_of_tasks(run, run.plan.output.roots)]
        output = run.json(run.execution.output)
        take_on_masks(run, keys_of_copies(sources, [output], keys))
        if run.plan.output.has_wildcards:
            _mask_copies_from_blobs(run, sources, output, keys)


def _mask_copies_from_blobs(run: RunState, sources: list[JsonObject], copy: JsonObject, keys: Collection[str]) -> None:
    """This reads the blobs, so it is only for wildcards. The definition shows what other paths copy."""
    if holds_large(sources):
        take_on_masks(run, keys_of_large_copies({"": sources}, [], copy, keys))


def mask_copies_in_output(run: RunState, task: Task, output: JsonObject) -> None:
    if keys := run.plan.definition.masked_fields:
        given, others = run.json(task.input), _of_run(run)
        take_on_masks(run, keys_of_copies([*others, given, output], [output], keys))
        if _is_from_outside(task) and (task.input.holds_large_values or holds_large(output)):
            take_on_masks(run, keys_of_large_copies(given, others, output, keys))


def _is_from_outside(task: Task) -> bool:
    """Whether its output is made by a worker or a caller, who may copy a value to any key."""
    spec = spec_of(task.kind)
    return not spec.is_system or spec.is_passive


def take_on_masks_of_sender(run: RunState, command: c.Command) -> None:
    """Inherit the masked keys of an EVENT task's run, for a command that a handler has made from its message."""
    if isinstance(command, c.Start | c.Reply | c.ByMessage) and (origin := command.origin) and origin.masked_fields:
        keys: Collection[str] = origin.masked_fields
        take_on_masks(run, [*keys, *keys_of_copies([_body_of(run, origin)], [_payload_of(command)], keys)])


def _of_run(run: RunState) -> list[JsonObject]:
    """Return the run's input and variables. A large input is left out unless the decision has loaded it."""
    payloads = (run.execution.input, *run.loaded.met.get(Need("input"), ()), run.execution.variables)
    return [run.json(payload) for payload in payloads if payload.is_loaded]


def _of_tasks(run: RunState, refs: Iterable[str]) -> list[JsonObject]:
    """Return the payloads of these tasks. Expressions have just read them, so they are loaded."""
    newest = (task for ref in refs for task in run.loaded_attempts([ref])[-1:])
    return [run.json(payload) for task in newest for payload in (task.input, task.output)]


def _body_of(run: RunState, origin: Origin) -> Json:
    try:
        return decode(real_body(origin, run.context.secrets))
    except (ValueError, RecursionError, MissingSetting, PodiumError):
        return None


def _payload_of(command: c.Command) -> Json:
    match command:
        case c.Start():
            return command.request.input
        case c.Reply():
            return command.output
        case c.ByMessage(command=c.UpdateVariables() as update):
            return update.variables
    return None
