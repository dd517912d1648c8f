"""The `podium` fixture that users get. It has another name here, since this suite has a `podium` of its own."""

import asyncio
import json
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from conductor.client.context.task_context import TaskInProgress, get_task_context
from conductor.client.worker.exception import NonRetryableException
from conductor.client.worker.worker import Worker
from conductor.client.worker.worker_task import worker_task

from podium_engine.plugin import TryLater
from podium_pytest import after, response
from podium_pytest.fixture import Podium
from tests.support.added_types import add_type
from tests.support.definitions import event, for_each, fork, http, inline, simple, sub, task, wait, workflow
from tests.support.processes import ROOT
from workflows.order_fulfilment import workers as order_workers

Failed = pytest.fail.Exception


@pytest.fixture
def fixture(sqlite_template, tmp_path):
    made = Podium(Path(shutil.copy(sqlite_template, tmp_path)))
    yield made
    made.close()


@pytest.fixture(autouse=True)
def own_sdk_registry(monkeypatch):
    monkeypatch.setattr("conductor.client.automator.task_handler._decorated_functions", {})


def test_plain_and_async_functions_run_with_secrets_scripts_and_sub_workflows(fixture):
    def sign(text, key, suffix="!", **_):
        assert key == "hunter2-hunter2"
        return text + suffix

    async def double(number, absent):
        await asyncio.sleep(0)
        return {"number": number * 2, "absent": absent}

    child = workflow(simple("sign", {"text": "${workflow.env.WORD}", "key": "${workflow.secrets.KEY}"}), name="child")
    fixture.load([child, {"name": "twice", "retryCount": 0}])
    fixture.workers(sign, twice=double)
    fixture.secrets(KEY="hunter2-hunter2")
    fixture.environment(WORD="hi")
    twice = {"name": "twice", "taskReferenceName": "twice", "inputParameters": {"number": "${calc.output.result}"}}

    run = fixture.run(workflow(sub("call", "child"), inline("calc", "3 * 7"), twice))

    assert (run.status, run.output) == ("COMPLETED", {"number": 42, "absent": None})
    assert run.child("call").output == {"result": "hi!"}


def test_the_sdks_workers_get_their_arguments_and_context_from_the_sdk(fixture):
    @dataclass
    class Order:
        cents: int

    @worker_task("export")
    async def slow_export(order: Order):
        get_task_context().add_log("working")
        return Order(order.cents + 1) if get_task_context().get_poll_count() == 3 else TaskInProgress(3600)

    def refuse():
        raise NonRetryableException("No.")

    fixture.workers(slow_export, Worker("check", refuse))
    began = fixture.now
    run = fixture.run(workflow(simple("export", {"order": {"cents": 1}}), simple("check", retryCount=3)))

    assert run.task("export")["outputData"] == {"cents": 2}
    assert len(fixture.http.get(f"/tasks/{run.task('export')['taskId']}/log").json()) == 3
    assert fixture.now - began == timedelta(hours=2)
    assert [each["status"] for each in run.attempts("check")] == ["FAILED_WITH_TERMINAL_ERROR"]
    assert [type(each) for each in run.errors] == [NonRetryableException]


def test_the_order_example_runs_from_its_folder_and_sends_nothing(fixture):
    folder = ROOT / "workflows/order_fulfilment"
    fixture.load(folder)
    fixture.workers(**order_workers.WORKERS)
    fixture.mock("WAIT", {"paymentId": "p-1"})

    run = fixture.run("order_fulfilment", json.loads((folder / "input.json").read_text()))

    assert run.status == "COMPLETED", run.explanation
    assert [each["status"] for each in run.attempts("reserve_stock")] == ["FAILED", "COMPLETED"]
    assert [each.sink.partition(":")[0] for each in fixture.sent] == ["sqs"]


def test_a_workers_exception_shows_its_traceback(fixture, capsys):
    def charge():
        return {}["card"]

    fixture.workers(charge)
    with pytest.raises(Failed, match=r'(?s)is FAILED, and not COMPLETED.*return \{\}\["card"\].*KeyError'):
        fixture.start(workflow(simple("charge"))).wait("COMPLETED")
    assert 'return {}["card"]' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("stuck", "message"),
    [
        (simple("charge", pollTimeoutSeconds=60), "'charge' has no worker"),
        (http("call", "http://127.0.0.1:9/"), "'call' would make a real call"),
        (task("HUMAN", "review"), "(?s)Nothing more would happen.*'review'"),
        (task("DO_WHILE", "loop", loopCondition="true", loopOver=[wait("nap", duration="1s")]), "more than 20 steps"),
    ],
    ids=["worker", "call", "person", "loop"],
)
def test_a_run_that_cannot_go_on_fails_the_test_and_says_why(fixture, stuck, message):
    fixture.max_steps = 20
    with pytest.raises(Failed, match=message) as failure:
        fixture.run(workflow(stuck))
    assert "decider" not in str(failure.value)


def test_mistakes_in_the_test_are_reported(fixture):
    with pytest.raises(Failed, match="taskReferenceName"):
        fixture.load({"name": "flow", "tasks": [{"name": "a"}]})

    def check(task_input):
        assert task_input == {"expected": True}

    fixture.mock("a", check)
    with pytest.raises(AssertionError):
        fixture.run(workflow(simple("a")))
    with pytest.raises(Failed, match="cannot be mocked"):
        fixture.run(workflow(task("NOOP", "a")))


def test_a_test_answers_people_replies_and_messages(fixture):
    form = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
    review = task("HUMAN", "review", humanTaskParam={"assignees": {"groups": ["finance"]}, "form": form})
    pull = task("PULL_WORKFLOW_MESSAGES", "inbox", {"batchSize": 1})
    fixture.load(workflow(wait("nap", duration="1d"), wait("paid"), name="child"))
    run = fixture.start(workflow(review, sub("call", "child"), pull))

    with pytest.raises(Failed, match="finance"):
        run.answer("review", {"ok": True}, by="bob")
    with pytest.raises(Failed, match="ok"):
        run.answer("review", {}, by="ada", groups=["finance"])
    run.answer("review", {"ok": True}, by="ada", groups=["finance"]).reply("paid", {"id": 7}).push({"n": 1})

    assert run.status == "COMPLETED"
    assert run.task("review")["outputData"]["_answer"]["answeredBy"] == "ada"
    assert run.child("call").output == {"id": 7}


def test_handlers_get_delivered_messages_and_internal_events(fixture):
    def starts(name, source):
        action = {"action": "start_workflow", "start_workflow": {"name": name, "input": {"id": "${id}"}}}
        return {"name": name, "event": source, "active": True, "actions": [action]}

    first = workflow(event("tell", "conductor", {"id": "${workflow.input.id}"}), name="first")
    second = workflow(task("NOOP", "end"), name="second", outputParameters={"id": "${workflow.input.id}"})
    fixture.load(first, second, starts("first", "sqs:orders"), starts("second", "conductor:first:tell"))

    fixture.deliver("sqs:orders", {"id": 7})

    assert [run.output for run in fixture.runs("second")] == [{"id": 7}]


def test_limits_timeouts_and_slow_mocks_follow_the_virtual_clock(fixture):
    fixture.advance_to(began := datetime(2024, 2, 29, tzinfo=UTC))
    fixture.load({"name": "limited", "rateLimitPerFrequency": 1, "rateLimitFrequencyInSeconds": 3600})
    fixture.workers(limited=lambda: "done")
    fixture.run(workflow(for_each([1, 2, 3], {"name": "limited", "taskReferenceName": "l"}))).wait("COMPLETED")
    assert timedelta(hours=2) <= fixture.now - began < timedelta(hours=2, minutes=1)

    fixture.mock("slow", after(61, {}), after(59, {}))
    fixture.mock("poll", response(503), response(body={"done": False}), response(body={"done": True}))
    polling = {"uri": "http://127.0.0.1:9/", "method": "GET", "terminationCondition": "$.output.body.done"}
    slow = simple("slow", retryCount=1, responseTimeoutSeconds=60)
    run = fixture.run(workflow(*fork([slow], [task("HTTP_POLL", "poll", polling)]))).wait("COMPLETED")
    assert [each["status"] for each in run.attempts("slow")] == ["TIMED_OUT", "COMPLETED"]
    assert run.task("poll")["outputData"]["pollCount"] == 3


def test_an_async_test_can_use_it(fixture):
    async def work():
        return 1

    async def test():
        fixture.workers(work)
        return fixture.run(workflow(simple("work"))).output

    assert asyncio.run(test()) == {"result": 1}


def test_an_allowed_plugin_runs_and_its_postponed_call_waits_out_a_pause(fixture, monkeypatch):
    calls = []

    async def call(*_):
        calls.append(fixture.now)
        if len(calls) == 1:
            raise TryLater("Busy.", retry_after=60)
        return {}

    add_type(monkeypatch, "CALL", call)
    fixture.allow("CALL")
    run = fixture.start(workflow(task("CALL", "c")))
    fixture.http.put(f"/workflow/{run.id}/pause").raise_for_status()
    fixture.advance(hours=1)
    fixture.http.put(f"/workflow/{run.id}/resume").raise_for_status()

    run.wait("COMPLETED")
    assert calls[1] - calls[0] == timedelta(hours=1)
