"""The metrics and the log lines of namespaces."""

import json
import logging
import shutil

import pytest

from podium_api.telemetry import gauges
from podium_api.telemetry.logs import JsonLines
from tests.integration.access.helpers import make_key, token_for
from tests.integration.telemetry.scraping import Scrape, at_root
from tests.support.definitions import simple, wait, workflow
from tests.support.namespaces import InNamespace, create_namespace
from tests.support.waiting import eventually


@pytest.fixture
def server(embed, sqlite_template, tmp_path):
    return embed(f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}")


def namespaces_in(scrape):
    return {sample.labels.get("namespace") for family in scrape.families for sample in family.samples}


def test_each_namespace_has_its_own_series_until_it_is_removed(podium):
    podium.start(workflow(simple("a")))
    with create_namespace(podium, "shop") as shop:
        for _ in range(2):
            shop.start(workflow(simple("a")))
        at_root(podium, "/ns/invented/api/metadata/workflow")

        whole, own = Scrape(podium), Scrape(shop)
        for name in ("runs_started_total", "queue_ready_tasks"):
            assert (whole(name, namespace="default"), whole(name, namespace="shop"), own(name)) == (1, 2, 2)
        assert Scrape(shop)("http_responses_total") == 2
        assert (namespaces_in(whole), whole("http_responses_total", status="404")) == ({None, "default", "shop"}, 1)
        assert namespaces_in(own) == {"shop"}
    with InNamespace(podium, "default") as default:
        assert namespaces_in(Scrape(default)) == {"default"}

    podium.call("DELETE", "/podium/namespaces/shop", force=True)
    assert namespaces_in(Scrape(podium)) == {None, "default"}
    with create_namespace(podium, "shop") as shop:
        assert Scrape(shop)("runs_started_total") is None


def test_a_key_that_is_limited_to_namespaces_sees_only_those(embed, sqlite_template, tmp_path):
    server = embed(f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}", auth_enabled=True)
    key = tuple(make_key(server, "viewer", namespaces=["sh*"]).values())
    server.http.headers["X-Authorization"] = token_for(server, make_key(server, "admin"))
    for name in ("shop", "bank"):
        create_namespace(server, name).close()
    del server.http.headers["X-Authorization"]

    assert namespaces_in(Scrape(server, auth=key)) == {"shop"}
    assert [at_root(server, f"/ns/{name}/metrics", auth=key).status_code for name in ("shop", "bank")] == [200, 403]


def test_an_unused_namespace_is_not_read_again_and_its_ages_grow(server, clock, monkeypatch):
    readings, read = [], gauges.backlog_queries.read
    monkeypatch.setattr(gauges.backlog_queries, "read", lambda *arguments: readings.append(1) or read(*arguments))

    def reads_nothing():
        before = len(readings)
        return Scrape(shop) and len(readings) == before

    with create_namespace(server, "shop") as shop:
        shop.start(workflow(simple("a")))
        shop.start(workflow(wait("w", duration="100s"), simple("b")))
        eventually(reads_nothing)
        clock.now += 60_000
        assert Scrape(shop)("queue_oldest_age_seconds", task_type="a") == 60
        clock.now += 60_000
        eventually(lambda: Scrape(shop)("queue_ready_tasks", task_type="b") == 1)
        eventually(reads_nothing)
        shop.take("a")
        eventually(lambda: Scrape(shop)("queue_running_tasks", task_type="a") == 1)


def test_a_namespace_that_cannot_be_read_leaves_out_only_its_own_gauges(server, monkeypatch):
    with create_namespace(server, "shop") as shop:
        shop.start(workflow(simple("a")))
    monkeypatch.setattr(server.server.namespaces.serving["shop"].database, "searching", lambda: 1 / 0)

    scrape = Scrape(server)

    assert (scrape("namespace_up", namespace="shop"), scrape("dead_letters", namespace="shop")) == (0, None)
    assert (scrape("namespace_up", namespace="default"), scrape("dead_letters", namespace="default")) == (1, 0)
    assert scrape("runs_started_total", namespace="shop") == 1


def test_a_log_line_names_its_namespace(server, caplog):
    caplog.handler.setFormatter(JsonLines())
    caplog.set_level(logging.INFO, "podium_api")
    with create_namespace(server, "shop") as shop:
        for each in (shop, server):
            each.call("DELETE", f"/workflow/{each.start(workflow(simple('a')))}")

    def named():
        return [line["namespace"] for line in map(json.loads, caplog.text.splitlines()) if "workflow_id" in line]

    eventually(lambda: named() == ["shop", "default"], what=named)
