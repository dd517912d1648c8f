"""The namespaces, workflows and task types that a caller is limited to."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from podium_engine.model.errors import Forbidden

# In a pattern, `*` matches any text and every other character matches itself. None is no limit, and () matches nothing.
Patterns: TypeAlias = tuple[str, ...] | None


def allows(patterns: Patterns, name: str) -> bool:
    return patterns is None or name in patterns or any(_matches(each, name) for each in patterns if "*" in each)


def _matches(pattern: str, name: str) -> bool:
    """Take the first place of each part, which needs no backtracking, so that no pattern is slow."""
    first, *middle, last = pattern.split("*")
    at, end = len(first), len(name) - len(last)
    if at > end or not name.startswith(first) or not name.endswith(last):
        return False
    for part in middle:
        if (at := name.find(part, at, end)) < 0:
            return False
        at += len(part)
    return True


def covers(outer: Patterns, inner: Patterns) -> bool:
    """Whether `outer` allows every name that `inner` does.

    An inner pattern is matched as if it were a name. Only a `*` of the outer pattern can match its `*`.
    """
    return all(allows(outer, each) for each in (("*",) if inner is None else inner))


def patterns_of(given: Iterable[str] | None) -> Patterns:
    """Drop repeats. A list that has `*` is no limit."""
    patterns = None if given is None else tuple(dict.fromkeys(given))
    return None if covers(patterns, None) else patterns


def outside_limits(subject: str) -> Forbidden:
    return Forbidden(f"{subject} is outside the caller's limits. GET /api/podium/me shows them.")


class Limits(NamedTuple):
    namespaces: Patterns = None
    workflows: Patterns = None
    task_types: Patterns = None

    @property
    def is_partial(self) -> bool:
        """Whether the caller reaches only a part of a namespace."""
        return self.workflows is not None or self.task_types is not None

    def require_workflow(self, name: str) -> None:
        if not allows(self.workflows, name):
            raise outside_limits(f"The workflow {name!r}")

    def require_task_type(self, name: str) -> None:
        if not allows(self.task_types, name):
            raise outside_limits(f"The task type {name!r}")

    def allows_queue(self, name: str) -> bool:
        """`a:b` may be the queue of `b` in the domain `a`, so only a pattern that has a colon can match all of it."""
        patterns = self.task_types
        if patterns is None or allows(patterns, name.rpartition(":")[2]):
            return True
        return allows(tuple(each for each in patterns if ":" in each), name)

    def require_queue(self, name: str) -> None:
        if not self.allows_queue(name):
            raise outside_limits(f"The queue {name!r}")

    def covers(self, other: "Limits") -> bool:
        return all(covers(outer, inner) for outer, inner in zip(self, other, strict=True))


NO_LIMITS = Limits()
