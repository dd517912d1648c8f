"""What the runs of one snapshot have a copy of, and what they may still read from the server."""

from typing import NamedTuple

from podium_engine.definitions.steps import plan_from_text
from podium_engine.definitions.uses import Use, uses_in
from podium_engine.features.usage.model import Effect, Item
from podium_engine.features.usage.registered import Registered
from podium_engine.model.definitions import TaskDef, WorkflowDef, walk


class Dependencies(NamedTuple):
    copies: frozenset[Item]
    # Read when they are needed. This includes the names that data chooses.
    live: frozenset[Use]
    # The names of tasks that obey the current limits of the task definition with that name.
    limited: frozenset[str]


def dependencies_of(snapshot_text: str) -> Dependencies:
    """Follow the look-ups of `Catalog`, through every run that one with this snapshot may start."""
    plan = plan_from_text(snapshot_text)
    own, pins = plan.definition, (plan.pinned, plan.pinned_for_starts)
    copies, live, limited = set[Item](), set[Use](), set[str]()
    # Only a registered definition has a `createTime`.
    if own.create_time is not None:
        copies.add(Item("workflow", own.name, own.version))
    for _, task in walk(own.tasks):
        if task.task_definition and task.task_definition.create_time is not None:
            copies.add(Item("task", task.name))
            limited.add(task.name)

    pending: list[tuple[WorkflowDef | TaskDef, int]] = [(own, 0)]
    seen: set[tuple[Item, int]] = set()
    while pending:
        definition, starts_before = pending.pop()
        for use in uses_in(definition):
            starts, name = starts_before + use.starts, use.name or ""
            copy: WorkflowDef | TaskDef | None = None
            if use.takes == "limits":
                limited.add(name)
                continue
            if use.takes == "copy" and starts < len(pins):
                if use.kind == "workflow":
                    copy = pins[starts].workflow_defs.get((name, use.version if isinstance(use.version, int) else None))
                elif name in pins[starts].task_defs:
                    limited.add(name)
                    # The run has also recorded that no task definition had this name.
                    if not (copy := pins[starts].task_defs[name]):
                        continue
            if not copy:
                live.add(use._replace(task=None, starts=0))
                continue
            item = Item(use.kind, name, copy.version if isinstance(copy, WorkflowDef) else None)
            copies.add(item)
            if (item, starts) not in seen:
                seen.add((item, starts))
                pending.append((copy, starts))
    return Dependencies(frozenset(copies), frozenset(live), frozenset(limited))


def effect_on(runs: Dependencies, item: Item, registered: Registered, *, has_limits: bool) -> Effect | None:
    if any(map(registered.leads_to_item, runs.live)):
        return "affected"
    if any(map(registered.may_lead_to_item, runs.live)):
        return "unknown"
    if has_limits and item.name in runs.limited:
        return "limitsOnly"
    return "ownCopy" if any(item in (copy, copy._replace(version=None)) for copy in runs.copies) else None
