"""HTTP: the server makes one request."""

from podium_engine.definitions.caching import CacheRule
from podium_engine.definitions.registry import TaskType
from podium_engine.task_types.http import escaping, explain, job, lint, rules, spec

HTTP = TaskType(
    spec.SPEC,
    rules.Http(),
    escaping.RequestEscaper(),
    lint.HttpLinter(),
    explain.HttpExplainer(),
    job.HANDLER,
    CacheRule(),
)
