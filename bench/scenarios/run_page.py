"""How soon the console shows a large run, in a browser with nothing cached, and what following it costs.

The runs are a loop and a fork of 10,000 tasks each, and a FOR_EACH of a million items.
"""

import time
from collections.abc import Awaitable, Callable

from playwright.async_api import Browser, Locator, Page, async_playwright

from bench import chromium, long_for_each, workloads
from bench.driver import register
from bench.lab import ROOT, Lab
from bench.programs import until

_TASKS_A_PASS = 10
_MAX_OPEN_MS = 2000

# Each step's action, and what the page shows once it is done.
_Steps = dict[str, Callable[[], tuple[Awaitable[object], Locator]]]


async def measure(lab: Lab) -> None:
    program = chromium.installed_program()
    if not program or not (ROOT / "api/podium_api/console/index.html").exists():
        print("  Left out: it needs Chromium on the path, and the console built by `make console`.")
        return
    playwright = await lab.cleanup.enter_async_context(async_playwright())
    browser = await playwright.chromium.launch(executable_path=program, args=chromium.FLAGS)
    lab.say(f"The browser is {program}, version {browser.version}.")
    database_url = await lab.new_database()
    url, size = (await lab.podium(database_url)).url, lab.scaled(10_000, least=120)

    client, passes = await lab.client(url), size // _TASKS_A_PASS
    body = [workloads.system("NOOP", f"step_{index}") for index in range(_TASKS_A_PASS)]
    loop = workloads.system("DO_WHILE", "loop", loopCondition=f"$.loop.iteration < {passes}", loopOver=body)
    run_id = (await client.call("POST", "/workflow", {"workflowDef": workloads.definition("laps", loop)})).decode()

    async def has_completed() -> bool:
        return bool((await client.get(f"/workflow/{run_id}/status"))["status"] == "COMPLETED")

    await until(has_completed, "the loop")
    await _open(lab, browser, url, run_id, f"Loop of {size:,} tasks, completed", f"of {passes:,}", _read_tasks)

    client, fork = await lab.client(url), workloads.wide_fork(size)
    await register(client, fork)
    run_id = (await client.call("POST", "/workflow", {"name": fork.name, "input": fork.input})).decode()
    await until(lambda: client.get("/tasks/poll/batch/branch?count=100"), "the fork's branches")
    await _open(lab, browser, url, run_id, f"Fork of {size:,} tasks, running", f"{size:,} branches", _read_tasks)

    count = lab.scaled(1_000_000, least=1000)
    loop_run = await long_for_each.build(lab, url, database_url, count)
    name = f"FOR_EACH of {count:,} items"
    drawn = f"{count - loop_run.failed - loop_run.open:,} of {count:,} items"
    await _open(lab, browser, url, loop_run.id, f"{name}, running", drawn, _read_items)
    await long_for_each.finish(lab, url, loop_run)
    drawn = f"{count - loop_run.failed:,} of {count:,} items"
    await _open(lab, browser, url, loop_run.id, f"{name}, completed", drawn, _read_items)


def _read_tasks(page: Page) -> _Steps:
    return {
        "show the timeline": lambda: (page.get_by_text("Timeline").click(), page.get_by_text("50 of")),
        "turn a page": lambda: (page.get_by_label("Next page").click(), page.get_by_text("100 of")),
        "open a task": lambda: (page.locator("tbody button").first.click(), page.get_by_label("Copy output")),
        "show the history": lambda: (page.get_by_text("History", exact=True).click(), page.get_by_text("Run started")),
    }


def _read_items(page: Page) -> _Steps:
    return {
        "list failed items": lambda: (page.get_by_text("failed items").last.click(), page.locator("tbody button")),
        "open a task": lambda: (page.locator("tbody button").first.click(), page.get_by_label("Copy output")),
    }


async def _open(
    lab: Lab, browser: Browser, url: str, run_id: str, name: str, drawn: str, then: Callable[[Page], _Steps]
) -> None:
    """Time the run page. `drawn` is text that the graph shows only once it has the run's tasks."""
    _, *rounds = [await _visit(browser, f"{url}/#/runs/{run_id}", drawn, then) for _ in range(lab.options.rounds + 1)]
    for what in rounds[0]:
        lab.report(f"{name}: {what}", [each[what] for each in rounds], "ms")
    is_met = max(each["open"] for each in rounds) < _MAX_OPEN_MS
    lab.say(f"{'ok' if is_met else 'MISSED'}: it opens in under {_MAX_OPEN_MS // 1000} seconds in every round")

    client, path = await lab.client(url), f"/podium/workflows/{run_id}/outline"
    again = f"{path}?since={(await client.get(path))['cursor']}"
    for what, asked in (("the whole outline", path), ("an unchanged outline", again)):
        lab.report(f"  server: {what}", [await _time(client.call("GET", asked)) for _ in range(9)], "ms")


async def _visit(browser: Browser, address: str, drawn: str, then: Callable[[Page], _Steps]) -> dict[str, float]:
    async with await browser.new_context(viewport={"width": 1280, "height": 800}, locale="en-US") as context:
        page = await context.new_page()

        async def shows(action: Awaitable[object], result: Locator) -> None:
            await action
            await result.first.wait_for()
            await page.evaluate("new Promise(painted => requestAnimationFrame(() => setTimeout(painted)))")

        graph = page.get_by_label("Graph", exact=True)
        steps: _Steps = {"open": lambda: (page.goto(address, wait_until="commit"), graph.get_by_text(drawn))}
        steps |= then(page)
        return {what: await _time(shows(*step())) for what, step in steps.items()}


async def _time(work: Awaitable[object]) -> float:
    began = time.perf_counter()
    await work
    return (time.perf_counter() - began) * 1000
