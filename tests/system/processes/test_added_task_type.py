"""Adding a task type as a contributor would: one module and one line, in a copy of the engine."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import podium_engine
from tests.support.definitions import fan_out, simple, sub, task, workflow
from tests.support.processes import PODIUM

MODULE = """
import asyncio
from pathlib import Path

from podium_engine.plugin import TaskFailed, TaskSpec, added_type, note


async def run(task_input, context):
    text = task_input["text"]
    while "gate" in task_input and not Path(task_input["gate"]).exists():
        await asyncio.sleep(0.02)
    if text in ("busy", "refused"):
        raise TaskFailed(f"It is {text}.", is_terminal=text == "refused")
    if text.startswith("crash"):
        raise ValueError(text)
    if text == "object":
        return {"text": object()}
    return {"text": text.upper(), "given": text, "taskId": context.task_id}


SHOUT = added_type(
    TaskSpec(
        "SHOUT",
        "Converts text to upper case.",
        inputs={"text": note("The text."), "gate": note("A file to wait for.")},
        required_inputs=("text",),
        outputs=("text", "given", "taskId"),
        has_fixed_output=True,
    ),
    run,
)
"""
SECRET = "hunter2-hunter2"


def shout(ref, text, **fields):
    return task("SHOUT", ref, {"text": text}, **fields)


@pytest.fixture(scope="module")
def with_shout(tmp_path_factory):
    """The environment in which `podium` uses the copy."""
    root = tmp_path_factory.mktemp("engine")
    package = shutil.copytree(Path(podium_engine.__file__).parent, root / "podium_engine")
    (package / "task_types/shout.py").write_text(MODULE)
    registration = package / "task_types/__init__.py"
    registration.write_text(registration.read_text().replace("REGISTERED = (", 'REGISTERED = (\n    "shout:SHOUT",'))
    return {"PYTHONPATH": str(root)}


@pytest.fixture
def database(sqlite_template, tmp_path):
    return "--db", f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}"


def test_the_command_line_lints_it_and_mocks_it(with_shout, tmp_path):
    def podium(*arguments):
        return subprocess.run(
            [PODIUM, *arguments], env=os.environ | with_shout, cwd=tmp_path, capture_output=True, text=True
        )

    (tmp_path / "bad.json").write_text(
        json.dumps(workflow(task("SHOUT", "s"), outputParameters={"x": "${s.output.txet}"}))
    )
    found = podium("lint", "bad.json").stdout
    assert "The SHOUT task fails without text" in found
    assert "Did you mean 'text'?" in found
    assert "unknown-type" not in found

    (tmp_path / "bad.json").unlink()
    (tmp_path / "flow.json").write_text(json.dumps(workflow(shout("s", "hi"))))
    case = {"name": "mocked", "mocks": {"s": {"output": {"text": "MOCK"}}}, "expect": {"output": {"text": "MOCK"}}}
    (tmp_path / "flow.test.json").write_text(json.dumps({"workflow": "flow", "cases": [case]}))
    report = json.loads(podium("test", "--json", ".").stdout)
    assert (report["passed"], len(report["cases"])) == (True, 1), report


def test_a_server_offers_it_runs_it_and_explains_it(with_shout, launch, database, tmp_path):
    server = launch(*database, **with_shout)
    schema = server.get("/podium/definition-schema")["definitions"]["WorkflowTask"]
    assert {"const": "SHOUT", "description": "Converts text to upper case."} in schema["properties"]["type"]["anyOf"]

    gate = tmp_path / "gate"
    server.register(workflow(task("SHOUT", "s", {"text": "${workflow.input.text}", "gate": str(gate)})))
    run_id = server.start("flow", {"text": "hi"})
    [reason] = server.get(f"/podium/workflows/{run_id}/explain")["reasons"]
    assert reason["kind"] == "JOB"
    assert reason["summary"].startswith("The task 's' waits for its SHOUT job")
    parts = server.get(f"/podium/workflows/{run_id}/outline")["parts"]
    assert [row["type"] for part in parts for row in part["tasks"]] == ["SHOUT"]
    assert server.poll("SHOUT") is None

    gate.touch()
    run = server.wait_for(run_id)
    [attempt] = run["tasks"]
    assert (attempt["taskType"], run["output"]) == ("SHOUT", {"text": "HI", "given": "hi", "taskId": attempt["taskId"]})

    forked = server.start(workflow(*fan_out([{"text": "a"}, {"text": "b"}], forkTaskType="SHOUT")))
    assert [each["text"] for each in server.wait_for(forked)["output"].values()] == ["A", "B"]


def test_its_failures_follow_the_retry_policy_and_show_no_secret(with_shout, launch, database):
    server = launch(*database, **with_shout, CONDUCTOR_SECRET_KEY=SECRET)
    retried = {"taskDefinition": {"name": "s", "retryCount": 1, "retryDelaySeconds": 0}}

    def attempts(text, state="FAILED"):
        run = server.wait_for(server.start(workflow(shout("s", text, **retried))), state)
        assert SECRET not in json.dumps(run)
        return [(each["status"], each.get("reasonForIncompletion")) for each in run["tasks"]]

    terminal = "FAILED_WITH_TERMINAL_ERROR"
    assert attempts("busy") == [("FAILED", "It is busy.")] * 2
    assert attempts("refused") == [(terminal, "It is refused.")]
    assert attempts(None) == [(terminal, "The input lacks text.")]
    [(status, reason)] = attempts("object")
    assert (status, reason.partition(":")[0]) == (terminal, "The output is not JSON")
    assert [reason[:17] for _, reason in attempts("crash ${workflow.secrets.KEY}")] == ["ValueError: crash"] * 2
    assert attempts("${workflow.secrets.KEY}", "COMPLETED") == [("COMPLETED", None)]
    assert SECRET not in server.log


def test_a_run_that_began_without_it_still_gives_its_tasks_to_workers(with_shout, launch, database):
    before = launch(*database)
    before.register(workflow(shout("inner", "c"), name="child"))
    later = [shout("later", "b"), sub("call", "child"), *fan_out([{"text": "d"}], forkTaskType="SHOUT")]
    before.register(workflow(shout("open", "a"), *later))
    run_id = before.start("flow")
    before.kill()

    after = launch(*database, **with_shout)
    for text in "abcd":
        polled = after.take("SHOUT")
        assert polled["inputData"]["text"] == text
        after.complete(polled)
    after.wait_for(run_id)
    after.wait_for(after.start("flow"))


def test_a_server_without_it_leaves_its_job_for_one_that_has_it(with_shout, launch, database):
    first = launch(*database, **with_shout)
    run_id = first.start(workflow(simple("a"), shout("s", "hi")))
    first.kill()

    without = launch(*database)
    without.complete(without.take("a"))
    [reason] = without.get(f"/podium/workflows/{run_id}/explain")["reasons"]
    assert "This server does not have the type SHOUT" in reason["summary"]
    assert without.poll("SHOUT") is None
    without.kill()

    assert launch(*database, **with_shout).wait_for(run_id)["output"]["text"] == "HI"


def test_loading_the_types_imports_no_database_or_network_library():
    """`podium lint`, `test` and `graph` load them."""
    code = "import sys, podium_engine.definitions.registry as r; r.task_types(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "podium_engine.task_types.http.job" in loaded
    assert not {"sqlalchemy", "aiohttp", "boto3", "fastapi"} & set(loaded)
