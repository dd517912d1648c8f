"""Clients that keep starting and working runs through a fault, and remember what they were told."""

import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.api import result
from tests.support.definitions import simple, wait, workflow
from tests.support.waiting import eventually


def is_refusal(response):
    """Any answer but a success must be a retryable 503."""
    assert response.is_success or (response.status_code, response.json()["retryable"]) == (503, True), response.text
    return not response.is_success


class Traffic:
    def __init__(self, api, starts_per_second=20, input=None):
        self._api = api
        self._pause = 1 / starts_per_second
        self._input = input
        self._stop_starting, self._stop_working = threading.Event(), threading.Event()
        self._threads = ThreadPoolExecutor(3)
        self.started, self.reported, self.refusals = [], [], []

    def __enter__(self):
        # A task whose claim was committed but not delivered comes back when its response timeout is up.
        self._api.register(workflow(*(simple(name, responseTimeoutSeconds=2, retryCount=50) for name in "ab")))
        self._clients = [self._threads.submit(self._start), *(self._threads.submit(self._work, name) for name in "ab")]
        return self

    def __exit__(self, *_):
        self._stop_starting.set()
        self._stop_working.set()
        self._threads.shutdown()
        for client in self._clients:
            client.result()

    def ask(self, method, path, **options):
        """Give the response, or None if it was a refusal."""
        if is_refusal(response := self._api.http.request(method, path, **options)):
            self.refusals.append(response.json()["message"])
            return None
        return response

    def wait_until_working(self, seconds=10):
        """Starts, long polls and timers all work."""
        timer = {"workflowDef": workflow(wait("nap", duration="1s"), name="timer")}
        run_id, reported = None, len(self.reported)

        def works():
            nonlocal run_id
            run_id = run_id or getattr(self.ask("POST", "/workflow", json=timer), "text", None)
            status = run_id and self.ask("GET", f"/workflow/{run_id}/status")
            return status and status.json()["status"] == "COMPLETED" and len(self.reported) > reported + 2

        eventually(works, seconds, lambda: self.refusals[-3:])

    def check_that_nothing_acknowledged_was_lost(self):
        self._stop_starting.set()
        self._clients[0].result()
        for run_id in self.started:
            tasks = self._api.wait_for(run_id)["tasks"]
            assert [task["taskType"] for task in tasks if task["status"] == "COMPLETED"] == ["a", "b"]
        for task_id in list(self.reported):
            # A result is ignored, yet acknowledged, only if its attempt had timed out meanwhile.
            task = self._api.get(f"/tasks/{task_id}")
            assert task["status"] == "TIMED_OUT" or task["outputData"] == {"by": task_id}

    def _start(self):
        while not self._stop_starting.wait(self._pause):
            if response := self.ask("POST", "/workflow", json={"name": "flow", "input": self._input}):
                self.started.append(response.text)

    def _work(self, name):
        while not self._stop_working.is_set():
            if not (polled := self.ask("GET", f"/tasks/poll/batch/{name}?count=5&timeout=500")):
                self._stop_working.wait(0.05)
            for task in polled.json() if polled else ():
                while not self.ask("POST", "/tasks", json=result(task, output={"by": task["taskId"]})):
                    if self._stop_working.wait(0.05):
                        return
                self.reported.append(task["taskId"])
