"""LLM_GENERATE_EMBEDDINGS, and the function with which other types embed a text."""

from typing import Any

import msgspec

from podium_engine.plugin import JobContext, JsonObject, TaskFailed, Tokens
from podium_engine.task_types.llm.answers import token_counts
from podium_engine.task_types.llm.clients import Embedding, client_for
from podium_engine.task_types.llm.inputs import Count, Name, as_text, parsed
from podium_engine.task_types.llm.providers import endpoint_of

# For the markers that a model puts around a text, no token of which is shorter than a byte.
_FRAMING_TOKENS = 16


class _Request(msgspec.Struct, rename="camel"):
    llm_provider: Name
    model: Name
    text: Any
    dimensions: Count = 0


async def embed(context: JobContext, provider: str, model: str, text: str, dimensions: int | None = None) -> Embedding:
    """Raise `TaskFailed` or `TryLater` as a task's function does.

    The caller's type should have `providers.KEY_VARIABLES` in its `secret_variables`, and `providers.peer_of` as peer.
    """
    if not text.strip():
        raise TaskFailed("The text to embed is blank.", is_terminal=True)
    client = await client_for(provider, context)
    embedding = await context.spend_tokens(
        lambda: client.embed(model, text, dimensions or None),
        lambda answer: Tokens(answer.tokens),
        provider=endpoint_of(provider, context.environment).provider,
        model=model,
        at_most=len(text.encode()) + _FRAMING_TOKENS,
    )
    # Some servers ignore the dimensions that are asked for.
    if (length := len(embedding.vector)) != (dimensions or length) or not length:
        reason = f"The model {model} gave a vector of {length} dimensions"
        reason += f", and {dimensions} were asked for." if dimensions else "."
        raise TaskFailed(reason, is_terminal=True, output=token_counts(embedding.tokens, 0))
    return embedding


async def generate_embeddings(task_input: JsonObject, context: JobContext) -> JsonObject:
    request = parsed(task_input, _Request)
    embedding = await embed(context, request.llm_provider, request.model, as_text(request.text), request.dimensions)
    return {"result": embedding.vector, **token_counts(embedding.tokens, 0)}
