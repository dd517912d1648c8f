"""What is registered on a server: reading it, comparing a document with it, and writing one. Nothing here prints."""

from collections.abc import Sequence
from itertools import groupby
from typing import Literal, NamedTuple, TypeAlias

from podium_api.cli.client import Client
from podium_api.cli.definitions.differences import Difference, differences
from podium_api.cli.reporting import CommandError
from podium_engine.model.definitions import SchemaDef, TaskDef, WorkflowDef
from podium_engine.model.handlers import EventHandler
from podium_engine.model.payload import JsonObject
from podium_engine.model.schedules import WorkflowSchedule
from podium_engine.model.wire import Wire, document, read

# A name, and a version for the kinds that have one.
Key: TypeAlias = tuple[str, int | None]
Action: TypeAlias = Literal["created", "updated", "unchanged"]

_SET_BY_THE_SERVER = ("createTime", "updateTime", "updatedTime", "nextRunTime", "createdBy", "updatedBy")


class Kind(NamedTuple):
    noun: str
    shape: type[Wire]
    path: str
    # How many one request may write, all of them or none.
    at_once: int = 1000


SCHEMA = Kind("schema", SchemaDef, "/schema", at_once=100)
TASK_DEFINITION = Kind("task definition", TaskDef, "/metadata/taskdefs")
WORKFLOW = Kind("workflow", WorkflowDef, "/metadata/workflow")
HANDLER = Kind("event handler", EventHandler, "/event")
SCHEDULE = Kind("schedule", WorkflowSchedule, "/scheduler/schedules", at_once=1)
# Each comes after all that it may name.
KINDS = (SCHEMA, TASK_DEFINITION, WORKFLOW, HANDLER, SCHEDULE)


class Change(NamedTuple):
    """What writing `document` would do."""

    kind: Kind
    key: Key
    document: JsonObject
    action: Action
    differences: list[Difference]


def label(kind: Kind, key: Key) -> str:
    name, version = key
    return f"{kind.noun} {name}" if version is None else f"{kind.noun} {name} v{version}"


def key_of(kind: Kind, given: JsonObject) -> Key:
    """Raises `Invalid` for a name or a version of the wrong type."""
    fields: JsonObject = {name: given[name] for name in ("name", "version") if name in given}
    identity = as_stored(kind, fields)
    return identity["name"], identity["version"] if kind in (WORKFLOW, SCHEMA) else None


def stored(client: Client, kind: Kind) -> dict[Key, JsonObject]:
    """Every version of everything of one kind."""
    found = client.get(kind.path) or []
    if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
        raise CommandError(f"{client.url} answered /api{kind.path} with no list of {kind.noun}s.")
    return {key_of(kind, each): each for each in found}


def as_stored(kind: Kind, given: JsonObject) -> JsonObject:
    """The document as Podium would keep it: with its defaults, but without times. Raises `Invalid`."""
    value = read(given, kind.shape)
    if isinstance(value, SchemaDef):
        value.version = value.version or 1
    # These two kinds lose the fields that Podium does not know.
    kept = {"startWorkflowRequest": given.get("startWorkflowRequest")} if kind is SCHEDULE else given
    whole: JsonObject = document(value, None if kind is SCHEMA else kept)
    return {
        name: field for name, field in whole.items() if name not in _SET_BY_THE_SERVER and (name != "ownerApp" or field)
    }


def compare(kind: Kind, given: JsonObject, current: JsonObject | None) -> Change:
    """Raises `Invalid` for a document that cannot be read."""
    key, wanted = key_of(kind, given), as_stored(kind, given)
    if current is None:
        return Change(kind, key, given, "created", [])
    found = list(differences(as_stored(kind, current), wanted))
    return Change(kind, key, given, "updated" if found else "unchanged", found)


def batches(changes: Sequence[Change]) -> list[list[Change]]:
    """The changes that need writing, as the requests to make, in an order that works."""

    def request(change: Change) -> tuple[int, str]:
        return KINDS.index(change.kind), _method(change)

    needed = sorted((change for change in changes if change.action != "unchanged"), key=request)
    groups = [list(group) for _, group in groupby(needed, request)]
    return [
        group[start : start + group[0].kind.at_once]
        for group in groups
        for start in range(0, len(group), group[0].kind.at_once)
    ]


def write(client: Client, *batch: Change) -> None:
    """Write one change, or one of `batches`. For several, the paths in a refusal begin with the change's index."""
    body = [change.document for change in batch] if len(batch) > 1 else batch[0].document
    client.send(_method(batch[0]), batch[0].kind.path, body=body)


def _method(change: Change) -> str:
    return "PUT" if change.kind is WORKFLOW or (change.kind is HANDLER and change.action == "updated") else "POST"
