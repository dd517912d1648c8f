"""`podium graph`."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from podium_cli.errors import CommandError, exit_on_error
from podium_cli.exit_codes import ExitCode
from podium_cli.options import Url, Version
from podium_cli.output import say

if TYPE_CHECKING:
    from podium_engine.model.definitions import WorkflowDef

app = typer.Typer()


@app.command()
def graph(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A file (- for standard input), a workflow's name, or a run's id.")
    ],
    name: Annotated[
        str | None, typer.Option("--name", metavar="WORKFLOW", help="Which workflow, if the file has several.")
    ] = None,
    version: Version = None,
    url: Url = None,
) -> None:
    """Print a workflow or a run as a Mermaid flowchart.

    A file needs no server. A run's tasks are coloured by their statuses.

    Example: podium graph order.yaml > order.mmd
    """
    from podium_cli.commands.definitions.mermaid import flowchart

    with exit_on_error():
        if _is_path(source):
            lines = flowchart(_from_file(source, name, version).tasks)
        else:
            lines = _from_server(url, source, version)
    for line in lines:
        say(line)


def _from_server(url: str | None, source: str, version: int | None) -> list[str]:
    from podium_cli.client import Client
    from podium_cli.commands.definitions.mermaid import flowchart
    from podium_cli.commands.runs.live_outline import LiveOutline
    from podium_cli.workflow_names import suggesting_names
    from podium_engine.model.definitions import WorkflowDef
    from podium_engine.model.records import is_id
    from podium_engine.model.wire import read

    with Client.from_environment(url) as client:
        if is_id(source):
            outline = LiveOutline(client, source)
            return flowchart(outline.tasks, outline.rows)
        with suggesting_names(client, source):
            registered = client.get("/podium/workflow-definitions/{}", source, params={"version": version})
    return flowchart(read(registered, WorkflowDef).tasks)


def _is_path(source: str) -> bool:
    """Return whether `source` names a file.

    A folder is often named after its workflow, so it needs a slash to count.
    """
    is_named_as_one = source in ("-", ".", "..") or source.lower().endswith((".json", ".yaml", ".yml"))
    return is_named_as_one or os.path.isfile(source) or ("/" in source and os.path.exists(source))


def _from_file(path: str, name: str | None, version: int | None) -> "WorkflowDef":
    from podium_cli.files import Kind, read_files
    from podium_engine.model.definitions import WorkflowDef
    from podium_engine.model.errors import Invalid
    from podium_engine.model.wire import read

    definitions = []
    for each in read_files([path], [Kind.WORKFLOW]).documents_or_raise():
        try:
            definitions.append(read(each.value, WorkflowDef))
        except Invalid as error:
            raise CommandError(f"{each.file}:{each.line_of(error.violations[0].path)}: {error}") from None
    wanted = [each for each in definitions if name in (None, each.name) and version in (None, each.version)]
    available = ", ".join(f"{each.name} v{each.version}" for each in definitions) or "none"
    if not wanted:
        raise CommandError(f"{path} has no such workflow. It has: {available}.", ExitCode.NOT_FOUND)
    if len({each.name for each in wanted}) > 1:
        raise CommandError(f"{path} has several workflows: {available}. Choose one with --name.", ExitCode.USAGE)
    return max(wanted, key=lambda each: each.version)
