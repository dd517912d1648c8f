"""The spec of WAIT."""

from podium_engine.definitions.editor_schema.fields import note
from podium_engine.definitions.inputs.waits import duration_seconds, until_ms
from podium_engine.definitions.task_spec import Problems, TaskSpec, no_destination
from podium_engine.expressions import java_text
from podium_engine.model.definitions import TaskDef, WorkflowTask


def _check(task: WorkflowTask, _: TaskDef) -> Problems:
    given = {
        key: text
        for key in ("duration", "until")
        if task.input_parameters.get(key) is not None and (text := java_text(task.input_parameters[key])).strip()
    }
    if len(given) == 2:
        yield "inputParameters", "has both duration and until; keep one"
    for key, text in given.items():
        try:
            if not text.startswith("${"):
                (duration_seconds if key == "duration" else until_ms)(text)
        except ValueError as error:
            yield f"inputParameters.{key}", str(error)


SPEC = TaskSpec(
    "WAIT",
    "Waits for a time, or with none until it is updated.",
    inputs={
        "duration": note("Numbers with units, from ns to d.", examples=["30s", "5m", "1h 30m", "1d"]),
        "until": note("A time, such as 2031-01-31 17:00 UTC, or in ISO 8601."),
    },
    skeleton={"inputParameters": {"duration": "${2:5m}"}},
    check=_check,
    waits_to_retry=True,
    takes_updates=True,
    is_passive=True,
    is_completed_by_caller=True,
    takes_signals=True,
    destination=no_destination,
    mocking="unless_timed",
    takes_large_values=True,
)
