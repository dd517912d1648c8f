"""Added task types: those that consist of a spec and one function, which the server runs as a job.

`podium_engine.plugin` is the interface on which they are written. A snapshot lists the added types that its server
could run. In a run that began without one, its tasks go to workers.
"""

import re
from collections.abc import Callable

from podium_engine.definitions.caching import CacheRule
from podium_engine.definitions.registry import TaskType
from podium_engine.definitions.task_spec import TaskSpec
from podium_engine.model.payload import JsonObject
from podium_engine.task_types.added import explain, rules, spec
from podium_engine.task_types.added.function import Function, Run
from podium_engine.task_types.added.lint import AddedLinter, Lint
from podium_engine.task_types.added.requirements import Requires

SHARED = TaskType(spec.SHARED, rules.Added(), explain.AddedExplainer())

# The name is also the kind of the type's jobs, and the server's own kinds are in lower case.
_NAME = re.compile(r"[A-Z][A-Z0-9_]{0,99}")


def added_type(
    own_spec: TaskSpec,
    run: Run | str,
    *,
    requires: Requires | None = None,
    secret_variables: tuple[str, ...] = (),
    peer: Callable[[JsonObject], str | None] | None = None,
    lint: Lint | None = None,
    cacheable: bool | Callable[[JsonObject, bool], bool] = True,
    cache_needs_same_input: bool = False,
    at_once: int = 64,
    timeout_seconds: float = 600,
) -> TaskType:
    """Build an added type.

    `run` is the function, or its "module:name", which is then imported when the first job runs.
    `secret_variables` names the environment variables that hold keys, or URLs with passwords, where `*` stands for any
    text. Those keys and passwords are removed from the function's results.
    `peer` takes the stored input, which has no secrets in it, and returns the URL or the "host:port" that will be
    called. It runs in a transaction, so it must return at once.
    `cacheable` says whether a task's `cacheConfig` applies. A function is as `CacheRule.allows`, and must not raise.
    With `cache_needs_same_input`, tasks share an output only if their whole inputs are equal, whatever the key names.
    Each server runs at most `at_once` calls concurrently, and fails one that takes more than `timeout_seconds`.
    """
    if not _NAME.fullmatch(own_spec.name):
        raise ValueError(f"The name {own_spec.name!r} must be at most 100 capital letters, digits and underscores.")
    if not (callable(run) or isinstance(run, str)):
        raise TypeError(f"The function of {own_spec.name} must be an async function, or its 'module:name'.")
    if at_once < 1 or timeout_seconds <= 0:
        raise ValueError(f"The at_once and timeout_seconds of {own_spec.name} must be positive.")
    function = Function(run, secret_variables, at_once, timeout_seconds)
    parts = function, rules.Peer(peer), requires or Requires(), AddedLinter(lint)
    rule = CacheRule(cacheable) if callable(cacheable) else CacheRule()
    caching = [rule._replace(needs_same_input=cache_needs_same_input)] if cacheable else []
    return TaskType(spec.with_shared_traits(own_spec), *parts, *caching, is_added=True)
