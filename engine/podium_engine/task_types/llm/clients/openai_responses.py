"""The requests and responses of OpenAI's Responses API, which alone has its built-in tools and stored conversations."""

from collections.abc import Iterator

from msgspec import Struct

from podium_engine.plugin import JsonObject
from podium_engine.task_types.llm.answers import CONTENT_FILTER, MAX_TOKENS, STOP, Answer, Call
from podium_engine.task_types.llm.clients import present
from podium_engine.task_types.llm.clients.openai_chat import Details, effort, is_reasoning_model
from podium_engine.task_types.llm.conversation import Conversation
from podium_engine.task_types.llm.inputs import Completion, Count, as_text
from podium_engine.task_types.llm.providers import OPENAI_URL, Endpoint

_FINISH_REASONS = {"completed": STOP, "max_output_tokens": MAX_TOKENS, "max_tokens": MAX_TOKENS}


class _Part(Struct):
    text: str = ""
    refusal: str = ""


class _Item(Struct):
    type: str
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    call_id: str = ""
    name: str = ""
    arguments: str = ""


class _Usage(Struct):
    input_tokens: Count = 0
    output_tokens: Count = 0
    output_tokens_details: Details | None = None


class _Cause(Struct):
    reason: str | None = None
    code: str | None = None


class Response(Struct):
    id: str
    output: list[_Item]
    status: str = "completed"
    incomplete_details: _Cause | None = None
    error: _Cause | None = None
    usage: _Usage | None = None


def is_wanted(request: Completion, endpoint: Endpoint) -> bool:
    """OpenAI itself gets this API, as from Conductor. Another server, which may lack it, only if the input needs it."""
    if endpoint.provider not in ("openai", "azure_openai", "litellm"):
        return False
    if request.previous_response_id or _built_in_tools(request):
        return True
    if request.stop_words or request.frequency_penalty or request.presence_penalty or request.max_results > 1:
        return False
    is_makers = endpoint.url == OPENAI_URL or endpoint.url_variable == "AZURE_OPENAI_ENDPOINT"
    return endpoint.url == OPENAI_URL or bool(request.reasoning_summary and (is_makers or is_reasoning_model(request)))


def body(request: Completion, conversation: Conversation) -> JsonObject:
    api = "OpenAI's Responses API, which the other inputs need,"
    request.refuse(api, "stopWords", "frequencyPenalty", "presencePenalty", "maxResults")
    functions = [
        present(type="function", name=each.name, description=each.description, parameters=each.parameters, strict=False)
        for each in request.tools
    ]
    return present(
        model=request.model,
        input=list(_items(conversation, is_continued=bool(request.previous_response_id))),
        previous_response_id=request.previous_response_id,
        tools=_built_in_tools(request) + functions,
        text=present(format=_format(request)),
        reasoning=present(effort=effort(request), summary=request.reasoning_summary),
        # The API takes no lower limit.
        max_output_tokens=max(request.max_tokens, 16),
        **({} if is_reasoning_model(request) else present(temperature=request.temperature, top_p=request.top_p)),
    )


def _built_in_tools(request: Completion) -> list[JsonObject]:
    stores = request.file_search_vector_store_ids
    tools: list[tuple[object, JsonObject]] = [
        (request.web_search, {"type": "web_search"}),
        (request.code_interpreter, {"type": "code_interpreter", "container": {"type": "auto"}}),
        (stores, {"type": "file_search", "vector_store_ids": stores}),
    ]
    return [tool for is_asked, tool in tools if is_asked]


def _format(request: Completion) -> JsonObject | None:
    if request.output_schema.get("type") == "object":
        return {"type": "json_schema", "name": "answer", "schema": request.output_schema, "strict": False}
    # Web search cannot be combined with this mode.
    return (
        {"type": "json_object"} if request.json_output and not (request.output_schema or request.web_search) else None
    )


def _items(conversation: Conversation, *, is_continued: bool) -> Iterator[JsonObject]:
    if conversation.system:
        yield {"role": "system", "content": conversation.system}
    for index, turn in enumerate(conversation.turns):
        # The stored conversation ends with the calls whose results come first here.
        if not (is_continued and index == 0 and turn.uses):
            if turn.text:
                yield {"role": turn.role, "content": turn.text}
            for use in turn.uses:
                yield {
                    "type": "function_call",
                    "call_id": use.id,
                    "name": use.name,
                    "arguments": as_text(use.arguments),
                }
        yield from ({"type": "function_call_output", "call_id": use.id, "output": use.result} for use in turn.uses)


def answer(response: Response) -> Answer:
    usage = response.usage or _Usage()
    parts = [part for item in response.output if item.type == "message" for part in item.content or ()]
    cause = response.incomplete_details or response.error or _Cause()
    reason = cause.reason or cause.code or response.status
    return Answer(
        texts=["".join(part.refusal or part.text for part in parts)],
        calls=[
            Call(each.call_id, each.name, each.arguments) for each in response.output if each.type == "function_call"
        ],
        finish_reason=CONTENT_FILTER if any(p.refusal for p in parts) else _FINISH_REASONS.get(reason, reason.upper()),
        prompt_tokens=usage.input_tokens,
        completion_tokens=usage.output_tokens,
        response_id=response.id,
        reasoning="\n\n".join(part.text for item in response.output for part in item.summary or ()),
        reasoning_tokens=usage.output_tokens_details.reasoning_tokens if usage.output_tokens_details else None,
    )
