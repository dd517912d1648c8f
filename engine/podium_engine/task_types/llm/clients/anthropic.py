"""Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any

import anthropic
import msgspec
from msgspec import Struct

from podium_engine.plugin import JsonObject, TaskFailed, TryLater
from podium_engine.task_types.llm import failures
from podium_engine.task_types.llm.answers import CONTENT_FILTER, MAX_TOKENS, STOP, TOOL_CALLS, Answer, Call
from podium_engine.task_types.llm.clients import Embedding, claude, present
from podium_engine.task_types.llm.clients.posting import Posting
from podium_engine.task_types.llm.conversation import Conversation
from podium_engine.task_types.llm.inputs import Completion, Count
from podium_engine.task_types.llm.providers import Endpoint

_FINISH_REASONS = {
    "end_turn": STOP,
    "tool_use": TOOL_CALLS,
    "refusal": CONTENT_FILTER,
    "model_context_window_exceeded": MAX_TOKENS,
}
# The API pauses a long turn that uses its own tools, and goes on when it gets the turn back.
_PAUSED = "PAUSE_TURN"
_MAX_REQUESTS = 5


class _Block(Struct):
    type: str
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Any = None


class _Usage(Struct):
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_creation_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + (self.cache_creation_input_tokens or 0) + (self.cache_read_input_tokens or 0)


class _Response(Struct):
    content: list[dict[str, Any]]
    stop_reason: str
    id: str | None = None
    usage: _Usage = msgspec.field(default_factory=_Usage)


class Anthropic(Posting):
    async def complete(self, request: Completion, conversation: Conversation) -> Answer:
        body = _body(request, conversation)
        responses = [await self.post("/v1/messages", body, _Response)]
        while responses[-1].stop_reason.upper() == _PAUSED and len(responses) < _MAX_REQUESTS:
            body["messages"].append({"role": "assistant", "content": responses[-1].content})
            try:
                responses.append(await self.post("/v1/messages", body, _Response))
            except (TaskFailed, TryLater):
                # The task fails as paused, with the tokens so far. Waiting would pay for those again, uncounted.
                break
        blocks = failures.read(self.endpoint, [block for each in responses for block in each.content], list[_Block])
        last = responses[-1]
        return Answer(
            texts=["".join(block.text for block in blocks if block.type == "text")],
            calls=[Call(block.id, block.name, block.input) for block in blocks if block.type == "tool_use"],
            finish_reason=_FINISH_REASONS.get(last.stop_reason, last.stop_reason.upper()),
            prompt_tokens=sum(each.usage.prompt_tokens for each in responses),
            completion_tokens=sum(each.usage.output_tokens for each in responses),
            response_id=last.id,
            reasoning="\n\n".join(block.thinking for block in blocks if block.thinking),
        )

    async def embed(self, model: str, text: str, dimensions: int | None) -> Embedding:
        raise TaskFailed("The provider anthropic has no embedding models. Use another provider.", is_terminal=True)


def open_client(endpoint: Endpoint) -> Anthropic:
    key = endpoint.key or "none"
    own = {"authorization": f"Bearer {key}"} if endpoint.key_variable.endswith("_AUTH_TOKEN") else {"x-api-key": key}
    headers = {name: own.get(name.lower(), anthropic.omit) for name in endpoint.foreign_headers}
    return Anthropic(endpoint, anthropic, anthropic.AsyncAnthropic, default_headers=headers)


def _body(request: Completion, conversation: Conversation) -> JsonObject:
    request.refuse(
        "Anthropic's API",
        *("frequencyPenalty", "presencePenalty", "maxResults", "fileSearchVectorStoreIds", "previousResponseId"),
    )
    tools = [present(name=t.name, description=t.description, input_schema=t.parameters) for t in request.tools]
    if request.web_search:
        tools.append({"type": "web_search_20250305", "name": "web_search"})
    if request.code_interpreter:
        tools.append({"type": "code_execution_20250825", "name": "code_execution"})
    sampling = present(temperature=request.temperature, top_p=request.top_p, top_k=request.top_k)
    return present(
        model=request.model,
        max_tokens=request.max_tokens,
        system=conversation.system,
        messages=list(_messages(conversation)),
        tools=tools,
        stop_sequences=request.stop_words,
        **claude.thinking(request, conversation),
        # A model that thinks refuses these.
        **({} if request.thinking_token_limit else sampling),
    )


def _messages(conversation: Conversation) -> Iterator[JsonObject]:
    for turn in conversation.turns:
        if not turn.uses:
            yield {"role": turn.role, "content": turn.text}
            continue
        text = [{"type": "text", "text": turn.text}] if turn.text.strip() else []
        calls = [{"type": "tool_use", "id": use.id, "name": use.name, "input": use.arguments} for use in turn.uses]
        results = [{"type": "tool_result", "tool_use_id": use.id, "content": use.result} for use in turn.uses]
        yield {"role": "assistant", "content": [*text, *calls]}
        yield {"role": "user", "content": results}
