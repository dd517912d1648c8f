"""Runs a scenario against any server that speaks Conductor's HTTP API."""

import json
from contextlib import ExitStack, closing

from tests.conformance.client import Client
from tests.conformance.scenario import Scenario, load_scenarios
from tests.conformance.steps import Run
from tests.conformance.stub import serve_stub

__all__ = ["DEADLINE_SECONDS", "SERVER_ENVIRONMENT", "TEAM_ENVIRONMENT", "Scenario", "load_scenarios", "run_scenario"]

DEADLINE_SECONDS = 15.0

# The server under test must have these variables in its environment.
SERVER_ENVIRONMENT = {
    "CONDUCTOR_ENV_REGION": "eu-north",
    "CONDUCTOR_ENV_LIMITS": '{"order":{"max":7}}',
    "CONDUCTOR_SECRET_TOKEN": "s3cret",
    "CONDUCTOR_SECRET_DB": '{"user":"ada"}',
}
# The same, for the namespace `team`.
TEAM_ENVIRONMENT = {f"PODIUM_NS_TEAM__{name}": value for name, value in SERVER_ENVIRONMENT.items()}


def run_scenario(
    scenario: Scenario, base_url: str, deadline_seconds: float = DEADLINE_SECONDS, reference: bool = False
) -> None:
    """Raises AssertionError at the first step that does not hold within the deadline.

    `base_url` ends in `/api`. `reference` says that the server is Conductor, which must be asked to check its
    timeouts. Runs share nothing, so threads may call this at the same time.
    """
    with ExitStack() as stack:
        stub_url = stack.enter_context(serve_stub()) if "<stub>" in repr(scenario) else ""
        client = stack.enter_context(closing(Client(base_url, stub_url)))
        run = Run(client, deadline_seconds, reference)
        stack.callback(run.clean_up)
        place = "registration"
        try:
            if scenario.task_defs:
                client.call("POST", "/metadata/taskdefs", scenario.task_defs)
            for workflow in scenario.workflows:
                client.call("POST", "/metadata/workflow", workflow)
            for number, step in enumerate(scenario.steps, 1):
                place = f"step {number} of {len(scenario.steps)}, {json.dumps(step)[:100]}"
                run.perform(step)
        except AssertionError as error:
            raise AssertionError(f"{scenario.name}: {place}\n{error}") from None
