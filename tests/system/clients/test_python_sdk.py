import threading

import pytest
from conductor.client.automator.task_runner import TaskRunner
from conductor.client.configuration.configuration import Configuration
from conductor.client.configuration.settings.authentication_settings import AuthenticationSettings
from conductor.client.http.models import StartWorkflowRequest, TaskDef
from conductor.client.orkes_clients import OrkesClients
from conductor.client.worker.worker import Worker
from conductor.client.workflow.conductor_workflow import ConductorWorkflow
from conductor.client.workflow.task.simple_task import SimpleTask

from tests.support.definitions import wait, workflow
from tests.support.namespaces import create_namespace


@pytest.fixture
def configuration(podium):
    return configuration_for(podium)


def configuration_for(podium):
    # With a key, the SDK asks for a token first, and must carry on when there is no such route.
    return Configuration(
        server_api_url=f"{podium.url}/api/", authentication_settings=AuthenticationSettings("id", "secret")
    )


@pytest.fixture
def team(podium):
    with create_namespace(podium, "team") as namespace:
        yield namespace


def test_a_workflow_built_in_code_runs_in_a_namespace_on_a_worker_that_fails_once(team):
    configuration = configuration_for(team)
    clients, calls = OrkesClients(configuration), []

    def greet(name: str) -> dict:
        calls.append(name)
        if len(calls) == 1:
            raise RuntimeError("not yet")
        return {"greeting": f"Hello, {name}"}

    clients.get_metadata_client().register_task_def(TaskDef(name="greet", retry_count=1, retry_delay_seconds=0))
    flow = ConductorWorkflow(clients.get_workflow_executor(), name="a b/c", version=1)
    flow >> SimpleTask("greet", "greet_ref").input_parameter("name", "${workflow.input.name}")
    flow.register(overwrite=True)
    runner = TaskRunner(Worker("greet", greet, poll_interval=10), configuration)
    threading.Thread(target=runner.run, daemon=True).start()
    try:
        run_id = clients.get_workflow_client().start_workflow_by_name("a b/c", {"name": "Ada"})
        team.wait_for(run_id)
    finally:
        runner.stop()

    run = clients.get_workflow_client().get_workflow(run_id)
    assert (run.output, [task.status for task in run.tasks]) == ({"greeting": "Hello, Ada"}, ["FAILED", "COMPLETED"])
    assert "not yet" in clients.get_task_client().get_task_logs(run.tasks[0].task_id)[0].log
    assert clients.get_metadata_client().get_workflow_def("a b/c").tasks[0].task_reference_name == "greet_ref"


def test_the_management_clients_steer_a_run(podium, configuration):
    clients = OrkesClients(configuration)
    runs, tasks = clients.get_workflow_client(), clients.get_task_client()
    podium.register(workflow(wait("first"), wait("second")))
    run_id = runs.start_workflow(StartWorkflowRequest(name="flow", correlation_id="c1"))

    runs.pause_workflow(run_id)
    assert runs.get_workflow_status(run_id).status == "PAUSED"
    runs.resume_workflow(run_id)
    run = tasks.update_task_sync(run_id, "first", "COMPLETED", {"n": 1})
    assert [(task.status, task.output_data) for task in run.tasks] == [("COMPLETED", {"n": 1}), ("IN_PROGRESS", {})]
    runs.terminate_workflow(run_id, reason="stop")
    runs.retry_workflow(run_id)
    tasks.update_task_by_ref_name(run_id, "second", "COMPLETED", {"n": 2})
    assert runs.get_workflow(run_id, include_tasks=False).output == {"result": {"n": 2}}
