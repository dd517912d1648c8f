"""A task's `cacheConfig`."""

import shutil

import pytest
from sqlalchemy import select

from podium_engine.features.output_cache.service import delete_expired
from podium_engine.store.schema.cached_outputs import cached_outputs
from tests.support.definitions import for_each, http, simple, sub, task, workflow
from tests.support.model_stand_ins import StandIn


def cached(name, key="${a}", ref=None, **inputs):
    inputs = {"a": "${workflow.input.a}", "b": "${workflow.input.b}"} | inputs
    return simple(ref or name, inputs, name=name, fields={"cacheConfig": {"key": key, "ttlInSecond": 60}}, retryCount=0)


def filled(server, step, input, output=None, **fields):
    run_id = server.start(workflow(step, **fields), input)
    server.complete(server.take(step["name"]), output or {"n": 1})
    server.wait_for(run_id)
    return run_id


def is_hit(server, step, input, **fields):
    run_id = server.start(workflow(step), input, **fields)
    if not (hit := server.run(run_id)["tasks"][0].get("cached", False)):
        server.call("DELETE", f"/workflow/{run_id}")
    return hit


def test_a_success_answers_later_tasks_until_it_expires(podium, clock):
    step = cached("price")
    podium.start(workflow(step), {"a": 1})
    podium.fail(podium.take("price"))
    source = filled(podium, step, {"a": 1, "b": 1})
    clock.advance(59)

    [hit] = podium.wait_for(podium.start(workflow(step), {"a": 1, "b": 2}))["tasks"]

    assert (hit["cached"], hit["outputData"], podium.poll("price")) == (True, {"n": 1}, None)
    assert source in podium.get(f"/tasks/{hit['taskId']}/log")[0]["log"]
    assert "'cause': 'cache'" in str(podium.get(f"/podium/workflows/{hit['workflowInstanceId']}/history"))
    assert not is_hit(podium, step, {"a": 2})
    assert not is_hit(podium, cached("other"), {"a": 1})
    assert not is_hit(podium, step, {"a": 1}, taskToDomain={"price": "staging"})
    clock.advance(1)
    assert not is_hit(podium, step, {"a": 1})
    podium.on_loop(delete_expired(podium.engine.database))
    assert podium.sql(select(cached_outputs.c.key)) == []


@pytest.mark.parametrize(
    ("name", "key", "first", "other"),
    [
        ("null", "${a}", {"b": 1}, {"b": 2}),
        ("misspelt", "x-${c}", {"a": 1}, {"a": 2}),
        ("blank", "", {"a": 1}, {"a": 2}),
        ("joined", "${a}-${b}", {"a": "x-y", "b": "z"}, {"a": "x", "b": "y-z"}),
        ("tenant", "${workflow.input.t}${a}", {"a": 1, "t": 1}, {"a": 1, "t": 2}),
    ],
)
def test_different_inputs_do_not_share_an_entry_by_accident(shared_podium, name, key, first, other):
    filled(shared_podium, cached(name, key), first)

    assert [is_hit(shared_podium, cached(name, key), each) for each in (first, other)] == [True, False]


def test_outputs_with_secrets_files_or_much_text_are_not_cached(shared_podium):
    shared_podium.call("PUT", "/secrets/pin", "s3cret-value").raise_for_status()
    step = cached("private", pin="${workflow.secrets.pin}")
    for number, value in enumerate(["s3cret-value", "conductor://file/1", "x" * 300_000, "plain"]):
        filled(shared_podium, step, {"a": number}, {"value": value})
        assert is_hit(shared_podium, step, {"a": number}) == (value == "plain")
    assert not is_hit(shared_podium, cached("private", pin="guess"), {"a": 3})


def test_a_hit_masks_what_its_source_masked(shared_podium):
    step = cached("card")
    filled(shared_podium, step, {"a": 1}, {"number": "4111-1111"}, maskedFields=["number"])

    run = shared_podium.wait_for(shared_podium.start(workflow(step), {"a": 1}))

    assert run["tasks"][0]["cached"]
    assert "4111-1111" not in str(run)


def test_a_rerun_or_restart_does_the_work_again_also_in_a_new_child(shared_podium):
    server, step = shared_podium, cached("again", a=1)
    filled(server, step, {})
    hit = server.wait_for(server.start(workflow(step)))
    parent = server.wait_for(server.start(workflow(sub("child", workflow(step, name="child")))))

    rerun = {"reRunFromTaskId": hit["tasks"][0]["taskId"]}
    server.call("POST", f"/workflow/{hit['workflowId']}/rerun", rerun).raise_for_status()
    server.complete(server.take("again"), {"n": 2})
    assert "cached" not in server.wait_for(hit["workflowId"])["tasks"][0]
    server.call("POST", f"/workflow/{parent['workflowId']}/restart").raise_for_status()
    server.complete(server.take("again"), {"n": 3})

    assert server.wait_for(server.start(workflow(step)))["output"] == {"n": 3}


def test_a_run_from_before_the_cache_and_its_children_do_not_use_it(shared_podium, monkeypatch):
    server, step = shared_podium, cached("older", a=1)
    filled(server, step, {})
    with monkeypatch.context() as older_release:
        older_release.setattr("podium_engine.definitions.catalog.may_lead_to_caching", lambda _: False)
        run_id = server.start(workflow(simple("gate"), step, sub("child", workflow(step, name="child"))))

    for name in ("gate", "older", "older"):
        server.complete(server.take(name), {"n": 2})

    assert server.wait_for(run_id)["output"]["n"] == 2


def test_a_task_from_data_cannot_fill_the_entry_of_another_input(shared_podium):
    server, step = shared_podium, cached("forked", a=1, b=1)
    inputs = {"tasks": [step], "inputs": {"forked": {"a": 1, "b": 1}}}
    fields = {"dynamicForkTasksParam": "tasks", "dynamicForkTasksInputParamName": "inputs"}
    given = {"tasks": "${workflow.input.tasks}", "inputs": "${workflow.input.inputs}"}
    forking = workflow(task("FORK_JOIN_DYNAMIC", "fork", given, **fields), task("JOIN", "join"))
    server.start(forking, inputs)
    server.complete(server.take("forked"), {"n": 1})

    assert server.task(server.wait_for(server.start(forking, inputs))["workflowId"], "forked")["cached"]
    assert not is_hit(server, step, {})


def test_an_http_call_is_cached(embed, sqlite_template, tmp_path):
    server = embed(f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}", http_allow=["127.0.0.1"])
    with StandIn() as peer:
        fields = {"cacheConfig": {"key": "${uri}-${method}", "ttlInSecond": 60}}
        call = http("call", f"{peer.url}/v1/chat/completions", fields, method="POST", body={"model": "m"})
        first, second = (server.wait_for(server.start(workflow(call)))["output"] for _ in range(2))

    assert (len(peer.requests), second) == (1, first)


def test_items_are_answered_from_the_cache(shared_podium):
    step = cached("item", a="${each.output.loopItem}")
    run_id = shared_podium.start(workflow(for_each([1, 1, 1], step, maxConcurrency=1)))
    shared_podium.complete(shared_podium.take("item"), {"n": 1})

    assert shared_podium.wait_for(run_id)["output"]["results"] == [{"n": 1}] * 3


@pytest.mark.parametrize(
    "step",
    [
        task("NOOP", "t", cacheConfig={"key": "${a}", "ttlInSecond": 1}),
        simple("t", {"a": 1}, fields={"cacheConfig": {"key": "${a}"}}),
        cached("t", "${c}"),
        cached("t", "constant"),
    ],
)
def test_lint_reports_a_config_that_does_not_do_what_it_says(shared_podium, step):
    findings = shared_podium.call("POST", "/metadata/workflow/validate", workflow(step)).json()["findings"]

    assert [each["code"] for each in findings].count("cache-config") == 1
