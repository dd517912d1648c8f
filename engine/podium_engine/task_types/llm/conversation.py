"""Turning messages into the turns that every provider accepts: each call of a tool is followed by its result."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from podium_engine.plugin import JsonObject, TaskFailed
from podium_engine.task_types.llm.inputs import Completion, Message, ToolCall, as_text

# What every provider takes as a call's id or a tool's name, and what is safe as a task's reference.
IDENTIFIER = re.compile(r"[A-Za-z0-9_-]{1,64}")
_NO_RESULT = '{"error":"The tool has given no result."}'


class Use(NamedTuple):
    """A call that the model made earlier, with its result."""

    id: str
    name: str
    arguments: JsonObject
    result: str


@dataclass
class Turn:
    role: Literal["user", "assistant"]
    text: str
    uses: list[Use] = field(default_factory=list)


class Conversation(NamedTuple):
    system: str
    turns: list[Turn]


def own_messages(request: Completion) -> list[Message]:
    """Return the messages that the task's input gives, apart from its instructions."""
    for index, each in enumerate(request.messages):
        if each.role in ("tool_call", "tool") and not each.tool_calls:
            raise TaskFailed(f"messages[{index}] has the role {each.role}, and no toolCalls.", is_terminal=True)
        if each.message is None and not each.tool_calls:
            raise TaskFailed(f"messages[{index}].message is missing or null.", is_terminal=True)
    said = [each.message for each in request.messages if each.role == "user"]
    last = (text for text in (request.prompt, request.user_input) if text is not None and text not in said)
    return [*request.messages, *(Message("user", text) for text in last)]


def conversation(request: Completion, messages: Sequence[Message]) -> Conversation:
    texts = (request.instructions, *(each.message for each in messages if each.role == "system"))
    system = [text for text in map(as_text, texts) if text.strip()]
    turns = list(_turns(request, messages))
    if not (turns or system):
        raise TaskFailed("The input has no text for the model: no messages, prompt or instructions.", is_terminal=True)
    if not turns:
        system, turns = [], [Turn("user", "\n\n".join(system))]
    # Several models refuse a conversation that begins or ends with their own message.
    if turns[0].role == "assistant" and not request.previous_response_id:
        turns.insert(0, Turn("user", "Begin."))
    if turns[-1].role == "assistant" and not turns[-1].uses:
        turns.append(Turn("user", "Continue."))
    if request.output_schema:
        system.append(f"Answer only with JSON that matches this JSON Schema: {as_text(request.output_schema)}")
    elif request.json_output:
        system.append("Answer only with JSON.")
    return Conversation("\n\n".join(system), turns)


def _turns(request: Completion, messages: Sequence[Message]) -> Iterator[Turn]:
    turn = Turn("assistant", "")
    # The calls of `turn` that have no result yet, as positions in its uses, by the id that was given.
    waiting: dict[str, int] = {}
    ids: set[str] = set()
    has_results = False
    for message in messages:
        if message.role == "system":
            continue
        calls = message.tool_calls if message.role != "user" else None
        is_result = message.role == "tool"
        if turn.uses and (not calls or (has_results and not is_result)):
            yield turn
            turn, waiting, has_results = Turn("assistant", ""), {}, False
        text = as_text(message.message)
        if not calls and text.strip():
            yield Turn("user" if message.role == "user" else "assistant", text)
        if calls and not is_result:
            turn.text += text
        has_results |= is_result
        for call in calls or ():
            key = call.task_reference_name or call.name
            if not (is_result and key in waiting):
                waiting[key] = len(turn.uses)
                turn.uses.append(_use(request, call, ids))
            if is_result:
                at = waiting.pop(key)
                result = as_text(message.message if call.output is None else call.output)
                turn.uses[at] = turn.uses[at]._replace(result=result or "{}")
    if turn.uses:
        yield turn


def _use(request: Completion, call: ToolCall, ids: set[str]) -> Use:
    arguments = dict(call.input_parameters or {})
    # `answers` added this, and the model would imitate it.
    if arguments.get("method") == call.name:
        del arguments["method"]
    name = call.name
    if not any(tool.name == name for tool in request.tools):
        name = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]
    return Use(unique_id(call.task_reference_name or "", ids), name, arguments, _NO_RESULT)


def unique_id(given: str, taken: set[str], salt: str = "") -> str:
    """Return the id, or a substitute if it is malformed or taken, and add that to `taken`."""
    if given in taken or not IDENTIFIER.fullmatch(given):
        given = "call_" + hashlib.sha256(f"{salt} {len(taken)} {given!a}".encode()).hexdigest()[:24]
    taken.add(given)
    return given
