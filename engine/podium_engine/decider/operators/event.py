"""EVENT. The message goes into the outbox with the record, and the task ends when the destination has taken it."""

from podium_engine.decider.inputs import resolve, secret_uses
from podium_engine.decider.operators.base import Operator
from podium_engine.decider.records import finish, set_output
from podium_engine.decider.run import Run
from podium_engine.expressions import compile_template
from podium_engine.model.jobs import Publication
from podium_engine.model.payload import JsonObject
from podium_engine.model.records import Task
from podium_engine.plan.steps import Step


class Event(Operator):
    waits_to_retry = True

    def input(self, run: Run, step: Step, task: Task) -> JsonObject:
        [sink] = resolve(run, compile_template([step.task.sink]), trusted=step.trusted, task_id=task.id)
        return super().input(run, step, task) | {"sink": sink, "asyncComplete": step.task.async_complete}

    def start(self, run: Run, task: Task, step: Step) -> None:
        execution, values = run.execution, run.json(task.input)
        sink = values.get("sink")
        if not isinstance(sink, str):
            finish(
                run,
                task,
                "FAILED",
                reason="The sink is missing or is not text. Write it as 'sqs:<queue name>'.",
            )
            return
        provider, _, name = sink.partition(":")
        if provider == "conductor":
            sink = f"conductor:{execution.name}:{name or task.name}"
        body = values | {
            "workflowInstanceId": execution.id,
            "workflowType": execution.name,
            "workflowVersion": execution.version,
            "correlationId": execution.correlation_id,
            "taskToDomain": run.json(execution.task_to_domain),
            "event_produced": sink,
        }
        if problem := set_output(task, body):
            finish(run, task, "FAILED_WITH_TERMINAL_ERROR", reason=problem)
            return
        task.status = "IN_PROGRESS"
        task.job_id = run.add_job("publish", Publication(sink, body, secret_uses(task)), task.id)
