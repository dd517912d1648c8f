"""A job with a rate of 1 takes one run, and then waits for the test's clock. The tests change runs in that pause."""

import pytest
from sqlalchemy import func, select

from podium_engine.features.bulk import runner, selection, service
from podium_engine.store.schema.bulk import bulk_jobs, bulk_results
from tests.integration.access.helpers import make_key, signed_in
from tests.support.bulk import JOBS, counts, create, ended, outcomes, preview, results, wait_for_applied
from tests.support.definitions import fork, loop, simple, wait, workflow
from tests.support.operators import try_catch
from tests.support.waiting import at_once


def failed_runs(podium, count):
    run_ids = [podium.start(workflow(simple("a"))) for _ in range(count)]
    for task in podium.poll_many("a", count):
        podium.fail(task)
    return run_ids


def waiting_runs(podium, count, name="flow"):
    return [podium.start(workflow(wait("w"), name=name)) for _ in range(count)]


def test_each_action_reaches_every_match_and_no_other_run(podium, monkeypatch):
    monkeypatch.setattr(selection, "SELECTED_PER_SLICE", 2)
    monkeypatch.setattr(runner, "RUNS_PER_SLICE", 3)
    run_ids, [other] = waiting_runs(podium, 7), waiting_runs(podium, 1, "other")
    for action, status, fields in [
        ("pause", "PAUSED", {}),
        ("resume", "RUNNING", {}),
        ("terminate", "TERMINATED", {"reason": "A bad deploy"}),
        ("retry", "RUNNING", {}),
    ]:
        job = ended(podium, create(podium, action, "workflowType=flow", **fields))
        assert (job["status"], job["selected"], counts(job)) == ("COMPLETED", 7, {"applied": 7})
        assert list(results(podium, job["id"])) == run_ids
        assert {podium.status(each) for each in run_ids} == {status}
        assert podium.run(run_ids[0]).get("reasonForIncompletion") == fields.get("reason")
        assert podium.records(other) == ["w IN_PROGRESS"]
    listed = podium.get(JOBS, start=1, size=2)
    assert (listed["totalHits"], [each["request"]["action"] for each in listed["results"]]) == (
        4,
        ["terminate", "resume"],
    )
    assert podium.get(JOBS, status="RUNNING")["totalHits"] == 0


def test_a_run_that_changes_before_its_turn_is_skipped_and_says_why(podium, clock):
    first, failed_again, terminated, removed, last = failed_runs(podium, 5)
    job_id = create(podium, "retry", "status=FAILED", ratePerSecond=1)
    wait_for_applied(podium, job_id, 1)
    podium.fail("a")
    podium.call("POST", f"/workflow/{failed_again}/retry")
    podium.fail("a")
    podium.call("DELETE", f"/workflow/{terminated}")
    podium.call("DELETE", f"/workflow/{removed}/remove")
    failed_runs(podium, 1)
    clock.advance(1)

    assert {run_id: (each["outcome"], each.get("detail")) for run_id, each in results(podium, job_id).items()} == {
        first: ("APPLIED", None),
        failed_again: ("SKIPPED", "It has been reopened since it was selected."),
        terminated: ("SKIPPED", "It no longer matches the query. It is TERMINATED."),
        removed: ("SKIPPED", "It has been removed."),
        last: ("APPLIED", None),
    }
    assert podium.records(first) == podium.records(failed_again) == ["a FAILED", "a FAILED"]
    assert list(results(podium, job_id, outcome="SKIPPED", start=1, size=1)) == [terminated]
    assert list(results(podium, job_id, start=3)) == [removed, last]
    assert list(results(podium, job_id, workflowId=last)) == [last]
    assert not results(podium, job_id, workflowId=last, outcome="SKIPPED")
    assert podium.get(f"{JOBS}/{job_id}/results", outcome="SKIPPED", size=0)["totalHits"] == 3


def test_free_text_selects_what_a_search_finds_and_no_masked_value(podium):
    plain, masking = workflow(wait("w")), workflow(wait("w"), name="masking", maskedFields=["note"])
    wanted = podium.start(plain, {"note": "Fragile glass"})
    others = [podium.start(plain, {"note": "sturdy"}), podium.start(masking, {"note": "fragile"})]
    assert preview(podium, "pause", "status=RUNNING", freeText="fragile")["matched"] == 1
    assert outcomes(podium, create(podium, "pause", "", freeText="fragile")) == {wanted: "APPLIED"}
    assert {podium.status(each) for each in others} == {"RUNNING"}


def test_free_text_is_shown_without_its_secret_and_still_selects_by_it(podium):
    wanted = podium.start(workflow(wait("w")), correlationId="open sesame")
    podium.http.put("/secrets/WORD", content="open sesame").raise_for_status()
    job_id = create(podium, "pause", "", freeText="open sesame")
    assert outcomes(podium, job_id) == {wanted: "APPLIED"}
    assert ended(podium, job_id)["request"]["freeText"] == "[redacted]"


def test_a_query_can_name_an_indexed_field(podium):
    podium.register(workflow(wait("w"), indexedFields=["input.orderId"]))
    wanted, _ = (podium.start("flow", {"orderId": order_id}) for order_id in ("123", "124"))
    assert outcomes(podium, create(podium, "pause", 'input.orderId="123"')) == {wanted: "APPLIED"}
    assert podium.http.post(JOBS, json={"action": "pause", "query": 'input.other="123"'}).status_code == 400


def test_a_job_fails_once_its_field_is_no_longer_indexed(podium, clock):
    podium.register(workflow(wait("w"), indexedFields=["input.shop"]))
    for _ in range(2):
        podium.start("flow", {"shop": "a"})
    job_id = create(podium, "pause", 'input.shop="a"', ratePerSecond=1)
    wait_for_applied(podium, job_id, 1)
    podium.register(workflow(wait("w")))
    clock.advance(1)
    job = ended(podium, job_id)
    assert (job["status"], counts(job)) == ("FAILED", {"applied": 1, "canceled": 1})
    assert "input.shop" in job["reason"]


def test_a_run_started_after_the_job_is_not_selected(podium, clock, monkeypatch):
    monkeypatch.setattr(selection, "SELECTED_PER_SLICE", 1)
    [early] = waiting_runs(podium, 1)
    clock.advance(10)
    waiting_runs(podium, 1)
    clock.now -= 5000
    assert outcomes(podium, create(podium, "pause", "workflowType=flow")) == {early: "APPLIED"}


def test_a_job_keeps_to_its_rate_lets_others_pass_and_can_be_cancelled(podium, clock):
    run_ids, others = waiting_runs(podium, 7), waiting_runs(podium, 1, "other")
    job_id = create(podium, "pause", "workflowType=flow", ratePerSecond=2)
    wait_for_applied(podium, job_id, 2)
    clock.advance(0.999)
    assert outcomes(podium, create(podium, "pause", "workflowType=other")) == {others[0]: "APPLIED"}
    assert counts(podium.get(f"{JOBS}/{job_id}")) == {"applied": 2, "pending": 5}
    clock.advance(60)
    wait_for_applied(podium, job_id, 4)

    for _ in range(2):
        job = podium.call("POST", f"{JOBS}/{job_id}/cancel").json()
        assert (job["status"], counts(job)) == ("CANCELED", {"applied": 4, "canceled": 3})
    clock.advance(60)
    later = ended(podium, create(podium, "resume", "workflowType=other"))
    assert [podium.status(each) for each in run_ids] == ["PAUSED"] * 4 + ["RUNNING"] * 3
    assert list(results(podium, job_id, outcome="CANCELED")) == run_ids[4:]
    assert not results(podium, job_id, outcome="PENDING")
    assert podium.http.post(f"{JOBS}/{later['id']}/cancel").status_code == 409


def test_a_second_holds_a_whole_number_of_slices():
    assert list(map(runner.slice_size, (None, 0.1, 7, 100, 150, 1000))) == [100, 1, 7, 100, 75, 100]


def test_the_preview_foretells_a_retry_on_the_latest_definition_and_changes_nothing(podium):
    podium.register(workflow(simple("charge"), simple("ship")))
    run_ids = [podium.start("flow") for _ in range(3)]
    for _ in run_ids:
        podium.complete("charge")
        podium.fail("ship")
    ends_itself = {"name": "t", "taskReferenceName": "t", "type": "TERMINATE"}
    refused = podium.start(workflow(ends_itself | {"inputParameters": {"terminationStatus": "FAILED"}}, name="other"))
    podium.register(workflow(simple("charge"), simple("ship"), simple("notify")))

    shown = preview(podium, "retry", "status=FAILED", latestDefinition=True)
    assert (shown["matched"], shown["sampled"], counts(shown)) == (4, 4, {"applied": 3, "refused": 1})
    assert shown["willRun"] == [{"referenceTaskName": "ship", "count": 3}]
    assert shown["kept"] == [{"referenceTaskName": "charge", "count": 3}]
    partial = preview(podium, "retry", "status=FAILED", sampleSize=2)
    assert (partial["matched"], partial["sampled"], counts(partial)) == (4, 2, {"applied": 2})
    assert {podium.status(each) for each in run_ids} == {"FAILED"}
    assert podium.get(JOBS)["totalHits"] == 0

    done = results(podium, create(podium, "retry", "status=FAILED", latestDefinition=True))
    assert list(done.values()) == shown["results"]
    assert done[refused]["outcome"] == "REFUSED"
    for task in podium.poll_many("ship", 9):
        podium.complete(task)
    assert [len(podium.poll_many(name, 9)) for name in ("charge", "notify")] == [0, 3]


def test_an_action_that_a_run_does_not_need_is_skipped_and_one_that_it_cannot_take_is_refused(podium):
    [failed], (paused, running) = failed_runs(podium, 1), waiting_runs(podium, 2)
    podium.call("PUT", f"/workflow/{paused}/pause")
    shown = preview(podium, "pause", "", all=True)["results"]
    done = results(podium, create(podium, "pause", "", all=True))
    assert list(done.values()) == shown
    assert {run_id: (each["outcome"], each.get("detail")) for run_id, each in done.items()} == {
        failed: ("REFUSED", "It is FAILED, so it cannot be paused."),
        paused: ("SKIPPED", "It is already PAUSED."),
        running: ("APPLIED", None),
    }


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({}, "query"),
        ({"query": " AND "}, "query"),
        ({"query": "stauts=FAILED"}, "query"),
        ({"all": True, "ratePerSecond": 0}, "ratePerSecond"),
        ({"all": True, "ratePerSecond": "NaN"}, "ratePerSecond"),
        ({"query": "correlationId=a\0"}, "query"),
        ({"all": True, "latestDefinition": True}, "latestDefinition"),
        ({"all": True, "action": "retry", "reason": "why"}, "reason"),
        ({"all": True, "action": "remove"}, "action"),
        ({"all": True, "dryRun": True}, "dryRun"),
        ({"all": True, "idempotencyKey": "k" * 256}, "idempotencyKey"),
    ],
)
def test_a_wrong_request_is_refused_and_makes_no_job(shared_podium, fields, path):
    for route in (JOBS, f"{JOBS}/preview"):
        response = shared_podium.http.post(route, json={"action": "terminate", **fields})
        assert response.status_code == 400
        assert [each["path"] for each in response.json()["validationErrors"]] == [path]
    assert shared_podium.get(JOBS)["totalHits"] == 0


def test_requests_with_one_idempotency_key_make_one_job(podium):
    [run_id] = failed_runs(podium, 1)
    made = at_once(*[lambda: create(podium, "retry", "status=FAILED", idempotencyKey="k")] * 4)
    ended(podium, made[0])
    podium.fail("a")
    body, header = {"action": "retry", "query": "status=FAILED"}, {"Idempotency-Key": "k"}
    assert {*made, podium.http.post(JOBS, json=body, headers=header).json()["id"]} == {made[0]}
    assert podium.http.post(JOBS, json=body | {"action": "terminate"}, headers=header).status_code == 409
    assert podium.get(JOBS)["totalHits"] == 1
    assert podium.records(run_id) == ["a FAILED", "a FAILED"]


def test_a_job_is_removed_with_its_results_30_days_after_its_end(podium, clock, monkeypatch):
    monkeypatch.setattr(service, "DELETED_PER_BATCH", 2)
    waiting_runs(podium, 5)
    old = ended(podium, create(podium, "pause", "status=RUNNING"))["id"]
    clock.advance(29 * 86_400)
    recent = ended(podium, create(podium, "resume", "status=PAUSED"))["id"]
    assert podium.get(JOBS)["totalHits"] == 2
    clock.advance(86_401)
    assert podium.http.get(f"{JOBS}/{old}").status_code == 404
    assert [each["id"] for each in podium.get(JOBS)["results"]] == [recent]

    left = []
    for _ in range(4):
        podium.on_loop(podium.engine.bulk_jobs.remove_old())
        left.append([podium.sql(select(func.count()).select_from(table))[0][0] for table in (bulk_jobs, bulk_results)])
    assert left == [[2, 8], [2, 6], [1, 5], [1, 5]]


def test_a_job_the_history_and_the_audit_log_name_who_made_and_who_cancelled_it(embed, database_url):
    server = embed(database_url, auth_enabled=True)
    ada, oz, viewer = (
        signed_in(server, make_key(server, role, name))
        for name, role in (("ada", "admin"), ("oz", "operator"), ("vi", "viewer"))
    )
    first, _ = waiting_runs(ada, 2)
    preview(oz, "pause", "status=RUNNING")
    job_id = create(oz, "pause", "status=RUNNING", ratePerSecond=1)
    wait_for_applied(viewer, job_id, 1)
    assert viewer.http.post(f"{JOBS}/{job_id}/cancel").status_code == 403
    ada.call("POST", f"{JOBS}/{job_id}/cancel")

    job = ended(viewer, job_id)
    assert (job["createdBy"], job["canceledBy"]) == ("oz", "ada")
    ada.call("DELETE", f"/workflow/{first}")
    ended(viewer, create(oz, "retry", "status=TERMINATED"))
    actors = {each["type"]: each["actor"] for each in viewer.get(f"/podium/workflows/{first}/history")["events"]}
    assert [actors[f"workflow.{kind}"] for kind in ("paused", "ended", "retried")] == ["oz", "ada", "oz"]
    entries = ada.get("/podium/audit", target=job_id)["results"]
    assert [(each["actor"], each["action"], each["status"]) for each in reversed(entries)] == [
        ("oz", "POST /api/podium/bulk-jobs", 200),
        ("vi", "POST /api/podium/bulk-jobs/{id}/cancel", 403),
        ("ada", "POST /api/podium/bulk-jobs/{id}/cancel", 200),
    ]


def test_the_preview_names_the_work_that_a_retry_may_repeat_or_pass_over(podium):
    def definition(*body):
        return workflow(try_catch(fork([simple("charge")], [loop(2, *body)]), [], [simple("unlock")]))

    podium.register(definition(simple("ship")))
    podium.start("flow")
    podium.take("charge")
    podium.complete("ship")
    podium.fail("ship")
    podium.complete("unlock")
    podium.register(definition(simple("ship"), simple("notify")))

    shown = preview(podium, "retry", "status=FAILED", latestDefinition=True)
    expected = {"interrupted": "charge", "discarded": "unlock", "skipped": "notify"}
    assert {key: shown[key] for key in expected} == {
        key: [{"referenceTaskName": name, "count": 1}] for key, name in expected.items()
    }
