"""What every store does, and the rules that they share."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from podium_engine.plugin import JsonObject, TaskFailed

Vector: TypeAlias = NDArray[np.float32]

PORTABLE_FLOAT = "<f4"
SEARCH_SECONDS = 60
MAX_RESULT_BYTES = 10 * 2**20


class IndexName(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"The index {self.name!r} in the namespace {self.namespace!r}"


class Shape(NamedTuple):
    """What makes vectors comparable. A model or a length that is not known is empty or zero."""

    model: str
    dimensions: int
    metric: str


class Index(NamedTuple):
    number: int
    shape: Shape

    @property
    def table(self) -> str:
        return f"podium_vectors_{self.number:d}"

    def check(self, name: IndexName, given: Shape) -> None:
        own = self.shape
        if own.model and given.model and own.model != given.model:
            problem = f"has vectors of the model {own.model}, which cannot be compared with those of {given.model}"
        elif given.dimensions and own.dimensions != given.dimensions:
            problem = f"has vectors of {own.dimensions} dimensions, and this one has {given.dimensions}"
        elif own.metric != given.metric:
            problem = f"was made for the distanceMetric {own.metric}, and the store now has {given.metric}"
        else:
            return
        raise TaskFailed(f"{name} {problem}. Use what the index was made with, or a new index.", is_terminal=True)


class Entry(NamedTuple):
    vector: Vector
    # A match without its score, as JSON. That keeps a NUL, which Postgres refuses in plain text.
    content: str


class Matches:
    """A search's result, of a bounded size."""

    def __init__(self) -> None:
        self.found: list[JsonObject] = []
        self._bytes = 0

    def add(self, content: str, score: float) -> None:
        self._bytes += len(content.encode())
        if self._bytes > MAX_RESULT_BYTES:
            reason = f"The matches are larger than {MAX_RESULT_BYTES // 2**20} MiB. Lower maxResults."
            raise TaskFailed(reason, is_terminal=True)
        self.found.append(msgspec.json.decode(content) | {"score": score})


def too_slow() -> TaskFailed:
    return TaskFailed(f"The vector store did not finish within {SEARCH_SECONDS} seconds.")


class Store(Protocol):
    """Every method raises `TryLater` in an outage."""

    async def find(self, name: IndexName) -> Index | None: ...

    async def read(self, index: Index, document: str) -> list[Entry]: ...

    async def replace(self, name: IndexName, shape: Shape, document: str, entries: Sequence[Entry]) -> None:
        """Replace all of a document's entries at once. Create the index, or check the shape against it."""

    async def search(self, index: Index, vector: Vector, limit: int) -> list[JsonObject]:
        """Return the nearest entries, nearest first."""
