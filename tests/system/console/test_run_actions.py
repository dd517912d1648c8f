"""An operator's jobs on the run page."""

import shutil

from playwright.sync_api import expect

from podium_engine.store.schema.tokens import token_totals
from tests.integration.access.helpers import make_key, signed_in, token_for
from tests.support.definitions import simple, sub, task, wait, workflow
from tests.support.history import history, of_type
from tests.system.console.run_page import RunPage, open_run

BIG = 123456789012345678901234567890


def test_find_a_failed_run_see_the_cause_retry_it_and_watch_it_finish(console, server):
    server.start(workflow(task("NOOP", "nothing"), name="healthy"))
    run_id = server.start(workflow(simple("reserve"), simple("charge"), simple("ship"), name="checkout"))
    server.complete("reserve")
    server.fail("charge", "The card was declined.", logs=[{"log": "gateway said 402"}])

    page = console.open(server, "/runs?status=FAILED")
    page.get_by_role("link", name="checkout").click()
    run = RunPage(page)
    expect(run.explanation).to_contain_text("The card was declined.")
    run.explanation.get_by_role("button", name="Show the task").click()
    run.task.get_by_role("tab", name="Logs").click()
    expect(run.task).to_contain_text("gateway said 402")
    run.expect_refusal("Pause", "has ended")
    console.check_accessibility()

    run.button("Retry").click()
    expect(run.dialog).to_contain_text("The run stopped at charge.")
    run.confirm("Retry")
    run.expect_status("Running")
    expect(run.node("charge")).to_contain_text("Attempt 2 · Scheduled")
    server.complete("charge")
    server.complete("ship")

    run.expect_status("Completed")
    expect(run.explanation).to_be_hidden()
    run.expect_refusal("Retry", "no failed task")
    run.expect_refusal("Terminate", "has completed")
    run.task.get_by_role("tab", name="Attempts").click()
    run.task.get_by_role("button", name="Attempt 2").click()
    expect(run.task).not_to_contain_text("declined")
    assert page.url.endswith(server.task(run_id, "charge")["taskId"])


def test_a_retry_warns_that_the_failure_workflow_may_have_undone_the_work(console, server):
    server.register(workflow(wait("cancel"), name="undo_trip"))
    run_id = server.start(workflow(simple("book_trip"), failureWorkflow="undo_trip"))
    server.fail("book_trip")
    run = open_run(console, server, run_id)
    expect(run.explanation).to_contain_text("Its failure workflow, 'undo_trip'")
    run.button("Retry").click()
    run.dialog.get_by_role("alert").get_by_role("link", name="failure workflow").click()
    expect(run.page.get_by_role("heading", name="undo_trip")).to_be_visible()


def test_pause_resume_terminate_and_restart(console, server):
    run_id = server.start(workflow(wait("gate"), variables={"paid": False}))
    server.call("POST", f"/workflow/{run_id}/variables", {"paid": True})
    first_attempt = server.task(run_id, "gate")["taskId"]
    run = open_run(console, server, run_id)
    run.expect_refusal("Restart", "Terminate it before you restart it")
    run.button("Retry").focus()
    expect(run.page.get_by_role("tooltip")).to_contain_text("still running")

    # The second click lands on the dialog's backdrop.
    run.button("Pause").dblclick()
    run.confirm("Pause")
    run.expect_status("Paused")
    run.button("Resume").click()
    run.confirm("Resume")
    run.expect_status("Running")

    run.button("Terminate").click()
    run.dialog.get_by_label("Reason").fill("A duplicate & a mistake")
    run.confirm("Terminate")
    run.expect_status("Terminated")
    assert server.run(run_id)["reasonForIncompletion"] == "A duplicate & a mistake"

    run.button("Restart").click()
    expect(run.dialog).to_contain_text("keep the values that they have now: paid")
    run.dialog.get_by_label("Reset the variables").check()
    run.dialog.get_by_role("button", name="Restart").dblclick()
    expect(run.dialog).to_be_hidden()
    run.expect_status("Running")
    assert len(of_type(history(server, run_id), "workflow.restarted")) == 1
    assert server.run(run_id)["variables"] == {"paid": False}
    assert server.records(run_id) == ["gate IN_PROGRESS"]
    assert server.task(run_id, "gate")["taskId"] != first_attempt

    server.call("PUT", f"/podium/workflows/{run_id}/token-budget", {"tokenBudget": 100}).raise_for_status()
    server.sql(token_totals.insert().values(execution_id=run_id, prompt_tokens=90, completion_tokens=30, calls=2))
    run.page.reload()
    expect(run.page.get_by_text("120 (90 prompt, 30 completion)")).to_be_visible()
    expect(run.page.get_by_text("100, used up")).to_be_visible()
    run.button("Change the token budget").click()
    run.dialog.get_by_label("Token budget", exact=True).fill("500")
    run.confirm("Change")
    expect(run.page.get_by_text("500, 380 left")).to_be_visible()


def test_complete_and_fail_waiting_tasks_and_rerun_with_another_input(console, server):
    steps = wait("approve"), wait("payment", card="4242-4242")
    run_id = server.start(workflow(*steps, maskedFields=["card"]))
    run = open_run(console, server, run_id)
    output = run.dialog.get_by_label("Output")

    run.explanation.get_by_role("button", name="Complete").click()
    output.fill("[1]")
    expect(run.dialog.get_by_role("button", name="Complete")).to_be_disabled()
    output.fill(f'{{"receipt": {BIG}}}')
    run.confirm("Complete")
    assert server.task(run_id, "approve")["outputData"] == {"receipt": BIG}

    run.node("payment").click()
    run.expect_refusal("Rerun from here", "still running")
    run.task.get_by_role("button", name="Fail").click()
    run.dialog.get_by_label("Reason").fill("It never came.")
    output.fill(f'{{"code": {BIG}}}')
    run.confirm("Fail")
    run.expect_status("Failed")
    failed = server.task(run_id, "payment")
    assert (failed["reasonForIncompletion"], failed["outputData"]) == ("It never came.", {"code": BIG})

    run.button("Rerun from here").click()
    run.dialog.get_by_label("Change its input").check()
    expect(run.dialog.get_by_role("textbox")).to_contain_text("***")
    run.dialog.get_by_role("textbox").fill(f'{{"account": {BIG}}}')
    expect(run.previewed_node("payment")).to_contain_text("Will run")
    run.confirm("Rerun")
    run.expect_status("Running")
    assert server.records(run_id) == ["approve COMPLETED", "payment IN_PROGRESS"]
    assert server.task(run_id, "payment")["inputData"] == {"account": BIG}


def test_a_failure_is_followed_down_to_its_sub_workflow_and_retried_from_above(console, server):
    child = workflow(simple("pack"), simple("label"), name="shipping")
    run_id = server.start(workflow(sub("deliver", child), name="order"))
    server.complete("pack")
    server.fail("label", "The printer is out of paper.")
    child_id = server.wait_for(run_id, "FAILED")["tasks"][0]["subWorkflowId"]
    page = console.open(server, "/runs?name=order")
    expect(page.get_by_role("main")).to_contain_text("deliver: The printer is out of paper.")
    run = open_run(console, server, run_id)

    run.explanation.get_by_role("link", name="Open the sub-workflow").click()
    expect(run.task).to_contain_text("The printer is out of paper.")
    run.page.get_by_role("link", name="Parent run").click()
    expect(run.node("deliver")).to_have_attribute("aria-pressed", "true")
    run.button("Retry").click()
    expect(run.listed("Kept")).to_contain_text("pack (in")
    expect(run.previewed_node("deliver")).to_contain_text("Resumes")
    run.dialog.get_by_label("Resume the failed sub-workflow").uncheck()
    expect(run.listed("Discarded")).to_contain_text("deliver, pack (in")
    run.dialog.get_by_label("Resume the failed sub-workflow").check()
    expect(run.listed("Discarded")).to_be_hidden()
    run.confirm("Retry")

    run.graph.get_by_role("link", name="Open the sub-workflow of deliver").click()
    expect(run.node("label")).to_contain_text("Attempt 2")
    assert server.records(child_id) == ["pack COMPLETED", "label FAILED", "label SCHEDULED"]


def test_a_viewer_is_told_which_role_each_action_needs(embed, console, sqlite_template, tmp_path):
    server = embed(f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}", auth_enabled=True)
    run_id = signed_in(server, make_key(server, "admin")).start(workflow(wait("gate")))
    token = token_for(server, make_key(server, "viewer"))
    console.page.add_init_script(f"sessionStorage.setItem('podium-token', {token!r})")

    run = open_run(console, server, run_id)

    for name in ("Pause", "Terminate", "Complete", "Fail"):
        run.expect_refusal(name, "Your key has the role viewer")
