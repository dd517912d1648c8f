"""The working copy of one run during a decision.

It holds only what has been loaded. Every accessor either returns the complete result or raises `Missing`. The whole
decision is then discarded, so rules may change the copy freely.

Items of a FOR_EACH run side by side and have the same references. So a look-up by reference finds the attempts of the
current item, which `in_item` sets, and those outside it. No accessor loads the attempts of all items.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import attrgetter
from typing import Any

import msgspec
from msgspec.structs import replace

from podium_engine.decider.context import DecisionContext
from podium_engine.definitions.steps import Plan, Step, step_of
from podium_engine.model.changes import Changes
from podium_engine.model.commands import MailboxMessage
from podium_engine.model.jobs import JOB_LEASE_MS
from podium_engine.model.loops import LoopItem, enclosing_paths
from podium_engine.model.messages import Origin, Publication
from podium_engine.model.needs import Loaded, Missing, Need, NeedKind
from podium_engine.model.payload import JsonObject, Payload, to_text
from podium_engine.model.progress import Progress
from podium_engine.model.records import BufferedKind, BufferedMessage, Job, JobKind, Outcome, Receipt, Task
from podium_engine.model.statuses import OPEN_TASK, UNSUCCESSFUL_TASK, TaskStatus
from podium_engine.model.wire import MAX_NAME_LENGTH, name_problem

# How many actions of one run's agenda a transaction may perform.
STEP_BUDGET = 500
_LOADED_AHEAD_OF_SCRIPTS = 50

_ALL = Need("all")
# Sorts after every reference.
_LAST_REF = "\U0010ffff" * (MAX_NAME_LENGTH + 1)
_SEQ = attrgetter("seq")
_read_progress = msgspec.json.Decoder(Progress).decode


class _InItem:
    """Sets a run's current item for a block. A generator-based context manager would be slower on the hot path."""

    __slots__ = ("_path", "_run")

    def __init__(self, run: "RunState", path: str | None) -> None:
        self._run, self._path = run, path

    def __enter__(self) -> None:
        self._run.item_path, self._path = self._path, self._run.item_path

    def __exit__(self, *_: object) -> None:
        self._run.item_path = self._path


class RunState:
    def __init__(self, loaded: Loaded, plan: Plan, context: DecisionContext) -> None:
        self.loaded = loaded
        self.plan = plan
        self.context = context
        self.now = context.now
        self.execution = replace(loaded.execution)
        self.progress = _read_progress(loaded.execution.progress)
        self.changes = Changes()
        self.steps_left = STEP_BUDGET
        self.tasks = dict(zip(loaded.tasks, map(replace, loaded.tasks.values()), strict=True))
        # The ids of open tasks whose queue row must be recomputed even if they have not changed.
        self.reviewed: set[str] = set()
        # Whether some value in this decision may be a SecretText.
        self.saw_secrets = False
        # The same for a LargeValue.
        self.saw_large = False
        # The keys of the script results that the current action has read. Those are dropped when it is done.
        self.answers_used: list[str] = []
        # The dynamic forks that the current action has drafted, and their children. They are not in the run yet.
        self.forked_names: set[str] = set()
        self.drafted_input_length = 0
        # The name of the command that is being applied, which events give as their cause.
        self.cause = ""
        # That command's actor.
        self.actor: str | None = None
        # The statuses in the latest events: the run's, and by id those of the tasks that have had an event.
        self.emitted_status = loaded.execution.status
        self.emitted_task_statuses: dict[str, TaskStatus] = {}
        # By task id, the output with which an attempt has ended in this decision. A reopening clears the task's own.
        self.final_outputs: dict[str, Payload] = {}
        # For status listeners: a sink and the run's summary, by the index of the event that they belong to.
        self.summaries: dict[int, tuple[str, Publication]] = {}
        self._has_all = loaded.is_new or _ALL in loaded.met
        self.item_path: str | None = None
        # The rows of the FOR_EACH items that this decision has started or ended, by id.
        self.changed_items: dict[str, LoopItem] = {}
        # The paths of the items that this decision has started for the first time, and so have nothing to load.
        self.new_item_paths: set[str] = set()
        # Both are by item path, or None outside items, and by reference.
        self._by_ref: dict[str | None, dict[str, list[Task]]] = {None: {}}
        self._newest_known: set[tuple[str | None, str]] = set()
        self._buffered: dict[BufferedKind, list[BufferedMessage]] = {}
        for task in sorted(self.tasks.values(), key=_SEQ):
            self._by_ref.setdefault(task.item_path, {}).setdefault(task.ref, []).append(task)
            # An open attempt is the newest of its reference, unless the run has been reopened.
            if task.status in OPEN_TASK and not self.execution.generation:
                self._newest_known.add((task.item_path, task.ref))

    def step(self, task: Task) -> Step:
        is_plain = not (task.fragment or task.definition) and task.ref in self.plan.steps
        return self.plan.steps[task.ref] if is_plain else step_of(task, self.plan)

    def json(self, payload: Payload) -> JsonObject:
        """Return a payload's value, and note whether the decision must now handle secrets or large values."""
        if not payload.is_plain:
            self._note_marks(payload)
        self.loaded.decoded[id(payload)] = payload
        return payload.value

    def json_with(self, payload: Payload, key: str) -> JsonObject:
        """Like `json`, for a caller that reads only the member `key`."""
        if not payload.is_plain:
            self._note_marks(payload)
        self.loaded.decoded[id(payload)] = payload
        return payload.value_with(key)

    def _note_marks(self, payload: Payload) -> None:
        self.saw_secrets |= payload.may_hold_secrets
        self.saw_large |= payload.holds_large_values

    @property
    def input(self) -> Payload:
        """The run's input. A large one is loaded only for a decision that reads it."""
        if self.execution.input.is_loaded:
            return self.execution.input
        loaded: Payload = self.fact(Need("input"))[0]
        return loaded

    def fact(self, need: Need) -> list[Any]:
        if need not in self.loaded.met:
            raise Missing([need])
        return self.loaded.met[need]

    def buffered(self, kind: BufferedKind) -> list[BufferedMessage]:
        """Return the buffered messages of one kind, oldest first."""
        if kind not in self._buffered:
            stored = self.fact(Need("buffered", (kind,)))
            self._buffered[kind] = [*stored, *(item for item in self.changes.buffered if item.kind == kind)]
        return self._buffered[kind]

    def buffer(self, kind: BufferedKind, body: Any) -> None:
        self.progress.last_buffered_position += 1
        item = BufferedMessage(
            self.context.new_id(), self.execution.id, kind, to_text(body), self.progress.last_buffered_position
        )
        self.changes.buffered.append(item)
        if kind in self._buffered:
            self._buffered[kind].append(item)

    def drop_buffered(self, item: BufferedMessage) -> None:
        self.buffered(item.kind).remove(item)
        _cancel(item.id, self.changes.buffered, self.changes.dropped_buffered_ids)

    def drop_part(self, part_id: str) -> None:
        _cancel(part_id, self.changes.buffered, self.changes.dropped_buffered_ids)

    def end_slice(self) -> None:
        """Leave the next action to a later transaction."""
        self.steps_left = min(self.steps_left, 0)

    def task(self, task_id: str) -> Task | None:
        if task := self.tasks.get(task_id):
            return task
        if self._is_unread(task_id):
            # While scripts are running, the agenda will soon wait for one again.
            ahead = _LOADED_AHEAD_OF_SCRIPTS if self.progress.script_jobs else STEP_BUDGET
            self.tasks_by_id([task_id, *(each for _, each in self.progress.agenda[:ahead] if each)])
        return None

    def tasks_by_id(self, task_ids: Iterable[str]) -> list[Task]:
        wanted = list(task_ids)
        if needs := [Need("task", (each,)) for each in wanted if self._is_unread(each)]:
            raise Missing(needs)
        return [self.tasks[each] for each in wanted if each in self.tasks]

    def with_forgotten(self) -> dict[str, Task]:
        """Return the loaded attempts by id, with those that this decision has changed and `keepLastN` has deleted."""
        forgotten = self.changes.forgotten_tasks
        return self.tasks | {task.id: task for task in forgotten} if forgotten else self.tasks

    def in_item(self, path: str | None) -> _InItem:
        return _InItem(self, path)

    def require_newest(self, refs: Iterable[str]) -> None:
        needs = []
        for ref in () if self._has_all else refs:
            if (self.item_path, ref) not in self._newest_known:
                needs += self._needs_for_newest(ref)
        if needs:
            raise Missing([*needs, *self._same_for_other_items(needs)])

    def could_have(self, ref: str) -> bool:
        return ref in self.plan.steps or (self.progress.has_dynamic_fork and not name_problem(ref))

    def newest(self, ref: str) -> Task | None:
        if (self.item_path, ref) not in self._newest_known:
            self.require_newest((ref,))
        attempts = self._attempts(ref)
        return attempts[-1] if attempts else None

    def since(self, refs: Iterable[str], seq: int) -> list[Task]:
        """Return the attempts with these references that were created after `seq`, directly in the current item."""
        if self.item_path:
            self.require_items([self.item_path])
        elif needs := [
            Need("since", (ref, seq))
            for ref in refs
            if ref not in self.plan.item_refs and not self._knows("since", ref, seq)
        ]:
            raise Missing(needs)
        by_ref = self._by_ref.get(self.item_path, {})
        return sorted((task for ref in refs for task in by_ref.get(ref, ()) if task.seq > seq), key=_SEQ)

    def loaded_attempts(self, refs: Iterable[str]) -> list[Task]:
        """Return the attempts with these references that are already loaded. This never raises `Missing`."""
        return [task for ref in refs for task in self._attempts(ref)]

    def require_items(self, paths: Iterable[str]) -> None:
        if needs := [Need("in_item", (path,)) for path in paths if not self._knows_item(path)]:
            raise Missing(needs)

    def tasks_of_items(self, paths: Iterable[str]) -> list[Task]:
        """Return the attempts of these items, without those of the items inside them."""
        wanted = set(paths)
        self.require_items(wanted)
        found = (task for path in wanted for attempts in self._by_ref.get(path, {}).values() for task in attempts)
        return sorted(found, key=_SEQ)

    def require_open(self) -> None:
        if self.progress.pending:
            self._require(Need("open"))

    def open_tasks(self) -> list[Task]:
        self.require_open()
        return sorted((task for task in self.tasks.values() if task.is_open), key=_SEQ)

    def unsuccessful_tasks(self) -> list[Task]:
        """Return those outside FOR_EACH items. A failure in an item is handled by its FOR_EACH."""
        if self.progress.has_failures and self.progress.has_for_each:
            self._require_outside_items("unsuccessful_between")
        elif self.progress.has_failures:
            self._require(Need("unsuccessful"))
        found = (task for task in self.tasks.values() if task.status in UNSUCCESSFUL_TASK and not task.item_path)
        return sorted(found, key=_SEQ)

    def all_tasks(self, *, with_item: str | None = None) -> list[Task]:
        """Return the attempts outside FOR_EACH items, in open items, and in `with_item` and the items around that."""
        if not self.progress.has_for_each:
            self._require(_ALL)
            return sorted(self.tasks.values(), key=_SEQ)
        self._require_outside_items("all_between")
        paths = {scope.item_path for scope in self.progress.try_scopes.values()} | {None, *enclosing_paths(with_item)}
        self.require_items(filter(None, paths))
        return sorted((task for task in self.tasks.values() if task.item_path in paths), key=_SEQ)

    def add(self, task: Task) -> None:
        self.tasks[task.id] = task
        self._by_ref.setdefault(task.item_path, {}).setdefault(task.ref, []).append(task)
        self._newest_known.add((task.item_path, task.ref))

    def delete(self, tasks: Iterable[Task]) -> None:
        deleted = [self.tasks.pop(task.id) for task in list(tasks)]
        for path, ref in {(task.item_path, task.ref) for task in deleted}:
            self._by_ref[path][ref] = [task for task in self._by_ref[path][ref] if task.id in self.tasks]

    def put_in_place_of(self, old: Task, task: Task) -> None:
        del self.tasks[old.id]
        self.tasks[task.id] = task
        by_ref = self._by_ref[task.item_path]
        by_ref[task.ref] = [task if each is old else each for each in by_ref[task.ref]]

    def send(self, execution_id: str, mailbox_message: MailboxMessage) -> None:
        if self.actor:
            mailbox_message = replace(mailbox_message, actor=self.actor)
        self.changes.mailbox_messages.append((execution_id, mailbox_message))

    def add_job(self, kind: JobKind, payload: Any, task_id: str | None = None, *, peer: str = "") -> str:
        # The server that creates a script job runs it at once, so the job starts out leased.
        due_at, attempts = (self.now + JOB_LEASE_MS, 1) if kind == "scripts" else (self.now, 0)
        run, text = self.execution, to_text(payload)
        job = Job(self.context.new_id(), run.id, task_id, kind, due_at, attempts, text, run.root, peer, len(text))
        self.changes.jobs.append(job)
        return job.id

    def drop_job(self, job_id: str | None) -> None:
        if job_id:
            _cancel(job_id, self.changes.jobs, self.changes.dropped_job_ids)

    def drop_outgoing(self, message_id: str | None) -> None:
        if message_id:
            _cancel(message_id, self.changes.outgoing, self.changes.dropped_outgoing_ids)

    def has_receipt(self, key: str) -> bool:
        return bool(self.fact(Need("receipt", (key,)))) or any(each.key == key for each in self.changes.receipts)

    def add_receipt(self, key: str) -> None:
        self.changes.receipts.append(Receipt(key, self.execution.id, self.now))

    def record(self, origin: Origin, outcome: Outcome, detail: str) -> Outcome:
        self.changes.record(origin, outcome, detail, id=self.context.new_id(), run_id=self.execution.id, now=self.now)
        return outcome

    def _attempts(self, ref: str) -> list[Task]:
        """Return the loaded attempts with a reference, from the innermost item that has any."""
        for path in enclosing_paths(self.item_path) if self.item_path else ():
            if attempts := self._by_ref.get(path, {}).get(ref):
                return attempts
        return self._by_ref[None].get(ref, [])

    def _needs_for_newest(self, ref: str) -> list[Need]:
        if not self.could_have(ref):
            return []
        is_in_body, is_forked = ref in self.plan.item_refs, ref not in self.plan.steps
        needs = []
        for path in enclosing_paths(self.item_path) if is_in_body or is_forked else ():
            if not ((path, ref) in self._newest_known or self._knows_item(path)):
                needs.append(Need("newest_in_item", (path, ref)))
        if is_in_body:
            needs += self._outside_items("all_between") if ref in self.progress.skipped else ()
        elif (None, ref) not in self._newest_known:
            # Leaving out the items' attempts would make the database read a forked reference's rows in every item.
            needs.append(Need("newest_anywhere" if is_forked and self.item_path else "newest", (ref,)))
        return [need for need in needs if need not in self.loaded.met]

    def _same_for_other_items(self, needs: list[Need]) -> Iterator[Need]:
        """Yield the same look-ups for the other items of this decision, or each item would take a round of loading."""
        refs = {need.key[1] for need in needs if need.kind == "newest_in_item"} & self.plan.item_refs
        for path in {task.item_path for task in self.loaded.tasks.values() if not task.executed} if refs else ():
            if path and not self._knows_item(path):
                wanted = (Need("newest_in_item", (path, ref)) for ref in refs)
                yield from (need for need in wanted if need not in self.loaded.met)

    def _knows_item(self, path: str) -> bool:
        return path in self.new_item_paths or self._knows("in_item", path)

    def _outside_items(self, kind: NeedKind) -> list[Need]:
        """Return needs for the ranges between the bodies' references, so that the database skips the items' rows."""
        return [Need(kind, gap) for gap in pairwise(["", *sorted(self.plan.item_refs), _LAST_REF])]

    def _require_outside_items(self, kind: NeedKind) -> None:
        if not self._has_all and (needs := [need for need in self._outside_items(kind) if need not in self.loaded.met]):
            raise Missing(needs)

    def _is_unread(self, task_id: str) -> bool:
        return task_id not in self.tasks and task_id not in self.loaded.tasks and not self._knows("task", task_id)

    def _knows(self, kind: Any, *key: Any) -> bool:
        return self._has_all or Need(kind, key) in self.loaded.met

    def _require(self, need: Need) -> None:
        if not self._has_all:
            self.fact(need)


def _cancel(row_id: str, unwritten: list[Any], to_delete: list[str]) -> None:
    """Delete a row. If this decision created it, leave it unwritten: one statement cannot insert and delete it."""
    for index, row in enumerate(unwritten):
        if row.id == row_id:
            del unwritten[index]
            return
    to_delete.append(row_id)
