"""The mocks that a test has not used yet."""

from collections import deque

from podium_engine.model.records import Task
from podium_engine.model.simulations import TaskMock, WorkflowTestRequest


class Mocks:
    """A key with a loop's suffix serves that pass alone. A bare reference serves every pass that has no such key."""

    def __init__(self, request: WorkflowTestRequest) -> None:
        self._lists = {ref: deque(mocks) for ref, mocks in request.task_ref_to_mock_output.items()}
        self._children = {ref: Mocks(child) for ref, child in request.sub_workflow_test_request.items()}

    def take(self, task: Task) -> TaskMock | None:
        waiting = self._lists.get(task.name, self._lists.get(task.ref))
        return waiting.popleft() if waiting else None

    def has(self, task: Task) -> bool:
        return bool(self._lists.get(task.name, self._lists.get(task.ref)))

    def under(self, task: Task) -> "Mocks":
        """Those of a SUB_WORKFLOW's child. The child of a retry carries on where the last one stopped."""
        return self._children.get(task.name) or self._children.get(task.ref) or Mocks(WorkflowTestRequest())
