"""Checking vectors, and getting them from a model without paying twice for one task's."""

from collections.abc import Sequence
from hashlib import sha256
from itertools import accumulate
from typing import Self

import msgspec
import numpy as np

from podium_engine.plugin import JobContext, JsonObject, TaskFailed, TryLater
from podium_engine.task_types.llm.answers import token_counts
from podium_engine.task_types.llm.embeddings import embed
from podium_engine.task_types.vectors.inputs import MAX_DIMENSIONS, Request
from podium_engine.task_types.vectors.stores.base import PORTABLE_FLOAT, Vector

# Within these bounds, sums of squares neither overflow nor vanish in 32 bits.
_LARGEST, _SMALLEST = 1e15, 1e-15
# In base64, this much is within the limit on `progress`.
_KEPT_BYTES = 3_000_000


def checked(numbers: Sequence[float], metric: str, source: str) -> Vector:
    sizes = np.abs(np.array(numbers, np.float64))
    if len(numbers) > MAX_DIMENSIONS:
        problem = f"has {len(numbers):,} dimensions, and the most is {MAX_DIMENSIONS:,}"
    elif len(wrong := np.flatnonzero(~(sizes <= _LARGEST))):
        problem = f"has {numbers[wrong[0]]} at position {wrong[0]}. Numbers must be finite, and within ±{_LARGEST:g}"
    elif metric == "cosine" and sizes.max() < _SMALLEST:
        problem = "is all zeros, so it has no cosine distance"
    else:
        return np.array(numbers, np.float32)
    raise TaskFailed(f"{source} {problem}.", is_terminal=True)


class _Paid(msgspec.Struct):
    """What an attempt has bought so far: the vectors by the hash of their text, and the tokens for all of them."""

    vectors: dict[str, bytes] = {}
    tokens: int = 0


class Embedder:
    """As a context manager, it saves the vectors with a `TryLater`, and counts the tokens in a failure's output."""

    def __init__(self, context: JobContext, request: Request, metric: str) -> None:
        self._context = context
        self._request = request
        self._metric = metric
        self._paid = msgspec.json.decode(context.progress or "{}", type=_Paid)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, TaskFailed):
            self._paid.tokens += (error.output or {}).get("tokenUsed", 0)
            error.output = self.token_counts()
        elif isinstance(error, TryLater) and self._paid.tokens + len(self._paid.vectors):
            sizes = accumulate(len(key) + len(vector) for key, vector in self._paid.vectors.items())
            kept = dict(
                each for each, size in zip(self._paid.vectors.items(), sizes, strict=True) if size <= _KEPT_BYTES
            )
            error.progress = msgspec.json.encode(_Paid(kept, self._paid.tokens)).decode()

    async def vector_of(self, text: str) -> Vector:
        request, key = self._request, sha256(text.encode()).hexdigest()
        if key not in self._paid.vectors:
            provider, model = request.embedding_model_provider, request.embedding_model
            embedding = await embed(self._context, provider, model, text, request.dimensions)
            self._paid.tokens += embedding.tokens
            vector = checked(embedding.vector, self._metric, f"The vector from the model {model}")
            self._paid.vectors[key] = vector.astype(PORTABLE_FLOAT).tobytes()
        return np.frombuffer(self._paid.vectors[key], PORTABLE_FLOAT)

    def token_counts(self) -> JsonObject:
        return token_counts(self._paid.tokens, 0)
