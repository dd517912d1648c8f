"""`POST /podium/handlers/test` says what a message would do, and changes nothing."""

from sqlalchemy import select

from podium_engine.store import schema
from tests.integration.access.helpers import make_key, signed_in
from tests.integration.messaging.inbound.test_handler_health import deliver
from tests.support.definitions import simple, wait, workflow

PATH = "/podium/handlers/test"


def handler(*actions, **fields):
    listed = [{"action": kind, kind: details} for kind, details in actions]
    return {"name": "h", "event": "conductor:shop:e", "active": True, "actions": listed} | fields


def tried(server, definition, body):
    return server.call("POST", PATH, {"handler": definition, "body": body}).json()


def stored_rows(server):
    tables = (schema.executions, schema.tasks, schema.receipts, schema.message_history, schema.dead_letters)
    return [server.sql(select(*table.c)) for table in tables]


def test_each_action_gets_the_outcome_that_the_real_message_then_has(podium):
    podium.register(workflow(simple("a")))
    run_id = podium.start(workflow(wait("first"), wait("second"), wait("third")))
    other, ended = podium.start(workflow(wait("first"))), podium.start(workflow(wait("first")))
    podium.call("DELETE", f"/workflow/{ended}")
    definition = handler(
        ("start_workflow", {"name": "flow", "input": {"n": "${n}"}, "idempotencyKey": "k-${n}"}),
        ("start_workflow", {"name": "missing"}),
        ("complete_task", {"workflowId": "${run}", "taskRefName": "third"}),
        ("complete_task", {"workflowId": "${run}", "taskRefName": "typo"}),
        ("complete_task", {"taskId": podium.task(run_id, "first")["taskId"]}),
        ("fail_task", {"workflowId": ended, "taskRefName": "first"}),
        ("update_workflow_variables", {"workflowId": other, "variables": {"n": "${n}"}}),
        ("terminate_workflow", {"workflowId": other}),
        ("terminate_workflow", {"workflowId": "${nothing}"}),
    )
    body, before = {"n": 9007199254740993, "run": run_id}, stored_rows(podium)

    result = tried(podium, definition, body)

    assert (result["outcome"], stored_rows(podium)) == ("DEAD_LETTER", before)
    assert '"n":9007199254740993' in result["actions"][0]["resolved"]
    assert (result["actions"][2]["detail"], result["actions"][2]["workflowId"]) == (
        "It came before its task, third.",
        run_id,
    )
    podium.call("POST", "/event", definition)
    deliver(podium, definition, **body)
    real = podium.get("/podium/messages")["results"][::-1]
    assert [each["outcome"] for each in result["actions"]] == [each["outcome"] for each in real]
    unapplied = [[each["detail"] for each in own if each["outcome"] != "APPLIED"] for own in (result["actions"], real)]
    assert unapplied[0] == unapplied[1]
    again = podium.call("POST", PATH, {"name": "h", "body": body}).json()["actions"][0]
    assert (again["outcome"], again["workflowId"]) == ("DUPLICATE", real[0]["workflowId"])


def test_no_action_is_tried_if_the_body_or_the_condition_stops_the_message(shared_podium):
    definition = handler(("start_workflow", {"name": "flow"}), condition="$.order.total > 0")
    results = [tried(shared_podium, definition, body) for body in ({"order": {"total": 0}}, {}, '{"order":')]
    assert [(each["outcome"], each["actions"]) for each in results] == [("SKIPPED", []), *[("DEAD_LETTER", [])] * 2]


def test_a_request_that_cannot_be_tried_is_refused(shared_podium):
    valid = handler(("start_workflow", {"name": "flow"}))
    requests = [
        {"body": {}},
        {"handler": valid},
        {"handler": valid, "name": "h", "body": {}},
        {"handler": valid | {"condition": "$.a >"}, "body": {}},
        {"name": "unknown", "body": {}},
        {"handler": valid, "body": "x" * (1024 * 1024 + 1)},
    ]
    assert [shared_podium.http.post(PATH, json=each).status_code for each in requests] == [*[400] * 4, 404, 413]


def test_secrets_and_masked_values_are_hidden(shared_podium):
    shared_podium.http.put("/secrets/token", content="tok-9f3a7c1e5b").raise_for_status()
    shared_podium.register(workflow(simple("a"), name="paying", maskedFields=["card"]))
    given = {"copy": "${card}", "all": "${$}", "secret": "${workflow.secrets.token}"}
    definition = handler(
        ("start_workflow", {"name": "paying", "input": given, "correlationId": "${note}"}),
        ("terminate_workflow", {"workflowId": "${note} ${card}"}),
    )
    answer = shared_podium.call(
        "POST", PATH, {"handler": definition, "body": {"card": "4111111111111111", "note": "tok-9f3a7c1e5b"}}
    )
    assert [each["outcome"] for each in answer.json()["actions"]] == ["APPLIED", "DEAD_LETTER"]
    assert ("4111111111111111" in answer.text, "tok-9f3a7c1e5b" in answer.text) == (False, False)


def test_an_operator_may_try_only_a_stored_handler(embed, database_url):
    server = embed(database_url, auth_enabled=True)
    admin, operator = (signed_in(server, make_key(server, role)) for role in ("admin", "operator"))
    definition = handler(("start_workflow", {"name": "flow"}))
    admin.call("POST", "/event", definition)
    asked = ({"name": "h"}, {"handler": definition})
    assert [operator.http.post(PATH, json=each | {"body": {}}).status_code for each in asked] == [200, 403]


def test_a_handler_is_validated_without_being_registered(shared_podium):
    def validated(**fields):
        actions = [{"action": "terminate_workflow", "terminate_workflow": {"workflowId": "${id}"}}]
        handler = {"name": "tried", "event": "conductor:shop:e", "active": True, "actions": actions, **fields}
        response = shared_podium.http.post("/podium/handlers/validate", json=handler)
        return response.status_code, [each["steps"] for each in response.json()["findings"]]

    assert validated() == (200, [])
    assert validated(conditon="true") == (200, [["conditon"]])
    assert validated(condition="$.a >") == (400, [["condition"]])
    assert validated(event="nowhere:e") == (400, [["event"]])
    assert shared_podium.get("/event") == []
