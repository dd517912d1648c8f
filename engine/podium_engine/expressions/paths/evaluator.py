"""Evaluating a parsed path.

Each step turns the current list of matches into the next. Only filters and arguments recurse, and the parser bounds
their depth. Every value visited is charged to the budget.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

from podium_engine.expressions.limits import Budget
from podium_engine.expressions.omitted_lists import refuse_omitted_list
from podium_engine.expressions.paths.functions import FUNCTIONS, NoValue
from podium_engine.expressions.paths.operators import OPERATORS, Operator, WrongOperand
from podium_engine.expressions.paths.patterns import compiled
from podium_engine.expressions.paths.syntax import (
    AllOf,
    AnyOf,
    Call,
    Comparison,
    Condition,
    Exists,
    Filter,
    Indexes,
    Literal,
    Members,
    Not,
    Operand,
    Path,
    Regex,
    Scan,
    Slice,
    Step,
    Wildcard,
    selects_one,
)
from podium_engine.expressions.scope import Scope
from podium_engine.model.payload import Json

_STEPS_TO_COMPILE_REGEX = 2_000

Test: TypeAlias = Callable[[Json], bool]


def evaluate(path: Path, scope: Scope, budget: Budget) -> Json:
    return evaluate_with(Evaluation(scope, budget), path)


def evaluate_with(evaluation: "Evaluation", path: Path) -> Json:
    """Return a definite path's value or null, and any other path's list of matches."""
    try:
        return evaluation.value(path, None)
    except NoValue:
        return None
    finally:
        # The tests refer to the evaluation, a cycle that would keep the scope's values until the next collection.
        evaluation.tests.clear()


class Evaluation:
    def __init__(self, scope: Scope, budget: Budget) -> None:
        self._scope = scope
        self._budget = budget
        # A `$` path in a filter has the same value for every item. Keyed by the identity of the path.
        self._absolute: dict[int, Json] = {}
        self._regexes: set[Regex] = set()
        # Keyed by the identity of the condition.
        self.tests: dict[int, Test] = {}

    def value(self, path: Path, item: Json) -> Json:
        matches = self._follow(self._start(path, item), path.steps)
        if path.definite:
            return matches[0] if matches else None
        return matches

    def _start(self, path: Path, item: Json) -> list[Json]:
        self._budget.spend(1 + len(path.keys))
        value, taken = (item, 0) if path.relative else self._scope.read(path.keys)
        for key in path.keys[taken:]:
            if not isinstance(value, dict) or key not in value:
                return []
            value = value[key]
        return [value]

    def _follow(self, matches: list[Json], steps: Sequence[Step]) -> list[Json]:
        single = True
        for count, step in enumerate(steps, 1):
            if not matches:
                break
            last = count == len(steps)
            if isinstance(step, Scan):
                matches = [node for node in self._containers(matches) if self._scan_applies_to(node, steps[count])]
            elif single and isinstance(step, Filter) and not isinstance(matches[0], (dict, list)):
                raise NoValue
            else:
                found: list[Json] = []
                for value in matches:
                    selected = self._select(step, value, last)
                    self._budget.spend(1 + len(selected))
                    found += selected
                matches = found
            single = single and selects_one(step, last=last)
        return matches

    def _containers(self, values: list[Json]) -> Iterator[Json]:
        """Yield every object and list in `values`, each before those inside it."""
        stack = [value for value in reversed(values) if isinstance(value, (dict, list))]
        while stack:
            container = stack.pop()
            refuse_omitted_list(container)
            self._budget.spend(1 + len(container))
            yield container
            children: Iterable[Json] = reversed(container.values() if isinstance(container, dict) else container)
            stack += [child for child in children if isinstance(child, (dict, list))]

    def _scan_applies_to(self, container: Json, step: Step) -> bool:
        """Whether a deep scan applies its next step to `container`."""
        match step:
            case Members(names):
                self._budget.spend(len(names) - 1)
                return isinstance(container, dict) and all(name in container for name in names)
            case Filter(condition):
                return bool(self._accepted(condition, [container]))
        return not isinstance(step, Call)

    def _select(self, step: Step, value: Json, last: bool) -> Sequence[Json]:
        refuse_omitted_list(value)
        match step:
            case Members(names) if isinstance(value, dict):
                self._budget.spend(len(names) - 1)
                if last and len(names) > 1:
                    return [{name: value[name] for name in names if name in value}]
                return [value[name] for name in names if name in value]
            case Indexes(indexes) if isinstance(value, list):
                self._budget.spend(len(indexes) - 1)
                return [value[index] for index in indexes if -len(value) <= index < len(value)]
            case Slice(start, stop) if isinstance(value, list):
                if start is None or stop is None:
                    return value[start:stop]
                # Given both ends, Jayway counts from one to the other: [1:-1] is empty, [-1:1] wraps around.
                return [value[index] for index in range(max(start, -len(value)), min(stop, len(value)))]
            case Wildcard() if isinstance(value, (dict, list)):
                return list(value.values()) if isinstance(value, dict) else value
            case Filter(condition) if isinstance(value, (dict, list)):
                return self._accepted(condition, value if isinstance(value, list) else [value])
            case Call(name, arguments):
                if name not in FUNCTIONS:
                    raise NoValue
                self._budget.spend(len(arguments))
                values = [self._operand(argument, value) for argument in arguments]
                return [FUNCTIONS[name](value, values, self._budget)]
        return ()

    def _accepted(self, condition: Condition, items: list[Json]) -> list[Json]:
        if not (test := self.tests.get(id(condition))):
            test = self.tests[id(condition)] = self._test(condition)
        accepted = []
        for item in items:
            try:
                if test(item):
                    accepted.append(item)
            except WrongOperand:
                pass
        return accepted

    def _test(self, condition: Condition) -> Test:
        """Turn a condition into a function. Matching on its syntax again for each item takes several times as long."""
        spend = self._budget.spend
        match condition:
            case Comparison(Path(relative=True, keys=keys, steps=()), operator, Literal(literal)):
                return self._member_test(keys, OPERATORS[operator], literal)
            case Comparison(left, operator, right):
                compare, operand = OPERATORS[operator], self._operand

                def holds(item: Json) -> bool:
                    return compare(operand(left, item), operand(right, item), self._budget)
            case Exists(path):
                holds = partial(self._exists, path)
            case Not(inner):
                negated = self._test(inner)

                def holds(item: Json) -> bool:
                    return not negated(item)
            case AllOf(conditions) | AnyOf(conditions):
                tests, deciding = list(map(self._test, conditions)), isinstance(condition, AnyOf)

                def holds(item: Json) -> bool:
                    for test in tests:
                        if bool(test(item)) is deciding:
                            return deciding
                    return not deciding

        def charged(item: Json) -> bool:
            spend(1)
            return holds(item)

        return charged

    def _member_test(self, keys: tuple[str, ...], compare: Operator, literal: Json) -> Test:
        """Return the test for the commonest condition, such as `@.a.b == 1`. It is charged as any comparison is."""
        budget, steps = self._budget, 2 + len(keys)

        def holds(value: Json) -> bool:
            budget.spend(steps)
            for key in keys:
                value = value.get(key) if isinstance(value, dict) else None
            return compare(value, literal, budget)

        return holds

    def _exists(self, path: Path, item: Json) -> bool:
        # An empty list of matches still exists, so only the steps before the first branching one count.
        self._budget.spend(len(path.steps))
        steps = path.steps
        for index, step in enumerate(steps):
            if not selects_one(step, last=index == len(steps) - 1):
                steps = steps[:index]
                break
        return bool(self._follow(self._start(path, item), steps))

    def _operand(self, operand: Operand, item: Json) -> Json:
        if isinstance(operand, Literal):
            return operand.value
        if isinstance(operand, Regex):
            return self._checked_regex(operand)
        if operand.relative:
            return self.value(operand, item)
        if id(operand) not in self._absolute:
            self._absolute[id(operand)] = self.value(operand, None)
        return self._absolute[id(operand)]

    def _checked_regex(self, regex: Regex) -> Regex:
        # Charge for compiling even if the program is cached, so that a result never depends on the cache.
        if regex not in self._regexes:
            self._regexes.add(regex)
            program = compiled(regex)
            self._budget.spend(_STEPS_TO_COMPILE_REGEX + (program.programsize if program else 0))
            if program is None:
                raise NoValue
        return regex
