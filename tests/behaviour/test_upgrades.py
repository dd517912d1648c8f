import pytest

from tests.support.definitions import fan_out, fork, loop, simple, switch, task, wait, workflow


@pytest.fixture
def flow(shared_podium, request):
    class Flow:
        name = request.node.name

        def start(self, *tasks):
            shared_podium.register(workflow(*tasks, name=self.name))
            self.id = shared_podium.start(self.name)

        def answer(self, *refs):
            for ref in refs:
                assert shared_podium.call("POST", f"/tasks/{self.id}/{ref}/COMPLETED").text, ref

        def upgrade(self, *tasks, definition=None, **body):
            shared_podium.register(workflow(*tasks, name=self.name, version=2, **(definition or {})))
            return shared_podium.http.post(f"/workflow/{self.id}/upgrade", json={"name": self.name, **body})

    return Flow()


def test_a_run_carries_on_in_the_new_definition_and_skips_what_lies_behind_it(shared_podium, flow):
    flow.start(wait("a"), wait("b"), wait("wrong"))
    flow.answer("a")
    right = wait("right", score="${check.output.score}", n="${workflow.input.n}", zone="${workflow.variables.zone}")
    given = {"taskOutput": {"check": {"score": 7}}, "workflowInput": {"n": 1}}
    new = (wait("a"), wait("check"), wait("b"), right)
    flow.upgrade(*new, definition={"variables": {"zone": "eu"}}, **given).raise_for_status()
    flow.answer("b", "right")

    run = shared_podium.run(flow.id)
    assert (run["status"], run["workflowVersion"]) == ("COMPLETED", 2)
    assert sorted(shared_podium.records(flow.id)) == ["a COMPLETED", "b COMPLETED", "check SKIPPED", "right COMPLETED"]
    assert shared_podium.task(flow.id, "right")["inputData"] == {"score": 7, "n": 1, "zone": "eu"}


def test_an_open_join_waits_for_the_new_ends_of_the_branches(shared_podium, flow):
    flow.start(fork([wait("a")], [wait("b"), wait("gone")]))
    flow.answer("a")
    flow.upgrade(fork([wait("a"), wait("late")], [wait("b"), wait("new")])).raise_for_status()
    flow.answer("b")
    assert shared_podium.task(flow.id, "join")["status"] == "IN_PROGRESS"
    flow.answer("new")
    assert (shared_podium.status(flow.id), shared_podium.task(flow.id, "late")["status"]) == ("COMPLETED", "SKIPPED")


def test_the_next_pass_of_a_loop_takes_the_whole_new_body(shared_podium, flow):
    flow.start(loop(9, wait("b")))
    flow.upgrade(loop(2, wait("a"), wait("b"))).raise_for_status()
    flow.answer("b__1", "a__2", "b__2")
    assert shared_podium.status(flow.id) == "COMPLETED"


def test_an_open_join_in_a_loop_does_not_wait_for_a_task_that_this_pass_has_gone_by(shared_podium, flow):
    flow.start(loop(2, fork([wait("a")], [wait("b")])))
    flow.answer("a__1")
    flow.upgrade(loop(2, fork([wait("a"), wait("late")], [wait("b"), wait("gone")]))).raise_for_status()
    flow.upgrade(loop(2, fork([wait("a"), wait("late")], [wait("b"), wait("new")]))).raise_for_status()
    flow.answer("b__1")
    assert shared_podium.task(flow.id, "join__1")["status"] == "IN_PROGRESS"
    flow.answer("new__1", "a__2", "late__2", "b__2", "new__2")
    assert shared_podium.status(flow.id) == "COMPLETED"


def test_what_is_put_in_or_after_a_switch_that_chose_nothing_does_not_hold_up_a_join(shared_podium, flow):
    flow.start(fork([switch("x", {"x": []})], [wait("b")]))
    branch = [switch("x", {"x": [wait("inner")]}), wait("late")]
    flow.upgrade(fork(branch, [wait("b")], join_on=["inner", "late", "b"])).raise_for_status()
    flow.answer("b")
    assert (shared_podium.status(flow.id), shared_podium.task(flow.id, "late")["status"]) == ("COMPLETED", "SKIPPED")


def test_an_upgrade_cannot_make_a_run_forget_a_permissive_failure(shared_podium, flow):
    flow.start(wait("pay") | {"permissive": True}, wait("b"))
    shared_podium.call("POST", f"/tasks/{flow.id}/pay/FAILED_WITH_TERMINAL_ERROR")
    assert "'pay' has failed" in flow.upgrade(wait("pay"), wait("b")).text
    flow.answer("b")
    assert shared_podium.status(flow.id) == "FAILED"


def test_a_dynamic_fork_keeps_its_children_and_a_paused_run_stays_paused(shared_podium, flow):
    fan = fan_out([{}, {}], forkTaskType="WAIT")
    flow.start(fan)
    shared_podium.call("PUT", f"/workflow/{flow.id}/pause")
    flow.answer("_WAIT_0")
    flow.upgrade(fan, wait("z")).raise_for_status()
    shared_podium.call("PUT", f"/workflow/{flow.id}/resume")
    assert shared_podium.task(flow.id, "join")["status"] == "IN_PROGRESS"
    flow.answer("_WAIT_1", "z")
    assert shared_podium.status(flow.id) == "COMPLETED"


def test_an_open_task_gets_the_new_timeouts(podium, clock):
    podium.register(workflow(simple("slow")))
    run_id = podium.start("flow")
    podium.register(workflow(simple("slow", pollTimeoutSeconds=5)))
    podium.call("POST", f"/workflow/{run_id}/upgrade")
    clock.advance(5)
    assert podium.status(run_id) == "TIMED_OUT"


A, B = wait("a"), simple("b")


@pytest.mark.parametrize(
    ("tasks", "why"),
    [
        ([fork([B])], "has reached 'a', which the new definition lacks"),
        ([task("HUMAN", "a"), fork([B])], "'a' as a WAIT, and the new definition has a HUMAN"),
        ([fork([B]), A], "'a', which the new definition has in another place"),
        ([switch("x", {"x": [A]}), fork([B])], "'a', which the new definition has in another place"),
        ([A, fork([B], [wait("c")])], "the fork 'fork' has already opened with 1 branches"),
        ([A, fork([simple("b", name="other")])], "'b' is open as a task named 'b'"),
    ],
    ids=["removed", "retyped", "reordered", "nested", "branch", "renamed"],
)
def test_a_run_that_cannot_move_is_told_why_and_left_alone(shared_podium, flow, tasks, why):
    flow.start(A, fork([B]))
    flow.answer("a")
    before = shared_podium.run(flow.id)
    response = flow.upgrade(*tasks)
    assert (response.status_code, shared_podium.run(flow.id)) == (409, before)
    assert why in response.json()["message"]


def test_other_requests_that_make_no_sense_are_refused(shared_podium, flow):
    flow.start(A)
    assert flow.upgrade(A, name="another").status_code == 400
    assert flow.upgrade(A, version=3).status_code == 404
    assert "skips only these tasks: none" in flow.upgrade(A, B, taskOutput={"b": {}}).json()["message"]
    flow.answer("a")
    assert flow.upgrade(A).status_code == 409
