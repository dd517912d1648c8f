"""Reporting a run's failure workflow. Whoever retries the run must know that its work may have been undone."""

from podium_engine.decider.ending import failure_workflow_outcome
from podium_engine.features.explain.context import RunContext
from podium_engine.features.explain.model import Reason
from podium_engine.features.explain.task_explainer import Finding
from podium_engine.features.explain.wording import as_sentence
from podium_engine.model.records import is_id
from podium_engine.store import reading

_WARNING = "Check it before you retry this run: a retry does not redo what that has undone."


async def explain(context: RunContext) -> list[Reason]:
    outcome = failure_workflow_outcome(context.run, context.plan)
    return [context.reason(await _find(context, outcome))] if outcome else []


async def _find(context: RunContext, outcome: str) -> Finding:
    if not is_id(outcome):
        cause = as_sentence(await context.quote(outcome))
        text = f"Its failure workflow did not start, so nothing has been undone: {cause}"
        return Finding("FAILURE_WORKFLOW", "problem", text)
    if not await context.explain_context.may_show(outcome):
        return Finding("FAILURE_WORKFLOW", "action", f"Its failure workflow is {outcome}. {_WARNING}")
    if not (failure_run := await reading.execution(context.connection, outcome)):
        text = f"Its failure workflow, {outcome}, has been removed. A retry does not redo what that has undone."
        return Finding("FAILURE_WORKFLOW", "action", text)
    text = f"Its failure workflow, {failure_run.name!r} ({failure_run.id}), is {failure_run.status}. {_WARNING}"
    return Finding(
        "FAILURE_WORKFLOW", "action" if failure_run.is_open or failure_run.status == "COMPLETED" else "problem", text
    )
