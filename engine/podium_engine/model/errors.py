"""Errors that a caller can act on. Any other exception is a bug in Podium."""

from collections.abc import Sequence
from typing import NamedTuple


class Violation(NamedTuple):
    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


class PodiumError(Exception):
    pass


class Invalid(PodiumError):
    """The request is invalid. Each violation names a path in it and what is wrong there."""

    def __init__(self, violations: Sequence[Violation]) -> None:
        super().__init__("; ".join(map(str, violations)))
        self.violations = violations

    @classmethod
    def at(cls, path: str, message: str) -> "Invalid":
        return cls([Violation(path, message)])


class NotFound(PodiumError):
    pass


class BadSignature(PodiumError):
    pass


class Unauthenticated(PodiumError):
    """The caller is not known. The SDKs fetch a new token when `code` is EXPIRED_TOKEN or INVALID_TOKEN."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Forbidden(PodiumError):
    pass


class Conflict(PodiumError):
    """The request is well formed, but the present state does not allow it."""


class PreconditionFailed(PodiumError):
    """The resource does not satisfy the request's If-Match or If-None-Match header."""


class TooLarge(PodiumError):
    pass


class TooSlow(PodiumError):
    """The request did not arrive in time. It had no effect, and can be sent again."""


class Full(PodiumError):
    """A bounded queue is full. The request may succeed later."""


class OverQuota(Full):
    """The namespace has reached one of its quotas."""

    def __init__(self, message: str, retry_after_seconds: int) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


class Unavailable(PodiumError):
    """A transient failure. The request may or may not have taken effect, and can be sent again."""


class Busy(Unavailable):
    """The run cannot accept the command yet. The commit loop retries for a while before the caller sees this."""


class Shortage(Unavailable):
    """This machine lacks file descriptors, ports, memory or processes for now."""


class CannotStart(PodiumError):
    """The server cannot run with these settings or on this database."""


def no_such_workflow(workflow_id: str) -> NotFound:
    return NotFound(f"No such workflow found by id: {workflow_id}")


def no_such_task(task_id: str) -> NotFound:
    return NotFound(f"No such task found by id: {task_id}")


def no_such_definition(name: str, version: int | None) -> NotFound:
    which = "" if version is None else f", version: {version}"
    return NotFound(f"No such workflow defined. name: {name}{which}. Register it under /api/metadata/workflow.")
