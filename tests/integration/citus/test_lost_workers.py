"""A worker node that cannot be reached delays its own namespaces, and no other."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.citus import nodes_of
from tests.support.definitions import simple, wait, workflow
from tests.support.namespaces import InNamespace
from tests.support.tcp_proxy import TcpProxy
from tests.support.waiting import eventually

ONE_STEP = workflow(simple("a"))


@pytest.fixture
def links(citus):
    """By its address, a proxy for each worker. The coordinator knows the workers by these addresses."""
    with contextlib.ExitStack() as stack:
        proxies = [stack.enter_context(TcpProxy(f"//{worker}")) for worker in citus.workers]
        yield {proxy.url.removeprefix("http://"): proxy for proxy in proxies}


@pytest.fixture
def citus_url(citus, links, clock):
    with citus.plain_database() as url:
        citus.add_extension(url, links)
        yield url
        for server in list(clock.servers):
            server.stop()


def try_to_start(api):
    return api.http.post("/workflow", json={"workflowDef": ONE_STEP}).status_code


def run_one(api):
    run_id = api.start(ONE_STEP)
    api.complete("a")
    assert api.status(run_id) == "COMPLETED"


@pytest.mark.parametrize("fault", ["cut", "holding"])
def test_namespaces_on_other_nodes_keep_going(citus_url, links, embed, create, clock, fault):
    podium = embed(citus_url)
    lost, well = (create(podium, name, node) for name, node in zip(("lost", "well"), links, strict=True))
    waiting_id = lost.start(workflow(wait("pause", duration="1s"), simple("b")))

    with getattr(next(iter(links.values())), fault)(), ThreadPoolExecutor(30) as threads:
        clock.now += 2000
        reads = [threads.submit(lost.http.get, f"/workflow/{waiting_id}") for _ in range(20)]
        starts = [threads.submit(try_to_start, lost) for _ in range(10)]
        while not all(each.done() for each in reads + starts):
            run_one(well)
            run_one(podium)
        assert {each.result().status_code for each in reads} | {each.result() for each in starts} == {503}

        second = embed(citus_url)
        with InNamespace(second, "well") as well_on_second:
            run_one(well_on_second)
        for server in (podium, second):
            for path in ("/health", "/health/ready", "/metrics"):
                assert server.http.get(server.url + path).status_code == 200
            assert nodes_of(server).keys() == {"default", "lost", "well"}

    with InNamespace(second, "lost") as lost_on_second:
        eventually(lambda: lost_on_second.http.get(f"/workflow/{waiting_id}").is_success)
        lost_on_second.complete("b")
        assert lost_on_second.records(waiting_id) == ["pause COMPLETED", "b COMPLETED"]
