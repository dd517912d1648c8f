"""LLM_CHAT_COMPLETE and LLM_TEXT_COMPLETE."""

from podium_engine.plugin import JobContext, JsonObject, TaskFailed, Tokens, schema_violations
from podium_engine.task_types.llm.answers import output_of
from podium_engine.task_types.llm.clients import client_for
from podium_engine.task_types.llm.conversation import conversation
from podium_engine.task_types.llm.history import with_history
from podium_engine.task_types.llm.inputs import Completion, as_text, parsed
from podium_engine.task_types.llm.providers import endpoint_of
from podium_engine.task_types.llm.variables import with_variables

# For what a provider adds to a prompt, such as its instructions for tools.
_FRAMING_TOKENS = 1000


async def complete_chat(task_input: JsonObject, context: JobContext) -> JsonObject:
    if task_input.get("promptVariables"):
        task_input = with_variables(task_input, (await context.this_task()).written_input)
    request = parsed(task_input, Completion)
    _check_schemas(request)
    client = await client_for(request.llm_provider, context)
    messages = await with_history(request, context)
    said = conversation(request, messages)
    # No token is shorter than a byte.
    sent = len(as_text([said, request.tools]).encode()) + _FRAMING_TOKENS
    return await context.spend_tokens_once(
        as_text([request, said]),
        lambda: client.complete(request, said),
        lambda answer: Tokens(answer.prompt_tokens, answer.completion_tokens),
        lambda answer: output_of(request, answer, context.task_id),
        provider=endpoint_of(request.llm_provider, context.environment).provider,
        model=request.model,
        at_most=None if _adds_unseen_text(request) else sent + request.max_tokens * max(request.max_results, 1),
    )


async def complete_text(task_input: JsonObject, context: JobContext) -> JsonObject:
    return await complete_chat(task_input | {"history": False}, context)


def _adds_unseen_text(request: Completion) -> bool:
    """Whether the provider puts text of its own into the prompt, whose length is not known beforehand."""
    uses_own_tools = request.web_search or request.code_interpreter or request.file_search_vector_store_ids
    return bool(uses_own_tools or request.previous_response_id)


def _check_schemas(request: Completion) -> None:
    if request.input_schema and (found := schema_violations(request.input_schema, request.prompt_variables)):
        raise TaskFailed(f"promptVariables does not match inputSchema: {'; '.join(found)}.", is_terminal=True)
    # A schema that cannot be used must fail before the call is paid for.
    if request.output_schema:
        schema_violations(request.output_schema, {})
