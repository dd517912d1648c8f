"""The connections that an admin has named, as PODIUM_JDBC_<NAME>_URL and the variables beside it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from podium_engine.plugin import Json, JsonObject, TaskFailed, current_variables, variable_name

URL_VARIABLES = "PODIUM_JDBC_*_URL"
SECRET_VARIABLES = (URL_VARIABLES, "PODIUM_JDBC_*_PASSWORD")
DEFAULT_TIMEOUT_SECONDS = 60
MAX_TIMEOUT_SECONDS = 540
# It matches only where no part of a password could be taken for the host.
_HOST = re.compile(r"[\w:+]+://(?:[^/?@]*@)?([\w.-]+)(?::(\d+))?/[^@]*")


@dataclass(frozen=True)
class Connection:
    name: str
    url: str = field(repr=False)
    user: str | None
    password: str | None = field(repr=False)
    timeout_seconds: int

    def misconfigured(self, cause: str) -> TaskFailed:
        return TaskFailed(f"{variable_name(_prefix(self.name))}URL cannot be used. {cause}", is_terminal=True)


def connection_for(task_input: JsonObject, environment: Mapping[str, str]) -> Connection:
    if not (isinstance(name := _name(task_input), str) and name):
        raise TaskFailed("connectionId must be the name of a connection.", is_terminal=True)
    shown = variable_name(prefix := _prefix(name))
    if not (url := environment.get(f"{prefix}URL", "").strip()):
        raise TaskFailed(f"No connection is named {name!r}. Set {shown}URL on the server.", is_terminal=True)
    seconds = environment.get(f"{prefix}TIMEOUT_SECONDS") or str(DEFAULT_TIMEOUT_SECONDS)
    if not (seconds.isdecimal() and 1 <= int(seconds) <= MAX_TIMEOUT_SECONDS):
        raise TaskFailed(f"{shown}TIMEOUT_SECONDS must be from 1 to {MAX_TIMEOUT_SECONDS}.", is_terminal=True)
    return Connection(name, url, environment.get(f"{prefix}USER"), environment.get(f"{prefix}PASSWORD"), int(seconds))


def peer_of(task_input: JsonObject) -> str | None:
    found = _HOST.fullmatch(current_variables().get(f"{_prefix(str(_name(task_input)))}URL", ""))
    return f"{found[1]}:{found[2] or 5432}" if found else None


def _name(task_input: JsonObject) -> Json:
    return task_input.get("connectionId") or task_input.get("integrationName")


def _prefix(name: str) -> str:
    return f"PODIUM_JDBC_{re.sub('[^A-Za-z0-9]', '_', name[:100]).upper()}_"
