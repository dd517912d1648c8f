"""Keeping the secrets that a task was given out of the results that are reported for it."""

from msgspec.structs import replace

from podium_engine.decider.inputs import secret_uses
from podium_engine.expressions.redaction import Redactor
from podium_engine.model.records import Task
from podium_engine.model.requests import TaskResult
from podium_engine.plan.steps import Step


def secrets_given(task: Task, step: Step) -> list[str]:
    listed = step.definition.runtime_metadata if step.trusts_definition else []
    return [*listed, *(reference for use in secret_uses(task) for reference in use.parts[1::2])]


def without_secrets(result: TaskResult, redactor: Redactor) -> TaskResult:
    reason = result.reason_for_incompletion
    return replace(
        result,
        output_data=redactor.data(result.output_data),
        reason_for_incompletion=reason and redactor.message(reason),
        worker_id=result.worker_id and redactor.message(result.worker_id),
        logs=[replace(entry, log=redactor.message(entry.log)) for entry in result.logs],
    )
