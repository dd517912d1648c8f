"""Runs that wait for something other than a worker."""

import shlex

import pytest
from sqlalchemy import select, update

from podium_engine.features.explain.context import MAX_RUNS
from podium_engine.net.brokers import BrokerClient, Failure
from podium_engine.store.schema import executions, outbox, snapshots
from tests.integration.access.helpers import make_key, signed_in
from tests.integration.explain.helpers import follow, outline, reasons, the_reason
from tests.support.bulk import create, ended
from tests.support.definitions import event, fan_out, fork, http, inline, loop, sub, switch, task, wait, workflow
from tests.support.operators import poll
from tests.support.waiting import eventually
from tests.support.web_stub import WebStub


@pytest.mark.parametrize(
    ("step", "ref", "kind", "phrase"),
    [
        (wait("it's a/b ?#"), "it's a/b ?#", "AWAITING_MESSAGE", "waits for a message"),
        (loop(1, task("HUMAN", "approve")), "approve__1", "AWAITING_HUMAN", "a person"),
        (wait("nap", duration="3d"), "nap", "TIMER", "(in 3 days)"),
        (task("PULL_WORKFLOW_MESSAGES", "pull"), "pull", "AWAITING_MESSAGE", "pushed"),
        (event("ask", "conductor", asyncComplete=True), "ask", "AWAITING_MESSAGE", "has published"),
    ],
    ids=["wait", "human", "timer", "pull", "event"],
)
def test_the_call_that_an_explanation_gives_finishes_the_run(server, step, ref, kind, phrase):
    run = server.start(workflow(step))
    eventually(lambda: outline(server, run) == [(ref, kind)])
    reason = the_reason(server, run, ref, kind, phrase)
    assert "sqs" not in reason and "times out" not in reason["message"]
    follow(server, reason)
    server.wait_for(run)


def test_the_sqs_message_that_an_explanation_gives_finishes_the_run(messaging, aws, clock):
    run = messaging.start(workflow(loop(1, wait('pay "é"')), task("HUMAN", "approve")))
    aws.reply(run, "pya")
    eventually(messaging.dead_letters)
    letter, _ = reasons(messaging, run)
    assert letter["kind"] == "DEAD_LETTER" and "no task with the reference 'pya'" in letter["message"]
    assert ("DEAD_LETTERS", 1) in [
        (each["kind"], each["count"]) for each in messaging.get("/podium/overview")["attention"]
    ]

    for ref, field, end in (('pay "é"__1', "queue", "approve IN_PROGRESS"), ("approve", "failedQueue", "FAILED")):
        reason = reasons(messaging, run)[-1]
        *_, sentence, body = reason["message"].splitlines()
        queue = next(word for word in sentence.split() if word == reason["sqs"][field])
        assert (reason["taskReferenceName"], body.strip()) == (ref, reason["sqs"]["body"])
        aws.sqs.send_message(QueueUrl=aws.sqs.get_queue_url(QueueName=queue)["QueueUrl"], MessageBody=body)
        messaging.wait_for(run, end)


def test_http_calls_and_messages_are_explained_while_they_are_out(embed, database_url, clock):
    podium = embed(database_url, http_allow=["127.0.0.1"])
    with WebStub(held=True) as slow, WebStub(status=503, held=True) as down:
        run = podium.start(workflow(http("quote", slow.url, {"asyncComplete": True})))
        eventually(lambda: slow.requests)
        the_reason(podium, run, "quote", "HTTP_CALL", "is under way")
        slow.may_answer.set()
        podium.wait_for(run, "quote IN_PROGRESS")
        the_reason(podium, run, "quote", "AWAITING_MESSAGE", "has made its call")

        run = podium.start(workflow(poll("check", slow.url, "$.output.response.body.done", pollingInterval=600)))
        eventually(lambda: outline(podium, run) == [("check", "POLLING")])
        the_reason(podium, run, "check", "POLLING", "has made 1 call.", "did not meet", "(in 10 minutes)")
        slow.status = 503
        clock.advance(600)
        eventually(lambda: "2 calls. The last one failed: The response was 503" in reasons(podium, run)[0]["message"])

        podium.call("PUT", "/podium/webhooks/crm", {"url": down.url, "secret": "whsec_" + "a" * 32})
        run = podium.start(workflow(event("tell", "webhook:crm")))
        the_reason(podium, run, "tell", "SENDING", "'webhook:crm'")
        down.may_answer.set()
        eventually(lambda: clock.advance(0.5) or len(down.requests) > 1)
        the_reason(
            podium,
            run,
            "tell",
            "UNDELIVERED",
            "'webhook:crm'",
            "It returned 503.",
            "tries again by itself",
            "the task fails at 2030-03-18",
        )
        [concern] = podium.get("/podium/overview")["attention"]
        assert (concern["kind"], concern["sink"], concern["count"]) == ("UNDELIVERED", "webhook:crm", 1)
        assert concern["workflowId"] == run


class Refusing:
    """A destination whose error quotes the message."""

    async def max_bytes(self, destination):
        return 100_000

    async def send(self, destination, messages):
        return [Failure(f"Refused\0 {message.body}") for message in messages]


def test_a_destinations_error_is_told_without_secrets_or_masked_values(embed, database_url, clock):
    podium = embed(database_url, {"CONDUCTOR_SECRET_key": "hunter2-hunter2"}, workflow_status_sink="sqs:news")
    podium.engine.messaging.brokers.enabled["sqs"] = BrokerClient(Refusing())
    given = {"card": "${workflow.input.card}", "key": "${workflow.secrets.key}"}
    both = fork([event("first", "sqs:out.fifo", given)], [event("behind", "sqs:out.fifo")])
    run = podium.start(workflow(both, maskedFields=["card"], workflowStatusListenerEnabled=True), {"card": "4111-1111"})

    def concerns():
        return {each["sink"]: each["message"] for each in podium.get("/podium/overview")["attention"]}

    def has_failed_twice():
        clock.advance(40)
        return not podium.sql(select(outbox.c.id).where(outbox.c.attempts == 1)) and len(concerns()) == 2

    eventually(has_failed_twice)
    first, behind = eventually(lambda: outline(podium, run)[0] == ("first", "UNDELIVERED") and reasons(podium, run))
    assert '"card":"***","key":"[redacted]"' in first["message"] and behind["kind"] == "SENDING"
    assert "Refused" in concerns()["sqs:news"] and "Refused" not in concerns()["sqs:out.fifo"]


@pytest.mark.parametrize(
    ("headers", "address"),
    [
        ({"X-Forwarded-Proto": "HTTPS, http", "Host": "localhost"}, "https://localhost/api/"),
        ({"X-Forwarded-Host": "shop.test:81", "X-Forwarded-Prefix": "/it's/"}, "http://shop.test:81/it's/api/"),
        ({"X-Forwarded-Proto": "-o file", "Host": "localhost"}, "http://localhost/api/"),
    ],
)
def test_the_call_has_the_address_at_which_a_proxy_was_asked(server, headers, address):
    run = server.start(workflow(wait("w")))
    [reason] = server.http.get(f"/podium/workflows/{run}/explain", headers=headers).json()["reasons"]
    assert shlex.split(reason["http"]["curl"])[3] == f"{address}tasks/{run}/w/COMPLETED"


def test_a_join_that_can_never_end_is_told_from_one_that_waits(server):
    choice = switch("${workflow.input.size}", {"big": [wait("weigh"), wait("crate")], "small": [task("NOOP", "bag")]})
    flow = workflow(fork([choice], [wait("label")], join_on=["crate", "label"]))

    assert sorted(outline(server, server.start(flow, {"size": "big"}))) == [
        ("label", "AWAITING_MESSAGE"),
        ("weigh", "AWAITING_MESSAGE"),
    ]
    run = server.start(flow, {"size": "small"})
    [label] = reasons(server, run)
    follow(server, label)
    server.wait_for(run)

    run = server.start(workflow(fork([task("NOOP", "a")], join_on=["after"]), task("NOOP", "after")))
    follow(server, the_reason(server, run, "join", "STUCK_JOIN", "'after', which no open task leads to"))
    server.wait_for(run)


def test_a_blocked_child_is_followed_down_within_bounds(server):
    def nested(depth):
        names = [f"level_{depth}_{number}" for number in range(depth + 1)]
        callers = (workflow(sub(f"to_{number}", names[number + 1]), name=names[number]) for number in range(depth))
        server.register(workflow(wait("bottom"), name=names[-1]), *callers)
        return server.start(names[0])

    run = nested(2)
    eventually(lambda: outline(server, run) == [("bottom", "AWAITING_MESSAGE")])
    [reason] = reasons(server, run)
    assert [each["taskReferenceName"] for each in reason["via"]] == ["to_0", "to_1"]
    assert reason["via"][0]["workflowId"] == run
    assert reason["message"].startswith(f"In the sub-workflow 'level_2_2' ({reason['workflowId']}): ")
    follow(server, reason)
    server.wait_for(run)

    run = nested(MAX_RUNS + 1)
    eventually(lambda: outline(server, run) == [(f"to_{MAX_RUNS - 1}", "SUB_WORKFLOWS")])

    run = server.start(workflow(fan_out([{}] * 20, forkTaskWorkflow="level_2_2")))
    expected = [("AWAITING_MESSAGE", 1)] * 3 + [("SUB_WORKFLOWS", 17)]
    eventually(lambda: [(each["kind"], each["count"]) for each in reasons(server, run)] == expected)


def test_a_pause_and_a_termination_say_whose_they_were(embed, database_url, clock):
    podium = embed(database_url, auth_enabled=True)
    admin, ana, ben = (signed_in(podium, make_key(podium, "admin", name)) for name in ("root", "ana", "ben"))
    run = admin.start(workflow(wait("w")))
    admin.call("PUT", f"/workflow/{run}/pause")
    admin.call("PUT", f"/workflow/{run}/resume")
    ana.call("PUT", "/workflow/bulk/pause", [run])
    clock.advance(600)
    ben.call("PUT", f"/workflow/{run}/pause")

    follow(ben, the_reason(ben, run, None, "PAUSED", "by the key 'ana'", "(10 minutes ago)", "X-Authorization: $TOKEN"))
    ended(admin, create(admin, "pause", "status=RUNNING"))
    the_reason(ben, run, None, "PAUSED", "by the key 'root'")
    ben.call("DELETE", f"/workflow/{run}", reason="wrong order")
    follow(ana, the_reason(ana, run, None, "TERMINATED", "by the key 'ben'", "wrong order"))
    assert outline(ana, run) == [("w", "AWAITING_MESSAGE")]
    for client in (admin, ana, ben):
        client.close()


def test_a_run_that_a_fault_set_aside_is_explained_though_it_cannot_be_loaded(server):
    run = server.start(workflow(fork([wait("w", duration="1s")], [task("HUMAN", "approve")]), name="faulty"))
    own = update(executions).where(executions.c.id == run)
    server.sql(own.values(progress="spoilt"))
    server.clock.advance(1)
    the_reason(server, run, None, "FAULT", "after a fault of its own", "DecodeError", "/resume")

    server.sql(snapshots.insert().values(hash="unreadable", body="spoilt"))
    server.sql(own.values(snapshot_hash="unreadable"))
    the_reason(server, run, None, "FAULT", "cannot read its definition")
    [listed] = server.get("/podium/human-tasks", workflowType="faulty")["results"]
    assert "inputData" not in listed


def test_a_server_that_does_not_decide_says_when_no_other_does(embed, postgres_url, clock):
    api = embed(postgres_url, role="api")
    napping, asking = api.start(workflow(wait("nap", duration="10s"))), api.start(workflow(wait("w")))

    def concerns():
        return [each["kind"] for each in api.get("/podium/overview")["attention"]]

    assert (outline(api, napping), concerns()) == ([(None, "NO_DECIDER"), ("nap", "TIMER")], ["NO_DECIDER"])
    assert outline(api, asking) == [("w", "AWAITING_MESSAGE")]
    decider = embed(postgres_url, role="decider")
    eventually(lambda: outline(api, napping) == [("nap", "TIMER")])

    decider.stop()
    clock.advance(45)
    assert (outline(api, napping), concerns()) == ([(None, "OVERDUE"), ("nap", "TIMER")], ["OVERDUE"])
    clock.advance(600)
    assert "last seen about 11 minutes ago" in reasons(api, napping)[0]["message"]


def test_a_script_is_explained_while_it_runs(server, monkeypatch):
    runner = server.engine.runners["scripts"]
    monkeypatch.setattr(runner, "run", lambda *_: None)
    scripted = loop(1, task("NOOP", "lap")) | {"loopCondition": "Math.random() > 1"}
    for step, ref in ((inline("sum", "1 + 1"), "sum"), (scripted, "loop")):
        the_reason(server, server.start(workflow(step)), ref, "SCRIPT", "is under way")
