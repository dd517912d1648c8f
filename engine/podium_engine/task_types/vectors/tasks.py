"""The functions of the vector tasks. Each asks the store first, so that no embedding is paid for in vain."""

import uuid
from dataclasses import dataclass
from typing import Self

import msgspec

from podium_engine.plugin import JobContext, JsonObject, TaskFailed, in_thread
from podium_engine.task_types.llm.inputs import as_text, parsed
from podium_engine.task_types.vectors.chunks import chunks_of
from podium_engine.task_types.vectors.embedding import Embedder, checked
from podium_engine.task_types.vectors.inputs import IndexText, Request, Search, StoreEmbeddings
from podium_engine.task_types.vectors.stores.base import Entry, Index, IndexName, Shape, Store, Vector
from podium_engine.task_types.vectors.stores.opening import store_named


@dataclass
class _Target:
    """The index that a task names, which may not exist yet, and the shape of the task's vectors as far as is known."""

    store: Store
    name: IndexName
    index: Index | None
    shape: Shape

    @classmethod
    async def of(cls, request: Request, context: JobContext) -> Self:
        store, metric = await store_named(request.store, context, writes=not isinstance(request, Search))
        name = IndexName(str(request.namespace), str(request.index))
        shape = Shape(request.embedding_model, request.dimensions, metric)
        if index := await store.find(name):
            index.check(name, shape)
        return cls(store, name, index, shape)

    def accept(self, vector: Vector) -> Vector:
        if self.shape.dimensions not in (0, len(vector)):
            reason = f"The vector has {len(vector)} dimensions, and {self.shape.dimensions} were expected."
            raise TaskFailed(reason, is_terminal=True)
        self.shape = self.shape._replace(dimensions=len(vector))
        if self.index:
            self.index.check(self.name, self.shape)
        return vector

    def given(self, embeddings: list[float]) -> Vector:
        return self.accept(checked(embeddings, self.shape.metric, "The input embeddings"))

    async def read(self, document: str) -> list[Entry]:
        return await self.store.read(self.index, document) if self.index else []


def _content(doc_id: str, parent_id: str, text: str, metadata: JsonObject) -> str:
    return as_text({"docId": doc_id, "parentDocId": parent_id, "text": text, "metadata": metadata})


async def index_text(task_input: JsonObject, context: JobContext) -> JsonObject:
    request = parsed(task_input, IndexText)
    document = str(request.doc_id)
    if not (chunks := chunks_of(as_text(request.text), request.chunk_size, request.overlap)):
        raise TaskFailed("The text to index is blank.", is_terminal=True)
    target = await _Target.of(request, context)
    # An index has one model, so a chunk that has not changed keeps its vector.
    earlier = await target.read(document)
    known = await in_thread(lambda: {msgspec.json.decode(each.content)["text"]: each.vector for each in earlier})
    with Embedder(context, request, target.shape.metric) as embedder:
        vectors = [target.accept(known[text] if text in known else await embedder.vector_of(text)) for text in chunks]
        ids = [f"{document}_{number}" for number in range(len(chunks))] if len(chunks) > 1 else [document]
        entries = await in_thread(
            lambda: [
                Entry(vector, _content(chunk_id, document, text, request.metadata))
                for chunk_id, text, vector in zip(ids, chunks, vectors, strict=True)
            ]
        )
        await target.store.replace(target.name, target.shape, document, entries)
        return embedder.token_counts()


async def store_embeddings(task_input: JsonObject, context: JobContext) -> JsonObject:
    request = parsed(task_input, StoreEmbeddings)
    target = await _Target.of(request, context)
    vector = target.given(request.embeddings)
    # A generated id must be the same after a crash and in a retry, or the vector would be stored twice.
    origin = as_text([context.workflow_id, context.task_reference_name, request.embeddings, request.metadata])
    document = str(request.id) or str(request.doc_id) or str(uuid.uuid5(uuid.NAMESPACE_OID, origin))
    entry = Entry(vector, _content(document, "", "", request.metadata))
    await target.store.replace(target.name, target.shape, document, [entry])
    return {"result": 1}


async def search_index(task_input: JsonObject, context: JobContext) -> JsonObject:
    request = parsed(task_input, Search)
    target = await _Target.of(request, context)
    with Embedder(context, request, target.shape.metric) as embedder:
        found = []
        if target.index:
            vector = target.accept(await embedder.vector_of(as_text(request.query)))
            found = await target.store.search(target.index, vector, request.limit)
        return {"result": found, **embedder.token_counts()}


async def search_embeddings(task_input: JsonObject, context: JobContext) -> JsonObject:
    request = parsed(task_input, Search)
    assert request.embeddings
    target = await _Target.of(request, context)
    vector = target.given(request.embeddings)
    return {"result": await target.store.search(target.index, vector, request.limit) if target.index else []}


async def get_embeddings(task_input: JsonObject, context: JobContext) -> JsonObject:
    """Conductor's code searches by `embeddings`, and its manual describes a read by `docId`. Both work."""
    request = parsed(task_input, Search)
    if request.embeddings:
        return await search_embeddings(task_input, context)
    if not (document := str(request.doc_id)):
        raise TaskFailed("The input lacks docId or embeddings.", is_terminal=True)
    target = await _Target.of(request, context)
    entries = await target.read(document)
    if len(entries) != 1:
        found = f"{len(entries)} chunks, and so no single vector," if entries else "no vector"
        raise TaskFailed(f"{target.name} has {found} for the docId {document!r}.", is_terminal=True)
    # The text of a 32-bit number is its shortest form, so 0.1 comes back as 0.1.
    return {"result": [float(str(number)) for number in entries[0].vector]}
