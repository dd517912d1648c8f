"""Keys that are limited to some workflows or task types. `test_every_route.py` tries each route with foreign ids."""

import itertools
import shutil
import socket

import pytest

from tests.integration.access.helpers import make_key, signed_in
from tests.integration.files.helpers import on_shared_sqlite
from tests.support import bulk
from tests.support.api import result
from tests.support.definitions import event, fan_out, fork, simple, sub, task, wait, workflow
from tests.support.embedded import Clock, Embedded

_numbers = itertools.count()


@pytest.fixture(scope="module")
def server(shared_database_url):
    server = Embedded(shared_database_url, Clock(), {}, {"auth_enabled": True, "blob_url": None})
    yield server
    server.stop()


@pytest.fixture(scope="module")
def admin(server):
    return signed_in(server, make_key(server, "admin"))


@pytest.fixture
def key(server):
    return lambda role, **limits: signed_in(server, make_key(server, role, **limits))


@pytest.fixture
def names():
    """A name that this test's keys may use, and one that they may not."""
    number = next(_numbers)
    return f"own{number}_", f"foreign{number}_"


def status(client, method, path, body=None, **params):
    return client.http.request(method, path, json=body, params=params or None).status_code


def found(client, path, **params):
    page = client.get(path, **params)
    return page["totalHits"], [each["workflowId"] for each in page["results"]]


def test_searches_count_and_page_only_what_is_within_the_limits(admin, key, names):
    own, foreign = names
    odd = [f"{own}%[a]?/", f"{own}x[a]?/", f"{own}%a?/", f"{own}%[a]x/", f"{own.upper()}%[a]?/"]
    runs = [admin.start(workflow(simple(own), name=name)) for name in (odd[0], foreign, odd[0] + "2", *odd[1:])]
    viewer = key("viewer", workflows=[odd[0] + "*"])
    for path in ("/workflow/search", "/workflow/search-by-tasks", "/tasks/search"):
        assert found(viewer, path, size=1) == (2, [runs[2]])
        assert found(viewer, path, size=1, start=1) == (2, [runs[0]])
    assert viewer.get("/podium/run-counts")["total"] == 2
    assert [each["workflowInstanceId"] for each in viewer.get(f"/admin/task/{own}")] == [runs[0], runs[2]]


def test_a_key_limited_by_task_type_reads_its_tasks_but_no_run_that_has_others(admin, key, names):
    own, foreign = names
    alone = admin.start(workflow(fork([simple(own)], [wait("hold")])))
    mixed = admin.start(workflow(fork([simple(own)], [simple(foreign)])))
    viewer, worker = key("viewer", task_types=[own]), key("worker", task_types=[own])
    assert found(viewer, "/workflow/search", query=f"workflowId IN ({alone},{mixed})") == (1, [alone])
    assert found(viewer, "/tasks/search") == (2, [mixed, alone])
    assert [status(viewer, "GET", f"/workflow/{each}") for each in (alone, mixed)] == [200, 403]
    assert [status(viewer, "GET", f"/tasks/{admin.task(mixed, each)['taskId']}") for each in names] == [200, 403]
    assert [
        status(worker, "GET", f"/podium/workflows/{mixed}/files"),
        status(viewer, "GET", f"/podium/workflows/{mixed}/files"),
    ] == [403, 200]

    forged = result(admin.task(mixed, foreign)) | {"workflowInstanceId": alone}
    assert status(worker, "POST", "/tasks", forged) == 403
    assert status(worker, "POST", f"/tasks/{mixed}/{foreign}/COMPLETED", {}) == 403
    assert status(worker, "POST", f"/tasks/{alone}/COMPLETED/signal", {}) == 403
    assert status(worker, "POST", f"/tasks/{mixed}/{own}/COMPLETED", {}) == 200
    assert admin.task(mixed, foreign)["status"] == "SCHEDULED"


def test_a_worker_limited_by_workflow_takes_only_its_tasks_from_a_shared_queue_in_order(admin, key, names):
    own, foreign = names
    starts = [(foreign, 9), (own, 0), (foreign, 0), (own, 5), (own, 0)]
    runs = [admin.start(workflow(simple(own), name=name), priority=priority) for name, priority in starts]
    worker = key("worker", workflows=[own])
    first, second = worker.poll_many(own, 2)
    assert [first["workflowInstanceId"], second["workflowInstanceId"]] == [runs[3], runs[1]]
    assert status(worker, "POST", "/tasks/update-v2", result(first)) == 204
    assert [each["workflowInstanceId"] for each in worker.poll_many(own, 5)] == [runs[4]]
    assert worker.poll(own) is None
    assert [each["pollCount"] for each in admin.poll_many(own, 5)] == [1, 1]


def test_a_limited_poll_obeys_a_pause_and_a_limit_on_concurrency(admin, key, names):
    own, _ = names
    for _ in range(2):
        admin.start(workflow(simple(own, concurrentExecLimit=1), name=own))
    worker = key("worker", workflows=[own])
    admin.call("PUT", f"/podium/queues/{own}/pause")
    assert worker.poll(own) is None
    admin.call("PUT", f"/podium/queues/{own}/resume")
    assert len(worker.poll_many(own, 2)) == 1


def test_a_domain_is_no_way_into_the_queue_of_another_type(admin, key, names):
    own, foreign = names
    admin.start(workflow(simple(foreign)), taskToDomain={foreign: own})
    admin.start(workflow(simple("odd", name=f"{foreign}:{own}")))
    mine = admin.start(workflow(simple(own)), taskToDomain={own: "blue"})
    worker, operator = (key(role, task_types=[f"{own}*"]) for role in ("worker", "operator"))
    assert [worker.poll(f"{own}:{foreign}"), worker.poll(own, domain=foreign)] == [None, None]
    assert worker.poll(own, domain="blue")["workflowInstanceId"] == mine
    assert status(operator, "DELETE", f"/podium/queues/{own}:{foreign}") == 403
    assert status(operator, "GET", "/tasks/queue/sizes", taskType=f"{own}:{foreign}") == 403
    assert status(operator, "POST", "/workflow", {"name": "flow", "taskToDomain": {"*": own}}) == 403


@on_shared_sqlite
def test_update_v2_gives_a_worker_limited_by_type_its_next_task(admin, key, names):
    own, _ = names
    _, second = (admin.start(workflow(simple(own))) for _ in range(2))
    worker = key("worker", task_types=[own])
    assert worker.call("POST", "/tasks/update-v2", result(worker.poll(own))).json()["workflowInstanceId"] == second


def test_bulk_calls_and_jobs_act_only_within_the_limits(admin, key, names):
    runs = [admin.start(workflow(wait("hold"), name=name)) for name in names]
    operator = key("operator", workflows=[names[0]])
    report = operator.call("PUT", "/workflow/bulk/pause", runs).json()
    assert (report["bulkSuccessfulResults"], list(report["bulkErrorResults"])) == ([runs[0]], [runs[1]])

    asked = {"action": "terminate", "all": True, "idempotencyKey": names[0]}
    job = operator.call("POST", "/podium/bulk-jobs", asked).json()
    assert bulk.ended(operator, job["id"])["selected"] == 1
    assert [admin.status(each) for each in runs] == ["TERMINATED", "RUNNING"]
    other = key("operator", workflows=[names[1]])
    assert [each.get("/podium/bulk-jobs")["totalHits"] for each in (operator, other)] == [1, 0]
    repeat = other.http.post("/podium/bulk-jobs", json=asked)
    assert (repeat.status_code, job["id"] in repeat.text) == (409, False)


def test_a_parent_and_its_child_are_each_judged_by_their_own_name(admin, key, names):
    own, foreign = names
    admin.register(
        workflow(fork([wait("inner")], [task("HUMAN", "ask")]), name=foreign), workflow(sub("call", foreign), name=own)
    )
    above, below = key("operator", workflows=[own]), key("operator", workflows=[foreign])
    parent = above.start(own, correlationId="shared")
    child = above.task(parent, "call")["subWorkflowId"]
    assert [status(above, "GET", f"/workflow/{child}"), status(below, "GET", f"/workflow/{parent}")] == [403, 403]
    assert ["inner" in each.call("GET", f"/podium/workflows/{parent}/explain").text for each in (admin, above)] == [
        True,
        False,
    ]
    assert status(above, "POST", f"/tasks/{parent}/COMPLETED/signal", {}) == 404
    assert [each.get("parents", []) for each in below.get("/podium/human-tasks")["results"]] == [[]]
    assert status(above, "POST", f"/podium/workflows/{parent}/terminate-tree") == 403
    assert status(below, "POST", f"/podium/workflows/{child}/terminate-tree") == 403

    below.call("POST", f"/tasks/{child}/inner/FAILED", {})
    admin.wait_for(parent, "FAILED")
    assert status(below, "POST", f"/workflow/{child}/retry") == 403
    assert status(above, "POST", f"/podium/workflows/{parent}/retry", {"dryRun": True}) == 403
    job = bulk.ended(below, below.call("POST", "/podium/bulk-jobs", {"action": "retry", "all": True}).json()["id"])
    assert (bulk.counts(job), admin.status(parent)) == ({"refused": 1}, "FAILED")
    assert status(key("operator", workflows=names), "POST", f"/workflow/{child}/retry") == 204


NAME = "${workflow.input.name}"
CHILD_FROM_DATA = {"name": "own", "workflowDefinition": "${workflow.input.it}"}
NAMING_FROM_DATA = {
    "sub-workflow": lambda name: [sub("call", name)],
    "start": lambda name: [task("START_WORKFLOW", "call", {"startWorkflow": {"name": name}})],
    "forked workflow": lambda name: fan_out([{}], forkTaskWorkflow=name),
    "forked task": lambda name: fan_out([{}], forkTaskName=name),
    "dynamic": lambda name: [task("DYNAMIC", "call", {"type": name}, dynamicTaskNameParam="type")],
    "inline child": lambda name: [sub("call", workflow(sub("inner", name), name="own_inline"))],
}


@on_shared_sqlite
@pytest.mark.parametrize("way", NAMING_FROM_DATA)
def test_a_runs_data_may_name_only_what_its_starter_may_and_a_definition_whatever_its_author_may(
    admin, key, names, way
):
    own, foreign = names
    tasks, limits = NAMING_FROM_DATA[way], {"workflows": ["own*"], "task_types": ["own*"]}
    admin.register(*(workflow(simple(name), name=name) for name in names))
    from_data = workflow(sub("outer", f"{own}inner", {"name": NAME}), name=f"{own}data")
    inner = workflow(tasks(NAME), name=f"{own}inner")
    if way == "inline child":
        inner["tasks"][0]["inputParameters"] = {"name": NAME}
    admin.register(inner, from_data, workflow(tasks(foreign), name=f"{own}written"))
    starter = key("worker", **limits)

    refused = admin.wait_for(starter.start(f"{own}data", {"name": foreign}), "FAILED")
    assert "outside the limits" in refused["reasonForIncompletion"]
    admin.call("POST", f"/workflow/{refused['workflowId']}/restart")
    admin.wait_for(refused["workflowId"], "FAILED")
    assert admin.poll(foreign) is None
    starter.start(f"{own}data", {"name": own})
    assert admin.take(own)
    starter.start(f"{own}written")
    assert admin.take(foreign)

    author = key("admin", **limits)
    for name, expected in ((own, 200), (foreign, 403), (NAME, 403)):
        definition = workflow(tasks(name), name=f"{own}new")
        assert status(author, "PUT", "/metadata/workflow", [definition]) == expected
        assert status(author, "POST", "/workflow", {"workflowDef": definition}) == expected
    schedule = {"name": own, "cronExpression": "0 0 0 1 1 *", "startWorkflowRequest": {"name": f"{own}data"}}
    assert status(author, "POST", "/scheduler/schedules", schedule) == 403


@on_shared_sqlite
def test_a_failure_workflow_from_a_limited_callers_input_does_not_start(admin, key, names):
    own, foreign = names
    failing = workflow(simple(own), name=own, failureWorkflow="$workflow.input.undo")
    admin.register(workflow(simple(foreign), name=foreign), failing)
    run_id = admin.start(own)
    admin.fail(own)
    key("operator", workflows=[own]).call("POST", f"/workflow/{run_id}/rerun", {"workflowInput": {"undo": foreign}})
    admin.fail(own)
    assert "outside the limits" in str(admin.wait_for(run_id, "FAILED")["output"])
    assert admin.poll(foreign) is None
    assert status(key("deployer", workflows=[own]), "PUT", "/metadata/workflow", [failing]) == 403


@on_shared_sqlite
def test_a_limited_key_cannot_publish_the_events_of_another_workflow(admin, key, names):
    own, foreign = names
    author = key("admin", workflows=[own])

    def listened_to(sink):
        return workflow(wait("hold"), name=own, workflowStatusListenerEnabled=True, workflowStatusListenerSink=sink)

    for sink, expected in ((f"conductor:{own}:changed", 200), (f"conductor:{foreign}:paid", 403)):
        for definition in (listened_to(sink), workflow(sub("inner", listened_to(sink)), name=own)):
            assert status(author, "PUT", "/metadata/workflow", [definition]) == expected

    starting = task("START_WORKFLOW", "call", {"startWorkflow": {"name": own, "workflowDef": "${workflow.input.it}"}})
    admin.register(workflow(starting, name=own))
    admin.wait_for(author.start(own, {"it": listened_to(f"conductor:{own}:changed")}), "COMPLETED")
    for sink in (f"conductor:{foreign}:paid", "sqs:orders"):
        refused = admin.wait_for(author.start(own, {"it": listened_to(sink)}), "FAILED")
        assert "outside the limits" in refused["reasonForIncompletion"]


@on_shared_sqlite
def test_a_limited_deployers_definition_publishes_only_its_own_events(key, names):
    own, _ = names
    author = key("deployer", workflows=[own])
    refused = [
        workflow(wait("hold"), name=own, workflowStatusListenerSink="sqs:replies"),
        *(
            workflow(each, name=own)
            for each in (
                event("tell", "sqs:replies"),
                event("tell", "${workflow.input.sink}"),
                task("HUMAN", "ask", humanTaskParam={"dueIn": "1d", "escalation": {"sink": "sqs:replies"}}),
                task("HUMAN", "ask", humanTaskParam={"dueIn": "1d", "escalation": "${workflow.input.it}"}),
                task("KAFKA_PUBLISH", "send", {"kafka_request": {"topic": "replies", "value": 1}}),
                fan_out([{"sink": "sqs:replies"}], forkTaskType="EVENT"),
            )
        ),
    ]
    assert [status(author, "PUT", "/metadata/workflow", [each]) for each in refused] == [403] * len(refused)
    author.register(workflow(event("tell", "conductor:paid"), task("HUMAN", "ask"), name=own))


@on_shared_sqlite
def test_a_task_from_a_limited_callers_data_publishes_only_its_runs_own_events(admin, key, names):
    own, _ = names
    admin.register(workflow(task("SUB_WORKFLOW", "call", subWorkflowParam=CHILD_FROM_DATA | {"name": own}), name=own))
    starter = key("worker", workflows=[own])
    escalating = {"dueIn": "1d", "escalation": {"sink": "sqs:replies"}}
    for each in (event("tell", "sqs:replies"), task("HUMAN", "ask", humanTaskParam=escalating)):
        refused = admin.wait_for(starter.start(own, {"it": workflow(each, name=own)}), "FAILED")
        assert "outside the limits" in refused["reasonForIncompletion"]
    admin.wait_for(starter.start(own, {"it": workflow(event("tell", "conductor"), name=own)}), "COMPLETED")


def test_a_kafka_publish_from_a_limited_callers_data_fails(embed, sqlite_template, tmp_path, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PODIUM_KAFKA_URL", f"kafka://127.0.0.1:{unused.getsockname()[1]}")
        server = embed(f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}", auth_enabled=True)
        admin = signed_in(server, make_key(server, "admin"))
        admin.register(workflow(task("SUB_WORKFLOW", "call", subWorkflowParam=CHILD_FROM_DATA), name="own"))
        sending = workflow(task("KAFKA_PUBLISH", "send", {"kafka_request": {"topic": "t", "value": 1}}), name="own")
        run_id = signed_in(server, make_key(server, "worker", workflows=["own"])).start("own", {"it": sending})
        assert "outside the limits" in admin.wait_for(run_id, "FAILED")["reasonForIncompletion"]


def test_a_limited_deployer_cannot_take_over_or_prune_what_is_anothers(admin, key, names):
    own, foreign = names
    deployer = key("deployer", workflows=[own])

    def files(name):
        definition = {"kind": "workflow", "name": name, "definition": workflow(wait("hold"), name=name)}
        item = {"kind": "workflow", "name": name, "version": 1, "file": f"git:/{name}/a.json"}
        return {"folders": [f"git:/{name}"], "items": [item], "definitions": [definition]}

    admin.call("POST", "/podium/definitions/apply-files", files(foreign))
    deployer.call("POST", "/podium/definitions/apply-files", files(own))
    pruning = deployer.http.post("/podium/definitions/compare-files", json={"folders": ["git:"], "prune": True})
    assert (pruning.status_code, foreign in pruning.text) == (403, False)

    def schedule(name, starts):
        return {"name": name, "cronExpression": "0 0 0 1 1 *", "startWorkflowRequest": {"name": starts}}

    admin.call("POST", "/scheduler/schedules", schedule(foreign, foreign))
    saves = [schedule(foreign, own), schedule(own, foreign), schedule(own, own)]
    assert [status(deployer, "POST", "/scheduler/schedules", each) for each in saves] == [403, 403, 200]
    assert [each["name"] for each in deployer.get("/podium/schedules")["results"]] == [own]


def test_an_approver_sees_and_answers_only_what_is_assigned_to_it(admin, key, names):
    group, other = names
    asking = [task("HUMAN", name, humanTaskParam={"assignees": {"groups": [name]}}) for name in names]
    run_id = admin.start(workflow(fork(*([each] for each in (*asking, task("HUMAN", "anyone"))))))
    ids = [admin.task(run_id, ref)["taskId"] for ref in (group, other, "anyone")]
    approver = key("approver", name=group, groups=[group])
    assert [each["taskId"] for each in approver.get("/podium/human-tasks")["results"]] == ids[:1]
    assert approver.get("/podium/human-tasks", group=other)["totalHits"] == 0
    admin.call("POST", f"/podium/human-tasks/{ids[2]}/answer", {"output": {}})
    assert [status(approver, "POST", f"/podium/human-tasks/{each}/answer", {"output": {}}) for each in ids] == [
        200,
        403,
        403,
    ]
    assert [status(approver, "GET", f"/podium/human-tasks/{each}") for each in ids] == [200, 403, 403]
    assert [each["taskId"] for each in approver.get("/podium/human-tasks", decided=True)["results"]] == ids[:1]


@on_shared_sqlite
def test_metrics_show_a_limited_key_only_its_own(server, admin, key, names):
    for name in names:
        admin.start(workflow(simple(name), name=name))
        admin.complete(name)
    whole, limited, elsewhere = (
        key("viewer", **limits).http.get(f"{server.url}/metrics").text
        for limits in ({}, {"workflows": names[:1], "task_types": names[:1]}, {"namespaces": ["other"]})
    )
    assert [[name in text for name in names] for text in (whole, limited, elsewhere)] == [
        [True, True],
        [True, False],
        [False, False],
    ]
