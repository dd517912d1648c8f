"""Adding `indexedFields` to a workflow that already has runs."""

import pytest

from podium_engine.features.search import backfill
from podium_engine.features.search.backfill import Backfills
from tests.integration.races.test_staged_races import holding
from tests.integration.search.test_indexed_fields import found, indexing, refusal, rows_of
from tests.support.bulk import JOBS, create, outcomes, preview
from tests.support.definitions import simple, workflow
from tests.support.postgres import query
from tests.support.waiting import eventually


@pytest.fixture
def by_hand(monkeypatch):
    """Servers index two runs at a time, and only when the test calls the returned function."""
    monkeypatch.setattr(backfill, "RUNS_PER_SLICE", 2)
    monkeypatch.setattr(backfill, "FOLLOW_UP_SECONDS", 0)
    # On Postgres any reader of the catalog, such as autovacuum, could otherwise make a step wait instead of indexing.
    monkeypatch.setattr(backfill, "_MAX_WAIT_FOR_BATCHES_SECONDS", 0)
    monkeypatch.setattr(Backfills, "loops", lambda _: [])
    return lambda podium: podium.on_loop(podium.engine.searches._backfills.step())


def start_orders(podium, count):
    podium.register(workflow(simple("order"), name="order"))
    return [podium.start("order", {"id": n, "shop": "s"}) for n in range(count)]


def test_the_runs_of_every_version_are_indexed_in_slices(podium, monkeypatch):
    monkeypatch.setattr(backfill, "RUNS_PER_SLICE", 3)
    monkeypatch.setattr(backfill, "_ROWS_PER_SLICE", 4)
    monkeypatch.setattr(backfill, "FOLLOW_UP_SECONDS", 60)
    runs = start_orders(podium, 7)
    ended = podium.take("order")
    podium.complete(ended, {"total": 5})
    podium.register(indexing("order", "input.id", "input.shop", "output.total", version=2))

    assert found(podium, "input.shop=s") == set(runs)
    assert found(podium, "input.id=6") == {runs[6]}
    assert found(podium, "output.total=5") == {ended["workflowInstanceId"]}


def test_the_servers_loop_finishes_a_backfill_that_no_request_waits_for(podium, monkeypatch):
    monkeypatch.setattr(backfill, "FOLLOW_UP_SECONDS", 0)
    [run] = start_orders(podium, 1)
    podium.register(indexing("order", "input.shop"))
    eventually(lambda: rows_of(podium, run))
    assert found(podium, "input.shop=s") == {run}


def test_a_search_is_refused_until_the_last_run_is_indexed_and_a_restart_loses_nothing(by_hand, embed, database_url):
    podium = embed(database_url)
    runs = start_orders(podium, 5)
    podium.register(indexing("order", "input.shop"), indexing("other", "input.shop"))
    other = podium.start("other", {"shop": "s"})
    by_hand(podium)
    assert "still indexing input.shop in the existing runs of order, and has" in refusal(podium, "input.shop=s", 503)
    assert found(podium, "workflowType=other AND input.shop=s") == {other}
    reached = podium.run(runs[1])["createTime"]
    assert podium.get("/podium/indexed-fields", size=1) == {
        "totalHits": 2,
        "results": [{"workflowType": "order", "field": "input.shop", "indexing": True, "indexedUntil": reached}],
    }
    assert podium.get("/podium/indexed-fields", workflowType="other")["results"] == [
        {"workflowType": "other", "field": "input.shop", "indexing": False}
    ]

    podium.stop()
    podium = embed(database_url)
    podium.call("DELETE", f"/workflow/{runs[0]}")
    podium.call("POST", f"/workflow/{runs[0]}/rerun", {"workflowInput": {"shop": "moved"}})
    by_hand(podium)
    refusal(podium, "input.shop=s", 503)
    assert by_hand(podium) is None
    assert (found(podium, "input.shop=s"), found(podium, "input.shop=moved")) == ({*runs[1:], other}, {runs[0]})


def test_another_field_starts_the_backfill_again_and_leaves_finished_fields_searchable(by_hand, podium):
    runs = start_orders(podium, 3)
    podium.register(indexing("order", "output.total"))
    assert [by_hand(podium) is None for _ in range(2)] == [False, True]
    podium.register(indexing("order", "output.total", "input.id"))
    by_hand(podium)
    podium.register(indexing("order", "output.total", "input.id", "input.shop"))
    by_hand(podium)
    refusal(podium, "input.id=0", 503)
    assert found(podium, "output.total=5") == set()
    by_hand(podium)
    assert found(podium, "input.shop=s AND input.id IN (0, 1, 2)") == set(runs)


def test_a_slice_has_a_limit_in_bytes_but_takes_at_least_one_run(by_hand, podium, monkeypatch):
    monkeypatch.setattr(backfill, "RUNS_PER_SLICE", 100)
    monkeypatch.setattr(backfill, "_BYTES_PER_SLICE", 100)
    runs = [*start_orders(podium, 3), podium.start("order", {"shop": "s", "note": "n" * 200}), *start_orders(podium, 1)]
    podium.register(indexing("order", "input.shop"))
    indexed = []
    for _ in range(3):
        by_hand(podium)
        indexed.append(sum(rows_of(podium, run) for run in runs))
    assert (indexed, found(podium, "input.shop=s")) == ([3, 4, 5], set(runs))


def test_a_search_finishes_a_small_backfill_itself(by_hand, podium, monkeypatch):
    runs = start_orders(podium, 3)
    podium.register(indexing("order", "input.shop"))
    monkeypatch.setattr(backfill, "FOLLOW_UP_SECONDS", 60)
    assert found(podium, "input.shop=s") == set(runs)


def test_a_bulk_job_is_refused_during_a_backfill_and_finishes_a_small_one_itself(by_hand, podium, monkeypatch):
    runs = start_orders(podium, 3)
    podium.register(indexing("order", "input.shop"))
    by_hand(podium)
    for path in (JOBS, f"{JOBS}/preview"):
        assert podium.http.post(path, json={"action": "pause", "query": "input.shop=s"}).status_code == 503

    monkeypatch.setattr(backfill, "FOLLOW_UP_SECONDS", 60)
    assert preview(podium, "pause", "input.shop=s")["matched"] == 3
    monkeypatch.setattr(backfill, "FOLLOW_UP_SECONDS", 0)
    podium.register(indexing("order", "input.shop", "input.id"))
    monkeypatch.setattr(backfill, "FOLLOW_UP_SECONDS", 60)
    job_id = create(podium, "pause", "input.shop=s AND input.id IN (0, 2)")
    assert outcomes(podium, job_id) == {runs[0]: "APPLIED", runs[2]: "APPLIED"}


def test_a_backfill_waits_for_a_batch_that_began_before_the_registration(by_hand, embed, postgres_url, monkeypatch):
    monkeypatch.setattr(backfill, "_MAX_WAIT_FOR_BATCHES_SECONDS", 600)
    podium = embed(postgres_url)
    [run] = start_orders(podium, 1)
    query(postgres_url, "CREATE TABLE uncommitted AS SELECT * FROM executions")
    query(postgres_url, "DELETE FROM executions")
    with holding(postgres_url, "SELECT revision FROM catalog", "INSERT INTO executions SELECT * FROM uncommitted"):
        podium.register(indexing("order", "input.shop"))
        assert [by_hand(podium) is None for _ in range(2)] == [False, False]
        refusal(podium, "input.shop=s", 503)
    while by_hand(podium):
        pass
    assert found(podium, "input.shop=s") == {run}


def test_a_backfill_does_not_pass_a_run_that_is_being_changed(by_hand, embed, postgres_url):
    podium = embed(postgres_url)
    first, busy = start_orders(podium, 2)
    podium.register(indexing("order", "input.shop"))
    with holding(postgres_url, f"""UPDATE executions SET input = '{{"shop":"new"}}' WHERE id = '{busy}'"""):
        by_hand(podium)
        refusal(podium, "input.shop=s", 503)
    while by_hand(podium):
        pass
    assert (found(podium, "input.shop=s"), found(podium, "input.shop=new")) == ({first}, {busy})
