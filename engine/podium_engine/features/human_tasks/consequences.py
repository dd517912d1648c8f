"""What a rejection of a HUMAN task leads to, as far as the definitions of its run and its parents tell."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from podium_engine.decider.attempts.retries import may_retry
from podium_engine.definitions.human.state import ANSWER_MEMBER
from podium_engine.definitions.steps import Plan, Step
from podium_engine.expressions import find_expressions, positions_read
from podium_engine.features.human_tasks.model import APPROVED, AnswerStatus, Consequences, FailureEffect
from podium_engine.model.payload import Json, decode
from podium_engine.model.records import Task

_CHOOSING = ("SWITCH", "DECISION", "DO_WHILE")
_MAX_KEYS = 50


class Place(NamedTuple):
    """The HUMAN task, or a parent's task that waits for it."""

    task: Task
    step: Step
    plan: Plan


def consequences_of(places: Sequence[Place], *, has_form: bool) -> Consequences:
    """`places` has the task first, and then its parents' tasks. The time grows with the size of their definitions."""
    own = places[0]
    keys, status = _keys_read(own), _rejection_status(places)
    return Consequences(
        keys_read=[key for key in keys if key][:_MAX_KEYS],
        rejection_status="COMPLETED" if has_form else status,
        is_ignored=status == "FAILED_WITH_TERMINAL_ERROR",
        if_failed=None if has_form else _failure_effect(own.step),
        retried_by=_retrying_parent(places[1:]),
    )


def _rejection_status(places: Sequence[Place]) -> AnswerStatus | None:
    """Completing a task whose output nothing reads would let the run continue as if it had been approved."""
    carriers, is_read = {APPROVED}, False
    for place in places:
        if any(not key or key in carriers for key in _keys_branched_on(place)):
            return "COMPLETED"
        is_read = is_read or bool(_keys_read(place))
        if not (carriers := _passed_up(place, carriers)):
            break
    return None if is_read else "FAILED_WITH_TERMINAL_ERROR"


def _passed_up(place: Place, carriers: set[str]) -> set[str]:
    """Return the keys of the run's output that hold one of these keys of the task's output."""
    if not (outputs := place.plan.definition.output_parameters):
        # The run's output is then that of its last task.
        return carriers if place.step.next is None else set()
    return {name for name, value in outputs.items() if {"", *carriers} & set(_keys_in(value, place.step.ref))}


def _keys_read(place: Place) -> list[str]:
    written = decode(bytes(place.plan.definition_json))
    return list(dict.fromkeys([*_keys_in(written, place.step.ref), *_keys_branched_on(place)]))


def _keys_branched_on(place: Place) -> Iterator[str]:
    ref = place.step.ref
    # A loop's condition has the outputs of its body's tasks, as in `$.review['approved']`.
    in_condition = re.compile(rf"""\$(?:\.|\[['"]){re.escape(ref)}(?:['"]\])?(?:\.|\[['"])([\w-]+)""")
    for step in place.plan.steps.values():
        if step.kind in _CHOOSING:
            yield from _keys_in([step.task.input_parameters, step.task.loop_condition], ref)
            yield from (key for key in in_condition.findall(step.task.loop_condition or "") if key != ANSWER_MEMBER)


def _keys_in(value: Json, ref: str) -> Iterator[str]:
    """Yield the keys of the task's output that the expressions in `value` read. "" stands for the whole output."""
    for _, body in find_expressions(value):
        for position in positions_read(body) if ref in body else ():
            if position[:2] == (ref, "output") and position[2:3] != (ANSWER_MEMBER,):
                yield position[2] if position[2:] and isinstance(position[2], str) else ""


def _failure_effect(step: Step) -> FailureEffect:
    if step.task.optional:
        return "RUN_CONTINUES"
    if step.inside:
        return "ITEM_FAILS" if step.inside.is_item else "TRY_CATCH_HANDLES"
    return "RUN_FAILS"


def _retrying_parent(parents: Sequence[Place]) -> str | None:
    """Return the name of the nearest workflow that would retry its sub-workflow, if a failure reached it."""
    for task, step, plan in parents:
        if task.is_open and may_retry(replace(task, status="FAILED"), step):
            return plan.definition.name
        if step.task.optional or not task.is_open:
            break
    return None
