"""Adding a broker takes one module and one line in the registry."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import podium_engine
from podium_engine.brokers.registry import BROKERS
from podium_engine.definitions.schemes import Schemes
from tests.integration.brokers import folder_broker
from tests.support.definitions import event, wait, workflow
from tests.support.processes import PODIUM
from tests.support.waiting import eventually

SENDER = workflow(
    event("send", "folder:orders", {"order": 7}),
    name="sender",
    workflowStatusListenerEnabled=True,
)
RECEIVER = workflow(wait("hold"), name="receiver")
HANDLER = {
    "name": "on_order",
    "event": "folder:orders",
    "active": True,
    "actions": [{"action": "start_workflow", "start_workflow": {"name": "receiver", "input": {"order": "${order}"}}}],
}


@pytest.fixture(scope="module")
def with_folder_broker(tmp_path_factory):
    """The variables with which `podium` runs a copy of the engine that has the example broker added."""
    root = tmp_path_factory.mktemp("engine")
    brokers = shutil.copytree(Path(podium_engine.__file__).parent, root / "podium_engine") / "brokers"
    shutil.copy(folder_broker.__file__, brokers / "folder.py")
    registry = brokers / "registry.py"
    registry.write_text(registry.read_text().replace("_MODULES = (\n", '_MODULES = (\n    "folder",\n'))
    return {"PYTHONPATH": str(root)}


def lint(folder, variables):
    for definition in (SENDER, RECEIVER, HANDLER):
        (folder / f"{definition['name']}.json").write_text(json.dumps(definition))
    return subprocess.run([PODIUM, "lint", folder], env=os.environ | variables, capture_output=True, text=True)


def test_an_added_broker_is_an_events_sink_a_handlers_source_and_a_listeners_sink(launch, tmp_path, with_folder_broker):
    podium = launch(
        PODIUM_FOLDER_PATH=str(tmp_path), PODIUM_WORKFLOW_STATUS_SINK="folder:statuses", **with_folder_broker
    )
    podium.register(RECEIVER)
    podium.call("POST", "/event", HANDLER)
    podium.wait_for(podium.start(SENDER))

    [entry] = eventually(lambda: podium.get("/podium/messages", source="folder:orders")["results"])
    assert (entry["outcome"], podium.run(entry["workflowId"])["input"]["order"]) == ("APPLIED", 7)
    eventually(lambda: not any(tmp_path.glob("orders.queue/*")))

    def statuses():
        return [
            json.loads(file.read_text() or "{}").get("change") for file in sorted(tmp_path.glob("statuses.queue/*"))
        ]

    eventually(lambda: statuses() == ["STARTED", "COMPLETED"], what=statuses)

    assert podium.get("/admin/config")["PODIUM_FOLDER_LEASE_SECONDS"] == 30
    assert podium.get("/admin/queues", verbose=True) == {"folder:orders": {"orders": -1}}
    assert '"folder:"' in json.dumps(podium.get("/podium/definition-schema"))
    metrics = podium.http.get(f"{podium.url}/metrics").text
    assert 'podium_folder_messages_received_total{namespace="default",queue="orders"} 1.0' in metrics
    assert 'podium_outbox_messages{namespace="default",provider="folder"}' in metrics


def test_an_added_broker_that_is_turned_off_names_its_setting(launch, with_folder_broker):
    podium = launch(**with_folder_broker)
    run = podium.wait_for(podium.start(SENDER), "FAILED")
    assert "The folder broker is off. Set PODIUM_FOLDER_PATH on every decider." in run["reasonForIncompletion"]
    # The importer reads this to tell that the broker is off.
    assert podium.get("/admin/config")["PODIUM_FOLDER_PATH"] == ""


def test_an_added_brokers_settings_are_validated(tmp_path, with_folder_broker):
    variables = os.environ | with_folder_broker | {"PODIUM_FOLDER_LEASE_SECONDS": "0"}
    command = [PODIUM, "serve", "--port", "0"]
    refused = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert refused.returncode and "PODIUM_FOLDER_LEASE_SECONDS is '0'" in refused.stderr


def test_lint_accepts_a_scheme_only_if_its_broker_is_registered(tmp_path, with_folder_broker):
    accepted, refused = lint(tmp_path, with_folder_broker), lint(tmp_path, {})
    assert accepted.returncode == 0 and "folder" not in accepted.stdout.replace(str(tmp_path), ""), accepted.stdout
    assert refused.returncode and "tasks[0].sink" in refused.stdout and "to be active" in refused.stdout


def test_loading_the_registry_imports_no_client_library():
    script = "import sys, podium_engine.brokers.registry; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "podium_engine.brokers.sqs" in loaded
    assert {"aiohttp", "boto3", "botocore", "pydantic", "sqlalchemy"}.isdisjoint(loaded)


def test_a_scheme_cannot_be_registered_twice():
    with pytest.raises(ValueError, match="sqs is already registered"):
        Schemes([*BROKERS, BROKERS[0]])
