"""The inputs of the vector tasks, checked."""

from typing import Annotated, Any, TypeAlias

import msgspec
from msgspec import Meta, Struct

# The most that pgvector stores.
MAX_DIMENSIONS = 16_000
_MAX_METADATA_BYTES = 64 * 1024
_DEFAULT_CHUNK_SIZE = 12_000
_DEFAULT_OVERLAP = 400

_Text: TypeAlias = Annotated[str, Meta(max_length=255, pattern=r"^[^\x00]*$")]
# An expression may give a number, such as an order's id.
_Id: TypeAlias = _Text | int
_Numbers: TypeAlias = Annotated[list[float], Meta(min_length=1, max_length=MAX_DIMENSIONS)]
_Limit: TypeAlias = Annotated[int, Meta(ge=1, le=1000)]


class Request(Struct, rename="camel", kw_only=True):
    store: str = msgspec.field(name="vectorDB")
    namespace: _Id = ""
    index: _Id
    embedding_model_provider: str = ""
    embedding_model: _Text = ""
    dimensions: Annotated[int, Meta(ge=0, le=MAX_DIMENSIONS)] = 0
    doc_id: _Id = ""
    metadata: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if len(msgspec.json.encode(self.metadata)) > _MAX_METADATA_BYTES:
            raise ValueError(f"metadata is larger than {_MAX_METADATA_BYTES // 1024} KiB")


class IndexText(Request, kw_only=True):
    text: Any
    chunk_size: Annotated[int, Meta(ge=0, le=1_000_000)] = 0
    chunk_overlap: Annotated[int, Meta(ge=0)] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not str(self.doc_id).strip():
            raise ValueError("docId is blank")
        if self.namespace == "":
            self.namespace = self.doc_id
        self.chunk_size = self.chunk_size or _DEFAULT_CHUNK_SIZE
        if self.overlap >= self.chunk_size:
            raise ValueError("chunkOverlap must be less than chunkSize")

    @property
    def overlap(self) -> int:
        return min(_DEFAULT_OVERLAP, self.chunk_size // 5) if self.chunk_overlap is None else self.chunk_overlap


class StoreEmbeddings(Request, kw_only=True):
    embeddings: _Numbers
    id: _Id = ""


class Search(Request, kw_only=True):
    query: Any = None
    embeddings: _Numbers | None = None
    max_results: _Limit | None = None
    llm_max_results: _Limit | None = None

    def __post_init__(self) -> None:
        if self.metadata:
            raise ValueError("A search cannot filter by metadata. Remove it, and keep such documents in a namespace")

    @property
    def limit(self) -> int:
        return self.max_results or self.llm_max_results or 1
