"""Counting tokens, and budgets."""

import shutil
import threading
from types import SimpleNamespace

import httpx
import pytest
from sqlalchemy import select

from podium_engine.plugin import TaskFailed, Tokens, in_thread
from podium_engine.store.schema.tokens import token_budgets, token_calls, token_reservations, token_totals
from tests.support.added_types import add_type
from tests.support.definitions import for_each, loop, simple, sub, task, workflow
from tests.support.llm_tasks import chat
from tests.support.model_stand_ins import StandIn
from tests.support.waiting import eventually


@pytest.fixture
def provider(monkeypatch):
    """Adds the type PAID, each of whose calls uses 10 tokens."""
    state = SimpleNamespace(calls=[], may_answer=threading.Event())
    state.may_answer.set()

    async def run(task_input, context):
        async def call():
            state.calls.append(context.task_id)
            await in_thread(state.may_answer.wait)

        await context.spend_tokens(call, lambda _: Tokens(7, 3), provider="p", model="m", at_most=10)
        if context.retry_count < task_input.get("failures", 0):
            raise TaskFailed("The answer is useless.")
        return {"tokenUsed": 999}

    add_type(monkeypatch, "PAID", run)
    yield state
    state.may_answer.set()


@pytest.fixture
def server(provider, embed, database_url):
    return embed(database_url)


def paid(ref="paid", input=None, **fields):
    return task("PAID", ref, input or {}, **fields)


def tokens(server, run_id):
    return server.get(f"/podium/workflows/{run_id}/tokens")


def test_every_call_counts_once_for_the_tree_whatever_becomes_of_its_task(server, provider):
    retried = paid("retried", {"failures": 1}, taskDefinition={"name": "retried", "retryDelaySeconds": 0})
    child = workflow(for_each([1, 2], paid()), name="child")
    run_id = server.start(workflow(retried, loop(3, paid(), keepLastN=1), sub("child", child), simple("claims")))
    server.complete(server.take("claims"), {"tokenUsed": 500, "promptTokens": 500})
    server.wait_for(run_id)

    expected = {"promptTokens": 49, "completionTokens": 21, "totalTokens": 70, "calls": 7, "budgets": []}
    assert tokens(server, run_id) == expected
    of_tasks = [
        server.get(f"/podium/tasks/{server.task(run_id, ref)['taskId']}/tokens") for ref in ("retried", "child")
    ]
    assert [each["totalTokens"] for each in of_tasks] == [10, 20]

    server.call("POST", f"/workflow/{run_id}/restart").raise_for_status()
    server.take("claims")
    assert tokens(server, run_id)["totalTokens"] == 140 == 10 * len(provider.calls)


def test_an_answer_counts_after_its_run_was_terminated_and_goes_when_the_run_is_removed(server, provider):
    provider.may_answer.clear()
    run_id = server.start(workflow(paid()), tokenBudget=100)
    eventually(lambda: provider.calls)
    server.call("DELETE", f"/workflow/{run_id}").raise_for_status()
    eventually(lambda: not server.engine.runners["PAID"].leases.held)
    provider.may_answer.set()
    eventually(lambda: tokens(server, run_id)["totalTokens"] == 10)

    kept = server.wait_for(server.start(workflow(paid()), tokenBudget=100))["workflowId"]
    server.call("DELETE", f"/workflow/{run_id}/remove", archiveWorkflow=False).raise_for_status()
    for _ in range(2):
        server.on_loop(server.engine.tokens.delete_unused())
    for table in (token_calls, token_totals, token_budgets):
        assert [str(row[0]) for row in server.sql(select(table.c.execution_id))] == [kept]


def test_a_used_up_budget_stops_calls_until_it_is_raised(server, provider):
    last = paid("c", taskDefinition={"name": "c", "retryCount": 3, "retryDelaySeconds": 0})
    run_id = server.start(workflow(paid("a"), sub("child", workflow(paid("b"), last, name="child")), tokenBudget=15))
    server.wait_for(run_id, "FAILED")

    child_id = server.task(run_id, "child")["subWorkflowId"]
    assert server.records(child_id) == ["b COMPLETED", "c FAILED_WITH_TERMINAL_ERROR"]
    assert "is used up: 20 of 15 tokens" in str(server.get(f"/podium/workflows/{run_id}/explain"))
    assert tokens(server, child_id)["budgets"] == [{"workflowId": run_id, "tokenBudget": 15, "totalTokens": 20}]

    path = f"/podium/workflows/{run_id}/token-budget"
    assert [server.http.put(path, json=body).status_code for body in ({}, {"tokenBudget": 0})] == [400, 400]
    assert server.call("PUT", path, {"tokenBudget": 21}).json()["tokenBudget"] == 21
    server.call("POST", f"/podium/workflows/{run_id}/retry", {}).raise_for_status()
    server.wait_for(run_id)
    assert len(provider.calls) == 3


def test_a_starts_budget_replaces_the_definitions_and_a_child_may_have_its_own(server):
    child = workflow(paid("a"), paid("b"), name="child", tokenBudget=10)
    run_id = server.start(workflow(paid(), sub("child", child), tokenBudget=1), tokenBudget=1000)

    failed = server.wait_for(run_id, "FAILED")

    assert f"workflow {server.task(run_id, 'child')['subWorkflowId']} is used up" in failed["reasonForIncompletion"]
    assert tokens(server, run_id)["totalTokens"] == 20


def test_a_plugins_call_waits_until_the_reservation_of_a_dead_server_expires(
    provider, embed, postgres_url, clock, monkeypatch
):
    monkeypatch.setattr("podium_engine.task_types.added.job.is_plugin", lambda _: True)
    monkeypatch.setattr("podium_engine.task_types.added.paid_calls._PATIENCE_SECONDS", 0.05)
    server = embed(postgres_url)
    run_id = server.start(workflow(simple("gate"), paid()), tokenBudget=10)
    reservation = {"execution_id": run_id, "call_id": run_id, "tokens": 10, "expires_at": clock(0) + 15_000}
    server.sql(token_reservations.insert().values(reservation))
    server.complete(server.take("gate"))
    eventually(lambda: "rest of the token budget" in str(server.get(f"/podium/workflows/{run_id}/explain")))
    assert not provider.calls

    clock.advance(15)

    server.wait_for(run_id)
    assert tokens(server, run_id)["totalTokens"] == 10


def test_a_reservation_lasts_while_its_call_is_in_flight(server, provider, clock):
    provider.may_answer.clear()
    server.start(workflow(paid()), tokenBudget=10)
    eventually(lambda: provider.calls)
    clock.advance(10)

    server.on_loop(server.engine.token_meter.loops()[0].step())

    assert list(map(tuple, server.sql(select(token_reservations.c.expires_at)))) == [(clock(0) + 15_000,)]
    provider.may_answer.set()
    eventually(lambda: not server.sql(select(token_reservations.c.tokens)))


def test_a_wide_fork_on_two_servers_overshoots_by_less_than_one_call(provider, pair):
    provider.may_answer.clear()
    first, second = pair
    run_id = first.start(workflow(for_each(list(range(100)), paid(), maxConcurrency=100)), tokenBudget=45)
    eventually(lambda: len(provider.calls) >= 5 and all(each.engine.runners["PAID"].leases.held for each in pair))
    provider.may_answer.set()

    first.wait_for(run_id, "FAILED")

    assert (len(provider.calls), tokens(second, run_id)["totalTokens"]) == (5, 50)


def test_models_and_embeddings_are_in_the_metrics_and_cached_answers_are_not(
    embed, sqlite_template, tmp_path, monkeypatch
):
    monkeypatch.setattr("podium_engine.features.tokens.meter.MAX_MODELS", 1)
    cached = {"cacheConfig": {"key": "${userInput}", "ttlInSecond": 60}}
    embedding = task("LLM_GENERATE_EMBEDDINGS", "e", {"llmProvider": "openai", "model": "small", "text": "a b"})
    with StandIn() as models:
        models.configure(monkeypatch)
        server = embed(f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}")
        first = server.wait_for(server.start(workflow(chat(fields=cached), embedding), tokenBudget=100))
        again = server.wait_for(server.start(workflow(chat(fields=cached))))
        metrics = httpx.get(f"{server.url}/metrics", trust_env=False).text
        # In a loop, the conversation so far is not in the input.
        looped = server.wait_for(server.start(workflow(loop(2, chat(fields=cached)))))

    embedded = first["tasks"][1]["outputData"]["tokenUsed"]
    assert [tokens(server, each["workflowId"])["totalTokens"] for each in (first, again, looped)] == [
        18 + embedded,
        0,
        36,
    ]
    assert (
        'podium_tokens_total{kind="completion",model="gpt-4o-mini",namespace="default",provider="openai"} 7.0'
        in metrics
    )
    assert (
        f'podium_tokens_total{{kind="prompt",model="other",namespace="default",provider="other"}} {embedded}.0'
        in metrics
    )
