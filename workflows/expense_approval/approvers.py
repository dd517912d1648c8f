"""A stand-in for the people who approve expenses. Each reads a notice, and completes the HUMAN task that it names."""

import queue
import threading
from typing import NamedTuple

import httpx

ON_LEAVE = {"lars", "lena"}
_LIMIT_CENTS = 50_000


class Notice(NamedTuple):
    approver: str
    amount_cents: int
    workflow_id: str
    task_ref: str


INBOX: queue.SimpleQueue[Notice] = queue.SimpleQueue()


def answer_notices(api_url: str, stop: threading.Event) -> None:
    with httpx.Client(base_url=api_url, trust_env=False) as api:
        while not stop.wait(0.05):
            if not INBOX.empty() and (notice := INBOX.get()).approver not in ON_LEAVE:
                _answer(api, notice, stop)


def _answer(api: httpx.Client, notice: Notice, stop: threading.Event) -> None:
    decision = "approved" if notice.amount_cents <= _LIMIT_CENTS else "rejected"
    path = f"/tasks/{notice.workflow_id}/{notice.task_ref}/COMPLETED"
    # A notice goes out just before its task opens. Until then the update changes nothing, and its answer is empty.
    for _ in range(100):
        updated_id = api.post(path, json={"decision": decision, "by": notice.approver}).raise_for_status().text
        if updated_id or stop.wait(0.1):
            return
