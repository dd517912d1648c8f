"""Starting a run from the form that its definition gives."""

import re

from playwright.sync_api import expect

from tests.support.definitions import simple, wait, workflow
from tests.system.console.editing import confirm, editor, press, text_of, write

ORDER = {
    "required": ["amount"],
    "properties": {
        "amount": {"type": "integer", "description": "In cents."},
        "zip": {"type": "string"},
        "gift": {"type": "boolean"},
        "speed": {"enum": ["slow", "fast"]},
        "items": {"type": "array"},
    },
}


def open_form(console, server, name):
    press(console.open(server, f"/definitions?filter={name}"), f"Start {name}")
    return console.page.get_by_role("dialog")


def started(page):
    confirm(page, "Start")
    page.wait_for_url("**/#/runs/*")
    return page.url.rpartition("/")[2]


def test_fields_come_from_the_parameters_the_template_and_a_registered_schema(console, server):
    server.call("POST", "/schema", {"name": "order", "data": ORDER})
    declared = {"inputParameters": ["id"], "inputTemplate": {"currency": "EUR"}, "inputSchema": {"name": "order"}}
    server.register(workflow(simple("pack"), name="order", **declared), workflow(wait("a"), name="order", version=2))
    form = open_form(console, server, "order")
    expect(form).to_contain_text("declares no inputs")
    form.get_by_label("Version to start").select_option("1")
    expect(form.get_by_label("currency")).to_have_attribute("placeholder", 'By default "EUR"')

    form.get_by_label("amount").fill("1.5")
    expect(form).to_contain_text("This must be a whole number.")
    expect(form.get_by_role("button", name="Start", exact=True)).to_be_disabled()
    form.get_by_role("button", name="Correlation id").click()
    console.check_accessibility()
    typed = {"id": "12345678901234567890123", "amount": "9007199254740993", "zip": "10115", "items": "[1, 2]"}
    options = {"Correlation id": "c-1", "Idempotency key": "k-1", "Priority": "7", "Task domains": "pack = north"}
    for label, text in (typed | options).items():
        form.get_by_role("textbox", name=label, exact=True).fill(text)
    form.get_by_label("gift").select_option("false")
    form.get_by_label("speed").select_option(label="fast")

    run = server.run(started(console.page))
    assert run["input"] == {
        "id": 12345678901234567890123,
        "amount": 9007199254740993,
        "zip": "10115",
        "gift": False,
        "speed": "fast",
        "items": [1, 2],
        "currency": "EUR",
    }
    wanted = {"workflowVersion": 1, "correlationId": "c-1", "idempotencyKey": "k-1", "priority": 7}
    assert {key: run[key] for key in wanted} == wanted
    assert run["taskToDomain"] == {"pack": "north"}


def test_an_input_is_the_same_after_going_through_the_form_and_back(console, server):
    server.register(workflow(wait("a"), name="both", inputSchema={"data": ORDER}, enforceSchema=False))
    members = ['"amount": 9007199254740993', '"zip": 10115', '"speed": "other"', '"9": "7"', '"1": ""', '"t": "a\\nb"']
    text = "{\n  " + ",\n  ".join(members) + "\n}"
    form = open_form(console, server, "both")
    form.get_by_text("JSON", exact=True).first.click()
    box = editor(console.page, "Input as JSON")
    write(box, "[]")
    expect(form).to_contain_text("This must be a JSON object")
    write(box, text)
    expect(form).to_contain_text("This workflow does not enforce it")
    form.get_by_text("Form", exact=True).click()
    expect(form.get_by_label("amount")).to_have_value("9007199254740993")
    form.get_by_text("JSON", exact=True).first.click()
    expect(box).to_be_visible()
    assert text_of(box) == text
    assert f'"input":{"".join(text.split())}' in server.call("GET", f"/workflow/{started(console.page)}").text


def test_both_views_mark_what_breaks_the_schema_and_text_stays_text(console, server):
    line = {"type": "object", "properties": {"sku": {"type": "string", "format": "email"}}, "required": ["sku"]}
    fields = {
        "count": {"type": ["integer", "null"], "minimum": 1},
        "tags": {"type": "array"},
        "code": {"type": ["string", "null"]},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
        "gift": {"type": "boolean"},
        "size": {"enum": [2**53, 2**53 + 1]},
    }
    wrapped = {"properties": {"gift": {"const": True}}, "required": ["gift"]}
    schema = {"properties": fields, "required": ["count"], "$defs": {"line": line}}
    schema |= {"if": wrapped, "then": {"properties": {"card": {"type": "string"}}}}
    declared = {"inputParameters": ["price", "id"], "inputTemplate": {"agent": "007"}, "inputSchema": {"data": schema}}
    server.register(workflow(wait("a"), name="typed", **declared))
    form = open_form(console, server, "typed")
    press(console.page, "Start")
    expect(form).to_contain_text("This is required.")
    wrong = [("count", "many", "a whole number"), ("count", "-5", "at least 1"), ("tags", '{"a":1}', "a list")]
    for label, text, wanted in wrong:
        form.get_by_role("textbox", name=label).fill(text)
        expect(form.get_by_role("textbox", name=label)).to_have_accessible_description(re.compile(f"must be {wanted}"))
    form.get_by_text("JSON", exact=True).first.click()
    box = editor(console.page, "Input as JSON")
    write(box, '{"count": "ten", "lines": [{}]}')
    expect(form).to_contain_text("count: This must be a whole number or null.lines[0].sku: This is required.")
    expect(form.get_by_role("button", name="Start", exact=True)).to_be_disabled()
    write(box, '{"count": 2}')
    form.get_by_text("Form", exact=True).click()

    form.get_by_label("gift").select_option(label="Yes")
    form.get_by_label("card").fill("Hidden again")
    form.get_by_label("gift").select_option(label="Not given")
    form.get_by_label("size").select_option(index=2)
    press(console.page, "Add an item to lines")
    for label, text in {"price": "1.10", "id": "42", "agent": "123", "code": "900", "sku": "1e3"}.items():
        form.get_by_role("textbox", name=label, exact=True).fill(text)
    press(console.page, "Send it as text")

    texts = {"price": "1.10", "id": "42", "agent": "123", "code": "900", "lines": [{"sku": "1e3"}]}
    assert server.run(started(console.page))["input"] == texts | {"count": 2, "size": 2**53 + 1}


def test_a_lost_answer_starts_one_run_and_says_which_input_it_has(console, server):
    server.register(workflow(wait("a"), name="lost", inputParameters=["order"]))
    form = open_form(console, server, "lost")
    console.drop_answer("**/api/workflow")
    form.get_by_label("order").fill("first")
    press(console.page, "Start")
    expect(form).to_contain_text("may have taken effect")
    form.get_by_label("order").fill("second")

    run_id = started(console.page)

    expect(console.page.get_by_text("your changes were not applied")).to_contain_text('{"order":"first"}')
    assert server.get("/workflow/running/lost") == [run_id]


def test_a_refused_start_keeps_the_form(console, server):
    console.allow_status(409)
    server.register(workflow(wait("a"), name="once"))
    first = server.start("once", idempotencyKey="k")
    form = open_form(console, server, "once")
    form.get_by_role("button", name="Correlation id").click()
    form.get_by_label("Idempotency key").fill("k")
    press(console.page, "Start")
    expect(form.get_by_role("alert")).to_contain_text(first)
    form.get_by_label("If a run has used the key").select_option(label="Open that run")
    assert started(console.page) == first
