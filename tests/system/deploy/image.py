"""What Podium would make of a container's arguments and variables."""

import re

import pytest
import typer

from podium_api.settings import load_settings
from podium_cli.main import app
from tests.support.processes import ROOT

DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", "")
_IMAGE_VARIABLES = dict(re.findall(r"(PODIUM_\w+)=(\S+)", re.search(r"^ENV .*", DOCKERFILE, re.MULTILINE)[0]))


def parse(arguments):
    """Give a command line's parameters, without running it."""
    command, arguments = typer.main.get_command(app), list(arguments)
    while hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]
    return command.make_context("podium", arguments).params


def settings_in_image(arguments, variables):
    """A value may have Compose's `${NAME:-default}`."""
    with pytest.MonkeyPatch.context() as environment:
        for name, value in (_IMAGE_VARIABLES | variables).items():
            environment.setenv(name, re.sub(r"\$\{\w+:-(.*?)}", r"\1", value))
        return load_settings(role=parse(arguments)["role"])
