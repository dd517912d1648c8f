"""Everything that a package needs to add a task type. docs/how-to/write-a-plugin.md describes it.

    async def shout(task_input: JsonObject, context: JobContext) -> JsonObject:
        return {"text": task_input["text"].upper()}

    SHOUT = added_type(TaskSpec("SHOUT", "Converts text to upper case.", inputs={"text": note("The text.")}), shout)

A package names `SHOUT` in its `podium.task_types` entry points, and a built-in type is listed in
`task_types.REGISTERED`. Every server and every `podium lint` imports the module that declares a type, so that module
must not import a large library.
"""

from podium_engine.definitions.editor_schema.fields import note
from podium_engine.definitions.task_spec import TaskSpec
from podium_engine.model.costs import Tokens
from podium_engine.model.errors import Shortage
from podium_engine.model.jobs import TaskRecord
from podium_engine.model.payload import Json, JsonObject
from podium_engine.net.address_guard import AddressGuard, AddressRefused
from podium_engine.task_types.added import added_type
from podium_engine.task_types.added.context import JobContext
from podium_engine.task_types.added.errors import TaskFailed, TryLater
from podium_engine.task_types.added.requirements import Requires, is_on_postgres
from podium_engine.task_types.added.threads import in_thread
from podium_engine.task_types.added.values import schema_violations, written_parts
from podium_engine.task_types.added.variables import current_variables, variable_name

__all__ = [
    "AddressGuard",
    "AddressRefused",
    "JobContext",
    "Json",
    "JsonObject",
    "Requires",
    "Shortage",
    "TaskFailed",
    "TaskRecord",
    "TaskSpec",
    "Tokens",
    "TryLater",
    "added_type",
    "current_variables",
    "in_thread",
    "is_on_postgres",
    "note",
    "schema_violations",
    "variable_name",
    "written_parts",
]
