"""What the libraries of OpenAI and Anthropic share, being made by one generator.

Requests go through their `post`. Their typed methods walk each message in Python, which would hold the event loop in a
long conversation, and accept a response of any form.
"""

import asyncio
from typing import Any, TypeVar

import httpx2

from podium_engine.plugin import JsonObject
from podium_engine.task_types.llm import failures
from podium_engine.task_types.llm.providers import Endpoint

T = TypeVar("T")


class Posting:
    def __init__(self, endpoint: Endpoint, library: Any, make: Any, **options: Any) -> None:
        self.endpoint = endpoint
        self._library = library
        self._client = make(
            # A local server may need no key, but the libraries do.
            **{"auth_token" if endpoint.key_variable.endswith("_AUTH_TOKEN") else "api_key": endpoint.key or "none"},
            base_url=endpoint.url,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=failures.CONNECT_SECONDS),
            http_client=library.DefaultAsyncHttpxClient(follow_redirects=False),
            **options,
        )

    async def post(self, path: str, body: JsonObject, shape: type[T]) -> T:
        try:
            async with asyncio.timeout(failures.ANSWER_SECONDS):
                response = await self._client.post(path, body=body, cast_to=httpx2.Response)
        except TimeoutError:
            raise failures.timed_out(self.endpoint) from None
        except self._library.APIStatusError as error:
            refused = error.response
            raise failures.of_status(self.endpoint, refused.status_code, refused.headers, refused.text) from None
        except self._library.APIConnectionError as error:
            # The cause is kept, since it may be this machine's shortage.
            raise failures.unreachable(self.endpoint, error.__cause__ or error) from error
        return failures.read(self.endpoint, response.content, shape)

    async def close(self) -> None:
        await self._client.close()
