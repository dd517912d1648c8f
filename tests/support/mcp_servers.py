"""MCP servers on loopback: the official one, and a stub for the answers that it would never give."""

import contextlib
import json
import socket
import threading
from typing import Any

import anyio
import uvicorn
from mcp.server.mcpserver import Image, MCPServer

from tests.support.waiting import eventually
from tests.support.web_stub import WebStub


def toolbox():
    tools = MCPServer("toolbox", log_level="CRITICAL")

    @tools.tool()
    def echo(value: Any = "absent") -> dict[str, Any]:
        """Returns its argument."""
        return {"value": value}

    @tools.tool()
    def picture():
        return Image(data=b"png", format="png")

    @tools.tool()
    async def broken():
        await anyio.lowlevel.checkpoint()
        raise ValueError("no stock")

    return tools


@contextlib.contextmanager
def serving(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            eventually(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(10)


class McpStub(WebStub):
    """Has no handshake. `methods` maps a method to a function from its params to a result, or a status and a body."""

    def __init__(self):
        super().__init__()
        self.headers = {"Content-Type": "application/json"}
        self.methods = {}

    def calls(self):
        return [each for each in self.requests if b"tools/call" in each.body]

    def answer(self, request):
        message = json.loads(request.body)
        reply = {"error": {"code": -32601, "message": "No such method"}}
        if method := self.methods.get(message["method"]):
            if isinstance(result := method(message.get("params") or {}), tuple):
                return result
            reply = {"result": result}
        return 200, json.dumps({"jsonrpc": "2.0", "id": message.get("id"), **reply}).encode()
