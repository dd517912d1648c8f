from playwright.sync_api import expect

from tests.support.definitions import simple, workflow
from tests.system.console.browser import MARKUP
from tests.system.console.editing import press

QUEUES = "/podium/queues"


def row(page, text):
    return page.get_by_role("table", name="Queues").get_by_role("row").filter(has_text=text)


def test_a_queue_that_is_not_listed_is_paused_by_keyboard_and_a_later_pause_is_not_undone(console, locked, admin):
    console.sign_in(locked, "operator", "/queues", name="on-call")
    page = console.page
    page.get_by_role("button", name="Pause a queue").press("Enter")
    expect(page.get_by_role("dialog").get_by_label("Task type")).to_be_focused()
    for text in ("label", "eu"):
        page.keyboard.insert_text(text)
        page.keyboard.press("Tab")
    page.keyboard.insert_text(MARKUP)
    expect(page.get_by_role("dialog")).to_contain_text("No such queue is listed")
    console.check_accessibility()
    console.drop_answer("**/pause")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("may have taken effect")
    page.keyboard.press("Enter")
    expect(page.get_by_text("label in the domain eu is paused.")).to_be_visible()
    expect(row(page, "label")).to_contain_text("Paused by on-call since")
    expect(row(page, "label")).to_contain_text(f"UTC: {MARKUP}")
    console.check_accessibility()

    page.get_by_role("button", name="Resume label in the domain eu").press("Enter")
    admin.call("PUT", f"{QUEUES}/label/resume", domain="eu")
    locked.clock.advance(1)
    admin.call("PUT", f"{QUEUES}/label/pause", domain="eu", reason="Still broken")
    console.allow_status(409)
    press(page, "Resume")
    expect(page.get_by_role("dialog")).to_contain_text("The new pause is still in force")
    expect(page.get_by_role("dialog")).to_contain_text("Still broken")
    assert [each["reason"] for each in admin.get("/podium/paused-queues")] == ["Still broken"]


def test_a_viewer_sees_each_queues_health_and_can_change_nothing(console, locked, admin):
    for name in ("forgotten", "slow", "slow", "held"):
        admin.start(workflow(simple(name), name=name))
    admin.call("PUT", f"{QUEUES}/held/pause")
    locked.clock.advance(90)
    admin.take("slow")
    console.sign_in(locked, "viewer", "/queues")
    page = console.page
    for name, health in {"forgotten": "Nobody polls", "slow": "Long wait", "held": "Paused"}.items():
        expect(row(page, name).get_by_role("cell").first).to_have_text(health)
    expect(page.get_by_role("alert")).to_contain_text("Tasks wait in 1 queue that nobody polls")
    for name in ("Pause a queue", "Pause slow", "Resume held"):
        expect(page.get_by_role("button", name=name)).to_be_disabled()

    console.open(locked, "/runs?name=slow")
    page.get_by_label("Select this page").check()
    terminate = page.get_by_role("button", name="Terminate", exact=True)
    expect(terminate).to_have_accessible_description(
        "This needs the role admin or operator. Your key has the role viewer."
    )
