"""LLM_CHAT_COMPLETE and LLM_TEXT_COMPLETE."""

from podium_engine.plugin import JobContext, JsonObject
from podium_engine.task_types.llm.answers import output_of
from podium_engine.task_types.llm.clients import client_for
from podium_engine.task_types.llm.conversation import conversation, own_messages
from podium_engine.task_types.llm.inputs import Completion, parsed


async def complete_chat(task_input: JsonObject, context: JobContext) -> JsonObject:
    request = parsed(task_input, Completion)
    request.refuse("Podium", "promptVariables", "participants", "inputSchema", "outputSchema")
    client = await client_for(request.llm_provider, context)
    answer = await client.complete(request, conversation(request, own_messages(request)))
    return output_of(request, answer, context.task_id)


async def complete_text(task_input: JsonObject, context: JobContext) -> JsonObject:
    # Conductor has no store of prompts, and takes the name as the text.
    prompt = task_input.get("promptName") or task_input.get("prompt")
    return await complete_chat(task_input | {"prompt": prompt}, context)
