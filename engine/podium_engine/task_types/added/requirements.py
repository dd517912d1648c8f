"""What a server must have to run an added task type. It is checked without importing the type's libraries."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import filter as matching
from functools import cache
from importlib.util import find_spec

from podium_engine.definitions.registry import Requirements
from podium_engine.task_types.added.variables import current_variables, variable_name


@dataclass(frozen=True, kw_only=True)
class Requires(Requirements):
    # Every one of these modules must be installed.
    modules: tuple[str, ...] = ()
    # The extra of Podium that installs them. Without one, the advice names the modules.
    extra: str | None = None
    # At least one of these environment variables must be set for the namespace. `*` stands for any text.
    variables: tuple[str, ...] = ()

    def advice(self) -> str | None:
        steps = []
        if absent := [name for name in self.modules if not _is_installed(name)]:
            extra = f"the {self.extra} extra with `pip install '.[{self.extra}]'`"
            steps.append(f"install {extra if self.extra else ' and '.join(absent)}")
        if self.variables and not values_of(self.variables, current_variables()):
            steps.append(f"set {' or '.join(map(variable_name, self.variables))}")
            if self.extra and not absent:
                steps[-1] += f" for the {self.extra} extra"
        return " and ".join(steps) or None

    def is_left_to_workers(self, name: str) -> bool:
        patterns = os.environ.get("PODIUM_WORKER_TASK_TYPES", "").upper().split(",")
        return any(matching([name], each.strip()) for each in patterns)


def is_on_postgres() -> bool:
    """Such a server has no folder of its own for files or vectors. `podium serve` puts its --db in this variable."""
    return not (os.environ.get("PODIUM_DB", "").strip() or "sqlite").startswith("sqlite")


def values_of(variables: Iterable[str], environment: Mapping[str, str]) -> list[str]:
    """Return the values of those of the environment variables that are set and not empty."""
    names = (name for each in variables for name in (matching(environment, each) if "*" in each else [each]))
    return [value for name in names if (value := environment.get(name))]


@cache
def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:
        # The package that would contain it is missing.
        return False
