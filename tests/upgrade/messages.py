"""Messages on their way in and out. A case runs on the released server up to its `yield`, and then on this one."""

import json
from datetime import UTC, datetime

from standardwebhooks import Webhook

from tests.support.definitions import event, simple, task, wait, workflow
from tests.support.waiting import eventually
from tests.upgrade.site import SIGNING_SECRET, calls


def _is_signed(request):
    at = datetime.fromtimestamp(int(request.headers["webhook-timestamp"]), UTC)
    signature = Webhook(SIGNING_SECRET).sign(request.headers["webhook-id"], at, request.body.decode())
    return signature == request.headers["webhook-signature"]


def a_reply_that_came_before_its_task(site):
    run_id = site.start("early", simple("before_reply"), wait("payment"))
    site.aws.reply(run_id, "payment", amount=5)
    assert site.podium.outcomes(workflowId=run_id) == ["KEPT"]
    yield
    assert site.finish(run_id, "before_reply")["output"]["amount"] == 5


def a_reply_that_is_sent_again(site):
    run_id = site.start("twice", wait("first"), wait("second"))
    site.aws.reply(run_id, target={"idempotencyKey": "pay-1"})
    assert site.podium.outcomes(workflowId=run_id) == ["APPLIED"]
    yield
    site.aws.reply(run_id, target={"idempotencyKey": "pay-1"})
    assert site.podium.outcomes(2, workflowId=run_id) == ["APPLIED", "DUPLICATE"]
    site.aws.reply(run_id, "second")
    site.finish(run_id)


def a_handlers_answer_that_came_before_its_task(site):
    site.podium.call("PUT", "/podium/webhooks/bank", {"secret": SIGNING_SECRET})
    site.handle("on_bank", "webhook:bank", "complete_task", workflowId="${run}", taskRefName="w", output={"n": "${n}"})
    run_id = site.start("banking", simple("before_bank"), wait("w"))
    body = json.dumps({"run": run_id, "n": 7})
    site.call_webhook("bank", "call-1", body)
    assert site.podium.outcomes(workflowId=run_id) == ["KEPT"]
    yield
    assert site.call_webhook("bank", "call-1", body).json()["duplicate"]
    assert site.finish(run_id, "before_bank")["output"]["n"] == 7


def an_unsent_message_to_a_webhook(site):
    site.podium.call("PUT", "/secrets/shop_token", "token-of-the-shop")
    site.podium.call("PUT", "/podium/webhooks/shop", {"url": f"{site.failing.url}/shop", "secret": SIGNING_SECRET})
    run_id = site.start("shopping", event("tell", "webhook:shop", {"token": "${workflow.secrets.shop_token}"}))
    site.wait_for_a_failed_try("webhook:shop")
    yield
    site.finish(run_id)
    first, second = calls(site.failing, "/shop", 2)
    assert (second.headers["webhook-id"], second.body) == (first.headers["webhook-id"], first.body)
    assert _is_signed(second) and b"token-of-the-shop" in second.body


def an_unsent_message_to_sqs_whose_task_waits_for_a_reply(site):
    run_id = site.start("ordering", event("tell", site.aws.sink("orders"), {"order": 7}, asyncComplete=True))
    site.wait_for_a_failed_try(site.aws.sink("orders"))
    site.aws.url("orders")
    yield
    assert json.loads(site.aws.receive("orders")["Body"])["order"] == 7
    site.aws.reply(run_id, "tell")
    site.finish(run_id)


def unsent_status_notifications(site):
    site.podium.call("PUT", "/podium/webhooks/news", {"url": f"{site.failing.url}/news", "secret": SIGNING_SECRET})
    listener = {"workflowStatusListenerEnabled": True, "workflowStatusListenerSink": "webhook:news"}
    site.start("announcing", task("NOOP", "a"), **listener)
    site.wait_for_a_failed_try("webhook:news")
    yield
    changes = [json.loads(each.body)["change"] for each in calls(site.failing, "/news", 3)]
    assert changes == ["STARTED", "STARTED", "COMPLETED"]


def messages_that_wait_for_a_handler(site):
    site.podium.register(workflow(simple("heard", {"n": "${workflow.input.n}"}), name="hearing"))
    site.finish(site.start("telling", event("tell", "conductor", {"n": 1})))
    site.podium.call("PUT", "/podium/webhooks/early", {"secret": SIGNING_SECRET})
    site.call_webhook("early", "call-2", '{"n": 2}')
    yield
    for number, source in enumerate(("conductor:telling:tell", "webhook:early"), 1):
        site.handle(f"hear_{number}", source, "start_workflow", name="hearing", input={"n": "${n}"})
        assert site.podium.take("heard")["inputData"] == {"n": number}


def a_handler_of_a_queue_and_its_dead_letter(site):
    site.aws.url("incoming")
    site.handle("on_incoming", site.aws.sink("incoming"), "start_workflow", name="missing", input={"n": "${n}"})
    site.aws.send("incoming", '{"n": 1}')
    [letter] = eventually(lambda: [each for each in site.podium.dead_letters() if "missing" in each["reason"]])
    yield
    site.podium.register(workflow(simple("found", {"n": "${workflow.input.n}"}), name="missing"))
    site.podium.call("POST", f"/podium/dead-letters/{letter['id']}/replay")
    assert site.podium.take("found")["inputData"] == {"n": 1}
    site.aws.send("incoming", '{"n": 2}')
    assert site.podium.take("found")["inputData"] == {"n": 2}


def a_reply_that_is_a_dead_letter(site):
    run_id = site.start("too_late", wait("w"))
    site.podium.call("DELETE", f"/workflow/{run_id}")
    site.aws.reply(run_id, "w", amount=9)
    [letter] = eventually(lambda: site.podium.get("/podium/dead-letters", workflowId=run_id)["results"])
    yield
    site.podium.call("POST", f"/workflow/{run_id}/restart")
    site.podium.call("POST", f"/podium/dead-letters/{letter['id']}/replay")
    assert site.finish(run_id)["output"]["amount"] == 9


def webhooks_that_were_stored_with_no_key(site):
    site.podium.call("PUT", "/podium/webhooks/clear_in", {"secret": SIGNING_SECRET})
    site.podium.call(
        "PUT", "/podium/webhooks/clear_out", {"url": f"{site.failing.url}/clear", "secret": SIGNING_SECRET}
    )
    yield
    assert not site.call_webhook("clear_in", "call-3", "{}").json().get("duplicate")
    site.finish(site.start("clear", event("tell", "webhook:clear_out")))
    assert _is_signed(*calls(site.failing, "/clear", 1))
