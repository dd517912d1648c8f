"""The console saves only over what its user has seen."""

from playwright.sync_api import expect

from tests.support.definitions import task, workflow
from tests.system.console.editing import confirm, editor, press, write


def refused(page, verb, cause="someone else has changed this definition"):
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name=verb, exact=True).click()
    expect(dialog).to_contain_text(f"Nothing was saved, because {cause}.")
    expect(dialog).to_contain_text("theirs")


def test_a_workflow_that_was_saved_since_the_edits_began_is_overwritten_only_knowingly(console, server):
    console.allow_status(412)
    server.register(workflow(task("NOOP", "a"), name="shared"))
    page = console.open(server, "/definitions/shared")
    write(editor(page), workflow(task("NOOP", "mine"), name="shared"))
    server.register(workflow(task("NOOP", "theirs"), name="shared"))
    press(page, "Save")
    page.get_by_role("radio", name="Overwrite version 1").check()
    refused(page, "Overwrite version 1")
    assert server.get("/metadata/workflow/shared")["tasks"][0]["name"] == "theirs"

    confirm(page, "Overwrite version 1")
    assert server.get("/metadata/workflow/shared")["tasks"][0]["name"] == "mine"

    # A version number that is raised by hand leaves their change behind too.
    expect(page.get_by_text("Unsaved edits")).to_have_count(0)
    write(editor(page), workflow(task("NOOP", "next"), name="shared", version=2))
    expect(page.get_by_text("Unsaved edits")).to_be_visible()
    server.register(workflow(task("NOOP", "theirs"), name="shared"))
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("Their changes are not in your text.")


def test_a_task_definition_that_is_saved_while_the_dialog_is_open_keeps_both_texts(console, server):
    console.allow_status(412)
    page = console.open(server, "/new-task-definition")
    write(editor(page), {"name": "pay", "description": "mine"})
    press(page, "Save")
    expect(page.get_by_role("button", name="Create", exact=True)).to_be_enabled()
    server.call("POST", "/metadata/taskdefs", [{"name": "pay", "description": "theirs"}])
    refused(page, "Create", "this definition exists already")
    confirm(page, "Cancel")
    expect(editor(page)).to_contain_text("mine")

    press(page, "Save")
    expect(page.get_by_role("button", name="Overwrite", exact=True)).to_be_enabled()
    server.call("PUT", "/metadata/taskdefs", {"name": "pay", "description": "theirs again"})
    refused(page, "Overwrite")
    assert server.get("/metadata/taskdefs/pay")["description"] == "theirs again"
    confirm(page, "Overwrite")
    assert server.get("/metadata/taskdefs/pay")["description"] == "mine"


def versions_of(server, name):
    return [each["version"] for each in server.get(f"/metadata/workflow/{name}/versions")]


def test_a_newer_version_is_compared_with_and_a_lost_answer_adds_one_version(console, server):
    console.allow_status(412)
    server.register(workflow(task("NOOP", "a"), name="raced"))
    page = console.open(server, "/definitions/raced")
    dialog = page.get_by_role("dialog")
    write(editor(page), workflow(task("NOOP", "mine"), name="raced"))
    server.register(workflow(task("NOOP", "second"), name="raced", version=2))
    press(page, "Save")
    expect(dialog).to_contain_text("There is a newer version, 2.")
    expect(dialog.get_by_label("Version 2 as saved")).to_contain_text("second")

    server.register(workflow(task("NOOP", "third"), name="raced", version=3))
    press(page, "Save as version 3")
    expect(dialog).to_contain_text("No version was added")
    expect(dialog.get_by_label("Version 3 as saved")).to_contain_text("third")

    console.drop_answer("**/api/metadata/workflow?*")
    press(page, "Save as version 4")
    expect(dialog).to_contain_text("This may have taken effect")
    expect(page.get_by_text("Versions (4)")).to_be_visible()
    confirm(page, "Save as version 4")
    expect(page.get_by_text("Saved version 4 of raced.")).to_be_visible()
    assert versions_of(server, "raced") == [1, 2, 3, 4]
    expect(page.get_by_label("Version", exact=True)).to_have_value("4")

    # The same holds if the dialog is closed and opened again in between.
    write(editor(page), workflow(task("NOOP", "again"), name="raced", version=4))
    console.drop_answer("**/api/metadata/workflow?*")
    press(page, "Save")
    press(page, "Save as version 5")
    expect(dialog).to_contain_text("This may have taken effect")
    confirm(page, "Cancel")
    press(page, "Save")
    expect(dialog).to_contain_text("It holds this text already")
    confirm(page, "Save as version 5")
    expect(page.get_by_label("Version", exact=True)).to_have_value("5")
    assert versions_of(server, "raced") == [1, 2, 3, 4, 5]
