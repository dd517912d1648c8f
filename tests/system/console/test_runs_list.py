import re

from playwright.sync_api import expect

from tests.support.bulk import JOBS, ended
from tests.support.definitions import simple, sub, wait, workflow
from tests.system.console.browser import MARKUP
from tests.system.console.editing import confirm, press


def rows(page):
    return page.get_by_role("table", name="Runs").locator("tbody tr")


def search(page, field, text):
    page.get_by_role("search").get_by_label(field, exact=True).fill(text)
    page.keyboard.press("Enter")


def test_filters_are_kept_in_the_address_and_a_bad_query_is_explained(console, server):
    awkward = f"o'brien) OR {MARKUP}"
    for correlation_id in (awkward, awkward, "other"):
        server.start(workflow(simple("pack"), name="parcel"), correlationId=correlation_id)
    server.fail("pack", "the box tore")
    page = console.open(server, "/runs")

    search(page, "Correlation id", awkward)
    expect(rows(page)).to_have_count(2)
    page.get_by_role("button", name="Failed 1").click()
    expect(rows(page)).to_have_count(1)
    page.reload()
    expect(rows(page)).to_have_count(1)
    expect(rows(page)).to_contain_text([awkward])
    expect(page.get_by_role("button", name="Running 1")).to_have_attribute("aria-pressed", "false")
    page.get_by_role("button", name="Duration").click()
    expect(page.get_by_role("button", name="Duration descending")).to_be_visible()
    console.check_accessibility()

    search(page, "Text", "no such words")
    expect(page.get_by_text("No run matches")).to_be_visible()
    page.go_back()
    expect(rows(page)).to_contain_text(["the box tore"])
    expect(page.get_by_label("Text", exact=True)).to_have_value("")

    console.allow_status(400)
    search(page, "Query", "workflowTyp=a")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'workflowType'?")


def test_a_bulk_action_takes_exactly_the_selected_runs_that_the_filters_show(console, server):
    server.register(workflow(wait("w"), name="batch"))
    spared, done, *others = [server.start("batch", {"note": "fragile"}) for _ in range(53)]
    bystanders = [
        spared,
        server.start("batch", {"note": "sturdy"}),
        server.start(workflow(wait("w"), name="bystander"), {"note": "fragile"}),
    ]
    server.call("POST", f"/tasks/{done}/w/COMPLETED", {})
    page = console.open(server, "/runs?name=batch&text=fragile&top=true&page=9")
    expect(page.get_by_text("51\N{EN DASH}53 of 53")).to_be_visible()
    expect(page.get_by_role("button", name="Terminate", exact=True)).to_be_disabled()

    page.get_by_role("button", name="Select all 53").click()
    page.get_by_label(f"Select {spared}").uncheck()
    expect(page.get_by_text("52 selected of 53 runs")).to_be_visible()
    press(page, "Terminate")
    page.get_by_role("textbox", name="Reason").fill("wrong batch")
    expect(page.get_by_role("region", name="Preview")).to_contain_text("51 runs match")
    server.clock.advance(1)
    bystanders.append(server.start("batch", {"note": "fragile"}))
    page.get_by_role("button", name="Terminate 51 runs").dblclick()

    expect(page.get_by_text("51 of 51 runs done: 51 applied.")).to_be_visible()
    assert server.get(JOBS)["totalHits"] == 1
    assert server.run(others[0])["reasonForIncompletion"] == "wrong batch"
    assert {server.status(each) for each in bystanders} == {"RUNNING"}


def test_a_parent_and_its_child_are_retried_once_even_if_the_answer_is_lost(console, server):
    parent = server.start(workflow(sub("s", workflow(simple("pay"), simple("send"), name="kin_child")), name="kin"))
    server.complete("pay")
    server.fail(sending := server.take("send"))
    server.start(workflow(wait("w"), name="kin_open"))
    page = console.open(server, "/runs?name=kin*")
    page.get_by_label("Select this page").check()
    press(page, "Retry")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("This leaves out 1 selected run")
    expect(dialog.get_by_role("row")).to_have_text(["Would be1 applied, 1 covered", "Will runsend (1)", "Keepspay (1)"])
    console.check_accessibility()

    dropped = console.drop_answer("**/bulk-jobs")
    press(page, "Retry 2 runs")
    expect(dialog).to_contain_text("may have taken effect")
    expect(dialog.get_by_label("Use the latest definition")).to_be_disabled()
    ended(server, dropped[0].json()["id"])
    server.fail("send")
    press(page, "Retry 2 runs")

    expect(page.get_by_text("2 of 2 runs done: 1 applied, 1 covered.")).to_be_visible()
    page.get_by_label("Outcome").select_option("COVERED")
    covered = page.get_by_role("table", name="Results").locator("tbody tr")
    expect(covered).to_have_count(1)
    expect(covered).to_contain_text(f"FailedIt is retried with {parent}")
    console.check_accessibility()
    covered.get_by_role("link").click()
    expect(page).to_have_url(re.compile(sending["workflowInstanceId"]))
    assert server.records(sending["workflowInstanceId"]) == ["pay COMPLETED", "send FAILED", "send FAILED"]
    assert server.poll("pay") is None


def test_a_restart_keeps_to_its_rate_and_can_be_cancelled(console, server):
    server.register(workflow(simple("again"), name="again"))
    for _ in range(3):
        server.start("again")
        server.complete("again")
    page = console.open(server, "/runs?name=again&status=COMPLETED")
    page.get_by_label("Select this page").check()
    page.get_by_role("button", name="Completed 3").click()
    expect(page.get_by_role("button", name="Restart", exact=True)).to_be_disabled()

    press(page, "Select all 3")
    press(page, "Restart")
    expect(page.get_by_role("row", name="Discards")).to_contain_text("again (3)")
    page.get_by_label("Rate").fill("1")
    press(page, "Restart 3 runs")
    expect(page.get_by_text("1 of 3 runs done: 1 applied, 2 pending.")).to_be_visible()
    press(page, "Cancel job")
    confirm(page, "Stop the job")
    expect(page.get_by_role("button", name="Cancel job")).to_be_disabled()

    page.get_by_role("navigation").get_by_role("link", name="Bulk jobs").click()
    expect(page.get_by_role("row", name="Restart 3 runs")).to_contain_text("1 applied, 2 canceled")
    console.check_accessibility()
    assert len(server.poll_many("again", 9)) == 1
