"""Publishing. The message is committed to the outbox with the task, which ends when the destination accepts it."""

from podium_engine.decider.inputs import BadInput, input_of, resolve
from podium_engine.decider.limits.callers import why_not_to_publish
from podium_engine.decider.messages.outgoing import is_internal, outgoing, sink_problem
from podium_engine.decider.operator import Operator
from podium_engine.decider.records import finish, set_output
from podium_engine.decider.secrets.reading import as_names
from podium_engine.decider.state import RunState
from podium_engine.definitions.steps import Step
from podium_engine.expressions import compile_template
from podium_engine.expressions.secrets.references import with_redactions_only
from podium_engine.model.messages import Publication
from podium_engine.model.payload import JsonObject, decode, to_text
from podium_engine.model.records import Task
from podium_engine.views.stored_inputs import secret_uses


class Event(Operator):
    def input(self, run: RunState, step: Step, task: Task) -> JsonObject:
        [sink] = resolve(run, compile_template([step.task.sink]), trusted=step.trusted, task_id=task.id)
        return super().input(run, step, task) | {"sink": sink, "asyncComplete": step.task.async_complete}

    def start(self, run: RunState, task: Task, step: Step) -> None:
        execution, values = run.execution, input_of(run, task)
        try:
            sink = as_names(run, values.get("sink"), "The sink")
        except BadInput as error:
            finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=str(error))
            return
        if not isinstance(sink, str) or sink_problem(sink):
            finish(run, task, "FAILED", reason=f"The sink {to_text(sink)[:300]} {sink_problem(sink)}.")
            return
        if why := why_not_to_publish(run, step, sink):
            finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=why)
            return
        provider, _, name = sink.partition(":")
        if provider == "conductor":
            sink = f"conductor:{execution.name}:{name or task.name}"
        body = values | {
            "workflowInstanceId": execution.id,
            "workflowType": execution.name,
            "workflowVersion": execution.version,
            "correlationId": execution.correlation_id,
            "taskToDomain": decode(execution.task_to_domain),
            "event_produced": sink,
        }
        # The message carries the task's secrets, but the task's output does not need them.
        if problem := set_output(task, with_redactions_only(body) if run.saw_secrets else body):
            finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=problem)
            return
        task.status = "IN_PROGRESS"
        # For Podium's own handlers the outbox is the destination.
        awaits_broker = not is_internal(sink)
        masked = run.plan.definition.masked_fields
        message = outgoing(
            sink,
            Publication("Workflow Event", body, secret_uses(task), masked),
            id=run.context.new_id(),
            run_id=execution.id,
            task_id=task.id if awaits_broker else None,
            is_ordered=run.context.schemes.is_ordered(sink),
            now=run.now,
        )
        run.changes.outgoing.append(message)
        if awaits_broker:
            task.job_id = message.id
        elif not step.task.async_complete:
            finish(run, task, "COMPLETED")
