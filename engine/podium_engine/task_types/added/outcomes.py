"""Turning what an added type's function returns or raises into its job's result."""

import json
import logging
import math
import traceback

import msgspec

from podium_engine.model.commands import JobDone
from podium_engine.model.errors import Shortage
from podium_engine.model.http.retry_after import seconds_asked
from podium_engine.model.jobs import JOB_LEASE_MS, Postponement
from podium_engine.model.payload import JsonObject, decode, encode
from podium_engine.model.records import Job
from podium_engine.net.address_guard import AddressRefused
from podium_engine.net.shortages import shortage_behind
from podium_engine.runtime.circuits.outcomes import PeerCall, PeerFailure
from podium_engine.task_types.added.errors import TaskFailed, TryLater
from podium_engine.task_types.added.redaction import ResultRedactor

_MAX_REASON_LENGTH = 4000
_MAX_WAIT_SECONDS = 365 * 24 * 3600

_log = logging.getLogger(__name__)


def unwrapped(error: BaseException) -> BaseException:
    """A library that uses task groups wraps whatever is raised inside them."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def failure(job: Job, error: BaseException, redactor: ResultRedactor) -> JobDone:
    """Return the result that an exception stands for, or raise it if it is this server's shortage."""
    assert job.task_id
    error = unwrapped(error)
    if isinstance(error, Shortage | MemoryError):
        raise error
    if shortage := shortage_behind(error):
        raise Shortage(shortage)
    reason = redactor.message(str(error))[:_MAX_REASON_LENGTH]
    if isinstance(error, TryLater):
        return JobDone(job.task_id, job.id, postponement=_postponement(error, reason))
    if isinstance(error, TaskFailed):
        try:
            output = None if error.output is None else redactor.data(as_output(error.output)[0])
        except TaskFailed as invalid:
            output, reason = None, f"{reason} {redactor.message(str(invalid))}"
        return JobDone(job.task_id, job.id, output, reason, error.is_terminal)
    if isinstance(error, AddressRefused):
        return JobDone(job.task_id, job.id, error=f"The address is refused: {reason}.", is_terminal=True)
    # Only the frames and the redacted text are logged, since the exception or its cause may quote a secret.
    reason = f"{type(error).__name__}: {reason}"
    frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    _log.warning("The %s job of the task %s raised %s\n%s", job.kind, job.task_id, reason, frames)
    return JobDone(job.task_id, job.id, error=reason)


def for_circuit(job: Job, failed: JobDone) -> JobDone | PeerCall:
    """Only a postponement says that the peer is failing. Its reason may quote a run's data, so it is left out."""
    if not failed.postponement:
        return failed
    asked = seconds_asked(failed.postponement.retry_after, job.due_at - JOB_LEASE_MS)
    return PeerCall(failed, PeerFailure("It is down, or asks its callers to wait.", retry_after_seconds=asked))


def _postponement(error: TryLater, reason: str) -> Postponement:
    given = error.retry_after
    if isinstance(given, int | float):
        given = str(math.ceil(min(given, _MAX_WAIT_SECONDS))) if given > 0 else ""
    most = math.ceil(min(error.max_wait_seconds, _MAX_WAIT_SECONDS)) if error.max_wait_seconds > 0 else 0
    return Postponement(reason, str(given or ""), most, progress=error.progress)


def as_output(value: object) -> tuple[JsonObject, int]:
    """Return the value as plain JSON, and its size. The job has had its effect, so an invalid one is not retried."""
    try:
        output = decode(text := encode(value))
        # The encoder writes null for NaN and the infinities.
        if b"null" in text and output != value:
            json.dumps(value, allow_nan=False, skipkeys=True, default=str)
    except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise TaskFailed(f"The output is not JSON: {error}", is_terminal=True) from None
    if not isinstance(output, dict):
        raise TaskFailed("The output is not a JSON object.", is_terminal=True)
    return output, len(text)
