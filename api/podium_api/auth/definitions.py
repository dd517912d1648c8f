"""Checking the definitions in a request against its caller's limits on workflows and task types.

Whoever starts a registered workflow relies on its author. So a limited caller's definition must itself name every
workflow and task type that it uses, wherever the caller has a limit.
"""

import asyncio
import contextlib
from collections.abc import Iterable

import msgspec
from starlette.requests import Request

from podium_api.dependencies import services_of
from podium_api.http.messages import body_json, one_or_many
from podium_engine.bootstrap import Services
from podium_engine.definitions.named import Named, named_by
from podium_engine.definitions.schedules.model import WorkflowSchedule
from podium_engine.definitions.submitted import Submitted
from podium_engine.features.apply.model import NOUNS, SHAPES, DefinitionKind, GivenDefinition
from podium_engine.features.apply.pruning.model import ApplyFilesRequest
from podium_engine.model.access.limits import Limits, allows, outside_limits
from podium_engine.model.definitions import TaskDef, WorkflowDef
from podium_engine.model.errors import Forbidden, NotFound
from podium_engine.model.requests import StartWorkflowRequest
from podium_engine.model.wire import read
from podium_engine.runtime.threads import in_thread


async def require_body(request: Request, kind: DefinitionKind, limits: Limits) -> None:
    for each in await one_or_many(request, SHAPES[kind]):
        await _require_definition(services_of(request), kind, each, limits)


async def require_applied(request: Request, limits: Limits) -> None:
    await _require_each(services_of(request), read(await body_json(request), list[GivenDefinition]), limits)


async def require_files(request: Request, limits: Limits) -> None:
    """What the files held before counts too, since the request would show it and may remove it."""
    services, files = services_of(request), read(await body_json(request), ApplyFilesRequest)
    await _require_each(services, files.definitions, limits)
    for key in (each.key for each in (*files.items, *files.remove)):
        await _require_name(services, key.kind, key.name, limits)
    for key in await services.applier.tracked(files):
        try:
            await _require_name(services, key.kind, key.name, limits)
        except Forbidden:
            raise outside_limits("A definition that was applied from these files before") from None


async def require_stored_schedule(services: Services, name: str, limits: Limits) -> None:
    if limits.workflows is not None and not allows(
        limits.workflows, (await services.schedules.get(name)).workflow_name
    ):
        raise outside_limits(f"The schedule {name!r}")


async def require_start(start: StartWorkflowRequest, limits: Limits) -> None:
    if start.workflow_def:
        await _require_workflow(start.workflow_def, limits)
    else:
        limits.require_workflow(start.name)
    for task_type in start.task_to_domain:
        if not allows(limits.task_types, task_type):
            raise outside_limits(f"The entry {task_type!r} of taskToDomain")


async def _require_each(services: Services, items: Iterable[GivenDefinition], limits: Limits) -> None:
    for index, item in enumerate(items):
        await _require_definition(services, item.kind, Submitted(f"[{index}].definition", item.definition), limits)


async def _require_definition(services: Services, kind: DefinitionKind, given: Submitted, limits: Limits) -> None:
    if kind == "workflow":
        await _require_workflow(await in_thread(lambda: given.read(WorkflowDef)), limits)
    elif kind == "task":
        await _require_name(services, kind, (await in_thread(lambda: given.read(TaskDef))).name, limits)
    elif kind == "schedule":
        schedule = await in_thread(lambda: given.read(WorkflowSchedule))
        await _require_name(services, kind, schedule.name, limits)
        if start := schedule.start_workflow_request:
            await require_start(start, limits)
            await _refuse_names_from_input(services, start, limits)
    else:
        await _require_name(services, kind, "", limits)


async def _require_name(services: Services, kind: DefinitionKind, name: str, limits: Limits) -> None:
    if kind == "workflow":
        limits.require_workflow(name)
    elif kind == "task":
        limits.require_task_type(name)
    elif kind == "schedule":
        with contextlib.suppress(NotFound):
            await require_stored_schedule(services, name, limits)
    else:
        raise Forbidden(
            f"Every {NOUNS[kind]} belongs to the whole namespace, so it is refused to a caller who is limited to some "
            "workflows or task types."
        )


async def _require_workflow(definition: WorkflowDef, limits: Limits) -> None:
    for each in await in_thread(lambda: list(named_by(definition))):
        _refuse_name_from_data(definition, each, limits)
        if each.kind == "sink" and limits.is_partial:
            subject = f"the sink {each.name!r}" if each.name else "a sink that its data chooses"
            raise Forbidden(
                f"The workflow {definition.name!r} publishes to {subject}, whose messages could start or end runs "
                "outside the caller's limits. Use a `conductor:` sink, or a key that is limited only by namespace."
            )
        if each.kind != "sink" and each.name is not None:
            (limits.require_workflow if each.kind == "workflow" else limits.require_task_type)(each.name)


def _refuse_name_from_data(definition: WorkflowDef, named: Named, limits: Limits) -> None:
    patterns = {"workflow": limits.workflows, "task type": limits.task_types}.get(named.kind)
    if named.name is None and patterns is not None:
        subject = repr(definition.name) if allows(limits.workflows, definition.name) else "that this one starts"
        raise Forbidden(
            f"The workflow {subject} lets its data choose a {named.kind}, which could be outside the caller's limits. "
            "Write the name in the definition."
        )


async def _refuse_names_from_input(services: Services, start: StartWorkflowRequest, limits: Limits) -> None:
    """A schedule's runs do not carry its author's limits, so no workflow that it leads to may take a name from data."""
    inline = start.workflow_def
    pending = list(named_by(inline)) if inline else [Named("workflow", start.name, True, start.version)]
    seen: set[tuple[str, int | None]] = set()
    while pending:
        each = pending.pop()
        version = int(text) or None if (text := str(each.version)).isdecimal() and len(text) < 10 else None
        if not (each.is_registered and each.name) or (each.name, version) in seen:
            continue
        seen.add((each.name, version))
        with contextlib.suppress(NotFound):
            stored = await services.metadata.workflow(each.name, version)
            definition = msgspec.json.decode(stored.body, type=WorkflowDef)
            for named in named_by(definition):
                _refuse_name_from_data(definition, named, limits)
                pending.append(named)
        await asyncio.sleep(0)
