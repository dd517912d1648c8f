"""The part of a task type that explains why one of its tasks is open, and the findings that several types share.

The command line loads every task type, so this module must not import the store at run time.
"""

import json
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from podium_engine.definitions.registry import spec_of
from podium_engine.features.explain.model import NextCall, NextMessage, ReasonKind, Severity
from podium_engine.features.explain.wording import moment, sentences
from podium_engine.model.ids import made_at
from podium_engine.model.records import Task

if TYPE_CHECKING:
    from podium_engine.features.explain.context import RunContext


class Finding(NamedTuple):
    """For one task, `text` follows its name. For a group, `of_many` follows a count such as "9,000 tasks"."""

    kind: ReasonKind
    severity: Severity
    text: str
    of_many: str = ""
    due_time: int | None = None
    http: NextCall | None = None
    sqs: NextMessage | None = None
    queue: tuple[str, str | None] | None = None
    # Replaces `text` for the first task of a group, where `text` would repeat `of_many`.
    of_first: str = ""


class TaskExplainer(ABC):
    @abstractmethod
    async def explain(self, context: "RunContext", task: Task) -> Finding | None:
        """Explain an open task that has started. Return None if it waits only for the run's next decision."""


async def running_job(context: "RunContext", task: Task, job_id: str, kind: ReasonKind, noun: str) -> Finding:
    timeout, due_time = context.timeout(task)
    job = await context.job(job_id)
    if job and not job.attempts and job.due_at > context.now and (circuit := await context.circuit(job.kind, job.peer)):
        if circuit.is_open:
            latest = f"If the circuit stays open, its {noun} begins anyway {moment(job.due_at, context.now)}."
            return await context.open_circuit(circuit, made_at(job_id), sentences(latest, timeout))
        context.needs_decider(circuit.due_at)
        state = "begins shortly. Its peer has recovered, and the calls that waited are made a few at a time."
    else:
        state = await context.job_state(job_id)
    text = sentences(f"waits for its {noun}, which {state}", timeout)
    return Finding(kind, "info", text, f"wait for {noun}s", due_time)


def awaiting_reply(context: "RunContext", task: Task, text: str) -> Finding:
    """Explain a task that a caller must complete, with the request and the message that would do so."""
    timeout, due_time = context.timeout(task)
    call = completion_call(context, task, "To complete it, with the body as its output")
    return Finding(
        "AWAITING_MESSAGE",
        "action",
        sentences(text, timeout),
        "wait for a message",
        due_time,
        call,
        _reply(context, task),
    )


def completion_call(context: "RunContext", task: Task, purpose: str) -> NextCall:
    return context.call(purpose, "POST", f"/tasks/{context.run.id}/{quote(task.name, safe='')}/COMPLETED", "{}")


def _reply(context: "RunContext", task: Task) -> NextMessage | None:
    environment = context.explain_context.environment
    is_a_wait = spec_of(task.kind).takes_signals or context.step(task).task.async_complete
    if "COMPLETED" not in (queues := environment.reply_queues) or (
        environment.replies_end_only_waits and not is_a_wait
    ):
        return None
    # Escaped to ASCII, since SQS refuses some characters that a reference may have.
    body = json.dumps({"externalId": json.dumps({"workflowId": context.run.id, "taskRefName": task.name})})
    return NextMessage(queues["COMPLETED"], body, queues.get("FAILED"))
