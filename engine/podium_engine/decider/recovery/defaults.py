"""The defaults from `inputTemplate` in the input of a run that gets another input or another definition."""

from collections.abc import Collection, Mapping

from podium_engine.decider.recovery.fitting import Unmappable
from podium_engine.decider.starting import overridden_defaults, with_defaults
from podium_engine.decider.state import RunState
from podium_engine.definitions.steps import Plan
from podium_engine.model.payload import Json, JsonObject, to_text


def take_defaults(run: RunState, plan: Plan, given: JsonObject) -> JsonObject:
    """Return a caller's input with the plan's defaults, and record which of them it overrides."""
    run.progress.overridden_defaults = overridden_defaults(plan, given)
    return with_defaults(plan, given)


def with_corrected_defaults(
    run: RunState, old: Plan, new: Plan, changed: Mapping[str, Json] = {}, removed: Collection[str] = ()
) -> JsonObject:
    """Return the run's input with the defaults of `new` in place of those of `old`.

    `changed` and `removed` are the members that its parent now gives another value, or no longer gives.
    """
    was, now = old.definition.input_template, new.definition.input_template
    given = {key: value for key, value in run.json(run.input).items() if key not in removed} | dict(changed)
    keys = [key for key in was if key in given and key not in changed]
    if (overridden := run.progress.overridden_defaults) is not None:
        for key in set(keys).difference(overridden):
            if key in now:
                given[key] = None
            else:
                del given[key]
    elif doubtful := [key for key in keys if given[key] is not None and to_text(given[key]) == to_text(was[key])]:
        for key in doubtful:
            if key not in now or to_text(now[key]) != to_text(was[key]):
                raise Unmappable(
                    run,
                    f"the default of {key!r} has changed, and the run is too old to show whether its caller gave that "
                    "value or left it out. Rerun or upgrade it with a workflowInput, or keep the default",
                    new,
                )
        return with_defaults(new, given)
    return take_defaults(run, new, given)
