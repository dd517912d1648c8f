import shutil

import pytest

from tests.support.embedded import Clock, Embedded


@pytest.fixture(scope="module")
def environment():
    """A module overrides this to set the variables that its server starts with."""


@pytest.fixture(scope="module")
def shared_clock():
    return Clock()


@pytest.fixture(scope="module")
def server(environment, shared_clock, sqlite_template, tmp_path_factory):
    path = shutil.copy(sqlite_template, tmp_path_factory.mktemp("tools"))
    started = Embedded(f"sqlite:///{path}", shared_clock, {}, {"http_deny": ["127.0.0.2"]})
    yield started
    started.stop()
