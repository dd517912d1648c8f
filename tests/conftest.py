import gc
import os
import re
import shutil

import pytest

from tests.support import loggers, model_stand_ins, postgres, sqs, suites
from tests.support.citus import NOT_GIVEN, Citus
from tests.support.embedded import Clock, Embedded, migrate, shorten_uvicorn_sleeps
from tests.support.processes import ROOT, ServerProcess

loggers.list_loggers_atomically()
model_stand_ins.forget_real_providers()
sqs.keep_boto3_on_loopback()
sqs.read_service_models_once()
shorten_uvicorn_sleeps()


def pytest_addoption(parser):
    parser.addoption("--citus", action="store_true", help="run the Postgres cases in a distributed schema on Citus")


def pytest_ignore_collect(collection_path, config):
    """Spare `make test` the slow imports of files whose tests it would all deselect."""
    is_extended = collection_path in [ROOT / "tests" / path for path in suites.EXTENDED]
    return True if is_extended and config.option.markexpr == "not extended" else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """This runs before pytest selects tests by their markers."""
    for item in items:
        if suites.is_extended(item):
            item.add_marker("extended")
    suites.sort(items)


def pytest_collection_finish():
    """Tune the garbage collector as `podium serve` does, so that it does not keep scanning the imported modules."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, a skipped test fails, so a missing program is noticed. The corpus, slow brokers and Citus are exempt."""
    report = yield
    exemptions = "corpus", "only `make test-brokers` runs", NOT_GIVEN
    is_exempt = report.skipped and any(each in str(report.longrepr[-1]) for each in exemptions)
    if report.skipped and os.environ.get("CI") == "true" and not is_exempt:
        report.outcome, report.longrepr = "failed", f"Skipping is not allowed in CI. {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True)
def long_follow_up_timeout(monkeypatch):
    """Make an embedded server respond only after a request's follow-up work is done, even on a busy machine."""
    monkeypatch.setattr("podium_engine.runtime.commands.FOLLOW_UP_SECONDS", 20)


@pytest.fixture(autouse=True)
def no_time_slices(monkeypatch):
    """Let only counts split an embedded server's decisions, so that tests do not depend on the processor's speed."""
    monkeypatch.setattr("podium_engine.runtime.commit.deciding.SLICE_SECONDS", 20)


@pytest.fixture(scope="session")
def cluster(request):
    if request.config.option.citus:
        yield request.getfixturevalue("citus")
        return
    with postgres.Cluster() as running:
        yield running


@pytest.fixture(scope="session")
def citus():
    return Citus()


@pytest.fixture(scope="session")
def postgres_template(cluster):
    """The name of a migrated database. Copying it is much quicker than migrating another."""
    with cluster.database() as url:
        migrate(url)
        if isinstance(cluster, Citus):
            postgres.query(url, "SELECT citus_schema_distribute('podium')")
            yield cluster.as_template(url)
        else:
            yield url.rpartition("/")[2]


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "podium.db"
    migrate(f"sqlite:///{path}")
    return path


def _is_store_test(request):
    return suites.is_under(request.node, "integration/store")


def _uses_template(request):
    """An embedded server gets a migrated database, unless a test of the store starts it with `embed`."""
    starters = {"podium", "pair", "messaging"} if _is_store_test(request) else {"embed"}
    return request.config.option.citus or not starters.isdisjoint(request.fixturenames)


@pytest.fixture
def postgres_url(request, cluster, clock, monkeypatch):
    # The store's tests count statements and use PgBouncer, so they must send all that a real server sends.
    if not _is_store_test(request):
        postgres.cache_type_introspection(monkeypatch)
    template = request.getfixturevalue("postgres_template") if _uses_template(request) else None
    with cluster.database(template) as url:
        yield url
        for server in list(clock.servers):
            server.stop()


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    if _uses_template(request):
        shutil.copy(request.getfixturevalue("sqlite_template"), tmp_path / "podium.db")
    return f"sqlite:///{tmp_path}/podium.db"


@pytest.fixture
def clock():
    return Clock()


def _blob_settings(url, folder):
    """Give each Postgres database a folder of its own. SQLite has one by default."""
    return (
        {}
        if url.startswith("sqlite")
        else {"blob_url": str(folder / "blobs" / "".join(re.findall(r"/(\w+)", url)[-1:]))}
    )


@pytest.fixture
def embed(clock, tmp_path):
    """Start servers in this process, on the test's clock. On Postgres, `blob_url=None` gives no blob store."""
    started = []

    def start(url, variables=None, **settings):
        settings = _blob_settings(url, tmp_path) | settings
        started.append(Embedded(url, clock, variables or {}, settings))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def podium(embed, database_url):
    """A server on each database in turn."""
    return embed(database_url)


@pytest.fixture
def pair(embed, postgres_url):
    """Two servers on one Postgres."""
    return embed(postgres_url), embed(postgres_url)


@pytest.fixture
def launch(tmp_path):
    """Start `podium serve` processes, on the real clock."""
    started = []

    def start(*flags, **variables):
        started.append(ServerProcess(tmp_path / f"server-{len(started)}.log", flags, variables))
        return started[-1].boot()

    yield start
    for process in started:
        process.kill()
        process.close()


@pytest.fixture(scope="session")
def sqs_endpoint():
    with sqs.local_server() as url:
        yield url


@pytest.fixture
def aws(sqs_endpoint, monkeypatch):
    """Point boto3, here and in child processes, at the local SQS."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", sqs_endpoint)
    return sqs.Aws()


@pytest.fixture
def bucket(aws):
    """The name of a new, empty bucket in the local S3."""
    name = aws.prefix.rstrip("_")
    aws.client("s3").create_bucket(Bucket=name)
    return name


@pytest.fixture
def messaging(embed, database_url, aws):
    """A server with SQS enabled, on each database in turn."""
    return embed(database_url, sqs_enabled=True, sqs_queue_prefix=aws.prefix, sqs_visibility_seconds=2)


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def shared_database_url(request, tmp_path_factory):
    if request.param == "sqlite":
        path = shutil.copy(request.getfixturevalue("sqlite_template"), tmp_path_factory.mktemp("shared"))
        yield f"sqlite:///{path}"
    else:
        with request.getfixturevalue("cluster").database(request.getfixturevalue("postgres_template")) as url:
            yield url


@pytest.fixture(scope="module")
def shared_podium(shared_database_url, tmp_path_factory):
    """One server on each database for a whole module, whose tests must not depend on each other's data."""
    settings = _blob_settings(shared_database_url, tmp_path_factory.mktemp("shared"))
    server = Embedded(shared_database_url, Clock(), {}, settings)
    yield server
    server.stop()


@pytest.fixture(scope="module")
def oidc_provider():
    """A local OpenID provider for a whole module."""
    from tests.support.oidc import LocalProvider

    provider = LocalProvider()
    yield provider
    provider.close()
