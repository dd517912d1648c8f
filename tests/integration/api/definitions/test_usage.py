"""The usage routes: which definitions and open runs use an item, checked against what the runs then do."""

import pytest

from podium_engine.features.usage import service
from tests.support.definitions import event, fan_out, for_each, loop, simple, sub, task, wait, workflow

USE_INPUT = {"a": "${workflow.input.a}", "evaluatorType": "javascript", "expression": "$.a.length"}


def usage(server, path, **params):
    return server.get(f"/podium/{path}/usage", **params)


def users(found, prefix, among="usedBy"):
    """Tests share a server, so each looks only at the names that have its prefix."""
    return {
        (each["name"].removeprefix(prefix), each.get("version")): [place["way"] for place in each["places"]]
        for each in found[among]
        if each["name"].startswith(prefix)
    }


def effects(found, **runs):
    listed = {each["workflowId"]: each["effect"] for each in found["openRuns"]["runs"]}
    return {name: listed.get(run) for name, run in runs.items()}


def start_workflow(name, **request):
    return task("START_WORKFLOW", "start", {"startWorkflow": {"name": name, **request}})


def sub_version(name, version):
    return task("SUB_WORKFLOW", "child", subWorkflowParam={"name": name, "version": version})


def escalating(escalation):
    return task("HUMAN", "approve", humanTaskParam={"dueIn": "1h", "escalation": escalation})


def go_on(server, *runs):
    for run in runs:
        server.call("POST", f"/tasks/{run}/gate/COMPLETED", {})


def test_a_task_definition_is_found_wherever_a_workflow_names_it(shared_podium):
    server, use = shared_podium, task("SIMPLE", "resize")
    server.call("POST", "/metadata/taskdefs", [{"name": "resize"}])
    bodies = {
        "fork": fan_out([{}], forkTaskName="resize"),
        "inline": sub("child", workflow(use)),
        "loop": loop(2, for_each([1], use)),
        "catch": task("TRY_CATCH", "try", tryTasks=[wait("a")], catchTasks=[use]),
        "dynamic": task("DYNAMIC", "pick", {"to": "resize"}, dynamicTaskNameParam="to"),
        "old": use,
        "own": simple("resize"),
        "data": fan_out([{}], forkTaskName="${workflow.input.step}"),
    }
    server.register(*(workflow(body, name=f"t_{name}") for name, body in bodies.items()))
    server.register(workflow(wait("a"), name="t_old", version=2))

    found = usage(server, "task-definitions/resize")
    assert users(found, "t_") == {
        ("fork", 1): ["dynamicFork"],
        ("dynamic", 1): ["dynamicTask"],
        **{(name, 1): ["task"] for name in ("inline", "loop", "catch", "old")},
    }
    assert found["usedBy"][-1] == {
        "kind": "workflow",
        "name": "t_old",
        "version": 1,
        "isLatest": False,
        "places": [{"way": "task", "taskReferenceName": "resize"}],
    }
    assert users(found, "t_", "namedByData") == {("data", 1): ["dynamicFork"]}

    server.call("PUT", "/metadata/taskdefs", {"name": "resize", "concurrentExecLimit": 1})
    [own] = (each for each in usage(server, "task-definitions/resize")["usedBy"] if each["name"] == "t_own")
    assert own["places"][0]["isLimitsOnly"]


def test_only_a_run_without_a_copy_loses_a_deleted_task_definition(shared_podium):
    server = shared_podium
    server.call("POST", "/metadata/taskdefs", [{"name": "crop", "retryCount": 5}])
    runs = {
        "written": server.start(workflow(wait("gate"), fan_out([{}], forkTaskName="crop"))),
        "data": server.start(workflow(wait("gate"), fan_out([{}], forkTaskName="${workflow.input.a}")), {"a": "crop"}),
        "other": server.start(workflow(wait("gate"))),
    }
    path = "task-definitions/crop"
    assert effects(usage(server, path), **runs) == {"written": "ownCopy", "data": "unknown", "other": None}
    server.call("PUT", "/metadata/taskdefs", {"name": "crop", "concurrentExecLimit": 9})
    assert effects(usage(server, path), **runs)["written"] == "limitsOnly"

    server.call("DELETE", "/metadata/taskdefs/crop")
    go_on(server, *runs.values())
    polled = [server.take("crop"), server.take("crop")]
    retries = {each["workflowInstanceId"]: each["workflowTask"]["taskDefinition"]["retryCount"] for each in polled}
    assert retries == {runs["written"]: 5, runs["data"]: 3}
    for each in polled:
        server.complete(each)
    assert usage(server, path)["openRuns"]["count"] == 0


def test_a_version_is_used_by_its_number_or_as_the_latest(shared_podium):
    server = shared_podium
    server.register(*(workflow(wait("a"), name="kid", version=n) for n in (1, 2)))
    server.register(
        workflow(sub_version("kid", 1), name="v_first"),
        workflow(sub("child", "kid"), name="v_latest"),
        workflow(wait("a"), name="v_failure", failureWorkflow="kid", failureWorkflowVersion=1),
        workflow(start_workflow("kid", version="${workflow.input.v}"), name="v_any"),
        workflow(fan_out([{}], forkTaskWorkflow="kid"), name="v_fork"),
        workflow(wait("a"), name="v_data", failureWorkflow="${workflow.input.name}"),
    )
    action = {"action": "start_workflow", "start_workflow": {"name": "kid", "version": 1}}
    server.call("POST", "/event", {"name": "v_handler", "event": "conductor:a:b", "actions": [action]})
    schedule = {"name": "v_schedule", "cronExpression": "0 0 9 1 1 *", "startWorkflowRequest": {"name": "kid"}}
    server.call("POST", "/scheduler/schedules", schedule)

    first, second = usage(server, "workflow-definitions/kid/1"), usage(server, "workflow-definitions/kid", version=2)
    assert users(first, "v_") == {
        ("first", 1): ["subWorkflow"],
        ("failure", 1): ["failureWorkflow"],
        ("any", 1): ["startWorkflow"],
        ("handler", None): ["startWorkflow"],
    }
    assert set(users(second, "v_")) == {("latest", 1), ("any", 1), ("fork", 1), ("schedule", None)}
    assert usage(server, "workflow-definitions/kid")["usedByCount"] == 7
    assert users(first, "v_", "namedByData") == {("data", 1): ["failureWorkflow"]}


def test_exactly_the_affected_parents_fail_once_a_version_is_deleted(shared_podium):
    server = shared_podium
    early = server.start(workflow(wait("gate"), sub_version("leaf", 1)))
    server.register(workflow(task("NOOP", "a"), name="leaf"), workflow(sub("child", "leaf"), name="branch"))
    runs = {
        "early": early,
        "copied": server.start(workflow(wait("gate"), sub_version("leaf", 1))),
        "nested": server.start(workflow(wait("gate"), sub("child", "branch"))),
        "started": server.start(workflow(wait("gate"), start_workflow("leaf"))),
        "zero": server.start(workflow(wait("gate"), sub_version("leaf", 0))),
        "above_zero": server.start(workflow(wait("gate"), sub_version("branch", 0))),
    }
    found = usage(server, "workflow-definitions/leaf/1")
    expected = dict.fromkeys(runs, "ownCopy") | dict.fromkeys(["early", "zero", "above_zero"], "affected")
    assert effects(found, **runs) == expected
    assert [found["openRuns"][key] for key in ("count", "affected", "ownCopy")] == [6, 3, 3]

    server.call("DELETE", "/metadata/workflow/leaf/1")
    go_on(server, *runs.values())
    for name, run in runs.items():
        server.wait_for(run, "FAILED" if expected[name] == "affected" else "COMPLETED")


def test_a_run_has_copies_for_one_start_and_not_for_two(shared_podium):
    server = shared_podium
    server.register(workflow(wait("a"), name="third"), workflow(start_workflow("third"), name="second"))
    runs = {"first": server.start(workflow(wait("gate"), start_workflow("second"))), "own": server.start("third")}
    assert effects(usage(server, "workflow-definitions/second"), **runs) == {"first": "ownCopy", "own": None}
    assert effects(usage(server, "workflow-definitions/third"), **runs) == {"first": "affected", "own": "ownCopy"}


@pytest.mark.parametrize(("path", "root"), [("secrets", "secrets"), ("environment", "env")])
def test_a_setting_is_found_in_inputs_and_templates_and_affects_their_runs(shared_podium, path, root):
    server, prefix, expression = shared_podium, f"{root}_", f"Bearer ${{workflow.{root}.TOKEN.id}}"
    templated = {"name": f"{prefix}template", "inputTemplate": {"a": [expression]}}
    server.call("POST", "/metadata/taskdefs", [templated, {"name": f"{prefix}given", "runtimeMetadata": ["TOKEN"]}])
    server.register(
        workflow(wait("gate"), sub("child", workflow(simple("a", {"b": expression}))), name=f"{prefix}input"),
        workflow(wait("gate"), sub("child", workflow(task("SIMPLE", f"{prefix}template"))), name=f"{prefix}through"),
        workflow(
            wait("gate"),
            simple("a", {"escaped": expression.replace("$", "$$"), "longer": f"${{workflow.{root}.TOKEN2}}"}),
            name=f"{prefix}none",
            description=expression,
        ),
    )
    runs = {name: server.start(prefix + name) for name in ("input", "through", "none")}
    found = usage(server, f"{path}/TOKEN")
    assert users(found, prefix) == {
        ("input", 1): ["expression"],
        ("template", None): ["expression"],
        ("given", None): ["runtimeMetadata"],
    }
    assert effects(found, **runs) == {"input": "affected", "through": "affected", "none": None}


def test_a_run_that_was_handed_a_secret_is_affected_though_its_definition_names_none(podium):
    server = podium
    server.call("PUT", "/secrets/TOKEN", "swordfish")
    server.register(workflow(wait("gate"), task("INLINE", "use", USE_INPUT), name="handed"))

    def hand_over(reference):
        starter = server.start(workflow(start_workflow("handed", input={"a": f"${{workflow.secrets.{reference}}}"})))
        server.wait_for(starter, "COMPLETED")
        return server.get(f"/workflow/{starter}")["tasks"][0]["outputData"]["workflowId"]

    runs = {name: hand_over(name) for name in ("TOKEN", "TOKEN.id", "TOKEN2", "token")}
    runs["data"] = server.start("handed", {"a": "${workflow.secrets.TOKEN}"})
    runs["both"] = server.start(workflow(task("SET_VARIABLE", "a", {"a": "${workflow.secrets.TOKEN}"}), wait("gate")))
    found = usage(server, "secrets/TOKEN")
    assert effects(found, **runs) == dict.fromkeys(runs) | dict.fromkeys(["TOKEN", "TOKEN.id", "both"], "affected")
    assert (found["openRuns"]["count"], found["openRuns"]["affected"]) == (3, 3)

    server.call("DELETE", "/secrets/TOKEN")
    go_on(server, runs["TOKEN"], runs["data"])
    server.wait_for(runs["TOKEN"], "FAILED")
    server.wait_for(runs["data"], "COMPLETED")


def test_an_environment_value_that_gives_a_childs_definition_is_found(shared_podium):
    child = task(
        "SUB_WORKFLOW", "child", subWorkflowParam={"name": "a", "workflowDefinition": "${workflow.env.PLAN.a}"}
    )
    shared_podium.register(workflow(child, name="plan_parent"))
    assert users(usage(shared_podium, "environment/PLAN"), "plan_") == {("parent", 1): ["expression"]}


def test_a_webhook_is_used_by_sinks_listeners_handlers_and_the_servers_settings(embed, database_url):
    server = embed(database_url, workflow_status_sink="webhook:crm", task_status_sink="webhook:tasks")
    listens = {"workflowStatusListenerEnabled": True}
    server.register(
        workflow(event("tell", "webhook:crm"), name="sink"),
        workflow(wait("a"), name="default", **listens),
        workflow(wait("a"), name="named", workflowStatusListenerSink="webhook:crm", **listens),
        workflow(wait("a"), name="off", workflowStatusListenerSink="webhook:crm"),
        workflow(event("tell", "webhook:${workflow.input.to}"), name="data"),
        workflow(event("tell", "conductor:${workflow.input.to}"), name="internal"),
        workflow(escalating({"sink": "webhook:crm"}), name="overdue"),
        workflow(escalating({"sink": "${workflow.input.to}"}), name="overdue_sink"),
        workflow(escalating({"assignees": {"users": ["${workflow.input.to}"]}}), name="overdue_quiet"),
    )
    action = {"action": "start_workflow", "start_workflow": {"name": "off"}}
    server.call("POST", "/event", {"name": "handler", "event": "webhook:crm", "actions": [action]})
    found = usage(server, "webhooks/crm")
    assert users(found, "") == {
        ("sink", 1): ["sink"],
        ("overdue", 1): ["sink"],
        ("default", 1): ["statusListener"],
        ("named", 1): ["statusListener"],
        ("handler", None): ["event"],
        ("PODIUM_WORKFLOW_STATUS_SINK", None): ["statusListener"],
    }
    assert set(users(found, "", "namedByData")) == {("data", 1), ("overdue_sink", 1)}
    assert found["unsentMessages"] == 0
    assert usage(server, "webhooks/other")["usedBy"] == []

    runs = {name: server.start(name) for name in ("off", "overdue")}
    assert effects(usage(server, "webhooks/crm"), **runs) == {"off": None, "overdue": "affected"}
    assert effects(usage(server, "webhooks/tasks"), **runs) == {"off": "affected", "overdue": "affected"}


def test_lists_are_bounded_and_what_is_left_out_is_counted(podium, monkeypatch):
    for limit in ("MAX_USERS", "MAX_RUNS_PER_EFFECT", "MAX_SNAPSHOTS"):
        monkeypatch.setattr(service, limit, 1)
    podium.call("POST", "/metadata/taskdefs", [{"name": "pack"}])
    podium.register(*(workflow(task("SIMPLE", "pack"), name=name) for name in "ab"))
    for name in "aab":
        podium.start(name)
    found = usage(podium, "task-definitions/pack")
    runs = found["openRuns"]
    assert (len(found["usedBy"]), found["usedByCount"]) == (1, 2)
    assert (len(runs["runs"]), runs["count"], runs["unexamined"]) == (1, 2, 1)
    assert podium.http.get("/podium/secrets/a%00b/usage").status_code == 400


@pytest.mark.parametrize("name", ["names", "latest-versions", "names-and-versions", "usage"])
def test_a_workflow_named_like_a_route_can_be_read(shared_podium, name):
    shared_podium.register(workflow(wait("a"), name=name))
    response = shared_podium.call("GET", f"/podium/workflow-definitions/{name}", version=1)
    assert (response.json()["name"], "ETag" in response.headers) == (name, True)


def test_a_schedule_named_like_a_route_can_be_read(shared_podium):
    schedule = {"name": "search", "cronExpression": "0 0 9 1 1 *", "startWorkflowRequest": {"name": "absent"}}
    shared_podium.call("POST", "/scheduler/schedules", schedule)
    response = shared_podium.call("GET", "/podium/schedules/search/definition")
    assert response.json()["cronExpression"] == "0 0 9 1 1 *"
    assert response.headers["ETag"] == shared_podium.get("/podium/schedules/search")["etag"]
