"""Every operation of the OpenAPI document is called about one team's belongings, by callers who must not reach them."""

import contextlib
import json
import re
import sqlite3
from pathlib import Path
from typing import NamedTuple

import pytest
from fastapi.routing import iter_route_contexts

from podium_api.app import create_app
from podium_api.auth import reach, rules
from podium_api.auth.rules import routes_in, shape_of
from podium_api.dependencies import AppContext
from podium_api.routes.runs.workers import THIN_ROUTES
from podium_api.settings import Settings
from tests.integration.access.belongings import MARKER, Belongings
from tests.integration.access.helpers import make_key, signed_in
from tests.support.embedded import Clock, Embedded
from tests.support.namespaces import InNamespace, create_namespace
from tests.support.processes import ROOT
from tests.support.waiting import eventually, size

FULL_SIZE = size(full=True, reduced=False)
ROLES = ["approver", "viewer", "worker", "deployer", "operator", "admin"]
# Background work writes these, whatever is called.
UNSTEADY_TABLES = {"audit_log", "backlog_samples", "run_tallies", "servers"}
# A caller may add rows of its own here: a bulk job that selects nothing, a place to upload to, a key or a poll.
OWN_TABLES = {"bulk_jobs", "files", "access_keys", "poll_data"}
# These need a broker or a failing peer, or concern the whole server, so their owner only has to be admitted.
NOT_SET_UP = re.compile(r"/queue/update/|/circuits/|/podium/namespaces")


class Documented(NamedTuple):
    callers: set
    is_audited: bool


def read_manual():
    text, callers = (ROOT / "docs/reference/access.md").read_text(), ["no token", *ROLES]
    assert f"| Routes | {' | '.join(callers)} | Audited |" in text
    groups = {}
    for name, row in re.findall(r"^\| \[(.+?)\]\(#.+?\) \|(.+)\|$", text, re.MULTILINE):
        *marks, audited = (cell.strip() == "yes" for cell in row.split("|"))
        groups[name] = Documented({caller for caller, mark in zip(callers, marks, strict=True) if mark}, audited)
    blocks = re.findall(r"^### (.+)\n\n```text\n([^`]+)```", text, re.MULTILINE)
    return {shape_of(route): groups[name] for name, block in blocks for route in routes_in(block)}


class Scene:
    """A server with the namespace `theirs`, which has the belongings, and the namespace `other`."""

    def __init__(self, folder):
        self._folder, self.clock = folder, Clock()
        settings = {"auth_enabled": True, "http_allow": ["127.0.0.1"]}
        self.server = Embedded(f"sqlite:///{folder}/podium.db", self.clock, {}, settings)
        self.admin = self.client("admin")

    def fill(self):
        paths = self.server.http.get(f"{self.server.url}/openapi.json").json()["paths"]
        self.operations = {(method.upper(), path): each for path in paths for method, each in paths[path].items()}
        create_namespace(self.admin, "other").close()
        self.owner = create_namespace(self.admin, "theirs")
        self.belongings = Belongings(self.owner, "victim", self.clock.now)
        self.calls = {route: self.belongings.call_for(*route, each) for route, each in self.operations.items()}
        eventually(lambda: self.owner.get(f"/podium/bulk-jobs/{self.belongings.bulk_job}")["counts"]["pending"] == 1)

    def client(self, role, **limits):
        return signed_in(self.server, make_key(self.server, role, **limits))

    def rows(self):
        """Return every row of the namespace `theirs`, and every key."""
        [theirs] = (each for each in Path(self._folder).rglob("*theirs*") if each.suffix == ".db")
        found = set()
        for path, wanted in ((theirs, "%"), (f"{self._folder}/podium.db", "access_keys")):
            with contextlib.closing(sqlite3.connect(path)) as database:
                names = database.execute(
                    "SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE ?", [wanted]
                )
                for table in {name for (name,) in names} - UNSTEADY_TABLES:
                    found |= {(table, row) for row in database.execute(f"SELECT * FROM {table}")}
        return found

    def call_all(self, client, prefix, *, hidden=(), skips=lambda route: False):
        """Return each route's status, having checked that nothing leaked or changed.

        A response may have `hidden` text only if the request had it too.
        """
        before, statuses, leaks = self.rows(), {}, {}
        for route, call in self.calls.items():
            if not skips(route):
                response = call.send(client, prefix)
                statuses[route], sent, got = (
                    response.status_code,
                    json.dumps(call),
                    f"{response.headers}{response.text}",
                )
                if shown := [each for each in (MARKER, *hidden) if each in got and each not in sent]:
                    leaks[route] = shown
        after = self.rows()
        assert leaks == {}
        assert before - after == set()
        assert {each for each in after - before if each[0] not in OWN_TABLES} == set()
        assert [route for route, status in statuses.items() if status == 405 or status >= 500] == []
        return statuses

    @property
    def names_and_ids(self):
        return ["victim", *self.belongings.ids]

    def needing_a_token(self, statuses):
        return {route: status for route, status in statuses.items() if "security" in self.operations[route]}


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    scene = Scene(tmp_path_factory.mktemp("every_route"))
    try:
        scene.fill()
        yield scene
    finally:
        scene.server.stop()


def test_the_rules_and_the_manual_list_exactly_the_routes_that_are_served(scene):
    app = create_app(AppContext(Settings(), scene.server.engine, scene.server.server.monitoring)).app
    served = {shape_of(f"{method} {each.path}") for each in iter_route_contexts(app.routes) for method in each.methods}
    served |= {f"{method} {path}{'{}' if path.endswith('/') else ''}" for method, path in THIN_ROUTES}
    assert sorted(shape_of(rule.route) for rule in rules.RULES) == sorted(served)
    assert {shape_of(" ".join(route)) for route in scene.operations} <= served
    assert {shape_of(route) for text in reach.ROUTES.values() for route in routes_in(text)} <= served
    manual = read_manual()
    assert manual.keys() == served
    assert {route for route, each in manual.items() if "no token" in each.callers} == {
        shape_of(rule.route) for rule in rules.RULES if not rule.roles
    }


def test_without_a_token_nothing_is_reached(scene):
    statuses = scene.call_all(scene.server, "/ns/theirs", hidden=scene.names_and_ids)
    assert set(scene.needing_a_token(statuses).values()) == {401}


@pytest.mark.parametrize("role", ROLES)
def test_a_role_is_admitted_and_audited_as_the_manual_says_and_reaches_no_other_namespace_by_id(scene, role):
    statuses, manual = scene.call_all(scene.client(role, name=f"every {role}"), "/ns/other"), read_manual()
    with InNamespace(scene.admin, "other") as admin:
        entries = admin.get("/podium/audit", actor=f"every {role}", size=1000)["results"]
    audited = {shape_of(each["action"]): each["status"] for each in entries}
    for route, status in scene.needing_a_token(statuses).items():
        documented = manual[shape := shape_of(" ".join(route))]
        assert (status != 403) == (role in documented.callers), route
        # Changes to namespaces are in the default namespace's log.
        is_audited_here = documented.is_audited and "/podium/namespaces" not in shape
        assert audited.get(shape) == (status if is_audited_here else None), route
        assert set(scene.operations[route]["x-roles"]) == documented.callers


def test_an_admin_of_another_namespace_is_refused(scene):
    # Not an admin of `other`, whose metrics have the same names once the calls above have used them there.
    statuses = scene.call_all(scene.client("admin", namespaces=["third*"]), "/ns/theirs", hidden=scene.names_and_ids)
    admitted = {path for (_, path), status in scene.needing_a_token(statuses).items() if status != 403}
    assert admitted == {"/metrics", "/actuator/prometheus"}


def test_an_admin_limited_to_other_workflows_and_task_types_reaches_nothing(scene):
    limited = scene.client(
        "admin", namespaces=["theirs"], workflows=["own*", "VICTIM*"], task_types=["own*", "vic_im*"]
    )
    scene.call_all(limited, "/ns/theirs", hidden=scene.names_and_ids)


@pytest.mark.scaled
def test_an_admin_limited_to_other_workflows_reaches_only_task_definitions_and_the_sizes_of_queues(scene):
    hidden = ["victim_flow", "victim_hourly", "victim-order", *scene.belongings.ids]
    limited = scene.client("admin", workflows=["own*"])
    is_of_task_types = re.compile("/metadata/task").search
    scene.call_all(
        limited,
        "/ns/theirs",
        hidden=hidden,
        skips=lambda route: is_of_task_types(route[1]) or not (FULL_SIZE or "/tasks" in route[1]),
    )


def test_an_approver_reaches_nothing_that_is_not_assigned_to_it(scene):
    scene.call_all(scene.client("approver"), "/ns/theirs", hidden=scene.names_and_ids)


@pytest.mark.scaled
def test_the_same_calls_succeed_for_a_key_whose_limits_cover_them(scene):
    """Otherwise a wrong id or body would pass for a refusal. What no limited key may call, an admin calls."""
    with create_namespace(scene.admin, "own") as owner:
        limited = scene.client(
            "admin", namespaces=["own"], workflows=["t*"], task_types=["t*", "WAIT", "HUMAN", "FOR_EACH"]
        )
        by_workflow = scene.client("admin", namespaces=["own"], workflows=["t*"])
        by_type = scene.client("admin", namespaces=["own"], task_types=["t*"])
        shared, failures, showing = Belongings(owner, "t", scene.clock.now), [], 0
        reads = [route for route in scene.operations if rules.rule_for(*route).audit is rules.Audit.NEVER]
        for index, route in enumerate(sorted(scene.operations, key=lambda route: route not in reads)):
            if "security" not in (operation := scene.operations[route]):
                continue
            is_read = route in reads and (route[0] == "GET" or "/tasks" not in route[1])
            # Each call that changes something needs new belongings, which take most of this test's time.
            if not (is_read or FULL_SIZE or index % 6 == 0):
                continue
            call = (shared if is_read else Belongings(owner, f"t{index}", scene.clock.now)).call_for(*route, operation)
            touched = rules.rule_for(*route).reach.name
            if touched in ("NAMESPACE", "SERVER", "RUN_IN_QUERY") or re.search(r"/keys|{job_id}", route[1]):
                client = scene.admin
            else:
                client = by_workflow if touched.startswith("ANY_TASK") else by_type if touched == "QUEUE" else limited
            response = call.send(client, "/ns/own")
            showing += MARKER in response.text
            is_admitted = response.status_code not in (401, 403) and NOT_SET_UP.search(route[1])
            if not (response.is_success or is_admitted) or re.search(r'"bulkErrorResults":\{"', response.text):
                failures.append(f"{route}: {response.text[:300]}")
    assert not failures, "\n".join(failures)
    assert showing > 40
