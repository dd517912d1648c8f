import shutil

import pytest

from tests.support.embedded import Clock, Embedded
from tests.support.model_stand_ins import StandIn


@pytest.fixture(scope="module")
def stand_in():
    with StandIn() as models, pytest.MonkeyPatch.context() as patch:
        models.configure(patch)
        yield models


@pytest.fixture
def models(stand_in):
    stand_in.script()
    yield stand_in
    stand_in.may_answer.set()


@pytest.fixture(scope="module")
def shared_clock():
    return Clock()


@pytest.fixture(scope="module")
def server(stand_in, shared_clock, sqlite_template, tmp_path_factory):
    """One server for a module, with every provider pointed at the stand-in."""
    path = shutil.copy(sqlite_template, tmp_path_factory.mktemp("llm"))
    started = Embedded(f"sqlite:///{path}", shared_clock, {}, {})
    yield started
    started.stop()


@pytest.fixture
def sqlite_url(sqlite_template, tmp_path):
    return f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}"
