"""The tools. Their arguments come from a model, so each checks them, and returns an error that the model can read."""

from typing import Any

from conductor.client.http.models.task import Task

from .stand_ins import approve_refunds, scripted_model

_ORDERS: dict[str, dict[str, Any]] = {
    "A-1042": {"item": "Kettle", "paidCents": 4_900},
    "A-2077": {"item": "Espresso machine", "paidCents": 64_000},
}
_NO_SUCH_ORDER = {"error": "There is no such order."}


def look_up_order(task: Task) -> dict[str, Any]:
    return _ORDERS.get(str(task.input_data.get("orderId")), _NO_SUCH_ORDER)


def refund_order(task: Task) -> dict[str, Any]:
    order_id, amount = str(task.input_data.get("orderId")), task.input_data.get("amountCents")
    if order_id not in _ORDERS:
        return _NO_SUCH_ORDER
    if not (isinstance(amount, int) and 0 < amount <= _ORDERS[order_id]["paidCents"]):
        return {"error": "The amount must be more than nothing, and at most what was paid."}
    # A payment service would take this id as its idempotency key, so that an order is refunded once.
    return {"refundId": f"refund-{order_id}", "refundedCents": amount}


WORKERS = {"look_up_order": look_up_order, "refund_order": refund_order, "LLM_CHAT_COMPLETE": scripted_model}
SERVICES = [approve_refunds]
