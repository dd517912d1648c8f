from tests.support.namespaces import create_namespace

FLOW = {"name": "order", "tasks": [{"name": "charge", "taskReferenceName": "charge", "type": "SIMPLE"}]}


def test_a_namespace_has_its_own_definitions_runs_and_queues(podium):
    with create_namespace(podium, "team-a") as team:
        team.register(FLOW)
        run_id = team.start("order")

        assert podium.get("/metadata/workflow") == []
        assert podium.http.get(f"/workflow/{run_id}").status_code == 404
        assert podium.poll("charge") is None
        team.complete("charge")
        assert team.status(run_id) == "COMPLETED"
    assert [each["name"] for each in podium.get("/podium/namespaces")] == ["default", "team-a"]
    assert podium.http.post("/podium/namespaces", json={"name": "team-a"}).status_code == 409
    assert podium.http.get(f"{podium.url}/ns/team-b/api/metadata/workflow").status_code == 404
