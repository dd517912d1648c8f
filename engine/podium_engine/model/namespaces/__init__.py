"""A namespace: a set of definitions, runs and everything else, kept in a schema or a file of its own."""

import re
from dataclasses import dataclass, field
from typing import Literal

from podium_engine.model.errors import NotFound
from podium_engine.model.namespaces.settings import NamespaceSettings

DEFAULT_NAMESPACE = "default"
NAMESPACE_NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")

# Only a ready namespace is served. A closing one becomes ready again if it turns out to have open runs.
NamespaceState = Literal["creating", "ready", "closing", "removing"]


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


def no_such_namespace(name: str) -> NotFound:
    return NotFound(f"No such namespace found by name: {name[:100]}")
