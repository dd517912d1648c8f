"""What each provider is asked, and what becomes of its answers, through the makers' clients."""

import pytest

from tests.support.definitions import task
from tests.support.llm_tasks import APIS, WEATHER, chat, ended
from tests.support.model_stand_ins import KEYS, Said, vector_of

each_api = pytest.mark.parametrize("api", APIS)
TOKENS = {"tokenUsed": 18, "promptTokens": 11, "completionTokens": 7}


@each_api
def test_an_answer_has_conductors_output(server, models, api):
    models.script(Said(" Paris. ", thinking="It is the capital."))
    output = ended(server, chat(api, reasoningSummary="auto"))["outputData"]

    expected = {"result": "Paris.", "finishReason": "STOP", "toolCalls": None, "reasoning": "It is the capital."}
    assert output.items() >= (expected | TOKENS).items()
    [request] = models.requests
    sent = [name for name, key in KEYS.items() if key in str(request.headers)]
    assert sent == {"anthropic": ["ANTHROPIC_API_KEY"], "bedrock": []}.get(api, ["OPENAI_API_KEY"])


@each_api
def test_a_call_of_a_tool_takes_only_its_arguments_from_the_model(server, models, api):
    models.script(Said(calls=[("weather", {"city": "[1]", "days": "[1]", "method": "other"})]))
    output = ended(server, chat(api, tools=[WEATHER], jsonOutput=True))["outputData"]

    assert (output["finishReason"], output["result"]) == ("TOOL_CALLS", [])
    assert output["toolCalls"] == [
        {
            "taskReferenceName": "call_1_0",
            "name": "weather",
            "type": "SIMPLE",
            "integrationNames": {},
            "inputParameters": {"city": "[1]", "days": [1], "method": "weather"},
        }
    ]


@each_api
@pytest.mark.parametrize(
    ("said", "inputs", "reason"),
    [
        (Said("I cannot help.", ending="refusal"), {}, "refused to answer: I cannot help."),
        (Said('{"a": 1', ending="length"), {"jsonOutput": True}, "cut off in its JSON. Raise maxTokens"),
        (Said(calls=[("weather", {})], ending="length"), {"tools": [WEATHER]}, "cut off in a call of a tool"),
        (Said(calls=[("refund", {})]), {"tools": [WEATHER]}, "'refund', which the task did not offer"),
    ],
    ids=["refusal", "half of the JSON", "half of a call", "another tool"],
)
def test_an_unusable_answer_fails_with_its_tokens(server, models, api, said, inputs, reason):
    models.script(said)
    attempt = ended(server, chat(api, **inputs))

    assert reason in attempt["reasonForIncompletion"]
    assert attempt["outputData"].items() >= (TOKENS | {"toolCalls": None}).items()


@each_api
def test_a_text_that_is_cut_off_says_so(server, models, api):
    models.script(Said("Once upon", ending="length"))
    attempt = ended(server, task("LLM_TEXT_COMPLETE", "t", APIS[api] | {"prompt": "Tell a story"}))

    assert (attempt["status"], attempt["outputData"]["finishReason"]) == ("COMPLETED", "MAX_TOKENS")
    assert "Tell a story" in str(models.requests[0].body)


@pytest.mark.parametrize(("provider", "model"), [("openai", "small"), ("bedrock", "amazon.titan-embed-text-v2:0")])
def test_a_text_is_embedded(server, models, provider, model):
    inputs = {"llmProvider": provider, "model": model, "text": "red fox", "dimensions": "8"}
    output = ended(server, task("LLM_GENERATE_EMBEDDINGS", "e", inputs))["outputData"]

    assert output == {"result": vector_of("red fox", 8), "tokenUsed": 11, "promptTokens": 11, "completionTokens": 0}


def test_a_vector_of_another_length_than_was_asked_for_fails(server, models):
    inputs = {"llmProvider": "bedrock", "model": "cohere.embed-english-v3", "text": "red fox", "dimensions": 8}
    attempt = ended(server, task("LLM_GENERATE_EMBEDDINGS", "e", inputs))

    assert "64 dimensions, and 8 were asked for" in attempt["reasonForIncompletion"]
