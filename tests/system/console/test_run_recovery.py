"""The run page on a bad day: previews, lost answers, other people's changes, and the history."""

from playwright.sync_api import expect

from tests.integration.access.helpers import make_key, signed_in
from tests.support.definitions import fork, simple, task, wait, workflow
from tests.system.console.run_page import RunPage, open_run


def test_a_retry_does_only_what_its_preview_showed_and_does_it_once(console, server):
    def register(street):
        server.register(workflow(simple("bill"), simple("post", {"street": street}), name="parcel"))

    register("none")
    run_id = server.start("parcel")
    server.complete("bill")
    server.fail("post")
    register("Elm")
    console.allow_status(409)
    run = open_run(console, server, run_id)

    run.button("Retry").press("Enter")
    expect(run.listed("Will run")).to_contain_text("post")
    expect(run.previewed_node("post")).to_contain_text("Will run")
    expect(run.previewed_node("bill")).to_contain_text("Kept")
    run.dialog.get_by_label("Use the latest definitions").press("Space")
    expect(run.listed("New definitions")).to_contain_text("parcel")
    console.check_accessibility()

    server.register(workflow(simple("post"), name="parcel"))
    run.press("Retry")
    expect(run.dialog).to_contain_text("The server refuses this retry")
    expect(run.dialog.get_by_role("button", name="Retry")).to_be_disabled()
    run.press("Cancel")

    register("Elm")
    run.button("Retry").click()
    run.dialog.get_by_label("Use the latest definitions").check()
    expect(run.listed("New definitions")).to_be_visible()
    register("Oak")
    run.press("Retry")
    expect(run.dialog).to_contain_text("has changed since the preview")
    assert server.status(run_id) == "FAILED"

    expect(run.dialog.get_by_role("button", name="Retry")).to_be_enabled()
    console.drop_answer("**/retry")
    run.press("Retry")
    expect(run.dialog).to_contain_text("may have taken effect")
    server.fail("post")
    run.confirm("Retry")
    expect(run.page.get_by_text("The run was retried. The run is now failed.")).to_be_visible()
    assert server.records(run_id) == ["bill COMPLETED", "post FAILED", "post FAILED"]


def test_a_lost_termination_spares_the_restarted_run_and_the_history_has_what_was_discarded(console, server):
    run_id = server.start(
        workflow(simple("refund", {"cents": 500}), [task("NOOP", f"n{n}") for n in range(50)], wait("end"))
    )
    server.complete("refund", {"receipt": "r-1"}, workerId="till-3")
    run = open_run(console, server, run_id)

    run.button("Terminate").click()
    run.dialog.get_by_label("Terminate the whole tree").check()
    expect(run.dialog).to_contain_text("1 open run")
    console.drop_answer("**/terminate-tree")
    run.press("Terminate")
    expect(run.dialog).to_contain_text("may have taken effect")
    server.call("POST", f"/workflow/{run_id}/restart")
    run.confirm("Terminate")
    expect(run.page.get_by_text("The run is now running.")).to_be_visible()
    assert server.records(run_id) == ["refund SCHEDULED"]

    run.show("History")
    rows = run.page.get_by_role("table", name="History").get_by_role("row")
    run.button("Next page").click()
    discarded = rows.filter(has_text="Task discarded (completed)").filter(has_text="refund")
    expect(discarded).to_contain_text("till-3")
    discarded.get_by_role("button", name="Input and output").click()
    expect(run.dialog.get_by_role("group", name="Input")).to_contain_text("500")
    expect(run.dialog.get_by_role("group", name="Output")).to_contain_text("r-1")
    console.check_accessibility()
    run.page.keyboard.press("Escape")
    run.button("Previous page").click()
    expect(rows.nth(1)).to_contain_text("Run started")
    run.page.get_by_text("Newest first").click()
    expect(rows.nth(2)).to_contain_text("Run restarted")


def test_a_task_dialog_outlasts_its_task_and_ends_no_other_attempt(console, server):
    run_id = server.start(workflow(wait("first"), wait("second"), wait("third")))
    server.call("POST", f"/tasks/{run_id}/second/COMPLETED", {"early": True})
    run = open_run(console, server, run_id)
    kept = run.page.get_by_role("region", name="Kept replies")
    expect(kept.get_by_role("row").filter(has_text="second")).to_contain_text("UTC")

    run.explanation.get_by_role("button", name="Complete").click()
    run.dialog.get_by_label("Output").fill('{"mine": 1}')
    server.call("POST", f"/tasks/{run_id}/first/COMPLETED", {}, workerid="finance")
    expect(run.dialog).to_contain_text("Its status is completed, as reported by finance.")
    expect(run.dialog.get_by_label("Output")).to_have_value('{"mine": 1}')
    expect(run.dialog.get_by_role("button", name="Complete")).to_be_disabled()
    run.press("Cancel")
    run.page.get_by_role("button", name="Discard").click()
    expect(kept).to_be_hidden()

    run.node("third").click()
    run.task.get_by_role("button", name="Fail").click()
    console.drop_answer("**/end")
    run.press("Fail")
    expect(run.dialog).to_contain_text("may have taken effect")
    server.call("POST", f"/workflow/{run_id}/retry")
    run.confirm("Fail")
    assert server.records(run_id)[2:] == ["third FAILED", "third IN_PROGRESS"]


def test_a_phone_shows_who_decided_and_who_paused_the_queue(console, locked, admin):
    run_id = admin.start(workflow(task("HUMAN", "review"), fork([simple("pay_out")], [simple("tip", name="pay_out")])))
    review = admin.task(run_id, "review")["taskId"]
    console.resize(390)
    console.sign_in(locked, "viewer", f"/runs/{run_id}")
    run = RunPage(console.page)
    expect(run.explanation.get_by_role("link", name="Answer in the Inbox")).to_have_attribute(
        "href", f"#/inbox?task={review}"
    )

    finance = signed_in(locked, make_key(locked, "operator", "finance"))
    finance.call("PUT", "/podium/queues/pay_out/pause")
    finance.call("POST", f"/podium/human-tasks/{review}/answer", {"output": {}, "comment": "Within the budget."})
    finance.close()
    expect(run.explanation).to_contain_text("'pay_out' was paused by the key 'finance'")
    expect(run.explanation.get_by_role("link", name="Open the queue")).to_have_count(1)

    run.node("review").click()
    expect(run.task.get_by_role("region", name="Decision")).to_contain_text("Decided byfinance")
    expect(run.task.get_by_role("region", name="Decision")).to_contain_text("Within the budget.")
    expect(run.task.get_by_role("button", name="Close the task")).to_be_in_viewport()
    expect(run.node("review")).to_be_in_viewport()
    console.check_fits("[aria-label=Graph]")
