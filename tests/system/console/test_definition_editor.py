"""Writing a workflow definition: findings, completion, the graph, and edits that are not yet saved."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.definitions import http, simple, task, workflow
from tests.system.console.editing import confirm, editor, pick, press, suggestions, text_of, write


def test_a_new_workflow_is_written_saved_and_started(console, server):
    page = console.open(server, "/definitions")
    press(page, "New workflow")
    expect(page.get_by_text("No problems found")).to_be_visible()
    write(editor(page), text_of(editor(page)).replace("Hello", "Welcome"))
    press(page, "Save")
    confirm(page, "Save as version 1")

    press(page, "Start a run")
    page.get_by_label("who").fill("Ada")
    confirm(page, "Start")
    page.wait_for_url("**/#/runs/*")
    assert server.wait_for(page.url.rpartition("/")[2])["output"] == {"greeting": "Welcome, Ada"}


def test_a_mistake_shows_in_place_and_is_mended_by_completion(console, server):
    console.allow_status(400)
    server.register(workflow(task("SIMPLE", "charge"), task("SIMPLE", "ship", {"id": "${charge.output}"}), name="pay"))
    page = console.open(server, "/definitions/pay")
    box, problems = editor(page), page.get_by_role("region", name="Problems")
    expect(box).to_contain_text("charge.output")
    write(box, text_of(box).replace("${charge.", "${chrage."))

    expect(box.locator(".cm-lintRange-error").first).to_be_visible()
    assert "".join(box.locator(".cm-lintRange-error").all_text_contents()) == '"${chrage.output}"'
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
    console.check_accessibility()

    problems.get_by_role("button", name="Did you mean").click()
    page.keyboard.press("Control+Space")
    expect(suggestions(page).first).to_have_text("charge.output")
    pick(page, "charge.output")
    expect(problems).to_have_text("No problems found")
    expect(page.get_by_text("Unsaved edits")).to_have_count(0)


def test_completion_follows_the_schema_and_the_definition(console, server):
    console.allow_status(400)
    server.call("POST", "/metadata/taskdefs", [{"name": "weigh", "outputKeys": ["kilos"]}])
    page = console.open(server, "/new-definition")
    box = editor(page)
    earlier = [http("get", "http://127.0.0.1/"), task("SIMPLE", "weigh")]

    def ask(last):
        """Ask for suggestions at the `|` of a last task."""
        write(
            box, '{"inputParameters": ["order id"], "name": "w", "tasks": [\n' + f"{last},\n{json.dumps(earlier)[1:]}}}"
        )
        page.keyboard.press("Control+Space")
        expect(suggestions(page).first).to_be_visible()
        return set(suggestions(page).all_text_contents())

    def first_task():
        return json.loads(text_of(box))["tasks"][0]

    keys = ask('{"type": "EVENT", | "name": "a"}')
    assert {"sink", "taskReferenceName"} <= keys
    assert not {"name", "loopOver", "onStateChange"} & keys
    pick(page, "sink")
    pick(page, "conductor")
    assert first_task() == {"type": "EVENT", "sink": "conductor", "name": "a"}

    assert ask('{"type": "WAIT", "inputParameters": {|}}') == {"duration", "until"}
    assert ask('{"type": "JOIN", "joinOn": ["|"]}') == {"get", "weigh"}

    ask('{"type": "SWTICH|"}')
    expect(suggestions(page).first).to_have_text("SWITCH")

    paths = ask('{"inputParameters": {"a": "n=${|"}}')
    assert {"get.output.response.body", "weigh.output.kilos"} <= paths
    page.keyboard.type("order")
    pick(page, "workflow.input['order id']")
    assert first_task() == {"inputParameters": {"a": "n=${workflow.input['order id']}"}}

    ask("|")
    pick(page, "WAIT")
    page.keyboard.type("rest")
    page.keyboard.press("Tab")
    page.keyboard.type("1h")
    assert first_task() == task("WAIT", "rest", {"duration": "1h"})


def test_completion_replaces_only_the_part_that_is_being_completed(console, server):
    console.allow_status(400)
    page = console.open(server, "/new-definition")
    box = editor(page)
    head = (
        '{"inputParameters": ["id"], "tasks": ['
        + json.dumps(http("a", "http://127.0.0.1/"))
        + ',\n{"inputParameters":\n'
    )
    for written, label, expected in [
        ('{"v": "{id: ${workflow.input.i|, n: 2}"}', "workflow.input.id", '{"v": "{id: ${workflow.input.id}, n: 2}"}'),
        ('{"v": "${a.out|put.result.items[0]}"}', "a.output", '{"v": "${a.output.result.items[0]}"}'),
        ('{"v": "${a.o|ut.response.body.n}"}', "a.output.response.body", '{"v": "${a.output.response.body.n}"}'),
        ('{}, "type": "WA|, "name": "b"', "WAIT", '{}, "type": "WAIT", "name": "b"'),
    ]:
        box.press("ControlOrMeta+a")
        page.keyboard.insert_text(head + written.replace("|", "") + "}]}")
        for _ in written.partition("|")[2] + "}]}":
            page.keyboard.press("ArrowLeft")
        page.keyboard.press("Control+Space")
        pick(page, label)
        expect(box.locator(".cm-line").last).to_have_text(expected + "}]}")


def test_suggestions_are_out_of_use_until_they_catch_up_with_the_typing(console, server):
    console.allow_status(400)
    page = console.open(server, "/new-definition")
    box = editor(page)
    write(box, '{"tasks": [{"type": "S|"}]}')
    page.keyboard.press("Control+Space")
    expect(suggestions(page).first).to_be_visible()

    page.clock.pause_at("2100-01-01")
    page.keyboard.type("WI")
    expect(page.get_by_role("listbox", name="Completions")).to_be_visible()
    expect(suggestions(page)).to_have_count(0)

    page.clock.resume()
    pick(page, "SWITCH")
    assert json.loads(text_of(box)) == {"tasks": [{"type": "SWITCH"}]}


def test_the_graph_follows_the_text_and_leads_back_to_it(console, server):
    page = console.open(server, "/new-definition")
    box = editor(page)
    write(box, workflow(task("NOOP", "first"), task("HUMAN", "second")))
    page.get_by_role("button", name="second").click()
    expect(box.locator(".cm-activeLine")).to_contain_text('"taskReferenceName": "second"')

    page.keyboard.type('" "')
    expect(page.get_by_role("region", name="Problems")).to_contain_text("A comma is missing")
    expect(page.get_by_role("button", name="first")).to_be_visible()

    box.get_by_text('"HUMAN"').hover()
    expect(page.get_by_role("tooltip")).to_have_text("Waits until a person completes or fails it.")


def test_numbers_and_the_order_of_keys_survive_an_edit(console, server):
    values = '{"9":12345678901234567890123,"1":1.0,"__proto__":9007199254740993}'
    body = json.dumps(workflow(simple("a", {"v": "?"}), name="exact", description="old")).replace('"?"', values)
    server.http.post("/metadata/workflow", content=body).raise_for_status()
    before = server.call("GET", "/metadata/workflow/exact").text

    page = console.open(server, "/definitions/exact")
    expect(editor(page)).to_contain_text("12345678901234567890123")
    assert "forkTasks" not in text_of(editor(page))
    write(editor(page), text_of(editor(page)).replace("old", "new").replace("\n", ""))
    press(page, "Format")
    press(page, "Save")
    confirm(page, "Save as version 2")

    after = server.call("GET", "/metadata/workflow/exact").text
    assert values in after
    assert after == before.replace('"old"', '"new"').replace('"version":1', '"version":2')


def test_edits_are_not_lost_by_leaving_or_by_someone_elses_save(console, server):
    server.register(workflow(task("NOOP", "a"), name="shared"))
    page = console.open(server, "/definitions/shared")
    write(editor(page), workflow(task("NOOP", "mine"), name="shared"))

    page.get_by_role("link", name="Workflows").click()
    confirm(page, "Keep editing")
    page.get_by_role("tab", name="Versions").click()
    page.get_by_role("tab", name="Definition").click()
    assert not page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")

    server.register(workflow(task("NOOP", "theirs"), name="shared"))
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_contain_text("Someone else has saved")
    confirm(page, "Cancel")
    expect(editor(page)).to_contain_text("mine")

    page.get_by_role("link", name="Workflows").click()
    confirm(page, "Leave")
    page.get_by_role("link", name="shared", exact=True).click()
    expect(editor(page)).to_contain_text("theirs")


def test_edits_survive_a_typed_address_an_expired_sign_in_and_a_reload(console, locked, admin):
    console.allow_status(404)
    admin.call("POST", "/metadata/taskdefs", [{"name": "kept"}])
    key, page = console.sign_in(locked, "admin", "/task-definitions/kept"), console.page
    page.on("dialog", lambda question: question.accept())
    write(editor(page), {"name": "kept", "description": "mine"})
    page.evaluate("location.hash = '/runs'")
    confirm(page, "Keep editing")

    admin.call("DELETE", "/metadata/taskdefs/kept")
    console.expire_sign_in(locked)
    page.reload()
    console.enter_key(key)
    expect(editor(page)).to_contain_text("mine")
    expect(page.get_by_text("Deleted", exact=True)).to_be_visible()
    press(page, "Save")
    confirm(page, "Create")
    page.reload()
    expect(editor(page)).to_contain_text("retryCount")
    expect(editor(page)).to_contain_text("mine")
    expect(page.get_by_text("Unsaved edits")).to_have_count(0)


@pytest.mark.parametrize("route", ["/new-definition", "/new-task-definition"])
def test_json_of_the_wrong_shape_gets_a_finding_and_breaks_nothing(console, server, route):
    console.allow_status(400)
    page = console.open(server, route)
    odd = {"toString": 1, "valueOf": 1}
    write(editor(page), json.dumps(dict.fromkeys(["name", "retryCount", "retryLogic"], odd) | {"tasks": [None, 3]}))
    expect(page.get_by_role("region", name="Problems")).to_contain_text("error")
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
