"""Running the vector tasks, one at a time, on one index."""

import uuid

from tests.support.definitions import task, workflow
from tests.support.llm_tasks import ended

MODEL = {"embeddingModelProvider": "openai", "embeddingModel": "small"}


class Vectors:
    def __init__(self, server, **inputs):
        self.server = server
        self.inputs = {"vectorDB": "postgres-prod", "namespace": str(uuid.uuid4()), "index": "articles"} | inputs

    def task(self, kind, ref="it", **inputs):
        model = MODEL if kind in ("INDEX_TEXT", "SEARCH_INDEX") else {}
        return task(f"LLM_{kind}", ref, model | self.inputs | inputs)

    def start(self, kind, **inputs):
        return self.server.start(workflow(self.task(kind, **inputs)))

    def output(self, kind, **inputs):
        done = ended(self.server, self.task(kind, **inputs))
        assert done["status"] == "COMPLETED", done.get("reasonForIncompletion")
        return done["outputData"]

    def refusal(self, kind, **inputs):
        done = ended(self.server, self.task(kind, **inputs))
        assert done["status"] == "FAILED_WITH_TERMINAL_ERROR"
        return done["reasonForIncompletion"]

    def index(self, doc_id, text, **inputs):
        return self.output("INDEX_TEXT", docId=doc_id, text=text, **inputs)

    def store(self, id, embeddings, **inputs):
        return self.output("STORE_EMBEDDINGS", id=id, embeddings=embeddings, **inputs)

    def search(self, query, **inputs):
        kind, name = ("SEARCH_INDEX", "query") if isinstance(query, str) else ("SEARCH_EMBEDDINGS", "embeddings")
        return self.output(kind, **{name: query, "maxResults": 1000} | inputs)["result"]

    def ids(self, query, **inputs):
        return [match["docId"] for match in self.search(query, **inputs)]
