"""A throwaway Postgres cluster, made with the installed programs."""

import asyncio
import contextlib
import itertools
import os
import pwd
import shutil
import subprocess
import tempfile
from glob import glob
from pathlib import Path

import asyncpg
import pytest

from tests.support.waiting import free_port

_USUAL_PLACES = ("/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql*/bin")


def query(url, sql, *values):
    async def run():
        connection = await asyncpg.connect(url)
        try:
            return [tuple(row) for row in await connection.fetch(sql, *values)]
        finally:
            await connection.close()

    return asyncio.run(run())


def _programs():
    places = [
        os.environ["PATH"],
        *(found for pattern in _USUAL_PLACES for found in sorted(glob(pattern), reverse=True)),
    ]
    if initdb := shutil.which("initdb", path=os.pathsep.join(places)):
        return Path(initdb).resolve().parent
    pytest.skip("Postgres is not installed. Get it with `apt-get install postgresql` or `brew install postgresql`.")


class Cluster:
    def __enter__(self):
        self._programs = _programs()
        self._folder = tempfile.mkdtemp(prefix="podium-postgres-")
        self._names = (f"test_{number}" for number in itertools.count())
        self._as_owner = {}
        # Postgres refuses to run as root.
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._as_owner = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.port = free_port()
        self._run("initdb", "--auth=trust", "--username=podium", "--encoding=UTF8", "--locale=C", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        # No test cuts the power, so nothing needs to reach the disk.
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._folder}/log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def url(self, name="postgres"):
        return f"postgresql://podium@127.0.0.1:{self.port}/{name}"

    @contextlib.contextmanager
    def database(self, template=None):
        name = next(self._names)
        query(self.url(), f"CREATE DATABASE {name} TEMPLATE {template or 'template1'}")
        yield self.url(name)
        query(self.url(), f"DROP DATABASE {name} WITH (FORCE)")

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", f"{self._folder}/data", *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **self._as_owner)
        assert done.returncode == 0, done.stdout + done.stderr
