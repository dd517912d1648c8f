"""Stand-ins for the model and for the person who approves refunds. Both are fixed rules, and no model is involved."""

import re
import threading
from typing import Any

import httpx
from conductor.client.http.models.task import Task

_LIMIT_CENTS = 10_000


def scripted_model(task: Task) -> dict[str, Any]:
    """Look up the order that the request names, ask to refund it, and report the result.

    Only a server with no model provider gives LLM_CHAT_COMPLETE to a worker. One that has a provider calls it instead.
    """
    request, *later = task.input_data["messages"]
    if not (named := re.search(r"[A-Z]-\d+", request["message"])):
        return _say("Which order is this about?")
    if not later:
        return _call("look_up_order", orderId=named[0])
    last = later[-1]["toolCalls"][0]
    if error := last["output"].get("error"):
        return _say(f"Order {named[0]} was not refunded. {error}")
    if last["name"] == "look_up_order":
        return _call("refund_order", orderId=named[0], amountCents=last["output"]["paidCents"])
    return _say(f"Order {named[0]} has been refunded.")


def _say(text: str) -> dict[str, Any]:
    return {"finishReason": "STOP", "result": f"[Scripted, not from a model] {text}"}


def _call(tool: str, **arguments: object) -> dict[str, Any]:
    call = {"name": tool, "taskReferenceName": f"call_{tool}", "inputParameters": arguments}
    return {"finishReason": "TOOL_CALLS", "result": [], "toolCalls": [call]}


def approve_refunds(api_url: str, stop: threading.Event) -> None:
    """Approve this example's refunds up to a limit, and refuse the rest."""
    query = {"query": "taskDefName=approve_refund AND workflowType=support_assistant AND status=IN_PROGRESS"}
    with httpx.Client(base_url=api_url, trust_env=False) as api:
        while not stop.wait(0.2):
            try:
                for task in api.get("/tasks/search-v2", params=query).raise_for_status().json()["results"]:
                    amount = task["inputData"]["amountCents"]
                    path = f"/tasks/{task['workflowInstanceId']}/{task['referenceTaskName']}/COMPLETED"
                    api.post(path, json={"approved": isinstance(amount, int) and amount <= _LIMIT_CENTS})
            except httpx.HTTPError:
                # The server is restarting.
                continue
