"""The store that `vectorDB` names. Addresses come only from the server's variables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from podium_engine.plugin import JsonObject, TaskFailed, current_variables, variable_name

DEFAULT = "default"
EMBEDDED = "embedded"
_PREFIX = "PODIUM_VECTOR_DB_"
VARIABLES = f"{_PREFIX}*"
_METRICS = ("l2", "cosine", "inner_product")
_METRIC_OPTION = "distanceMetric="
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_. -]{0,99}")


@dataclass(frozen=True)
class Location:
    # The name as its variable spells it.
    name: str
    # A Postgres URL, or EMBEDDED.
    url: str = field(default=EMBEDDED, repr=False)
    metric: str = "l2"
    is_configured: bool = True

    @property
    def own_variable(self) -> str:
        return _PREFIX + self.name

    @property
    def variable(self) -> str:
        """With the namespace's prefix, for messages."""
        return variable_name(self.own_variable)


def are_configured(environment: Mapping[str, str]) -> bool:
    return any(name.startswith(_PREFIX) and environment[name] for name in environment)


def location_of(given: str, environment: Mapping[str, str], *, is_on_sqlite: bool) -> Location:
    """A name with no variable is an embedded store only where it cannot be a misspelling of a configured one."""
    if not _NAME.fullmatch(given):
        # The value is not quoted, since it may be a URL with a password.
        reason = "vectorDB must be a store's name, not an address: at most 100 letters, digits, spaces and `_.-`."
        raise TaskFailed(reason, is_terminal=True)
    implied = Location(re.sub(r"\W", "_", given).upper(), is_configured=False)
    if not (setting := environment.get(implied.own_variable, "").strip()):
        if is_on_sqlite and (implied.name == DEFAULT.upper() or not are_configured(environment)):
            return implied
        choices = f"a Postgres URL or to `{EMBEDDED}`" if is_on_sqlite else "a Postgres URL on every server"
        reason = f"The vector store {given!r} is not configured. Set {implied.variable} to {choices}, and restart."
        raise TaskFailed(reason, is_terminal=True)

    address, _, query = setting.partition("?")
    options = [each for each in query.split("&") if each and not each.startswith(_METRIC_OPTION)]
    metrics = [each.removeprefix(_METRIC_OPTION) for each in query.split("&") if each.startswith(_METRIC_OPTION)]
    url = f"{address}?{'&'.join(options)}" if options else address
    location = Location(implied.name, url, metrics[-1] if metrics else implied.metric)
    if location.metric not in _METRICS:
        problem = f"must have a distanceMetric of {', '.join(_METRICS)}"
    elif url == EMBEDDED and not is_on_sqlite:
        problem = "must be a Postgres URL, since servers on Postgres cannot share an embedded store"
    elif url != EMBEDDED and not url.startswith(("postgresql://", "postgres://")):
        problem = f"must be a postgresql:// URL or `{EMBEDDED}`"
    else:
        return location
    raise TaskFailed(f"{location.variable} {problem}.", is_terminal=True)


def peer_of(task_input: JsonObject) -> str | None:
    try:
        url = urlsplit(location_of(str(task_input.get("vectorDB")), current_variables(), is_on_sqlite=False).url)
        return f"{url.hostname}:{url.port or 5432}" if url.hostname else None
    except (TaskFailed, ValueError):
        return None
