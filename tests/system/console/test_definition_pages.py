"""Lists of definitions, a workflow's versions, and task definitions."""

import re
import shutil

from playwright.sync_api import expect

from tests.integration.access.helpers import make_key, signed_in
from tests.support.definitions import fan_out, task, wait, workflow
from tests.system.console.editing import confirm, editor, press, text_of, write

AWKWARD = "<img src=x onerror=alert(1)> a/b%2F?c#d & é"


def filter_by(page, text):
    page.get_by_label("Name, description or owner").fill(text)
    page.keyboard.press("Enter")


def test_the_list_is_filtered_and_paged_in_its_address_and_loads_no_editor(console, server):
    server.register(*(workflow(wait("a"), name=f"paged_{n:02}", description=f"Lot {n % 2}") for n in range(55)))
    scripts = []
    console.page.on("response", lambda response: response.url.endswith(".js") and scripts.append(response))
    page = console.open(server, "/definitions")
    names = page.get_by_role("table").get_by_role("link")
    filter_by(page, "PAGED")
    press(page, "Next page")
    expect(names).to_have_text([f"paged_{n}" for n in range(50, 55)])
    console.check_accessibility()
    assert scripts
    assert not [each.url for each in scripts if "cm-scroller" in each.text()]

    page.reload()
    expect(names).to_have_count(5)
    filter_by(page, "paged_2 lot 1")
    expect(names).to_have_text([f"paged_{n}" for n in range(21, 30, 2)])


def test_versions_show_their_open_runs_and_differences(console, server):
    server.register(*(workflow(wait("rest", duration=f"{n}h"), name="aged", version=n) for n in (1, 2, 3)))
    for _ in range(2):
        server.start("aged", version=1)
    page = console.open(server, "/definitions/aged?tab=versions")
    expect(page.get_by_role("row", name="Version 1").get_by_role("link", name="2 open runs")).to_be_visible()
    expect(page.get_by_label("Version 2", exact=True).locator(".cm-changedLine")).to_contain_text(["2", '"2h"'])

    page.get_by_label("Compare from").select_option("1")
    expect(page.get_by_label("Version 1", exact=True).locator(".cm-changedLine")).to_contain_text(["1", '"1h"'])
    expect(page.get_by_label("Version 3", exact=True).locator(".cm-changedLine")).to_contain_text(["3", '"3h"'])
    console.check_accessibility()

    press(page, "Delete version 1")
    expect(page.get_by_role("dialog")).to_contain_text("2 open runs have their own copy")
    confirm(page, "Delete")
    expect(page.get_by_role("row", name="Version 1")).to_contain_text("not registered")
    press(page, "Delete version 3")
    confirm(page, "Delete")
    expect(page.get_by_label("Version", exact=True)).to_have_value("2")
    assert [each["version"] for each in server.get("/metadata/workflow/aged/versions")] == [2]


def test_overwriting_says_what_becomes_of_open_runs(console, server):
    server.register(workflow(wait("before"), name="mended"))
    run = server.start("mended")
    page = console.open(server, "/definitions/mended")
    write(editor(page), workflow(wait("after"), name="mended"))
    page.keyboard.press("ControlOrMeta+s")
    expect(page.get_by_role("dialog")).to_contain_text(
        "Its 1 open run goes on with the definition that it started with"
    )
    page.get_by_role("radio", name="Overwrite version 1").check()
    console.check_accessibility()
    confirm(page, "Overwrite version 1")

    expect(page.get_by_text("Unsaved edits")).to_have_count(0)
    expect(editor(page)).to_contain_text("after")
    assert server.records(run) == ["before IN_PROGRESS"]
    assert server.records(server.start("mended", version=1)) == ["after IN_PROGRESS"]


def test_an_awkward_name_shows_as_text_and_survives_the_address(console, server):
    server.register(workflow(task("SIMPLE", "a", name=AWKWARD), name=AWKWARD, description="<b>bold</b>"))
    server.call("POST", "/metadata/taskdefs", [{"name": AWKWARD}])
    page = console.open(server, "/task-definitions")
    page.get_by_role("link", name=AWKWARD).click()
    page.get_by_role("region", name="What it means").get_by_role("link", name=AWKWARD).click()
    page.wait_for_url("**/#/definitions/*")
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text(AWKWARD)
    expect(page.get_by_text("<b>bold</b>", exact=True)).to_be_visible()
    expect(page.get_by_role("main").locator("img[src=x]")).to_have_count(0)

    page.get_by_role("tab", name="Versions").click()
    press(page, "Delete version 1")
    confirm(page, "Delete")
    expect(page.get_by_role("heading", name="Workflows")).to_be_visible()
    assert AWKWARD not in server.get("/metadata/workflow/names")


def test_a_workflow_named_like_a_route_opens_its_own_document(console, server):
    server.register(workflow(wait("its_own"), name="names"))
    expect(editor(console.open(server, "/definitions/names"))).to_contain_text("its_own")


def test_deleting_a_task_definition_tells_of_its_users_and_is_safe_to_repeat_by_keyboard(console, server):
    console.allow_status(404, 412)
    server.call("POST", "/metadata/taskdefs", [{"name": "resize", "retryCount": 5}])
    server.register(
        workflow(fan_out([{}], forkTaskName="resize"), name="album"),
        workflow(wait("a"), name="album", version=2),
        workflow(wait("a"), fan_out([{}], forkTaskName="${workflow.input.step}"), name="chosen"),
    )
    run = server.start("chosen")
    console.resize(390)
    page = console.open(server, "/task-definitions/resize")
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="Delete").press("Enter")
    expect(dialog).to_contain_text("album, version 1 (older): the dynamic fork “fan”")
    expect(dialog).to_contain_text("Names that come from data cannot be known")
    expect(dialog).to_contain_text("1 open run may be affected")
    expect(dialog.get_by_title(run)).to_be_visible()
    console.check_fits()
    console.check_accessibility()

    server.call("PUT", "/metadata/taskdefs", {"name": "resize", "retryCount": 6})
    dialog.get_by_role("button", name="Delete").press("Enter")
    expect(dialog).to_contain_text("Someone else has saved the task definition resize")
    console.drop_answer("**/api/metadata/taskdefs/resize")
    expect(dialog.get_by_role("button", name="Delete")).to_be_focused()
    page.keyboard.press("Enter")
    expect(dialog).to_contain_text("This may have taken effect")
    expect(dialog.get_by_role("button", name="Delete")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_text("Deleted the task definition resize.")).to_be_visible()
    server.call("DELETE", f"/workflow/{run}")


def test_deleting_a_version_links_the_open_parents_that_have_no_copy(console, server):
    console.allow_status(404, 412)
    parent = workflow(wait("a"), task("SUB_WORKFLOW", "b", subWorkflowParam={"name": "kid", "version": 1}))
    early = server.start(parent)
    server.register(workflow(wait("a"), name="kid"))
    server.start(parent)
    action = {"action": "start_workflow", "start_workflow": {"name": "kid"}}
    server.call("POST", "/event", {"name": "on order", "event": "conductor:a:b", "actions": [action]})
    schedule = {"name": "yearly", "cronExpression": "0 0 9 1 1 *", "startWorkflowRequest": {"name": "kid"}}
    server.call("POST", "/scheduler/schedules", schedule)
    console.resize(390)
    page = console.open(server, "/definitions/kid?tab=versions")
    dialog = page.get_by_role("dialog")
    press(page, "Delete version 1")
    expect(dialog).to_contain_text(re.compile(f"1 open run would be affected.*{early[-12:]}.*1 open run has its own"))
    expect(dialog.get_by_role("link", name="on order")).to_have_attribute("href", "#/events?name=on+order")
    expect(dialog.get_by_role("link", name="yearly")).to_have_attribute("href", "#/schedules?schedule=yearly")
    console.check_fits()

    server.call("DELETE", "/metadata/workflow/kid/1")
    confirm(page, "Delete")
    expect(page.get_by_text("Someone else had already deleted version 1 of kid.")).to_be_visible()


def test_what_is_not_there_says_so(console, server):
    server.register(workflow(wait("a"), name="single"))
    page = console.open(server, "/definitions/single?version=7")
    page.get_by_role("link", name="Open version 1").click()
    expect(editor(page)).to_contain_text("single")
    console.open(server, "/definitions/absent")
    expect(page.get_by_text("No workflow has this name")).to_be_visible()


def test_a_task_definition_is_created_edited_and_deleted(console, server):
    console.allow_status(400)
    page = console.open(server, "/task-definitions")
    press(page, "New task definition")
    expect(page.get_by_text("retried up to 3 times, after 10 s, 20 s, 40 s.")).to_be_visible()
    press(page, "Save")
    confirm(page, "Create")
    expect(page.get_by_role("heading", level=1)).to_have_text("send_email")
    saved = text_of(editor(page))

    write(editor(page), saved.replace('"timeoutSeconds": 0', '"timeoutSeconds": 5'))
    expect(page.get_by_role("region", name="Problems")).to_contain_text("cannot be more than timeoutSeconds")
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
    console.check_accessibility()
    write(editor(page), saved.replace('"retryCount": 3', '"retryCount": 1'))
    press(page, "Save")
    confirm(page, "Overwrite")
    assert server.get("/metadata/taskdefs/send_email")["retryCount"] == 1

    page.get_by_role("link", name="Tasks").click()
    expect(page.get_by_role("row", name="send_email")).to_contain_text("1, backing off from 10 s")
    page.get_by_role("link", name="send_email").click()
    press(page, "Delete")
    confirm(page, "Delete")
    expect(page.get_by_role("heading", name="Task definitions")).to_be_visible()
    expect(page.get_by_role("link", name="send_email")).to_have_count(0)


def test_a_viewer_can_read_but_is_told_why_nothing_else_works(embed, console, sqlite_template, tmp_path):
    locked = embed(f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}", auth_enabled=True)
    signed_in(locked, make_key(locked, "admin")).register(workflow(wait("a"), name="seen"))
    viewer = make_key(locked, "viewer")
    console.allow_status(401)
    page = console.open(locked, "/definitions/seen")
    page.get_by_label("Key id").fill(viewer["keyId"])
    page.get_by_label("Key secret").fill(viewer["keySecret"])
    page.keyboard.press("Enter")

    expect(page.get_by_role("region", name="Problems")).to_contain_text("Not checked. This needs the role")
    write(editor(page), workflow(wait("b"), name="seen"))
    page.get_by_role("tab", name="Versions").click()
    for action in "Save", "Start a run", "Delete version 1":
        expect(page.get_by_role("button", name=action)).to_be_disabled()
        expect(page.get_by_role("button", name=action)).to_have_accessible_description(re.compile("the role viewer"))
