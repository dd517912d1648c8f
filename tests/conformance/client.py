"""The HTTP side of one run of a scenario."""

import json
import secrets
import ssl
from functools import cache
from typing import Any

import httpx

from tests.conformance.definitions import Json


@cache
def _tls() -> ssl.SSLContext:
    # Loading the trust store takes longer than most scenarios do.
    return httpx.create_ssl_context()


class Client:
    """Writes a prefix unique to this run for each `~` that it sends, and a `~` for each prefix it gets."""

    def __init__(self, base_url: str, stub_url: str) -> None:
        self._http = httpx.Client(base_url=base_url, timeout=30, trust_env=False, verify=_tls())
        self._prefix = f"c{secrets.token_hex(5)}_"
        self._stub_url = stub_url

    def close(self) -> None:
        self._http.close()

    def send(self, method: str, path: str, body: Any = None, query: Json | None = None) -> httpx.Response:
        given = {key: value for key, value in (query or {}).items() if value is not None}
        return self._http.request(
            method,
            self._outgoing(path),
            params=json.loads(self._outgoing(json.dumps(given))) or None,
            content=None if body is None else self._outgoing(json.dumps(body)),
            headers={"Content-Type": "application/json"},
        )

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Json | None = None,
        answer: int | list[int] = 200,
    ) -> httpx.Response:
        """Sends a request whose status code must be `answer`, or one of them."""
        response = self.send(method, path, body, query)
        if response.status_code not in (answer if isinstance(answer, list) else [answer]):
            text = self._incoming(response.text)[:600]
            raise AssertionError(f"{method} {path}: expected {answer}, got {response.status_code} {text}")
        return response

    def read(self, response: httpx.Response) -> Any:
        return json.loads(self._incoming(response.text))

    def workflow(self, workflow_id: str) -> Json:
        return self.read(self.call("GET", f"/workflow/{workflow_id}"))

    def poll(self, task_type: str, domain: str | None) -> Json | None:
        query = {"workerid": "conformance", "domain": domain}
        response = self.call("GET", f"/tasks/poll/~{task_type}", query=query, answer=[200, 204])
        return self.read(response) if response.status_code == 200 else None

    def _outgoing(self, text: str) -> str:
        return text.replace("~", self._prefix).replace("<stub>", self._stub_url)

    def _incoming(self, text: str) -> str:
        return text.replace(self._prefix, "~")
