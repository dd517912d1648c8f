"""The parts of a HUMAN task's views that need no query."""

from typing import Any, cast

from podium_engine.decider.deadlines import deadlines
from podium_engine.decider.limits.pauses import queues_of
from podium_engine.definitions.human.settings import Assignees
from podium_engine.definitions.human.state import ANSWER_MEMBER, state_of
from podium_engine.definitions.schemas import is_json_schema
from podium_engine.definitions.steps import Plan, Step
from podium_engine.features.human_tasks.ancestry import Earlier, Level
from podium_engine.features.human_tasks.model import APPROVED, AssigneesView, HumanTask, Outcome, ParentRun
from podium_engine.model.commands import Person
from podium_engine.model.pauses import SUSPENDED, QueuePauses
from podium_engine.model.payload import Json, JsonObject, Payload, decode
from podium_engine.model.records import Task
from podium_engine.model.statuses import TaskStatus
from podium_engine.store.history import StoredEvent
from podium_engine.views.masking import Mask

_MAX_LISTED_REASON_LENGTH = 1000
_MAX_SCHEMA_DEPTH = 3


def summary(task: Task, levels: list[Level], person: Person | None) -> dict[str, Any]:
    """Return the fields that a list and a single task have in common, and that need no definition."""
    state, (run, *parents) = state_of(task), (level.run for level in levels)
    shown = state.shown
    return {
        "task_id": task.id,
        "task_reference_name": task.name,
        "task_def_name": task.def_name,
        "workflow_id": task.execution_id,
        "workflow_type": run.name,
        "workflow_version": run.version,
        "workflow_status": run.status,
        "scheduled_time": task.scheduled_at,
        "correlation_id": run.correlation_id,
        "parents": [ParentRun(each.id, each.name, each.correlation_id) for each in parents],
        "title": shown.title,
        "assignees": assignees_view(state.assignees_of(shown)),
        "exclude_starter": shown.excludes_starter,
        "due_time": shown.due_at,
        "overdue": state.is_overdue,
        "escalated": state.is_overdue and bool(shown.escalates_to or shown.sink),
        "has_form": shown.form is not None,
        "refusal": state.refusal(person, run.starters) if task.is_open else None,
    }


def describe_step(view: HumanTask, task: Task, step: Step, queue_pauses: QueuePauses) -> None:
    view.description = step.task.description
    form = state_of(task).shown.form
    schema = output_schema(step) if form is None else form
    view.asks_for_data = schema is not None and not _has_approved(schema, schema)
    if task.is_open and view.workflow_status == "RUNNING":
        times = queue_pauses.times_of_queues(queues_of(task), task.first_scheduled_at)
        view.timeout_time = min((each.at for each in deadlines(task, step, times) if each.at < SUSPENDED), default=None)


def assignees_view(assignees: Assignees) -> AssigneesView | None:
    return AssigneesView(assignees.users, assignees.groups) if assignees else None


def output_schema(step: Step) -> JsonObject | None:
    """Return the JSON Schema that the task's definition enforces on its output."""
    given = step.definition.output_schema
    data = given.get("data") if given and step.definition.enforce_schema and is_json_schema(given) else None
    return data if data and isinstance(data, dict) else None


def outcome(task: Task, plan: Plan) -> Outcome:
    return _outcome(
        Outcome(task_id=task.id, status=task.status, end_time=task.ended_at), task.output, task.reason, plan
    )


def discarded_outcome(attempt: Earlier, event: StoredEvent, output: Payload, plan: Plan) -> Outcome:
    bare = Outcome(task_id=attempt.id, status=cast(TaskStatus, event.status), end_time=attempt.ended_at)
    view = _outcome(bare, output, event.reason, plan)
    if plan.definition.masked_fields:
        # It may quote a value that the run came to mask later, and finding those takes reading the whole history.
        view.comment = None
    return view


def _outcome(view: Outcome, payload: Payload, reason: str | None, plan: Plan) -> Outcome:
    """Masking a reason takes reading the whole run, so a run with masked fields gives none here."""
    mask = Mask(plan.definition.masked_fields)
    output = decode(payload.shown) if payload.is_loaded else {}
    approved, record = output.get(APPROVED), output.get(ANSWER_MEMBER)
    shown = decode(mask.payload(Payload.of({APPROVED: approved is True, ANSWER_MEMBER: record})))
    if isinstance(approved, bool) and isinstance(shown[APPROVED], bool):
        view.approved = approved
    if isinstance(record := shown[ANSWER_MEMBER], dict):
        view.is_answer, view.answered_by, view.comment = True, record.get("answeredBy"), record.get("comment")
    elif reason and not mask:
        view.reason = reason[:_MAX_LISTED_REASON_LENGTH]
    return view


def _has_approved(schema: Json, root: JsonObject, depth: int = 0) -> bool:
    if not isinstance(schema, dict) or depth > _MAX_SCHEMA_DEPTH:
        return False
    properties, parts = schema.get("properties"), schema.get("allOf")
    if isinstance(properties, dict) and isinstance(field := properties.get(APPROVED), dict):
        return field.get("type") == "boolean" and "const" not in field and "enum" not in field
    inner = [_referred_to(schema.get("$ref"), root), *(parts[:5] if isinstance(parts, list) else ())]
    return any(_has_approved(each, root, depth + 1) for each in inner)


def _referred_to(reference: Json, root: JsonObject) -> Json:
    found: Json = root if isinstance(reference, str) and reference.startswith("#/") else None
    for key in str(reference).split("/")[1:]:
        found = found.get(key) if isinstance(found, dict) else None
    return found
