"""The released version of Podium, taken from the repository's history and run with the installed packages."""

import os
import subprocess
import sys

import pytest

from tests.support.processes import ROOT, ServerProcess

COMMIT = "875e73b"
# While a file of this name is in its folder, the server does after each commit what a killed one would: nothing.
NO_FOLLOW_UPS = "no-follow-ups"
_PACKAGES = ("engine", "api", "migrations")

# With time standing still, no timer fires, no lease ends and no message gets a second try before the upgrade.
_PROGRAM = """#!{python}
import functools
import os

from podium_api.cli.main import app
from podium_api.cli.server import serve
from podium_engine.runtime.commit_loop import CommitLoop
from podium_engine.runtime.timers import Timers


def follow_up(*arguments, as_released=CommitLoop._follow_up):
    if not os.path.exists("{no_follow_ups}"):
        as_released(*arguments)


async def leave_letters_unread(_):
    return 60


CommitLoop._follow_up, Timers.fire_due = follow_up, leave_letters_unread
serve.Server = functools.partial(serve.Server, clock=lambda _: {now})
app()
"""


class Released:
    def __init__(self, folder, now):
        archive = subprocess.run(["git", "archive", COMMIT, *_PACKAGES], cwd=ROOT, capture_output=True)
        if archive.returncode:
            pytest.skip(f"The commit {COMMIT} is not here. Use a full clone, or run `git fetch --unshallow`.")
        subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
        self._variables = {"PYTHONPATH": os.pathsep.join(str(folder / package) for package in _PACKAGES)}
        self._program = folder / "podium"
        self._program.write_text(_PROGRAM.format(python=sys.executable, now=now, no_follow_ups=NO_FOLLOW_UPS))
        self._program.chmod(0o755)

    def run(self, *arguments):
        command = [sys.executable, "-c", "from podium_api.cli.main import app; app()", *arguments]
        return subprocess.run(command, env=os.environ | self._variables, capture_output=True, text=True)

    def server(self, log_path, settings):
        """It has yet to be booted."""
        variables = {f"PODIUM_{name.upper()}": str(value) for name, value in settings.items()}
        return ServerProcess(log_path, (), self._variables | variables, self._program)
