"""Finding open HUMAN tasks, and what happens at their due time."""

from sqlalchemy import text

from tests.integration.approvals.office import FINANCE, answer, approval
from tests.support.definitions import fork, task, wait
from tests.support.waiting import eventually

DIRECTORS = {"groups": ["directors"]}


def listed(client, name, **filters):
    page = client.get("/podium/human-tasks", workflowType=name, **filters)
    return page["totalHits"], [each["taskReferenceName"] for each in page["results"]]


def explanation(office, run_id):
    [reason] = office.bob.get(f"/podium/workflows/{run_id}/explain")["reasons"]
    return reason


def test_tasks_are_listed_by_assignee_until_they_end(office):
    name = office.register(
        fork(
            [approval("both", assignees={"users": ["ada", "bob"], **FINANCE})],
            [approval("four_eyes", assignees=FINANCE, excludeStarter=True)],
            [approval("late", assignees=DIRECTORS, dueAt="2001-01-01")],
            [task("HUMAN", "plain")],
        )
    )
    run_id = office.ada.start(name)
    office.clock.advance(1)

    assert listed(office.bob, name) == (4, ["both", "four_eyes", "late", "plain"])
    assert listed(office.bob, name, mine=True) == (2, ["both", "four_eyes"])
    assert listed(office.bob, name, mine=True, start=1, size=1) == (2, ["four_eyes"])
    assert listed(office.ada, name, mine=True) == listed(office.dana, name, assignee="bob") == (1, ["both"])
    assert listed(office.bob, name, assignee="finance") == listed(office.bob, name, mine=True, overdue=True) == (0, [])
    assert listed(office.bob, name, group="directors") == listed(office.bob, name, overdue=True) == (1, ["late"])
    assert listed(office.bob, name, overdue=False) == (3, ["both", "four_eyes", "plain"])

    answer(office.bob, office.task_id(run_id, "both"))
    assert listed(office.bob, name, mine=True) == (1, ["four_eyes"])
    office.ada.call("DELETE", f"/workflow/{run_id}")
    ids = ", ".join(f"'{each['taskId']}'" for each in office.bob.run(run_id)["tasks"])
    assert not office.server.sql(text(f"SELECT label FROM task_labels WHERE task_id IN ({ids})"))


def test_at_the_due_time_more_people_may_answer_and_the_sink_is_told_once(office):
    escalation = {"assignees": DIRECTORS, "sink": "conductor:late"}
    name = office.register(approval(title="Refund", assignees=FINANCE, dueIn="10m", escalation=escalation))
    reminder = office.register(wait("remind"))
    action = {"action": "start_workflow", "start_workflow": {"name": reminder, "input": {"told": "${$}"}}}
    handler = {"name": name, "event": f"conductor:{name}:late", "active": True, "actions": [action]}
    office.admin.call("POST", "/event", handler)
    task_id = office.task_id(run_id := office.ada.start(name))
    before, reason = office.read(task_id), explanation(office, run_id)
    assert (before["dueTime"] - before["scheduledTime"], "timeoutTime" in before) == (600_000, False)
    assert "waits for the group 'finance' to answer \"Refund\". It is due at" in reason["summary"]
    assert (reason["dueTime"], reason["http"]["path"]) == (
        before["dueTime"],
        f"/api/podium/human-tasks/{task_id}/answer",
    )

    office.clock.advance(599)
    assert answer(office.dana, task_id).status_code == 403
    office.clock.advance(1)
    office.clock.advance(600)

    [told] = eventually(lambda: office.bob.get(f"/workflow/running/{reminder}"))
    message = office.bob.run(told)["input"]["told"]
    assert (message["taskId"], message["title"], message["escalatedTo"]["groups"]) == (task_id, "Refund", ["directors"])
    assert listed(office.dana, name, mine=True) == listed(office.bob, name, mine=True, overdue=True) == (1, ["approve"])
    assert "has been escalated to the group 'directors'" in explanation(office, run_id)["summary"]
    assert answer(office.dana, task_id).status_code == 200


def test_the_history_keeps_the_escalation_and_the_answer_through_a_restart(office):
    run_id, task_id = office.ask(approval(assignees=FINANCE, dueIn="1m"))
    office.clock.advance(60)
    answer(office.bob, task_id, comment="Fine")
    office.ada.call("POST", f"/workflow/{run_id}/restart")

    events = [
        each for each in office.bob.get(f"/podium/workflows/{run_id}/history")["events"] if each["taskId"] == task_id
    ]

    assert [(each["type"], each["cause"], each["actor"]) for each in events[2:]] == [
        ("task.escalated", "timer", None),
        ("task.ended", "answer", "bob"),
        ("task.discarded", "restart", "ada"),
    ]
    assert events[-1]["output"]["_answer"]["comment"] == "Fine"


def test_a_timeout_still_ends_an_overdue_task(office):
    limit = {"name": "approve", "timeoutSeconds": 60, "responseTimeoutSeconds": 60, "retryCount": 0}
    run_id, task_id = office.ask({**approval(dueIn="30s"), "taskDefinition": limit})

    office.clock.advance(90)

    office.bob.wait_for(run_id, "TIMED_OUT")
    assert office.read(task_id)["overdue"]


def test_overdue_tasks_are_a_metric(podium, clock):
    for due in ("1s", "1d"):
        podium.start({"name": "flow", "tasks": [approval(dueIn=due)]})
    clock.advance(1)

    overdue = 'podium_human_tasks_overdue{namespace="default"} 1.0'
    eventually(lambda: overdue in podium.http.get(f"{podium.url}/metrics").text)
