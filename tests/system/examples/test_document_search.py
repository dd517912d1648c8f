"""The retrieval example, with its own stand-in and no vector store configured."""

from bench.programs import free_port
from tests.support.waiting import eventually
from workflows import runner


def test_the_answer_comes_from_the_nearest_document(embed, tmp_path, clock, monkeypatch):
    port = free_port()
    monkeypatch.setenv("STAND_IN_PORT", str(port))
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
    podium = embed(f"sqlite:///{tmp_path}/podium.db")

    with runner.running("document_search", f"{podium.url}/api"):
        run = runner.start("document_search", f"{podium.url}/api")
        # A call that is made before the stand-in listens is postponed.
        eventually(lambda: clock.advance(1) or podium.status(run) != "RUNNING")

    output = podium.wait_for(run)["output"]
    assert output["source"] == "refunds"
    assert output["answer"].startswith("The stand-in quotes: A refund can take five days")
