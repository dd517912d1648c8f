"""Handlers and webhooks in the console."""

import json
from datetime import UTC, datetime

from playwright.sync_api import expect
from standardwebhooks import Webhook

from tests.integration.messaging.test_replays import starts
from tests.support.definitions import event, wait, workflow
from tests.support.waiting import eventually
from tests.system.console.browser import MARKUP

SPACE_BELOW_THE_BUTTONS = """dialog => {
    dialog.scrollTop = 0;
    return dialog.getBoundingClientRect().bottom - dialog.querySelector('[type=submit]').getBoundingClientRect().bottom;
}"""


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def press_again_after_a_lost_answer(console, name, url):
    dialog = console.page.get_by_role("dialog")
    console.drop_answer(url)
    press(dialog, name)
    expect(dialog).to_contain_text("may have taken effect")
    press(dialog, name)


def test_a_handler_is_tried_created_once_edited_beside_another_person_and_removed(console, server):
    server.register(workflow(wait("w"), name="order"))
    console.allow_status(400, 404, 409, 412)
    console.resize(390)
    page = console.open(server, "/events?name=on_order")
    dialog, row = page.get_by_role("dialog"), page.get_by_role("row", name="on_order")
    press(page, "New handler")
    dialog.get_by_label("Name", exact=True).fill("on_order")
    dialog.get_by_label("Event", exact=True).fill("conductor:shop:placed")
    actions = [*starts("order", input={"id": "${id}"}), *starts("missing")]
    dialog.get_by_label("Actions").fill(json.dumps(actions))
    expect(dialog.get_by_role("region", name="Problems")).to_contain_text("actions[1].start_workflow")
    assert dialog.evaluate(SPACE_BELOW_THE_BUTTONS) >= 10
    dialog.get_by_label("Sample message").fill('{"id": 9007199254740993}')
    press(dialog, "Try")
    for text in ("It would start a run of order", "9007199254740993", "Would fail"):
        expect(dialog.get_by_role("region", name="Result")).to_contain_text(text)
    console.check_accessibility()
    console.check_fits()
    press_again_after_a_lost_answer(console, "Create", "**/api/event")
    expect(page.get_by_text("Created the handler on_order.")).to_be_visible()
    assert server.get("/workflow/running/order") == []

    press(row, "Edit")
    dialog.get_by_label("Condition").fill("$.mine")
    server.call("PUT", "/event", server.get("/event/handler/on_order") | {"condition": "$.theirs"})
    press(dialog, "Save")
    expect(dialog).to_contain_text("$.theirs")
    assert server.get("/event/handler/on_order")["condition"] == "$.theirs"
    expect(dialog.get_by_role("alert")).to_have_count(1)
    press(dialog, "Overwrite")
    expect(dialog).to_have_count(0)
    assert server.get("/event/handler/on_order")["condition"] == "$.mine"

    press(row, "Remove")
    expect(dialog).to_contain_text("It holds no messages")
    press_again_after_a_lost_answer(console, "Remove", "**/api/event/on_order")
    expect(page.get_by_text("Removed the handler on_order.")).to_be_visible()


def test_a_handlers_row_and_dialogs_show_what_waits_and_what_fails(console, server):
    def send():
        server.start(workflow(event("e", "conductor"), name="depot"))

    server.call("POST", "/event", {"name": "on_stock", "event": "conductor:depot:e", "actions": starts("unknown")})
    for _ in range(3):
        send()
    server.clock.advance(120)
    page = console.open(server, "/events?name=on_stock")
    dialog, row = page.get_by_role("dialog"), page.get_by_role("table", name="Handlers").locator("tbody tr")
    expect(row).to_contain_text("3 messages")
    press(row, "Activate")
    expect(dialog).to_contain_text("3 messages wait for it, the oldest for 2 min")
    press(dialog, "Activate")
    server.outcomes(3, handler="on_stock")

    row.get_by_role("button", name="Pause").focus()
    page.keyboard.press("Enter")
    expect(dialog.get_by_label("Reason")).to_be_focused()
    page.keyboard.insert_text(MARKUP)
    page.keyboard.press("Enter")
    for text in (MARKUP, "Failing", "unknown"):
        expect(row).to_contain_text(text)
    console.check_accessibility()

    press(row, "Try")
    press(dialog, "Try")
    expect(dialog).to_contain_text("Would fail")
    page.keyboard.press("Escape")
    expect(dialog).to_have_count(0)

    send()
    eventually(lambda: server.get("/podium/handlers/on_stock")["heldMessages"])
    press(row, "Remove")
    expect(dialog).to_contain_text("It holds 1 message. Held messages become dead letters")
    press(dialog, "Cancel")
    press(row, "Resume")
    expect(dialog).to_contain_text("1 message waits for it")
    press(dialog, "Resume")
    expect(row.get_by_role("button", name="Pause")).to_be_visible()


def test_a_webhooks_secret_is_shown_once_and_works_even_after_a_lost_answer(console, server):
    console.allow_status(404, 412)
    page = console.open(server, "/webhooks")
    dialog, row = page.get_by_role("dialog"), page.get_by_role("row", name="partner")
    press(page, "New webhook")
    dialog.get_by_label("Name", exact=True).fill("partner")
    console.check_accessibility()
    press_again_after_a_lost_answer(console, "Create", "**/webhooks/partner")
    secret = dialog.get_by_label("Signing secret", exact=True).input_value()
    press(dialog, "Done")
    seconds = server.clock.now // 1000
    signature = Webhook(secret).sign("call-1", datetime.fromtimestamp(seconds, UTC), "{}")
    headers = {"webhook-id": "call-1", "webhook-timestamp": str(seconds), "webhook-signature": signature}
    server.http.post("/podium/webhooks/partner", content="{}", headers=headers).raise_for_status()

    press(row, "Edit")
    dialog.get_by_label("Signature scheme").select_option("GitHub")
    server.call("PUT", "/podium/webhooks/partner", {"url": f"{server.url}/theirs"})
    press(dialog, "Save")
    expect(dialog).to_contain_text("/theirs")
    assert secret not in page.content()
    press(dialog, "Overwrite")
    expect(row).to_contain_text("1 call waiting")

    server.call("POST", "/event", {"name": "on_call", "event": "webhook:partner", "actions": starts("order")})
    press(row, "Remove")
    expect(dialog).to_contain_text("on_call")
    press(dialog, "Remove")
    expect(row).to_have_count(0)


def test_a_viewer_is_told_which_role_each_change_needs(console, locked, admin):
    admin.call("POST", "/event", {"name": "on_order", "event": "conductor:shop:e", "actions": starts("order")})
    console.sign_in(locked, "viewer", "/events")
    page = console.page
    for name in ("New handler", "Try", "Pause", "Edit", "Activate", "Remove"):
        button = page.get_by_role("button", name=name, exact=True)
        expect(button).to_be_disabled()
        assert "needs the role" in button.get_attribute("aria-description")
    console.open(locked, "/webhooks")
    expect(page.get_by_text("Only admins can see webhooks")).to_be_visible()
