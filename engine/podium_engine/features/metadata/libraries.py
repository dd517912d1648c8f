"""Loading the registered definitions that the linter checks a definition against."""

import asyncio
from collections.abc import Collection, Iterable
from itertools import islice

from podium_engine.definitions.checks import MAX_TASKS
from podium_engine.definitions.schedules.model import WorkflowSchedule
from podium_engine.definitions.schemas import SchemaKey, reference_in
from podium_engine.definitions.schemes import Schemes
from podium_engine.lint.definitions import Definition
from podium_engine.lint.library import Library
from podium_engine.lint.rules.workflow_names import workflows_named
from podium_engine.model.definitions import TaskDef, WorkflowDef, walk
from podium_engine.model.errors import Invalid
from podium_engine.model.payload import Json
from podium_engine.model.wire import name_problem, read
from podium_engine.runtime.plans import load_schemas, load_task_defs, load_workflow_defs
from podium_engine.store.database import Database

# The most workflows, and the most schemas, that are loaded for one definition. Each may be megabytes long.
_MAX_LOADED = 50


async def registered_task_defs(database: Database, names: Collection[str]) -> dict[str, TaskDef]:
    if not (storable := [name for name in names if not name_problem(name)]):
        return {}
    async with database.reading() as connection:
        return await load_task_defs(connection, storable)


async def registered_library(
    database: Database, schemes: Schemes, value: Json, shape: type[Definition] = WorkflowDef
) -> Library:
    """Load the workflows that a definition names, its tasks' definitions, and the schemas that any of those name."""
    library = Library(schemes, where="registered")
    try:
        definition: Definition = await asyncio.to_thread(read, value, shape)
    except Invalid:
        return library
    await _add_workflows(database, library, definition)
    match definition:
        case WorkflowDef():
            # A workflow may name itself, and need not be registered yet.
            own = library.workflows.setdefault(definition.name, {})
            own[definition.version] = definition
            own.setdefault(None, definition)
            await _add_task_defs_and_schemas(database, library, definition)
        case WorkflowSchedule(start_workflow_request=request) if request and request.workflow_def:
            await _add_task_defs_and_schemas(database, library, request.workflow_def)
    return library


async def _add_task_defs_and_schemas(database: Database, library: Library, definition: WorkflowDef) -> None:
    tasks = [task for _, task in islice(walk(definition.tasks), MAX_TASKS)]
    library.task_defs = await registered_task_defs(
        database, {name for task in tasks for name in (task.name, task.type)}
    )
    owners = [definition, *filter(None, (library.child(task) or library.task_def(task) for task in tasks))]
    given = (schema for owner in owners for schema in (owner.input_schema, owner.output_schema) if schema)
    if schema_keys := _storable(map(reference_in, given)):
        async with database.reading() as connection:
            schemas = await load_schemas(connection, schema_keys)
        for (name, version), schema in schemas.items():
            library.schemas.setdefault(name, {})[version] = schema


async def _add_workflows(database: Database, library: Library, definition: Definition) -> None:
    named = await asyncio.to_thread(lambda: [(each.name, each.version) for each in workflows_named(definition)])
    if not (keys := _storable(named)):
        return
    library.unsearched = {name for name, _ in set(named) - set(keys) if not name_problem(name)}
    async with database.reading() as connection:
        found = await load_workflow_defs(connection, keys)
        # Load the latest version too, to tell a missing version from a missing workflow.
        if latest := {(name, None) for name, version in keys if version and (name, version) not in found}:
            found |= await load_workflow_defs(connection, list(latest))
    for (name, version), workflow in found.items():
        library.workflows.setdefault(name, {})[version] = workflow


def _storable(keys: Iterable[SchemaKey | None]) -> list[SchemaKey]:
    return [key for key in dict.fromkeys(keys) if key and not name_problem(key[0])][:_MAX_LOADED]
