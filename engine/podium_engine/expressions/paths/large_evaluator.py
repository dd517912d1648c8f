"""Evaluating a path over data that has large values, reading no more of them than the path needs."""

from collections.abc import Callable, Iterator, Sequence

from podium_engine.expressions.limits import Budget
from podium_engine.expressions.paths.evaluator import Evaluation, Test
from podium_engine.expressions.paths.operators import Operator
from podium_engine.expressions.paths.syntax import (
    Call,
    Filter,
    Indexes,
    Members,
    Operand,
    Path,
    Slice,
    Step,
    Wildcard,
    nodes,
    selects_one,
)
from podium_engine.expressions.scope import DocumentScope, Scope
from podium_engine.model.large import reading
from podium_engine.model.large.pointers import LargeValue, is_large_array
from podium_engine.model.payload import Json

# A longer slice is taken in one pass over the array, and not item by item.
_MAX_ITEMS_PICKED = 16
_POSITIONS = {"first": 0, "last": -1}


class LargeEvaluation(Evaluation):
    def __init__(self, scope: Scope, budget: Budget, opened: Callable[[Json], Json]) -> None:
        """`opened` does for a value from a blob what the scope does for its own values."""
        super().__init__(scope, budget)
        self._opened = opened

    def _start(self, path: Path, item: Json) -> list[Json]:
        self._budget.spend(1 + len(path.keys))
        value, taken = (item, 0) if path.relative else self._scope.read(path.keys)
        matches = [value]
        for key in path.keys[taken:]:
            matches = matches and self._opened(reading.member(matches[0], key, self._opened))
        return matches

    def _follow(self, matches: list[Json], steps: Sequence[Step]) -> list[Json]:
        while matches and steps and selects_one(steps[0], last=len(steps) == 1):
            matches, steps = list(self._select(steps[0], matches[0], len(steps) == 1)), steps[1:]
        if len(matches) == 1 and steps and (source := _to_search(matches[0], steps)):
            found: list[Json] = self._opened(reading.search(source, repr(steps), lambda page: _in_page(page, steps)))
            return found
        if matches and steps and isinstance(steps[0], Filter) and is_large_array(matches[0]):
            matches = [self._inlined(matches[0])]
        return super()._follow(matches, steps)

    def _containers(self, values: list[Json]) -> Iterator[Json]:
        return super()._containers(self._inlined(values))

    def _select(self, step: Step, value: Json, last: bool) -> Sequence[Json]:
        if isinstance(step, Members) and reading.large_members(value):
            found = {name: each for name in step.names for each in reading.member(value, name, self._opened)}
            value = self._opened(found)
        elif is_large_array(value):
            if isinstance(step, Call) and step.name in ("length", "size") and not step.arguments:
                return [len(value)]
            if (indexes := _indexes(step, len(value))) is not None:
                items: list[Json] = self._opened([reading.item(value, index) for index in indexes])
                return items
            value = value if isinstance(step, Members) else self._inlined(value)
        elif isinstance(step, Call):
            is_counted = step.name in ("length", "size", "keys", *_POSITIONS) and isinstance(value, list | dict)
            value = value if is_counted and not reading.large_members(value) else self._inlined(value)
        elif isinstance(step, Wildcard) and reading.large_members(value):
            value = self._inlined(value)
        return super()._select(step, value, last)

    def _member_test(self, keys: tuple[str, ...], compare: Operator, literal: Json) -> Test:
        def holds(value: Json) -> bool:
            self._budget.spend(2 + len(keys))
            return compare(
                self._inlined(self._opened(reading.value_at(value, keys, self._opened))), literal, self._budget
            )

        return holds

    def _operand(self, operand: Operand, item: Json) -> Json:
        value = super()._operand(operand, item)
        return self._inlined(value) if isinstance(operand, Path) else value

    def _inlined(self, value: Json) -> Json:
        return self._opened(reading.inlined(value)) if reading.holds_large(value) else value


def _indexes(step: Step, length: int) -> Sequence[int] | None:
    """Return the items of an array that a step picks by position, if it does."""
    match step:
        case Indexes(indexes):
            return [index % length for index in indexes if -length <= index < length]
        case Call(name, ()) if name in _POSITIONS:
            return [_POSITIONS[name] % length]
        case Slice(start, stop) if start is None or stop is None:
            picked = range(length)[start:stop]
        case Slice(int(start), int(stop)):
            picked = range(max(start, -length), min(stop, length))
        case _:
            return None
    return [index % length for index in picked] if len(picked) <= _MAX_ITEMS_PICKED else None


def _to_search(value: Json, steps: Sequence[Step]) -> LargeValue | None:
    """Return the large value if the steps give for it what they give for each of its pages in turn."""
    inside = nodes(Path(relative=True, keys=(), steps=tuple(steps), definite=False))
    if is_large_array(value) and isinstance(steps[0], Wildcard | Filter):
        source: LargeValue = value
    elif (members := reading.large_members(value)) and len(value) == 1 and isinstance(steps[0], Wildcard):
        source = members[0]
    else:
        return None
    # A search has neither the scope nor the real values of redacted secrets, which a filter or a function must see.
    for node in inside:
        if (isinstance(node, Path) and not node.relative) or (
            source.stored_references and isinstance(node, Filter | Call)
        ):
            return None
    return source


def _in_page(page: Json, steps: Sequence[Step]) -> list[Json]:
    """Each page has a budget of its own, since a search is made in slices and outside any transaction."""
    scope = DocumentScope(None)
    if reading.holds_large(page):
        return Evaluation._follow(LargeEvaluation(scope, Budget(), lambda value: value), [page], steps)
    return Evaluation(scope, Budget())._follow([page], steps)
