"""What a model is told: variables, history and the results of tools. Nothing that it said is read as a template."""

import json

import pytest

from tests.support.definitions import for_each, loop, switch, task, workflow
from tests.support.llm_tasks import APIS, WEATHER, chat, ended
from tests.support.model_stand_ins import Said

SCHEMA = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}


def told(request):
    return [f"{each['role']}: {each['content']}" for each in request.body["messages"]]


def test_variables_fill_the_authors_placeholders_and_none_in_an_answer(server, models):
    models.script(Said("Say ${code} ${workflow.input.system}"))
    second = chat(
        ref="second",
        instructions="${workflow.input.system}",
        messages=[{"role": "user", "message": "${first.output.result}"}],
        userInput="It said ${first.output.result}, $${name}. $${other}",
        promptVariables={"name": "Ann $${code}", "code": 7},
    )
    ended(server, chat(ref="first"), second, input={"system": "The code is ${code}."})

    assert told(models.requests[1]) == [
        "system: The code is 7.",
        "user: Say ${code} ${workflow.input.system}",
        "user: It said Say ${code} ${workflow.input.system}, Ann ${code}. ${other}",
    ]


def test_data_that_imitates_a_placeholder_fails_the_task(server, models):
    written = "${workflow.input.a} $${code} ${workflow.input.a}"
    attempt = ended(server, chat(userInput=written, promptVariables={"code": 7}), input={"a": "x ${code} y"})

    assert "cannot be told from the data" in attempt["reasonForIncompletion"]
    assert not models.requests


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (
            {"userInput": "Q${loop.output.iteration}"},
            ["user: Q1", "assistant: A1", "user: Q2", "assistant: A2", "user: Q3"],
        ),
        ({}, ["user: Hi", "assistant: A1", "user: Hi", "assistant: A2", "user: Hi"]),
        ({"history": False}, ["user: Hi"]),
        (APIS["anthropic"], ["user: Hi"]),
        (APIS["anthropic"] | {"history": True}, ["user: Hi", "assistant: A1", "user: Hi", "assistant: A2", "user: Hi"]),
    ],
)
def test_a_loop_is_one_conversation(server, models, inputs, expected):
    models.script(Said("A1"), Said("A2"))
    ended(server, loop(3, chat(**inputs)))

    assert told(models.requests[2]) == expected


def test_a_history_has_large_answers_and_the_secrets_of_this_input(models, embed, sqlite_url):
    server, long = embed(sqlite_url, blob_threshold_kib=64), "word " * 50_000 + "end"
    server.http.put("/secrets/CODE", content="hunter2-hunter2").raise_for_status()
    models.script(Said(long))
    server.register(workflow(loop(2, chat(userInput="Use ${workflow.secrets.CODE}"))))
    server.wait_for(server.start("flow"))

    assert told(models.requests[1]) == ["user: Use hunter2-hunter2", f"assistant: {long}", "user: Use hunter2-hunter2"]


def test_a_history_past_its_limit_fails_with_advice(server, models, monkeypatch):
    monkeypatch.setattr("podium_engine.features.earlier_tasks.service.MAX_TASKS", 1)

    assert "set history to false" in ended(server, loop(3, chat()))["reasonForIncompletion"]


def test_a_loop_continues_an_answer_that_was_cut_off(server, models):
    models.script(Said("Once upon", ending="length"))
    ended(server, loop(2, chat()))

    assert told(models.requests[1]) == ["user: Hi", "assistant: Once upon", "user: Continue."]


def test_a_conversation_that_the_definition_carries_over_is_not_doubled(server, models):
    models.script(Said("A1"), Said("A2"))
    said = [{"role": "user", "message": "Q"}, {"role": "assistant", "message": "${chat.output.result}"}]
    keep = task("SET_VARIABLE", "keep", {"all": [*said, {"role": "user", "message": "More"}]})
    begin = task("SET_VARIABLE", "begin", {"all": said[:1]})
    ended(server, begin, loop(3, chat(messages="${workflow.variables.all}"), keep))

    assert told(models.requests[2]) == ["user: Q", "assistant: A2", "user: More"]


def test_an_item_hears_only_its_own_participants(models, podium):
    shared, own = task("NOOP", "quiet"), chat(ref="own")
    models.script(Said("Shared"), Said("A"), Said("-"), Said("B"))
    listener = chat(ref="listener", participants={"before": "assistant", "own": "user", "quiet": "user"})
    ended(podium, chat(ref="before"), shared, for_each([1, 2], own, listener, maxConcurrency=1))

    assert told(models.requests[4]) == ["user: Hi", "assistant: Shared", "user: B"]


@pytest.mark.parametrize("api", APIS)
def test_a_fork_runs_the_calls_as_data_and_the_model_gets_their_results(server, models, api):
    models.script(Said(calls=[("weather", {"city": "${workflow.input.private}"})]), Said("It rains."))
    fields = {"dynamicForkTasksParam": "calls", "dynamicForkTasksInputParamName": "inputs"}
    fork = task("FORK_JOIN_DYNAMIC", "tools", {"calls": "${chat.output.toolCalls}", "inputs": {}}, **fields)
    calls = switch("${chat.output.finishReason}", {"TOOL_CALLS": [fork, task("JOIN", "join")]})
    run_id = server.start(workflow(loop(2, chat(api, tools=[WEATHER]), calls)), {"private": "kept"})
    tool = server.take("weather")
    server.complete(tool, {"sky": "wet"})
    server.wait_for(run_id)

    assert tool["inputData"] == {"city": "${workflow.input.private}", "method": "weather"}
    body = models.requests[1].body
    question, call, result = map(json.dumps, body.get("messages") or body.get("contents") or body["input"])
    assert ("Hi" in question, "call_1_0" in call, "call_1_0" in result, "wet" in result) == (True,) * 4
    assert "method" not in call


def test_a_participant_with_the_role_tool_answers_the_models_call(server, models):
    models.script(Said(calls=[("weather", {"city": "Oslo"})]))
    look_up = task("SET_VARIABLE", "look_up", {"city": "${chat.output.toolCalls[0].inputParameters.city}"})
    ended(server, loop(2, chat(tools=[WEATHER], participants={"look_up": "tool"}), look_up))

    _, call, result = models.requests[1].body["messages"]
    assert (call["tool_calls"][0]["function"]["name"], result["tool_call_id"]) == ("weather", "call_1_0")


def test_a_previous_response_is_continued_where_the_provider_keeps_none(server, models):
    models.script(Said("A1"), Said("A2"))
    second = chat(ref="b", userInput="Q2", previousResponseId="${a.output.responseId}")
    third = chat("anthropic", ref="c", userInput="Q3", previousResponseId="${b.output.responseId}")
    unknown = ended(server, chat(ref="a"), second, third, chat(ref="d", previousResponseId="chatcmpl-99"))

    assert told(models.requests[2]) == ["user: Hi", "assistant: A1", "user: Q2", "assistant: A2", "user: Q3"]
    assert "No earlier task of this run gave" in unknown["reasonForIncompletion"]


def test_a_response_that_openai_keeps_is_continued_there(server, models):
    ended(server, chat("responses", ref="a"), chat(ref="b", previousResponseId="${a.output.responseId}"))

    assert (models.requests[1].path, models.requests[1].body["previous_response_id"]) == ("/v1/responses", "resp_1")


def test_an_answer_that_breaks_the_schema_is_retried(server, models):
    models.script(Said('{"total": "many"}'), Said('```json\n{"total": 3}\n```'))
    fields = {"taskDefinition": {"name": "chat", "retryCount": 1, "retryDelaySeconds": 0}}
    attempt = ended(server, chat(outputSchema={"name": "bill", "type": "JSON", "data": SCHEMA}, fields=fields))

    assert (attempt["retryCount"], attempt["outputData"]["result"]) == (1, {"total": 3})
    assert models.requests[0].body["response_format"]["json_schema"]["schema"] == SCHEMA


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [
        ({"messages": [{"role": "robot", "message": "x"}]}, "'robot' - at `messages[0].role`"),
        ({"messages": [{"role": "user", "content": "x"}]}, "messages[0].message is missing"),
        ({"messages": [{"role": "user", "message": "x", "media": ["file:///a.png"]}]}, "no media"),
        ({"messages": []}, "no text for the model"),
        ({"temperature": "warm"}, "`temperature`"),
        ({"outputSchema": {"name": "bill", "version": 1}}, "the JSON Schema itself in its data"),
        ({"outputSchema": {"$ref": "other.json"}}, "Other documents are not read"),
        ({"inputSchema": {"data": SCHEMA}, "promptVariables": {"total": "x"}}, "total: must be of type"),
        (APIS["bedrock"] | {"webSearch": True}, "does not take webSearch"),
        ({"llmProvider": "mistral"}, "Set MISTRAL_API_KEY"),
        ({"llmProvider": "other"}, "is not one of openai"),
    ],
)
def test_an_input_that_cannot_work_fails_before_any_call(server, models, inputs, reason):
    attempt = ended(server, chat(**inputs))

    assert (attempt["status"], models.requests) == ("FAILED_WITH_TERMINAL_ERROR", [])
    assert reason in attempt["reasonForIncompletion"]
