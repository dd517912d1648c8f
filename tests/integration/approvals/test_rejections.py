"""Rejecting a HUMAN task, what the server says of its consequences, and finding decided tasks."""

import pytest

from tests.integration.approvals.office import FINANCE, FORM, answer, approval, calling, refusal, switch_on
from tests.support.definitions import task
from tests.support.waiting import eventually

NO = {"approved": False}
FAILED = "FAILED_WITH_TERMINAL_ERROR"


def listed(client, name, **filters):
    return client.get("/podium/human-tasks", workflowType=name, **filters)["results"]


def open_task(office, name):
    [found] = eventually(lambda: listed(office.bob, name))
    return found


def test_a_rejection_fails_the_task_once_with_the_comment_as_its_reason(office):
    run_id, task_id = office.ask(approval(assignees=FINANCE))
    rejection = {"key": "k", "comment": "No receipt for s3cret", "status": FAILED}
    assert answer(office.dana, task_id, NO, **rejection).status_code == 403

    first, repeat = (answer(office.bob, task_id, NO, **rejection).json() for _ in range(2))

    assert (first, first["status"]) == (repeat, FAILED)
    assert answer(office.bob, task_id, NO, key="k", comment=rejection["comment"]).status_code == 409
    [record] = office.bob.wait_for(run_id, "FAILED")["tasks"]
    assert record["reasonForIncompletion"].startswith("Rejected by bob: No receipt for ")
    assert record["outputData"]["_answer"]["comment"].startswith("No receipt for ")
    assert "s3cret" not in str([record, listed(office.bob, record["workflowType"], decided=True)])


def test_a_task_with_a_form_cannot_be_failed(office):
    _, task_id = office.ask({**approval(form=FORM), "optional": True})

    status, message = refusal(answer(office.ada, task_id, {"anything": 1}, status=FAILED))

    assert (status, "has a form" in message) == (400, True)
    assert office.read(task_id)["consequences"] == {"keysRead": [], "rejectionStatus": "COMPLETED"}


@pytest.mark.parametrize(
    ("after", "status"),
    [
        (switch_on("${approve.output.approved}"), "COMPLETED"),
        (switch_on("${approve.output['approved']}"), "COMPLETED"),
        (switch_on("${approve.output.amount}"), None),
        (task("NOOP", "log", {"all": "${approve.output}"}), None),
        (task("NOOP", "pay", {"by": "${approve.output._answer.answeredBy}"}), FAILED),
    ],
)
def test_a_rejection_should_complete_the_task_only_if_the_run_branches_on_it(office, after, status):
    _, task_id = office.ask(approval(), after)

    found = office.read(task_id)["consequences"]

    assert (found.get("rejectionStatus"), found["ifFailed"]) == (status, "RUN_FAILS")


@pytest.mark.parametrize(("outputs", "key"), [({}, "approved"), ({"ok": "${approve.output.approved}"}, "ok")])
def test_a_parent_that_branches_on_the_answer_counts_too(office, outputs, key):
    child = office.register(approval(), outputParameters=outputs)
    office.start(calling(child), switch_on(f"${{child.output.{key}}}"))

    found = office.read(open_task(office, child)["taskId"])["consequences"]

    assert (found["rejectionStatus"], "retriedBy" in found) == ("COMPLETED", False)


def test_a_task_that_retries_bring_back_shows_its_rejections_and_is_found_by_any_ancestor(office):
    child = office.register(approval(assignees=FINANCE))
    middle = office.register(calling(child))
    top = office.register(calling(middle, retries=1))
    run_id = office.ada.start(top, correlationId="order-1")
    first = open_task(office, top)
    assert [each["workflowType"] for each in first["parents"]] == [middle, top]
    assert listed(office.bob, middle, mine=True) == listed(office.bob, child) == [first]
    assert "is assigned to" in listed(office.dana, top)[0]["refusal"]
    assert office.read(first["taskId"])["consequences"]["retriedBy"] == top

    answer(office.bob, first["taskId"], NO, comment="First", status=FAILED)
    second = open_task(office, top)
    assert [(each["answeredBy"], each["comment"]) for each in second["earlier"]] == [("bob", "First")]
    assert "retriedBy" not in office.read(second["taskId"])["consequences"]

    office.clock.advance(1)
    answer(office.olga, second["taskId"], NO, comment="Second", status=FAILED)
    office.bob.wait_for(run_id, "FAILED")
    office.ada.call("POST", f"/podium/workflows/{run_id}/retry", {})
    third = office.read(open_task(office, top)["taskId"])
    assert [each["comment"] for each in third["earlier"]] == ["Second", "First"]

    assert [each["outcome"]["answeredBy"] for each in listed(office.bob, top, decided=True)] == ["olga", "bob"]
    assert [each["taskId"] for each in listed(office.bob, top, decided=True, mine=True)] == [first["taskId"]]
    assert listed(office.bob, "another", decided=True) == []
    assert office.bob.http.get("/podium/human-tasks?decided=true&overdue=true").status_code == 400


def test_a_list_of_decided_tasks_shows_no_masked_value(office):
    name = office.register(approval(), approval("next", {"card": "4111-1111"}), maskedFields=["card", "comment"])
    run_id = office.ada.start(name)
    answer(office.ada, office.task_id(run_id), comment="Private")
    result = {"workflowInstanceId": run_id, "taskId": office.task_id(run_id, "next"), "status": FAILED}
    office.admin.call("POST", "/tasks", result | {"reasonForIncompletion": "Bad card 4111-1111"})

    found = listed(office.bob, name, decided=True)

    assert (len(found), "Private" in str(found), "4111-1111" in str(found)) == (2, False, False)
