"""Applies a definition's `maskedFields` to what clients see. The stored data, which the run uses, is not masked."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from msgspec import Raw
from msgspec.structs import replace

from podium_engine.definitions.masked_copies import MIN_COPY_LENGTH, REASON_KEYS, keys_of_written_copies, written_copies
from podium_engine.definitions.steps import Plan
from podium_engine.model.large.pointers import POINTER_OPENING_BYTES, LargeValue, large_values_in, with_pointers_changed
from podium_engine.model.payload import NOT_LOADED, Payload, decode, encode, to_text
from podium_engine.model.records import Execution, Task
from podium_engine.views.incremental import Incremental, at_once
from podium_engine.views.json_scanning import JsonText
from podium_engine.views.masked_values import HIDDEN, MaskedValues
from podium_engine.views.responses import TaskView, WorkflowView

# The parts of a definition that hold data. A dynamic fork's children have their input there.
_DATA_KEYS = frozenset(("inputParameters", "inputTemplate", "outputParameters", "variables", "humanTaskParam"))
_REASON_KEYS = frozenset(REASON_KEYS)
_EXPRESSION = re.compile(r"\$\{[^{}]*\}")
# The text after these markers comes from another run, and may quote masked values that only that run holds.
_RELAYED = re.compile(r"/[0-9a-f-]{36} failure reason: |Parent workflow has been terminated with reason: ")


class Mask:
    """Hides the values under `keys`. It also hides text that quotes such a value from the payloads of `sources`.

    The methods whose names begin with `hiding` can be interrupted. The others do the same work at once.
    """

    def __init__(self, keys: Collection[str], sources: Iterable[Execution | Task] = ()) -> None:
        self._keys = frozenset(keys)
        # They are read only when there is a text that could quote them.
        self._unread_sources = iter(sources)
        self._values = MaskedValues()

    @staticmethod
    def without_values(keys: Collection[str]) -> "Mask":
        """Return a mask for data whose run is not at hand. It hides a reason entirely."""
        mask = Mask(keys)
        mask._values.fill()
        return mask

    def __bool__(self) -> bool:
        return bool(self._keys)

    @property
    def hides_all_text(self) -> bool:
        """Whether it has too many values to look for, so that further sources would change nothing."""
        return self._values.is_full

    def payload(self, payload: Payload) -> str:
        """Return a payload's JSON with its masked values hidden."""
        return at_once(self.hiding_json(payload.shown.encode())).decode() if self else payload.shown

    def reason(self, reason: str | None) -> str | None:
        return at_once(self.hiding_reason(reason)) if self else reason

    def workflow(self, view: WorkflowView) -> WorkflowView:
        return at_once(self.hiding_workflow(view))

    def adding_source(self, source: Execution | Task) -> Incremental[None]:
        """Collect each masked string and number, both as it is and as JSON writes it."""
        for payload in _payloads(source) if self else ():
            if any(each.kind != "string" for each in large_values_in(payload.column)):
                self._values.fill()
            text = JsonText(payload.shown.encode())
            for member in text.members(self._keys):
                for scalar in text.strings_and_numbers(member) if member else ():
                    if scalar and bytes(scalar).startswith(POINTER_OPENING_BYTES):
                        self._values.fill()
                    elif scalar and isinstance(value := decode(scalar), str):
                        self._values.add(value)
                        self._values.add(to_text(value)[1:-1])
                    elif scalar:
                        self._values.add(to_text(value))
                    yield
                yield

    def hiding_text(self, text: str) -> Incremental[str]:
        for source in self._unread_sources:
            yield from self.adding_source(source)
        return (yield from self._values.hide_in(text))

    def hiding_reason(self, reason: str | None) -> Incremental[str | None]:
        if not (self and reason):
            return reason
        if relayed := _RELAYED.search(reason):
            return (yield from self.hiding_text(reason[: relayed.end()])) + HIDDEN
        return (yield from self.hiding_text(reason))

    def hiding_json(self, json: bytes, *, keeps_expressions: bool = False) -> Incremental[bytes]:
        if not self:
            return json
        shown, done = bytearray(), 0
        for member in JsonText(json).members(self._keys, _REASON_KEYS):
            yield
            if not member:
                continue
            value = json[member.start : member.end]
            if member.key not in self._keys and value.startswith(POINTER_OPENING_BYTES):
                value = encode(HIDDEN)
            elif member.key not in self._keys:
                value = encode((yield from self.hiding_reason(decode(value))))
            elif not (keeps_expressions and value.startswith(b'"') and _EXPRESSION.fullmatch(decode(value))):
                value = encode(HIDDEN)
            shown += json[done : member.start] + value
            done = member.end
        # The inside of a large value is masked as it is sent.
        return with_pointers_changed(bytes(shown) + json[done:], self._masking)

    def _masking(self, value: LargeValue) -> LargeValue:
        return value.changed(masked_keys=tuple(sorted(self._keys.union(value.pointer.masked_keys))))

    def hiding_copies(self, json: bytes) -> Incremental[bytes]:
        """Hide each string or number that holds one of the longer values of the added sources, under any key."""
        shown, done = bytearray(), 0
        for start, end in JsonText(json).spans_of_strings_and_numbers():
            yield
            if end - start >= MIN_COPY_LENGTH:
                text = value if isinstance(value := decode(json[start:end]), str) else to_text(value)
                is_large = json.startswith(POINTER_OPENING_BYTES, start)
                if is_large or (yield from self._values.occur_in(text, MIN_COPY_LENGTH)):
                    shown += json[done:start] + encode(HIDDEN)
                    done = end
        return bytes(shown) + json[done:]

    def hiding_task(self, view: TaskView) -> Incremental[TaskView]:
        if not self:
            return view
        return replace(
            view,
            input_data=Raw((yield from self.hiding_json(bytes(view.input_data)))),
            output_data=Raw((yield from self.hiding_json(bytes(view.output_data)))),
            reason_for_incompletion=(yield from self.hiding_reason(view.reason_for_incompletion)),
            workflow_task=(yield from self._hiding_definition(view.workflow_task)),
            task_definition=(yield from self._hiding_definition(view.task_definition)),
        )

    def hiding_workflow(self, view: WorkflowView) -> Incremental[WorkflowView]:
        if not self:
            return view
        tasks = []
        for task in view.tasks:
            tasks.append((yield from self.hiding_task(task)))
        return replace(
            view,
            input=Raw((yield from self.hiding_json(bytes(view.input)))),
            output=Raw((yield from self.hiding_json(bytes(view.output)))),
            variables=Raw((yield from self.hiding_json(bytes(view.variables)))),
            reason_for_incompletion=(yield from self.hiding_reason(view.reason_for_incompletion)),
            workflow_definition=(yield from self._hiding_definition(view.workflow_definition)),
            tasks=tasks,
        )

    def _hiding_definition(self, definition: Raw) -> Incremental[Raw]:
        json, shown, done = bytes(definition), bytearray(), 0
        for member in JsonText(json).members(_DATA_KEYS):
            yield
            if member:
                data = yield from self.hiding_json(json[member.start : member.end], keeps_expressions=True)
                shown += json[done : member.start] + data
                done = member.end
        return Raw(bytes(shown) + json[done:])


def _payloads(run_or_task: Execution | Task) -> set[Payload]:
    variables = run_or_task.variables if isinstance(run_or_task, Execution) else NOT_LOADED
    return {run_or_task.input, run_or_task.output, variables} - {NOT_LOADED}


def has_reason(run_or_task: Execution | Task) -> bool:
    return bool(run_or_task.reason) or any(map(holds_reason, _payloads(run_or_task)))


def holds_reason(payload: Payload) -> bool:
    return any(f'"{key}":"' in payload.column for key in REASON_KEYS)


def with_masks_of(source: Plan, plan: Plan) -> Plan:
    """Return `plan` with the masked fields of `source` added, for a run that receives data from a run of `source`."""
    return with_masks(plan, source.definition.masked_fields)


@lru_cache(maxsize=32)
def with_masks_after(old: Plan, plan: Plan) -> Plan:
    """Return `plan` for a run that moves to it.

    The run still holds the copies that `old` and its predecessors made, and this or any later plan may mask their
    source. So the result keeps a list of them.
    """
    former = written_copies(old.definition).union(old.snapshot.former_copies) - written_copies(plan.definition)
    return with_masks_of(old, Plan(replace(plan.snapshot, former_copies=sorted(former))) if former else plan)


def with_masks(plan: Plan, keys: Iterable[str]) -> Plan:
    """Return `plan` with `keys` masked too, and any keys that its expressions copy a masked value to."""
    wanted = tuple(dict.fromkeys([*plan.definition.masked_fields, *keys]))
    return _masking(plan, wanted) if wanted else plan


@lru_cache(maxsize=256)
def _masking(plan: Plan, keys: tuple[str, ...]) -> Plan:
    masked = [*keys, *keys_of_written_copies(plan.definition, keys, plan.snapshot.former_copies)]
    if set(masked) == set(plan.definition.masked_fields):
        return plan
    return Plan(replace(plan.snapshot, definition=replace(plan.definition, masked_fields=masked)))
