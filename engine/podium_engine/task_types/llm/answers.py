"""What a model answered, and the task's output. An answer that is refused, unusable or incomplete fails the task."""

import contextlib
import re
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from podium_engine.plugin import Json, JsonObject, TaskFailed, schema_violations
from podium_engine.task_types.llm.conversation import unique_id
from podium_engine.task_types.llm.inputs import Completion, Tool

# Conductor's names for why an answer ended.
STOP, TOOL_CALLS, MAX_TOKENS, CONTENT_FILTER = "STOP", "TOOL_CALLS", "MAX_TOKENS", "CONTENT_FILTER"
_WHOLE = (STOP, TOOL_CALLS, "STOP_SEQUENCE")
_FENCED = re.compile(r"```(json)?(.*)```", re.DOTALL)


class Call(NamedTuple):
    id: str
    name: str
    # An object, or its JSON text.
    arguments: Json


@dataclass(kw_only=True)
class Answer:
    # One for each of `maxResults`.
    texts: list[str]
    finish_reason: str
    prompt_tokens: int
    completion_tokens: int
    calls: list[Call] = field(default_factory=list)
    response_id: str | None = None
    reasoning: str | None = None
    reasoning_tokens: int | None = None


def token_counts(prompt: int, completion: int) -> JsonObject:
    return {"tokenUsed": prompt + completion, "promptTokens": prompt, "completionTokens": completion}


def output_of(request: Completion, answer: Answer, task_id: str) -> JsonObject:
    """The output of a failure has the token counts and the raw text, and never a call of a tool."""
    texts = [text for text in answer.texts if text.strip() or not answer.calls]
    output = {
        "result": texts[0] if len(texts) == 1 else texts,
        "media": [],
        "finishReason": TOOL_CALLS if answer.calls and answer.finish_reason in _WHOLE else answer.finish_reason,
        **token_counts(answer.prompt_tokens, answer.completion_tokens),
        "toolCalls": None,
        "responseId": answer.response_id,
        "reasoning": (answer.reasoning or None) if request.reasoning_summary else None,
        "reasoningTokens": answer.reasoning_tokens,
    }
    try:
        _check_ending(request, answer)
        ids: set[str] = set()
        calls = [_tool_call(request, call, unique_id(call.id, ids, task_id)) for call in answer.calls]
        results = [_result(text, must_be_json=request.json_output and not calls) for text in texts]
        for result in results if request.output_schema and not calls else ():
            if found := schema_violations(request.output_schema, result):
                raise TaskFailed(f"The answer does not match outputSchema: {'; '.join(found)}.")
    except TaskFailed as failure:
        failure.output = output
        raise
    return output | {"result": results[0] if len(results) == 1 else results, "toolCalls": calls or None}


def _check_ending(request: Completion, answer: Answer) -> None:
    is_empty = not answer.calls and not any(text.strip() for text in answer.texts)
    if answer.finish_reason == CONTENT_FILTER:
        said = " ".join(answer.texts).strip()[:500]
        reason = "The model or the provider's content filter refused to answer"
        raise TaskFailed(f"{reason}: {said}" if said else f"{reason}.", is_terminal=True)
    if answer.finish_reason == MAX_TOKENS:
        # A text that is cut off completes, as in Conductor, where loops continue it.
        if answer.calls or request.json_output or is_empty:
            where = "in a call of a tool" if answer.calls else "before any text" if is_empty else "in its JSON"
            advice = f"Raise maxTokens, which is {request.max_tokens}, or shorten the conversation."
            raise TaskFailed(f"The answer was cut off {where}. {advice}", is_terminal=True)
    elif answer.finish_reason not in _WHOLE:
        raise TaskFailed(f"The provider ended the answer early, with the reason {answer.finish_reason[:100]}.")
    elif answer.finish_reason == TOOL_CALLS and not answer.calls:
        raise TaskFailed("The model stopped to call a tool, and named none.")
    elif is_empty and request.json_output:
        raise TaskFailed("The answer is empty, and JSON was asked for.")


def _result(text: str, *, must_be_json: bool) -> Json:
    """As in Conductor, an answer that is a JSON object becomes one, whether or not JSON was asked for."""
    text = bare = text.strip()
    if (fenced := _FENCED.fullmatch(text)) and (fenced[1] or must_be_json):
        bare = fenced[2]
    try:
        value = msgspec.json.decode(bare)
    except (msgspec.DecodeError, RecursionError) as error:
        if must_be_json:
            raise TaskFailed(f"The answer is not the JSON that was asked for: {error}.") from None
        return text
    return value if must_be_json or isinstance(value, dict) else text


def _tool_call(request: Completion, call: Call, reference: str) -> JsonObject:
    """The model chooses only among the tools that were offered, and only their arguments."""
    if not (tool := next((each for each in request.tools if each.name == call.name), None)):
        raise TaskFailed(f"The model asked for the tool {call.name[:100]!r}, which the task did not offer.")
    arguments = {} if call.arguments in (None, "") else _decoded(call.arguments)
    if not isinstance(arguments, dict):
        raise TaskFailed(f"The model's arguments for the tool {tool.name} are not a JSON object.")
    arguments = {name: _argument(tool, name, value) for name, value in arguments.items()}
    # CALL_MCP_TOOL takes the tool's name from here. A tool's own argument of that name is kept.
    if tool.declared("method") is None:
        arguments["method"] = tool.name
    return {
        "taskReferenceName": reference,
        "name": tool.name,
        "type": tool.type or "SIMPLE",
        "integrationNames": tool.integration_names or {},
        "inputParameters": arguments,
    }


def _argument(tool: Tool, name: str, value: Json) -> Json:
    """Models sometimes give an object or a list as JSON text."""
    schema = tool.declared(name)
    return _decoded(value) if isinstance(schema, dict) and schema.get("type") in ("object", "array") else value


def _decoded(value: Json) -> Json:
    with contextlib.suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(value) if isinstance(value, str) else value
    return value
