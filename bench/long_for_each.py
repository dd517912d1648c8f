"""A FOR_EACH whose tables hold a million items, made without running them all.

A real run gets the whole list, and works through its first few thousand items. SQL then copies the rows of one
completed item and its task for each item that has not started, and sets the loop's counts to match. The copies have no
events in the history. The run stays valid: it completes once its open items have.
"""

import asyncio
import json
from typing import NamedTuple

import asyncpg

from bench import workloads
from bench.client import Client
from bench.driver import read_tasks, result_of
from bench.lab import Lab
from bench.programs import until

_OPEN_ITEMS = 100
_REPORTERS = 10
# Of the items that really run, one in this many fails.
_FAILING_EVERY = 20

_DEFINITION = workloads.definition(
    "long_list",
    workloads.system(
        "FOR_EACH",
        "each",
        {"items": "${workflow.input.items}", "maxConcurrency": _OPEN_ITEMS, "toleratedFailures": 1000},
        loopOver=[workloads.worker("item", n="${each.output.loopItem}")],
    ),
)


class LoopRun(NamedTuple):
    id: str
    failed: int
    open: int


async def build(lab: Lab, url: str, database_url: str, count: int) -> LoopRun:
    client, real = await lab.client(url), lab.scaled(2000, least=200)
    await client.call("PUT", "/metadata/workflow", [_DEFINITION])
    request = {"name": "long_list", "input": {"items": list(range(count))}}
    run_id = (await client.call("POST", "/workflow", request)).decode()
    failed = await _work(lab, url, real, has_failures=True)

    database, started = await lab.connect(database_url), real + _OPEN_ITEMS
    rows = "SELECT count(*) FROM {} WHERE execution_id = $1"

    async def has_opened_items() -> bool:
        return bool(await database.fetchval(rows.format("tasks"), run_id) == started + 1)

    await until(has_opened_items, "the next items to open")
    async with database.transaction():
        await _copy_item(database, run_id, started, count)
    await database.execute("ANALYZE")
    lab.say(f"The FOR_EACH ran {real:,} items and has {_OPEN_ITEMS} open. The rest are copies, made by SQL.")
    for table in ("loop_items", "tasks"):
        lab.report(f"  its rows in {table}", await database.fetchval(rows.format(table), run_id))
    return LoopRun(run_id, failed, _OPEN_ITEMS)


async def finish(lab: Lab, url: str, run: LoopRun) -> None:
    await _work(lab, url, run.open, has_failures=False)
    client = await lab.client(url)

    async def has_completed() -> bool:
        return bool((await client.get(f"/workflow/{run.id}/status"))["status"] == "COMPLETED")

    await until(has_completed, "the FOR_EACH to complete")


async def _work(lab: Lab, url: str, count: int, *, has_failures: bool) -> int:
    """End this many items, and return how many of them failed."""
    left, failed = count, 0

    async def work(client: Client) -> None:
        nonlocal left, failed
        while left:
            left -= 1
            [task] = read_tasks(await client.call("GET", "/tasks/poll/batch/item?timeout=5000"))
            result = result_of(task, "bench")
            if has_failures and task.input_data["n"] % _FAILING_EVERY == 1:
                failed += 1
                result |= {"status": "FAILED_WITH_TERMINAL_ERROR", "reasonForIncompletion": "It was refused."}
            await client.call("POST", "/tasks", result)

    await asyncio.gather(*[work(await lab.client(url)) for _ in range(_REPORTERS)])
    return failed


async def _copy_item(database: "asyncpg.Connection[asyncpg.Record]", run_id: str, first: int, count: int) -> None:
    """Copy the item at index 0, as the items from `first` to the end of the list."""
    item_id = "left({}, 37) || lpad(n::text, 9, '0')"
    result = """'{"n":' || n + 1 || '}'"""
    of_tasks = {
        "id": "(left(id::text, 24) || lpad(to_hex(n), 12, '0'))::uuid",
        "seq": "seq + n",
        "iteration": "n + 1",
        "suffix": "'__' || n + 1",
        "item_path": item_id.format("item_path"),
        "input": """'{"n":' || n || '}'""",
        "output": result,
    }
    loop_id = await database.fetchval("SELECT id FROM tasks WHERE execution_id = $1 AND ref = 'each'", run_id)
    for table, key, changed in (
        ("tasks", "item_path", of_tasks),
        ("loop_items", "id", {"id": item_id.format("id"), "outcome": result}),
    ):
        columns = (await database.prepare(f"SELECT * FROM {table}")).get_attributes()
        values = ", ".join(changed.get(each.name, f'"{each.name}"') for each in columns)
        source = f"generate_series({first}, {count - 1}) n, {table} WHERE {key} = $1"
        await database.execute(f"INSERT INTO {table} SELECT {values} FROM {source}", f"{loop_id}:000000000")

    output = json.loads(await database.fetchval("SELECT output FROM tasks WHERE id = $1", loop_id))
    output |= {"startedCount": count, "completedCount": output["completedCount"] + count - first}
    text = json.dumps(output, separators=(",", ":"))
    await database.execute("UPDATE tasks SET passes = $2, output = $3 WHERE id = $1", loop_id, count, text)
    progress = json.loads(await database.fetchval("SELECT progress FROM executions WHERE id = $1", run_id))
    progress["last_seq"] += count - first
    await database.execute("UPDATE executions SET progress = $2 WHERE id = $1", run_id, json.dumps(progress))
