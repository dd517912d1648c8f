"""Deciding a command on a snapshot of the database, and keeping none of its changes."""

from msgspec.structs import replace

from podium_engine.decider.context import DecisionContext
from podium_engine.decider.decide import Decision
from podium_engine.decider.loading import Target, load_and_decide, resume
from podium_engine.model.changes import Changes
from podium_engine.model.commands import Command
from podium_engine.model.errors import no_such_workflow
from podium_engine.model.large.reading import Fetched, current_fetched
from podium_engine.model.needs import CATALOG_NEEDS, MAILBOX, Loaded, Need, OpenRuns
from podium_engine.model.records import is_id
from podium_engine.runtime.options import Options
from podium_engine.runtime.plans import Plans, fill_catalog
from podium_engine.store import keys, reading, runs
from podium_engine.store.database import Connection


async def changes_of(
    connection: Connection, plans: Plans, context: DecisionContext, run_id: str | None, command: Command
) -> Changes:
    """Return what the command would write, or raise why it would be refused. `run_id` is None for a start."""
    target = Target(context.new_id()) if run_id is None else await _stored(connection, plans, run_id)
    # Only the command's own outcome is wanted, so the steps that follow it stop as early as they can.
    context = replace(context, is_out_of_time=lambda: True, is_far_out_of_time=lambda: True)
    loading = load_and_decide(target, [command], context)
    # The blob store must not be read in a transaction, so a step that needs it fails in this copy.
    token = current_fetched.set(Fetched({}, refusal="A dry run does not read large values."))
    try:
        while not isinstance(step := resume(loading), Decision):
            await _load(connection, target, step, context)
    finally:
        current_fetched.reset(token)
    if isinstance(answer := step.answers[0], Exception):
        raise answer
    return step.changes


async def _stored(connection: Connection, plans: Plans, run_id: str) -> Target:
    if not is_id(run_id) or not (execution := await reading.execution(connection, run_id)):
        raise no_such_workflow(run_id)
    loaded = Loaded(execution)
    loaded.met[MAILBOX] = []
    return Target(run_id, loaded, (await plans.get(connection, {execution.snapshot_hash}))[execution.snapshot_hash])


async def _load(connection: Connection, target: Target, needs: set[Need], context: DecisionContext) -> None:
    if definitions := {need for need in needs if need.kind in CATALOG_NEEDS}:
        await fill_catalog(connection, context.catalog, definitions)
    if not (loaded := target.loaded):
        return
    own = needs - definitions
    await runs.load(connection, [(loaded, need) for need in own if need.kind != "keyed_run"], context.now, locks=False)
    for need in own:
        if need.kind == "keyed_run":
            loaded.met[need] = (await keys.keyed_runs(connection, [need.key]))[need.key]
        elif need.kind == "open_runs":
            loaded.met[need] = [OpenRuns(Options.max_open_runs_per_tree, *loaded.met[need])]
