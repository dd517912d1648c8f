"""What a dynamic fork's children are made of: the author's text is a template, and data stays data."""

import pytest

from tests.support.definitions import fan_out, task, workflow

CARD = "4111111111111111"
TEXTS = ["Hi ${name}!", "${workflow.input.card}", "$${kept}", "${CPEWF_TASK_ID}", "${open", "$$${a}${b}"]
ITEM = "${workflow.input.item}"


def listed(tasks, inputs):
    fields = {"dynamicForkTasksParam": "tasks", "dynamicForkTasksInputParamName": "inputs"}
    return [task("FORK_JOIN_DYNAMIC", "fan", {"tasks": tasks, "inputs": inputs}, **fields), task("JOIN", "join")]


def bundled(*children):
    work = {"work": {"dynamicTasks": list(children)}}
    return [task("FORK_JOIN_DYNAMIC", "fan", work, dynamicForkJoinTasksParam="work"), task("JOIN", "join")]


FORKS = {
    "items": fan_out("${workflow.input.items}", forkTaskName="a"),
    "a written list": fan_out([ITEM], forkTaskName="a"),
    "a written item": fan_out([{"texts": "${workflow.input.item.texts}"}], forkTaskName="a"),
    "a map of inputs": listed([task("SIMPLE", "a")], {"a": ITEM}),
    "a written task": listed([task("SIMPLE", "a", {"texts": "${workflow.input.item.texts}"})], {}),
    "tasks with inputs": bundled({"taskName": "a", "referenceName": "a", "input": ITEM}),
}


@pytest.mark.parametrize("form", FORKS)
def test_data_reaches_every_attempt_of_a_child_unchanged(podium, form):
    podium.call("POST", "/metadata/taskdefs", [{"name": "a", "retryCount": 1, "retryDelaySeconds": 0}])
    item = {"texts": TEXTS}
    run = podium.start(workflow(FORKS[form], maskedFields=["card"]), {"card": CARD, "item": item, "items": [item]})

    def fail():
        attempt = podium.take("a")
        assert attempt["inputData"]["texts"] == TEXTS
        podium.fail(attempt)
        return attempt

    fail()
    fail()
    podium.call("POST", f"/workflow/{run}/retry")
    podium.call("POST", f"/workflow/{run}/rerun", {"reRunFromTaskId": fail()["taskId"]})
    fail()
    podium.call("POST", f"/workflow/{run}/rerun", {"reRunFromTaskId": podium.task(run, "fan")["taskId"]})
    fail()
    assert CARD not in str(podium.run(run))


def test_data_beside_a_secret_is_not_resolved_by_a_retry(embed, database_url):
    podium = embed(database_url, {"CONDUCTOR_SECRET_TOKEN": "hunter2"})
    podium.call("POST", "/metadata/taskdefs", [{"name": "a", "retryDelaySeconds": 0}])
    item = {"key": "${workflow.secrets.TOKEN} ${workflow.input.text}"}
    podium.start(workflow(fan_out([item], forkTaskName="a")), {"text": "${workflow.input.card}", "card": CARD})
    for _ in range(2):
        attempt = podium.take("a")
        assert attempt["inputData"]["key"] == "hunter2 ${workflow.input.card}"
        podium.fail(attempt)


def test_what_the_author_leaves_to_the_child_is_resolved_there(podium):
    item = {"id": "${CPEWF_TASK_ID} ${workflow.input.text}", "later": "$${workflow.input.n}"}
    podium.start(workflow(fan_out([item], forkTaskName="a")), {"text": "${workflow.input.n}", "n": 7})
    attempt = podium.take("a")
    assert attempt["inputData"] == {"id": attempt["taskId"] + " ${workflow.input.n}", "later": 7, "__index": 0}


def test_tasks_that_the_author_takes_from_data_are_definitions(podium):
    given = {"tasks": [task("SIMPLE", "a", {"n": "${workflow.input.n}"}, optional=True)], "n": 7}
    run = podium.start(workflow(listed("${workflow.input.tasks}", {})), given)
    attempt = podium.take("a")
    assert attempt["inputData"] == {"n": 7}
    podium.report(attempt, "FAILED_WITH_TERMINAL_ERROR")
    assert podium.status(run) == "COMPLETED"


@pytest.mark.parametrize("items", ["${workflow.input.items}", ["${workflow.input.items[0]}"]])
def test_the_keys_of_an_item_from_data_are_only_input(podium, items):
    podium.call("POST", "/metadata/taskdefs", [{"name": "a", "retryCount": 0}])
    item = {"sku": "A", "optional": True, "permissive": True, "startDelay": 3600, "retryCount": 2}
    run = podium.start(workflow(fan_out(items, forkTaskName="a")), {"items": [item]})
    attempt = podium.take("a")
    assert attempt["inputData"] == item | {"__index": 0}
    podium.fail(attempt)
    assert podium.status(run) == "FAILED"


def test_the_keys_that_the_author_writes_in_an_item_set_the_childs_fields(podium):
    items = [{"optional": "${workflow.input.spare}", "retryCount": 0}]
    run = podium.start(workflow(fan_out(items, forkTaskName="a")), {"spare": True})
    podium.fail("a")
    assert podium.status(run) == "COMPLETED"


def test_data_neither_routes_a_child_workflow_nor_is_resolved_in_its_name(podium):
    podium.register(workflow(task("SIMPLE", "a", {"text": "${workflow.input.text}"}), name="kid"))
    fork = fan_out("${workflow.input.items}", forkTaskWorkflow="${workflow.input.flow}")
    given = {"items": [{"taskToDomain": {"a": "elsewhere"}, "text": "${x}"}], "flow": "kid", "real": "kid"}
    podium.start(workflow(fork), given)
    assert podium.take("a")["inputData"] == {"text": "${x}"}

    run = podium.start(workflow(fork), given | {"flow": "${workflow.input.real}"})
    assert podium.status(run) == "FAILED"


@pytest.mark.parametrize(
    "tasks",
    [
        fan_out([1], forkTaskName="a"),
        listed([task("SIMPLE", "a")], {}),
        task("DYNAMIC", "chosen", {"which": "a"}, dynamicTaskNameParam="which"),
        task("a", "custom"),
    ],
    ids=["items", "listed", "dynamic", "custom type"],
)
def test_a_workers_task_with_no_definition_outlives_a_dead_worker(podium, clock, tasks):
    run = podium.start(workflow(tasks))
    assert podium.take("a")["responseTimeoutSeconds"] == 3600
    clock.advance(3600)
    clock.advance(60)
    again = podium.take("a")
    assert again["retryCount"] == 1
    podium.complete(again)
    assert podium.status(run) == "COMPLETED"


def test_the_author_can_build_a_childs_expression_from_data(podium):
    item = {"chosen": "$${workflow.input.list[${workflow.input.index}]}"}
    podium.start(workflow(fan_out([item], forkTaskName="a")), {"list": ["x", "y"], "index": 1})
    assert podium.take("a")["inputData"]["chosen"] == "y"


def test_data_in_the_definition_that_a_start_workflow_writes_out_stays_data(podium):
    text = "${workflow.input.text}"
    inputs = {"given": text, "own": "$${workflow.input.n}", "default": "$${workflow.input.default}"}
    started = workflow(task("SIMPLE", "a", inputs), name="kid", inputTemplate={"default": text})
    start = task("START_WORKFLOW", "s", {"startWorkflow": {"workflowDef": started, "input": {"n": 7}}})
    podium.start(workflow(start), {"text": "Hi ${name}!"})
    assert podium.take("a")["inputData"] == {"given": "Hi ${name}!", "own": 7, "default": "Hi ${name}!"}
