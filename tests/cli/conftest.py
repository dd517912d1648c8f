import shutil

import pytest

from tests.support.embedded import Clock, Embedded


@pytest.fixture(scope="module")
def server(sqlite_template, tmp_path_factory):
    """One server for a module. The commands only speak HTTP, so the database plays no part."""
    path = shutil.copy(sqlite_template, tmp_path_factory.mktemp("cli"))
    server = Embedded(f"sqlite:///{path}", Clock(), {}, {})
    yield server
    server.stop()
