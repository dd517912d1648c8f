import os
import shutil

import pytest

from tests.support.embedded import Clock, Embedded
from tests.support.model_stand_ins import StandIn
from tests.support.pgvector import pgvector_cluster


@pytest.fixture(scope="module")
def stand_in():
    with StandIn() as models, pytest.MonkeyPatch.context() as patch:
        models.configure(patch)
        for name in [name for name in os.environ if name.startswith("PODIUM_VECTOR_DB_")]:
            patch.delenv(name)
        yield models


@pytest.fixture
def models(stand_in):
    stand_in.script()
    yield stand_in
    stand_in.may_answer.set()


@pytest.fixture(scope="session")
def pgvector():
    with pgvector_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module", params=["embedded", "pgvector"])
def server(request, stand_in, sqlite_template, tmp_path_factory):
    """One server for each kind of store, with a store named for each metric."""
    url = request.getfixturevalue("pgvector").url() if request.param == "pgvector" else "embedded"
    path = shutil.copy(sqlite_template, tmp_path_factory.mktemp("vectors"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PODIUM_VECTOR_DB_POSTGRES_PROD", url)
        for metric in ("l2", "cosine", "inner_product"):
            patch.setenv(f"PODIUM_VECTOR_DB_{metric.upper()}", f"{url}?distanceMetric={metric}")
        started = Embedded(f"sqlite:///{path}", Clock(), {}, {})
    yield started
    started.stop()
