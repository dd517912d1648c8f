"""The layout of `--help`. It is plain text, because importing rich would more than double its time."""

import inspect
from typing import Any

from typer.core import TyperGroup

from podium_cli import namespace

_SECTIONS = {
    "Definitions": ("lint", "test", "graph", "apply", "import"),
    "Runs": (
        "start",
        "list",
        "search",
        "show",
        "items",
        "history",
        "explain",
        "pause",
        "resume",
        "budget",
        "retry",
        "rerun",
        "restart",
        "terminate",
        "bulk",
        "complete",
        "fail",
        "approvals",
    ),
    "Queues and messages": ("queues", "handlers", "dead-letters"),
    "Schedules": ("schedules",),
    "Signing in": ("login", "logout", "whoami"),
    "Server": ("serve", "demo", "keys", "namespaces", "db"),
}


class Group(TyperGroup):
    """Skips the group's own options when a subcommand comes first.

    Typer imports pydantic to validate even an absent flag, which would double the time of a command's help.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.has_no_flags = bool(args) and args[0] in self.commands
        return super().parse_args(ctx, args)

    def get_params(self, ctx: Any) -> list[Any]:
        return [] if getattr(ctx, "has_no_flags", False) else super().get_params(ctx)


class Sections(Group):
    def __init__(self, **attributes: Any) -> None:
        super().__init__(**attributes)
        _keep_examples_whole(self)
        namespace.offer_everywhere(self)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        widest = max(map(len, self.commands))
        others = [name for name in self.commands if not any(name in names for names in _SECTIONS.values())]
        for title, names in [*_SECTIONS.items(), ("Other", others)]:
            listed = [name for name in names if name in self.commands]
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(widest), self.commands[name].get_short_help_str(80)) for name in listed]
                )


def _keep_examples_whole(command: Any) -> None:
    """Mark each example with \\b, which stops Click from wrapping it, so that it can be pasted."""
    command.help = inspect.cleandoc(command.help or "").replace("\n\nExample:", "\n\n\b\nExample:")
    for each in getattr(command, "commands", {}).values():
        _keep_examples_whole(each)
