"""The order's workers. A function's result is its task's output, unless it is a whole TaskResult."""

from typing import Any

from conductor.client.http.models.task import Task
from conductor.client.http.models.task_result import TaskResult
from conductor.client.http.models.task_result_status import TaskResultStatus

from .payment_service import serve_payments


def reserve_stock(task: Task) -> dict[str, Any] | TaskResult:
    # The first attempt fails on purpose, to show a retry.
    if task.retry_count == 0:
        failure = task.to_task_result(TaskResultStatus.FAILED)
        failure.reason_for_incompletion = "The warehouse did not answer."
        return failure
    return {"warehouse": "north", "units": sum(item["quantity"] for item in task.input_data["items"])}


def check_fraud(task: Task) -> dict[str, Any]:
    return {"risk": "high" if task.input_data["amountCents"] > 1_000_000 else "low"}


def ship_order(task: Task) -> dict[str, Any]:
    return {"trackingNumber": f"{task.input_data['warehouse'].upper()}-{task.input_data['orderId']}"}


WORKERS = {"reserve_stock": reserve_stock, "check_fraud": check_fraud, "ship_order": ship_order}
SERVICES = [serve_payments]
