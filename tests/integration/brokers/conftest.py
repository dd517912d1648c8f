import functools

import pytest

from tests.integration.brokers.selection import is_left_out
from tests.integration.brokers.servers.base import ALL_BROKERS, SLOW


def pytest_collection_modifyitems(config, items):
    """Drop the cases that a test's `applies_to` rules out. A skip would suggest that something is missing."""

    def applies(item):
        applies_to = getattr(getattr(item, "function", None), "applies_to", None)
        return not applies_to or applies_to(*item.callspec.params["rig"])

    items[:] = filter(applies, items)
    config.hook.pytest_deselected(items=list(filter(is_left_out, items)))
    items[:] = [item for item in items if not is_left_out(item)]


@pytest.fixture(scope="session")
def broker_servers(tmp_path_factory):
    """Return the running server of a `BrokerServer` class. Each starts once, and tests that kill it start it again."""
    created = []

    @functools.cache
    def create(kind):
        created.append(kind(tmp_path_factory.mktemp(kind.name)))
        return created[-1]

    def running(kind, even_if_slow=False):
        if kind.is_slow and not (ALL_BROKERS or even_if_slow):
            pytest.skip(SLOW)
        if not kind.is_installed():
            pytest.skip(f"The {kind.name} server is not installed. `make test-brokers` installs it.")
        server = create(kind)
        if not server.process:
            server.start()
        return server

    yield running
    for server in created:
        server.kill()
