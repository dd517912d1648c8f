"""Loading the registered definitions that a workflow is checked against."""

from collections.abc import Collection, Iterable
from itertools import islice

import msgspec

from podium_engine.model.definitions import SchemaDef, TaskDef, WorkflowDef, walk
from podium_engine.model.errors import Invalid
from podium_engine.model.payload import Json
from podium_engine.model.wire import name_problem, read
from podium_engine.plan.checks import MAX_TASKS
from podium_engine.plan.lint.library import Library, child_key
from podium_engine.plan.schemas import SchemaKey, reference_in
from podium_engine.store import definitions, schema_defs
from podium_engine.store.database import Database

# Each may be megabytes long.
_MAX_LOADED = 50


async def registered_task_defs(database: Database, names: Collection[str]) -> dict[str, TaskDef]:
    if not (storable := [name for name in names if not name_problem(name)]):
        return {}
    async with database.reading() as connection:
        bodies = await definitions.find_tasks(connection, storable)
    return {name: msgspec.json.decode(body, type=TaskDef) for name, body in bodies.items()}


async def registered_library(database: Database, workflow: Json) -> Library:
    """Its tasks' definitions, its sub-workflows, and the schemas that any of those name."""
    try:
        definition = read(workflow, WorkflowDef)
    except Invalid:
        return Library()
    tasks = [task for _, task in islice(walk(definition.tasks), MAX_TASKS)]
    library = Library(await registered_task_defs(database, {name for task in tasks for name in (task.name, task.type)}))
    if child_keys := _storable(map(child_key, tasks)):
        async with database.reading() as connection:
            children = await definitions.find_workflows(connection, child_keys)
        for (name, version), child in children.items():
            library.workflows.setdefault(name, {})[version] = msgspec.json.decode(child.body, type=WorkflowDef)
    owners = [definition, *filter(None, (library.child(task) or library.task_def(task) for task in tasks))]
    given = (schema for owner in owners for schema in (owner.input_schema, owner.output_schema) if schema)
    if schema_keys := _storable(map(reference_in, given)):
        async with database.reading() as connection:
            schemas = await schema_defs.find(connection, schema_keys)
        for (name, version), schema in schemas.items():
            library.schemas.setdefault(name, {})[version] = msgspec.json.decode(schema.body, type=SchemaDef)
    return library


def _storable(keys: Iterable[SchemaKey | None]) -> list[SchemaKey]:
    return [key for key in dict.fromkeys(keys) if key and not name_problem(key[0])][:_MAX_LOADED]
