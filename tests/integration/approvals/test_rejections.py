"""Rejecting a HUMAN task, what the server says of its consequences, and finding decided tasks."""

import pytest
from sqlalchemy import select

from podium_engine.features.human_tasks import queries
from podium_engine.store import schema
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
    assert office.read(task_id)["consequences"] == {"keysRead": [], "rejectionStatus": "COMPLETED", "isIgnored": True}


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
    assert found.get("isIgnored", False) == (status == FAILED)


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


def test_the_decided_list_covers_the_latest_decisions_whenever_their_tasks_opened(office, monkeypatch):
    monkeypatch.setattr(queries, "MAX_DECIDED", 2)
    name = office.register(approval())
    runs = [office.ada.start(name) for _ in range(3)]
    ids = [office.task_id(each) for each in runs]
    for task_id in reversed(ids):
        office.clock.advance(1)
        answer(office.ada, task_id)

    found = office.bob.get("/podium/human-tasks", decided=True, size=1)

    assert (found["totalHits"], [each["taskId"] for each in found["results"]]) == (2, ids[:1])
    office.ada.call("POST", f"/workflow/{runs[0]}/restart")
    office.admin.call("DELETE", f"/workflow/{runs[1]}/remove")
    assert [each["taskId"] for each in listed(office.bob, name, decided=True)] == ids[2:]
    assert len(office.server.sql(select(schema.decided_tasks).where(schema.decided_tasks.c.task_id.in_(ids)))) == 1


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_task_that_a_restart_or_a_rerun_brings_back_shows_its_earlier_decisions(office, is_nested):
    name = office.register(approval(assignees=FINANCE))
    run_id = office.ada.start(office.register(calling(name)) if is_nested else name)

    for comment in ("First", "Second", "Third"):
        office.clock.advance(1)
        answer(office.bob, open_task(office, name)["taskId"], NO, comment=comment, status=FAILED)
        [failed] = office.bob.wait_for(run_id, "FAILED")["tasks"]
        if comment == "Second":
            office.ada.call("POST", f"/workflow/{run_id}/rerun", {"reRunFromTaskId": failed["taskId"]})
        else:
            office.ada.call("POST", f"/workflow/{run_id}/restart")
        assert [each["comment"] for each in open_task(office, name)["earlier"]] == [comment]

    earlier = office.read(open_task(office, name)["taskId"])["earlier"]
    assert [(each["answeredBy"], each["comment"]) for each in earlier] == [
        ("bob", comment) for comment in ("Third", "Second", "First")
    ]


@pytest.mark.parametrize(("masked", "comment"), [([], "Fine"), (["card"], None)])
def test_a_discarded_task_tells_its_decision_and_what_replaced_it(office, masked, comment):
    run_id, task_id = office.ask(approval(), maskedFields=masked)
    time = answer(office.olga, task_id, comment="Fine").json()["answerTime"]
    office.clock.advance(5)
    office.ada.call("POST", f"/workflow/{run_id}/restart")

    response = office.bob.http.get(f"/podium/human-tasks/{task_id}")

    found = response.json()["discarded"]
    assert (response.status_code, found["workflowId"], found["replacedBy"]) == (404, run_id, office.task_id(run_id))
    outcome = found["outcome"]
    assert (outcome["answeredBy"], outcome["endTime"], outcome.get("comment")) == ("olga", time, comment)
