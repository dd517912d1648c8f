"""Building, starting and stopping the services, with no HTTP listener."""

import asyncio
import dataclasses

import pytest
import uvloop

from podium_api.settings import Settings
from podium_engine import bootstrap
from podium_engine.model.requests import StartWorkflowRequest
from podium_engine.model.wire import read
from podium_engine.runtime.background import Background, Loop
from podium_engine.store.database import real_time
from podium_engine.store.drivers.urls import database_at
from tests.support.definitions import inline, workflow


def build(path, shared, **settings):
    settings = Settings(db=f"sqlite:///{path}", **settings)
    database = database_at(settings.db, real_time, settings.database_options())
    return bootstrap.build(database, settings.service_options({}), shared)


def new_shared():
    return bootstrap.build_shared(Settings().shared_options())


async def run_a_script(services):
    request = read({"name": "w", "workflowDef": workflow(inline("sum", "1 + 1"))}, StartWorkflowRequest)
    never = asyncio.get_running_loop().create_future()
    outcome = await services.waiting.after(lambda: services.commands.start(request), [], 30, never)
    return (await services.runs.status(outcome.run_id)).status


def test_stopping_the_services_of_one_database_leaves_the_shared_parts_working_for_another(tmp_path):
    async def scenario():
        shared = new_shared()
        first, second = build(tmp_path / "first.db", shared), build(tmp_path / "second.db", shared)
        await first.start()
        await second.start()
        try:
            before = await run_a_script(first)
            await first.stop()
            return before, await run_a_script(second)
        finally:
            await second.stop()
            await shared.close()

    assert uvloop.run(scenario()) == ("COMPLETED", "COMPLETED")


@pytest.mark.parametrize(("role", "started"), [("all", {"decider", "server", "core"}), ("api", {"server", "core"})])
def test_the_role_decides_which_loops_run_and_core_loops_stop_last(tmp_path, role, started):
    running = set()

    def loop_of(kind):
        async def step():
            running.add(kind)
            try:
                await asyncio.Event().wait()
            finally:
                running.remove(kind)

        return Loop(kind, step, kind=kind)

    async def scenario():
        shared = new_shared()
        loops = [loop_of(kind) for kind in ("decider", "server", "core")]
        services = dataclasses.replace(build(tmp_path / "podium.db", shared, role=role), loops=loops)
        await services.start()
        await asyncio.sleep(0)
        stages = [set(running)]
        await services.stop_intake()
        stages.append(set(running))
        await services.stop()
        await shared.close()
        return [*stages, running]

    assert uvloop.run(scenario()) == [started, {"core"}, set()]


def test_a_loop_outlasts_a_cancellation_that_a_library_lets_escape():
    async def scenario():
        background, steps, is_repeated = Background(), [], asyncio.Event()

        async def step():
            steps.append(None)
            if len(steps) == 1:
                raise asyncio.CancelledError
            is_repeated.set()

        background.start([Loop("Stepping", step)])
        await asyncio.wait([*background.tasks, asyncio.create_task(is_repeated.wait())], return_when="FIRST_COMPLETED")
        await background.stop()
        return len(steps)

    assert uvloop.run(scenario()) == 2
