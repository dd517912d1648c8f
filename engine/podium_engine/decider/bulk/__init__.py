"""The checks and receipts of a command that a bulk job sends.

A job reads a run, and then sends a command without holding the run's lock. So the command says what the job saw, and is
refused if that no longer holds. Its receipts commit with its effect, so a job that stopped before it stored the result
can tell afterwards that it has acted.
"""

from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from podium_engine.decider.state import RunState
from podium_engine.model.commands import BulkCommand, Recover, Terminate
from podium_engine.model.errors import Busy, Conflict, Unavailable
from podium_engine.model.needs import ANCESTORS
from podium_engine.model.records import Receipt, receipt_key
from podium_engine.model.recovery import Retry

C = TypeVar("C", bound=BulkCommand)


class RunChanged(Conflict):
    """The run is not as the job saw it, or the job has already acted on it."""


class BeingTerminated(Conflict):
    """The run has been terminated, and only runs its finally lists. A second termination would cut them short."""


def bulk_key(job_id: str, run_id: str) -> str:
    """The key of the receipt for a run that a job has changed. Its answer is the run whose turn it was."""
    return receipt_key("bulk", job_id, run_id)


def changed_by(command: BulkCommand, run_id: str) -> list[str]:
    """Return the runs that get a receipt: the one whose turn it is, and the ended ancestors that its retry reopens."""
    if isinstance(command, Recover) and isinstance(command.operation, Retry):
        return [planned.run_id for planned in command.path if planned.ended_as]
    return [run_id]


def once_per_job(handler: Callable[[RunState, C], None]) -> Callable[[RunState, C], None]:
    def handle(run: RunState, command: C) -> None:
        if not (turn := command.turn):
            return handler(run, command)
        if run.now >= turn.expires_at:
            raise Unavailable("The server's lease on the bulk job has expired, so the job may have been cancelled.")
        keys = [bulk_key(turn.job_id, run_id) for run_id in changed_by(command, turn.run_id)]
        # A recovery may be sent to an ancestor, and its own plan says what it expects.
        is_as_seen = isinstance(command, Recover) or run.execution.status == turn.status
        if not is_as_seen or any(map(run.has_receipt, keys)):
            raise RunChanged(f"Workflow {run.execution.id} has changed meanwhile.")
        if isinstance(command, Terminate):
            _require_no_termination(run)
        handler(run, replace(command, turn=None))
        run.changes.receipts += (Receipt(key, run.execution.id, run.now, answer=turn.run_id) for key in keys)
        return None

    return handle


def _require_no_termination(run: RunState) -> None:
    execution, ending = run.execution, run.progress.ending
    if ending and ending.status == "TERMINATED":
        raise BeingTerminated(f"Workflow {execution.id} is being terminated, and is running its finally lists.")
    # The termination of an ancestor is on its way down. Overtaking it would start this run's failure workflow too.
    if execution.is_open and execution.parent_id and any(each.has_pending_cancellation for each in run.fact(ANCESTORS)):
        raise Busy(f"An ancestor of workflow {execution.id} is being cancelled.")
