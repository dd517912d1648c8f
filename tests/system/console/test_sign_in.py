from playwright.sync_api import expect

from tests.integration.access.helpers import make_key
from tests.system.console.browser import TOKEN_SECONDS


def test_signing_in_stores_no_secret_and_signing_out_leaves_nothing(locked, console):
    viewer = make_key(locked, "viewer")
    console.allow_status(401)
    page = console.open(locked, "/environment")

    console.enter_key(viewer | {"keySecret": "wrong"})
    expect(page.get_by_role("alert")).to_be_visible()
    console.check_accessibility()
    console.enter_key(viewer)
    page.get_by_role("button", name="New environment value").focus()
    expect(page.get_by_role("tooltip")).to_contain_text("Your key has the role viewer")
    assert viewer["keySecret"] not in page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in to Podium")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_change_that_meets_an_expired_token_is_made_after_signing_in_again(locked, console):
    key = console.sign_in(locked, "admin", "/environment")
    page = console.page
    page.get_by_role("button", name="New environment value").click()
    dialog = page.get_by_role("dialog", name="New environment value")
    dialog.get_by_label("Name").fill("REGION")
    dialog.get_by_label("Value").fill("typed before the expiry")
    locked.clock.advance(TOKEN_SECONDS + 1)

    dialog.get_by_role("button", name="Save").dispatch_event("click")
    expect(dialog.get_by_role("alert")).to_contain_text("Nothing was changed")
    console.enter_key(key)
    dialog.get_by_role("button", name="Save").click()

    expect(page.get_by_role("row", name="REGION")).to_contain_text("typed before the expiry")
