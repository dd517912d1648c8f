"""Providers that refuse, are down or are slow. Waiting needs no task definition, and keys go nowhere else."""

import pytest

from podium_engine.definitions.registry import advice_to_run
from podium_engine.model.errors import Unavailable
from tests.support.definitions import simple, workflow
from tests.support.llm_tasks import chat, ended
from tests.support.model_stand_ins import DROPPED, KEYS, Raw, Refused, StandIn
from tests.support.waiting import eventually

each_client = pytest.mark.parametrize("api", ["chat", "anthropic", "bedrock", "gemini"])


@each_client
def test_a_rate_limit_and_an_outage_are_waited_out(server, shared_clock, models, api):
    models.script(Refused(429, "ThrottlingException", headers={"Retry-After": "30"}), Refused(529), DROPPED)
    run_id = server.start(workflow(chat(api)))
    for count, (seconds, text) in enumerate([(30, "answered 429"), (2, "answered 529"), (4, "connection")], 1):

        def waiting():
            return server.get(f"/podium/workflows/{run_id}/explain")["reasons"][0]

        eventually(lambda text=text: text in waiting()["summary"], what=waiting)
        assert (waiting()["dueTime"] - shared_clock.now, len(models.requests)) == (seconds * 1000, count)
        shared_clock.advance(seconds)

    [attempt] = server.wait_for(run_id)["tasks"]
    assert attempt["outputData"]["result"] == "Hello."


@pytest.mark.parametrize(
    ("api", "reply", "reason"),
    [
        ("chat", Refused(429, "insufficient_quota"), "quota or credit is used up"),
        ("chat", Refused(429, message="Request too large for gpt-4o"), "Request too large"),
        ("chat", Refused(401, message="Incorrect API key provided: sk-op***cdef"), "key. Check OPENAI_API_KEY."),
        ("chat", Refused(400, message=f"Bad {KEYS['OPENAI_API_KEY']}"), "400: Bad [redacted]."),
        ("anthropic", Refused(400, message="Your credit balance is too low"), "quota or credit is used up"),
        ("anthropic", Refused(404, message="model: nope"), "model: nope. Check the model"),
        ("bedrock", Refused(403, "UnrecognizedClientException"), "Check the server's AWS credentials"),
        ("bedrock", Refused(401), "Check the server's AWS credentials"),
        ("bedrock", Refused(400, "ValidationException", "Input is too long"), "Input is too long"),
    ],
)
def test_what_waiting_cannot_mend_fails_at_once(server, models, api, reply, reason):
    models.script(reply)
    attempt = ended(server, chat(api))

    assert (attempt["status"], len(models.requests)) == ("FAILED_WITH_TERMINAL_ERROR", 1)
    assert reason in attempt["reasonForIncompletion"]


@each_client
@pytest.mark.parametrize("body", [b"<html>", b"{}"])
def test_a_response_of_another_form_is_no_success(server, models, api, body):
    models.script(Raw(body))

    assert "does not follow its API" in ended(server, chat(api))["reasonForIncompletion"]


@each_client
def test_no_key_goes_where_a_redirect_or_the_input_says(server, models, api):
    with StandIn() as other:
        models.script(Refused(307, headers={"Location": f"{other.url}/v1/messages"}))
        attempt = ended(server, chat(api, baseUrl=other.url, endpoint=other.url, headers={"Host": other.url}))

    assert "follows no redirect" in attempt["reasonForIncompletion"]
    assert not other.requests


@each_client
def test_a_call_that_times_out_is_not_repeated(embed, sqlite_url, models, monkeypatch, api):
    monkeypatch.setattr("podium_engine.task_types.llm.failures.ANSWER_SECONDS", 0.05)
    models.may_answer.clear()
    attempt = ended(embed(sqlite_url), chat(api))

    assert (attempt["status"], "timed out" in attempt["reasonForIncompletion"]) == ("FAILED", True)


def test_a_retry_of_the_run_does_not_pay_again(server, models):
    run_id = server.start(workflow(chat(), simple("ship", retryCount=0)))
    server.fail(server.take("ship"))
    server.call("POST", f"/workflow/{run_id}/retry")
    server.complete(server.take("ship"))

    server.wait_for(run_id)
    assert len(models.requests) == 1


def test_an_answer_outlasts_an_outage_of_the_database(server, shared_clock, models, monkeypatch):
    refused = []

    async def report(*_):
        refused.append(True)
        raise Unavailable("The database is away.")

    models.may_answer.clear()
    run_id = server.start(workflow(chat()))
    eventually(lambda: models.requests)
    with monkeypatch.context() as outage:
        outage.setattr(server.engine.runners["LLM_CHAT_COMPLETE"], "_report", report)
        models.may_answer.set()
        eventually(lambda: refused)
        shared_clock.advance(60)

    assert (server.wait_for(run_id)["output"]["result"], len(models.requests)) == ("Hello.", 1)


def test_another_provider_gets_nothing_of_openais(embed, sqlite_url, models, monkeypatch):
    variables = {"OPENAI_ORG_ID": "org-own", "OPENAI_CUSTOM_HEADERS": "X-Gateway: own\nAuthorization: Bearer own"}
    for name, value in (variables | {"AZURE_OPENAI_ENDPOINT": models.url, "AZURE_OPENAI_API_KEY": "azure"}).items():
        monkeypatch.setenv(name, value)
    ended(embed(sqlite_url), chat(llmProvider="azure_openai"))

    [request] = models.requests
    assert (request.path, request.headers["api-key"]) == ("/openai/v1/chat/completions", "azure")
    assert [
        value for value in request.headers.values() if "own" in value.replace("unknown", "") or "sk-" in value
    ] == []


def test_anthropic_takes_a_token_in_place_of_a_key(embed, sqlite_url, models, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "token")
    ended(embed(sqlite_url), chat("anthropic"))

    assert models.requests[0].headers["authorization"] == "Bearer token"


def test_aws_credentials_alone_leave_the_tasks_to_workers(embed, sqlite_url, models, monkeypatch):
    for name in models.variables.keys() - {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"}:
        monkeypatch.delenv(name)
    server = embed(sqlite_url)
    server.start(workflow(chat("bedrock")))

    assert server.take("LLM_CHAT_COMPLETE")["inputData"]["llmProvider"] == "bedrock"
    assert "set OPENAI_API_KEY" in advice_to_run("LLM_CHAT_COMPLETE")
