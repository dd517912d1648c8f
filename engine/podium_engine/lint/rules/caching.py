"""A `cacheConfig` that has no effect, or not the one that its key suggests."""

from collections.abc import Iterator

from podium_engine.definitions.caching import cache_rule_of, caching_of
from podium_engine.definitions.findings import Finding, warning
from podium_engine.definitions.registry import spec_named, task_types
from podium_engine.lint.library import Library
from podium_engine.lint.stored_only import is_blank
from podium_engine.model.definitions import WorkflowTask

CODE = "cache-config"


def check_caching(task: WorkflowTask, library: Library) -> Iterator[Finding]:
    if is_blank(task.cache_config):
        return
    rule = cache_rule_of(task.type)
    if task.type in task_types() and spec_named(task.type).is_system and not rule:
        yield warning(CODE, "cacheConfig", f"A task of the type {task.type} is never cached.", "Remove it.")
    elif task.async_complete:
        yield warning(CODE, "cacheConfig", "A task with asyncComplete is never cached.", "Remove one of the two.")
    elif not (caching := caching_of(task)):
        cause = "Nothing is cached without a positive ttlInSecond and a key that is text."
        yield warning(CODE, "cacheConfig", cause, 'Write it as {"key": "${id}", "ttlInSecond": 3600}.')
    else:
        definition = task.task_definition or library.task_defs.get(task.name)
        inputs = {*task.input_parameters, *(definition.input_template if definition else ())}
        if caching.key.strip() and "${" not in caching.key and not (rule and rule.needs_same_input):
            cause = "The key has no expression, so every task of this name gets the same output, whatever its input."
            yield warning(CODE, "cacheConfig.key", cause, "Name the inputs that decide the output, as in ${id}.")
        for read in caching.reads:
            if read and read[0] not in inputs and read[:2] != ("workflow", "input"):
                cause = f"The key reads {read[0]}, but it can read only the task's inputs and workflow.input."
                yield warning(CODE, "cacheConfig.key", cause, "Pass the value as an input, and name that, as in ${id}.")
