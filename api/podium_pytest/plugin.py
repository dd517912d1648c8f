"""The `pytest11` entry point."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from podium_pytest.fixture import Podium


@pytest.fixture(scope="session")
def _podium_database(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A migrated database. Copying it is much quicker than migrating another."""
    from podium_pytest.server import migrate

    path = tmp_path_factory.mktemp("podium") / "podium.db"
    migrate(path)
    return path


@pytest.fixture
def podium(_podium_database: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator["Podium"]:
    """An empty Podium server that runs your workers, in this process and in virtual time."""
    from podium_pytest.fixture import Podium

    folder = tmp_path_factory.mktemp("podium")
    fixture = Podium(Path(shutil.copy(_podium_database, folder)))
    yield fixture
    fixture.close()
    shutil.rmtree(folder)
