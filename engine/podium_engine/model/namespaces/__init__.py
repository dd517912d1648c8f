"""A namespace: a set of definitions, runs and everything else, kept in a schema or a file of its own."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from podium_engine.model.errors import NotFound
from podium_engine.model.namespaces.settings import NamespaceSettings

DEFAULT_NAMESPACE = "default"
# Every variable that the server has for a namespace begins with this.
VARIABLE_PREFIX = "PODIUM_NS_"
NAMESPACE_NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")

# Only a ready namespace is served. A closing one becomes ready again if it turns out to have open runs.
# One that is copying is the target of a copy, which only that command can finish.
NamespaceState = Literal["creating", "copying", "ready", "closing", "removing"]


@dataclass(eq=False)
class Namespace:
    """A row of the registry. A server updates it in place, so a service that holds it sees the current settings."""

    name: str = DEFAULT_NAMESPACE
    # Random, so that nothing of a removed namespace belongs to a later one of its name. Empty for the default one.
    id: str = ""
    state: NamespaceState = "ready"
    created_at: int = 0
    # When the row last changed. It rises with every change.
    updated_at: int = 0
    settings: NamespaceSettings = field(default_factory=NamespaceSettings)

    @property
    def is_default(self) -> bool:
        return self.name == DEFAULT_NAMESPACE

    @property
    def location(self) -> str:
        """The part of the names of its schema or file, and of its folder of blobs, that sets it apart."""
        return f"{self.name}_{self.id}"

    @property
    def version(self) -> str:
        """The text that its ETag is made from."""
        return f"{self.id}:{self.updated_at}"

    @property
    def variable_prefix(self) -> str:
        """No prefix begins another: the name is written in one way only, with no `__` in it and no `_` at its end."""
        escaped = re.sub(r"-(?![A-Z0-9])", "_h", self.name.upper().replace("_", "_u"))
        return f"{VARIABLE_PREFIX}{escaped.replace('-', '_')}__"

    def variables_in(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Return the variables that are this namespace's own, without their prefix."""
        if self.is_default:
            return {name: value for name, value in environment.items() if not name.startswith(VARIABLE_PREFIX)}
        prefix = self.variable_prefix
        return {name.removeprefix(prefix): value for name, value in environment.items() if name.startswith(prefix)}

    def update(self, row: "Namespace") -> None:
        self.state, self.updated_at, self.settings = row.state, row.updated_at, row.settings

    def copy(self) -> "Namespace":
        return replace(self)


def no_such_namespace(name: str) -> NotFound:
    return NotFound(f"No such namespace found by name: {name[:100]}")
