"""A module for each maker's API, imported at the first call. `open_client` takes an endpoint.

The libraries neither retry, since a task waits durably, nor follow redirects, which could take a key elsewhere.
"""

import asyncio
import importlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple, Protocol

from podium_engine.plugin import JobContext, JsonObject
from podium_engine.task_types.llm.answers import Answer
from podium_engine.task_types.llm.conversation import Conversation
from podium_engine.task_types.llm.inputs import Completion
from podium_engine.task_types.llm.providers import Endpoint, endpoint_of


class Embedding(NamedTuple):
    vector: list[float]
    tokens: int


class Client(Protocol):
    async def complete(self, request: Completion, conversation: Conversation) -> Answer: ...

    async def embed(self, model: str, text: str, dimensions: int | None) -> Embedding: ...

    async def close(self) -> None: ...


async def client_for(provider: str, context: JobContext) -> Client:
    return await context.resource(_opened, endpoint_of(provider, context.environment))


@asynccontextmanager
async def _opened(endpoint: Endpoint) -> AsyncIterator[Client]:
    # Importing a library and loading certificates would hold the event loop.
    client: Client = await asyncio.to_thread(
        lambda: importlib.import_module(f"{__name__}.{endpoint.client}").open_client(endpoint)
    )
    try:
        yield client
    finally:
        await client.close()


def present(**members: object) -> JsonObject:
    """Leave out the members that are null or empty. Zero and false stay."""
    return {name: value for name, value in members.items() if value not in (None, "", [], {})}
