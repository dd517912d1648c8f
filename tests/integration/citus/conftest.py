import contextlib

import pytest

from tests.support.citus import only_on
from tests.support.embedded import migrate
from tests.support.namespaces import InNamespace


@pytest.fixture(scope="session")
def citus_template(citus):
    with citus.database() as url:
        migrate(url)
        yield citus.as_template(url)


@pytest.fixture
def citus_url(citus, citus_template, clock):
    with citus.database(citus_template) as url:
        yield url
        for server in list(clock.servers):
            server.stop()


@pytest.fixture
def create(request):
    """Create a namespace, on a given worker if one is named, and return a client of it."""
    with contextlib.ExitStack() as stack:

        def create(server, name, node=None):
            # Leaving Citus one worker to choose is much quicker than a move.
            with only_on(request.getfixturevalue("citus_url"), node) if node else contextlib.nullcontext():
                server.http.post("/podium/namespaces", json={"name": name}, timeout=120).raise_for_status()
            return stack.enter_context(InNamespace(server, name))

        yield create
