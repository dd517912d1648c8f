"""Definitions with tasks that call a model."""

from tests.support.definitions import task, workflow
from tests.support.waiting import eventually

# The inputs that lead to each API.
APIS = {
    "chat": {"llmProvider": "openai", "model": "gpt-4o-mini"},
    "responses": {"llmProvider": "openai", "model": "gpt-4o-mini", "codeInterpreter": True},
    "anthropic": {"llmProvider": "anthropic", "model": "claude-sonnet-4-5"},
    "gemini": {"llmProvider": "google_gemini", "model": "gemini-2.5-flash"},
    "bedrock": {"llmProvider": "bedrock", "model": "us.anthropic.claude-sonnet-4-5-20250929-v1:0"},
}
WEATHER = {
    "name": "weather",
    "description": "Gives the weather.",
    "inputSchema": {"type": "object", "properties": {"city": {"type": "string"}, "days": {"type": "array"}}},
}


def chat(api="chat", ref="chat", fields=None, **inputs):
    default = {} if inputs.keys() & {"messages", "instructions"} else {"userInput": "Hi"}
    return task("LLM_CHAT_COMPLETE", ref, APIS[api] | default | inputs, **fields or {})


def ended(server, *tasks, input=None):
    """Run the tasks, and return the last attempt."""
    run_id = server.start(workflow(*tasks), input)
    eventually(lambda: server.status(run_id) != "RUNNING", what=lambda: server.run(run_id))
    return server.run(run_id)["tasks"][-1]
