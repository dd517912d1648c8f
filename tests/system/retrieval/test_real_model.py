"""Retrieval with a real embedding model, which is downloaded. `make test-retrieval` runs it."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.pgvector import pgvector_cluster
from tests.support.processes import ROOT
from tests.support.vector_tasks import Vectors

PYTHON = ROOT / ".cache/retrieval/bin/python"
# No question shares a word with its document, so only meaning can match them.
PAIRS = {
    "How can I get my money back?": "Refunds are paid to the original card within five days.",
    "When will my package arrive?": "Parcels are delivered by courier in under a week.",
    "I forgot how to log in": "Reset your password from the account page.",
    "What should I feed my kitten?": "Young cats need meals rich in protein.",
    "Will it rain tomorrow?": "The weather forecast predicts showers and storms.",
}


@pytest.fixture
def model_url():
    command = [PYTHON, Path(__file__).with_name("embedding_server.py")]
    variables = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}/v1"
        finally:
            process.kill()


def words(text):
    return set(re.findall(r"\w+", text.lower()))


@pytest.mark.model
@pytest.mark.timeout(900)
def test_each_question_finds_its_document_with_the_same_score_in_both_stores(embed, model_url, tmp_path, monkeypatch):
    assert not any(words(question) & words(document) for question, document in PAIRS.items())
    scores = []
    with pgvector_cluster() as cluster:
        monkeypatch.setenv("OPENAI_BASE_URL", model_url)
        monkeypatch.setenv("PODIUM_VECTOR_DB_POSTGRES_PROD", cluster.url())
        server = embed(f"sqlite:///{tmp_path}/podium.db")
        for store in ("default", "postgres-prod"):
            vectors = Vectors(server, vectorDB=store, embeddingModel="all-MiniLM-L6-v2", dimensions=384)
            for number, document in enumerate(PAIRS.values()):
                assert vectors.index(number, document)["tokenUsed"] > 5
            best = [vectors.search(question, maxResults=1)[0] for question in PAIRS]

            assert [match["text"] for match in best] == list(PAIRS.values())
            scores.append([match["score"] for match in best])

    assert scores[0] == pytest.approx(scores[1], abs=1e-5)
