"""Redacting the secrets that a task was given from the results that are reported for it."""

import re
from functools import lru_cache

from msgspec.structs import replace

from podium_engine.decider.state import RunState
from podium_engine.definitions.registry import spec_of
from podium_engine.definitions.steps import Plan, Step
from podium_engine.expressions import references_in
from podium_engine.expressions.secrets.redaction import Redactor
from podium_engine.expressions.secrets.references import uses_in
from podium_engine.model.records import Task
from podium_engine.model.requests import TaskResult
from podium_engine.model.secret_text import references_of_large_values
from podium_engine.views.stored_inputs import secret_uses

_SECRET_NAME = re.compile(r"\$\{workflow\.secrets\.([^.{}]+)")


def secrets_given(task: Task, step: Step) -> list[str]:
    listed = step.definition.runtime_metadata if step.trusts_definition else []
    if task.input.is_plain and not task.secret_uses:
        return [*listed]
    return [*listed, *references_in(secret_uses(task)), *references_of_large_values(task.input.column)]


def redactor_for(run: RunState, task: Task, *, is_polled: bool) -> Redactor | None:
    """Return a redactor for the secrets that the task's result may hold, or None if it can hold none."""
    references = secrets_given(task, run.step(task)) if is_polled else references_in(secret_uses(task))
    # The sender may have got a secret from any task of the run, such as the call that asked for this answer.
    if spec_of(task.kind).is_passive:
        references += _secrets_of_run(run)
    return run.context.redactor(references) if references else None


def redactor_for_run(run: RunState) -> Redactor:
    """Return a redactor for data that is sent to the run as a whole. The sender may be any of its workers."""
    return run.context.redactor(_secrets_of_run(run))


def _secrets_of_run(run: RunState) -> list[str]:
    given = run.execution.input
    if not given.may_hold_secrets:
        return [*_secrets_named(run.plan)]
    in_input = references_in(uses_in(run.json(given)))
    return [*_secrets_named(run.plan), *in_input, *references_of_large_values(given.column)]


@lru_cache(maxsize=256)
def _secrets_named(plan: Plan) -> list[str]:
    return _SECRET_NAME.findall(plan.text) if plan.snapshot.trusted else []


def without_secrets(result: TaskResult, redactor: Redactor) -> TaskResult:
    reason = result.reason_for_incompletion
    return replace(
        result,
        output_data=redactor.data(result.output_data),
        reason_for_incompletion=reason and redactor.message(reason),
        worker_id=result.worker_id and redactor.message(result.worker_id),
        logs=[replace(entry, log=redactor.message(entry.log)) for entry in result.logs],
    )
