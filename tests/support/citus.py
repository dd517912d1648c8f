"""Throwaway databases on a Citus cluster that someone else runs."""

import contextlib
import os
import secrets
from urllib.parse import urlsplit

import asyncpg
import pytest

from tests.support.postgres import query

VARIABLE = "PODIUM_TEST_CITUS_URL"
NOT_GIVEN = f"Set {VARIABLE} to a superuser's URL of a Citus coordinator that has two workers."
# It is read before the tests clear every PODIUM_ variable.
_URL = os.environ.get(VARIABLE)
_NODES = "SELECT nodename, nodeport FROM pg_dist_node WHERE noderole = 'primary' AND groupid {} 0 ORDER BY groupid"


class Citus:
    """To Citus, each database is a cluster of its own. So one is made on every node, with the URL's login."""

    def __init__(self):
        self._url = urlsplit(_URL or pytest.skip(NOT_GIVEN))
        self._own = query(self.url(), _NODES.format("=")) or [(self._url.hostname, self._url.port or 5432)]
        self.workers = [f"{host}:{port}" for host, port in query(self.url(), _NODES.format("<>"))]
        assert len(self.workers) == 2, NOT_GIVEN

    def url(self, name=None, worker=None):
        login, at, address = self._url.netloc.rpartition("@")
        return self._url._replace(netloc=login + at + (worker or address), path=name or self._url.path).geturl()

    def on_worker(self, url, worker):
        return self.url(urlsplit(url).path, worker)

    def _on_every_node(self, sql, name=None):
        for worker in (None, *self.workers):
            query(self.url(name, worker), sql)

    @contextlib.contextmanager
    def plain_database(self, template=None):
        name = f"podium_test_{secrets.token_hex(6)}"
        try:
            self._on_every_node(f"CREATE DATABASE {name} TEMPLATE {template or 'template0'} STRATEGY FILE_COPY")
            yield self.url(name)
        finally:
            self._on_every_node(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")

    def add_extension(self, url, workers=None):
        self._on_every_node("CREATE EXTENSION citus", urlsplit(url).path)
        query(url, "SELECT citus_set_coordinator_host($1, $2)", *self._own[0])
        for host, _, port in (worker.rpartition(":") for worker in workers or self.workers):
            query(url, "SELECT citus_add_node($1, $2)", host, int(port))

    @contextlib.contextmanager
    def database(self, template=None):
        with self.plain_database(template) as url:
            if not template:
                self.add_extension(url)
            try:
                yield url
            finally:
                # A move that failed leaves a subscription, which would keep its database from being dropped.
                with contextlib.suppress(asyncpg.PostgresError):
                    query(url, "CALL citus_cleanup_orphaned_resources()")

    def as_template(self, url):
        """Return the database's name, after ending Citus's own sessions there, which would prevent a copy."""
        name = urlsplit(url).path[1:]
        self._on_every_node(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        self._on_every_node(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")
        return name


@contextlib.contextmanager
def only_on(url, worker):
    """Make Citus put new schemas on one worker."""
    allow = "SELECT citus_set_node_property(nodename, nodeport, 'shouldhaveshards', {}) FROM pg_dist_node"
    allow += " WHERE groupid <> 0"
    query(url, allow.format("nodename || ':' || nodeport = $1"), worker)
    yield
    query(url, allow.format("true"))


def move(server, name, node):
    return server.http.post(f"/podium/namespaces/{name}/move", json={"node": node}, timeout=120)


def nodes_of(server):
    return {each["name"]: each.get("node") for each in server.get("/podium/namespaces")}


def database_of(server, name):
    return server.on_loop(server.server.namespaces.services_of(name)).database
