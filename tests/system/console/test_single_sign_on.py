"""The console against a local OpenID provider."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.integration.access.helpers import make_key, signed_in, whoami

SESSION_SECONDS = 12 * 3600


@pytest.fixture
def podium(oidc_provider, embed, sqlite_template, tmp_path):
    return embed(f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}", **oidc_provider.settings())


def continue_button(page):
    return page.get_by_role("button", name="Continue with single sign-on")


def authorize(page, subject):
    page.get_by_placeholder("sub").fill(subject)
    page.get_by_role("button", name="Authorize").click(no_wait_after=True)


def refetch(page):
    page.evaluate("dispatchEvent(new Event('visibilitychange'))")


def test_signing_in_expiry_a_new_signing_key_and_a_removed_group(oidc_provider, podium, clock, console):
    oidc_provider.set_person("ada", "platform", "support")
    console.allow_status(401, 403)
    page, asked_for = console.page, f"{podium.url}/ns/default/#/environment"
    page.goto(asked_for)
    again = page.get_by_role("dialog", name="Sign in again")

    continue_button(page).click()
    authorize(page, "ada")
    expect(page.get_by_text("ada@example.com · admin")).to_be_visible()
    assert page.url == asked_for

    page.get_by_role("button", name="New environment value").click()
    form = page.get_by_role("dialog", name="New environment value")
    form.get_by_label("Name").fill("REGION")
    form.get_by_label("Value").fill("typed before the expiry")
    clock.advance(SESSION_SECONDS)
    oidc_provider.rotate_key()
    refetch(page)
    with page.expect_popup() as popup:
        continue_button(again).click()
    authorize(popup.value, "ada")
    expect(again).to_have_count(0)
    # The provider's token has expired by now, and the server renews it unseen.
    clock.advance(2 * 3600)
    form.get_by_role("button", name="Save").click()
    expect(page.get_by_role("row", name="REGION")).to_contain_text("typed before the expiry")

    oidc_provider.set_person("ada", "support")
    clock.advance(60)
    refetch(page)
    expect(page.get_by_text("ada@example.com · viewer")).to_be_visible()

    oidc_provider.set_person("ada")
    clock.advance(60)
    refetch(page)
    again.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in to Podium")).to_be_visible()
    continue_button(page).click()
    authorize(page, "ada")
    expect(page.get_by_role("alert")).to_contain_text("ada@example.com has no role in Podium")
    console.check_accessibility()


def test_a_sign_in_from_elsewhere_is_refused_signing_out_ends_the_session_and_keys_still_work(
    oidc_provider, podium, console
):
    oidc_provider.set_person("bob", "support")
    console.allow_status(401)
    page = console.open(podium)
    continue_button(page).click()
    expect(page.get_by_placeholder("sub")).to_be_visible()
    elsewhere = podium.call("POST", "/podium/oidc/authorizations", {"deliverTo": "page"}).json()
    page.goto(oidc_provider.authorize(elsewhere["url"], "bob"))
    expect(page.get_by_role("alert")).to_contain_text("did not begin in this tab")

    continue_button(page).click()
    authorize(page, "bob")
    expect(page.get_by_text("bob@example.com · viewer")).to_be_visible()
    token = page.evaluate("sessionStorage.getItem('podium-token')")
    page.get_by_role("button", name="Sign out").click()
    expect(continue_button(page)).to_be_visible()
    assert whoami(podium, token) == (401, "INVALID_TOKEN")

    console.sign_in(podium, "operator")
    expect(page.get_by_text("the operator · operator")).to_be_visible()


def test_someone_with_no_role_in_the_default_namespace_lands_in_their_own(oidc_provider, podium, console):
    signed_in(podium, make_key(podium, "admin")).call("POST", "/podium/namespaces", {"name": "payments"})
    oidc_provider.set_person("eve", "payments")
    console.allow_status(401)
    page = console.open(podium, "/queues")
    continue_button(page).click()
    authorize(page, "eve")
    expect(page.get_by_text("eve@example.com · operator")).to_be_visible()
    assert page.url == f"{podium.url}/ns/payments/#/queues"
