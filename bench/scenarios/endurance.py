"""Whether a server slows down or grows: under a long load, and while an old snapshot blocks Postgres's vacuum."""

import asyncio
import time

import msgspec

from bench import workloads
from bench.driver import Driver
from bench.lab import Lab


async def measure(lab: Lab) -> None:
    database_url, minute = await lab.new_database(), 60 * lab.options.scale
    server = await lab.podium(database_url)
    async with Driver.running([server.url], workloads.chain()) as driver:
        began, load = time.perf_counter(), asyncio.create_task(driver.sustain(10 * minute))
        rates = []
        for number in range(10):
            await asyncio.sleep(began + (number + 1) * minute - time.perf_counter())
            rates.append(
                lab.report(f"Minute {number + 1}", driver.tasks_a_second(began + number * minute, minute), "tasks/s")
            )
            lab.report(f"  memory after minute {number + 1}", server.program.megabytes, "MB")
        await load
    lab.report("Runs, every output checked", await _check(lab, database_url, driver))
    lab.report("Last minute / first", rates[-1] / max(rates[0], 1), "x")


async def measure_old_snapshot(lab: Lab) -> None:
    """The snapshot is opened after a warm-up and two spans, and is held for five minutes."""
    database_url, span = await lab.new_database(), 20 * lab.options.scale
    server, holder = await lab.podium(database_url), await lab.connect(database_url)
    async with Driver.running([server.url], workloads.chain()) as driver:
        load = asyncio.create_task(driver.sustain(18.5 * span))
        await asyncio.sleep(2.5 * span)
        async with holder.transaction(isolation="repeatable_read"):
            await holder.fetch("SELECT 1 FROM executions LIMIT 1")
            opened = time.perf_counter()
            await asyncio.sleep(15 * span)
        await load
    await _check(lab, database_url, driver)

    def report(label: str, first_span: int, spans: int) -> float:
        return lab.report(f"Chains {label}", driver.tasks_a_second(opened + first_span * span, spans * span), "tasks/s")

    before = report("before the snapshot", -2, 2)
    report("at the end of its first minute", 1, 2)
    report("at the end of its third minute", 7, 2)
    last = report("at the end of its fifth minute", 13, 2)
    report("in the 20 s after it", 15, 1)
    lab.report("After five minutes / before", last / max(before, 1), "x")


async def _check(lab: Lab, database_url: str, driver: Driver) -> int:
    """Check the runs in the database, since reading so many through the API would take minutes."""
    database, count = await lab.connect(database_url), len(driver.result_times) // workloads.CHAIN_LENGTH
    endings = await database.fetch("SELECT status, output, count(*) FROM executions GROUP BY 1, 2")
    if [(status, msgspec.json.decode(output), runs) for status, output, runs in endings] != [
        ("COMPLETED", workloads.chain().output, count)
    ]:
        raise RuntimeError(f"Not all of the {count} runs ended rightly: {endings[:5]}")
    return count
