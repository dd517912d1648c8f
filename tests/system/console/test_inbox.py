"""Answering HUMAN tasks in the Inbox."""

from playwright.sync_api import expect

from tests.integration.approvals.office import answer, approval, calling, switch_on
from tests.support.definitions import task, workflow
from tests.system.console.browser import MARKUP
from tests.system.console.editing import confirm, editor, write

BIG = 123456789012345678901234567890
ANSWERS = "**/human-tasks/*/answer"


def choose(page, verb):
    page.get_by_role("table").get_by_role("button", name=verb).first.click()
    return page.get_by_role("dialog")


def submit(dialog, verb):
    dialog.get_by_role("button", name=verb, exact=True).click()


def test_an_assignee_fills_in_a_form_on_a_phone_and_the_decision_is_kept(console, locked, admin):
    fields = {
        "approved": {"type": "boolean"},
        "payOn": {"type": "string", "format": "date"},
        "amount": {"type": "integer", "title": MARKUP, "maximum": BIG},
        "urgent": {"type": "boolean", "description": MARKUP},
    }
    form = {"type": "object", "properties": fields, "required": ["approved", "amount"]}
    late = {"dueAt": "2001-01-01", "escalation": {"assignees": {"users": ["directors"]}}}
    mine = approval(title="Refund A-17", input={"paid": BIG}, assignees={"users": ["finance"]}, form=form, **late)
    admin.register(workflow(mine, name="refund"))
    admin.start(workflow(calling("refund"), name="order"), {"customer": "Acme"})
    admin.start(workflow(approval(title="Sign the lease", assignees={"users": ["legal"]}), name="lease"))
    console.resize(390)
    console.sign_in(locked, "viewer", "/inbox", "finance")
    page = console.page
    other = page.get_by_role("row", name="Sign the lease")
    expect(other).to_contain_text("assigned to 'legal'")
    expect(other.get_by_role("button", name="Approve")).to_be_disabled()
    expect(page.get_by_role("row", name="Refund A-17")).to_contain_text("OverdueEscalated")
    console.check_fits()
    console.check_accessibility()

    page.get_by_role("tab", name="My tasks (1)").click()
    expect(other).to_have_count(0)
    page.get_by_role("link", name="Refund A-17").press("Enter")
    expect(page.get_by_role("region", name="About this task")).to_contain_text("customerAcme")
    page.get_by_role("button", name="Reject").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_text("continues as if you had approved")).to_be_in_viewport()
    submit(dialog, "Cancel")
    expect(dialog).to_have_count(0)
    page.get_by_role("button", name="Approve").press("Enter")
    expect(dialog).to_contain_text(f"paid{BIG}")
    expect(dialog.get_by_label("payOn")).to_have_attribute("type", "date")
    dialog.get_by_label("payOn").fill("2027-02-01")
    dialog.get_by_label(MARKUP).fill("1,000")
    expect(dialog).to_contain_text("with no commas or spaces")
    dialog.get_by_label(MARKUP).clear()
    dialog.get_by_label(MARKUP).press_sequentially(f"{BIG}0")
    expect(dialog).to_contain_text(f"This must be at most {BIG}.")
    console.check_fits()
    console.check_accessibility()
    for key in ("Backspace", "Tab", "Tab", "O", "K", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)

    expect(page.get_by_role("region", name="Decision")).to_contain_text("Approved by finance")
    decision = admin.get(f"/podium/human-tasks/{page.url.rpartition('=')[2]}")["decision"]
    assert (decision["output"], decision["comment"]) == ({"approved": True, "payOn": "2027-02-01", "amount": BIG}, "OK")
    page.get_by_role("link", name="Back to the Inbox").click()
    page.get_by_role("tab", name="Decided").click()
    expect(page.get_by_role("row", name="Refund A-17")).to_contain_text("Approvedfinance")


def test_a_rejection_that_nothing_reads_fails_the_task_and_shows_when_the_parent_asks_again(console, server):
    review = task("HUMAN", "review", {"rate": 1.0, "note": MARKUP, "__proto__": {"kept": True}})
    server.register(workflow(review, name="claim"))
    server.start(workflow(calling("claim", retries=1), name="case"))
    page = console.open(server, "/inbox?name=case")
    row = page.get_by_role("row", name="review")
    expect(row).to_contain_text("case › claim")  # noqa: RUF001
    [first] = server.get("/podium/human-tasks", workflowType="case")["results"]

    dialog = choose(page, "Reject")
    expect(dialog).to_contain_text("The parent workflow “case” will retry")
    dialog.get_by_label("Comment").fill("No receipt")
    confirm(page, "Reject")

    assert server.task(first["workflowId"], "review")["reasonForIncompletion"] == "Rejected: No receipt"
    expect(row).to_contain_text("Rejected before: “No receipt”")
    expect(row).to_contain_text(f"rate: 1.0, note: {MARKUP}, __proto__: (kept: Yes)")

    console.allow_status(404)
    [second] = server.get("/podium/human-tasks", workflowType="case")["results"]
    dialog = choose(page, "Approve")
    dialog.get_by_label("Comment").fill("Found it")
    answer(server, second["taskId"], comment="Paid")
    server.wait_for(second["parents"][0]["workflowId"], "COMPLETED")
    server.call("POST", f"/workflow/{second['workflowId']}/restart")
    page.evaluate("dispatchEvent(new Event('visibilitychange'))")
    expect(dialog).to_contain_text("This task was withdrawn")
    expect(dialog.get_by_label("Comment")).to_have_value("Found it")
    expect(dialog.get_by_role("button", name="Approve", exact=True)).to_be_disabled()
    page.on("dialog", lambda leaving: leaving.accept())
    page.goto("about:blank")
    console.open(server, f"/inbox?task={second['taskId']}")
    page.get_by_role("link", name="Open the task that replaced it").click()
    expect(page.get_by_role("note", name="This was asked before")).to_contain_text("Paid")


def test_a_lost_answer_is_applied_once_and_reported_as_it_was_sent(console, server):
    console.allow_status(409)
    definition = workflow(approval(), switch_on("${approve.output.approved}"), name="branching")
    rejected, approved = server.start(definition), server.start(definition)
    page = console.open(server, "/inbox?name=branching")

    console.drop_answer(ANSWERS)
    dialog = choose(page, "Reject")
    submit(dialog, "Reject")
    expect(dialog).to_contain_text("This task has ended")
    confirm(page, "Reject")
    expect(page.get_by_text("Rejected approve.")).to_be_visible()
    assert server.task(rejected, "refused")["status"] == "IN_PROGRESS"

    console.drop_answer(ANSWERS)
    choose(page, "Approve").get_by_text("JSON", exact=True).click()
    box = editor(page, "Output as JSON")
    write(box, '{"approved": false}')
    expect(dialog.get_by_role("button", name="Approve", exact=True)).to_be_disabled()
    write(box, '{"approved": true}')
    submit(dialog, "Approve")
    expect(dialog).to_contain_text("may have taken effect")
    dialog.get_by_label("Comment").fill("Added later")
    confirm(page, "Approve")
    expect(page.get_by_text("Your earlier answer had arrived")).to_be_visible()
    assert server.task(approved, "approve")["outputData"]["_answer"]["comment"] is None


def test_whoever_comes_second_is_told_who_decided_what_and_keeps_their_text(console, locked, admin):
    console.allow_status(409)
    task_id = admin.task(admin.start(workflow(approval(), name="contested")), "approve")["taskId"]
    console.sign_in(locked, "operator", f"/inbox?task={task_id}")

    def answer_first(route):
        answer(admin, task_id, {"approved": False}, comment="Over budget")
        route.continue_()

    console.page.route(ANSWERS, answer_first)
    console.page.get_by_role("button", name="Approve").click()
    dialog = console.page.get_by_role("dialog")
    dialog.get_by_label("Comment").fill("Fine by me")
    submit(dialog, "Approve")

    for words in ("not applied", "Rejected by admin-", "Over budget"):
        expect(dialog.get_by_role("alert")).to_contain_text(words)
    expect(dialog.get_by_label("Comment")).to_have_value("Fine by me")


def test_an_approver_has_only_the_inbox_and_only_its_own_tasks(console, locked, admin):
    own, other = (
        admin.start(workflow(approval(title=title, assignees={"users": [user]})))
        for title, user in (("Refund A-17", "finance"), ("Sign the lease", "legal"))
    )
    console.sign_in(locked, "approver", "/", "finance")
    page = console.page
    expect(page.get_by_role("navigation", name="Screens").get_by_role("link")).to_have_text(["Inbox 1"])
    page.get_by_role("link", name="Refund A-17").click()
    page.get_by_role("button", name="Approve").click()
    submit(page.get_by_role("dialog"), "Approve")
    expect(page.get_by_role("heading", name="Decision")).to_be_visible()
    assert (admin.run(own)["status"], admin.run(other)["status"]) == ("COMPLETED", "RUNNING")
