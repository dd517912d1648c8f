"""Servers that are built from Go modules. Each folder here has the `main` of one."""

import subprocess
from pathlib import Path

from tests.integration.brokers.servers.base import CACHE, BrokerServer


class GoServer(BrokerServer):
    @classmethod
    def program(cls):
        return CACHE / cls.name / "server"

    @classmethod
    def is_installed(cls):
        return cls.program().exists()

    @classmethod
    def install(cls):
        subprocess.run(["go", "build", "-o", cls.program(), "."], cwd=Path(__file__).parent / cls.name, check=True)
