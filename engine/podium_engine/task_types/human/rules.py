"""The HUMAN operator: it fixes the task's settings when the task opens, escalates it, and checks its answer."""

import re
from collections.abc import Iterable, Iterator

from msgspec import to_builtins
from msgspec.structs import replace

from podium_engine.decider.attempts.restrictions import refuse_forged_answer
from podium_engine.decider.events.emitting import emit_task_event
from podium_engine.decider.inputs import BadInput, resolve, sealed
from podium_engine.decider.limits.callers import why_not_to_publish
from podium_engine.decider.messages.outgoing import is_internal, outgoing, sink_problem
from podium_engine.decider.operator import Operator
from podium_engine.decider.records import finish
from podium_engine.decider.schema_checks import answer_violations, form_violations
from podium_engine.decider.state import RunState
from podium_engine.definitions.human.settings import (
    FIELD,
    Assignees,
    Settings,
    read_settings,
    written_problems,
    written_settings,
)
from podium_engine.definitions.human.state import ANSWER_MEMBER, HumanState, state_of
from podium_engine.definitions.steps import Step
from podium_engine.expressions import compile_template, find_texts
from podium_engine.expressions.braces import expressions_in
from podium_engine.model.commands import AnswerTask
from podium_engine.model.errors import Forbidden, Invalid, Violation
from podium_engine.model.messages import Publication
from podium_engine.model.payload import EMPTY, Json, JsonObject, Payload, size_problem, to_text
from podium_engine.model.records import Task
from podium_engine.model.secret_text import map_scalars
from podium_engine.views.masked_values import HIDDEN
from podium_engine.views.masking import Mask
from podium_engine.views.message_secrets import redactor_of


class Human(Operator):
    def settings(self, run: RunState, step: Step, task: Task) -> Json:
        return _resolved(run, step, task, written_settings(step.task))

    def start(self, run: RunState, task: Task, step: Step) -> None:
        try:
            state = self._opening_state(run, task, step)
        except (Invalid, BadInput) as error:
            task.own_state = None
            finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=f"{str(error).rstrip('.')}.")
            return
        task.status, task.own_state, task.due_at = "IN_PROGRESS", to_text(state), state.settings.due_at or 0
        run.drafted_input_length += len(task.own_state)

    def _opening_state(self, run: RunState, task: Task, step: Step) -> HumanState:
        if (written := written_settings(step.task)) is None:
            return HumanState()
        # Registration checks neither a loop's body nor a dynamic fork's children.
        for problem in written_problems(written):
            raise Invalid.at(*problem)
        settings = read_settings(self.settings(run, step, task), run.now)
        if settings.sink and (why := sink_problem(settings.sink)):
            raise Invalid.at(f"{FIELD}.escalation.sink", why)
        if settings.sink and (why := why_not_to_publish(run, step, settings.sink)):
            raise BadInput(why)
        masked = _masked(run, step, task, settings) if run.plan.definition.masked_fields else settings
        return HumanState(settings, None if masked == settings else masked)

    def labels(self, run: RunState, task: Task) -> Iterable[str]:
        return state_of(task).labels(run.execution.starters)

    def wake(self, run: RunState, task: Task) -> None:
        state = replace(state_of(task), is_overdue=True)
        task.own_state, task.due_at = to_text(state), 0
        emit_task_event(run, task, "escalated")
        if sink := state.settings.sink:
            _notify(run, task, state, sink)

    def answer(self, run: RunState, task: Task, command: AnswerTask) -> None:
        step, state = run.step(task), state_of(task)
        name = command.person.name if command.person else None
        comment = command.comment and redactor_of(run.context.secrets).data(command.comment)
        record = {"answeredBy": name, "answerTime": run.now, "comment": comment}
        if command.is_mock:
            _apply_mock(run, task, state, command.output, record)
            return
        if why := state.refusal(command.person, run.execution.starters):
            raise Forbidden(why)
        refuse_forged_answer(step, command.output)
        output = command.output | {ANSWER_MEMBER: record}
        if problem := size_problem(output, to_text(output)):
            raise Invalid.at("output", problem)
        if command.fails:
            _reject(run, task, state, output, name, command.comment)
            return
        if violations := _violations(run, state, command.output) or answer_violations(run, step, command.output):
            raise Invalid(violations)
        task.worker_id = name
        finish(run, task, "COMPLETED", output=output)


def _reject(
    run: RunState, task: Task, state: HumanState, output: JsonObject, name: str | None, comment: str | None
) -> None:
    if state.settings.form is not None:
        # An optional task would let the run continue with an output that the form has not checked.
        raise Invalid.at("status", "must be COMPLETED, since the task has a form. Give a refusal in the output")
    reason = f"Rejected by {name}" if name else "Rejected"
    reason += f": {redactor_of(run.context.secrets).message(comment)}" if comment else ", with no comment."
    task.worker_id = name
    finish(run, task, "FAILED_WITH_TERMINAL_ERROR", output=output, reason=reason)


def _resolved(run: RunState, step: Step, task: Task, written: Json) -> Json:
    """Settings are shown to whoever reads the task, so they get no secrets."""
    template = compile_template([written])
    return sealed(run, resolve(run, template, trusted=step.trusted, task_id=task.id, secrets=False))[0]


def _violations(run: RunState, state: HumanState, output: JsonObject) -> list[Violation]:
    found = form_violations(run, state.settings.form, output) if state.settings.form else []
    if state.shown.form != state.settings.form:
        # A message may quote the form, which holds a masked value.
        return [Violation(each.path, "does not satisfy the form") for each in found]
    return found


def _apply_mock(run: RunState, task: Task, state: HumanState, output: JsonObject, record: JsonObject) -> None:
    """A simulation has no keys, so a mock says itself who answered, and only the form is checked."""
    if isinstance(given := output.get(ANSWER_MEMBER), dict):
        record |= given
    output = {key: value for key, value in output.items() if key != ANSWER_MEMBER}
    if violations := _violations(run, state, output):
        reason = f"The answer to {task.name} breaks its form: {'; '.join(map(str, violations))}."
        finish(run, task, "FAILED_WITH_TERMINAL_ERROR", output=output, reason=reason)
    else:
        finish(run, task, "COMPLETED", output=output | {ANSWER_MEMBER: record})


def _notify(run: RunState, task: Task, state: HumanState, sink: str) -> None:
    execution = run.execution
    if is_internal(sink):
        sink = f"conductor:{execution.name}:{sink.partition(':')[2] or task.name}"
    body = {
        "taskId": task.id,
        "taskReferenceName": task.name,
        "workflowId": execution.id,
        "workflowType": execution.name,
        "correlationId": execution.correlation_id,
        "title": state.shown.title,
        "assignees": to_builtins(state.assignees_of(state.shown)),
        "escalatedTo": to_builtins(state.shown.escalates_to),
        "dueTime": state.settings.due_at,
    }
    message, is_ordered = Publication("Human Task Overdue", body), run.context.schemes.is_ordered(sink)
    run.changes.outgoing.append(
        outgoing(
            sink,
            message,
            id=run.context.new_id(),
            run_id=execution.id,
            task_id=None,
            is_ordered=is_ordered,
            now=run.now,
        )
    )


def _masked(run: RunState, step: Step, task: Task, settings: Settings) -> Settings:
    """Hide masked values now, so that a list of tasks need not read each task's whole run to find them."""
    keys = run.plan.definition.masked_fields
    read = Payload.of({"": list(_values_read(run, step, task))})
    mask = Mask(keys, [replace(task, input=read, output=EMPTY)])

    def text(key: str, value: str) -> str:
        return HIDDEN if key in keys else mask.reason(value) or value

    def scalar(value: Json) -> Json:
        if isinstance(value, str):
            return mask.reason(value)
        return HIDDEN if type(value) in (int, float) and mask.reason(to_text(value)) == HIDDEN else value

    def people(given: Assignees) -> Assignees:
        return Assignees([text("users", name) for name in given.users], [text("groups", name) for name in given.groups])

    return replace(
        settings,
        title=settings.title and text("title", settings.title),
        assignees=people(settings.assignees),
        escalates_to=people(settings.escalates_to),
        form=settings.form and map_scalars(settings.form, scalar),
    )


def _values_read(run: RunState, step: Step, task: Task) -> Iterator[Json]:
    """Yield the value of each expression in the settings, under the masked key that its path names, if any."""
    texts = (text for _, text in find_texts("${", written_settings(step.task)))
    for expression in {each for text in texts for each in expressions_in(text)}:
        named = (
            key
            for key in run.plan.definition.masked_fields
            if re.search(rf"(?<![\w-]){re.escape(key)}(?![\w-])", expression)
        )
        yield {next(named, ""): _resolved(run, step, task, expression)}
