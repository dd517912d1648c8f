"""What operators have stored. A case runs on the released server up to its `yield`, and then on this one."""

import json

from tests.support.definitions import simple, sub, task, workflow
from tests.support.waiting import eventually

_TOKEN = "token-of-the-bank"
_CARD = "4111-1111-1111-1111"


def secrets_and_environment_values(site):
    site.podium.call("PUT", "/secrets/bank_token", _TOKEN)
    site.podium.call("PUT", "/environment/region", "north")
    given = {
        "token": "${workflow.secrets.bank_token}",
        "region": "${workflow.env.region}",
        "data": "${workflow.input.x}",
    }
    reference = "${workflow.secrets.bank_token}"
    first = site.start(
        "secretive", simple("secret_queued", given), simple("secret_later", given), input={"x": reference}
    )
    second = site.start("echoing", simple("secret_held", given))
    held = site.podium.take("secret_held")
    yield
    for task_type in ("secret_queued", "secret_later"):
        polled = site.podium.take(task_type)
        assert polled["inputData"] == {"token": _TOKEN, "region": "north", "data": reference}
        site.podium.complete(polled)
    site.podium.complete(held, {"echo": _TOKEN})
    assert _TOKEN not in json.dumps([site.finish(first), site.finish(second)])


def masked_values(site):
    card = {"card": "${workflow.input.card}"}
    child = sub("kid", workflow(simple("masked_in_child", card), name="masked_child", maskedFields=["card"]), card)
    run_id = site.start("masking", child, simple("masked", card), input={"card": _CARD}, maskedFields=["card"])
    yield
    for task_type in ("masked_in_child", "masked"):
        polled = site.podium.take(task_type)
        assert polled["inputData"] == {"card": _CARD}
        site.podium.complete(polled)
    assert _CARD not in json.dumps(site.finish(run_id))


def a_registered_schema_and_tags(site):
    site.podium.call("POST", "/schema", {"name": "receipt", "version": 1, "data": {"required": ["by"]}})
    checked = simple("checked", enforceSchema=True, outputSchema={"name": "receipt"})
    run_id = site.start("checking", checked)
    site.podium.call("POST", "/metadata/workflow/checking/tags", {"key": "team", "value": "billing"})
    yield
    site.finish(run_id, "checked")


def a_run_whose_data_breaks_a_schema_that_only_warned(site):
    run_id = site.start("unchecked", simple("unchecked"), outputSchema={"data": {"required": ["absent"]}})
    yield
    # A deliberate break, whose upgrade step is in the changelog: schemas are now enforced by default.
    assert "breaks its schema" in site.finish(run_id, "unchecked", status="FAILED")["reasonForIncompletion"]


def schedules(site):
    site.podium.register(workflow(task("NOOP", "a"), name="scheduled"))
    for name in ("every_minute", "on_hold"):
        schedule = {"name": name, "cronExpression": "0 * * * * *", "startWorkflowRequest": {"name": "scheduled"}}
        site.podium.call("POST", "/scheduler/schedules", schedule)
    site.podium.call("PUT", "/scheduler/schedules/on_hold/pause", reason="Not yet.")
    due = site.podium.get("/scheduler/schedules/every_minute")["nextRunTime"]
    yield
    fired = eventually(lambda: site.podium.get("/scheduler/search/executions", sort="scheduledTime:ASC")["results"])
    assert ({each["scheduleName"] for each in fired}, fired[0]["scheduledTime"]) == ({"every_minute"}, due)
    site.finish(fired[0]["workflowId"])
    counted = site.podium.call("POST", "/podium/schedules/every_minute/backfill", {"from": due - 1, "to": due}).json()
    assert (counted["alreadyStarted"], counted["added"]) == (1, 0)


def access_keys(site):
    live, revoked = (site.podium.call("POST", "/podium/keys", {"name": "w", "role": "worker"}).json() for _ in range(2))
    site.podium.call("DELETE", f"/podium/keys/{revoked['keyId']}")
    yield
    signed_in = (
        site.podium.http.post("/token", json={"keyId": key["keyId"], "keySecret": key["keySecret"]})
        for key in (live, revoked)
    )
    assert [answer.status_code for answer in signed_in] == [200, 401]
    limits = {(key["role"], *key.get("namespaces", ())) for key in site.podium.get("/podium/keys")}
    assert limits == {("admin",), ("worker", "default")}


def an_archive(site):
    removed, stored = site.start("archived", task("NOOP", "a"), input={"n": 1}), site.podium.start("archived", {"n": 2})
    site.podium.call("DELETE", f"/workflow/{removed}/remove")
    [old] = site.archive.glob(f"*/{removed}.*.json")
    written = old.read_bytes()
    yield
    site.podium.call("DELETE", f"/workflow/{stored}/remove")
    [new] = old.parent.glob(f"{stored}.*.json")
    assert old.read_bytes() == written
    before, after = json.loads(written), json.loads(new.read_bytes())
    assert before["format"] == after["format"] and before.keys() <= after.keys()
    assert [each["workflow"]["input"] for each in (before, after)] == [{"n": 1}, {"n": 2}]


def a_definition_whose_types_are_in_workflow_task_type(site):
    built = {"name": "built", "taskReferenceName": "built", "workflowTaskType": "NOOP"}
    begun = site.start("built_in_csharp", built)
    yield
    assert site.podium.wait_for(site.podium.start("built_in_csharp"))["tasks"][0]["taskType"] == "NOOP"
    site.finish(begun, "built")
