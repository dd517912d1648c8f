"""A task's `cacheConfig`, compiled."""

from collections.abc import Callable
from typing import NamedTuple

from podium_engine.definitions.registry import task_types
from podium_engine.expressions import Template, compile_template
from podium_engine.expressions.braces import split_expressions
from podium_engine.expressions.checks import positions_read
from podium_engine.expressions.positions import Position
from podium_engine.model.definitions import WorkflowDef, WorkflowTask, walk
from podium_engine.model.payload import JsonObject
from podium_engine.model.wire.coercion import coerce
from podium_engine.model.wire.json_members import CacheConfig

_MAX_TTL_SECONDS = 2**31 - 1


class CacheRule(NamedTuple):
    """The part of a task type that limits caching. Workers' tasks and the types with this part can be cached."""

    # Takes the task's input, and whether it is directly in a DO_WHILE. Returns whether the output may be shared.
    allows: Callable[[JsonObject, bool], bool] = lambda _input, _is_repeated: True
    # Whether tasks share an output only if their whole inputs are equal, whatever the key names.
    needs_same_input: bool = False


def cache_rule_of(type_name: str) -> CacheRule | None:
    task_type = task_types().get(type_name)
    return task_type.part(CacheRule) if task_type else None


class Caching(NamedTuple):
    key: str
    ttl_seconds: int
    # A list of the key's expressions. Their values stay apart, so that "a-b" and "c" differ from "a" and "b-c".
    parts: Template
    reads: list[Position]


def caching_of(task: WorkflowTask) -> Caching | None:
    if not (given := task.cache_config):
        return None
    given = given | {each.path: each.taken for each in coerce(given, CacheConfig).conversions}
    key, ttl = given.get("key") or "", given.get("ttlInSecond")
    if not (isinstance(key, str) and type(ttl) is int and ttl > 0):
        return None
    bodies = split_expressions(key)[1::2]
    reads = [position for body in bodies for position in positions_read(body)]
    return Caching(key, min(ttl, _MAX_TTL_SECONDS), compile_template([f"${{{body}}}" for body in bodies]), reads)


def may_lead_to_caching(definition: WorkflowDef) -> bool:
    """Whether it has a task with a `cacheConfig`, or can come to run one."""
    tasks = (task for _, task in walk(definition.tasks))
    is_nesting = ("FORK_JOIN_DYNAMIC", "SUB_WORKFLOW")
    return any(task.cache_config or task.type in is_nesting for task in tasks)
