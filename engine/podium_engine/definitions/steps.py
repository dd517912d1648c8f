"""A snapshot, compiled: each task knows its successor and has its expressions parsed."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import msgspec

from podium_engine.definitions.caching import Caching, caching_of
from podium_engine.definitions.inputs.script_members import members_named
from podium_engine.definitions.pins import Pinned, from_pins
from podium_engine.definitions.written_names import Name, names_reached_by
from podium_engine.expressions import Template, compile_template
from podium_engine.expressions.conditions import Condition, compile_condition
from podium_engine.model.definitions import ADDED_KIND, Enclosure, Phase, Snapshot, TaskDef, WorkflowTask, walk
from podium_engine.model.payload import encode, to_text
from podium_engine.model.records import Task
from podium_engine.model.secret_text import holds_references, read_stored
from podium_engine.model.wire import document

_PHASES: dict[str, Phase] = {"tryTasks": "try", "catchTasks": "catch", "finallyTasks": "finally"}
# The inputs of a wider fork are parsed as its branches are opened, in slices.
_MAX_BRANCHES_READ_AHEAD = 20


@dataclass(frozen=True, eq=False)
class Step:
    task: WorkflowTask
    # The task's type, or `ADDED_KIND` for an added type that the snapshot lists.
    kind: str
    definition: TaskDef
    trusted: bool
    trusts_definition: bool
    # The step that runs next. None at the end of a fork's branch, a loop's body or a TRY_CATCH's list.
    next: "Step | None"
    # Whether this is the last task of a fork's branch.
    ends_branch: bool
    in_loop: bool
    inside: Enclosure | None = None
    # The reference of the nearest FOR_EACH around it in its own definition.
    for_each_ref: str | None = None
    # The same for the nearest DO_WHILE.
    loop_ref: str | None = None
    # In a dynamic fork's child, the only names that did not come from data.
    written_names: frozenset[str] | None = None
    # The first step of each nested list, by the path that `WorkflowTask.task_lists` gives it. None for an empty list.
    children: "Mapping[str, Step | None]" = field(default_factory=dict)

    @cached_property
    def ref(self) -> str:
        return self.task.task_reference_name

    @cached_property
    def inner_refs(self) -> tuple[str, ...]:
        return tuple(task.task_reference_name for _, task in walk([self.task]))[1:]

    @cached_property
    def pinned_names(self) -> frozenset[Name]:
        """The definitions that this step will look up, and that its run pinned when it began."""
        written = self.written_names
        return frozenset(each for each in names_reached_by(self.task) if written is None or each.name in written)

    @cached_property
    def parameters(self) -> Template:
        return compile_template(self.task.input_parameters)

    @cached_property
    def refs_read_to_begin(self) -> frozenset[str]:
        """The references in this step's input, and in those of the first steps of its branches or its body."""
        begins_all = self.kind in ("FORK_JOIN", "DO_WHILE") and len(self.children) <= _MAX_BRANCHES_READ_AHEAD
        firsts = filter(None, self.children.values()) if begins_all else ()
        return frozenset().union(*(each.parameters.roots for each in (self, *firsts))) - {"workflow", self.ref}

    @cached_property
    def condition(self) -> Condition | None:
        """The condition of a DO_WHILE, a SWITCH or a DECISION, if as JavaScript it may not need the sandbox."""
        task = self.task
        sources = {"DO_WHILE": task.loop_condition, "SWITCH": task.expression, "DECISION": task.case_expression}
        return compile_condition(sources[self.kind] or "")

    @cached_property
    def members_in_loop_condition(self) -> dict[str, set[str | None]] | None:
        return members_named(self.task.loop_condition or "")

    @cached_property
    def caching(self) -> Caching | None:
        return caching_of(self.task)

    @cached_property
    def template_defaults(self) -> Template:
        """The members of the TaskDef's inputTemplate that the task's own parameters do not set."""
        given, template = self.task.input_parameters, self.definition.input_template
        return compile_template({key: value for key, value in template.items() if given.get(key) is None})

    @cached_property
    def task_json(self) -> msgspec.Raw:
        return msgspec.Raw(encode(document(self.task)))

    @cached_property
    def definition_json(self) -> msgspec.Raw:
        return msgspec.Raw(encode(document(self.definition)))

    def renamed(self, definition: TaskDef) -> "Step":
        """Return this step with a name and a TaskDef chosen at run time."""
        task = msgspec.structs.replace(self.task, name=definition.name, task_definition=definition)
        return replace(self, task=task, definition=definition)


class _Around(NamedTuple):
    in_loop: bool
    inside: Enclosure | None
    for_each_ref: str | None = None
    loop_ref: str | None = None

    def entering(self, task: WorkflowTask, path: str) -> "_Around":
        """Return what surrounds the tasks of the list at `path` in `task`."""
        if task.type == "DO_WHILE":
            inside = self.inside and msgspec.structs.replace(self.inside, loops=self.inside.loops + 1)
            return self._replace(in_loop=True, inside=inside, loop_ref=task.task_reference_name)
        if task.type == "FOR_EACH":
            return _Around(True, Enclosure(task.task_reference_name, "try", is_item=True), task.task_reference_name)
        if task.type == "TRY_CATCH":
            return self._replace(inside=Enclosure(task.task_reference_name, _PHASES[path]))
        return self


class Plan:
    def __init__(self, snapshot: Snapshot, *, is_fragment: bool = False) -> None:
        self.snapshot = snapshot
        self.definition = snapshot.definition
        self._written_names = frozenset(snapshot.written_names) if is_fragment else None
        self.steps: dict[str, Step] = {}
        # For each reference, the JOINs that wait for it.
        self.joined_by: dict[str, list[str]] = {}
        self.first = self._link(self.definition.tasks, None, _Around(False, snapshot.inside), in_branch=False)

    @cached_property
    def text(self) -> str:
        return to_text(self.snapshot)

    @cached_property
    def hash(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:32]

    @cached_property
    def pinned(self) -> Pinned:
        return from_pins(self.snapshot.pins)

    @cached_property
    def pinned_for_starts(self) -> Pinned:
        return from_pins(self.snapshot.started_pins)

    @cached_property
    def output(self) -> Template:
        return compile_template(self.definition.output_parameters)

    @cached_property
    def definition_json(self) -> msgspec.Raw:
        return msgspec.Raw(encode(document(self.definition)))

    @cached_property
    def refs_read(self) -> frozenset[str]:
        """The references outside FOR_EACH bodies that some task's input names, except as the source of a list."""
        readers = (step for step in self.steps.values() if step.kind not in ("FOR_EACH", "DO_WHILE"))
        return frozenset().union(*(step.parameters.roots for step in readers)) - {"workflow", *self.item_refs}

    @cached_property
    def item_refs(self) -> frozenset[str]:
        """The references in the body of any FOR_EACH."""
        return frozenset(ref for ref, step in self.steps.items() if step.for_each_ref)

    def containers_of(self, ref: str) -> list[Step]:
        """The forks, switches, loops and TRY_CATCHes around a task, outermost first."""
        return [step for step in reversed(self.steps.values()) if ref in step.inner_refs]

    def _link(self, tasks: list[WorkflowTask], after: Step | None, around: _Around, *, in_branch: bool) -> Step | None:
        """Compile a list backwards, and return its first step."""
        for task in reversed(tasks):
            after = self._compile(task, after, around, ends_branch=in_branch and after is None)
        return after if tasks else None

    def _compile(self, task: WorkflowTask, after: Step | None, around: _Around, *, ends_branch: bool) -> Step:
        def link(path: str, tasks: list[WorkflowTask]) -> Step | None:
            if task.type in ("SWITCH", "DECISION"):
                # A case continues with whatever follows the switch. Every other nested list ends on its own.
                return self._link(tasks, after, around, in_branch=ends_branch)
            return self._link(tasks, None, around.entering(task, path), in_branch=task.type == "FORK_JOIN")

        ref = task.task_reference_name
        assert task.task_definition is not None, "a snapshot binds every task"
        self.steps[ref] = step = Step(
            task=task,
            kind=ADDED_KIND if task.type in self.snapshot.added_types else task.type,
            definition=task.task_definition,
            trusted=self.snapshot.trusted,
            trusts_definition=self.snapshot.trusted or ref in self.snapshot.trusted_task_defs,
            next=after,
            ends_branch=ends_branch,
            in_loop=around.in_loop,
            inside=around.inside,
            for_each_ref=around.for_each_ref,
            loop_ref=around.loop_ref,
            written_names=self._written_names,
            children={path: link(path, tasks) for path, tasks in task.task_lists()},
        )
        if task.type in ("JOIN", "EXCLUSIVE_JOIN"):
            for joined in {*task.join_on, *task.default_exclusive_join_task}:
                self.joined_by.setdefault(joined, []).append(ref)
        return step


_decode_snapshot = msgspec.json.Decoder(Snapshot).decode


def _read_snapshot(text: str) -> Snapshot:
    """Decode a snapshot. A snapshot that was built from a run's data may hold references to secrets."""
    return msgspec.convert(read_stored(text), Snapshot) if holds_references(text) else _decode_snapshot(text)


def plan_from_text(text: str) -> Plan:
    return Plan(_read_snapshot(text))


def _fragment(text: str) -> Plan:
    return Plan(_read_snapshot(text), is_fragment=True)


_small_fragment = lru_cache(maxsize=256)(_fragment)


def fragment_from_text(text: str) -> Plan:
    """Return the plan of a dynamic fork's child. It embeds the child's input, so only small plans are cached."""
    return _small_fragment(text) if len(text) < 16_000 else _fragment(text)


def plan_of(task: Task, run_plan: Plan) -> Plan:
    return fragment_from_text(task.fragment) if task.fragment else run_plan


def step_of(task: Task, run_plan: Plan) -> Step:
    step = (plan_of(task, run_plan) if task.fragment else run_plan).steps.get(task.ref) or _former_step(task)
    return step.renamed(msgspec.json.decode(task.definition, type=TaskDef)) if task.definition else step


def _former_step(task: Task) -> Step:
    """Describe an attempt whose task a corrected definition lacks. A FOR_EACH item keeps those until it resumes."""
    definition = TaskDef(name=task.def_name)
    written = WorkflowTask(name=task.def_name, task_reference_name=task.ref, type=task.kind, task_definition=definition)
    return Step(written, task.kind, definition, False, False, next=None, ends_branch=False, in_loop=True)
