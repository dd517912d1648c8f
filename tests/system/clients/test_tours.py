"""Each official SDK makes the same tour of a server process, and must see the same at every step.

A tour is a program that takes the API's URL, an admin's key and secret, and a worker's. It runs a worker with its
SDK's own runner, and prints `SAW [step, value]` for each step. Before the step "renew" it waits TOKEN_SECONDS,
for its tokens to expire.
"""

import contextlib
import json
import re
import subprocess
import sys
from dataclasses import dataclass
from typing import NamedTuple

import pytest

from tests.support.processes import PODIUM, ServerProcess
from tests.system.clients.programs import HERE, java, node, running


@dataclass(eq=False)
class Saying:
    """Equal to an error that has passed on these words of the server's."""

    words: str

    def __eq__(self, message):
        return self.words in str(message)


EXPECTED = {
    "register": [1, "greet"],
    "work": ["COMPLETED", ["FAILED", "COMPLETED"], {"greeting": "Hello, Zoë"}, True],
    "retry": ["FAILED", "COMPLETED", ["FAILED_WITH_TERMINAL_ERROR", "COMPLETED"]],
    "search": [1, "COMPLETED", 1],
    "search tasks": [1, "FAILED"],
    "steer": ["PAUSED", "RUNNING", "TERMINATED", ["CANCELED"], "not needed & gone"],
    "execute": ["COMPLETED", {"greeting": "Hello, Ada"}],
    "signal": [True, "COMPLETED", {"by": "Grace"}],
    "start once": [True, Saying("idempotency key 'order-1'")],
    "renew": ["COMPLETED", {"greeting": "Hello, Ada"}],
    "miss": Saying("No such workflow found by id: no-such-run"),
}
COMMANDS = {
    "python": lambda: [sys.executable, HERE / "python/tour.py"],
    "javascript": lambda: [node(), HERE / "javascript/tour.js"],
    "java": lambda: [*java(), HERE / "java/Tour.java"],
}
SDKS = [pytest.param(sdk, marks=() if sdk == "python" else pytest.mark.clients) for sdk in COMMANDS]
SITES = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("open sqlite", "locked postgres")]
TOKEN_SECONDS = 4


class Site(NamedTuple):
    url: str
    keys: list
    token_seconds: int


def create_key(database_url, role, *limits):
    command = [PODIUM, "keys", "create", f"tour-{role}", "--role", role, "--db", database_url, *limits]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return re.findall(r"^CONDUCTOR_AUTH_(?:KEY|SECRET)=(\S+)$", printed, re.MULTILINE)


@pytest.fixture(scope="module", params=SITES)
def site(request, tmp_path_factory):
    """An SDK that has a key asks an open server for a token too, and must carry on when there is no such route."""
    is_locked, variables, keys = request.param == "locked postgres", {}, ["id", "secret"] * 2
    with contextlib.ExitStack() as stack:
        if is_locked:
            url = stack.enter_context(request.getfixturevalue("cluster").database())
            variables = {"PODIUM_DB": url, "PODIUM_AUTH_ENABLED": "true", "PODIUM_TOKEN_SECONDS": str(TOKEN_SECONDS)}
            keys = [*create_key(url, "admin"), *create_key(url, "worker", "--task-type", "*greet*", "--expires", "1h")]
        server = ServerProcess(tmp_path_factory.mktemp("site") / "server.log", [], variables)
        stack.callback(server.close)
        stack.callback(server.kill)
        assert server.boot().http.get("/metadata/workflow").status_code == (401 if is_locked else 200)
        yield Site(f"{server.url}/api", keys, TOKEN_SECONDS if is_locked else 0)
    assert "ERROR" not in server.log, server.log


@pytest.mark.parametrize("sdk", SDKS)
def test_an_sdk_sees_what_it_should_at_every_step(site, sdk, tmp_path):
    log_path = tmp_path / "tour.log"
    try:
        with running([*COMMANDS[sdk](), site.url, *site.keys], log_path, TOKEN_SECONDS=str(site.token_seconds)) as tour:
            assert tour.wait(150) == 0
    finally:
        print(printed := log_path.read_text())
    assert dict(map(json.loads, re.findall(r"^SAW (.*)", printed, re.MULTILINE))) == EXPECTED
