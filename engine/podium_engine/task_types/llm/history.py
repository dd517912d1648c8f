"""The messages that come from a run's earlier tasks: a loop's iterations, participants, and `previousResponseId`.

They are read when the call is made, and not stored in its input, which would grow with each iteration.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec

from podium_engine.plugin import JobContext, TaskFailed, TaskRecord
from podium_engine.task_types.llm.answers import MAX_TOKENS
from podium_engine.task_types.llm.conversation import own_messages
from podium_engine.task_types.llm.inputs import Completion, Message, Role, ToolCall, parsed
from podium_engine.task_types.llm.variables import with_variables

_TYPES = ("LLM_CHAT_COMPLETE", "LLM_TEXT_COMPLETE")
# OpenAI stores the conversations of its Responses API, whose ids begin with this.
_STORED_BY_PROVIDER = "resp_"


async def with_history(request: Completion, context: JobContext) -> list[Message]:
    """Return the whole conversation. If it includes the previous response, the request's id of that is cleared."""
    own = own_messages(request)
    previous = request.previous_response_id
    # Conductor carries no answers over for this provider. A model that calls tools must still see their results.
    has_only_calls = request.history is None and request.llm_provider.lower() == "anthropic"
    is_wanted = bool(request.tools) if has_only_calls else request.history is not False
    in_loop = context.iteration > 0 and is_wanted and not previous
    is_rebuilt = bool(previous) and not previous.startswith(_STORED_BY_PROVIDER)
    if not (in_loop or is_rebuilt or request.participants):
        return own
    ref = context.task_reference_name
    try:
        tasks = await context.earlier_tasks([*request.participants, *[ref] * in_loop], _TYPES * is_rebuilt)
    except TaskFailed as failure:
        advice = " To leave a loop's earlier iterations out, set history to false." * in_loop
        raise TaskFailed(f"{failure}{advice}", is_terminal=True) from None
    exchanges = _chain(previous, tasks) if is_rebuilt else [each for each in tasks if in_loop and each.reference == ref]
    if is_rebuilt:
        request.previous_response_id = ""
    elif has_only_calls:
        answered = [index for index, each in enumerate(exchanges) if not _calls(each)]
        exchanges = exchanges[answered[-1] + 1 :] if answered else exchanges
    if not (exchanges or tasks):
        return own
    ids = {call.task_reference_name for each in exchanges for call in _calls(each) if call.task_reference_name}
    tools = await context.earlier_tasks(ids) if ids else []
    others = [each for each in tasks if each.reference in request.participants and each.reference != ref]
    transcript = _Transcript(request.participants, is_chain=is_rebuilt)
    # Earlier inputs have no secrets filled in, so they are compared with this one in that form.
    stored = _asked(await context.this_task()) if exchanges else _without_system(own)
    transcript.build(exchanges, [*tools, *others], stored)
    live = [(was, now) for was, now in zip(stored, _without_system(own), strict=False) if was != now]
    messages = [next((now for was, now in live if was == each), each) for each in transcript.messages]
    return [*(each for each in own if each.role == "system"), *messages]


def _chain(response_id: str, tasks: Sequence[TaskRecord]) -> list[TaskRecord]:
    """Return the task that gave a response, and before it those that it continued."""
    chain: list[TaskRecord] = []
    for task in reversed(tasks):
        if response_id and task.output.get("responseId") == response_id:
            chain.insert(0, task)
            response_id = task.input.get("previousResponseId") or ""
    if response_id:
        reason = f"No earlier task of this run gave the previousResponseId {response_id!s:.100}"
        raise TaskFailed(f"{reason}. Only OpenAI's Responses API keeps conversations between runs.", is_terminal=True)
    return chain


class _Transcript:
    def __init__(self, roles: dict[str, Role], *, is_chain: bool) -> None:
        self.messages: list[Message] = []
        self._roles = roles
        self._is_chain = is_chain
        self._last_input: list[Message] = []
        self._is_answered = False
        # The latest answer's calls that have no result yet. As in Conductor, one that gets none is left out.
        self._calls: list[ToolCall] = []

    def build(self, exchanges: Sequence[TaskRecord], others: Sequence[TaskRecord], last_input: list[Message]) -> None:
        inputs = iter([*map(_asked, exchanges), last_input])
        positions = {each.position for each in exchanges}
        self._add_input(next(inputs))
        for _, task in sorted({each.position: each for each in (*others, *exchanges)}.items()):
            if task.position not in positions:
                self._add_other(task)
                continue
            if task is not exchanges[0]:
                self._add_input(next(inputs))
            self._calls = _calls(task)
            self._is_answered = not self._calls and task.output.get("finishReason") != MAX_TOKENS
            if not self._calls:
                self.messages.append(Message("assistant", task.output.get("result")))
        for rest in inputs:
            self._add_input(rest)

    def _add_input(self, given: list[Message]) -> None:
        """Add what is new in an input. In a loop, that is whatever follows its common start with the one before."""
        pairs = list(zip(given, [] if self._is_chain else self._last_input, strict=False))
        new = given[next((index for index, (now, was) in enumerate(pairs) if now != was), len(pairs)) :]
        if not self._is_chain and any(each.role in ("assistant", "tool_call") for each in new):
            # The definition carries the conversation over itself.
            self.messages = list(given)
        elif not new and self._is_answered and self.messages[-1].role == "assistant":
            # The same thing is asked again.
            self.messages += [each for each in given[-1:] if each.role == "user"]
        else:
            self.messages += new
        self._last_input = given

    def _add_other(self, task: TaskRecord) -> None:
        role = self._roles.get(task.reference)
        answers = (call for call in self._calls if call.task_reference_name == task.reference)
        call = next(answers, None)
        if not call and role in ("tool", "tool_call"):
            names = task.name, task.reference, task.input.get("method")
            call = next((each for each in self._calls if each.name in names), next(iter(self._calls), None))
            call = call or ToolCall(task.name, task.reference, task.input)
        if call:
            self._calls = [each for each in self._calls if each is not call]
            self.messages.append(Message("tool", tool_calls=[msgspec.structs.replace(call, output=task.output)]))
        elif role:
            self.messages += (Message(role, each) for each in _said_by(task))


def _said_by(task: TaskRecord) -> Iterator[object]:
    """As in Conductor, that is the result, or its member `response`. An output without a result is taken whole."""
    result = task.output.get("result", task.output or None)
    if result is not None and not _calls(task):
        yield result.get("response", result) if isinstance(result, dict) else result


def _asked(task: TaskRecord) -> list[Message]:
    return _without_system(own_messages(parsed(with_variables(task.input, task.written_input), Completion)))


def _without_system(messages: list[Message]) -> list[Message]:
    return [each for each in messages if each.role != "system"]


def _calls(task: TaskRecord) -> list[ToolCall]:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(task.output.get("toolCalls"), list[ToolCall])
    return []
