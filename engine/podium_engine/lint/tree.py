"""The position of each task in a workflow, which determines the tasks that can have run before it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from podium_engine.definitions.written_names import written_children
from podium_engine.model.definitions import WorkflowDef, WorkflowTask, walk
from podium_engine.model.payload import to_text

SWITCHES = ("SWITCH", "DECISION")
FORKS = ("FORK_JOIN", "FORK_JOIN_DYNAMIC")
LOOPS = ("DO_WHILE", "FOR_EACH")
_INPUT_READ = re.compile(r"(?<![\w-])([\w-]++)(?:\.input\b|\['input'\]|\})")


@dataclass(eq=False)
class Branch:
    """A list of tasks: the workflow's own, a case, a fork's branch, a loop's body, or a list of a TRY_CATCH."""

    owner: "Node | None"
    path: str
    number: int
    nodes: "list[Node]" = field(default_factory=list)
    # The last index that any JOIN waits for, and the last that a JOIN in a sibling branch waits for.
    joined_to: int = -1
    joined_across_to: int = -1

    @property
    def kind(self) -> str:
        return self.owner.task.type if self.owner else ""


@dataclass(eq=False)
class Node:
    task: WorkflowTask
    branch: Branch
    index: int
    # The tasks around it, outermost first, and then itself.
    lineage: "tuple[Node, ...]" = ()
    branches: list[Branch] = field(default_factory=list)

    @property
    def path(self) -> str:
        return f"{self.branch.path}[{self.index}]"

    @property
    def ref(self) -> str:
        return self.task.task_reference_name

    @property
    def previous(self) -> "Node | None":
        return self.branch.nodes[self.index - 1] if self.index else None

    @property
    def next(self) -> "Node | None":
        return self.branch.nodes[self.index + 1] if self.index + 1 < len(self.branch.nodes) else None

    @property
    def is_unjoined(self) -> bool:
        """Whether it is in a fork's branch, past the last task there that a JOIN waits for."""
        return self.branch.kind == "FORK_JOIN" and self.index > self.branch.joined_to

    @property
    def awaited(self) -> list[str]:
        """A JOIN after a dynamic fork waits for the fork's children, whatever it lists."""
        follows_dynamic = self.previous and self.previous.task.type == "FORK_JOIN_DYNAMIC"
        return self.task.join_on if self.task.type == "JOIN" and not follows_dynamic else []


class Order(Enum):
    """The position of another task, relative to this one."""

    ITSELF = auto()
    AROUND = auto()
    INSIDE = auto()
    EARLIER = auto()
    LATER = auto()
    EXCLUSIVE = auto()
    PARALLEL = auto()


class Relation(NamedTuple):
    order: Order
    # The tasks that enclose both, and the rest of the lineage of this task and of the other.
    shared: tuple[Node, ...]
    here: tuple[Node, ...]
    there: tuple[Node, ...]

    @property
    def in_loop(self) -> bool:
        """Whether an earlier iteration may have run the other task. An item of a FOR_EACH sees only its own tasks."""
        loops = [node.task.type for node in self.shared if node.task.type in LOOPS]
        return loops[-1:] == ["DO_WHILE"]


def relation(this: Node, other: Node) -> Relation:
    level, last = 0, min(len(this.lineage), len(other.lineage)) - 1
    while level < last and this.lineage[level] is other.lineage[level]:
        level += 1
    here, there = this.lineage[level], other.lineage[level]
    if here is there:
        order = Order.ITSELF if this is other else Order.AROUND if there is other else Order.INSIDE
    elif here.branch is not there.branch and here.branch.kind in SWITCHES:
        order = Order.EXCLUSIVE
    elif here.branch is not there.branch and here.branch.kind == "FORK_JOIN":
        order = Order.PARALLEL
    else:
        order = Order.EARLIER if (there.branch.number, there.index) < (here.branch.number, here.index) else Order.LATER
    return Relation(order, this.lineage[:level], this.lineage[level:], other.lineage[level:])


class Tree:
    def __init__(self, definition: WorkflowDef) -> None:
        self.definition = definition
        self.nodes = list(_nodes(definition.tasks, Branch(None, "tasks", 0)))
        self.by_ref = {node.ref: node for node in reversed(self.nodes)}
        self._by_name = {node.task.name: node for node in reversed(self.nodes)}
        self.forks_dynamically = any(node.task.type == "FORK_JOIN_DYNAMIC" for node in self.nodes)
        for join in self.nodes:
            for target in filter(None, map(self.by_ref.get, join.awaited)):
                order, _, _, there = relation(join, target)
                for node in there:
                    node.branch.joined_to = max(node.branch.joined_to, node.index)
                if order is Order.PARALLEL:
                    there[0].branch.joined_across_to = max(there[0].branch.joined_across_to, there[0].index)

    def is_forked(self, ref: str) -> bool:
        """Whether a dynamic fork's input lists a child with this reference, or the fork could generate it."""
        return ref.startswith("_") or ref in self._forked_refs

    def reads_input_of(self, ref: str) -> bool:
        """Whether an expression or a script may read this task's input."""
        return ref in self._inputs_read

    @cached_property
    def _forked_refs(self) -> set[str]:
        forks = (node.task for node in self.nodes if node.task.type == "FORK_JOIN_DYNAMIC")
        return {task.task_reference_name for fork in forks for _, task in walk(list(written_children(fork)))}

    @cached_property
    def _inputs_read(self) -> set[str]:
        # `findall` would hold the interpreter lock, and so the event loop, for the whole of a large definition.
        return {found[1] for found in _INPUT_READ.finditer(to_text(self.definition))}

    def named_instead(self, name: str) -> str | None:
        """Return the fix if `name`, which was used as a reference, is a task's name."""
        node = self._by_name.get(name)
        return f"That is a task's name. Its reference is {node.ref!r}." if node else None


def _nodes(tasks: list[WorkflowTask], branch: Branch) -> Iterator[Node]:
    for index, task in enumerate(tasks):
        node = Node(task, branch, index)
        node.lineage = (*(branch.owner.lineage if branch.owner else ()), node)
        branch.nodes.append(node)
        yield node
        for number, (name, nested) in enumerate(task.task_lists()):
            node.branches.append(Branch(node, f"{node.path}.{name}", number))
            yield from _nodes(nested, node.branches[-1])
