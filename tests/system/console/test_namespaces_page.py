import re

from playwright.sync_api import expect

from tests.integration.access.helpers import make_key
from tests.support.definitions import wait, workflow


def test_a_namespace_is_created_worked_in_by_its_own_key_and_removed(locked, admin, console, other_console):
    admin.start(workflow(wait("w"), name="of_default"))
    console.allow_status(404)
    console.sign_in(locked, "admin", "/namespaces")
    page = console.page
    switcher, dialog = page.get_by_role("button", name=re.compile("^Namespace: ")), page.get_by_role("dialog")
    expect(page.get_by_role("row", name="default")).to_contain_text("MiB")
    expect(switcher).to_have_count(0)

    page.get_by_role("button", name="New namespace").click()
    dialog.get_by_label("Name").fill("billing")
    dialog.get_by_label("Open runs").fill("10")
    dialog.get_by_role("button", name="Create").click()
    row = page.get_by_role("row", name="billing")
    expect(row).to_contain_text("0 of 10")

    brokers = {"read": ["sqs:billing-*"]}
    admin.call("PUT", "/podium/namespaces/billing", {"quotas": {"openRuns": 10}, "brokers": brokers})
    row.get_by_role("button", name="Edit").click()
    dialog.get_by_label("Storage in MiB").fill("100")
    dialog.get_by_label("Audit log").fill("30")
    dialog.get_by_role("button", name="Save").click()
    expect(row).to_contain_text("of 100 MiB")
    saved = admin.get("/podium/namespaces/billing")
    assert saved["quotas"] == {"openRuns": 10, "storedBytes": 100 * 2**20}
    assert (saved["retention"], saved["brokers"]) == ({"auditDays": 30}, brokers)
    console.check_accessibility()

    # Neither a draft nor a filter follows into another namespace.
    page.on("dialog", lambda question: question.accept())
    console.open(locked, "/new-task-definition")
    page.locator(".cm-content").fill('{"name": "draft_of_default"}')
    switcher.press("Enter")
    page.get_by_role("combobox", name="Find a namespace").fill("bil")
    expect(page.get_by_role("option", selected=True)).to_have_text("billing")
    console.check_accessibility()
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"export CONDUCTOR_SERVER_URL={locked.url}/ns/billing/api")).to_be_visible()
    page.goto(f"{locked.url}/ns/billing/#/new-task-definition")
    expect(page.locator(".cm-content")).to_contain_text("name")
    expect(page.locator(".cm-content")).not_to_contain_text("draft_of_default")
    page.goto(f"{locked.url}/ns/billing/#/runs?name=of_billing")
    # The switcher keeps the screen that is shown, and the editor stays until the next one has loaded.
    expect(page.get_by_role("heading", name="Runs", level=1)).to_be_visible()
    console.resize(360)
    switcher.click()
    console.check_fits()
    page.get_by_role("option", name="default").click()
    expect(page.get_by_role("table", name="Runs")).to_contain_text("of_default")
    assert page.url == f"{locked.url}/#/runs"

    # A key with no role in the default namespace lands in its own.
    other_console.allow_status(401, 403)
    theirs = other_console.open(locked, "/queues")
    other_console.enter_key(make_key(locked, "viewer", namespaces=["bill*"]))
    expect(theirs).to_have_title("Queues · billing · Podium")
    theirs.goto(f"{locked.url}/ns/shop/")
    expect(theirs.get_by_text("You have no role in a namespace named shop.")).to_be_visible()
    expect(theirs.get_by_role("link", name="billing")).to_be_visible()

    page.goto(f"{locked.url}/ns/billing/#/namespaces")
    row.get_by_role("button", name="Remove").click()
    expect(dialog.get_by_role("button", name="Remove")).to_be_disabled()
    dialog.get_by_label("Type billing to confirm").fill("billing")
    dialog.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("There is no namespace named billing.")).to_be_visible()
    page.reload()
    expect(page.get_by_text("There is no namespace named billing.")).to_be_visible()
