"""Dead letters, and the message history."""

from playwright.sync_api import expect

from tests.support.definitions import event, wait, workflow
from tests.support.waiting import eventually
from tests.support.web_stub import WebStub
from tests.system.console.browser import MARKUP


def test_a_dead_letter_is_mended_and_replayed_and_the_history_says_so(console, server):
    action = {"action": "complete_task", "complete_task": {"workflowId": "${run}", "taskRefName": "${ref}"}}
    handler = {"name": "on_paid", "event": "conductor:bank:paid", "active": True, "actions": [action]}
    server.call("POST", "/event", handler | {"condition": "$.ref != 'skip'"})
    run_id = server.start(workflow(wait("payment")))
    for count, ref in enumerate(("unwanted", "paymnet"), 1):
        server.start(workflow(event("e", "conductor:paid", {"run": run_id, "ref": ref, "memo": MARKUP}), name="bank"))
        server.outcomes(count, handler="on_paid")
    console.allow_status(404)
    page = console.open(server, "/dead-letters")
    dialog = page.get_by_role("dialog")
    expect(page.get_by_role("row", name="paymnet")).to_contain_text(MARKUP)

    def press_twice(verb, url):
        console.drop_answer(url)
        dialog.get_by_role("button", name=verb).click()
        expect(dialog).to_contain_text("may have taken effect")
        dialog.get_by_role("button", name=verb).click()

    page.get_by_role("row", name="unwanted").get_by_role("button", name="Discard").click()
    press_twice("Discard", "**/dead-letters/*")
    expect(page.get_by_text("Discarded the dead letter.")).to_be_visible()

    page.get_by_role("row", name="paymnet").get_by_role("button", name="Replay").click()
    body = dialog.get_by_label("Body")
    body.fill(edit := body.input_value().replace("paymnet", "skip"))
    dialog.get_by_role("button", name="Replay").click()
    expect(dialog.get_by_role("alert", name="Not applied")).to_contain_text("The condition did not hold")
    expect(body).to_have_value(edit)
    console.check_accessibility()
    body.fill(edit.replace("skip", "payment"))
    press_twice("Replay", "**/replay")
    expect(page.get_by_role("alert", name="Replayed")).to_contain_text("Ended payment as COMPLETED")
    assert server.status(run_id) == "COMPLETED"

    console.open(server, "/events?handler=on_paid")
    history = page.get_by_role("table", name="History").locator("tbody tr")
    expect(history).to_contain_text(["Applied", "Skipped", *["Dead letter"] * 2])
    page.get_by_label("Outcome", exact=True).select_option("Applied")
    expect(history).to_have_count(1)


def test_a_replayed_notification_is_green_only_once_it_is_delivered(console, server):
    with WebStub() as stub:
        stub.status = 410
        server.call("PUT", "/podium/webhooks/news", {"url": stub.url})
        listened = {"workflowStatusListenerEnabled": True, "workflowStatusListenerSink": "webhook:news"}
        run_id = server.start(workflow(wait("w"), name="told", **listened))
        eventually(lambda: server.get("/podium/dead-letters", workflowId=run_id)["results"])
        console.allow_status(404)
        page = console.open(server, f"/dead-letters?run={run_id}")
        dialog = page.get_by_role("dialog")
        page.get_by_role("button", name="Replay").click()
        dialog.get_by_label("Body").fill('{"edited": true}')
        dialog.get_by_role("button", name="Replay").click()
        expect(page.get_by_role("alert", name="It failed again")).to_contain_text("410")

        stub.status = 200
        page.get_by_role("button", name="Open it with your edit").click()
        expect(dialog.get_by_label("Body")).to_have_value('{"edited": true}')
        dialog.get_by_role("button", name="Replay").click()
        expect(page.get_by_role("alert", name="Replayed")).to_contain_text("Delivered to webhook:news")
