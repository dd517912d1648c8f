"""A completion that has been paid for is not made again, unless a new answer is asked for."""

import shutil

import pytest
from sqlalchemy import select

from podium_engine.store.schema.tokens import kept_answers
from tests.support.definitions import for_each, simple, sub, task, workflow
from tests.support.llm_tasks import chat
from tests.support.model_stand_ins import Said, StandIn
from tests.support.waiting import eventually

GATE = simple("gate", retryCount=0)


@pytest.fixture
def models(monkeypatch):
    with StandIn() as stand_in:
        stand_in.configure(monkeypatch)
        stand_in.script(*(Said(f"answer {number}") for number in range(1, 10)))
        yield stand_in


@pytest.fixture
def server(models, embed, sqlite_template, tmp_path):
    return embed(f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}")


def fail_at_gate(server, run_id):
    server.fail(server.take("gate"))
    server.wait_for(run_id, "FAILED")


def test_a_replaced_sub_workflow_answers_the_same_requests_of_its_replacement(models, embed, database_url):
    server = embed(database_url)
    twice = for_each([1, 2], chat(), maxConcurrency=1)
    changing = chat(ref="changing", userInput="${workflow.workflowId}")
    gate = simple("gate", {"answers": "${each.output.results[*].result}"}, retryCount=0)
    child = workflow(sub("inner", workflow(twice, changing, gate, name="inner")), name="child")
    run_id = server.start(workflow(sub("child", child)))

    for calls in (3, 4, 5):
        server.fail(taken := server.take("gate"))
        assert (taken["inputData"]["answers"], len(models.requests)) == (["answer 1", "answer 2"], calls)
        server.wait_for(run_id, "FAILED")
        server.call("POST", f"/workflow/{run_id}/retry")
    server.complete(server.take("gate"))
    server.wait_for(run_id)

    assert server.get(f"/podium/workflows/{run_id}/tokens")["calls"] == 6


def test_a_rerun_a_restart_and_a_tasks_own_retry_get_new_answers(models, server):
    step = sub("child", workflow(chat(), GATE, name="child"))
    run_id = server.start(workflow(step))
    fail_at_gate(server, run_id)
    server.call("POST", f"/workflow/{run_id}/retry")
    fail_at_gate(server, run_id)
    rerun = {"reRunFromTaskId": server.task(run_id, "child")["taskId"]}
    server.call("POST", f"/workflow/{run_id}/rerun", rerun)
    fail_at_gate(server, run_id)
    server.call("POST", f"/workflow/{run_id}/restart")
    fail_at_gate(server, run_id)
    rerun = {"reRunFromTaskId": server.task(server.task(run_id, "child")["subWorkflowId"], "chat")["taskId"]}
    server.call("POST", f"/workflow/{run_id}/rerun", rerun)
    fail_at_gate(server, run_id)
    assert len(models.requests) == 4

    retried = step | {"taskDefinition": {"name": "child", "retryCount": 1, "retryDelaySeconds": 0}}
    run_id = server.start(workflow(retried))
    server.fail(server.take("gate"))
    fail_at_gate(server, run_id)
    assert len(models.requests) == 6


def test_an_answer_that_came_after_its_run_failed_is_used_once(models, server):
    models.may_answer.clear()
    fork = task("FORK_JOIN", "fork", forkTasks=[[chat()], [GATE]])
    run_id = server.start(workflow(fork, task("JOIN", "join", joinOn=["chat", "gate"])))
    eventually(lambda: models.requests)
    fail_at_gate(server, run_id)
    models.may_answer.set()
    eventually(lambda: server.sql(select(kept_answers.c.key)))

    for route, answer in (("retry", "answer 1"), ("restart", "answer 2")):
        server.call("POST", f"/workflow/{run_id}/{route}")
        server.complete(server.take("gate"))
        server.wait_for(run_id)
        assert server.task(run_id, "chat")["outputData"]["result"] == answer

    server.call("DELETE", f"/workflow/{run_id}/remove", archiveWorkflow=False)
    assert server.sql(select(kept_answers.c.key)) == []


def test_a_cached_answer_is_only_for_the_same_whole_input(server):
    cached = {"cacheConfig": {"key": "${userInput}", "ttlInSecond": 60}}
    asking = workflow(chat(fields=cached, instructions="You serve ${workflow.input.name}.", userInput="My balance?"))

    runs = [server.wait_for(server.start(asking, {"name": name})) for name in ("a", "b", "a")]

    assert [run["output"]["result"] for run in runs] == ["answer 1", "answer 2", "answer 1"]
