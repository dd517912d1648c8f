"""Explaining an open task of an added type."""

from typing import TYPE_CHECKING

from podium_engine.definitions.registry import added_type_names, advice_to_run
from podium_engine.features.explain.task_explainer import (
    Finding,
    TaskExplainer,
    awaiting_reply,
    running_job,
)
from podium_engine.features.explain.wording import as_sentence, moment, sentences
from podium_engine.model.records import Task
from podium_engine.model.wording import counted, duration_in_words
from podium_engine.task_types.added.rules import Delays

if TYPE_CHECKING:
    from podium_engine.features.explain.context import RunContext


class AddedExplainer(TaskExplainer):
    async def explain(self, context: "RunContext", task: Task) -> Finding:
        if task.job_id:
            return await _calling(context, task, task.job_id)
        if task.due_at:
            return await _postponed(context, task)
        return awaiting_reply(context, task, "has run its job and, being asyncComplete, waits for a reply.")


async def _calling(context: "RunContext", task: Task, job_id: str) -> Finding:
    # The command line loads this module, and must not load the store.
    from podium_engine.features.explain import deciders, queries

    name = task.task_type
    notes = []
    job = await queries.job(context.connection, job_id)
    can_run = name in added_type_names()
    is_overdue = job is not None and context.now - job.due_at >= deciders.OVERDUE_MS
    if job and is_overdue and not (can_run and context.explain_context.environment.decides):
        # Only a missing decider is reported as well. Saying that they are overloaded would hide the likelier cause.
        context.needs_decider()
        timeout, due_time = context.timeout(task)
        text = (
            f"waits for its {name} job, which no decider has taken for {duration_in_words(context.now - job.due_at)}."
        )
        finding = Finding("JOB", "problem", sentences(text, timeout), f"wait for {name} jobs", due_time)
        notes.append(f"Check that the deciders have the extra or plugin, and the variables, that {name} needs.")
        notes.append("If they do, they may be overloaded.")
    else:
        finding = await running_job(context, task, job_id, "JOB", f"{name} job")
    if not can_run:
        notes.append(f"This server does not have the type {name}, so only a server that has it can run the job.")
    return finding._replace(text=sentences(finding.text, *notes, advice_to_run(name) or ""))


async def _postponed(context: "RunContext", task: Task) -> Finding:
    text = sentences(
        f"will be tried again {moment(task.due_at, context.now)}, without using a retry.",
        f"It has been postponed {counted(Delays.of(task).count, 'time')}, last because of this:",
        as_sentence(await context.quote(task.reason)),
        context.timeout(task)[0],
    )
    return Finding("JOB", "info", text, "wait to be tried again", task.due_at)
