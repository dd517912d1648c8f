"""The requests and responses of OpenAI's chat completions API."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, Struct

from podium_engine.plugin import JsonObject
from podium_engine.task_types.llm.answers import CONTENT_FILTER, MAX_TOKENS, STOP, Answer, Call
from podium_engine.task_types.llm.clients import present
from podium_engine.task_types.llm.conversation import Conversation
from podium_engine.task_types.llm.inputs import Completion, Count, as_text
from podium_engine.task_types.llm.providers import Endpoint

_REASONING_MODEL = re.compile(r"o[0-9]|gpt-[5-9](?!.*-chat)", re.IGNORECASE)
_FINISH_REASONS = {"length": MAX_TOKENS, "model_length": MAX_TOKENS, "eos": STOP, "eos_token": STOP}


class Details(Struct):
    reasoning_tokens: Count | None = None


class Usage(Struct):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    total_tokens: Count | None = None
    completion_tokens_details: Details | None = None


class _Function(Struct):
    name: str
    arguments: Any = None


class _ToolCall(Struct):
    function: _Function
    id: str | None = None


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None
    # Servers of open models give their thinking under either name.
    reasoning_content: str | None = None
    reasoning: str | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class Response(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    id: str | None = None
    usage: Usage | None = None


def is_reasoning_model(request: Completion) -> bool:
    """These refuse the settings for sampling, which Conductor leaves out for them too."""
    return bool(_REASONING_MODEL.match(request.model))


def effort(request: Completion) -> str:
    """For an API that takes an effort, and no number of tokens to think for."""
    limit = request.thinking_token_limit
    return request.reasoning_effort or (
        "" if not limit else "low" if limit < 4000 else "medium" if limit < 16_000 else "high"
    )


def body(request: Completion, conversation: Conversation, endpoint: Endpoint) -> JsonObject:
    request.refuse(
        f"The chat completions API of {endpoint.provider}",
        *("webSearch", "codeInterpreter", "fileSearchVectorStoreIds", "previousResponseId"),
    )
    if request.tools:
        request.refuse("A task with tools", "maxResults")
    reasons = is_reasoning_model(request)
    sampling = present(
        temperature=request.temperature,
        top_p=request.top_p,
        # OpenAI's own models have no such setting, and Conductor leaves it out for them.
        top_k=None if request.model.startswith("gpt-") or endpoint.provider == "azure_openai" else request.top_k,
        frequency_penalty=request.frequency_penalty,
        presence_penalty=request.presence_penalty,
        stop=request.stop_words,
    )
    # Not every server knows the newer name, and reasoning models refuse the older. Azure's names hide the model.
    limit = "max_completion_tokens" if reasons or endpoint.provider == "azure_openai" else "max_tokens"
    functions = (present(name=t.name, description=t.description, parameters=t.parameters) for t in request.tools)
    return present(
        model=request.model,
        messages=list(_messages(conversation)),
        tools=[{"type": "function", "function": each} for each in functions],
        response_format=_format(request),
        reasoning_effort=effort(request),
        n=request.max_results if request.max_results > 1 else None,
        **{limit: request.max_tokens},
        **({} if reasons else sampling),
    )


def _format(request: Completion) -> JsonObject | None:
    if request.output_schema.get("type") == "object":
        return {"type": "json_schema", "json_schema": {"name": "answer", "schema": request.output_schema}}
    return {"type": "json_object"} if request.json_output and not request.output_schema else None


def _messages(conversation: Conversation) -> Iterator[JsonObject]:
    if conversation.system:
        yield {"role": "system", "content": conversation.system}
    for turn in conversation.turns:
        calls = [
            {"id": use.id, "type": "function", "function": {"name": use.name, "arguments": as_text(use.arguments)}}
            for use in turn.uses
        ]
        yield {"role": turn.role, "content": turn.text or None, **present(tool_calls=calls)}
        yield from ({"role": "tool", "tool_call_id": use.id, "content": use.result} for use in turn.uses)


def answer(response: Response) -> Answer:
    usage, first = response.usage or Usage(), response.choices[0].message
    reasons = [_finish_reason(each) for each in response.choices]
    prompt_tokens = usage.prompt_tokens or 0
    return Answer(
        texts=[_text(each.message) for each in response.choices],
        calls=[Call(each.id or "", each.function.name, each.function.arguments) for each in first.tool_calls or ()],
        finish_reason=CONTENT_FILTER if CONTENT_FILTER in reasons else next((r for r in reasons if r != STOP), STOP),
        prompt_tokens=prompt_tokens,
        # Some providers count reasoning only in the total.
        completion_tokens=max(usage.completion_tokens or 0, (usage.total_tokens or 0) - prompt_tokens),
        response_id=response.id,
        reasoning=first.reasoning_content or first.reasoning,
        reasoning_tokens=usage.completion_tokens_details.reasoning_tokens if usage.completion_tokens_details else None,
    )


def _text(message: _Message) -> str:
    content = message.refusal or message.content or ""
    return content if isinstance(content, str) else "".join(part.text for part in content)


def _finish_reason(choice: _Choice) -> str:
    given = choice.finish_reason or STOP
    return CONTENT_FILTER if choice.message.refusal else _FINISH_REASONS.get(given, given.upper())
