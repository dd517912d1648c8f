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
    assert sent == {"anthropic": ["ANTHROPIC_API_KEY"], "gemini": ["GEMINI_API_KEY"], "bedrock": []}.get(
        api, ["OPENAI_API_KEY"]
    )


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


@pytest.mark.parametrize(
    ("provider", "model"), [("openai", "small"), ("gemini", "small"), ("bedrock", "amazon.titan-embed-text-v2:0")]
)
def test_a_text_is_embedded(server, models, provider, model):
    inputs = {"llmProvider": provider, "model": model, "text": "red fox", "dimensions": "8"}
    output = ended(server, task("LLM_GENERATE_EMBEDDINGS", "e", inputs))["outputData"]

    assert output == {"result": vector_of("red fox", 8), "tokenUsed": 11, "promptTokens": 11, "completionTokens": 0}


def test_a_vector_of_another_length_than_was_asked_for_fails(server, models):
    inputs = {"llmProvider": "bedrock", "model": "cohere.embed-english-v3", "text": "red fox", "dimensions": 8}
    attempt = ended(server, task("LLM_GENERATE_EMBEDDINGS", "e", inputs))

    assert "64 dimensions, and 8 were asked for" in attempt["reasonForIncompletion"]


def test_a_turn_that_anthropic_pauses_is_continued_and_counted(server, models):
    models.script(Said("Searching. ", ending="pause_turn"), Said("Found."))
    output = ended(server, chat("anthropic", webSearch=True))["outputData"]

    assert (output["result"], output["finishReason"], output["tokenUsed"]) == ("Searching. Found.", "STOP", 36)


@pytest.mark.parametrize(
    ("inputs", "sent", "left_out"),
    [
        (APIS["chat"], {"temperature": 0, "max_tokens": 13192, "reasoning_effort": "medium"}, "top_k"),
        (APIS["chat"] | {"model": "o3"}, {"max_completion_tokens": 13192}, "temperature"),
        (APIS["chat"] | {"llmProvider": "Ollama", "model": "qwen3"}, {"top_k": 5}, "max_completion_tokens"),
        (APIS["anthropic"], {"thinking": {"type": "enabled", "budget_tokens": 5000}}, "temperature"),
        (
            APIS["anthropic"] | {"model": "claude-opus-4-7"},
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "medium"}},
            "top_k",
        ),
    ],
)
def test_a_model_gets_its_settings_in_the_form_that_it_takes(server, models, inputs, sent, left_out):
    ended(server, chat(**inputs, temperature=0, topK=5, thinkingTokenLimit=5000))

    body = models.requests[0].body
    assert ({name: body.get(name) for name in sent}, left_out in body) == (sent, False)
