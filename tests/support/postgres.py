"""A throwaway Postgres cluster for tests."""

import asyncio
import contextlib
import itertools

import asyncpg
import pytest

from bench.postgres import NOT_INSTALLED, Postgres, installed_programs


def query(url, sql, *values):
    async def run():
        connection = await asyncpg.connect(url)
        try:
            return [tuple(row) for row in await connection.fetch(sql, *values)]
        finally:
            await connection.close()

    return asyncio.run(run())


class Cluster(Postgres):
    def __init__(self):
        # No test cuts the power, so nothing needs to reach the disk.
        # Small buffers make each connection, and each dropped database, cheaper.
        super().__init__(installed_programs() or pytest.skip(NOT_INSTALLED), fsync="off", shared_buffers="16MB")
        self._names = (f"test_{number}" for number in itertools.count())

    @contextlib.contextmanager
    def database(self, template=None):
        name = next(self._names)
        query(self.url(), f"CREATE DATABASE {name} TEMPLATE {template or 'template1'}")
        yield self.url(name)
        query(self.url(), f"DROP DATABASE {name} WITH (FORCE)")
