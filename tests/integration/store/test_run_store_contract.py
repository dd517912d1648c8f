"""What every `RunStore` must do: in memory, on SQLite and on Postgres."""

import asyncio
import itertools

import msgspec
import pytest
from msgspec.structs import replace

from podium_api.settings import Settings
from podium_engine.decider.context import DecisionContext
from podium_engine.decider.loading import Target, load_and_decide, resume
from podium_engine.definitions.catalog import Catalog
from podium_engine.model.changes import Changes
from podium_engine.model.commands import Begin, ChildWasHeld, Start, UpdateTask, Wake
from podium_engine.model.ids import Ids
from podium_engine.model.messages import Listeners
from podium_engine.model.needs import MAILBOX, Loaded, Need
from podium_engine.model.pauses import OpenWork
from podium_engine.model.payload import Payload, to_text
from podium_engine.model.records import BufferedMessage, KeyedRun, OpenTask, Receipt, Task
from podium_engine.model.requests import StartWorkflowRequest, TaskResult
from podium_engine.runtime.commit.run_store import DatabaseRunStore
from podium_engine.runtime.plans import Plans
from podium_engine.simulation.store import MemoryRunStore
from podium_engine.store import runs
from podium_engine.store.database import real_time
from podium_engine.store.drivers.urls import database_at
from tests.support.definitions import simple, sub, wait, workflow

NOW = 1_900_000_000_000
IDS = Ids()


def new_id():
    return IDS.new(NOW)


async def no_definitions(catalog, needs):
    for need in needs:
        assert need.kind == "task_def"
        catalog.task_defs[need.key[0]] = None


class InMemory:
    def __init__(self):
        self._store = MemoryRunStore(no_definitions)

    async def use(self, run_id, action):
        return await action(self._store, self._store.target(run_id))


class InDatabase:
    """Each use is a transaction of its own."""

    def __init__(self, url):
        self.database = database_at(url, real_time, Settings(db=url).database_options())

    async def use(self, run_id, action):
        async with self.database.transaction() as connection:
            target = Target(run_id)
            if loaded := (await runs.lock(connection, {run_id: None})).runs.get(run_id):
                plan = await Plans().one(connection, loaded.execution.snapshot_hash)
                target = Target(run_id, Loaded(loaded.execution), plan)
            return await action(DatabaseRunStore(connection, (), lambda _: None), target)


class Store:
    """Synchronous helpers over either backend."""

    def __init__(self, backend, run):
        self._use = lambda run_id, action: run(backend.use(run_id, action))
        self.context = DecisionContext(NOW, new_id, lambda _: 0, Catalog(), {}, 0, Listeners(), "enforce")

    def save(self, **rows):
        self._use(new_id(), lambda store, _: store.save(Changes(**rows)))

    def load(self, run_id, *needs):
        async def load(store, target):
            await store.load([(target, need) for need in needs], self.context)
            assert target.loaded.met.keys() == set(needs)
            return target.loaded

        return self._use(run_id, load)

    def task_ids(self, run_id, kind, *key):
        return self.load(run_id, Need(kind, key)).tasks.keys()

    def facts(self, run_id, kind, *key):
        return self.load(run_id, Need(kind, key)).met[Need(kind, key)]

    def apply(self, run_id, command):
        async def apply(store, target):
            loading = load_and_decide(target, [command], self.context)
            while isinstance(outcome := resume(loading), set):
                await store.load([(target, need) for need in outcome], self.context)
            await store.save(outcome.changes)
            assert not outcome.faults and not isinstance(outcome.answers[0], Exception)
            return outcome.changes

        return self._use(run_id, apply)

    def start(self, *tasks, **fields):
        request = msgspec.convert({"workflowDef": workflow(*tasks or [wait("w")]), **fields}, StartWorkflowRequest)
        self.apply(run_id := new_id(), Start(request))
        return run_id

    def add_tasks(self, run_id, *described):
        """Store an attempt for each (reference, status), after those that the run has. Return them."""
        seqs = itertools.count(len(self.task_ids(run_id, "all")) + 1)
        tasks = [Task(new_id(), run_id, ref, "SIMPLE", ref, ref, status, next(seqs)) for ref, status in described]
        rows = [OpenTask(task.id, run_id, task.ref, 0, NOW, None, None) for task in tasks if task.is_open]
        self.save(tasks=tasks, open_tasks=rows)
        return tasks


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store(request, tmp_path):
    with asyncio.Runner() as runner:
        if request.param == "memory":
            yield Store(InMemory(), runner.run)
            return
        url = request.getfixturevalue("postgres_url") if request.param == "postgres" else f"sqlite:///{tmp_path}/p.db"
        backend = InDatabase(url)
        runner.run(backend.database.open())
        yield Store(backend, runner.run)
        runner.run(backend.database.close())


def test_a_task_is_loaded_as_it_was_saved_and_only_for_its_own_run(store):
    run_id, other_id = store.start(), store.start()
    [task] = store.add_tasks(run_id, ("a", "SCHEDULED"))
    assert store.load(run_id, Need("task", (task.id,))).tasks == {task.id: task}
    assert not store.task_ids(other_id, "task", task.id)
    assert not store.task_ids(run_id, "task", new_id())


def test_each_need_gets_exactly_its_tasks(store):
    run_id = store.start()
    store.add_tasks(store.start(), ("a", "FAILED"), ("a", "SCHEDULED"))
    [waiting] = store.task_ids(run_id, "all")
    described = ("a", "FAILED"), ("b", "COMPLETED"), ("a", "TIMED_OUT"), ("a", "IN_PROGRESS")
    failed, done, timed_out, running = store.add_tasks(run_id, *described)

    assert store.task_ids(run_id, "newest", "a") == {running.id}
    assert store.task_ids(run_id, "newest", "unknown") == set()
    assert store.task_ids(run_id, "since", "a", failed.seq) == {timed_out.id, running.id}
    assert store.task_ids(run_id, "open") == {waiting, running.id}
    assert store.task_ids(run_id, "unsuccessful") == {failed.id, timed_out.id}
    assert store.task_ids(run_id, "all") == {waiting, failed.id, done.id, timed_out.id, running.id}


def test_an_attempt_that_replaces_an_older_one_is_not_the_newest(store):
    run_id = store.start()
    old, newest = store.add_tasks(run_id, ("a", "FAILED"), ("a", "COMPLETED"))
    store.save(tasks=[replacement := replace(old, id=new_id())], deleted_task_ids=[old.id])

    assert store.task_ids(run_id, "newest", "a") == {newest.id}
    assert store.task_ids(run_id, "since", "a", 0) == {replacement.id, newest.id}


def test_an_update_keeps_the_payloads_that_it_leaves_out(store):
    run_id = store.start(simple("a", {"n": 1}))
    [task] = store.load(run_id, Need("open")).tasks.values()
    store.save(tasks=[replace(task.without_payloads(), status="COMPLETED")], closed_task_ids=[task.id])

    assert store.load(run_id, Need("all")).tasks == {task.id: replace(task, status="COMPLETED")}
    assert not store.task_ids(run_id, "open")


def test_a_decision_reads_earlier_tasks_and_a_large_input(store):
    large = "x" * 20_000
    run_id = store.start(
        simple("a"), simple("b"), simple("c", {"n": "${a.output.n}", "x": "${workflow.input.x}"}), input={"x": large}
    )
    for n in (1, 2):
        [task_id] = store.task_ids(run_id, "open")
        store.apply(run_id, UpdateTask(task_id, TaskResult(status="COMPLETED", output_data={"n": n})))

    [task] = store.load(run_id, Need("open")).tasks.values()
    assert task.input == Payload.of({"n": 1, "x": large})
    assert store.facts(run_id, "input") == [Payload.of({"x": large})]


def test_a_mailbox_keeps_its_order_and_is_emptied_by_a_decision(store):
    run_id, other_id = store.start(), store.start()
    store.save(mailbox_messages=[(run_id, Wake()), (other_id, Wake()), (run_id, Begin())])
    assert [body for _, body in store.load(run_id, MAILBOX).met[MAILBOX]] == [to_text(Wake()), to_text(Begin())]

    store.apply(run_id, Wake())

    assert (len(store.facts(run_id, "mailbox")), len(store.facts(other_id, "mailbox"))) == (0, 1)


def test_open_work_and_unread_holds_are_found_in_the_sub_workflows_that_a_run_waits_for(store):
    run_id, other_id = store.start(sub("child", workflow(simple("a"), name="child"))), store.start()
    [task] = store.load(run_id, Need("open")).tasks.values()
    store.apply(task.child_id, Wake())
    held = ChildWasHeld(task.id, [(1, 2)])
    store.save(mailbox_messages=[(task.child_id, Wake()), (task.child_id, held), (other_id, held)])

    expected = [OpenWork("SIMPLE", "a", "a", None, NOW), OpenWork("SUB_WORKFLOW", "SUB_WORKFLOW", "child", None, NOW)]
    assert sorted(store.facts(run_id, "open_work")) == expected
    assert store.facts(run_id, "unread_holds") == [held]


def test_buffered_messages_are_loaded_by_kind_in_order_of_arrival(store):
    run_id, other_id = store.start(), store.start()
    second, first, dropped, *_ = buffered = [
        BufferedMessage(new_id(), owner, kind, "{}", position)
        for owner, kind, position in [
            (run_id, "reply", 2),
            (run_id, "reply", 1),
            (run_id, "reply", 3),
            (run_id, "message", 4),
            (other_id, "reply", 1),
        ]
    ]
    store.save(buffered=buffered)
    store.save(dropped_buffered_ids=[dropped.id])
    assert store.facts(run_id, "buffered", "reply") == [first, second]


def test_the_first_receipt_for_a_key_stands(store):
    run_id = store.start()
    assert store.facts(run_id, "receipt", "key") == []
    store.save(receipts=[first := Receipt("key", run_id, NOW)])
    store.save(receipts=[Receipt("key", run_id, NOW + 1)])
    assert store.facts(run_id, "receipt", "key") == [first]


def test_an_idempotency_key_leads_to_its_run_whether_open_or_ended(store):
    asker, keyed = store.start(), store.start(idempotencyKey="k")
    assert store.facts(asker, "keyed_run", "flow", "k") == [KeyedRun(keyed, True)]
    assert store.facts(asker, "keyed_run", "other", "k") == []

    store.save(executions=[replace(store.load(keyed).execution, status="FAILED", ended_at=NOW)])

    assert store.facts(asker, "keyed_run", "flow", "k") == [KeyedRun(keyed, False)]


def test_an_unknown_definition_is_entered_in_the_catalog_as_none(store):
    store.start({"name": "undefined", "taskReferenceName": "a"})
    assert store.context.catalog.task_defs == {"undefined": None}
