"""The tasks that call a language model. They take Conductor's inputs and give its outputs.

`inputs` checks a task's input, `conversation` turns it into turns, a module in `clients` makes the call, and `answers`
decides whether the answer is a success. Other types get embeddings from `embeddings.embed`.
"""

from functools import partial

from podium_engine.plugin import JsonObject, TaskSpec, added_type, note
from podium_engine.task_types.llm.providers import KEY_VARIABLES, NAMES, REQUIRES, peer_of

_MODEL = {
    "llmProvider": note("The provider, which the server's variables configure.", examples=list(NAMES)),
    "model": note("The provider's name for the model."),
}
# Conductor takes these, and does nothing with them.
_IGNORED = dict.fromkeys(
    ("integrationName", "integrationNames", "promptVersion", "allowRawPrompts"), note("Has no effect.")
)
_COMPLETION = {
    **_MODEL,
    "prompt": note("The text to answer."),
    "promptVariables": note("Values for the placeholders that are written as $${name}."),
    "jsonOutput": note("Whether the answer must be JSON."),
    "maxTokens": note("The most tokens in the answer. The default is 8192."),
    "maxResults": note("The number of answers. With more than one, the result is a list."),
    "stopWords": note("Texts that end the answer."),
    "temperature": note("How random the answer is."),
    "topP": note("Samples from the likeliest tokens whose probabilities add up to this."),
    "topK": note("Samples from this many of the likeliest tokens."),
    "frequencyPenalty": note("Discourages tokens by how often they have appeared."),
    "presencePenalty": note("Discourages tokens that have appeared."),
    **_IGNORED,
}
_CHAT = {
    **_COMPLETION,
    "instructions": note("The system prompt."),
    "messages": note("The conversation. Each has a role and a message, or toolCalls."),
    "userInput": note("The user's last message."),
    "tools": note("The tools that the model may ask for. Each has a name, a description and an inputSchema."),
    "history": note("Whether the earlier iterations of a loop join the conversation."),
    "participants": note("The role of each other task whose results join the conversation, by its reference."),
    "previousResponseId": note("The responseId of the answer that this conversation continues."),
    "inputSchema": note("A schema, with the JSON Schema in its data, that promptVariables must match."),
    "outputSchema": note("A schema, with the JSON Schema in its data, that the answer must match."),
    "outputMimeType": note("The type of the answer.", examples=["text/plain", "application/json"]),
    "thinkingTokenLimit": note("The tokens that the model may think for."),
    "reasoningEffort": note("How much the model reasons.", examples=["low", "medium", "high"]),
    "reasoningSummary": note("Asks for the model's reasoning in the output.", examples=["auto", "concise", "detailed"]),
    "webSearch": note("Whether the provider may search the web."),
    "googleSearchRetrieval": note("The same as webSearch."),
    "codeInterpreter": note("Whether the provider may run code that the model writes."),
    "fileSearchVectorStoreIds": note("OpenAI's vector stores that the model may search."),
    "voice": note("Is refused, since Podium makes no audio."),
    "outputLocation": note("Has no effect."),
}
_TOKENS = ("tokenUsed", "promptTokens", "completionTokens")
_RARER_OUTPUTS = ("responseId", "reasoning", "reasoningTokens", "media")


def _peer(task_input: JsonObject) -> str | None:
    return peer_of(task_input.get("llmProvider"))


def _stands_alone(task_input: JsonObject, is_repeated: bool) -> bool:
    """Whether the input holds the whole conversation. Otherwise the same key could stand for different ones."""
    has_history = is_repeated and task_input.get("history") not in (False, "false")
    return not (has_history or task_input.get("participants") or task_input.get("previousResponseId"))


def _skeleton(model: str, **inputs: object) -> JsonObject:
    return {"inputParameters": {"llmProvider": "openai", "model": model, **inputs}}


_spec = partial(TaskSpec, has_fixed_input=True, has_fixed_output=True, data_output="result")
_type = partial(
    added_type,
    requires=REQUIRES,
    secret_variables=KEY_VARIABLES,
    peer=_peer,
    # An answer may repeat any part of its prompt, such as one customer's details in the instructions.
    cache_needs_same_input=True,
    # This is above the clients' own limit, whose failure says more.
    timeout_seconds=660,
)

LLM_CHAT_COMPLETE = _type(
    _spec(
        "LLM_CHAT_COMPLETE",
        "Asks a language model for the next message of a conversation, or for calls of tools.",
        inputs=_CHAT,
        required_inputs=tuple(_MODEL),
        outputs=("result", "finishReason", "toolCalls", *_TOKENS),
        other_outputs=_RARER_OUTPUTS,
        skeleton=_skeleton("gpt-4o-mini", messages=[{"role": "user", "message": "Hello"}]),
    ),
    f"{__name__}.completion:complete_chat",
    cacheable=_stands_alone,
)
LLM_TEXT_COMPLETE = _type(
    _spec(
        "LLM_TEXT_COMPLETE",
        "Asks a language model to answer one prompt.",
        inputs=_COMPLETION | {"promptName": note("The text to answer, in place of prompt.")},
        required_inputs=tuple(_MODEL),
        outputs=("result", "finishReason", *_TOKENS),
        other_outputs=("toolCalls", *_RARER_OUTPUTS),
        skeleton=_skeleton("gpt-4o-mini", prompt="Hello"),
    ),
    f"{__name__}.completion:complete_text",
    cacheable=lambda task_input, _: _stands_alone(task_input, False),
)
LLM_GENERATE_EMBEDDINGS = _type(
    _spec(
        "LLM_GENERATE_EMBEDDINGS",
        "Turns a text into a vector.",
        inputs={**_MODEL, "text": note("The text."), "dimensions": note("The vector's length."), **_IGNORED},
        required_inputs=(*_MODEL, "text"),
        outputs=("result", *_TOKENS),
        skeleton=_skeleton("text-embedding-3-small", text="Hello"),
    ),
    f"{__name__}.embeddings:generate_embeddings",
)
