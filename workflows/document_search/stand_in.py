"""A stand-in for OpenAI's API. It has no model: a vector counts words, and an answer quotes the first source."""

import json
import math
import os
import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

_DIMENSIONS = 256


def _embeddings(request: dict[str, Any]) -> dict[str, Any]:
    counts = [0] * _DIMENSIONS
    for word in re.findall(r"\w{4,}", request["input"].lower()) or [""]:
        counts[zlib.crc32(word.encode()) % _DIMENSIONS] += 1
    length = math.hypot(*counts)
    return {"data": [{"index": 0, "embedding": [count / length for count in counts]}]}


def _completion(request: dict[str, Any]) -> dict[str, Any]:
    sources = json.loads(request["messages"][-1]["content"])["sources"]
    answer = f"The stand-in quotes: {sources[0]['text']}" if sources else "The stand-in has no sources."
    message = {"role": "assistant", "content": answer}
    return {"id": "stand-in", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps((_embeddings if self.path.endswith("/embeddings") else _completion)(request)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def serve_stand_in(_api_url: str, stop: threading.Event) -> None:
    with ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("STAND_IN_PORT", "8091"))), _Handler) as server:
        server.timeout = 0.1
        while not stop.is_set():
            server.handle_request()
