"""Listing the replies that came before their tasks."""

from tests.support.definitions import wait, workflow


def test_kept_replies_are_listed_masked_and_in_pages_until_their_tasks_open(shared_podium):
    podium = shared_podium
    run_id = podium.start(workflow(*map(wait, ["first", "second", "third", "fourth"]), maskedFields=["card"]))
    podium.call("POST", f"/tasks/{run_id}/third/COMPLETED", {"text": "x" * 600_000})
    podium.call("POST", f"/tasks/{run_id}/second/COMPLETED", {"card": "4242-4242", "cents": 500})
    podium.call("POST", f"/tasks/{run_id}/fourth/FAILED", {"card": "4242-4242", "reasonForIncompletion": "4242-4242"})
    path = f"/podium/workflows/{run_id}/kept-replies"

    page = podium.get(path)
    assert (page["totalHits"], page["nextStart"]) == (3, 1)
    assert "output" not in page["results"][0]
    second, fourth = podium.get(path, start=1)["results"]
    assert (second["taskReferenceName"], second["output"]) == ("second", {"card": "***", "cents": 500})
    assert second["expireTime"] > second["receiveTime"] > 0
    assert (fourth["status"], "4242" in str(fourth)) == ("FAILED", False)

    podium.call("POST", f"/tasks/{run_id}/first/COMPLETED", {})
    podium.wait_for(run_id, "FAILED")
    assert podium.get(path) == {"totalHits": 0, "results": [], "nextStart": None}
