from playwright.sync_api import expect

from podium_engine.features.trends import service as trends
from tests.support.definitions import simple, wait, workflow


def test_the_failure_tile_agrees_with_its_list_after_a_retry(console, server):
    run_ids = [server.start(workflow(simple("a"))) for _ in range(3)]
    for _ in run_ids:
        server.fail("a")
    server.clock.advance(180)
    server.on_loop(trends.record(server.engine.database))
    server.call("POST", f"/workflow/{run_ids[0]}/retry")
    console.resize(390)
    page = console.open(server)
    tile = page.get_by_role("link", name="Failed or timed out 2 ")
    expect(tile).to_be_visible()
    console.check_fits()
    tile.click()
    expect(page.get_by_text("2 runs", exact=True)).to_be_visible()

    console.open(server, "/audit")
    expect(page.get_by_role("alert")).to_contain_text("Authentication is off")
    page.get_by_role("row", name="anonymous").get_by_role("link", name=run_ids[0]).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("flow")


def test_an_admin_filters_the_audit_log_and_a_viewer_is_told_what_needs_another_role(console, locked, admin):
    admin.register(*(workflow(wait("w"), name=f"flow{number}") for number in range(51)))
    locked.clock.advance(1800)
    schedule = {"name": "daily", "cronExpression": "@daily", "startWorkflowRequest": {"name": "flow0"}}
    admin.call("POST", "/scheduler/schedules", schedule)
    console.sign_in(locked, "admin", "/audit")
    page = console.page
    rows = page.get_by_role("table", name="Audit log").locator("tbody tr")
    page.get_by_role("button", name="Next page").click()
    expect(rows.get_by_role("link", name="flow0")).to_have_attribute("href", "#/definitions/flow0")
    console.check_accessibility()

    page.get_by_label("Action", exact=True).and_(page.locator("input")).fill("SCHEDULER")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(1)
    expect(rows.get_by_role("link")).to_have_attribute("href", "#/schedules?schedule=daily")
    page.get_by_label("Before (UTC)").fill("2030-03-17T18:00")
    expect(page.get_by_text("No entry matches")).to_be_visible()

    page.get_by_role("button", name="Sign out").click()
    console.sign_in(locked, "viewer", "/audit")
    expect(page.get_by_role("main")).to_contain_text("This needs the role admin. Your key has the role viewer.")
    console.open(locked, "/schedules")
    for name in ("New schedule", "Pause all", "Run now", "Backfill", "Pause", "Edit", "Delete"):
        expect(page.get_by_role("button", name=name, exact=True)).to_be_disabled()
