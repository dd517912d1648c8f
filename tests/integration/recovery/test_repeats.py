"""An operator's request has one effect however often it is sent, and does only what its preview showed."""

from tests.support.definitions import simple, sub, task, wait, workflow


def send(podium, method, path, body=None, key=None):
    return podium.http.request(method, path, json=body, headers={"Idempotency-Key": key} if key else {})


def test_a_repeated_pause_resume_or_termination_does_not_undo_what_happened_since(shared_podium):
    podium = shared_podium
    run_id = podium.start(workflow(wait("gate")))
    run = f"/workflow/{run_id}"
    for method, path, undoing, status in (
        ("PUT", f"{run}/pause", ("PUT", f"{run}/resume"), "RUNNING"),
        ("DELETE", run, ("POST", f"{run}/restart"), "RUNNING"),
        ("POST", f"/podium/workflows/{run_id}/terminate-tree", ("POST", f"{run}/restart"), "RUNNING"),
    ):
        assert send(podium, method, path, key=path).status_code == 200
        podium.call(*undoing)
        assert send(podium, method, path, key=path).status_code == 200
        assert podium.status(run_id) == status

    for _ in range(2):
        podium.call("PUT", f"{run}/pause")
        assert send(podium, "PUT", f"{run}/resume", key="resume").status_code == 200
    assert send(podium, "DELETE", run, key="resume").status_code == 409
    assert podium.status(run_id) == "PAUSED"


def test_ending_an_attempt_never_ends_the_one_that_took_its_place(shared_podium):
    podium = shared_podium
    run_id = podium.start(workflow(wait("gate")))
    first = podium.task(run_id, "gate")["taskId"]
    path, result = f"/podium/workflows/{run_id}/tasks/{first}/end", {"status": "FAILED", "reason": "It never came."}

    assert send(podium, "POST", path, result, "one").status_code == 204
    assert podium.task(run_id, "gate")["reasonForIncompletion"] == "It never came."
    for recovery, refusal in ("retry", 409), ("restart", 404):
        podium.call("DELETE", f"/workflow/{run_id}")
        podium.call("POST", f"/workflow/{run_id}/{recovery}")
        assert send(podium, "POST", path, result, "one").status_code == 204
        assert send(podium, "POST", path, result, "two").status_code == refusal
        assert podium.records(run_id)[-1] == "gate IN_PROGRESS"
    assert send(podium, "POST", path.replace(first, "nothing"), result).status_code == 404


def test_a_recovery_is_refused_if_the_run_or_its_latest_definition_changed_after_the_preview(shared_podium):
    podium = shared_podium
    podium.register(workflow(sub("part", workflow(simple("previewed"), name="part")), name="previewed"))
    run_id = podium.call("POST", "/workflow/previewed", {}).text
    podium.fail("previewed")
    podium.wait_for(run_id, "FAILED")
    path = f"/podium/workflows/{run_id}/retry"

    def previewed():
        shown = send(podium, "POST", path, {"latestDefinition": True, "dryRun": True}).json()
        return {"latestDefinition": True, "expectedFingerprint": shown["fingerprint"]}

    stale = previewed()
    podium.call("POST", path)
    podium.fail("previewed")
    podium.wait_for(run_id, "FAILED")
    assert send(podium, "POST", path, stale).status_code == 409

    podium.register(workflow(sub("part", workflow(simple("previewed", {"n": 1}), name="part")), name="previewed"))
    stale = previewed()
    podium.register(workflow(sub("part", workflow(simple("previewed", {"n": 2}), name="part")), name="previewed"))
    assert send(podium, "POST", path, stale).status_code == 409
    assert podium.status(run_id) == "FAILED"

    assert send(podium, "POST", path, previewed()).status_code == 200
    assert podium.take("previewed")["inputData"] == {"n": 2}


def test_a_tree_counts_the_open_runs_that_its_root_led_to(shared_podium):
    podium = shared_podium
    podium.register(workflow(sub("part", workflow(wait("gate"), name="part")), name="follower"))
    run_id = podium.start(workflow(task("START_WORKFLOW", "start", {"startWorkflow": {"name": "follower"}})))
    follower = podium.wait_for(run_id)["tasks"][0]["outputData"]["workflowId"]
    podium.wait_for(follower, "part IN_PROGRESS")

    assert podium.get(f"/podium/workflows/{follower}/tree") == {"rootId": run_id, "openRuns": 2, "truncated": False}
