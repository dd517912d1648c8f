"""What the vector tasks do, on each kind of store."""

import pytest

from tests.support.definitions import workflow
from tests.support.llm_tasks import ended
from tests.support.model_stand_ins import PROMPT_TOKENS, Raw, Refused, Said
from tests.support.vector_tasks import Vectors


@pytest.fixture
def vectors(server, models):
    return Vectors(server)


def test_a_search_gives_conductors_matches_nearest_first(vectors):
    indexed = vectors.index("cats", "cats purr\0", metadata={"tags": ["é"]})
    vectors.index(7, "dogs bark")

    assert indexed == {"tokenUsed": PROMPT_TOKENS, "promptTokens": PROMPT_TOKENS, "completionTokens": 0}
    cats = {"docId": "cats", "parentDocId": "cats", "text": "cats purr\0", "metadata": {"tags": ["é"]}, "score": 0}
    assert vectors.output("SEARCH_INDEX", query="purr cats") == {"result": [cats], **indexed}
    assert vectors.ids("dogs", maxResults=None, llmMaxResults="5") == ["7", "cats"]


@pytest.mark.parametrize(
    ("metric", "scores"), [("l2", [20**0.5, 5]), ("cosine", [0, 0.4]), ("inner_product", [-50, -3])]
)
def test_a_score_is_the_distance_by_the_stores_metric(server, metric, scores, monkeypatch):
    monkeypatch.setattr("podium_engine.task_types.vectors.stores.embedded._NUMBERS_PER_BATCH", 2)
    vectors = Vectors(server, vectorDB=metric)
    vectors.store("short", [1, 0])
    vectors.store("long", [6, 8])

    assert [match["score"] for match in vectors.search([3, 4])] == pytest.approx(scores, abs=1e-6)


def test_a_stored_vector_is_read_by_its_id_or_found_by_a_search(vectors):
    assert vectors.store(None, [0.1, -2], docId="a") == {"result": 1}

    assert vectors.output("GET_EMBEDDINGS", docId="a") == {"result": [0.1, -2]}
    match = {"docId": "a", "parentDocId": "", "text": "", "metadata": {}, "score": 0}
    assert vectors.output("GET_EMBEDDINGS", embeddings=[0.1, -2]) == {"result": [match]}
    assert "has no vector for the docId 'b'" in vectors.refusal("GET_EMBEDDINGS", docId="b")


def test_a_vector_with_no_id_is_stored_once_when_its_task_runs_again(server, vectors):
    done = ended(server, vectors.task("STORE_EMBEDDINGS", embeddings=[1]))
    server.call("POST", f"/workflow/{done['workflowInstanceId']}/restart")
    server.wait_for(done["workflowInstanceId"])
    assert len(vectors.ids([1])) == 1

    vectors.store(None, [1])
    assert len(vectors.ids([1])) == 2


def test_indexing_again_replaces_every_chunk_and_embeds_only_new_text(vectors, models):
    sizes = {"chunkSize": 10, "chunkOverlap": 0}
    vectors.index("doc", "aaaa bbbb cccc dddd eeee", **sizes)
    vectors.index("doc_0", "another")
    assert sorted(vectors.ids("a")) == ["doc_0", "doc_0", "doc_1", "doc_2"]
    assert "3 chunks" in vectors.refusal("GET_EMBEDDINGS", docId="doc")

    models.script()
    assert vectors.index("doc", "aaaa bbbb ffff", **sizes)["tokenUsed"] == PROMPT_TOKENS

    assert [request.body["input"] for request in models.requests] == ["ffff"]
    assert sorted(match["text"] for match in vectors.search("a")) == ["aaaa bbbb ", "another", "ffff"]
    assert vectors.search("bbbb aaaa")[0]["score"] == 0


def test_a_document_stays_whole_when_indexing_it_again_fails(server, vectors, models):
    vectors.index("doc", "first")
    models.script(Said(), Refused(400))

    failed = ended(server, vectors.task("INDEX_TEXT", docId="doc", text="aaaa bbbb cccc", chunkSize=10))

    assert (failed["status"], failed["outputData"]["tokenUsed"]) == ("FAILED_WITH_TERMINAL_ERROR", PROMPT_TOKENS)
    assert [match["text"] for match in vectors.search("a")] == ["first"]


def test_concurrent_writers_of_a_new_index_leave_one_version_of_a_document(server, vectors):
    texts = [letter * 10 * count for count, letter in enumerate("abcdef", 2)]
    runs = [
        server.start(workflow(vectors.task("INDEX_TEXT", docId="doc", text=text, chunkSize=10, chunkOverlap=0)))
        for text in texts
    ]
    for run in runs:
        server.wait_for(run)

    assert "".join(match["text"] for match in vectors.search("a")) in texts


def test_names_are_data_and_no_two_pairs_share_vectors(vectors):
    long = "n" * 254
    pairs = [("a_b", "c"), ("a", "b_c"), ("A", "b_c"), ("a", "c"), (f"{long}1", "c"), (f"{long}2", "c"), ("';--", '"?')]
    for number, (namespace, index) in enumerate(pairs):
        vectors.store(number, [1], namespace=namespace, index=index)

    found = [vectors.ids([1], namespace=namespace, index=index) for namespace, index in pairs]
    assert found == [[str(number)] for number in range(len(pairs))]


def test_an_index_that_does_not_exist_has_no_matches_and_costs_nothing(vectors, models):
    assert (vectors.search("a"), vectors.search([1]), models.requests) == ([], [], [])


def test_vectors_that_cannot_be_compared_are_refused_before_any_is_paid_for(vectors, models):
    vectors.store("given", [1, 0])
    vectors.index("doc", "text", dimensions=2)
    models.script()

    assert "model small" in vectors.refusal("INDEX_TEXT", docId="doc", text="text", embeddingModel="large")
    assert "model small" in vectors.refusal("SEARCH_INDEX", query="text", embeddingModel="large")
    assert "of 2 dimensions, and this one has 3" in vectors.refusal("SEARCH_INDEX", query="text", dimensions=3)
    assert "of 2 dimensions, and this one has 1" in vectors.refusal("STORE_EMBEDDINGS", embeddings=[1])
    assert models.requests == []
    assert "of 2 dimensions, and this one has 64" in vectors.refusal("SEARCH_INDEX", query="text")


def test_vectors_too_long_for_hnsw_are_searched(vectors):
    vectors.index("doc", "text", dimensions=3072)
    assert vectors.ids("text", dimensions=3072) == ["doc"]


def test_a_result_over_the_limit_is_refused(vectors, monkeypatch):
    vectors.store("a", [1], metadata={"note": "x" * 100})
    monkeypatch.setattr("podium_engine.task_types.vectors.stores.base.MAX_RESULT_BYTES", 100)
    assert "Lower maxResults" in vectors.refusal("SEARCH_EMBEDDINGS", embeddings=[1])


@pytest.mark.parametrize("server", ["embedded"], indirect=True)
@pytest.mark.parametrize(
    ("kind", "inputs", "cause"),
    [
        ("STORE_EMBEDDINGS", {"embeddings": [1, "NaN"]}, "has nan at position 1"),
        ("STORE_EMBEDDINGS", {"embeddings": [1e39]}, "must be finite"),
        ("STORE_EMBEDDINGS", {"embeddings": [1, None]}, "embeddings[1]"),
        ("STORE_EMBEDDINGS", {"embeddings": [0, 0], "vectorDB": "cosine"}, "all zeros"),
        ("STORE_EMBEDDINGS", {"embeddings": [1], "dimensions": 2}, "2 were expected"),
        ("STORE_EMBEDDINGS", {"embeddings": [1], "index": "a\0"}, "`index`"),
        ("STORE_EMBEDDINGS", {"embeddings": [1], "vectorDB": "postgres-prd"}, "Set PODIUM_VECTOR_DB_POSTGRES_PRD"),
        ("STORE_EMBEDDINGS", {"embeddings": [1], "vectorDB": "postgresql://127.0.0.1/x"}, "not an address"),
        ("SEARCH_EMBEDDINGS", {"embeddings": []}, "`embeddings`"),
        ("SEARCH_EMBEDDINGS", {"embeddings": [1], "maxResults": 1001}, "`maxResults`"),
        ("SEARCH_INDEX", {"query": "a", "metadata": {"tenant": 1}}, "cannot filter"),
        ("GET_EMBEDDINGS", {}, "lacks docId or embeddings"),
        ("INDEX_TEXT", {"docId": "a", "text": " "}, "blank"),
        ("INDEX_TEXT", {"docId": "a", "text": "a" * 1001, "chunkSize": 1}, "more than 1,000 chunks"),
        ("INDEX_TEXT", {"docId": "a", "text": "a", "chunkSize": 5, "chunkOverlap": 5}, "less than chunkSize"),
    ],
)
def test_bad_input_is_refused_with_its_cause(vectors, kind, inputs, cause):
    assert cause in vectors.refusal(kind, **inputs)


@pytest.mark.parametrize("server", ["embedded"], indirect=True)
def test_a_models_vector_is_checked_too(vectors, models):
    models.script(Raw(b'{"data": [{"embedding": [1e300]}]}'))
    assert "from the model small has 1e+300" in vectors.refusal("INDEX_TEXT", docId="a", text="a")
