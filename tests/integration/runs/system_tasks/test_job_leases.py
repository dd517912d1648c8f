from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from podium_engine.runtime.jobs.leases import Leases
from podium_engine.store import jobs
from podium_engine.store.schema import jobs as jobs_table
from tests.support.definitions import fork, http, inline, simple, task, workflow
from tests.support.waiting import at_once, eventually
from tests.support.web_stub import WebStub


def test_a_slow_call_is_sent_once_however_many_leases_it_outlasts(pair, clock):
    with WebStub(held=True) as stub:
        run_id = pair[0].start(workflow(http("call", stub.url, readTimeOut=120_000), simple("b")))
        eventually(lambda: stub.requests)
        for _ in range(15):
            clock.advance(5)
            for server in pair:
                server.on_loop(server.engine.runners["http"].leases.renew())
                server.on_loop(server.engine.runners["http"].take_due())
        stub.may_answer.set()
        pair[1].wait_for(run_id, "b SCHEDULED")
    assert (len(stub.requests), pair[0].records(run_id)) == (1, ["call COMPLETED", "b SCHEDULED"])


def test_a_call_is_leased_in_the_commit_that_makes_it_and_leases_go_back_in_one(podium, monkeypatch):
    runner, leased_later, lease = podium.engine.runners["http"], [], jobs.lease
    monkeypatch.setattr("podium_engine.runtime.circuits.breakers._RECENT_SECONDS", 3600)
    monkeypatch.setattr(jobs, "lease", lambda *given, **named: leased_later.append(given) or lease(*given, **named))
    podium.on_loop(podium.engine.stop_intake())
    podium.on_loop(runner.take_due())
    runner.takes_new_jobs = True
    with WebStub(held=True) as stub:
        podium.start(workflow(fork(*([http(f"c{n}", stub.url, readTimeOut=120_000)] for n in range(3)))))
        eventually(lambda: len(stub.requests) == 3)
        assert (leased_later, podium.sql(select(jobs_table.c.attempts))) == ([], [(1,)] * 3)

        commits, database = [], podium.engine.database
        counting = SimpleNamespace(transaction=lambda: commits.append(1) or database.transaction())
        podium.on_loop(Leases(counting, "jobs").give_back(dict(zip(runner.leases.held, (0, 0, 5), strict=True))))
        assert (commits, podium.sql(select(jobs_table.c.attempts))) == ([1], [(0,)] * 3)
        stub.may_answer.set()


def test_a_server_with_the_role_api_leaves_its_calls_unleased(embed, postgres_url, monkeypatch):
    monkeypatch.setattr("podium_engine.runtime.circuits.breakers._RECENT_SECONDS", 3600)
    podium = embed(postgres_url, role="api")
    podium.on_loop(podium.engine.runners["http"].take_due())
    with WebStub() as stub:
        podium.start(workflow(http("call", stub.url)))
        assert podium.sql(select(jobs_table.c.attempts)) == [(0,)]


def test_the_result_of_a_call_from_before_a_rerun_is_dropped(podium):
    with WebStub(b'"old"', held=True) as old, WebStub(b'"new"', held=True) as new:
        run_id = podium.start(workflow(http("call", old.url, readTimeOut=60_000)))
        eventually(lambda: old.requests)
        podium.call("DELETE", f"/workflow/{run_id}")
        again = {"uri": new.url, "method": "GET", "readTimeOut": 60_000}
        podium.call(
            "POST",
            f"/workflow/{run_id}/rerun",
            {"reRunFromTaskId": podium.task(run_id, "call")["taskId"], "taskInput": again},
        )
        eventually(lambda: new.requests)

        old.may_answer.set()
        eventually(lambda: len(podium.engine.runners["http"].leases.held) == 1)
        assert podium.status(run_id) == "RUNNING"
        new.may_answer.set()
        assert "new" in podium.wait_for(run_id)["output"]["response"]["body"]


def test_a_denied_address_fails_the_task_and_is_never_called(embed, database_url):
    podium = embed(database_url, http_deny=["127.0.0.0/8"])
    with WebStub() as stub:
        run = podium.wait_for(podium.start(workflow(http("call", stub.url))), "FAILED")
    assert ("127.0.0.1" in run["reasonForIncompletion"], stub.requests) == (True, [])


@pytest.mark.parametrize(
    "script", ["while (true) {}", "const all = []; while (true) all.push('x'.repeat(1e8) + all.length)"]
)
def test_a_runaway_script_fails_its_own_task_while_other_runs_go_on(embed, database_url, script):
    podium = embed(database_url, script_timeout_seconds=0.5)
    bad, good = at_once(
        lambda: podium.start(workflow(inline("bad", script))), lambda: podium.start(workflow(inline("ok", "6 * 7")))
    )
    assert podium.wait_for(good)["output"] == {"result": 42}
    [record] = podium.wait_for(bad, "FAILED")["tasks"]
    assert record["outputData"]["error"] == record["reasonForIncompletion"] != ""


@pytest.fixture
def suspended(podium, monkeypatch):
    """A run whose decision waits for a script, and the function that lets the script run."""
    held_back = []
    monkeypatch.setattr(podium.engine.runners["scripts"], "run", lambda job, _: held_back.append(job))
    left = [simple("a"), inline("calc", "1"), simple("after_calc")]
    run_id = podium.start(workflow(fork(left, [simple("b"), simple("after_b")])))
    podium.complete("a")

    def let_it_run():
        monkeypatch.undo()
        podium.on_loop(_run(podium.engine.runners["scripts"], held_back[0]))

    return run_id, let_it_run


async def _run(runner, job):
    runner.run(job, ())
    await runner.leases.stop()


def test_a_result_that_comes_during_a_script_is_acted_on_at_once(podium, suspended):
    run_id, let_it_run = suspended
    podium.complete("b")
    assert podium.records(run_id)[-2:] == ["calc IN_PROGRESS", "after_b SCHEDULED"]
    let_it_run()
    assert podium.records(run_id)[-3:] == ["calc COMPLETED", "after_b SCHEDULED", "after_calc SCHEDULED"]


def test_terminating_does_not_wait_for_a_script(podium, suspended):
    run_id, let_it_run = suspended
    podium.call("DELETE", f"/workflow/{run_id}")
    let_it_run()
    assert (podium.status(run_id), podium.records(run_id)[-1]) == ("TERMINATED", "calc CANCELED")


def test_a_script_whose_server_died_runs_again_when_its_lease_ends(podium, suspended, clock, monkeypatch):
    run_id, _ = suspended
    monkeypatch.undo()
    clock.advance(15)
    podium.wait_for(run_id, "after_calc SCHEDULED")
    assert podium.task(run_id, "calc")["retryCount"] == 0


def test_a_full_inbox_asks_the_sender_to_try_later(podium, monkeypatch):
    monkeypatch.setattr("podium_engine.decider.messages.inbox.MAX_UNPULLED_MESSAGES", 2)
    run_id = podium.start(workflow(simple("a"), task("PULL_WORKFLOW_MESSAGES", "pull", {"batchSize": 9})))
    answers = [podium.http.post(f"/workflow/{run_id}/messages", json={"n": n}).status_code for n in range(3)]
    podium.complete("a")
    assert answers == [200, 200, 429]
    assert [message["payload"] for message in podium.run(run_id)["output"]["messages"]] == [{"n": 0}, {"n": 1}]


def test_an_update_for_a_task_that_a_script_is_holding_up_waits_for_it(podium, suspended):
    run_id, let_it_run = suspended
    with ThreadPoolExecutor() as pool:
        updating = pool.submit(podium.call, "POST", f"/tasks/{run_id}/after_calc/COMPLETED", {})
        eventually(lambda: updating.done() or not podium.engine.commit_loop.is_idle)
        let_it_run()
        assert updating.result().text == podium.task(run_id, "after_calc")["taskId"]


def test_a_run_terminated_between_two_tasks_can_be_retried(podium):
    run_id = podium.start(workflow(simple("a"), simple("b")))
    podium.call("PUT", f"/workflow/{run_id}/pause")
    podium.complete("a")
    podium.call("DELETE", f"/workflow/{run_id}")
    podium.call("POST", f"/workflow/{run_id}/retry")
    assert podium.records(run_id) == ["a COMPLETED", "b SCHEDULED"]
