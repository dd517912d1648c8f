"""The example of a tool-calling loop."""

import json
import shutil

from tests.support.model_stand_ins import Said, StandIn
from workflows import runner

EXAMPLE = "support_assistant"


def read(name):
    return json.loads((runner.HERE / EXAMPLE / name).read_text())


def test_with_no_provider_a_scripted_worker_answers_and_says_so(embed, sqlite_template, tmp_path):
    server = embed(f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}")
    with runner.running(EXAMPLE, f"{server.url}/api"):
        small = runner.start(EXAMPLE, f"{server.url}/api")
        large = server.start(EXAMPLE, read("input.json") | {"request": "Refund A-2077."})
        answers = [server.wait_for(each)["output"]["answer"] for each in (small, large)]

    assert answers == [
        "[Scripted, not from a model] Order A-1042 has been refunded.",
        "[Scripted, not from a model] Order A-2077 was not refunded. A person refused this.",
    ]


def test_a_killed_server_repeats_no_finished_call_of_the_model_or_a_tool(launch, sqlite_template, tmp_path):
    with StandIn() as models:
        models.script(
            Said(calls=[("look_up_order", {"orderId": "A-1042"})]),
            Said(calls=[("refund_order", {"orderId": "A-1042", "amountCents": 4900})]),
            Said("It is refunded."),
        )
        server = launch(PODIUM_DATABASE_URL=f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}", **models.variables)
        server.call("POST", "/metadata/taskdefs", read("taskdefs.json")).raise_for_status()
        server.call("PUT", "/metadata/workflow", read("workflows.json")).raise_for_status()
        run_id = server.start(EXAMPLE, read("input.json"))
        server.complete(server.take("look_up_order"), {"paidCents": 4900})
        server.wait_for(run_id, "approval__2__1 IN_PROGRESS")

        server.kill()
        server.boot()

        assert server.poll("refund_order") is None
        server.call("POST", f"/tasks/{run_id}/approval__2__1/COMPLETED", {"approved": True}).raise_for_status()
        server.complete(server.take("refund_order"), {"refundedCents": 4900})
        assert server.wait_for(run_id)["output"] == {"answer": "It is refunded."}

    assert len(models.requests) == server.get(f"/podium/workflows/{run_id}/tokens")["calls"] == 3
    results = [each["content"] for each in models.requests[-1].body["messages"] if each["role"] == "tool"]
    assert results == ['{"paidCents":4900}', '{"refundedCents":4900}']
    assert [server.poll(tool) for tool in ("look_up_order", "refund_order")] == [None, None]
