"""The `RunStore` of simulations and of the decider's tests. It holds everything in memory."""

import itertools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import msgspec

from podium_engine.decider.context import DecisionContext
from podium_engine.decider.loading import Target
from podium_engine.definitions.catalog import Catalog
from podium_engine.definitions.steps import Plan, plan_from_text
from podium_engine.model.changes import Changes
from podium_engine.model.commands import ChildWasHeld, MailboxMessage
from podium_engine.model.needs import CATALOG_NEEDS, Loaded, Need
from podium_engine.model.pauses import OpenWork
from podium_engine.model.payload import to_text
from podium_engine.model.records import BufferedMessage, Execution, KeyedRun, Receipt, Task
from podium_engine.simulation.loops import MemoryLoops
from podium_engine.simulation.memory import MemoryRun

T = TypeVar("T")

_read_mailbox_message = msgspec.json.Decoder(MailboxMessage).decode

# Meets each need by putting the definition, or None, in the catalog.
FillCatalog = Callable[[Catalog, Collection[Need]], Awaitable[None]]


class MemoryRunStore:
    """It stores only what a decision can load again. Jobs, logs and outgoing messages are the caller's to act on."""

    def __init__(self, fill_catalog: FillCatalog, *, keeps_history: bool = False) -> None:
        self._fill_catalog = fill_catalog
        self._keeps_history = keeps_history
        self.runs: dict[str, MemoryRun] = {}
        # Compiled snapshots, by hash.
        self.plans: dict[str, Plan] = {}
        # By message id, oldest first: the id of the run that it is for, and its JSON.
        self.mailbox: dict[int, tuple[str, str]] = {}
        # An estimate of the size of the runs, and of the snapshots that were compiled here.
        self.bytes = 0
        self.loops = MemoryLoops()
        self._mailbox_ids = itertools.count(1)
        self._run_of_task: dict[str, MemoryRun] = {}
        self._runs_by_key: defaultdict[tuple[str, str], list[MemoryRun]] = defaultdict(list)
        self._buffered: dict[str, BufferedMessage] = {}
        self._receipts: dict[str, Receipt] = {}
        self._snapshots: dict[str, str] = {}

    def target(self, run_id: str) -> Target:
        """Return the run with only its own row loaded, or an empty target if it has yet to be started."""
        run = self.runs.get(run_id)
        return Target(run_id, Loaded(run.execution), run.plan) if run else Target(run_id)

    async def load(self, needs: Sequence[tuple[Target, Need]], context: DecisionContext) -> None:
        if definitions := {need for _, need in needs if need.kind in CATALOG_NEEDS}:
            await self._fill_catalog(context.catalog, definitions)
        for target, need in needs:
            if target.loaded and need not in definitions:
                if run := self.runs.get(target.run_id):
                    target.loaded.tasks.update((task.id, task) for task in run.tasks_for(need))
                target.loaded.met[need] = self._facts(target.run_id, need)

    def _facts(self, run_id: str, need: Need) -> list[Any]:
        """No worker polls this store, so it has no polled domains."""
        match need.kind:
            case "input":
                return [self.runs[run_id].execution.input]
            case "mailbox":
                return [(message_id, body) for message_id, (to, body) in self.mailbox.items() if to == run_id]
            case "buffered":
                own = [
                    each for each in self._buffered.values() if (each.execution_id, each.kind) == (run_id, *need.key)
                ]
                return sorted(own, key=lambda each: each.position)
            case "part":
                return [self._buffered[need.key[0]].body]
            case "receipt":
                return [self._receipts[key] for key in need.key if key in self._receipts]
            case "snapshot":
                return [self._snapshots[key] for key in need.key if key in self._snapshots]
            case "keyed_run":
                return self.keyed_run(*need.key)
            case "open_work":
                return [
                    OpenWork(task.kind, task.task_type, task.def_name, task.domain, task.first_scheduled_at)
                    for task in self._open_tasks_below(run_id)
                ]
            case "unread_holds":
                below = {run_id, *(task.child_id for task in self._open_tasks_below(run_id))}
                unread = (_read_mailbox_message(body) for to, body in self.mailbox.values() if to in below)
                return [each for each in unread if isinstance(each, ChildWasHeld)]
        return self.loops.facts(need)

    def _open_tasks_below(self, run_id: str) -> Iterator[Task]:
        remaining, seen = [run_id], {run_id}
        while remaining:
            run = self.runs[remaining.pop()]
            for task in map(run.tasks.__getitem__, run.open):
                yield task
                if task.child_id and task.child_id not in seen:
                    seen.add(task.child_id)
                    remaining.append(task.child_id)

    def keyed_run(self, name: str, key: str) -> list[KeyedRun]:
        """Return one open run with this idempotency key, or else the one that ended last."""
        executions = [run.execution for run in self._runs_by_key.get((name, key), ())]
        best = max(executions, key=lambda each: (each.is_open, each.ended_at), default=None)
        return [KeyedRun(best.id, best.is_open, best.parent_id, best.parent_task_id)] if best else []

    async def save(self, changes: Changes) -> None:
        self._snapshots.update(changes.snapshots)
        for execution in changes.executions:
            self._put_execution(execution)
        for task in changes.tasks:
            self._run_of_task[task.id] = run = self.runs[task.execution_id]
            self.bytes += run.put_task(task)
        for row in changes.open_tasks:
            self.runs[row.execution_id].open[row.task_id] = row
        for task_id in changes.deleted_task_ids:
            self.bytes += self._run_of_task.pop(task_id).delete_task(task_id)
        self.loops.save(changes)
        for run_id, message in changes.mailbox_messages:
            self.mailbox[next(self._mailbox_ids)] = run_id, to_text(message)
        _delete(self.mailbox, changes.read_mailbox_ids)
        self._buffered.update((each.id, each) for each in changes.buffered)
        _delete(self._buffered, changes.dropped_buffered_ids)
        for receipt in changes.receipts:
            self._receipts.setdefault(receipt.key, receipt)

    def _put_execution(self, execution: Execution) -> None:
        if execution.snapshot_hash not in self.plans:
            text = self._snapshots[execution.snapshot_hash]
            self.plans[execution.snapshot_hash] = plan_from_text(text)
            self.bytes += len(text)
        plan = self.plans[execution.snapshot_hash]
        if not (run := self.runs.get(execution.id)):
            self.runs[execution.id] = run = MemoryRun(execution, plan, keeps_history=self._keeps_history)
            self.bytes += run.row_bytes
            if execution.idempotency_key:
                self._runs_by_key[execution.name, execution.idempotency_key].append(run)
        else:
            self.bytes += run.put_execution(execution, plan)


def _delete(rows: dict[T, Any], keys: Iterable[T]) -> None:
    for key in keys:
        rows.pop(key, None)
