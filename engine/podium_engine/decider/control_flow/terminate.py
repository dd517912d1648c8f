"""TERMINATE."""

from podium_engine.decider.ending import complete, end
from podium_engine.decider.operator import Operator
from podium_engine.decider.records import finish
from podium_engine.decider.state import RunState
from podium_engine.definitions.editor_schema.fields import note
from podium_engine.definitions.steps import Step
from podium_engine.definitions.task_spec import Problems, TaskSpec
from podium_engine.model.definitions import TaskDef, WorkflowTask
from podium_engine.model.records import Task

TERMINATION_STATUSES = ("COMPLETED", "FAILED", "TERMINATED")


class Terminate(Operator):
    def start(self, run: RunState, task: Task, step: Step) -> None:
        values = run.json(task.input)
        if values.get("terminationStatus") not in TERMINATION_STATUSES:
            finish(
                run,
                task,
                "FAILED",
                reason=f"terminationStatus must be one of {', '.join(TERMINATION_STATUSES)}.",
            )
            return
        given = values.get("workflowOutput")
        finish(
            run,
            task,
            "COMPLETED",
            output=given if isinstance(given, dict) else {} if given is None else {"output": given},
        )
        # Process this outcome before any other. Instant tasks that are already due still run, but nothing follows them.
        agenda = run.progress.agenda
        first_outcome = next(index for index, (action, _) in enumerate(agenda) if action == "settle")
        agenda.insert(first_outcome, agenda.pop())


def end_run(run: RunState, task: Task) -> None:
    """End the run. Nothing follows the task, so only a recovery that discards it can reopen the run."""
    values = run.json(task.input)
    status = values.get("terminationStatus", "COMPLETED")
    reason = str(values.get("terminationReason") or "").strip() or f"Workflow is {status} by TERMINATE task: {task.id}"
    if status in ("FAILED", "TERMINATED"):
        end(run, status, reason, failed_task=task, terminate=task)
    else:
        complete(run, reason=reason, terminate=task)


def _check(task: WorkflowTask, _: TaskDef) -> Problems:
    if task.optional:
        yield "optional", "cannot be set in a TERMINATE task"
    if task.input_parameters.get("terminationStatus") not in TERMINATION_STATUSES:
        yield "inputParameters.terminationStatus", f"must be one of {', '.join(TERMINATION_STATUSES)}"


TERMINATE = TaskSpec(
    "TERMINATE",
    "Ends the run, and cancels its open tasks.",
    inputs={
        "terminationStatus": note("How the run ends.", enum=list(TERMINATION_STATUSES)),
        "terminationReason": note("Why it ends."),
        "workflowOutput": note("The run's output, in place of outputParameters."),
    },
    skeleton={"inputParameters": {"terminationStatus": "${2:FAILED}", "terminationReason": "${3:Why}"}},
    has_fixed_input=True,
    check=_check,
    takes_large_values=True,
)
