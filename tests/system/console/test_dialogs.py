"""What holds in every dialog."""

from playwright.sync_api import expect

from tests.support.definitions import wait, workflow


def begin_value(page, name):
    page.get_by_role("button", name="New environment value").click()
    dialog = page.get_by_role("dialog", name="New environment value")
    expect(dialog.get_by_label("Name")).to_be_focused()
    dialog.get_by_label("Name").fill(name)
    dialog.get_by_label("Value").fill("typed")
    return dialog


def test_every_way_out_of_a_dialog_asks_before_it_drops_typed_text(console, server):
    page = console.open(server, "/secrets")
    page.get_by_role("link", name="Environment").click()
    dialog = begin_value(page, "KEPT")
    keep = page.get_by_role("button", name="Keep editing")
    for leave in (
        lambda: page.keyboard.press("Escape"),
        lambda: page.mouse.click(5, 400),
        dialog.get_by_role("button", name="Cancel").click,
        lambda: page.evaluate("history.back()"),
        lambda: page.evaluate("location.hash = '/keys'"),
    ):
        leave()
        expect(keep).to_be_focused()
        page.keyboard.press("Escape")
        expect(keep).to_have_count(0)
        expect(page).to_have_url(f"{server.url}/#/environment")
        expect(dialog.get_by_label("Value")).to_have_value("typed")

    page.keyboard.press("Escape")
    console.check_accessibility()
    page.get_by_role("button", name="Discard").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.get_by_role("button", name="New environment value")).to_be_focused()

    begin_value(page, "KEPT")
    console.open(server, "/keys")
    page.get_by_role("button", name="Leave").click()
    expect(page.get_by_text("Authentication is off")).to_be_visible()


def test_escape_closes_an_editors_search_bar_before_its_dialog(console, server):
    server.register(workflow(wait("w"), name="searched"))
    page = console.open(server, "/definitions")
    page.get_by_role("button", name="Start searched").click()
    page.get_by_role("dialog").get_by_text("JSON", exact=True).first.click()
    page.get_by_role("textbox", name="Input as JSON").press("Control+f")
    find = page.get_by_role("textbox", name="Find")
    find.fill("not an edit")

    find.press("Escape")
    expect(find).to_have_count(0)
    expect(page.get_by_role("dialog")).to_have_count(1)
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_two_presses_send_one_request_and_one_that_hangs_ends_as_unanswered(console, server):
    console.page.clock.install()
    page = console.open(server, "/environment")
    held = []
    page.route("**/api/environment/ONCE", lambda route: held.append(route))
    dialog = begin_value(page, "ONCE")

    with page.expect_request("**/api/environment/ONCE"):
        dialog.get_by_role("button", name="Save").evaluate(
            "button => { button.focus(); button.click(); button.click(); }"
        )
    page.clock.fast_forward(31_000)

    expect(dialog.get_by_role("alert")).to_contain_text("This may have taken effectThe server did not answer in 30")
    expect(dialog.get_by_role("button", name="Save")).to_be_focused()
    assert len(held) == 1
    held[0].abort()


def test_a_half_filled_dialog_outlasts_an_expired_sign_in(console, locked, admin):
    admin.call("POST", "/podium/keys", {"name": "approver", "role": "viewer", "groups": ["finance"]})
    key = console.sign_in(locked, "admin", "/keys")
    page = console.page
    page.get_by_role("button", name="New key").click()
    dialog = page.get_by_role("dialog", name="New key")
    name = dialog.get_by_label("Name", exact=True)
    expect(name).to_be_focused()
    name.fill("half-typed")

    dialog.get_by_label("Groups").press_sequentially("fin")
    expect(page.get_by_role("option", name="finance")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("option")).to_have_count(0)
    expect(page.get_by_role("dialog")).to_have_count(1)

    console.expire_sign_in(locked)
    expect(page.get_by_label("Key id")).to_have_value(key["keyId"])
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(2)
    console.enter_key(key)
    dialog.get_by_role("button", name="Create").click()
    expect(page.get_by_role("dialog", name="Created the key half-typed")).to_be_visible()
