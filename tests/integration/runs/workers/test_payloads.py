import json

import pytest

from tests.support.api import result
from tests.support.definitions import http, inline, loop, simple, task, wait, workflow
from tests.support.waiting import at_once
from tests.support.web_stub import WebStub

AWKWARD_TEXT = ["x\u0000y", "x\\u0000y", "Ångström 雪 🙂"]
VALUES = {"id": 70412, "big": 9007199254740993, "price": 19.95, "code": "007", "gap": None}


def test_values_keep_their_type_and_every_digit_from_worker_to_worker(podium):
    mapped = {key: f"${{a.output.{key}}}" for key in VALUES} | {"path": "/o/${a.output.id}/${a.output.big}"}
    podium.start(workflow(simple("a"), simple("b", mapped)))
    podium.complete("a", VALUES)
    given = podium.take("b")["inputData"]
    assert json.dumps(given) == json.dumps(VALUES | {"path": "/o/70412/9007199254740993"})


def test_values_keep_their_type_through_scripts_and_http(podium):
    with WebStub(b"58") as stub:
        sources = {"list": "${calc.output.result}", "text": "n=${call.output.response.body}"}
        steps = (
            inline("calc", "[$.id + 1, []]", id="${workflow.input.id}"),
            http("call", stub.url),
            simple("b", sources),
        )
        podium.start(workflow(*steps), VALUES)
        assert json.dumps(podium.take("b")["inputData"]) == '{"list": [70413, []], "text": "n=58"}'


@pytest.mark.parametrize("text", AWKWARD_TEXT)
def test_awkward_text_survives_among_healthy_work(podium, text):
    definition = workflow(simple("a", {"said": "${workflow.input.text}"}, retryCount=1))
    run_id, healthy = at_once(
        lambda: podium.start(definition, {"text": text}), lambda: podium.start(workflow(simple("b")))
    )
    first = podium.take("a", workerid=text)
    podium.http.post(f"/tasks/{first['taskId']}/log", content=text).raise_for_status()
    at_once(lambda: podium.fail(first, text, logs=[{"log": text}], workerId=text), lambda: podium.complete("b"))
    podium.complete("a", {text: text})

    run, storable = podium.run(run_id), text.replace("\u0000", "\ufffd")
    assert (run["input"], first["inputData"], run["output"]) == ({"text": text}, {"said": text}, {text: text})
    assert (run["tasks"][0]["status"], run["tasks"][0]["reasonForIncompletion"]) == ("FAILED", storable)
    assert [line["log"] for line in podium.get(f"/tasks/{first['taskId']}/log")] == [storable] * 2
    assert podium.status(healthy) == "COMPLETED"


@pytest.mark.parametrize("text", AWKWARD_TEXT)
def test_awkward_text_survives_in_a_completion_message(messaging, aws, text):
    run_id = messaging.start(workflow(wait("w")))
    aws.reply(run_id, text, note="for no task")
    aws.reply(run_id, "w", note=text)
    assert messaging.wait_for(run_id)["output"]["note"] == text
    aws.wait_until_empty()
    assert len(messaging.dead_letters()) == 1


def test_a_lone_surrogate_is_refused_by_name(podium):
    body = r'{"name": "flow", "input": {"ok": "\ud83d\ude42 \\ud83d", "bad": "\ud83d"}}'
    answer = podium.http.post("/workflow", content=body)
    assert answer.status_code == 400
    assert r"lone surrogate \ud83d at line 1, column 66" in answer.json()["message"]


def test_key_order_survives(podium):
    run_id = podium.start(workflow(wait("w")), {"zebra": 1, "a": 2, "10": 3, "9": 4})
    assert list(podium.run(run_id)["input"]) == ["zebra", "a", "10", "9"]


def test_a_large_input_is_whole_after_steps_that_did_not_read_it(podium):
    blob = "x" * 100_000
    run_id = podium.start(
        workflow(simple("a"), simple("b"), simple("c", {"blob": "${workflow.input.blob}"})), {"blob": blob}
    )
    podium.complete("a")
    podium.complete("b")
    assert podium.take("c")["inputData"]["blob"] == podium.run(run_id)["input"]["blob"] == blob


def test_an_oversized_output_fails_its_task_for_good(podium, monkeypatch):
    monkeypatch.setattr("podium_engine.model.payload.MAX_LARGE_PAYLOAD_BYTES", 10_485_760)
    run_id = podium.start(workflow(simple("a", retryCount=3)))
    podium.call("POST", "/tasks", result(podium.take("a"), output={"blob": "x" * 10_485_760}))
    [record] = podium.run(run_id)["tasks"]
    assert record["status"] == "FAILED_WITH_TERMINAL_ERROR"
    assert "10485771 bytes of JSON; the limit is 10485760" in record["reasonForIncompletion"]


@pytest.mark.parametrize(
    ("grow", "reason"),
    [(["${s.input.v}", "${s.input.v}", "x" * 1000], "the limit is 262144"), ([[[[["${s.input.v}"]]]]], "levels deep")],
)
def test_a_value_that_grows_in_every_pass_ends_its_run_with_a_reason(podium, grow, reason):
    run_id = podium.start(workflow(loop(1000, task("SET_VARIABLE", "s", {"v": grow}))))
    assert reason in podium.wait_for(run_id, "FAILED")["reasonForIncompletion"]
