"""Task types that a package adds through its entry points, in real server processes."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.definitions import fan_out, simple, sub, task, workflow
from tests.support.processes import PODIUM, ROOT

GUIDE = re.search(r"```python\n(.*?)```", (ROOT / "docs/how-to/write-a-plugin.md").read_text(), re.DOTALL)[1]
MODULE = """
import asyncio
import sys
import time
from dataclasses import replace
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
    if text == "exit":
        sys.exit(1)
    if text == "cancel":
        raise asyncio.CancelledError
    if text == "block":
        time.sleep(600)
    if text in ("object", "nan"):
        return {"text": object() if text == "object" else float("nan")}
    return {"text": text.upper(), "given": text, "taskId": context.task_id}


def lint(inputs):
    if inputs.get("text") == "psst":
        yield "text", "That cannot be shouted.", "Write something else."


SPEC = TaskSpec(
    "SHOUT",
    "Converts text to upper case.",
    inputs={"text": note("The text."), "gate": note("A file to wait for.")},
    required_inputs=("text",),
    outputs=("text", "given", "taskId"),
    has_fixed_output=True,
)
SHOUT = added_type(SPEC, run, lint=lint)
HURRIED = added_type(replace(SPEC, name="HURRIED"), run, timeout_seconds=1)
LAZY = added_type(replace(SPEC, name="LAZY"), "absent_library:run", lint=lambda _: 1 / 0)
HTTP = added_type(replace(SPEC, name="HTTP"), run)
TWIN = added_type(replace(SPEC, name="TWIN"), run)
OTHER_TWIN = added_type(replace(SPEC, name="TWIN"), run)
"""
ENTRY_POINTS = {name: f"shouting:{name}" for name in ("SHOUT", "HURRIED", "LAZY", "HTTP", "TWIN", "OTHER_TWIN")}
ENTRY_POINTS |= {"BROKEN": "absent_library:BROKEN", "PLAIN": "shouting:run"}
SECRET = "hunter2-hunter2"


def shout(ref, text, **fields):
    return task("SHOUT", ref, {"text": text}, **fields)


def install(folder, module, source, entry_points):
    """Lay a package out as pip would, and return the environment in which `podium` finds it."""
    (folder / f"{module}.py").write_text(source)
    (info := folder / f"{module}-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
    lines = (f"{name} = {value}\n" for name, value in entry_points.items())
    (info / "entry_points.txt").write_text("[podium.task_types]\n" + "".join(lines))
    return {"PYTHONPATH": str(folder)}


@pytest.fixture(scope="module")
def with_shout(tmp_path_factory):
    """One package with a sound type and every kind of faulty one, so that each test shows those to be harmless."""
    return install(tmp_path_factory.mktemp("plugins"), "shouting", MODULE, ENTRY_POINTS)


@pytest.fixture
def database(sqlite_template, tmp_path):
    return "--db", f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}"


def test_the_command_line_lints_it_and_mocks_it(with_shout, tmp_path):
    def podium(*arguments):
        return subprocess.run(
            [PODIUM, *arguments], env=os.environ | with_shout, cwd=tmp_path, capture_output=True, text=True
        )

    tasks = [task("SHOUT", "s"), shout("quiet", "psst"), task("LAZY", "lazy", {"text": "a"}), task("BROKEN", "broken")]
    (tmp_path / "bad.json").write_text(json.dumps(workflow(*tasks, outputParameters={"x": "${s.output.txet}"})))
    found = podium("lint", "bad.json").stdout
    assert "The SHOUT task fails without text" in found
    assert "Did you mean 'text'?" in found
    assert "That cannot be shouted." in found
    assert "The lint function of LAZY raised ZeroDivisionError" in found
    assert "could not be imported: ModuleNotFoundError" in found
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
    [own] = [each["then"] for each in schema["allOf"] if each["if"]["properties"]["type"]["const"] == "SHOUT"]
    assert own["properties"]["inputParameters"]["properties"]["text"]["description"] == "The text."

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

    for problem in (
        "absent_library:BROKEN of the package shouting could not be imported",
        "shouting:run of the package shouting is not the result of added_type()",
        "since HTTP is a built-in type",
        "since both add TWIN",
    ):
        assert problem in server.log
    [reason] = server.get(f"/podium/workflows/{server.start(workflow(task('TWIN', 't')))}/explain")["reasons"]
    assert "since both add TWIN" in reason["summary"]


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
    for [(status, reason)] in (attempts("object"), attempts("nan")):
        assert (status, reason.partition(":")[0]) == (terminal, "The output is not JSON")
    assert attempts("exit") == [("FAILED", "The function of SHOUT raised SystemExit.")] * 2
    assert attempts("cancel") == [("FAILED", "The function of SHOUT raised CancelledError.")] * 2
    assert [reason[:17] for _, reason in attempts("crash ${workflow.secrets.KEY}")] == ["ValueError: crash"] * 2
    assert attempts("${workflow.secrets.KEY}", "COMPLETED") == [("COMPLETED", None)]
    assert SECRET not in server.log

    def reason_of(kind, text):
        run_id = server.start(workflow(task(kind, "t", {"text": text})))
        return server.wait_for(run_id, "FAILED")["reasonForIncompletion"]

    assert "absent_library:run could not be imported" in reason_of("LAZY", "a")
    assert "The plugin is blocking its event loop" in reason_of("HURRIED", "block")
    assert "It is busy." in reason_of("HURRIED", "busy")


def test_a_run_that_began_without_it_still_gives_its_tasks_to_workers(launch, database, tmp_path):
    with_shout = install(tmp_path, "podium_shout", GUIDE, {"SHOUT": "podium_shout:SHOUT"})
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
    assert after.wait_for(after.start("flow"))["tasks"][0]["outputData"] == {"text": "A"}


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
