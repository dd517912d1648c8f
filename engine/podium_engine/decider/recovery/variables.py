"""The variables that a rerun or a restart would carry over from the tasks that it discards."""

from podium_engine.decider.run import Run
from podium_engine.model.payload import JsonObject, to_text
from podium_engine.model.records import Task


def carried_variables(run: Run) -> list[str]:
    """For a run that has just been recovered. If it starts over, any variable that has changed counts."""
    present, earlier = run.json(run.execution.variables), _set_by_kept_tasks(run)
    discarded = (task for task in run.loaded.tasks.values() if _has_set(task) and not _has_set(run.tasks.get(task.id)))
    names = {name for task in discarded for name in run.json(task.input)} if run.tasks else present.keys()
    return [name for name in present if name in names and (name not in earlier or earlier[name] != present[name])]


def reset_variables(run: Run) -> None:
    names, earlier = carried_variables(run), _set_by_kept_tasks(run)
    kept = {name: value for name, value in run.json(run.execution.variables).items() if name not in names}
    run.execution.variables = to_text(kept | {name: earlier[name] for name in names if name in earlier})


def _set_by_kept_tasks(run: Run) -> JsonObject:
    values = dict(run.plan.definition.variables)
    for task in filter(_has_set, run.all_tasks()):
        values |= run.json(task.input)
    return values


def _has_set(task: Task | None) -> bool:
    return task is not None and task.kind == "SET_VARIABLE" and task.status == "COMPLETED"
