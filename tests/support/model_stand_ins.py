"""A loopback stand-in for OpenAI, Anthropic, Bedrock and Gemini, written from their API references.

    with StandIn() as models:
        models.configure(monkeypatch)  # Before the server starts.
        models.script(Refused(429, headers={"Retry-After": "5"}), Said("Hello"))

Each completion takes the next reply of the script, and then those of `reply`. A reply is put in the form of the API
that was called. Embeddings count words, so texts that share words are close.
"""

import functools
import gc
import importlib
import json
import math
import os
import re
import threading
import zlib
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from podium_engine.task_types.llm.providers import KEY_VARIABLES

KEYS = {
    "OPENAI_API_KEY": "sk-openai-0123456789abcdef",
    "ANTHROPIC_API_KEY": "sk-ant-0123456789abcdef",
    "GEMINI_API_KEY": "AIza-0123456789abcdef",
}
PROMPT_TOKENS, COMPLETION_TOKENS = 11, 7
DIMENSIONS = 64


@dataclass
class Said:
    text: str = ""
    # The name and the arguments of each call of a tool.
    calls: list = field(default_factory=list)
    # "stop", "length" or "refusal".
    ending: str = "stop"
    thinking: str = ""


@dataclass
class Refused:
    status: int
    code: str = "error"
    message: str = "The stand-in refuses."
    headers: dict = field(default_factory=dict)


class Raw(NamedTuple):
    """A 200 with this body."""

    body: bytes


# The connection is closed with no response.
DROPPED = object()


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict


def forget_real_providers():
    """Remove the developer's keys and addresses, so that no test can reach a real account."""
    for name in KEY_VARIABLES:
        os.environ.pop(name, None)


def vector_of(text, dimensions=None):
    counts = [0.0] * (dimensions or DIMENSIONS)
    for word in re.findall(r"\w+", text.lower()) or [""]:
        counts[zlib.crc32(word.encode()) % len(counts)] += 1
    length = math.hypot(*counts)
    return [each / length for each in counts]


@functools.cache
def _import_clients():
    """The first import compiles thousands of files, which on a busy machine outlasts a test's wait."""
    for client in ("anthropic", "openai"):
        importlib.import_module(client)
    # Otherwise their objects would lengthen each full collection in later tests.
    gc.freeze()


class StandIn(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self._script = deque()
        # Clear it to hold the responses.
        self.may_answer = threading.Event()
        self.may_answer.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()

    @property
    def variables(self):
        """What points a server at the stand-in, for every provider."""
        return KEYS | {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_BASE_URL": self.url,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": self.url,
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def configure(self, monkeypatch):
        _import_clients()
        for name, value in self.variables.items():
            monkeypatch.setenv(name, value)

    def script(self, *replies):
        """Replace the script, and forget the requests so far."""
        self._script, self.requests = deque(replies), []

    def reply(self, request):
        """Replace this to compute the replies that follow the script."""
        return Said("Hello.")

    def next_reply(self, request):
        return self._script.popleft() if self._script else self.reply(request)

    def handle_error(self, request, client_address):
        """Ignore the error of responding to a client that has gone."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        stand_in = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        stand_in.requests.append(request)
        number, api = len(stand_in.requests), re.split("[/:]", self.path)[-1]
        reply = stand_in.next_reply(request)
        stand_in.may_answer.wait()
        if reply is DROPPED:
            return
        status, headers = 200, {"x-amzn-RequestId": f"request-{number}"}
        if isinstance(reply, Refused):
            status, headers = reply.status, {"x-amzn-ErrorType": reply.code} | reply.headers
            content = json.dumps(_error(api, reply)).encode()
        else:
            content = reply.body if isinstance(reply, Raw) else json.dumps(_APIS[api](body, reply, number)).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def _error(api, reply):
    if api in ("converse", "invoke"):
        return {"message": reply.message}
    if api == "messages":
        return {"type": "error", "error": {"type": reply.code, "message": reply.message}}
    return {"error": {"message": reply.message, "type": reply.code, "param": None, "code": reply.code}}


def _calls(said, number):
    return [(f"call_{number}_{index}", name, arguments) for index, (name, arguments) in enumerate(said.calls)]


def _as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _chat_completion(body, said, number):
    message = {"role": "assistant", "content": said.text or None, "refusal": None}
    if said.ending == "refusal":
        message |= {"content": None, "refusal": said.text}
    if said.thinking:
        message["reasoning_content"] = said.thinking
    if said.calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": _as_text(arguments)}}
            for id, name, arguments in _calls(said, number)
        ]
    reason = "length" if said.ending == "length" else "tool_calls" if said.calls else "stop"
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 1,
        "model": body["model"],
        "choices": [{"index": index, "message": message, "finish_reason": reason} for index in range(body.get("n", 1))],
        "usage": {
            "prompt_tokens": PROMPT_TOKENS,
            "completion_tokens": COMPLETION_TOKENS,
            "total_tokens": PROMPT_TOKENS + COMPLETION_TOKENS,
        },
    }


def _response(body, said, number):
    part = {"type": "refusal", "refusal": said.text} if said.ending == "refusal" else None
    output = [{"type": "reasoning", "summary": [{"type": "summary_text", "text": said.thinking}]}] * bool(said.thinking)
    if said.text:
        content = [part or {"type": "output_text", "text": said.text, "annotations": []}]
        output.append({"type": "message", "role": "assistant", "content": content})
    for id, name, arguments in _calls(said, number):
        output.append({"type": "function_call", "call_id": id, "name": name, "arguments": _as_text(arguments)})
    is_cut = said.ending == "length"
    return {
        "id": f"resp_{number}",
        "object": "response",
        "model": body["model"],
        "status": "incomplete" if is_cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
        "error": None,
        "output": output,
        "usage": {"input_tokens": PROMPT_TOKENS, "output_tokens": COMPLETION_TOKENS},
    }


def _stop_reason(said, refusal):
    endings = {"length": "max_tokens", "refusal": refusal, "stop": "tool_use" if said.calls else "end_turn"}
    return endings.get(said.ending, said.ending)


def _message(body, said, number):
    content = [{"type": "thinking", "thinking": said.thinking, "signature": "signed"}] * bool(said.thinking)
    content += [{"type": "text", "text": said.text}] * bool(said.text)
    content += [
        {"type": "tool_use", "id": id, "name": name, "input": input} for id, name, input in _calls(said, number)
    ]
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": content,
        "stop_reason": _stop_reason(said, "refusal"),
        "usage": {"input_tokens": PROMPT_TOKENS, "output_tokens": COMPLETION_TOKENS},
    }


def _converse(body, said, number):
    content = [{"reasoningContent": {"reasoningText": {"text": said.thinking}}}] * bool(said.thinking)
    content += [{"text": said.text}] * bool(said.text)
    content += [
        {"toolUse": {"toolUseId": id, "name": name, "input": input}} for id, name, input in _calls(said, number)
    ]
    total = PROMPT_TOKENS + COMPLETION_TOKENS
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": _stop_reason(said, "content_filtered"),
        "usage": {"inputTokens": PROMPT_TOKENS, "outputTokens": COMPLETION_TOKENS, "totalTokens": total},
        "metrics": {"latencyMs": 1},
    }


def _generated(body, said, number):
    parts = [{"text": said.thinking, "thought": True}] * bool(said.thinking) + [{"text": said.text}] * bool(said.text)
    parts += [{"functionCall": {"id": id, "name": name, "args": args}} for id, name, args in _calls(said, number)]
    reason = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[said.ending]
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason}],
        "usageMetadata": {"promptTokenCount": PROMPT_TOKENS, "candidatesTokenCount": COMPLETION_TOKENS},
        "responseId": f"gemini-{number}",
    }


def _embedded(body, *_):
    vector = vector_of(body["content"]["parts"][0]["text"], body.get("outputDimensionality"))
    return {"embedding": {"values": vector}, "usageMetadata": {"promptTokenCount": PROMPT_TOKENS}}


def _embeddings(body, *_):
    texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
    vectors = (vector_of(text, body.get("dimensions")) for text in texts)
    return {
        "object": "list",
        "model": body["model"],
        "data": [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(vectors)],
        "usage": {"prompt_tokens": PROMPT_TOKENS, "total_tokens": PROMPT_TOKENS},
    }


def _invoke(body, *_):
    if "texts" in body:
        return {"embeddings": [vector_of(text) for text in body["texts"]], "response_type": "embeddings_floats"}
    return {"embedding": vector_of(body["inputText"], body.get("dimensions")), "inputTextTokenCount": PROMPT_TOKENS}


_APIS = {
    "completions": _chat_completion,
    "responses": _response,
    "messages": _message,
    "converse": _converse,
    "embeddings": _embeddings,
    "invoke": _invoke,
    "generateContent": _generated,
    "embedContent": _embedded,
}
