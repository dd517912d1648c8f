import re
import subprocess
import uuid

from playwright.sync_api import expect

from podium_engine.features.trends import service as trends
from tests.support.definitions import simple, wait, workflow
from tests.system.console.browser import MARKUP


def test_the_overview_leads_from_a_first_run_to_what_needs_attention(console, server):
    page = console.open(server)
    command = page.get_by_text(re.compile("^curl ")).inner_text()
    console.check_accessibility()
    run_id = subprocess.run(command, shell=True, capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"}).stdout
    assert server.wait_for(run_id)["output"] == {"result": 42}

    for _ in range(3):
        server.start(workflow(simple("charge"), name="order"))
    server.fail("charge", MARKUP)
    server.clock.advance(120)
    server.on_loop(trends.record(server.engine.database))
    page.reload()

    expect(page.get_by_role("link", name="Completed 1")).to_be_visible()
    expect(page.get_by_role("region", name="Queue backlog")).to_contain_text("PeakReady tasks 2")
    failures = page.get_by_role("region", name="Failures")
    for expected in (0, 0, 1):
        failures.get_by_role("slider").press("ArrowLeft")
        expect(failures).to_contain_text(f"Failed or timed out {expected}")
    console.check_accessibility()

    page.get_by_role("link", name="See the runs").click()
    expect(page.get_by_role("table", name="Runs").locator("tbody tr")).to_contain_text([MARKUP])
    page.go_back()
    page.get_by_role("link", name="See the queue").click()
    expect(page.get_by_role("row", name="charge")).to_contain_text("Nobody polls")
    expect(page.get_by_role("row", name="charge")).to_contain_text("2 min ago")
    console.check_accessibility()

    server.poll("charge", workerid=MARKUP)
    page.reload()
    expect(page.get_by_role("row", name="Long wait charge")).to_contain_text(MARKUP)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_the_keyboard_skips_the_sidebar_and_jumps_to_a_run_or_a_page(console, server):
    run_id = server.start(workflow(wait("w"), name="pasted"))
    page = console.open(server, "/nowhere")
    way_back = page.get_by_role("link", name="Go to the overview")
    expect(way_back).to_be_visible()
    for key in ("Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    expect(way_back).to_be_focused()

    for text, heading in (("sched", "Schedules"), (f"ERROR run={run_id.upper()} failed", "pasted")):
        page.keyboard.press("Control+k")
        expect(page.get_by_role("combobox", name="Jump to")).to_be_focused()
        page.keyboard.insert_text(text)
        expect(page.get_by_role("option", selected=True)).to_be_visible()
        if heading == "Schedules":
            console.check_accessibility()
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text(heading)


def test_the_jump_box_finds_runs_by_a_uuid_that_is_not_their_id_and_by_a_business_key(console, server):
    bare, inner = uuid.uuid4(), uuid.uuid4()
    server.register(workflow(wait("w"), name="keyed", indexedFields=["input.customer"]))
    cases = {
        str(bare): server.start("keyed", correlationId=str(bare)),
        f"order-{inner}": server.start("keyed", correlationId=f"order-{inner}"),
        "input.customer=O'Neil & Sons": server.start("keyed", {"customer": "O'Neil & Sons"}),
    }
    page = console.open(server, "/nowhere")
    for text, run_id in cases.items():
        page.get_by_role("button", name="Jump to").click()
        page.get_by_role("combobox", name="Jump to").fill(text)
        expect(page.get_by_role("dialog").get_by_role("option", selected=True)).to_contain_text(text[-20:])
        page.keyboard.press("Enter")
        expect(page.get_by_role("table", name="Runs").locator("tbody tr")).to_have_text([re.compile(run_id[-12:])])


def test_the_chosen_theme_is_remembered(console, server):
    page = console.open(server, "/inbox")
    page.get_by_role("button", name="Dark theme").click()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-mantine-color-scheme", "dark")


def test_a_failed_read_keeps_what_was_shown_under_a_warning(console, server):
    server.start(workflow(wait("w"), name="lasting"))
    page = console.open(server, "/runs?name=lasting")
    expect(page.get_by_role("link", name="lasting")).to_be_visible()
    console.allow_status(502)
    page.route("**/api/**", lambda route: route.fulfill(status=502, body="<html>A proxy's page</html>"))

    page.get_by_role("button", name="Refresh").click()

    expect(page.get_by_role("alert")).to_have_text("This may be out of date. The server answered with the status 502.")
    expect(page.get_by_role("link", name="lasting")).to_be_visible()
