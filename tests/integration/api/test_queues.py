import pytest
from sqlalchemy import update

from podium_engine.features.queues import task_queries
from podium_engine.store import queues
from podium_engine.store.schema import executions
from tests.support.definitions import fork, http, simple, workflow
from tests.support.waiting import eventually


def test_sizes_count_ready_and_delayed_tasks_and_polls_are_listed(podium, clock):
    definition, began = workflow(simple("a", retryCount=1, retryDelaySeconds=60)), clock.now
    for domains in ({}, {}, {}, {}, {"a": "eu"}):
        podium.start(definition, taskToDomain=domains)
    podium.fail(podium.poll("a"))
    podium.poll("a", workerid="w1")
    podium.poll("idle", domain="us")
    clock.advance(3)

    assert podium.get("/tasks/queue/sizes", taskType=["a", "eu:a", "none"]) == {"a": 3, "eu:a": 1, "none": 0}
    assert podium.get("/tasks/queue/sizes", taskType="a,eu:a") == {"a": 3, "eu:a": 1}
    assert podium.get("/tasks/queue/sizes", taskType=["a", "a,b"]) == {"a": 3, "a,b": 0}
    assert podium.get("/tasks/queue/sizes") == {}
    assert [podium.get("/tasks/queue/size", taskType="a", domain=each) for each in ("", "eu", "us")] == [3, 1, 0]
    assert podium.get("/tasks/queue/all") == {"a": 3, "eu:a": 1, "us:idle": 0}
    assert podium.get("/tasks/queue/all/verbose")["a"] == {"a": {"size": 3, "uacked": 1}}
    polled = {"queueName": "a", "workerId": "w1", "lastPollTime": began}
    assert podium.get("/tasks/queue/polldata", taskType="a") == [polled]
    assert podium.get("/tasks/queue/polldata/all") == [
        *(polled, {"queueName": "idle", "domain": "us", "lastPollTime": began})
    ]
    assert podium.get("/podium/queues")[:2] == [
        {"taskType": "a", "ready": 2, "delayed": 1, "running": 1, "oldestAgeMs": 3000}
        | {"lastPollTime": began, "lastWorkerId": "w1"},
        {"taskType": "a", "domain": "eu", "ready": 1, "delayed": 0, "running": 0, "oldestAgeMs": 3000},
    ]


def test_requeue_ends_the_delays_of_one_type_in_every_domain(shared_podium):
    podium = shared_podium
    for name, domain in (("slow%", ""), ("slow%", "eu"), ("too_slow%", "")):
        podium.start(workflow(simple("a", name=name)), taskToDomain={"*": domain} if domain else {})
        podium.report(podium.poll(name.replace("%", "%25"), domain=domain), "IN_PROGRESS", callbackAfterSeconds=60)
    podium.start(workflow(simple("a", name="slow%")))

    assert podium.call("POST", "/tasks/queue/requeue/slow%25").text == "2"
    assert [len(podium.poll_many("slow%25", 5, domain=domain)) for domain in ("", "eu")] == [2, 1]
    assert podium.poll("too_slow%25") is None


def test_a_purge_fails_ready_and_delayed_tasks_for_good_and_no_others(shared_podium, monkeypatch):
    monkeypatch.setattr(task_queries, "PAGE_SIZE", 2)
    podium, definition = shared_podium, workflow(simple("junk", retryCount=3, retryDelaySeconds=60))
    running, *queued = [podium.start(definition) for _ in range(6)]
    elsewhere = podium.start(definition, taskToDomain={"junk": "eu"})
    podium.poll("junk")
    podium.fail(podium.poll("junk"))

    assert podium.call("DELETE", "/podium/queues/junk", reason="Bad\x00 batch").json() == {"purged": 5}

    for run_id in queued:
        task = podium.task(run_id, "junk")
        assert (task["status"], task["reasonForIncompletion"]) == ("FAILED_WITH_TERMINAL_ERROR", "Bad\ufffd batch")
        assert podium.status(run_id) == "FAILED"
    assert podium.records(running) + podium.records(elsewhere) == ["junk IN_PROGRESS", "junk SCHEDULED"]
    assert podium.call("DELETE", "/podium/queues/junk").json() == {"purged": 0}
    assert podium.call("DELETE", "/podium/queues/junk", domain="eu").json() == {"purged": 1}
    assert "purged" in podium.run(elsewhere)["reasonForIncompletion"]


def test_a_purge_leaves_the_tasks_that_are_queued_while_it_runs(shared_podium, monkeypatch):
    monkeypatch.setattr(task_queries, "PAGE_SIZE", 1)
    podium = shared_podium
    podium.register(workflow(simple("again"), name="clean_up"))
    for _ in range(3):
        podium.start(workflow(simple("again"), failureWorkflow="clean_up"))

    assert podium.call("DELETE", "/podium/queues/again").json() == {"purged": 3}
    assert [task["workflowType"] for task in podium.poll_many("again", 9)] == ["clean_up"] * 3


def test_a_purge_can_take_several_tasks_of_one_run(shared_podium):
    branches = ([simple(f"b{index}", name="wide", fields={"optional": True})] for index in range(3))
    run_id = shared_podium.start(workflow(fork(*branches)))

    purged = shared_podium.call("DELETE", "/podium/queues/wide").json()["purged"]

    tasks = shared_podium.run(run_id)["tasks"]
    assert (
        purged
        == sum("purged" in task.get("reasonForIncompletion", "") for task in tasks if task["taskType"] == "wide")
        == 3
    )


def test_the_queues_of_limited_system_tasks_are_not_shown(embed, postgres_url):
    api = embed(postgres_url, role="api")
    limited = {"taskDefinition": {"name": "call", "concurrentExecLimit": 1}}
    run_id = api.start(workflow(http("call", api.url, limited)))

    assert api.get("/tasks/queue/all") == {} and api.get("/podium/queues") == []
    assert api.http.delete("/podium/queues/%01call").status_code == 400
    assert api.records(run_id) == ["call SCHEDULED"]


@pytest.mark.parametrize(
    ("method", "path", "place"),
    [
        ("GET", "/tasks/queue/size", "taskType"),
        ("GET", "/tasks/queue/size?taskType=a&domain=%00", "domain"),
        ("GET", "/tasks/queue/size?taskType=a&isolationGroupId=g", "isolationGroupId"),
        ("GET", "/tasks/queue/sizes?taskType=a&taskType=%00", "taskType"),
        ("GET", "/tasks/queue/polldata?taskType=%00", "taskType"),
        ("POST", "/tasks/queue/requeue/" + "a" * 256, "taskType"),
        ("DELETE", "/podium/queues/a?reason=" + "a" * 501, "reason"),
        ("GET", "/admin/task/%00", "taskType"),
        ("GET", "/admin/task/a?start=-1", "start"),
    ],
    ids=lambda value: value[:50],
)
def test_bad_input_is_named(shared_podium, method, path, place):
    response = shared_podium.http.request(method, path)
    assert (response.status_code, response.json()["validationErrors"][0]["path"]) == (400, place)


def test_a_run_that_cannot_be_read_does_not_keep_the_rest_from_being_purged(podium, monkeypatch):
    monkeypatch.setattr(task_queries, "PAGE_SIZE", 1)
    broken, sound = (podium.start(workflow(simple("a"))) for _ in range(2))
    podium.sql(update(executions).where(executions.c.id == broken).values(progress="no JSON"))

    assert podium.call("DELETE", "/podium/queues/a").json() == {"purged": 1}
    assert podium.status(sound) == "FAILED"


def test_a_poll_that_arrives_while_earlier_ones_are_being_saved_is_listed(podium, monkeypatch):
    async def save_during_a_poll(connection, workers):
        monkeypatch.setattr(queues, "save_poll_data", save)
        await save(connection, workers)
        await podium.engine.workers.poll("a", None, "later", 0, 0, lambda: False)

    save = queues.save_poll_data
    monkeypatch.setattr(queues, "save_poll_data", save_during_a_poll)
    podium.poll("a", workerid="earlier")

    eventually(lambda: podium.get("/tasks/queue/polldata", taskType="a")[0]["workerId"] == "later")
