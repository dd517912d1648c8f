"""Starting an independent run. The task completes as soon as that run's row is inserted."""

from podium_engine.decider.control_flow import fork_inputs
from podium_engine.decider.control_flow.sub_workflow import Spawning, read_request, with_keys_coming_up
from podium_engine.decider.idempotency import AlreadyStarted, require_whole_key
from podium_engine.decider.records import finish
from podium_engine.decider.starting import spawn
from podium_engine.decider.state import RunState
from podium_engine.definitions.steps import Step
from podium_engine.expressions.positions import value_at
from podium_engine.model.errors import PodiumError
from podium_engine.model.large.reading import inlined, large_members
from podium_engine.model.needs import Missing
from podium_engine.model.payload import Json, JsonObject, decode
from podium_engine.model.records import Task
from podium_engine.model.requests import StartWorkflowRequest


class StartWorkflow(Spawning):
    def request(self, run: RunState, values: JsonObject) -> StartWorkflowRequest:
        return read_request(run, values.get("startWorkflow"))

    def input(self, run: RunState, step: Step, task: Task) -> JsonObject:
        require_whole_key(run, step, value_at(step.task.input_parameters, ("startWorkflow", "idempotencyKey")))
        return super().input(run, step, task)

    def start_run(self, run: RunState, task: Task, step: Step) -> None:
        given = run.json(task.input).get("startWorkflow")
        if given is None:
            finish(run, task, "FAILED", reason="Missing 'startWorkflow' in input data.")
            return
        try:
            given = _with_only_input_large(given) if run.saw_large else given
            if isinstance(given, dict) and "workflowDef" in given:
                written = value_at(step.task.input_parameters, ("startWorkflow", "workflowDef"))
                given = given | {"workflowDef": fork_inputs.as_definition(given["workflowDef"], written)}
            request = read_request(run, given)
            request.correlation_id = (request.correlation_id or "").strip() or run.execution.correlation_id
            request.task_to_domain = request.task_to_domain or decode(run.execution.task_to_domain)
            finish(run, task, "COMPLETED", output={"workflowId": spawn(run, request, by=step).id})
        except Missing as missing:
            raise with_keys_coming_up(run, missing) from None
        except AlreadyStarted as earlier:
            finish(run, task, "COMPLETED", output={"workflowId": earlier.execution_id})
        except PodiumError as error:
            finish(run, task, "FAILED", reason=f"startWorkflow: {error}")


def _with_only_input_large(request: Json) -> Json:
    if not isinstance(request, dict) or large_members(request):
        return inlined(request)
    return inlined(request | {"input": None}) | {"input": request.get("input") or {}}
