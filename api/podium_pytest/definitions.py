"""Reading the definitions that a test gives."""

import os
from collections.abc import Iterable, Iterator, Mapping

from podium_cli.files import Kind, read_files
from podium_cli.files.kinds import kinds_of
from podium_engine.model.payload import JsonObject

# Schedules are left out, since none would fire.
_KINDS = {Kind.SCHEMA: "schema", Kind.TASK: "task", Kind.WORKFLOW: "workflow", Kind.HANDLER: "handler"}


def definitions_in(sources: Iterable[object]) -> Iterator[JsonObject]:
    """Yield them as the route that applies definitions takes them."""
    for source in sources:
        if isinstance(source, str | os.PathLike):
            if not (documents := read_files([os.fspath(source)], _KINDS.keys()).documents_or_raise()):
                raise ValueError(f"There is no definition in {os.path.abspath(source)}.")
            yield from (_given(each.kind, each.value) for each in documents)
        elif isinstance(source, Mapping):
            # In a file of this name, a lone name is a task definition.
            [kind] = [Kind.WORKFLOW] if "tasks" in source else kinds_of([dict(source)], "tasks")
            if kind not in _KINDS:
                raise ValueError(f"This is not a workflow, a task definition, a schema or an event handler: {source}")
            yield _given(kind, dict(source))
        elif isinstance(source, list | tuple):
            yield from definitions_in(source)
        else:
            raise TypeError(f"A definition must be a dict, a file, a folder or a list of those, and not {source!r}.")


def _given(kind: Kind, definition: JsonObject) -> JsonObject:
    return {"kind": _KINDS[kind], "name": str(definition.get("name", "")), "definition": definition}
