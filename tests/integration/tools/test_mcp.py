"""LIST_MCP_TOOLS and CALL_MCP_TOOL."""

import shutil
import threading

import pytest

from podium_engine.task_types.mcp.inputs import lint
from tests.support.definitions import task, workflow
from tests.support.llm_tasks import ended
from tests.support.mcp_servers import McpStub, serving, toolbox
from tests.support.tcp_proxy import TcpProxy
from tests.support.waiting import eventually
from tests.support.web_stub import WebStub

DONE = {"content": [{"type": "text", "text": "done"}]}


@pytest.fixture(scope="module")
def real():
    with serving(toolbox().streamable_http_app()) as url:
        yield url


@pytest.fixture
def stub():
    with McpStub() as started:
        yield started


def call(url, method="echo", **inputs):
    return task("CALL_MCP_TOOL", "call", {"mcpServer": url, "method": method, **inputs})


def listing(url):
    return task("LIST_MCP_TOOLS", "list", {"mcpServer": url})


def tool(name, **fields):
    return {"name": name, "inputSchema": {"type": "object"}, **fields}


def wait_for_reason(server, run_id, text):
    eventually(
        lambda: text in server.task(run_id, "call").get("reasonForIncompletion", ""), what=lambda: server.run(run_id)
    )


def test_tools_are_listed_and_called_with_no_proxy_and_a_result_is_data(server, real, monkeypatch):
    with WebStub() as proxy:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        tools = ended(server, listing(f"{real}/mcp"))["outputData"]["tools"]
        value = {"text": "${workflow.workflowId}", "none": None, "big": 2**62 + 1}
        attempt = ended(server, call(f"{real}/mcp/", arguments="${workflow.input}"), input={"value": value})

    assert [each["name"] for each in tools] == ["echo", "picture", "broken"]
    assert tools[0].keys() == {"name", "description", "inputSchema"}
    output = attempt["outputData"]
    assert output["structuredContent"] == output["content"][0]["parsed"] == {"value": value}
    assert (output["isError"], proxy.requests) == (False, [])


def test_other_inputs_are_the_arguments_and_images_and_errors_are_results(server, real):
    assert ended(server, call(f"{real}/mcp", value=3))["outputData"]["structuredContent"] == {"value": 3}
    image = {"type": "image", "data": "cG5n", "mimeType": "image/png"}
    assert ended(server, call(f"{real}/mcp", "picture"))["outputData"]["content"] == [image]
    broken = ended(server, call(f"{real}/mcp", "broken"))
    assert (broken["status"], broken["outputData"]["isError"]) == ("COMPLETED", True)


def test_a_server_with_the_older_sse_transport(server):
    with serving(toolbox().sse_app()) as url:
        assert ended(server, call(f"{url}/sse", value=1))["outputData"]["structuredContent"] == {"value": 1}


def test_pages_are_joined_and_a_list_with_no_end_fails(server, stub):
    pages = {None: {"tools": [tool("a")], "nextCursor": "2"}, "2": {"tools": [tool("b")]}}
    stub.methods["tools/list"] = lambda params: pages[params.get("cursor")]
    assert ended(server, listing(stub.url))["outputData"] == {"tools": [tool("a"), tool("b")]}
    pages["2"]["nextCursor"] = "2"
    assert "repeats a page" in ended(server, listing(stub.url))["reasonForIncompletion"]


def test_an_outage_waits_but_a_call_whose_connection_is_lost_is_not_repeated(server, real, shared_clock):
    with TcpProxy(real) as proxy:
        with proxy.cut():
            run_id = server.start(workflow(call(f"{proxy.url}/mcp")))
            wait_for_reason(server, run_id, proxy.url.removeprefix("http://"))
        shared_clock.advance(2)
        server.wait_for(run_id)
        with proxy.losing(b"tools/call"):
            attempt = ended(server, call(f"{proxy.url}/mcp"))
    assert attempt["status"] == "FAILED"
    assert attempt["reasonForIncompletion"].endswith("closed the connection. The tool may have run.")


def test_a_call_that_gets_429_is_made_again(server, stub, shared_clock):
    answers = [(429, b""), DONE]
    stub.methods["tools/call"] = lambda _: answers.pop(0)
    run_id = server.start(workflow(call(stub.url)))
    wait_for_reason(server, run_id, "answered 429")
    shared_clock.advance(2)
    assert server.wait_for(run_id)["output"]["content"] == [{"type": "text", "text": "done", "parsed": "done"}]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((504, b""), "answered 504. The tool may have run"),
        ((401, b""), "answered 401"),
        ((200, b"<html>"), "Failed to parse"),
        ({"content": 3}, "did not follow the protocol"),
        ((200, b" " * 11 * 2**20), "sent more than 10485760 bytes"),
    ],
    ids=["gateway", "denied", "not JSON", "not a result", "huge"],
)
def test_a_bad_answer_fails_the_task_after_one_call(server, stub, answer, cause):
    stub.methods["tools/call"] = lambda _: answer
    assert cause in ended(server, call(stub.url))["reasonForIncompletion"]
    assert len(stub.calls()) == 1


def test_a_call_with_no_answer_times_out(server, stub, monkeypatch):
    monkeypatch.setattr("podium_engine.task_types.mcp.calls.ANSWER_SECONDS", 1)
    monkeypatch.setattr("podium_engine.task_types.mcp.calls.CALL_SECONDS", 1)
    stub.methods["tools/call"] = lambda _: stub.may_answer.clear() or DONE
    run_id = server.start(workflow(call(stub.url)))
    wait_for_reason(server, run_id, "did not answer in 1 seconds")


def test_a_secret_header_is_sent_and_redacted_and_follows_no_redirect_elsewhere(server, stub):
    server.http.put("/secrets/mcp_token", content="tok-0123456789").raise_for_status()
    headers = {"X-Key": "${workflow.secrets.mcp_token}"}
    stub.methods["tools/call"] = lambda _: {"content": [{"type": "text", "text": "I got tok-0123456789"}]}
    attempt = ended(server, call(stub.url, headers=headers))
    assert (attempt["status"], stub.calls()[0].headers["x-key"]) == ("COMPLETED", "tok-0123456789")
    assert "tok-0123456789" not in str(attempt)

    with WebStub() as other:
        stub.headers["Location"] = other.url
        stub.methods["tools/call"] = lambda _: (307, b"")
        assert "not followed" in ended(server, call(stub.url, headers=headers))["reasonForIncompletion"]
        assert other.requests == []


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"url": "http://127.0.0.2:1/mcp"}, "deny list"),
        ({"url": "stdio://tool"}, "never starts a local program"),
        ({"url": "http://me:pw@127.0.0.2:1"}, "user name or password"),
        ({"url": "http://127.0.0.2:1", "headers": {"A": "b\r\nC: d"}}, "headers.A must be one line"),
        ({"url": "http://127.0.0.2:1", "arguments": [1]}, "arguments must be an object"),
    ],
)
def test_refused_inputs(server, inputs, cause):
    attempt = ended(server, call(**inputs | {"url": "${workflow.input.url}"}), input=inputs)
    assert attempt["status"] == "FAILED_WITH_TERMINAL_ERROR"
    assert cause in attempt["reasonForIncompletion"]


def test_lint_refuses_a_program():
    urls = ["stdio://${workflow.input.x}", "npx server", "${workflow.input.url}", "https://${workflow.env.HOST}/mcp"]
    assert [len(list(lint({"mcpServer": url}))) for url in urls] == [1, 1, 0, 0]


@pytest.mark.parametrize(("hints", "status", "calls"), [({}, "FAILED", 1), ({"idempotentHint": True}, "COMPLETED", 2)])
def test_after_a_restart_only_an_idempotent_tool_is_called_again(
    embed, sqlite_template, tmp_path, monkeypatch, clock, stub, hints, status, calls
):
    monkeypatch.setattr("podium_engine.runtime.jobs.leases._STOP_GRACE_SECONDS", 0)
    has_stopped = threading.Event()
    stub.methods["tools/list"] = lambda _: {"tools": [tool("echo", annotations=hints)]}
    stub.methods["tools/call"] = lambda _: has_stopped.wait(30) and DONE
    url = f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}"
    first = embed(url)
    run_id = first.start(workflow(call(stub.url)))
    eventually(stub.calls)
    first.stop()
    has_stopped.set()

    second = embed(url)
    clock.advance(20)
    second.wait_for(run_id, status)
    assert len(stub.calls()) == calls


@pytest.mark.parametrize("is_forked", [False, True])
def test_values_and_secrets_in_the_url_are_not_read_as_its_syntax(server, stub, is_forked):
    stub.methods["tools/list"] = lambda _: {"tools": []}
    server.http.put("/secrets/key", content="k&y#1%41").raise_for_status()
    step = listing(stub.url + "/a%20b/${workflow.input.team}/mcp?q=${workflow.input.q}&key=${workflow.secrets.key}")
    steps = [step]
    if is_forked:
        inputs = {"forkTaskType": step["type"], "forkTaskInputs": [step["inputParameters"]]}
        steps = [task("FORK_JOIN_DYNAMIC", "fork", inputs), task("JOIN", "join")]
    server.wait_for(server.start(workflow(*steps), input={"team": "../admin?", "q": "1&all=%41"}))
    assert {each.path for each in stub.requests} == {"/a%20b/..%2Fadmin%3F/mcp?q=1%26all%3D%2541&key=k%26y%231%2541"}


def test_an_empty_segment_of_the_url_fails_the_task(server, stub):
    attempt = ended(server, listing(stub.url + "/${workflow.input.team}/mcp"), input={"team": ""})
    assert "is empty" in attempt["reasonForIncompletion"]
    assert stub.requests == []
