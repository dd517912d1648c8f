"""`podium serve` as a process of its own."""

import contextlib
import itertools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from bench.programs import free_port
from tests.support.api import Api
from tests.support.waiting import eventually

PODIUM = str(Path(sys.executable).with_name("podium"))
ROOT = Path(__file__).parents[2]
# For a server to start or to stop. On a crowded machine, several processes can need over a minute.
START_SECONDS = 150


def needs(program):
    reason = f"{program} is not installed. Get it with `apt-get install {program}` or `brew install {program}`."
    return pytest.mark.skipif(not shutil.which(program), reason=reason)


@contextlib.contextmanager
def serving_demo(folder):
    """Run `podium demo` until its order is done. Yield the process, what it has printed, and the server's URL."""
    with subprocess.Popen([PODIUM, "demo", "--port", "0"], cwd=folder, stdout=subprocess.PIPE, text=True) as demo:
        try:
            printed = "".join(itertools.takewhile(lambda line: not line.startswith("Still serving"), demo.stdout))
            yield demo, printed, re.search(r"Podium is at (\S+),", printed)[1]
        finally:
            demo.terminate()


class ServerProcess(Api):
    def __init__(self, log_path, flags, variables, program=PODIUM):
        self.port = port = free_port()
        super().__init__(f"http://127.0.0.1:{port}")
        self._log_path = log_path
        self._command = [program, "serve", "--port", str(port), *flags]
        self._variables = variables

    @property
    def log(self):
        return self._log_path.read_text()

    def boot(self):
        with self._log_path.open("a") as log:
            self.process = subprocess.Popen(
                self._command, env=os.environ | self._variables, cwd=self._log_path.parent, stdout=log, stderr=log
            )
        eventually(self.is_serving, START_SECONDS, lambda: self.log)
        return self

    def is_serving(self):
        assert self.process.poll() is None, self.log
        try:
            return self.http.get("/health").is_success
        except httpx.TransportError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()
