"""Checking the input of an MCP task, as it is written and as it is run. No message quotes a URL or a header's value."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

from podium_engine.plugin import Json, JsonObject, TaskFailed

_NOT_HTTP = "mcpServer must be an http or https URL. Podium never starts a local program, so it has no stdio transport."
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")
_OWN_HEADERS = ("host", "content-length", "transfer-encoding", "accept-encoding")
_NOT_ARGUMENTS = ("mcpServer", "method", "headers", "arguments", "integrationName", "integrationNames", "_createdBy")


class Server(NamedTuple):
    url: str
    # Its host and port, for messages.
    name: str
    headers: dict[str, str]


def lint(inputs: JsonObject) -> Iterator[tuple[str, str, str]]:
    if url := inputs.get("mcpServer"):
        start, is_computed, _ = str(url).strip().lower().partition("${")
        schemes = ("http://", "https://")
        if not (start.startswith(schemes) or (is_computed and any(each.startswith(start) for each in schemes))):
            yield "mcpServer", _NOT_HTTP, "Run the MCP server over HTTP, and give its URL."


def server_in(task_input: JsonObject) -> Server:
    url = task_input["mcpServer"]
    if not (isinstance(url, str) and (url := url.strip()).lower().startswith(("http://", "https://"))):
        raise _invalid(_NOT_HTTP)
    try:
        parts = urlsplit(url)
        is_valid = parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        is_valid = False
    if not is_valid:
        raise _invalid("mcpServer is not a valid URL.")
    if "@" in parts.netloc:
        raise _invalid("mcpServer may not hold a user name or password. Send an Authorization header instead.")
    return Server(url, parts.netloc, _headers(task_input.get("headers")))


def call_in(task_input: JsonObject) -> tuple[str, JsonObject]:
    """Return the tool's name and its arguments."""
    name, arguments = task_input["method"], task_input.get("arguments")
    if not isinstance(name, str):
        raise _invalid("method must be the name of a tool.")
    if arguments is None:
        arguments = {key: value for key, value in task_input.items() if key not in _NOT_ARGUMENTS}
    if not isinstance(arguments, dict):
        raise _invalid("arguments must be an object.")
    return name, arguments


def _headers(given: Json) -> dict[str, str]:
    if not isinstance(given, dict | None):
        raise _invalid("headers must be an object.")
    headers = {}
    for name, value in (given or {}).items():
        if not _HEADER_NAME.fullmatch(name) or name.lower() in _OWN_HEADERS:
            raise _invalid(f"headers may not have the name {name!r}.")
        text = str(value).lower() if isinstance(value, bool) else str(value).strip(" \t")
        if not (isinstance(value, str | int | float) and _HEADER_VALUE.fullmatch(text)):
            raise _invalid(f"headers.{name} must be one line of ASCII text.")
        headers[name] = text
    return headers


def _invalid(reason: str) -> TaskFailed:
    return TaskFailed(reason, is_terminal=True)
