"""Payloads with so many values that they are kept as text."""

import gc
import json

import pytest

from podium_api.http.json_bodies import FEW_VALUES
from podium_engine.model import payload
from podium_engine.model.wire import large_bodies, slicing
from tests.support.api import result
from tests.support.definitions import simple, wait, workflow

ROWS = [{}] * FEW_VALUES
# Long, but few enough to be decoded at once.
SOME_ROWS = [{"n": n} for n in range(3000)]
SECRET = "hunter2-hunter2"
SCHEMA = {"name": "s", "version": 1, "type": "JSON", "data": {"properties": {"list": {"type": "array", "maxItems": 1}}}}


@pytest.fixture
def podium(embed, tmp_path):
    return embed(f"sqlite:///{tmp_path}/podium.db")


@pytest.fixture
def few_decodable(monkeypatch):
    monkeypatch.setattr(large_bodies, "MAX_DECODED_CONTAINERS", 1000)


@pytest.fixture
def decoded_lengths(monkeypatch):
    lengths, decode_with = [0], payload.decode_with
    monkeypatch.setattr(payload, "decode_with", lambda how, text: lengths.append(len(text)) or decode_with(how, text))
    return lengths


def test_every_start_stores_its_input_without_decoding_it(podium, few_decodable, decoded_lengths):
    podium.register(workflow(wait("w"), inputTemplate={"absent": 1, "null": 2, "rows": 3}))
    given = {"rows": ROWS, "null": None}
    runs = [
        podium.start("flow", given),
        podium.call("POST", "/workflow/flow", given).text,
        podium.call("POST", "/workflow/execute/flow/1", {"input": given}).json()["workflowId"],
    ]
    assert max(decoded_lengths) < FEW_VALUES
    assert [podium.run(run)["input"] for run in runs] == [{"rows": ROWS, "null": 2, "absent": 1}] * 3


def test_an_expression_decodes_only_the_member_that_it_reads(podium, monkeypatch):
    decoded, decode_with = [], payload.decode_with
    monkeypatch.setattr(payload, "decode_with", lambda *given: decoded.append(decode_with(*given)) or decoded[-1])
    reads = {"n": "${workflow.input.small.n}", "absent": "${workflow.input.absent}", "m": "${a.output.small}"}
    podium.start(workflow(simple("a"), simple("b", reads)), {"rows": ROWS * 2, "small": {"n": 1}})
    podium.complete("a", {"rows": ROWS * 2, "small": [2]})
    assert podium.take("b")["inputData"] == {"n": 1, "absent": None, "m": [2]}
    rows = [each.get("rows") if isinstance(each, dict) else each for each in decoded]
    assert ROWS * 2 not in rows


def test_a_long_member_goes_from_task_to_task_and_to_the_output_without_being_decoded(podium, monkeypatch):
    decoded, decode_with = [], payload.decode_with
    monkeypatch.setattr(payload, "decode_with", lambda *given: decoded.append(decode_with(*given)) or decoded[-1])
    steps = simple("a", {"rows": "${workflow.input.rows}"}), simple("b", {"rows": "${a.output.rows}"})
    run = podium.start(workflow(*steps, outputParameters={"all": "${b.output.rows}"}), {"rows": SOME_ROWS})
    for name in "ab":
        podium.call("POST", "/tasks", result(task := podium.take(name), output=task["inputData"]))
    assert SOME_ROWS not in [each.get("rows") if isinstance(each, dict) else each for each in decoded]
    assert podium.run(run)["output"] == {"all": SOME_ROWS}


def test_a_long_answer_that_is_repeated_with_its_keys_in_another_order_is_a_repeat(podium):
    path = f"/tasks/{podium.start(workflow(wait('a'), wait('b')))}/a/COMPLETED"
    for order in ({"x": 1, "y": 2}, {"y": 2, "x": 1}):
        response = podium.http.post(path, json={"rows": SOME_ROWS, "order": order}, headers={"Idempotency-Key": "k"})
        assert response.status_code == 200


def test_a_null_in_a_long_payload_gives_way_to_the_input_template(podium):
    task = simple("a", {"x": "${workflow.input.x}"}) | {"taskDefinition": {"name": "a", "inputTemplate": {"x": 1}}}
    podium.start(workflow(task), {"rows": SOME_ROWS, "x": None})
    assert podium.take("a")["inputData"] == {"x": 1}


def test_a_long_member_that_is_copied_deeper_is_checked_for_depth(podium):
    deep = json.loads("[" * 248 + "]" * 248)
    steps = simple("a", {"x": "${workflow.input.x}"}), simple("b", {"x": [["${workflow.input.x}"]]})
    run = podium.start(workflow(*steps), {"rows": SOME_ROWS, "x": deep})
    podium.complete("a")
    assert "nested more than 250" in podium.task(run, "b")["reasonForIncompletion"]


def test_a_decoded_payload_is_freed_when_its_decision_ends(podium, monkeypatch):
    read, value_with = [], payload.Payload.value_with
    monkeypatch.setattr(payload.Payload, "value_with", lambda self, key: read.append(self) or value_with(self, key))
    podium.start(workflow(simple("a", {"row": "${workflow.input.rows[0]}"})), {"rows": ROWS * 2})
    assert read
    assert not any(isinstance(held, dict) for each in read for held in gc.get_referents(each))


def test_every_result_stores_its_output(podium, few_decodable):
    run = podium.start(workflow(simple("a"), simple("b"), wait("c"), wait("d"), wait("e"), wait("f")))
    output = {"rows": ROWS}
    podium.complete("a", output)
    podium.call("POST", "/tasks/update-v2", result(podium.take("b"), output=output))
    state = {"taskReferenceName": "e", "taskResult": {"status": "COMPLETED", "outputData": output}}
    for path, body in (
        (f"/tasks/{run}/f/COMPLETED", output),
        (f"/tasks/{run}/c/COMPLETED", output),
        (f"/tasks/{run}/COMPLETED/signal", output),
        (f"/workflow/{run}/state", state),
    ):
        for _ in range(2):
            assert podium.http.post(path, json=body, headers={"Idempotency-Key": path}).status_code == 200, path
    assert [task["outputData"] for task in podium.wait_for(run)["tasks"]] == [output] * 6


@pytest.mark.parametrize(
    "path", ["/workflow/x/variables", "/workflow/x/messages", "/workflow/x/rerun", "/metadata/workflow", "/workflow"]
)
def test_other_json_with_too_many_values_is_refused(podium, few_decodable, path):
    response = podium.http.post(path, json={"workflowDef": {"variables": {"rows": ROWS}}})
    assert (response.status_code, "more than 1000 arrays and objects" in response.json()["message"]) == (400, True)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/tasks", {"workerId": 1, "logs": ROWS}),
        ("/workflow", {"workflowDef": {"tasks": [{"forkTasks": [[{}] * 100] * 200}]}}),
        ("/metadata/workflow", {"tasks": [{"decisionCases": {"a": ROWS}}]}),
        ("/workflow/correlated/batch", {"correlationIds": [1] * FEW_VALUES}),
    ],
    ids=["logs", "inline", "registered", "ids"],
)
def test_too_many_items_are_refused_before_they_are_converted(podium, monkeypatch, path, body):
    monkeypatch.setattr(large_bodies, "MAX_TYPED_ITEMS", 1000)
    response = podium.http.post(path, json=body)
    assert (response.status_code, "lists more than 1000 tasks" in response.json()["message"]) == (400, True)


def test_data_in_a_definition_does_not_count_as_items(podium, monkeypatch):
    monkeypatch.setattr(large_bodies, "MAX_TYPED_ITEMS", 1000)
    podium.register(workflow(simple("a", {"rows": ROWS})))
    podium.start("flow")
    assert podium.take("a")["inputData"] == {"rows": ROWS}


@pytest.mark.parametrize("rows", [ROWS, SOME_ROWS], ids=["in slices", "at once"])
def test_a_secret_in_a_large_result_is_redacted_and_a_reference_in_it_stays_data(podium, rows):
    podium.call("PUT", "/secrets/KEY", SECRET)
    run = podium.start(workflow(simple("a", {"key": "${workflow.secrets.KEY}"}), simple("b", {"x": "${a.output.x}"})))
    podium.complete("a", {"rows": rows, "x": [SECRET]})
    assert podium.task(run, "a")["outputData"]["x"] == ["[redacted]"]
    assert podium.take("b")["inputData"]["x"] == [SECRET]

    podium.register(workflow(simple("c", {"x": "${workflow.input.x}"})))
    body = r'{"x": ["\u0024{workflow.secrets.KEY\u007d"], "rows": ' + json.dumps(rows) + "}"
    assert podium.http.post("/workflow/flow", content=body).status_code == 200
    assert podium.take("c")["inputData"]["x"] == ["${workflow.secrets.KEY}"]


def test_a_copy_of_a_masked_value_in_a_large_result_is_masked(podium):
    run = podium.start(workflow(simple("a"), maskedFields=["card"]), {"card": "4111111111111111"})
    podium.complete("a", {"rows": ROWS, "receipt": [{"paidWith": "4111111111111111"}]})
    assert podium.task(run, "a")["outputData"]["receipt"] == [{"paidWith": "***"}]


def test_schemas_see_inside_a_large_payload(podium):
    waiting = wait("w") | {"taskDefinition": {"name": "w", "outputSchema": SCHEMA, "enforceSchema": True}}
    podium.register(workflow(waiting, inputSchema=SCHEMA, enforceSchema=True))
    good, bad = {"rows": ROWS, "list": [1]}, {"rows": ROWS, "list": [1, 2]}
    assert podium.http.post("/workflow/flow", json=bad).status_code == 400
    path = f"/tasks/{podium.start('flow', good)}/w/COMPLETED"
    assert [podium.http.post(path, json=body).status_code for body in (bad, good)] == [400, 200]


def test_the_limits_and_the_check_of_the_encoding_still_apply(podium, monkeypatch):
    monkeypatch.setattr(payload, "MAX_PAYLOAD_BYTES", FEW_VALUES)
    monkeypatch.setattr(slicing, "MAX_KEYS", 1000)
    podium.register(workflow(simple("a")))
    assert "bytes of JSON; the limit" in podium.http.post("/workflow/flow", json={"rows": ROWS}).text
    assert "not UTF-8" in podium.http.post("/workflow/flow", content=b'{"a": [%s"\xff"]}' % (b"1," * 30_000)).text
    for output in ({"rows": ROWS}, dict.fromkeys(map(str, range(30_000)))):
        run = podium.start("flow")
        podium.complete("a", {"nested": output})
        assert podium.records(run) == ["a FAILED_WITH_TERMINAL_ERROR"]
