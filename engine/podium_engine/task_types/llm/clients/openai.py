"""OpenAI, and the servers that have its API."""

from typing import Annotated

import openai
from msgspec import Meta, Struct

from podium_engine.task_types.llm.answers import Answer
from podium_engine.task_types.llm.clients import Embedding, openai_chat, openai_responses, present
from podium_engine.task_types.llm.clients.posting import Posting
from podium_engine.task_types.llm.conversation import Conversation
from podium_engine.task_types.llm.inputs import Completion
from podium_engine.task_types.llm.providers import Endpoint


class _Vector(Struct):
    embedding: list[float]


class _Embeddings(Struct):
    data: Annotated[list[_Vector], Meta(min_length=1)]
    usage: openai_chat.Usage | None = None


class OpenAi(Posting):
    async def complete(self, request: Completion, conversation: Conversation) -> Answer:
        if openai_responses.is_wanted(request, self.endpoint):
            body = openai_responses.body(request, conversation)
            return openai_responses.answer(await self.post("/responses", body, openai_responses.Response))
        body = openai_chat.body(request, conversation, self.endpoint)
        return openai_chat.answer(await self.post("/chat/completions", body, openai_chat.Response))

    async def embed(self, model: str, text: str, dimensions: int | None) -> Embedding:
        body = present(model=model, input=text, dimensions=dimensions, encoding_format="float")
        response = await self.post("/embeddings", body, _Embeddings)
        return Embedding(response.data[0].embedding, (response.usage and response.usage.prompt_tokens) or 0)


def open_client(endpoint: Endpoint) -> OpenAi:
    headers: dict[str, object] = {
        name: f"Bearer {endpoint.key or 'none'}" if name.lower() == "authorization" else openai.omit
        for name in endpoint.foreign_headers
    }
    if endpoint.provider == "azure_openai" and endpoint.key:
        headers["api-key"] = endpoint.key
    return OpenAi(endpoint, openai, openai.AsyncOpenAI, default_headers=headers)
