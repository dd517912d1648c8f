"""Heavy work gives way to light work. The clock moves only when the code under test sleeps."""

import asyncio
from types import SimpleNamespace

import pytest

from podium_engine.model.commands import Pause
from podium_engine.runtime import pacing
from podium_engine.runtime.commit import partitions as partitions_module
from podium_engine.runtime.commit.partitions import MAX_PARALLEL_BYTES, Partitions
from podium_engine.runtime.commit.pending import PendingCommand
from podium_engine.runtime.pacing import current_pacer


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(ms=0)
    clock.monotonic = lambda: clock.ms / 1000

    async def sleep(seconds):
        clock.ms += round(seconds * 1000)
        await asyncio.sleep(0)

    monkeypatch.setattr(pacing, "time", clock)
    monkeypatch.setattr(partitions_module, "time", clock)
    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))
    return clock


async def settle():
    for _ in range(300):
        await asyncio.sleep(0)


def command(root_id, size=200_000):
    return PendingCommand(root_id, Pause(), None, size=size, root_id=root_id)


def with_heavy_work(size=200_000):
    partitions = Partitions(2)
    for number, partition in enumerate(partitions.all):
        partition.add(command(f"heavy{number}", size))
    return partitions


@pytest.mark.parametrize(
    ("light_work", "worked_ms", "rested_ms"),
    [("none", 40, 1), ("just ended", 40, 5), ("endless", 40, 40), ("endless", 5000, 100)],
)
def test_a_computation_rests_while_light_work_goes_on_but_no_longer_than_it_worked(
    clock, light_work, worked_ms, rested_ms
):
    async def scenario():
        if light_work != "none":
            current_pacer().begin_light_work()
        if light_work == "just ended":
            current_pacer().end_light_work()
        await current_pacer().give_way(worked_ms / 1000)

    asyncio.run(scenario())
    assert clock.ms == rested_ms


def test_a_computation_also_rests_for_a_heavy_batch(clock):
    async def scenario():
        current_pacer().begin_light_work()
        partitions = Partitions(1)
        partitions.end_heavy_batch(partitions.all[0], [], 0.03)
        await current_pacer().give_way(0.01)

    asyncio.run(scenario())
    assert clock.ms == 40


def test_heavy_batches_run_side_by_side_on_a_server_with_no_light_work():
    async def scenario():
        partitions = with_heavy_work()
        assert list(map(partitions.may_take_heavy, partitions.all)) == [True, True]

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("has_light_work", "size", "rested_ms"), [(True, 200_000, 30), (False, MAX_PARALLEL_BYTES + 1, 1)]
)
def test_heavy_batches_take_turns_beside_light_work_or_if_they_are_very_large(clock, has_light_work, size, rested_ms):
    async def scenario():
        partitions = with_heavy_work(size)
        giving = asyncio.create_task(partitions.give_turns())
        if has_light_work:
            current_pacer().begin_light_work()
        allowed = []
        for _ in range(3):
            allowed.append(list(map(partitions.may_take_heavy, partitions.all)))
            if allowed[-1][0]:
                partitions.end_heavy_batch(partitions.all[0], [], 0.03)
            await settle()
        giving.cancel()
        assert (allowed, clock.ms) == ([[False, False], [True, False], [False, True]], rested_ms)

    asyncio.run(scenario())


def test_a_run_avoids_the_partition_of_a_heavy_batch_unless_it_has_commands_there():
    async def scenario():
        partitions = with_heavy_work()
        current_pacer().begin_light_work()
        usual = partitions.of("run")
        partitions.hold("run", usual)
        usual.take(has_polls=False)
        assert partitions.of("run") is usual
        partitions.release("run")
        assert partitions.of("run") is not usual

    asyncio.run(scenario())


def test_a_heavy_roots_own_commands_are_not_light_work(clock):
    async def end_batch():
        partitions.end_heavy_batch(partitions.all[0], [command("heavy")], 0)

    partitions = Partitions(1)
    asyncio.run(end_batch())
    assert not partitions.has_light_root([command("heavy", 1)])
    assert partitions.has_light_root([command("heavy", 1), command("other", 1)])
    clock.ms += 2000
    assert partitions.has_light_root([command("heavy", 1)])


@pytest.mark.parametrize("fields", [{"size": 200_000}, {"stores_large_snapshot": True}])
def test_light_work_avoids_a_partition_whose_heavy_batch_has_yet_to_begin(fields):
    async def scenario():
        current_pacer().begin_light_work()
        partitions = Partitions(2)
        heavy, free = partitions.all
        heavy.add(PendingCommand("heavy", Pause(), None, root_id="heavy", **fields))
        assert {partitions.of(f"run{number}") for number in range(50)} == {free}

    asyncio.run(scenario())


def post(partitions, numbers):
    for number in numbers:
        partitions.hold(run_id := f"run{number}", partition := partitions.of(run_id))
        partition.add(command(run_id, 1))


def test_light_commands_join_the_batch_that_can_begin_first(clock):
    partitions = Partitions(2)
    post(partitions, range(5))
    first, second = partitions.all
    assert len(first.take(has_polls=False)) == 5
    post(partitions, range(5, 10))
    assert len(second.take(has_polls=False)) == 5
    first.batch_began_at, second.batch_began_at, clock.ms = 1.0, 1.01, 1020
    assert partitions.of("next") is first
    clock.ms += 1000
    assert partitions.of("next") is second


@pytest.mark.parametrize(("under_way", "waits"), [(1, False), (40, True)])
def test_a_batch_waits_for_more_commands_only_on_a_busy_server(monkeypatch, under_way, waits):
    async def scenario():
        partitions = Partitions(2)
        busy, free = partitions.all
        busy.take(has_polls=False)
        for number in range(under_way):
            partitions.hold(f"earlier{number}", busy)
        post(partitions, range(1))
        filling = asyncio.create_task(partitions.fill(free))
        await settle()
        assert filling.done() is not waits
        post(partitions, range(1, 20))
        await settle()
        assert filling.done()

    monkeypatch.setattr(partitions_module, "MAX_FILL_SECONDS", 60)
    asyncio.run(scenario())
