"""Adding a task type to the servers that run in the test's process."""

from podium_engine.definitions.registry import task_types
from podium_engine.plugin import TaskSpec, added_type


def add_type(monkeypatch, name, run, **options):
    """Call this before the server starts."""
    monkeypatch.setitem(task_types(), name, added_type(TaskSpec(name, "A type for a test."), run, **options))
