"""LLM_CHAT_COMPLETE and LLM_TEXT_COMPLETE."""

from podium_engine.plugin import JobContext, JsonObject, TaskFailed, schema_violations
from podium_engine.task_types.llm.answers import output_of
from podium_engine.task_types.llm.clients import client_for
from podium_engine.task_types.llm.conversation import conversation
from podium_engine.task_types.llm.history import with_history
from podium_engine.task_types.llm.inputs import Completion, parsed
from podium_engine.task_types.llm.variables import with_variables


async def complete_chat(task_input: JsonObject, context: JobContext) -> JsonObject:
    if task_input.get("promptVariables"):
        task_input = with_variables(task_input, (await context.this_task()).written_input)
    request = parsed(task_input, Completion)
    _check_schemas(request)
    client = await client_for(request.llm_provider, context)
    messages = await with_history(request, context)
    answer = await client.complete(request, conversation(request, messages))
    return output_of(request, answer, context.task_id)


async def complete_text(task_input: JsonObject, context: JobContext) -> JsonObject:
    return await complete_chat(task_input | {"history": False}, context)


def _check_schemas(request: Completion) -> None:
    if request.input_schema and (found := schema_violations(request.input_schema, request.prompt_variables)):
        raise TaskFailed(f"promptVariables does not match inputSchema: {'; '.join(found)}.", is_terminal=True)
    # A schema that cannot be used must fail before the call is paid for.
    if request.output_schema:
        schema_violations(request.output_schema, {})
