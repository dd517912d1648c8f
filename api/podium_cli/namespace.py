"""`--namespace` and PODIUM_NAMESPACE, which choose the namespace that a command acts on.

The option is declared once, on `podium` itself, and `offer_everywhere` copies it to the commands.
"""

import copy
import os
from typing import Annotated, Any

import typer
from typer._click.globals import get_current_context

from podium_cli.errors import CommandError
from podium_cli.exit_codes import ExitCode

FLAG = "--namespace"
VARIABLE = "PODIUM_NAMESPACE"

# These refuse the option, and ignore the variable.
_OF_WHOLE_SERVER = ("serve", "demo", "namespaces")
_COMPLETION_TIMEOUT_SECONDS = 2


def _remember(context: typer.Context, name: str | None) -> None:
    # Every level of a command line shares `meta`.
    if name is not None and context.meta.setdefault(FLAG, name) != name and not context.resilient_parsing:
        raise typer.BadParameter(f"it is given as both {context.meta[FLAG]!r} and {name!r}.")


def _names(context: typer.Context, incomplete: str) -> list[str]:
    from podium_cli.client import Client

    try:
        with Client.from_environment(context.params.get("url"), of_whole_server=True) as client:
            client.wait_at_most(_COMPLETION_TIMEOUT_SECONDS)
            return [each["name"] for each in client.get("/podium/namespaces") if each["name"].startswith(incomplete)]
    except CommandError:
        return []


Option = Annotated[
    str | None,
    typer.Option(
        FLAG,
        metavar="NAME",
        callback=_remember,
        autocompletion=_names,
        expose_value=False,
        help=f"The namespace to act on. By default {VARIABLE}.",
    ),
]


def offer_everywhere(root: Any) -> None:
    """Give the option to each command that uses a server or a database, and to the groups above those."""
    option = next(each for each in root.params if FLAG in each.opts)

    def offer(command: Any) -> bool:
        flags = {flag for each in command.params for flag in each.opts}
        below = [offer(each) for each in getattr(command, "commands", {}).values()]
        is_wanted = any(below) or bool(flags & {"--url", "--db"})
        if is_wanted and FLAG not in flags:
            command.params.append(copy.copy(option))
        return is_wanted

    for name, command in root.commands.items():
        if name not in _OF_WHOLE_SERVER:
            offer(command)


def refuse_if_unused(context: typer.Context) -> None:
    if FLAG in context.meta and context.invoked_subcommand in _OF_WHOLE_SERVER:
        raise typer.BadParameter(f"`podium {context.invoked_subcommand}` concerns every namespace. Leave out {FLAG}.")


def given() -> str | None:
    """Return the option's value, whatever the variable says."""
    context = get_current_context(silent=True)
    return context.meta.get(FLAG) if context else None


def source() -> str:
    return VARIABLE if given() is None else FLAG


def chosen() -> str | None:
    """Return the namespace that the option or else the variable names."""
    context = get_current_context(silent=True)
    if context and context.find_root().invoked_subcommand in _OF_WHOLE_SERVER:
        return None
    # An empty option is refused, since a script's unset variable must not mean the default namespace.
    if (name := given()) is None and not (name := os.environ.get(VARIABLE)):
        return None

    from podium_engine.model.namespaces import NAMESPACE_NAME

    if not NAMESPACE_NAME.fullmatch(name):
        rule = "A name has 1 to 40 lower-case letters, digits, - and _, and begins with a letter."
        raise CommandError(f"{source()} is {name[:100]!r}, which is not a namespace's name. {rule}", ExitCode.USAGE)
    return name


def command_line(words: str) -> str:
    """Return a command to suggest, which acts on the same namespace as this one."""
    return f"podium {words} {FLAG} {name}" if (name := given()) else f"podium {words}"
