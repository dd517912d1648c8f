import re
import shutil

from playwright.sync_api import expect

from tests.integration.access.helpers import token_for, whoami
from tests.support.definitions import simple, workflow
from tests.system.console.browser import MARKUP


def press(page, row, button):
    page.get_by_role("row", name=row).get_by_role("button", name=button).click()
    return page.get_by_role("dialog")


def test_a_secret_is_created_by_keyboard_changed_and_deleted_through_lost_answers(
    console, embed, sqlite_template, tmp_path
):
    server = embed(f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}", {"CONDUCTOR_SECRET_FIXED": "from a variable"})
    server.register(workflow(simple("charge", {"key": "${workflow.secrets.STRIPE}"}), name="order"))
    console.allow_status(404, 412)
    page = console.open(server, "/secrets")
    fixed = page.get_by_role("row", name="FIXED")
    expect(fixed).to_contain_text("CONDUCTOR_SECRET_FIXED")
    expect(fixed.get_by_role("button", name="Edit")).to_be_disabled()

    console.drop_answer("**/api/secrets/STRIPE")
    page.get_by_role("button", name="New secret").press("Enter")
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    page.keyboard.insert_text("STRIPE")
    page.keyboard.press("Tab")
    page.keyboard.insert_text('"first line"\nsecond')
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("alert")).to_contain_text("This may have taken effect")
    console.check_accessibility()
    page.keyboard.press("Enter")
    expect(page.get_by_text("Saved STRIPE.")).to_be_visible()
    assert server.call("GET", "/secrets/STRIPE").text == '"first line"\nsecond'
    assert "first line" not in page.content()

    dialog = press(page, "STRIPE", "Edit")
    dialog.get_by_label("New value").fill("abc")
    server.call("PUT", "/secrets/STRIPE", "someone else's")
    dialog.get_by_role("button", name="Save").click()
    expect(dialog).to_contain_text("Someone else has changed or deleted this secret")
    assert server.call("GET", "/secrets/STRIPE").text == "someone else's"
    dialog.get_by_role("button", name="Overwrite").click()
    expect(page.get_by_text("so it cannot be redacted")).to_be_visible()

    dialog = press(page, "STRIPE", "Delete")
    expect(dialog.get_by_role("link", name="order")).to_be_visible()
    expect(dialog.get_by_role("button", name="Delete")).to_be_enabled()
    server.call("PUT", "/secrets/STRIPE", "someone else's again")
    dialog.get_by_role("button", name="Delete").click()
    expect(dialog).to_contain_text("Someone else has saved the secret STRIPE")
    console.drop_answer("**/api/secrets/STRIPE")
    dialog.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("row", name="STRIPE")).to_have_count(0)
    dialog.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("Deleted the secret STRIPE.")).to_be_visible()


def test_the_second_of_two_editors_sees_the_first_ones_value(console, other_console, server):
    server.call("PUT", "/environment/REGION", "eu-north")
    other_console.allow_status(412)
    other_console.resize(390)
    first, second = (press(each.open(server, "/environment"), "REGION", "Edit") for each in (console, other_console))
    first.get_by_label("Value").fill(MARKUP)
    second.get_by_label("Value").fill("us-east")
    first.get_by_role("button", name="Save").click()
    expect(console.page.get_by_role("row", name="REGION")).to_contain_text(MARKUP)
    console.check_accessibility()

    second.get_by_role("button", name="Save").click()
    expect(second).to_contain_text(MARKUP)
    other_console.check_fits()
    assert server.call("GET", "/environment/REGION").text == MARKUP
    second.get_by_role("button", name="Overwrite").click()
    expect(other_console.page.get_by_role("row", name="REGION")).to_contain_text("us-east")

    other_console.page.get_by_role("button", name="New environment value").click()
    second.get_by_label("Name", exact=True).fill("REGION")
    second.get_by_role("button", name="Save").click()
    expect(second.get_by_role("alert")).to_contain_text("because this environment value exists already")


def test_a_lost_answer_leaves_one_key_whose_secret_works_until_it_is_revoked(console, locked, admin):
    console.sign_in(locked, "admin", "/keys", "owner")
    page, dialog = console.page, console.page.get_by_role("dialog")
    page.get_by_role("button", name="New key").click()
    dialog.get_by_label("Name", exact=True).fill("deploy")
    dialog.get_by_role("radio", name="worker").check()
    dialog.get_by_text("Limits and expiry").click()
    dialog.get_by_label("Task types").fill("charge_*")
    page.keyboard.press("Enter")
    dialog.get_by_label("Days until it expires").fill("30")
    console.drop_answer("**/api/podium/keys")
    dialog.get_by_role("button", name="Create").click()
    expect(dialog.get_by_label("Name", exact=True)).not_to_be_editable()
    console.check_accessibility()
    dialog.get_by_role("button", name="Create").click()

    secret = dialog.get_by_text(re.compile("^podium_")).inner_text()
    [key] = [each for each in admin.get("/podium/keys") if each["name"] == "deploy"]
    token = token_for(locked, {"keyId": key["keyId"], "keySecret": secret})
    page.keyboard.press("Escape")
    dialog.get_by_role("button", name="Done").click()
    expect(page.get_by_text(secret)).to_have_count(0)
    assert (key["taskTypes"], round((key["expiresAt"] - key["createTime"]) / 86_400_000)) == (["charge_*"], 30)
    expect(page.get_by_role("row", name="deploy")).to_contain_text("Task types: charge_*")

    console.allow_status(412)
    press(page, "deploy", "Edit groups").get_by_label("Groups").fill("finance")
    admin.call("PUT", f"/podium/keys/{key['keyId']}/groups", {"groups": ["support"]})
    dialog.get_by_role("button", name="Save").click()
    expect(dialog).to_contain_text("support")
    dialog.get_by_role("button", name="Overwrite").click()
    expect(page.get_by_role("row", name="deploy")).to_contain_text("finance")

    press(page, "deploy", "Revoke").get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("row", name="deploy")).to_contain_text("Revoked")
    assert whoami(locked, token)[0] == 401
    expect(press(page, "owner", "Revoke")).to_contain_text("You are signed in with this key")


def test_a_viewer_on_a_phone_is_told_why_it_cannot_change_or_list_things(console, locked, admin):
    admin.call("PUT", f"/environment/{'LONG' * 30}", "x" * 300)
    console.resize(390)
    console.sign_in(locked, "viewer", "/environment")
    page = console.page
    for name in ("New environment value", "Edit", "Delete"):
        button = page.get_by_role("button", name=name)
        expect(button).to_be_disabled()
        expect(button).to_have_accessible_description(re.compile("Your key has the role viewer"))
        expect(button).to_be_in_viewport(ratio=1)
    console.check_fits()
    console.check_accessibility()

    for screen in ("Secrets", "Keys"):
        page.get_by_role("button", name="Menu").click()
        page.get_by_role("link", name=screen).click()
        expect(page.get_by_text(f"You cannot list {screen.lower()}")).to_be_visible()
        expect(page.get_by_role("dialog")).to_have_count(0)
