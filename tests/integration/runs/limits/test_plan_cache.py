"""Plans in use stay compiled, and a large definition is compiled while other runs go on."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from podium_engine.definitions.steps import Plan
from podium_engine.runtime import plans
from podium_engine.runtime.threads import in_thread
from tests.support.definitions import simple, workflow
from tests.support.waiting import eventually


def chain(prefix, count):
    return workflow(*(simple(f"{prefix}{n}") for n in range(count)))


def misses(podium):
    return podium.engine.plans.misses


def test_a_plan_larger_than_the_cache_and_a_small_one_both_stay(embed, database_url):
    podium = embed(database_url, plan_cache_mib=1)
    run_ids = [podium.start(chain("large", 900)), podium.start(chain("small", 1))]
    for run_id in run_ids * 5:
        podium.call("GET", f"/workflow/{run_id}")
    assert misses(podium) == 2
    assert (
        f'podium_plan_cache_misses_total{{namespace="default"}} {misses(podium)}.0'
        in podium.http.get(podium.http.base_url.copy_with(path="/metrics")).text
    )


def test_most_plans_stay_when_slightly_more_are_used_in_rotation_than_fit(embed, tmp_path, monkeypatch):
    monkeypatch.setattr(plans, "random", random.Random(1))
    monkeypatch.setattr(plans, "_IN_USE_SECONDS", 3600)
    podium = embed(f"sqlite:///{tmp_path}/podium.db", plan_cache_mib=1)
    run_ids = [podium.start(chain(f"f{n}_", 40)) for n in range(20)]
    for run_id in run_ids * 6:
        podium.call("GET", f"/workflow/{run_id}")
    assert 20 < misses(podium) < 70
    assert podium.engine.plans.bytes <= 2**20


@pytest.mark.parametrize("step", ["start", "result"])
def test_other_runs_go_on_while_a_large_plan_waits_to_be_compiled(podium, monkeypatch, step):
    compiled_in, compile_plan, may_compile = [], Plan.__init__, threading.Event()

    def noting_thread(plan, snapshot, **options):
        if len(snapshot.definition.tasks) > 1:
            compiled_in.append(threading.current_thread().name)
        compile_plan(plan, snapshot, **options)

    async def occupy_thread():
        in_thread(may_compile.wait)

    if step == "start":
        podium.register(chain("large", 400))
    else:
        run_id = podium.start(chain("large", 400))
    monkeypatch.setattr(Plan, "__init__", noting_thread)
    monkeypatch.setattr("podium_engine.runtime.commit.deciding._MAX_DEFERRALS_FOR_PLAN", 10**6)
    monkeypatch.setattr("podium_engine.runtime.commit.loop._MAX_TIMES_DEFERRED", 10**6)
    podium.on_loop(occupy_thread())
    with ThreadPoolExecutor() as pool:
        try:
            if step == "start":
                large = pool.submit(podium.start, "flow")
            else:
                large = pool.submit(podium.call, "POST", f"/tasks/{run_id}/large0/COMPLETED", {})
            eventually(lambda: not podium.engine.commit_loop.is_idle)
            for _ in range(4):
                small = podium.start(workflow(simple("small")))
                podium.complete("small")
                assert podium.status(small) == "COMPLETED"
            assert not large.done()
        finally:
            may_compile.set()
        large.result()
    podium.complete("large0" if step == "start" else "large1")
    assert compiled_in == ["computing_0"]
