"""The tasks that use an MCP server's tools. They take Conductor's inputs and give its outputs.

`inputs` checks a task's input, `transport` carries the client's requests, and `calls` has the two functions.
"""

from functools import partial

from podium_engine.plugin import JsonObject, Requires, TaskSpec, added_type, note
from podium_engine.task_types.added.url_input import UrlInput
from podium_engine.task_types.mcp.inputs import lint

_SERVER = {
    "mcpServer": note("The server's http or https URL."),
    "headers": note("HTTP headers for each request, such as Authorization."),
}
_URL = UrlInput("mcpServer")
_EXAMPLE = {"mcpServer": "http://localhost:3001/mcp"}


def _peer(task_input: JsonObject) -> str | None:
    return url if isinstance(url := task_input.get("mcpServer"), str) else None


_type = partial(added_type, requires=Requires(modules=("mcp", "mcp_types"), extra="mcp"), peer=_peer, lint=lint)

LIST_MCP_TOOLS = _type(
    TaskSpec(
        "LIST_MCP_TOOLS",
        "Lists the tools of an MCP server.",
        inputs=_SERVER,
        required_inputs=("mcpServer",),
        outputs=("tools",),
        has_fixed_output=True,
        skeleton={"inputParameters": _EXAMPLE},
    ),
    f"{__name__}.calls:list_tools",
).with_parts(_URL)
CALL_MCP_TOOL = _type(
    TaskSpec(
        "CALL_MCP_TOOL",
        "Calls a tool of an MCP server.",
        inputs={
            **_SERVER,
            "method": note("The tool's name."),
            "arguments": note("The tool's arguments. Without this, they are the task's other inputs."),
        },
        required_inputs=("mcpServer", "method"),
        outputs=("content", "isError", "structuredContent"),
        has_fixed_output=True,
        data_output="structuredContent",
        skeleton={"inputParameters": _EXAMPLE | {"method": "${2:tool}", "arguments": {}}},
    ),
    f"{__name__}.calls:call_tool",
).with_parts(_URL)
