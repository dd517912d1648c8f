import json

import pytest

from tests.support.definitions import fork, simple, switch, task, wait, workflow

NO_ID = "00000000-0000-7000-8000-000000000000"
FLOW = workflow(simple("a"))


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("POST", "/workflow", '{\n "name": "x",\n}', 400, "trailing comma in object at line 3"),
        ("POST", "/workflow", "", 400, "needs a JSON body"),
        ("POST", "/workflow", "[]", 400, "Expected `object`, got `array`"),
        ("POST", "/workflow", b'{"name": "\xe9"}', 400, "not UTF-8: byte 10"),
        ("POST", "/workflow", "[" * 100_000, 400, "more than 250 levels"),
        ("POST", "/workflow", "[" * 300 + "]" * 300, 400, "more than 250 levels"),
        ("POST", "/workflow", '{"name": "x", "input": {"n": 1e999}}', 400, "out of range"),
        ("POST", "/workflow", {}, 400, "name: is required"),
        ("POST", "/workflow", {"name": "nothing"}, 404, "No such workflow defined. name: nothing"),
        ("POST", "/workflow", {"name": "x\0"}, 400, "name: holds the control character U+0000"),
        ("POST", "/workflow", {"name": "x", "version": 2**40}, 400, "version: Expected `int` <= 2147483647"),
        ("POST", "/workflow", {"workflowDef": FLOW, "priority": 100}, 400, "priority: is 100"),
        (
            "POST",
            "/workflow",
            {"workflowDef": FLOW, "correlationId": "x" * 256},
            400,
            "correlationId: is 256 characters",
        ),
        ("POST", "/workflow", {"workflowDef": FLOW, "taskToDomain": {"a": "\0"}}, 400, "taskToDomain.a: holds"),
        ("POST", "/workflow", {"workflowDef": FLOW, "taskToDomain": {"a" * 256: "b"}}, 400, "a task type is 256"),
        ("POST", "/workflow", {"workflowDef": FLOW, "taskToDomain": {"a": "," * 10_000}}, 400, "lists 10001 domains"),
        ("POST", "/workflow", {"workflowDef": FLOW, "createdBy": "x" * 256}, 400, "createdBy: is 256 characters"),
        ("POST", "/workflow", {"workflowDef": FLOW, "externalInputPayloadStoragePath": "s3"}, 400, "names no upload"),
        ("POST", "/workflow", {"workflowDef": workflow()}, 400, "workflowDef.tasks: needs at least one"),
        ("POST", "/tasks", {"status": "COMPLETED"}, 400, "workflowInstanceId: is required; taskId: is required"),
        (
            "POST",
            "/tasks",
            {"workflowInstanceId": NO_ID, "taskId": NO_ID, "status": "DONE"},
            400,
            "status: Invalid enum",
        ),
        ("POST", "/tasks", {"workflowInstanceId": NO_ID, "taskId": NO_ID, "status": "FAILED"}, 404, "No such workflow"),
        ("POST", "/tasks", {"workflowInstanceId": NO_ID, "taskId": "x", "status": "FAILED"}, 404, "No such task"),
        ("POST", f"/tasks/{NO_ID}/a/DONE", {}, 400, "status: Input should be"),
        ("POST", f"/tasks/{NO_ID}/log", "line", 404, "No such task"),
        ("GET", "/tasks/poll/batch/a?timeout=5001", None, 400, "timeout: is 5001 ms"),
        ("GET", "/tasks/poll/batch/a?count=many", None, 400, "count: is 'many'"),
        ("GET", "/tasks/poll/a%00", None, 400, "taskType: holds the control character"),
        ("GET", "/workflow/%00", None, 404, "No such workflow"),
        ("GET", f"/workflow/{NO_ID}?includeTasks=perhaps", None, 400, "includeTasks: Input should be a valid boolean"),
        ("GET", "/tasks/externalstoragelocation", None, 400, "operation"),
        ("GET", "/metadata/workflow/x%00", None, 404, "No such workflow defined"),
        ("GET", "/metadata/workflow/x?version=99999999999999999999", None, 400, "version: Input should be less"),
        ("GET", "/nowhere", None, 404, "Not Found: GET /api/nowhere"),
        ("POST", "/metadata/taskdefs", [{"name": "a"}] * 10_001, 400, "lists 10001 items"),
        ("PUT", "/metadata/taskdefs", {"name": "new"}, 404, "No such task definition"),
        (
            "POST",
            "/metadata/taskdefs",
            [{"name": "a", "timeoutSeconds": 60}],
            400,
            "[0].responseTimeoutSeconds: is 3600",
        ),
        ("POST", "/metadata/taskdefs", [{"name": "a", "retryLogic": "SOON"}], 400, "[0].retryLogic: Invalid enum"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_clients_mistake_is_a_4xx_that_names_it(shared_podium, method, path, body, status, words):
    content = json.dumps(body) if isinstance(body, dict | list) else body
    answer = shared_podium.http.request(method, path, content=content)
    error = answer.json()
    assert (answer.status_code, error["status"], error["retryable"]) == (status, status, False)
    assert words in error["message"]


@pytest.mark.parametrize(
    ("definition", "path", "words"),
    [
        (workflow(simple("a"), fork([simple("a")])), "tasks[1].forkTasks[0][0].taskReferenceName", "of tasks[0]"),
        (
            workflow(simple("charge"), simple("b", {"x": ["${chrage.output}"]})),
            "tasks[1].inputParameters.x[0]",
            "'charge'",
        ),
        (workflow(switch(1, {"1": [task("EVENT", "e")]})), "tasks[0].decisionCases.1[0].sink", "is required"),
        (workflow(switch(1, {})), "tasks[0].decisionCases", "is required"),
        (
            workflow(switch(1, {"1": []}) | {"evaluatorType": "javascript", "expression": "1 +"}),
            "tasks[0].expression",
            "JavaScript",
        ),
        (workflow(wait("w", duration="1,5h")), "tasks[0].inputParameters.duration", "is not a duration"),
        (workflow(wait("w", until="tomorrow")), "tasks[0].inputParameters.until", "is not a time"),
        (workflow(task("TERMINATE", "t")), "tasks[0].inputParameters.terminationStatus", "must be one of"),
        (workflow(task("HTTP", "h")), "tasks[0].inputParameters", "needs http_request"),
        (workflow(simple("a") | {"startDelay": "soon"}), "tasks[0].startDelay", "Expected `int`"),
        (workflow(simple("a"), schemaVersion=1), "schemaVersion", "only 2"),
    ],
)
def test_a_bad_definition_is_refused_at_its_path(shared_podium, definition, path, words):
    for route in ("/metadata/workflow", "/metadata/workflow/validate"):
        answer = shared_podium.http.post(route, json=definition)
        [error] = answer.json()["validationErrors"]
        assert (answer.status_code, error["path"]) == (400, path)
        assert words in error["message"]


def test_an_operation_in_the_wrong_state_is_a_conflict(podium):
    run_id = podium.start(FLOW)
    assert podium.http.put(f"/workflow/{run_id}/resume").status_code == 409
    podium.complete("a")
    assert podium.http.put(f"/workflow/{run_id}/pause").status_code == 409
    assert podium.http.delete(f"/workflow/{run_id}").status_code == 409


@pytest.mark.parametrize(
    "fields", [{"idempotencyStrategy": "x" * 100_000}, {"taskToDomain": {"x" * 100_000: "\0," * 200}}]
)
def test_an_error_quotes_only_the_start_of_what_was_sent(shared_podium, fields):
    answer = shared_podium.http.post("/workflow", json={"workflowDef": FLOW, **fields})
    assert answer.status_code == 400
    assert max(len(text) for each in answer.json()["validationErrors"] for text in each.values()) <= 2000
