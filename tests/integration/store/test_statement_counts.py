"""How many statements work takes on Postgres, where each is a round trip. They are counted, not timed."""

import asyncio

import asyncpg
import pytest

from podium_engine.model.commands import UpdateTask
from podium_engine.model.requests import TaskResult
from podium_engine.runtime.commit.loop import CommitLoop
from podium_engine.runtime.dispatch.polls import Waiter
from tests.support.definitions import fan_out, loop, simple, workflow


@pytest.fixture
def server(embed, postgres_url):
    return embed(postgres_url)


@pytest.fixture
def statements_by_task(monkeypatch):
    """The statements that each asyncio task has run, other than BEGIN and COMMIT."""
    counts, fetch = {}, asyncpg.Connection.fetch

    def counting(*arguments, **options):
        counts[asyncio.current_task()] = counts.get(asyncio.current_task(), 0) + 1
        return fetch(*arguments, **options)

    monkeypatch.setattr(asyncpg.Connection, "fetch", counting)
    return counts


@pytest.fixture
def batches(statements_by_task, monkeypatch):
    """For each batch, how many commands it had and how many statements it took."""
    seen, transact = [], CommitLoop._transact

    async def counting(self, batch):
        statements_by_task[asyncio.current_task()] = 0
        await transact(self, batch)
        commands = sum(len(group.entries) for group in batch.groups.values())
        seen.append((commands, statements_by_task[asyncio.current_task()]))

    monkeypatch.setattr(CommitLoop, "_transact", counting)
    return seen


def complete_together(server, tasks):
    async def send():
        updates = (
            (each["workflowInstanceId"], UpdateTask(each["taskId"], TaskResult(status="COMPLETED"))) for each in tasks
        )
        await asyncio.gather(*(server.engine.commands.send(*update) for update in updates))

    server.on_loop(send())


def test_a_batch_reads_once_and_writes_once_however_many_runs_it_has(server, batches):
    server.register(workflow(simple("a"), simple("b", {"n": "${a.output.n}"})))
    for count in (1, 60):
        for _ in range(count):
            server.start("flow")
        tasks = server.poll_many("a", count)
        batches.clear()
        complete_together(server, tasks)
        assert max(batches)[0] >= count / 2
        assert {statements for commands, statements in batches if commands} == {2}


def test_a_result_takes_the_same_statements_in_a_narrow_fork_and_a_wide_one(server, batches):
    costs = []
    for width in (10, 1000):
        server.start(workflow(fan_out([{}] * width, forkTaskName=f"of_{width}")))
        # A wide fork is opened in slices, whose batches would be counted too.
        server.run_due_work()
        tasks = server.poll_many(f"of_{width}", 5)
        batches.clear()
        complete_together(server, tasks)
        costs.append([each for each in batches if each[0]])
    assert costs == [[(5, 3)], [(5, 3)]]


def test_a_late_pass_of_a_loop_takes_the_statements_of_an_early_one(server, batches):
    server.start(workflow(loop(100, simple("lap"))))
    costs = []
    for _ in range(30):
        task = server.take("lap")
        batches.clear()
        server.complete(task)
        costs.append([statements for commands, statements in batches if commands])
    assert costs[-1] == costs[1]


def test_a_new_task_reaches_a_waiting_poll_with_no_further_statement(server, batches):
    server.start(workflow(simple("a"), simple("b")))
    task, polls = server.take("a"), server.engine.commit_loop.polls
    assert server.poll("b") is None

    async def wait_and_complete():
        waiting = asyncio.create_task(polls.wait("b", Waiter("w", 1), 30))
        batches.clear()
        await server.engine.commands.send(
            task["workflowInstanceId"], UpdateTask(task["taskId"], TaskResult(status="COMPLETED"))
        )
        return await waiting

    assert [claimed.task.ref for claimed in server.on_loop(wait_and_complete())] == ["b"]
    assert batches == [(1, 2)]


def test_idle_polls_cost_one_statement_a_tick_however_many_they_are(server, batches, statements_by_task):
    engine, names = server.engine, [f"idle_{number}" for number in range(20)]
    for name in names:
        assert server.poll(name) is None

    async def tick_with(count):
        polls = [engine.commit_loop.polls.wait(names[n % len(names)], Waiter(None, 1), 0.01) for n in range(count)]
        await asyncio.gather(*polls)
        await engine.workers.check_queues()
        return statements_by_task[asyncio.current_task()]

    batches.clear()
    assert [server.on_loop(tick_with(count)) for count in (20, 1000)] == [1, 1]
    assert batches == []
