"""The namespace that the running task works for, which its log lines name. A new task inherits it."""

from contextvars import ContextVar

current_namespace: ContextVar[str | None] = ContextVar("current_namespace", default=None)
