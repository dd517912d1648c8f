"""Google's Gemini API. Its form of OpenAI's API has no search and no code execution, so this calls its own."""

import asyncio
import re
from collections.abc import Iterator
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
import msgspec
from msgspec import Struct, field

from podium_engine.plugin import JsonObject
from podium_engine.task_types.llm import failures
from podium_engine.task_types.llm.answers import CONTENT_FILTER, STOP, Answer, Call
from podium_engine.task_types.llm.clients import Embedding, present
from podium_engine.task_types.llm.conversation import Conversation
from podium_engine.task_types.llm.inputs import Completion, Count
from podium_engine.task_types.llm.providers import Endpoint

T = TypeVar("T")

_FILTERED = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")
# The API gives its delay in the error's body.
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([0-9.]+)s"')
# Newer models want a signature with each earlier call. This is the value for one whose own was not kept.
_NO_SIGNATURE = "skip_thought_signature_validator"


class _Call(Struct):
    name: str
    args: Any = None
    id: str = ""


class _Part(Struct, rename="camel"):
    text: str = ""
    thought: bool = False
    function_call: _Call | None = None


class _Content(Struct):
    parts: list[_Part] = []


class _Candidate(Struct, rename="camel"):
    content: _Content = field(default_factory=_Content)
    finish_reason: str = STOP


class _Usage(Struct, rename="camel"):
    prompt_token_count: Count = 0
    tool_use_prompt_token_count: Count = 0
    candidates_token_count: Count = 0
    thoughts_token_count: Count | None = None


class _Response(Struct, rename="camel"):
    usage_metadata: _Usage
    # There is none if the prompt was blocked.
    candidates: list[_Candidate] = []
    response_id: str | None = None


class _Values(Struct):
    values: list[float]


class _Embedded(Struct, rename="camel"):
    embedding: _Values
    usage_metadata: _Usage = field(default_factory=_Usage)


class Gemini:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        headers = {"x-goog-api-key": endpoint.key, "Content-Type": "application/json"}
        self._http = httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(None, connect=failures.CONNECT_SECONDS))

    async def complete(self, request: Completion, conversation: Conversation) -> Answer:
        response = await self._post(request.model, "generateContent", _body(request, conversation), _Response)
        candidates, usage = response.candidates or [_Candidate(finish_reason="SAFETY")], response.usage_metadata
        reason = next((each.finish_reason for each in candidates if each.finish_reason != STOP), STOP)
        parts = candidates[0].content.parts
        return Answer(
            texts=["".join(part.text for part in each.content.parts if not part.thought) for each in candidates],
            calls=[Call(call.id, call.name, call.args) for part in parts if (call := part.function_call)],
            finish_reason=CONTENT_FILTER if reason in _FILTERED else reason,
            prompt_tokens=usage.prompt_token_count + usage.tool_use_prompt_token_count,
            completion_tokens=usage.candidates_token_count + (usage.thoughts_token_count or 0),
            response_id=response.response_id,
            reasoning="\n\n".join(part.text for part in parts if part.thought),
            reasoning_tokens=usage.thoughts_token_count,
        )

    async def embed(self, model: str, text: str, dimensions: int | None) -> Embedding:
        body = present(content={"parts": [{"text": text}]}, outputDimensionality=dimensions)
        response = await self._post(model, "embedContent", body, _Embedded)
        return Embedding(response.embedding.values, response.usage_metadata.prompt_token_count)

    async def close(self) -> None:
        await self._http.aclose()

    async def _post(self, model: str, method: str, body: JsonObject, shape: type[T]) -> T:
        url = f"{self._endpoint.url}/v1beta/models/{quote(model.removeprefix('models/'), safe='')}:{method}"
        try:
            async with asyncio.timeout(failures.ANSWER_SECONDS):
                response = await self._http.post(url, content=msgspec.json.encode(body))
        except TimeoutError:
            raise failures.timed_out(self._endpoint) from None
        except httpx2.TransportError as error:
            raise failures.unreachable(self._endpoint, error) from error
        if not response.is_success:
            delay = _RETRY_DELAY.search(response.text)
            headers = {"retry-after": delay[1]} if delay else response.headers
            status = 401 if "API_KEY_INVALID" in response.text else response.status_code
            raise failures.of_status(self._endpoint, status, headers, response.text)
        return failures.read(self._endpoint, response.content, shape)


open_client = Gemini


def _body(request: Completion, conversation: Conversation) -> JsonObject:
    request.refuse("Gemini's API", "fileSearchVectorStoreIds", "previousResponseId")
    if request.tools:
        request.refuse("A task with tools", "maxResults")
    functions = [
        present(name=each.name, description=each.description, parametersJsonSchema=each.parameters)
        for each in request.tools
    ]
    tools: list[JsonObject] = [{"functionDeclarations": functions}] if functions else []
    tools += [{"googleSearch": {}}] * request.web_search + [{"codeExecution": {}}] * request.code_interpreter
    thinking = present(
        thinkingBudget=request.thinking_token_limit or None,
        thinkingLevel=None if request.thinking_token_limit else request.reasoning_effort,
        includeThoughts=bool(request.reasoning_summary) or None,
    )
    config = present(
        maxOutputTokens=request.max_tokens,
        candidateCount=request.max_results if request.max_results > 1 else None,
        temperature=request.temperature,
        topP=request.top_p,
        topK=request.top_k,
        frequencyPenalty=request.frequency_penalty,
        presencePenalty=request.presence_penalty,
        stopSequences=request.stop_words,
        # Most models cannot combine this with tools.
        responseMimeType="application/json" if request.json_output and not tools else None,
        thinkingConfig=thinking,
    )
    system = {"parts": [{"text": conversation.system}]} if conversation.system else None
    return present(
        systemInstruction=system, contents=list(_contents(conversation)), tools=tools, generationConfig=config
    )


def _contents(conversation: Conversation) -> Iterator[JsonObject]:
    for turn in conversation.turns:
        parts: list[JsonObject] = [{"text": turn.text}] if turn.text else []
        for use in turn.uses:
            call = {"id": use.id, "name": use.name, "args": use.arguments}
            parts.append({"functionCall": call, "thoughtSignature": _NO_SIGNATURE})
        yield {"role": "user" if turn.role == "user" else "model", "parts": parts}
        if results := [{"id": use.id, "name": use.name, "response": {"output": use.result}} for use in turn.uses]:
            yield {"role": "user", "parts": [{"functionResponse": each} for each in results]}
