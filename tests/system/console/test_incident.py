"""The incident of docs/how-to/incident.md. Only the shop and its workers use the API."""

from playwright.sync_api import expect

from tests.support.definitions import simple, workflow
from tests.system.console.editing import confirm, editor, press, write
from tests.system.console.test_runs_list import rows, search


def order(address):
    charge = simple("charge", {"orderId": "${workflow.input.orderId}"})
    ship = simple("ship", {"address": f"${{workflow.input.{address}}}"})
    return workflow(charge, ship, name="order", indexedFields=["input.orderId"])


def go_to(page, screen):
    page.get_by_role("navigation").get_by_role("link", name=screen).click()


def test_failed_orders_are_finished_on_a_corrected_definition_and_charged_once(console, server):
    charged = []

    def work():
        while charging := server.poll("charge"):
            charged.append(charging["inputData"]["orderId"])
            server.complete(charging)
        while shipping := server.poll("ship"):
            if shipping["inputData"]["address"]:
                server.complete(shipping)
            else:
                server.fail(shipping, "There is no address")

    server.register(order("adress"))
    numbers = ["A-1001", "A-1002", "A-1003"]
    orders = [server.start("order", {"orderId": number, "address": "2 Elm Street"}) for number in numbers]
    work()

    page = console.open(server, "/queues")
    press(page, "Pause ship")
    page.get_by_label("Reason").fill("Orders fail at ship")
    confirm(page, "Pause")

    go_to(page, "Runs")
    expect(page.get_by_label("Indexed field")).to_have_value("input.orderId")
    search(page, "Value", "A-1002")
    expect(page).to_have_url(f"{server.url}/#/runs?field=input.orderId&value=A-1002")
    expect(rows(page)).to_have_count(1)
    rows(page).get_by_role("link", name="order").click()
    expect(page.get_by_role("main")).to_contain_text(orders[1])
    expect(page.get_by_role("main")).to_contain_text("There is no address")

    go_to(page, "Workflows")
    page.get_by_role("link", name="order", exact=True).click()
    write(editor(page), order("address"))
    press(page, "Save")
    confirm(page, "Save as version 2")

    go_to(page, "Runs")
    search(page, "Query", "workflowType=order AND status=FAILED")
    expect(page.get_by_role("button", name="Clear filters")).to_be_visible()
    press(page, "Select all 3")
    press(page, "Retry")
    page.get_by_label("Use the latest definition").check()
    expect(page.get_by_role("dialog").get_by_role("row")).to_have_text(
        ["Would be3 applied", "Will runship (3)", "Keepscharge (3)"]
    )
    confirm(page, "Retry 3 runs")
    expect(page.get_by_text("3 of 3 runs done: 3 applied.")).to_be_visible()
    work()
    assert {server.status(each) for each in orders} == {"RUNNING"}

    go_to(page, "Queues")
    press(page, "Resume ship")
    expect(page.get_by_role("dialog")).to_contain_text("3 tasks are ready")
    confirm(page, "Resume")
    work()

    go_to(page, "Bulk jobs")
    page.get_by_role("link", name="Retry 3 runs").click()
    expect(page.get_by_role("table", name="Results").get_by_role("cell", name="Completed")).to_have_count(3)
    assert sorted(charged) == numbers
