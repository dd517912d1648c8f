"""Postgres clusters that a test may break."""

import contextlib
import os
import signal
import subprocess

import asyncpg
import pytest

from tests.support.postgres import Cluster, query
from tests.support.waiting import eventually


class OwnCluster(Cluster):
    def set(self, name, value):
        query(self.url(), f"ALTER SYSTEM SET {name} = '{value}'")
        query(self.url(), "SELECT pg_reload_conf()")
        eventually(lambda: query(self.url(), f"SHOW {name}") == [(value,)])

    def end_connections(self):
        others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
        query(self.url(), f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")

    def exhaust_the_log(self):
        """On a full disk, write until there is no file left for the write-ahead log."""
        with pytest.raises((asyncpg.PostgresError, OSError)):
            query(self.url(), "SELECT pg_logical_emit_message(true, 'x', repeat('x', 50000000))")

    def start_again(self):
        """Whether or not it has stopped by itself."""
        with contextlib.suppress(RuntimeError):
            self.stop()
        self.start()

    @contextlib.contextmanager
    def frozen(self):
        """Connections stay open and new ones are accepted by the kernel, but nothing is answered."""
        postmaster = self.pid
        with contextlib.ExitStack() as thaw:

            def freeze(pid):
                _signal(pid, signal.SIGSTOP)
                thaw.callback(_signal, pid, signal.SIGCONT)

            freeze(postmaster)
            for child in subprocess.check_output(["pgrep", "-P", str(postmaster)]).split():
                freeze(int(child))
            yield


class Standby(OwnCluster):
    """It has everything that the primary has acknowledged."""

    def __init__(self, primary):
        super().__init__()
        self._primary = primary

    def __enter__(self):
        super().__enter__()
        self._primary.set("synchronous_standby_names", "*")
        eventually(lambda: query(self._primary.url(), "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"))
        return self

    def promote(self):
        query(self.url(), "SELECT pg_promote()")

    def run(self, program, *arguments):
        if program == "initdb":
            program, arguments = "pg_basebackup", ("-d", self._primary.url(), "-R", "--checkpoint=fast", "--no-sync")
        super().run(program, *arguments)


def _signal(pid, number):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)
