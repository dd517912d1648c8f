"""Matching the attempts of a run, or of one FOR_EACH item, to a corrected definition.

The definition is followed from its first task. Finished work must be found in its place and in its order. The first
task of a list that has no attempt is where the run continues, and the unfinished attempts that are left over are void.
Nothing is changed until the whole match has succeeded.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from msgspec.structs import replace

from podium_engine.decider.control_flow.dynamic_fork import children_again
from podium_engine.decider.control_flow.for_each import items
from podium_engine.decider.control_flow.for_each.output import with_list
from podium_engine.decider.control_flow.for_each.spec import input_problems
from podium_engine.decider.control_flow.fork import require_join
from podium_engine.decider.control_flow.loop import describe_iteration
from podium_engine.decider.control_flow.nesting import turned_back
from podium_engine.decider.control_flow.try_scopes import ERROR_KEYS, is_earlier
from podium_engine.decider.inputs import BadInput, CannotMap, input_of, set_input
from podium_engine.decider.operator import operator_for
from podium_engine.decider.records import TaskPosition
from podium_engine.decider.recovery.rebuilding import WAITING_TYPES
from podium_engine.decider.slices import parts
from podium_engine.decider.state import RunState
from podium_engine.definitions.steps import Plan, Step, plan_of
from podium_engine.definitions.upgrades import Differences
from podium_engine.expressions import ExpressionTooLarge
from podium_engine.model.definitions import WorkflowTask, walk
from podium_engine.model.errors import Conflict
from podium_engine.model.loops import item_path
from podium_engine.model.needs import Need
from podium_engine.model.payload import JsonObject, Payload, to_text
from podium_engine.model.records import Task
from podium_engine.views.masking import Mask

# A FOR_EACH that has started more items is taken to have finished work, since one transaction cannot read them all.
_MAX_ITEMS_READ = 200
_JOINS = ("JOIN", "EXCLUSIVE_JOIN")
_FORKS = ("FORK_JOIN", "FORK_JOIN_DYNAMIC")
_SWITCHES = ("SWITCH", "DECISION")
UNRESOLVABLE = (BadInput, CannotMap, ExpressionTooLarge)

# Whether the run can still continue in a list: it can, only where it was already going to because the list's JOIN has
# completed, or it cannot.
_Reach: TypeAlias = Literal["open", "joined", "closed"]


class Unmappable(Conflict):
    """A run's finished work does not fit its corrected definition."""

    def __init__(self, run: RunState, why: str, plan: Plan | None = None) -> None:
        """`plan` is the corrected definition, if the run has not moved to it yet."""
        definition, execution = (plan or run.plan).definition, run.execution
        # The cause may be an error that quotes the run's data.
        with_input = (replace(execution, input=each) for each in run.loaded.met.get(Need("input"), ()))
        shown = Mask(definition.masked_fields, [execution, *with_input, *run.tasks.values()]).reason(why)
        super().__init__(
            f"Workflow {execution.id} cannot continue on version {definition.version} of {execution.name}: {shown}."
        )


class Start(NamedTuple):
    """A task that has no attempt, and at which the run continues."""

    step: Step
    place: TaskPosition
    # The finished task that leads to it. None if it is the first of its list.
    after: Task | None = None
    # For a dynamic fork's JOIN, the input with which the fork had created it. For its child, that JOIN's reference.
    input: Payload | None = None
    join_ref: str | None = None


@dataclass
class Fit:
    differences: Differences
    starts: list[Start] = field(default_factory=list)
    # By id: the attempts to discard, and the new inputs of the forks, JOINs and loops that stay.
    void: dict[str, Task] = field(default_factory=dict)
    inputs: dict[str, Payload] = field(default_factory=dict)
    # The new snapshot of a dynamic fork's child, by the id of each of its attempts, and the plan of each snapshot.
    fragments: dict[str, str] = field(default_factory=dict)
    plans: dict[str, Plan] = field(default_factory=dict)
    # The discarded attempt that a rerun starts from, if its task is still in its place.
    again: Task | None = None


def fit_run(run: RunState, tasks: list[Task], differences: Differences, kept: Task | None, again: Task | None) -> Fit:
    """`kept` must stay although it is unfinished, and `again` is to run again although it may have finished."""
    return _Matching(run, tasks, differences, kept, again).match(run.plan.definition.tasks, TaskPosition())


def fit_item(run: RunState, loop: Task, index: int, differences: Differences) -> Fit:
    place = _start_of_item(loop, index)
    matching = _Matching(run, run.tasks_of_items(filter(None, [place.item_path])), differences, None, None)
    return matching.match([] if loop.fragment else run.step(loop).task.loop_over, place)


def _start_of_item(loop: Task, index: int) -> TaskPosition:
    path = item_path(loop.item_path, loop.id, index)
    return TaskPosition(loop.id, loop.id, index + 1, items.suffix_of(loop, index), loop.fragment, path)


def has_work(run: RunState, task: Task) -> bool:
    """Whether an attempt stands for work that must not be repeated. Control flow does none of its own."""
    if task.kind == "FOR_EACH" and task.passes:
        if task.passes > _MAX_ITEMS_READ or run.json(task.output).get("completedCount"):
            return True
        inside = run.tasks_of_items(item_path(task.item_path, task.id, index) for index in range(task.passes))
        return any(each.child_id or has_work(run, each) for each in inside)
    is_control_flow = task.kind in (*WAITING_TYPES, "TERMINATE") or operator_for(task.kind).expands
    return task.status.startswith("COMPLETED") and not is_control_flow


def displacement(run: RunState, task: Task, differences: Differences) -> str | None:
    """Say what the corrected definition does to an attempt's task, if that is no longer in its place."""
    if task.fragment:
        return None
    if task.ref not in run.plan.steps:
        return f"lacks {task.ref!r}"
    if task.status == "SKIPPED":
        return None
    is_retyped = run.plan.steps[task.ref].kind != task.kind
    return differences.displaced.get(task.ref) or (f"changes the type of {task.ref!r}" if is_retyped else None)


class _Matching:
    def __init__(
        self, run: RunState, tasks: list[Task], differences: Differences, kept: Task | None, again: Task | None
    ) -> None:
        self._run, self._tasks, self._kept, self._again = run, tasks, kept, again
        self._fit, self._changed, self._added = Fit(differences), differences.changed, differences.added
        self._skipped = set(run.progress.skipped) | {task.ref for task in tasks if task.status == "SKIPPED"}
        # The ids of the dynamic forks and finished FOR_EACH tasks to compare with the corrected definition. Those of
        # earlier iterations are left out, since their inputs would now resolve to the values of a later one.
        self._compared: set[str] = set()
        # The task without an attempt at which the match of a list has last stopped.
        self._not_run: Step | None = None
        self._attempts: defaultdict[tuple[str, str], list[Task]] = defaultdict(list)
        self._followers: defaultdict[str | None, list[Task]] = defaultdict(list)
        for task in tasks:
            if task.status != "SKIPPED":
                self._followers[task.after_id].append(task)
                if not task.fragment:
                    self._attempts[task.ref, task.suffix].append(task)

    def match(self, written: list[WorkflowTask], place: TaskPosition) -> Fit:
        fit = self._fit
        displaced = [(task, why) for task in self._tasks if (why := displacement(self._run, task, fit.differences))]
        # Finished tasks come first, so that a refusal names the task that was itself changed.
        for task, why in sorted(displaced, key=lambda each: each[0].status != "COMPLETED" or each[0].kind in _FORKS):
            self._make_void(task, f"the corrected definition {why}")
        count = None
        # A void attempt may have been matched before it was found to be void.
        while count != len(fit.void):
            count, fit.starts = len(fit.void), []
            self._follow(written, place, None, "open")
        for task in self._tasks:
            if task.id not in fit.void and task is not self._again:
                try:
                    with self._run.in_item(task.item_path):
                        self._correct(task)
                except UNRESOLVABLE as error:
                    raise Unmappable(self._run, f"the input of {task.name!r} cannot be built: {error}") from None
        return fit

    def _follow(
        self, written: list[WorkflowTask], place: TaskPosition, last: Task | None, reach: _Reach
    ) -> Task | Literal[False] | None:
        """Match a list. Return the task that its end was reached with, or False if the run is not at its end yet."""
        seq = 0
        for index, each in enumerate(written):
            step = self._run.plan.steps[each.task_reference_name]
            if step.ref in self._skipped and not self._attempts_of(step.ref, place):
                continue
            if not (attempts := self._attempts_of(step.ref, place)) or self._starts_over(attempts, reach):
                self._continue_at(step, place, last, reach, written[index:])
                self._not_run = step
                return False
            if attempts[0].seq < seq:
                self._make_void(attempts[0], f"the corrected definition has {step.ref!r} in another order")
                return False
            seq, self._not_run = attempts[0].seq, None
            if not (last := self._follow_inside(step, attempts[-1], reach) or None):
                self._clear(written[index + 1 :], place, self._not_run or step, reach)
                return False
            place = TaskPosition.after(last)
        return last

    def _follow_inside(self, step: Step, task: Task, reach: _Reach) -> Task | Literal[False] | None:
        """Match the lists of a task. Return the task that leads to its successor, if the run has got that far."""
        if task is self._again:
            return False
        is_done = task.status.startswith("COMPLETED")
        inner: _Reach = "closed" if is_done or reach == "closed" else "open"
        if task.kind in _SWITCHES and task.status == "COMPLETED":
            return self._follow(self._case_of(step, task), TaskPosition.after(task), task, reach)
        if task.kind == "FOR_EACH" and task.status == "COMPLETED" and self._is_comparable(task):
            self._compared.add(task.id)
        if task.kind in _FORKS:
            self._follow_fork(step, task, reach)
        elif task.kind == "TRY_CATCH" and task.started_at:
            self._follow_try_catch(step, task, inner)
        elif task.kind in ("DO_WHILE", "FOR_EACH") and task.passes:
            self._follow_loop(step, task, inner)
        return task if task.continued or (is_done and task.kind != "TERMINATE") else False

    def _case_of(self, step: Step, switch: Task) -> list[WorkflowTask]:
        lists = dict(step.task.task_lists())
        # The stored value does not name the case if it came from a secret.
        taken = {each.ref for each in self._followers[switch.id] if each.id not in self._fit.void}
        by_tasks = (tasks for tasks in lists.values() if any(each.task_reference_name in taken for each in tasks))
        by_value = lists.get(f"decisionCases.{self._run.json(switch.input).get('case')}")
        is_default = by_value is None or (not by_value and switch.kind == "DECISION")
        return next(by_tasks, lists["defaultCase"] if is_default else by_value or [])

    def _follow_fork(self, step: Step, fork: Task, reach: _Reach) -> None:
        if reach != "closed":
            self._compared.add(fork.id)
        if fork.status != "COMPLETED":
            refs = {step.ref} & self._changed or self._added.intersection(step.inner_refs)
            is_reshaped = refs or any(each.id in self._fit.void for each in self._followers[fork.id])
            if is_reshaped and fork.name in self._run.progress.forks:
                raise Unmappable(self._run, f"the fork {fork.name!r} was still opening its branches, and has changed")
            return
        try:
            require_join(step)
        except CannotMap:
            raise Unmappable(self._run, f"the corrected definition has no JOIN after {step.ref!r}") from None
        place = TaskPosition.after(fork)
        joins = self._attempts_of(step.next.ref, place) if step.next else []
        if joins and joins[-1].status == "COMPLETED":
            self._compared.add(fork.id)
        if reach == "open" and joins and joins[-1].status.startswith("COMPLETED"):
            reach = "joined"
        for _, branch in step.task.task_lists():
            self._follow(branch, place, fork, reach)

    def _follow_try_catch(self, step: Step, task: Task, reach: _Reach) -> None:
        output = self._run.json(task.output)
        # A retry goes back to this list, and runs the later ones again.
        current = output.get("phase", "try") if task.is_open else turned_back(task).value["phase"]
        for phase, (_, written) in zip(ERROR_KEYS, step.task.task_lists(), strict=True):
            if reach == "open" and phase == current:
                self._follow(written, TaskPosition.after(task), None, "open")
            elif (reach == "closed" or is_earlier(phase, current)) and (phase != "catch" or output.get("caught")):
                self._follow(written, TaskPosition.after(task), None, "closed")

    def _follow_loop(self, step: Step, loop: Task, reach: _Reach) -> None:
        if reach == "closed":
            if new := next((ref for ref in step.inner_refs if ref in self._added), None):
                raise Unmappable(
                    self._run, f"the loop {loop.name!r} has finished, so its new task {new!r} would not run"
                )
        elif loop.kind == "DO_WHILE":
            place = TaskPosition(loop.id, loop.id, loop.passes, f"{loop.suffix}__{loop.passes}", None, loop.item_path)
            self._follow(step.task.loop_over, place, None, "open")
        else:
            for scope in items.open_items(self._run, loop):
                self._follow(step.task.loop_over, _start_of_item(loop, items.index_of(scope)), None, "open")

    def _attempts_of(self, ref: str, place: TaskPosition) -> list[Task]:
        return [task for task in self._attempts.get((ref, place.suffix), ()) if task.id not in self._fit.void]

    def _starts_over(self, attempts: list[Task], reach: _Reach) -> bool:
        """Make a corrected control task void if nothing has come of it, so that it chooses again."""
        task = attempts[-1]
        decides = task.kind in (*_SWITCHES, *_FORKS, "DO_WHILE", "FOR_EACH", "TERMINATE")
        if not (decides and reach == "open" and task.ref in self._changed):
            return False
        led_to = list(self._with_followers(attempts[0]))
        # A child may have finished work, which only the child can tell. It resumes instead.
        if any(each is self._again or each.child_id or self._must_stay(each) for each in led_to):
            return False
        self._fit.void.update((each.id, each) for each in led_to)
        return True

    def _continue_at(
        self, step: Step, place: TaskPosition, last: Task | None, reach: _Reach, rest: list[WorkflowTask]
    ) -> None:
        self._clear(rest, place, step, reach)
        former = [each for each in self._followers[place.after_id] if each.id in self._fit.void]
        if reach == "open" or (reach == "joined" and last and (former or not last.continued)):
            join = next((each for each in former if each.kind == step.kind == "JOIN"), None)
            is_dynamic = last is not None and last.kind == "FORK_JOIN_DYNAMIC"
            self._fit.starts.append(Start(step, place, last, join.input if join and is_dynamic else None))
        elif step.ref in self._added:
            where = f"after {last.name!r}" if last else "in a list"
            raise Unmappable(self._run, f"{step.ref!r} would not run, since it is new {where} that the run has left")

    def _clear(self, written: list[WorkflowTask], place: TaskPosition, unfinished: Step, reach: _Reach) -> None:
        """Make void the attempts of tasks that come after an unfinished one. None of them may have finished."""
        why = f"the corrected definition puts {unfinished.ref!r}, which has not run, ahead of it"
        for _, each in walk(written):
            for task in self._attempts_of(each.task_reference_name, place)[:1]:
                if reach == "closed":
                    self._require_no_work(self._with_followers(task), why)
                else:
                    self._make_void(task, why)

    def _make_void(self, task: Task, why: str) -> None:
        led_to = list(self._with_followers(task))
        self._require_no_work(led_to, why)
        self._fit.void.update((each.id, each) for each in led_to)

    def _require_no_work(self, tasks: Iterable[Task], why: str) -> None:
        if staying := next(filter(self._must_stay, tasks), None):
            state = "was skipped" if staying.status == "SKIPPED" else "has finished"
            if staying is self._kept:
                state = "leads to the run that is being recovered"
            elif not staying.status.startswith(("COMPLETED", "SKIPPED")):
                state = "has items that may have finished work"
            raise Unmappable(self._run, f"its task {staying.name!r} {state}, and {why}")

    def _must_stay(self, task: Task) -> bool:
        return task is self._kept or (
            task is not self._again and (task.status == "SKIPPED" or has_work(self._run, task))
        )

    def _with_followers(self, task: Task) -> Iterator[Task]:
        remaining = [task]
        while remaining:
            if (task := remaining.pop()).id not in self._fit.void:
                yield task
                remaining += reversed(self._followers[task.id])

    def _correct(self, task: Task) -> None:
        """Give a fork, JOIN or loop that stays what the corrected definition says for the rest of its work."""
        if task.kind == "FORK_JOIN_DYNAMIC" and (task.id in self._compared or task.id in self._fit.fragments):
            self._correct_dynamic_fork(task)
        if task.fragment or task.ref not in self._changed or task.kind not in WAITING_TYPES:
            return
        run, step, before = self._run, self._run.step(task), self._run.tasks.get(task.after_id or "")
        is_finished = task.status.startswith(("COMPLETED", "SKIPPED"))
        if is_finished and task.id not in self._compared:
            return
        if task.kind in _JOINS and before and before.kind == "FORK_JOIN_DYNAMIC":
            return
        values, is_same_list = operator_for(task.kind).input(run, step, task), True
        if task.kind == "FOR_EACH" and (task.passes or is_finished):
            if problem := next(iter(input_problems(values)), None):
                raise BadInput(" ".join(problem))
            stored = input_of(run, task)
            is_same_list = values["items"] == with_list(run, task, stored)["items"]
            values = values | {"items": stored["items"]}
        elif task.kind == "DO_WHILE" and task.passes:
            describe_iteration(run, probe := replace(task), step)
            is_same_list = run.json(probe.output).get("loopItem") == run.json(task.output).get("loopItem")
        if not is_same_list:
            state = "has finished" if is_finished else "has begun its work"
            raise Unmappable(run, f"the loop {task.name!r} {state}, and the corrected definition gives it another list")
        if not is_finished:
            self._set_input(task, values)

    def _set_input(self, task: Task, values: JsonObject) -> None:
        set_input(self._run, probe := replace(task), values)
        self._fit.inputs[task.id] = probe.input

    def _correct_dynamic_fork(self, fork: Task) -> None:
        """Bind the unfinished children again, and start or refuse the children that the correction adds."""
        run, fit = self._run, self._fit
        firsts = [each for each in self._followers[fork.id] if each.fragment != fork.fragment]
        attempts = {first.ref: list(self._with_followers(first)) for first in firsts}
        unfinished = {ref for ref, own in attempts.items() if any(map(self._is_unfinished, own))}
        is_changed = fork.ref in self._changed
        if not (unfinished or (is_changed and self._is_comparable(fork))):
            return
        if fragment := fit.fragments.get(fork.id):
            fork = replace(fork, fragment=fragment)
        step, state = run.step(fork), run.progress.forks.get(fork.name)
        stored = run.json(Payload(parts.first(run, state.input))) if state else input_of(run, fork)
        values = operator_for(fork.kind).input(run, step, fork) if is_changed else stored
        children = self._children_of(fork, values, attempts.keys())
        if is_changed:
            begun = (each for each in firsts if each.ref not in unfinished or each.child_id)
            self._refuse_moved_children(fork, [each for each in begun if each.ref in children], children)
            if unfinished or state or children.keys() != attempts.keys():
                self._set_input(fork, values | {"forkedTasks": list(children)})
        # A fork that was still opening its branches opens the rest itself.
        new, gone = [] if state else [ref for ref in children if ref not in attempts], set[str]()
        for first in firsts:
            plan, text = children.get(first.ref, (None, ""))
            if not plan or _shape(plan) != _shape(plan_of(first, run.plan)):
                self._make_void(first, f"the corrected fork {fork.name!r} has no such child")
                gone.update(each.ref for each in attempts[first.ref])
                new += [first.ref] if plan else []
            elif first.ref in unfinished:
                fit.plans[text] = plan
                fit.fragments.update((each.id, text) for each in attempts[first.ref] if each.fragment == first.fragment)
        if new or gone:
            self._replace_children(fork, gone, {ref: children[ref] for ref in new})

    def _children_of(self, fork: Task, values: JsonObject, known: AbstractSet[str]) -> dict[str, tuple[Plan, str]]:
        """Generated references depend on whether the fork was its run's first, which only those references show."""
        children: dict[str, tuple[Plan, str]] = {}
        for is_first in (True, False):
            bound = children_again(self._run, self._run.step(fork), fork, values, is_first=is_first)
            children = {plan.first.ref: (plan, text) for plan, text in bound if plan.first}
            if not known.isdisjoint(children):
                break
        return children

    def _replace_children(self, fork: Task, gone: set[str], new: dict[str, tuple[Plan, str]]) -> None:
        """Start the new children of a dynamic fork, and make its JOIN wait for those instead of `gone`."""
        followers = (each for each in self._followers[fork.id] if each.id not in self._fit.void)
        join = next((each for each in followers if each.kind == "JOIN" and each.fragment == fork.fragment), None)
        steps = [plan.steps[ref] for ref, (plan, _) in new.items()]
        # Which task ends a child that expands is known only once it has, and the JOIN must name that task.
        is_plain = not any(operator_for(step.kind).expands or step.ref in self._run.plan.steps for step in steps)
        if not (join and self._is_unfinished(join) and is_plain):
            raise Unmappable(self._run, f"the fork {fork.name!r} has begun its work, and cannot take these children")
        given = self._run.json(join.input)
        self._set_input(join, given | {"joinOn": [*(ref for ref in given["joinOn"] if ref not in gone), *new]})
        for step, (_, text) in zip(steps, new.values(), strict=True):
            place = replace(TaskPosition.after(fork), fragment=text)
            self._fit.starts.append(Start(step, place, fork, join_ref=join.ref))

    def _is_comparable(self, finished: Task) -> bool:
        """A list that comes from a variable may differ now only because a later task has set that variable."""
        is_unchanged = finished.ref in self._fit.differences.readers
        return not (is_unchanged and "variables" in to_text(self._run.step(finished).task.input_parameters))

    def _is_unfinished(self, task: Task) -> bool:
        return task is self._again or not (task.retried or task.status.startswith("COMPLETED"))

    def _refuse_moved_children(self, fork: Task, begun: list[Task], children: dict[str, tuple[Plan, str]]) -> None:
        """Children are matched by reference, which may be an index. In a reordered list that would repeat work."""
        given = {ref: _parameters(plan.steps[ref]) for ref, (plan, _) in children.items()}
        known = set(given.values())
        for child in begun:
            if (old := _parameters(self._run.step(child))) != given[child.ref] and old in known:
                why = f"its task {child.name!r} has begun, and the fork {fork.name!r} would give its input to another"
                raise Unmappable(self._run, why)


def _parameters(step: Step) -> str:
    return to_text({key: value for key, value in step.task.input_parameters.items() if key != "__index"})


def _shape(plan: Plan) -> list[tuple[str, str]]:
    return [(ref, step.kind) for ref, step in plan.steps.items()]
