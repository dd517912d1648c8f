import re

import pytest
from playwright.sync_api import expect

from tests.integration.schedules.helpers import fire
from tests.support.definitions import wait, workflow
from tests.system.console.browser import MARKUP

SAVE = "**/api/scheduler/schedules"


@pytest.fixture(autouse=True)
def no_other_schedule(server):
    server.register(workflow(wait("w"), name="report"))
    yield
    for each in server.get("/scheduler/schedules"):
        server.call("DELETE", f"/scheduler/schedules/{each['name']}")


def save(server, name, **fields):
    schedule = {"cronExpression": "0 0 9 * * *", "zoneId": "Asia/Tokyo", "startWorkflowRequest": {"name": "report"}}
    server.call("POST", "/scheduler/schedules", {"name": name, **schedule, **fields})


def stored(server, name):
    return server.get(f"/scheduler/schedules/{name}")


def press_twice_over_a_lost_answer(console, url, verb):
    dropped = console.drop_answer(url)
    button = console.page.get_by_role("dialog").last.get_by_role("button", name=verb, exact=True)
    button.click()
    expect(console.page.get_by_text("This may have taken effect")).to_be_visible()
    assert dropped[0].ok
    button.click()


def test_a_schedule_is_created_by_keyboard_with_its_times_shown_as_it_is_typed(console, server):
    console.allow_status(400, 404, 412)
    console.resize(390)
    page = console.open(server, "/schedules")
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="New schedule").press("Enter")
    expect(dialog.get_by_label("Name")).to_be_focused()
    for text in ("morning", "", "report", "", "0 0 25 * * *"):
        page.keyboard.insert_text(text)
        page.keyboard.press("Tab")
    page.keyboard.insert_text("GMT-5")
    expect(dialog.get_by_label("Cron expression")).to_have_accessible_description(re.compile("25"))
    dialog.get_by_label("Cron expression").fill("0 0 9 * * *")
    expect(dialog.get_by_role("list", name="Next times").get_by_role("listitem")).to_contain_text(
        ["09:00:00 -05:00"] * 5
    )
    console.check_accessibility()
    console.check_fits()

    console.drop_answer(SAVE)
    page.keyboard.press("Enter")
    expect(page.get_by_text("This may have taken effect")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_text("Saved morning.")).to_be_visible()
    expect(page.get_by_role("row", name="morning")).to_contain_text("09:00:00 -05:00")
    console.check_fits()


def test_an_edit_keeps_what_the_form_does_not_show_and_what_someone_else_changed(console, server):
    request = {"name": "report", "correlationId": "c", "odd": [1], "input": {"b": 2**70, "2": 0, "1": 0}}
    save(server, "kept", startWorkflowRequest=request, overlapPolicy="skip", scheduleEndTime=4_000_000_000_123)
    console.allow_status(404, 412)
    page = console.open(server, "/schedules")
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="Edit").click()
    dialog.get_by_label("Description").fill(MARKUP)
    dialog.get_by_label("Overlap policy").select_option("Allow")
    dialog.get_by_label("Start, optional (Asia/Tokyo)").fill("2031-01-01T09:00")
    server.call("PUT", "/scheduler/schedules/kept/pause", reason="Stocktaking")
    theirs = stored(server, "kept")

    dialog.get_by_role("button", name="Save").click()
    expect(dialog.locator(".cm-mergeView").first).to_contain_text("Stocktaking")
    assert stored(server, "kept") == theirs
    dialog.get_by_role("button", name="Save").click()
    expect(page.get_by_role("row", name="kept")).to_contain_text(MARKUP)
    edits = {"description": MARKUP, "overlapPolicy": "allow", "scheduleStartTime": 1_924_992_000_000}
    assert stored(server, "kept") == theirs | edits
    assert list(stored(server, "kept")["startWorkflowRequest"]["input"]) == ["b", "2", "1"]

    page.get_by_role("button", name="Delete").click()
    press_twice_over_a_lost_answer(console, f"{SAVE}/kept", "Delete")
    expect(page.get_by_text("Deleted kept.")).to_be_visible()


def test_run_now_and_a_backfill_have_one_effect_and_queued_firings_show(console, server):
    save(server, "daily", overlapPolicy="queue")
    page = console.open(server, "/schedules")
    row, dialog = page.get_by_role("row", name="daily"), page.get_by_role("dialog")
    row.get_by_role("button", name="Run now").click()
    press_twice_over_a_lost_answer(console, "**/run", "Run now")
    expect(page.get_by_text("Started the run")).to_be_visible()

    row.get_by_role("button", name="Backfill").click()
    dialog.get_by_label("From (Asia/Tokyo)").fill("2030-03-01T09:00")
    dialog.get_by_label("To (Asia/Tokyo)").fill("2030-03-03T09:00")
    expect(dialog).to_contain_text("3 runs would start")
    console.check_accessibility()
    press_twice_over_a_lost_answer(console, "**/backfill", "Backfill")
    expect(page.get_by_text("In this range, 0 runs started. 3 queued.")).to_be_visible()
    expect(row).to_contain_text("Queueing3 queued")

    row.get_by_role("button", name="daily").click()
    firings = dialog.get_by_role("table", name="Latest firings")
    expect(firings).to_contain_text("2030-03-01 09:00:00 Asia/TokyoBackfillQueued")
    console.check_accessibility()
    dialog.get_by_role("button", name="Clear queue").click()
    press_twice_over_a_lost_answer(console, "**/queue", "Clear queue")
    expect(page.get_by_text("Dropped 3 queued firings")).to_be_visible()
    expect(firings).to_contain_text("2030-03-01 09:00:00 Asia/TokyoBackfillSkipped")
    dialog.get_by_role("link", name="All its runs").click()
    expect(page.get_by_text("1 run", exact=True)).to_be_visible()

    save(server, "hourly", cronExpression="0 30 * * * *", zoneId="America/New_York")
    console.open(server, "/schedules?schedule=hourly")
    dialog.get_by_role("button", name="Backfill").click()
    for end in ("From", "To"):
        dialog.get_by_label(f"{end} (America/New_York)").fill("2029-11-04T01:30")
    expect(dialog.last).to_contain_text(
        "From 2029-11-04 01:30:00 America/New_York (GMT-4) to 2029-11-04 01:30:00 America/New_York (GMT-5), "
        "the schedule has 2 times."
    )


def test_the_overview_leads_to_a_failing_schedule_and_to_a_pause_of_all(console, server):
    save(server, "broken", startWorkflowRequest={"name": "missing"})
    fire(server, server.clock, 24 * 3600)
    console.allow_status(404)
    page = console.open(server)
    row, dialog = page.get_by_role("row", name="broken"), page.get_by_role("dialog")
    page.get_by_role("listitem").filter(has_text="'broken'").get_by_role("link").click()
    expect(dialog).to_contain_text("09:00:00 Asia/TokyoFailed to start")
    page.keyboard.press("Escape")
    expect(row).to_contain_text(re.compile("Failing.*09:00:00 Asia/Tokyo.*Failed to start.*missing"))

    row.get_by_role("button", name="Pause").click()
    dialog.get_by_label("Reason").fill("Mine")
    server.call("PUT", "/scheduler/schedules/broken/pause", reason=MARKUP)
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"already paused, with the reason: {MARKUP}")).to_be_visible()
    server.call("POST", "/scheduler/admin/pause")
    expect(row.get_by_role("button", name="Resume")).to_be_focused()
    page.keyboard.press("Enter")
    press_twice_over_a_lost_answer(console, "**/resume", "Resume")
    expect(page.get_by_text("Resumed broken, but all firing is paused.")).to_be_visible()
    expect(row).to_contain_text("All paused")

    page.get_by_role("alert").get_by_role("button", name="Resume all").click()
    dialog.get_by_role("button", name="Resume all").click()
    expect(row).to_contain_text("Failing")
