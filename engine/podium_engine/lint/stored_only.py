"""The fields that Podium stores and never acts on. `podium import` and docs/compatibility.md follow these tables."""

from collections.abc import Iterator, Mapping

from podium_engine.definitions.findings import Finding, joined, warning
from podium_engine.expressions.positions import value_at
from podium_engine.model.definitions import TaskDef, WorkflowDef, WorkflowTask
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.wire import Wire

CODE = "stored-only"

_REMOVE = "Remove it."
_USE_DOMAINS = "Remove it. To keep workers apart, start runs with taskToDomain."

# Each field, with advice on what to do instead.
FIELDS: dict[type[Wire], dict[str, str]] = {
    WorkflowDef: {"cacheConfig": "Put it on the tasks whose outputs are to be cached."},
    WorkflowTask: {
        "onStateChange": "Use an EVENT task, or the server's sink for changes of tasks' status.",
        "joinMode": _REMOVE,
        "joinStatus": _REMOVE,
        "rateLimited": "Set rateLimitPerFrequency in the task's definition.",
        "scriptExpression": "A LAMBDA task reads it from inputParameters.",
    },
    TaskDef: {"isolationGroupId": _USE_DOMAINS, "executionNameSpace": _USE_DOMAINS, "baseType": _REMOVE},
}
# These only inform people and tools, so nobody expects an effect.
DESCRIPTIVE = frozenset(
    {"description", "ownerEmail", "ownerApp", "createdBy", "updatedBy", "createTime", "updateTime", "updatedTime"}
    | {"inputKeys", "outputKeys", "metadata", "pausedReason", "nextRunTime", "tags"}
)


def is_blank(value: Json) -> bool:
    """Whether the value is empty. Exports and SDKs write such values for fields that their user has not set."""
    return not value or (isinstance(value, dict) and not any(value.values()))


def check_stored_only(value: JsonObject, fields: Mapping[str, str], path: str) -> Iterator[Finding]:
    for name, fix in fields.items():
        if not is_blank(value_at(value, tuple(name.split(".")))):
            yield warning(CODE, joined(path, name), f"{name} is stored, but has no effect.", fix)


def check_tags(tags: Json, path: str) -> Iterator[Finding]:
    for index, tag in enumerate(tags if isinstance(tags, list) else ()):
        if isinstance(tag, dict) and tag.get("type") == "RATE_LIMIT":
            fix = "Set a workflow's rateLimitConfig, or a task definition's rateLimitPerFrequency."
            yield warning(CODE, f"{path}[{index}]", "A RATE_LIMIT tag is stored, but has no effect.", fix)


def check_schema_kind(given: JsonObject, path: str) -> Iterator[Finding]:
    fix = "Put a JSON Schema in its field data, with the type JSON."
    if (kind := given.get("type")) in ("AVRO", "PROTOBUF"):
        yield warning(CODE, f"{path}.type", f"A schema of the type {kind} is stored, but checks nothing.", fix)
    else:
        yield from check_stored_only(given, {"externalRef": fix}, path)
