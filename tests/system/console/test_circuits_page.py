"""Open circuits in the console."""

from playwright.sync_api import expect

from tests.support.definitions import event, fork, workflow
from tests.support.waiting import eventually
from tests.support.web_stub import WebStub


def test_an_open_circuit_is_found_from_the_overview_and_tried_now(console, server):
    with WebStub(status=429) as peer:
        peer.headers = {"Retry-After": "600"}
        server.call("PUT", "/podium/webhooks/shop", {"url": peer.url})
        run_id = server.start(workflow(fork(*([event(f"e{n}", "webhook:shop")] for n in range(5)))))
        eventually(lambda: server.get("/podium/circuits")["total"])
        page = console.open(server)
        page.get_by_role("link", name="See the circuits").click()
        row = page.get_by_role("row", name="webhook:shop")
        expect(row).to_contain_text("It returned 429.")
        expect(row).to_contain_text("5 messages")
        console.check_accessibility()

        peer.status = 200
        row.get_by_role("button", name="Try now").click()
        page.get_by_role("dialog").get_by_role("button", name="Try now").click()
        expect(page.get_by_text("No circuit is open")).to_be_visible()
        server.wait_for(run_id)
