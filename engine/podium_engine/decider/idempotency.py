"""Idempotency keys. A key belongs to a workflow's name, and is known for as long as a run that used it is stored."""

from podium_engine.decider.run import Run
from podium_engine.model.errors import Conflict
from podium_engine.model.needs import KEY_IS_HELD, Contended, Need
from podium_engine.model.records import Execution, KeyedRun
from podium_engine.model.requests import StartWorkflowRequest


class AlreadyStarted(Exception):
    """Not an error: the answer to the start is this earlier run."""

    def __init__(self, execution_id: str) -> None:
        self.execution_id = execution_id


class KeyInUse(Conflict):
    def __init__(self, message: str, execution_id: str) -> None:
        super().__init__(message)
        self.execution_id = execution_id


def use_key(run: Run, new: Execution, request: StartWorkflowRequest) -> None:
    """Let `new` be started, or raise what its request's strategy makes of an earlier run with the same key."""
    if (key := new.idempotency_key) is None:
        return
    facts = run.fact(Need("keyed_run", (new.name, key)))
    unsaved = [*([run.execution] if run.loaded.is_new else []), *run.changes.executions]
    earlier = [fact for fact in facts if fact != KEY_IS_HELD] + [
        KeyedRun(each.id, each.is_open)
        for each in unsaved
        if each is not new and (each.name, each.idempotency_key) == (new.name, key)
    ]
    strategy = request.idempotency_strategy or "FAIL"
    if blocking := [each for each in earlier if each.is_open or strategy != "FAIL_ON_RUNNING"]:
        found = max(blocking, key=lambda each: each.is_open)
        if strategy == "RETURN_EXISTING":
            raise AlreadyStarted(found.id)
        state = "is still open" if found.is_open else "has ended"
        raise KeyInUse(
            f"Workflow {found.id} has used the idempotency key {key!r} of {new.name}, and {state}.", found.id
        )
    if KEY_IS_HELD in facts:
        raise Contended(f"Another start is using the idempotency key {key!r}.")


def use_key_again(run: Run) -> None:
    """Let an ended run reopen. With FAIL_ON_RUNNING, a later run may have taken its key."""
    use_key(run, run.execution, StartWorkflowRequest(idempotency_strategy="FAIL_ON_RUNNING"))
