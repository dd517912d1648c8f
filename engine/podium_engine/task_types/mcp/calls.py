"""Listing and calling tools. Each task has an MCP session of its own, so no run sees another's headers or state."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import TypeAlias

import msgspec
from mcp import Client, ClientSession, MCPError, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from podium_engine.plugin import JobContext, Json, JsonObject, TaskFailed
from podium_engine.task_types.mcp.inputs import call_in, server_in
from podium_engine.task_types.mcp.transport import GuardedTransport

Caller: TypeAlias = Client | ClientSession
Work: TypeAlias = Callable[[Caller], Awaitable[JsonObject]]

# For everything but the tool's own work.
ANSWER_SECONDS = 30
CALL_SECONDS = 540
MAX_PAGES = 1000
_SENT = "sent"

# These log URLs and answers, which may hold secrets.
logging.getLogger("mcp.client").setLevel(logging.CRITICAL)
logging.getLogger("httpx2").setLevel(logging.WARNING)


async def list_tools(task_input: JsonObject, context: JobContext) -> JsonObject:
    async def work(caller: Caller) -> JsonObject:
        shown = {"name", "description", "input_schema"}
        return {
            "tools": [each.model_dump(include=shown, by_alias=True, exclude_none=True) for each in await _tools(caller)]
        }

    return await _in_session(GuardedTransport(await context.http(), server_in(task_input)), work)


async def call_tool(task_input: JsonObject, context: JobContext) -> JsonObject:
    transport = GuardedTransport(await context.http(), server_in(task_input))
    name, arguments = call_in(task_input)
    earlier = await context.checkpoint()

    async def work(caller: Caller) -> JsonObject:
        if not earlier:
            await context.save_checkpoint(_SENT, replacing=None)
        elif not any(each.name == name and _is_repeatable(each) for each in await _tools(caller)):
            raise TaskFailed(f"Podium was interrupted while it called {name}. The tool may have run.")
        transport.is_calling = True
        result = await caller.call_tool(name, arguments)
        output: JsonObject = {"content": [_item(each) for each in result.content], "isError": bool(result.is_error)}
        if result.structured_content is not None:
            output["structuredContent"] = result.structured_content
        return output

    try:
        return await _in_session(transport, work)
    except Exception as error:
        if transport.may_have_run:
            is_terminal = isinstance(error, TaskFailed) and error.is_terminal
            reason = str(error) if isinstance(error, _Refusal) else f"{error} The tool may have run."
            raise TaskFailed(reason, is_terminal=is_terminal) from None
        if transport.is_calling and not earlier:
            await context.save_checkpoint(None, replacing=_SENT)
        raise


class _Refusal(TaskFailed):
    """The server said that it will not perform the request."""


async def _in_session(transport: GuardedTransport, work: Work) -> JsonObject:
    outcome: asyncio.Future[JsonObject | Exception] = asyncio.get_running_loop().create_future()

    async def converse() -> None:
        try:
            async with AsyncExitStack() as stack:
                caller = await _connect(transport, stack)
                # It is kept before the session is closed, which may fail.
                outcome.set_result(await work(caller))
        except Exception as error:
            if not outcome.done():
                outcome.set_result(error)

    conversation = asyncio.create_task(converse())
    ends = (conversation, transport.failure)
    try:
        done, _ = await asyncio.wait(ends, timeout=ANSWER_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if not done and transport.is_calling:
            await asyncio.wait(ends, timeout=CALL_SECONDS - ANSWER_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        result = outcome.result() if outcome.done() else None
    finally:
        conversation.cancel()
        await asyncio.wait([conversation])
    if isinstance(result, dict):
        return result
    if transport.failure.done():
        raise transport.failure.result()
    if result is None:
        raise transport.outage(f"did not answer in {CALL_SECONDS if transport.is_calling else ANSWER_SECONDS} seconds")
    raise _explained(_cause(result), transport)


async def _connect(transport: GuardedTransport, stack: AsyncExitStack) -> Caller:
    url = transport.server.url
    http = await stack.enter_async_context(transport.client())
    # Checking a result against the tool's schema would run the server's regular expressions on the event loop.
    streams = streamable_http_client(url, http_client=http, max_sse_event_size=None)
    try:
        return await stack.enter_async_context(Client(streams, validate_tool_results=False, cache=None))
    except Exception as raised:
        if not isinstance(error := _cause(raised), MCPError):
            raise
    if transport.last_status == 405 or (transport.last_status == 404 and "/sse" in url):
        transport.uses_sse = True
        events = sse_client(url, httpx_client_factory=transport.client, max_sse_event_size=None)  # type: ignore[arg-type]
        return await stack.enter_async_context(Client(events, mode="legacy", validate_tool_results=False, cache=None))
    if error.code == types.METHOD_NOT_FOUND and transport.last_status != 404:
        # Conductor makes no handshake, so servers that were written for it may have none.
        pair = await stack.enter_async_context(streamable_http_client(url, http_client=http, max_sse_event_size=None))
        return await stack.enter_async_context(ClientSession(*pair, validate_tool_results=False))
    raise error


async def _tools(caller: Caller) -> list[types.Tool]:
    session = caller.session if isinstance(caller, Client) else caller
    tools: list[types.Tool] = []
    cursors: list[str | None] = [None]
    while len(cursors) <= MAX_PAGES:
        page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursors[-1]))
        tools += page.tools
        if not page.next_cursor:
            return tools
        if page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    raise TaskFailed(f"The list of tools repeats a page, or has more than {MAX_PAGES} pages.", is_terminal=True)


def _is_repeatable(tool: types.Tool) -> bool:
    return bool(tool.annotations and (tool.annotations.read_only_hint or tool.annotations.idempotent_hint))


def _item(block: types.ContentBlock) -> JsonObject:
    item = block.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"meta"})
    if isinstance(block, types.TextContent):
        item["parsed"] = _parsed(block.text)
    return item


def _parsed(text: str) -> Json:
    try:
        return msgspec.json.decode(text) if text.lstrip().startswith(("{", "[")) else text
    except (msgspec.DecodeError, RecursionError):
        return text


def _cause(error: Exception) -> Exception:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error


def _explained(error: Exception, transport: GuardedTransport) -> Exception:
    server = f"The MCP server {transport.server.name}"
    if isinstance(error, ValueError | RuntimeError):
        return TaskFailed(f"{server} did not follow the protocol: {str(error).partition(chr(10))[0]}.")
    if not isinstance(error, MCPError):
        return error
    if error.code == types.CONNECTION_CLOSED and error.message.startswith(("Connection closed", "SSE stream ended")):
        return transport.outage("closed the connection")
    status = f" (HTTP {transport.last_status})" if transport.last_status >= 300 else ""
    kind = _Refusal if error.code in (types.METHOD_NOT_FOUND, types.INVALID_PARAMS) else TaskFailed
    return kind(f"{server} gave the error {error.code}{status}: {error.message.rstrip('.')}.")
