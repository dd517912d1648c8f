"""Requesting scripts, and waiting for their results.

An action that needs a script's result suspends the agenda, so that short scripts keep Conductor's order of attempts. If
a script task or a loop's condition is slow, or other work arrives, its action leaves the agenda and waits alone. A
SWITCH's condition cannot: the SWITCH has no attempt yet, and another branch could change the input that it was given.
"""

from msgspec.structs import replace

from podium_engine.decider.inputs import without_large_values
from podium_engine.decider.state import RunState
from podium_engine.expressions.conditions import Condition
from podium_engine.expressions.positions import Position
from podium_engine.expressions.secrets.references import seal, unseal
from podium_engine.model.commands import ScriptsDone
from podium_engine.model.jobs import ScriptCall
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.scripts import Language, Script, ScriptResult

LANGUAGES: dict[str, Language] = {"javascript": "javascript", "graaljs": "javascript", "python": "python"}

_AGENDA_WAIT_MS = 500
# Beyond this many waiting actions the agenda stays suspended, which bounds a run's progress and its jobs in memory.
_MAX_AWAITING = 200


class NeedsScript(Exception):
    """Suspends the current action until these scripts have run. Raise it only while the action is safe to repeat."""

    def __init__(self, calls: list[ScriptCall]) -> None:
        self.calls = calls


def is_true(value: Json) -> bool:
    """As in Conductor, a condition holds only if it gives true or a number above zero."""
    return isinstance(value, int | float) and value > 0


def answer(run: RunState, call: ScriptCall) -> ScriptResult:
    if call.key not in run.progress.answers:
        raise NeedsScript([call])
    run.answers_used.append(call.key)
    result = run.progress.answers[call.key]
    return replace(result, value=unseal(result.value, result.secret_uses)) if result.secret_uses else result


def evaluate(
    run: RunState,
    key: str,
    language: Language,
    source: str,
    compiled: Condition | None,
    values: JsonObject,
    json_lists: tuple[Position, ...] = (),
) -> ScriptResult:
    """Evaluate a condition here if it is simple, and otherwise in the sandbox.

    Like a script task, it gets the real values of the secrets in its input. Only a job fills those in.
    """
    values = without_large_values(run, values)
    values, uses = seal(values) if run.saw_secrets else (values, [])
    is_simple = language == "javascript" and not uses and key not in run.progress.answers
    if compiled and is_simple and (result := compiled.result(values)):
        return result
    return answer(run, ScriptCall(key, Script(language, source, values, json_lists), uses))


def start_job(run: RunState, task_id: str, calls: list[ScriptCall]) -> str:
    """Return the job of a task's own script, and create it if there is none."""
    jobs = run.progress.script_jobs
    if task_id not in jobs:
        jobs[task_id] = run.add_job("scripts", calls)
    return jobs[task_id]


def suspend(run: RunState, job_id: str) -> None:
    run.progress.script_job_id = job_id
    run.progress.script_wait_ends_at = run.progress.script_wait_ends_at or run.now + _AGENDA_WAIT_MS


def stop_waiting(run: RunState) -> None:
    """Let the work behind a script go ahead of it. The order of work that comes from outside is not fixed anyway."""
    if run.progress.script_job_id:
        run.progress.script_wait_ends_at = run.now


def holds_agenda(run: RunState) -> bool:
    """Whether the agenda must wait for a script. If it need not any longer, take that script's action off it."""
    progress = run.progress
    if not progress.script_job_id:
        if not progress.agenda:
            progress.script_wait_ends_at = None
        return False
    action, task_id = progress.agenda[0]
    is_own = progress.script_jobs.get(task_id) == progress.script_job_id
    is_over = (progress.script_wait_ends_at or 0) <= run.now
    if not (is_own and is_over and len(progress.awaiting_scripts) < _MAX_AWAITING):
        return True
    del progress.agenda[0]
    progress.awaiting_scripts[task_id], progress.script_job_id = action, None
    return False


def wait_deadline(run: RunState) -> int | None:
    """Return when to wake a run whose other branches may be waiting behind a script."""
    progress = run.progress
    ends_at = progress.script_wait_ends_at
    return ends_at if progress.script_job_id and progress.pending > 1 and ends_at and ends_at > run.now else None


def scripts_done(run: RunState, command: ScriptsDone) -> None:
    progress = run.progress
    run.drop_job(command.job_id)
    task_id = next((each for each, job_id in progress.script_jobs.items() if job_id == command.job_id), None)
    if task_id or progress.script_job_id == command.job_id:
        progress.answers |= command.answers
    if progress.script_job_id == command.job_id:
        progress.script_job_id = None
    if task_id:
        del progress.script_jobs[task_id]
        if action := progress.awaiting_scripts.pop(task_id, None):
            progress.agenda.append((action, task_id))


def withdraw_script(run: RunState, task_id: str) -> None:
    """Drop the job of a task that has ended without its script's result."""
    progress = run.progress
    if job_id := progress.script_jobs.pop(task_id, None):
        run.drop_job(job_id)
        progress.awaiting_scripts.pop(task_id, None)
        if progress.script_job_id == job_id:
            progress.script_job_id = None


def resume_agenda(run: RunState) -> None:
    """End the agenda's wait, since its first action may be cancelled. If it is not, it asks for its script again."""
    progress = run.progress
    if progress.script_job_id not in progress.script_jobs.values():
        run.drop_job(progress.script_job_id)
    progress.script_job_id = None
