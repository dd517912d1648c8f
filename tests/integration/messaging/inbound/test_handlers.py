import json

import pytest
from conductor.client.configuration.configuration import Configuration
from conductor.client.http.api.event_resource_api import EventResourceApi
from conductor.client.http.api_client import ApiClient
from sqlalchemy import select

from podium_engine.model.errors import Unavailable
from podium_engine.runtime.commit import run_store
from podium_engine.store import schema
from tests.support.definitions import event, simple, wait, workflow
from tests.support.waiting import eventually


def action(kind, **details):
    return {"action": kind, kind: details}


def handler(source, *actions, name="on_message", **fields):
    return {"name": name, "event": source, "actions": list(actions), "active": True, **fields}


START = action("start_workflow", name="flow", input={"id": "${order.id}"}, correlationId="order-${order.id}")


@pytest.fixture
def listen(messaging, aws):
    """Registers a handler on the queue `orders`, and gives the function that sends a message there."""
    messaging.register(workflow(simple("a", {"given": "${workflow.input}"})))

    def register(*actions, **fields):
        messaging.call("POST", "/event", handler(aws.sink("orders"), *actions, **fields))
        return lambda body: aws.send("orders", json.dumps(body))

    return register


def test_handlers_are_added_read_by_event_replaced_and_deleted(podium):
    first, second = handler("sqs:a", START, name="first"), {"name": "second", "event": "sqs:a", "actions": [START]}
    podium.call("POST", "/event", [first, second])

    def names(path, **params):
        return [each["name"] for each in podium.get(path, **params)]

    assert (names("/event"), names("/event/sqs:a")) == (["first", "second"], ["first"])
    assert names("/event/sqs:a", activeOnly=False) == ["first", "second"]
    assert podium.http.post("/event", json=first).status_code == 409
    assert podium.http.put("/event", json=first | {"name": "third"}).status_code == 404
    podium.call("PUT", "/event", first | {"condition": "$.x > 1"})
    assert podium.get("/event/handler/first")["condition"] == "$.x > 1"
    [seen] = EventResourceApi(
        ApiClient(Configuration(server_api_url=f"{podium.url}/api"))
    ).get_event_handlers_for_event("sqs:a")
    assert seen.actions[0].start_workflow.name == "flow"
    assert [podium.http.delete("/event/first").status_code for _ in range(2)] == [200, 404]


@pytest.mark.parametrize(
    ("given", "path"),
    [
        (handler("sqs:a"), "actions"),
        (handler("pigeon:a", START), "event"),
        (handler("sqs:a", {"action": "complete_task"}), "actions[0].complete_task"),
        (handler("sqs:a", {"action": "start_agent"}), "actions[0].action"),
        (handler("sqs:a", action("start_workflow")), "actions[0].start_workflow.name"),
        (handler("sqs:a", START, condition="$.x >"), "condition"),
    ],
)
def test_a_handler_that_could_never_work_is_refused(shared_podium, given, path):
    assert [error["path"] for error in shared_podium.http.post("/event", json=given).json()["validationErrors"]] == [
        path
    ]


def test_a_message_starts_a_workflow_with_values_from_its_payload(messaging, aws, listen):
    message_id = listen(START)({"order": {"id": 7}, "taskToDomain": {"a": "eu"}})
    attempt = messaging.take("a", domain="eu")
    marks = {"conductor.event.messageId": message_id, "conductor.event.name": aws.sink("orders")}
    assert (attempt["inputData"]["given"], attempt["correlationId"]) == ({"id": 7} | marks, "order-7")
    assert messaging.run(attempt["workflowInstanceId"])["event"] == aws.sink("orders")
    [entry] = messaging.get("/podium/messages", handler="on_message")["results"]
    assert (entry["action"], entry["workflowId"]) == ("start_workflow", attempt["workflowInstanceId"])


@pytest.mark.parametrize(
    ("evaluator", "condition"),
    [
        (None, "$.order.id == 7"),
        ("unknown", "$.order.id % 2"),
        ("javascript", "$.order == '{id=7}'"),
        ("value-param", "wanted"),
        ("python", "return order['id'] == 7"),
    ],
)
def test_a_condition_sees_the_expanded_payload_and_a_miss_is_recorded(messaging, listen, evaluator, condition):
    send = listen(START | {"expandInlineJSON": True}, condition=condition, evaluatorType=evaluator)
    hit, miss = send({"order": '{"id": 7}', "wanted": True}), send({"order": '{"id": 8}', "wanted": "true"})
    assert [messaging.outcomes(messageId=each) for each in (hit, miss)] == [["APPLIED"], ["SKIPPED"]]
    assert messaging.take("a")["inputData"]["given"]["id"] == 7


def test_a_body_that_is_not_json_reaches_the_condition_as_text(messaging, aws, listen):
    listen(START, condition="$ === 'ping'")
    assert [messaging.outcomes(messageId=aws.send("orders", body)) for body in ("ping", "pong")] == [
        ["APPLIED"],
        ["SKIPPED"],
    ]


def test_a_condition_that_throws_makes_a_dead_letter_and_spares_other_handlers(messaging, aws, listen):
    listen(START, name="broken", condition="$.nothing.here")
    listen(START)({"order": {"id": 1}})
    assert sorted(messaging.outcomes(2)) == ["APPLIED", "DEAD_LETTER"]
    assert "The condition of the handler broken failed" in messaging.dead_letters()[0]["reason"]
    aws.wait_until_empty("orders")


def test_task_actions_replace_the_output_and_keep_an_early_message(messaging, listen):
    run_id = messaging.start(workflow(wait("first"), wait("second")))
    messaging.call("POST", f"/tasks/{run_id}/first/IN_PROGRESS", {"old": 1})
    listen(
        action("fail_task", workflowId="${run}", taskRefName="second", reasonForIncompletion="${why}"),
        condition="!!$.why",
    )
    send = listen(action("complete_task", taskId="${task}", output={"n": "${n}"}), name="by_id", condition="!!$.task")

    send({"run": run_id, "why": "declined"})
    assert messaging.outcomes(workflowId=run_id) == ["KEPT"]
    send({"task": messaging.task(run_id, "first")["taskId"], "n": 5})

    first, second = messaging.wait_for(run_id, "FAILED")["tasks"]
    assert (first["outputData"]["n"], "old" in first["outputData"]) == (5, False)
    assert (second["status"], second["reasonForIncompletion"]) == ("FAILED", "declined")


@pytest.mark.usefixtures("first_delete_fails")
def test_variables_are_updated_once_however_often_the_message_comes(messaging, listen):
    run_id = messaging.start(workflow(wait("w"), variables={"seen": [1], "last": 1}))
    values = {"seen": "${n}", "last": "${n}"}
    listen(action("update_workflow_variables", workflowId="${run}", variables=values, appendArray=True))(
        {"run": run_id, "n": 2}
    )
    assert messaging.outcomes(2) == ["APPLIED", "DUPLICATE"]
    assert messaging.run(run_id)["variables"] == {"seen": [1, 2], "last": 2}


def test_a_message_terminates_a_run_or_says_why_it_could_not(messaging, listen):
    running, finished = messaging.start(workflow(wait("w"))), messaging.start(workflow(wait("w", duration="0s")))
    send = listen(action("terminate_workflow", workflowId="${run}", terminationReason="by ${who}"))
    for run_id in (running, finished):
        send({"run": run_id, "who": "ada"})
    messaging.outcomes(2)
    [letter] = messaging.dead_letters()
    assert (messaging.status(running), messaging.run(running)["reasonForIncompletion"]) == ("TERMINATED", "by ada")
    assert (letter["workflowId"], "Cannot terminate a COMPLETED" in letter["reason"]) == (finished, True)


def test_a_resend_with_the_same_key_starts_no_second_run(messaging, listen):
    send = listen(action("start_workflow", name="flow", idempotencyKey="${order.id}"))
    for order_id in (1, 1, 2, 1):
        send({"order": {"id": order_id}})
    assert sorted(messaging.outcomes(4)) == ["APPLIED", "APPLIED", "DUPLICATE", "DUPLICATE"]
    assert len(messaging.poll_many("a", 9)) == 2


def test_an_action_that_fails_for_good_is_shown_and_replayed_alone(messaging, listen):
    listen(START, action("start_workflow", name="later"))({"order": {"id": 1}})
    messaging.outcomes(2)
    [letter] = messaging.dead_letters()
    assert (letter["handler"], "No such workflow defined. name: later" in letter["reason"]) == ("on_message", True)

    messaging.register(workflow(simple("b"), name="later"))
    messaging.call("POST", f"/podium/dead-letters/{letter['id']}/replay")

    assert [len(messaging.poll_many(name, 9)) for name in "ab"] == [1, 1]


def test_an_action_and_its_receipt_commit_together_and_a_passing_fault_repeats_no_other(
    messaging, aws, listen, monkeypatch
):
    messaging.register(workflow(simple("b"), name="second"))
    save, failures = run_store.save, []

    async def die_after_writing_the_second(connection, changes, *hint):
        await save(connection, changes, *hint)
        if any(execution.name == "second" for execution in changes.executions):
            failures.append(changes)
            raise Unavailable("the connection was lost")

    with monkeypatch.context() as patch:
        patch.setattr(run_store, "save", die_after_writing_the_second)
        listen(START, action("start_workflow", name="second"))({"order": {"id": 1}})
        eventually(lambda: len(failures) >= 2)
        assert (len(messaging.sql(select(schema.receipts.c.key))), aws.depth("orders")) == (1, 1)

    aws.wait_until_empty("orders")
    assert [len(messaging.poll_many(name, 9)) for name in "ab"] == [1, 1]


def test_messages_stay_in_the_queue_while_their_only_handler_is_inactive(messaging, aws, listen, aws_calls):
    send = listen(START)
    eventually(lambda: any(call["QueueUrl"].endswith("orders") for call in aws_calls.to("receive_message")))
    messaging.call("PUT", "/event", handler(aws.sink("orders"), START, active=False))
    for number in range(5):
        send({"order": {"id": number}})
    # The poll that was under way gives back what it got.
    eventually(lambda: aws_calls.to("change_message_visibility_batch"))
    assert (aws.depth("orders"), messaging.poll("a")) == (5, None)

    messaging.call("PUT", "/event", handler(aws.sink("orders"), START))
    assert messaging.outcomes(5) == ["APPLIED"] * 5
    aws.wait_until_empty("orders")


def test_a_fifo_queue_is_handled_in_its_order(messaging, aws):
    run_id = messaging.start(workflow(wait("w"), variables={"seen": []}))
    url = aws.url("steps.fifo", FifoQueue="true", ContentBasedDeduplication="true")
    for number in range(12):
        aws.sqs.send_message(QueueUrl=url, MessageBody=json.dumps({"n": number}), MessageGroupId="one")
    append = action("update_workflow_variables", workflowId=run_id, variables={"seen": "${n}"}, appendArray=True)
    messaging.call("POST", "/event", handler(aws.sink("steps.fifo"), append, condition="$.n >= 0"))
    messaging.outcomes(12)
    assert messaging.run(run_id)["variables"] == {"seen": list(range(12))}


def test_an_internal_event_waits_for_its_handler_and_needs_no_broker(podium):
    podium.register(workflow(simple("a", {"id": "${workflow.input.id}"})))
    sender = podium.start(workflow(event("tell", "conductor:placed", {"order": {"id": 7}}), name="shop"))
    assert podium.status(sender) == "COMPLETED"
    podium.run_due_work()

    podium.call("POST", "/event", handler("conductor:shop:placed", START))

    assert podium.take("a")["inputData"] == {"id": 7}
    eventually(lambda: podium.sql(select(schema.outbox.c.sink)) == [])
