"""Data that the released version wrote opens whole, and its runs finish.

The released server takes every case up to its `yield`, and is killed. This version then opens the database, and each
test takes one case to its end. The cases share the database, so each has task types and names of its own.
"""

import contextlib
import inspect
from dataclasses import dataclass
from unittest.mock import AsyncMock

import pytest
from typer.testing import CliRunner

from podium_cli.main import app
from tests.integration.store.databases import podium_db
from tests.support.embedded import Clock, Embedded
from tests.support.postgres import query
from tests.support.sqs import Aws
from tests.support.waiting import size
from tests.support.web_stub import WebStub
from tests.upgrade import administration, history, interrupted, messages, operators, runs
from tests.upgrade.released import Released
from tests.upgrade.site import DOWNTIME_SECONDS, Site

CASES = {
    name: case
    for module in (operators, runs, messages, administration, history, interrupted)
    for name, case in vars(module).items()
    if inspect.isgeneratorfunction(case)
}
COPIED = "copied_from_sqlite_to_postgres"
WITHOUT_A_KEY = ("webhooks_that_were_stored_with_no_key",)
KEY = "a2V5IG9mIHRoZSB1cGdyYWRlIHRlc3QsIDMyIGJ5dGU="
LISTS = (
    "/metadata/workflow",
    "/metadata/taskdefs",
    "/metadata/tags",
    "/schema",
    "/secrets",
    "/secrets/bank_token/exists",
    "/environment",
    "/event",
    "/scheduler/schedules",
    "/podium/webhooks",
    "/podium/keys",
    "/podium/audit?size=1000",
    "/podium/messages?size=1000",
    "/podium/dead-letters?size=1000",
)


@dataclass
class Upgrade:
    url: str
    cases: dict
    # What the API showed, by path.
    before: dict
    after: dict


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return Released(tmp_path_factory.mktemp("released"), Clock().now)


@pytest.fixture(scope="module", params=["sqlite", "postgres", *size([COPIED], [])])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def url(request, kind, tmp_path_factory):
    if kind != "postgres":
        yield f"sqlite:///{tmp_path_factory.mktemp('upgraded')}/podium.db"
        return
    with request.getfixturevalue("cluster").database() as url:
        # A role called podium would find the tables in the schema of that name, even with the released version.
        query(url, "CREATE ROLE upgrading LOGIN SUPERUSER")
        yield url.replace("podium@", "upgrading@")


@pytest.fixture(scope="module")
def site(url, sqs_endpoint, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, WebStub(status=503) as failing, WebStub(held=True) as silent:
        patch.setenv("AWS_ENDPOINT_URL", sqs_endpoint)
        aws = Aws()
        for name in ("COMPLETED", "FAILED"):
            aws.url(name)
        yield Site(url, Clock(), aws, tmp_path_factory.mktemp("site"), failing, silent)


@contextlib.contextmanager
def serving(site, released, key, settings):
    site.podium = server = released.server(site.folder / "released.log", settings)
    try:
        token = server.boot().call("POST", "/token", key).json()["token"]
        server.http.headers["X-Authorization"] = token
        yield token
    finally:
        server.kill()
        server.close()


def shown(podium):
    found = podium.get("/workflow/search", size=500)["results"]
    still = {each["workflowId"]: each for each in found if not each["workflowType"].startswith(interrupted.PREFIX)}
    queues = {name: n for name, n in podium.get("/tasks/queue/all").items() if not name.startswith(interrupted.PREFIX)}
    paths = [*LISTS, *(f"/workflow/{run_id}" for run_id in still)]
    return {"search": still, "queues": queues} | {path: podium.get(path) for path in paths}


@pytest.fixture(scope="module")
def move(request, kind, url):
    """A function that returns the URL of the database that this version is to serve."""
    if kind != COPIED:
        yield lambda: url
        return

    def copy():
        with pytest.MonkeyPatch.context() as patch:
            # The killed server's leases are on the test's clock, on which they do not expire.
            patch.setattr("podium_engine.store.copying.freezing.calls_in_flight", AsyncMock(return_value=0))
            done = CliRunner().invoke(app, ["namespaces", "copy", "default", "--db", url, "--to", target])
        assert done.exit_code == 0, done.output
        return target

    with request.getfixturevalue("cluster").database() as target:
        yield copy


@pytest.fixture(scope="module")
def upgrade(url, move, site, released):
    settings = {
        "auth_enabled": True,
        "archive_url": str(site.archive),
        "sqs_enabled": True,
        "sqs_queue_prefix": site.aws.prefix,
        "sqs_create_queues": False,
    }
    made = released.run("keys", "create", "ada", "--role", "admin", "--db", url)
    assert made.returncode == 0, made.stderr
    key = dict(zip(("keyId", "keySecret"), (line.partition("=")[2] for line in made.stdout.split()), strict=True))
    cases = {name: case(site) for name, case in CASES.items()}

    # The long polls of a killed server stay open at SQS, and what they receive is hidden for this long.
    earlier = settings | {"db": url, "sqs_visibility_seconds": 2}

    with serving(site, released, key, earlier):
        for name in WITHOUT_A_KEY:
            next(cases[name])
    with serving(site, released, key, earlier | {"secret_keys": KEY}) as token:
        for name in CASES:
            if name not in WITHOUT_A_KEY:
                next(cases[name])
        site.aws.wait_until_empty()
        site.aws.wait_until_empty("incoming")
        before = shown(site.podium)
    assert "has schema revision 0008," in podium_db(url, "status").output

    site.url = url = move()
    site.podium = Embedded(url, site.clock, {}, settings | {"secret_keys": [KEY]})
    try:
        site.podium.http.headers["X-Authorization"] = token
        site.clock.advance(0)
        after = shown(site.podium)
        site.failing.status = 200
        site.silent.may_answer.set()
        site.clock.advance(DOWNTIME_SECONDS)
        yield Upgrade(url, cases, before, after)
    finally:
        site.podium.stop()


def losses(before, after, place):
    """Where `after` lacks or has changed something. An object may have gained members."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key, value in before.items():
            yield from losses(value, after.get(key, "(absent)"), f"{place}.{key}")
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from losses(*pair, f"{place}[{index}]")
    elif before != after:
        yield f"{place}: {before!r} became {after!r}"


def test_the_api_shows_all_that_it_showed(upgrade):
    assert len(upgrade.before) > len(CASES) and all(upgrade.before.values())
    assert list(losses(upgrade.before, upgrade.after, "")) == []


@pytest.mark.parametrize("name", CASES)
def test_what_the_released_version_began_is_finished(upgrade, name):
    assert list(upgrade.cases[name]) == []


def test_the_released_version_refuses_the_upgraded_database(upgrade, released):
    done = released.run("db", "upgrade", "--db", upgrade.url)
    assert done.returncode == 1 and "which is newer" in done.stderr
