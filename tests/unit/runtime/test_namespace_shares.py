"""Which namespace gives way, and what giving way does."""

import asyncio

import pytest
import uvloop

from podium_engine.runtime.namespaces import shares
from podium_engine.runtime.namespaces.shares import FairShares, Share, Stopwatch


@pytest.fixture(autouse=True)
def loads_last(monkeypatch):
    monkeypatch.setattr(shares, "RECENT_SECONDS", 1000)


async def nothing():
    pass


@pytest.mark.parametrize(
    ("own", "other", "gives_way"),
    [(100, None, False), (100, 1, True), (100, 60, False), (3, 1, False), (1, 100, False)],
)
def test_a_namespace_gives_way_only_to_a_much_lighter_one(own, other, gives_way):
    async def scenario():
        server = FairShares()
        share = Share(server)
        for each, load in ((share, own), (Share(server), other)):
            if load:
                each.note_load(load)
                await each.serve(nothing, 0)
        return share.gives_way

    assert uvloop.run(scenario()) is gives_way


def test_a_light_request_overtakes_a_flood_that_came_before_it():
    async def scenario():
        server, served = FairShares(), []
        flooded, light = Share(server), Share(server)

        async def respond(name):
            served.append(name)
            await asyncio.sleep(0)

        await light.serve(nothing, 0)
        flood = [flooded.serve(lambda: respond("flood"), 0) for _ in range(100)]
        await asyncio.gather(*flood, light.serve(lambda: respond("light"), 0))
        return served

    served = uvloop.run(scenario())
    assert (len(served), served.index("light")) == (101, shares.MAX_LIGHT_LOAD)


def test_reads_that_wait_do_not_keep_their_namespace_from_reading():
    async def scenario():
        server, all_begun = FairShares(), asyncio.Barrier(8)
        flooded = Share(server)
        await Share(server).serve(nothing, 0)
        flooded.note_load(100)
        async with asyncio.timeout(30):
            return await asyncio.gather(*(flooded.serve(all_begun.wait, 0, is_read=True) for _ in range(8)))

    assert sorted(uvloop.run(scenario())) == list(range(8))


def test_measured_work_gets_its_cancellation_and_passes_on_its_error():
    async def work():
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            raise ValueError("cleaned up") from None

    async def scenario():
        task = asyncio.ensure_future(measure())
        await asyncio.sleep(0)
        task.cancel()
        await task

    async def measure():
        await Share(FairShares()).measured(work(), Stopwatch())

    with pytest.raises(ValueError, match="cleaned up"):
        uvloop.run(scenario())


def test_a_namespace_does_not_give_way_to_its_own_load_of_a_moment_ago(monkeypatch):
    monkeypatch.setattr(shares, "_COMPARE_SECONDS", 1000)
    share = Share(FairShares())
    share.note_load(20)
    uvloop.run(share.serve(nothing, 0))
    assert not share.gives_way
    share.note_load(100)
    assert not share.gives_way
