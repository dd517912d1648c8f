"""The claim's workers. To see it wait for its deadline, name a manager in input.json who is ON_LEAVE."""

from typing import Any

from conductor.client.http.models.task import Task

from .approvers import INBOX, Notice, answer_notices


def notify_approver(task: Task) -> dict[str, Any]:
    given = task.input_data
    INBOX.put(Notice(given["approver"], given["amountCents"], task.workflow_instance_id, given["replyTo"]))
    return {"notified": given["approver"]}


def reimburse(task: Task) -> dict[str, Any]:
    return {"transferId": f"transfer-{task.input_data['expenseId']}", "paidCents": task.input_data["amountCents"]}


WORKERS = {"notify_approver": notify_approver, "reimburse": reimburse}
SERVICES = [answer_notices]
