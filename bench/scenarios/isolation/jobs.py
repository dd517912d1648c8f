"""Cases in which scripts or HTTP calls are slow, many or large."""

import asyncio
import contextlib
import time

from bench.scenarios.isolation.heavy import Heavy, require
from bench.workloads import Object, definition, dynamic_fork, fork, system, worker

# How long a case that would take minutes is left to run before it is terminated.
_WATCH_SECONDS = 10


def _busy_script(seconds: float) -> Object:
    expression = f"var end = Date.now() + {seconds * 1000}; while (Date.now() < end) {{}} 1"
    return {"evaluatorType": "javascript", "expression": expression}


def one_call(name: str, uri: str, **more: object) -> Object:
    return definition(name, system("HTTP", "call", {"uri": uri, "method": "GET", **more}))


async def slow_script(heavy: Heavy) -> None:
    """One branch has a script of 3 seconds, in JavaScript and then in jq. The other has two worker tasks."""
    query = {"queryExpression": "reduce range(2000000) as $i (0; .+$i)"}
    for kind, given in (("INLINE", _busy_script(3)), ("JSON_JQ_TRANSFORM", query)):
        flow = definition(kind, *fork([system(kind, "script", given)], [worker("a"), worker("b")]))
        # The response to a start waits up to two seconds for its scripts, and this one could end meanwhile.
        starting = asyncio.create_task(heavy.run(flow))
        first = await heavy.poll("a")
        run_id = first.workflow_instance_id
        await asyncio.sleep(0.3)
        began = time.perf_counter()
        await heavy.complete(first)
        second = await heavy.poll("b")
        seconds, has_ended = time.perf_counter() - began, await heavy.count_tasks(run_id, kind, "COMPLETED")
        await heavy.complete(second)
        await starting
        await heavy.wait_for_end(run_id)
        heavy.note(
            f"beside {kind}, the next task came in {seconds * 1000:,.0f} ms, "
            f"{'after' if has_ended else 'before'} the script's end"
        )
        heavy.targets[f"branch beside {kind}"] = not has_ended


async def many_scripts(heavy: Heavy) -> None:
    """A fork has 40 scripts of 2 seconds. A second later, another run needs a script."""
    switch = system(
        "SWITCH",
        "choose",
        evaluatorType="javascript",
        expression="String('a')",
        decisionCases={"a": [system("NOOP", "a")]},
    )
    alone = await heavy.time_alone(definition("one_script", switch))
    width = heavy.lab.scaled(40, least=20)
    flow = definition("scripts", *dynamic_fork(forkTaskType="INLINE"))
    run_id = await heavy.run(flow, items=[_busy_script(2)] * width)
    await asyncio.sleep(1)
    await heavy.time_beside("one_script", alone)
    await asyncio.sleep(heavy.seconds(_WATCH_SECONDS))
    await _terminate_after_some(heavy, run_id, "INLINE", "COMPLETED", width)


async def _terminate_after_some(heavy: Heavy, run_id: str, kind: str, status: str, width: int) -> None:
    await heavy.wait_for_tasks(run_id, kind, status, 1)
    if (await heavy.status(run_id))[0] != "COMPLETED":
        await heavy.terminate(run_id)
    ended, cancelled = [await heavy.count_tasks(run_id, kind, each) for each in (status, "CANCELED")]
    require(ended + cancelled == width, f"of {width:,} tasks, {ended:,} are {status} and {cancelled:,} CANCELED")
    heavy.note(f"{ended:,} of {width:,} tasks were {status}, and terminating the run cancelled the rest")


async def slow_peer(heavy: Heavy) -> None:
    """A fork makes 300 calls to a peer that responds after 20 seconds. Then another run calls a fast peer."""
    width, delay = 300, max(heavy.seconds(20), 4)
    run_id = await _fork_calls(heavy, width, delay, {"readTimeOut": 30_000})
    await heavy.wait_for_tasks(run_id, "HTTP", "COMPLETED", 1)
    await asyncio.sleep(2)
    await _terminate_after_some(heavy, run_id, "HTTP", "COMPLETED", width)


async def silent_peer(heavy: Heavy) -> None:
    """The same with 1,500 optional calls, which reach the default timeout."""
    width = heavy.lab.scaled(1500, least=400)
    run_id = await _fork_calls(heavy, width, 20, {}, optional=True)
    await asyncio.sleep(heavy.seconds(_WATCH_SECONDS - 2))
    await _terminate_after_some(heavy, run_id, "HTTP", "COMPLETED_WITH_ERRORS", width)


async def _fork_calls(heavy: Heavy, width: int, delay_seconds: float, timeouts: Object, **fields: object) -> str:
    alone = await heavy.time_alone(one_call("fast_call", await heavy.peer()))
    request = {"uri": await heavy.peer(lambda: asyncio.sleep(delay_seconds)), "method": "GET"} | timeouts
    branches = ([system("HTTP", f"call_{n}", request, **fields)] for n in range(width))
    run_id = await heavy.run(definition("slow_calls", *fork(*branches)))
    await asyncio.sleep(2)
    await heavy.time_beside("fast_call", alone)
    return run_id


async def large_http_results(heavy: Heavy) -> None:
    """A peer responds to 60 runs' calls at the same moment, with 5 MB each."""
    count, size = 60, heavy.lab.scaled(5_000_000)
    arrivals, release = asyncio.Semaphore(0), asyncio.Event()

    async def hold() -> None:
        arrivals.release()
        await release.wait()

    uri = await heavy.peer(hold, b'{"text": "%s"}' % (b"x" * size))
    await heavy.register(one_call("download", uri, readTimeOut=30_000))
    for _ in range(count):
        await heavy.start("download")
    # A server may hold some calls back until others have ended.
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(5):
            for _ in range(count):
                await arrivals.acquire()
    release.set()
    await heavy.wait_until_nothing_runs()
    sql = "SELECT count(*) FROM tasks WHERE kind = 'HTTP' AND status = 'COMPLETED' AND octet_length(output) > $1"
    stored = await heavy.database.fetchval(sql, size)
    require(stored == await heavy.count_runs("COMPLETED") == count, f"{stored} of {count} responses were stored")
    heavy.note(f"{count} responses of {size / 1e6:g} MB were stored")
