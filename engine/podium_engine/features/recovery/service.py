"""Retry, rerun and restart. Each reads the tree of runs at one moment, plans, and sends the plan to the topmost run."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from podium_engine.decider.context import DecisionContext
from podium_engine.decider.control_flow.nesting import standing_failures
from podium_engine.decider.messages.resends import require_repeat
from podium_engine.decider.recovery.operations import Outdated, was_cut_short
from podium_engine.decider.recovery.planning import (
    Planning,
    RecoveryPlan,
    StoredRun,
    Tree,
    Wanted,
    check_ancestors,
    plan_recovery,
)
from podium_engine.definitions.steps import Plan
from podium_engine.features.recovery import queries
from podium_engine.model.commands import Recover, Wake
from podium_engine.model.errors import Busy, Conflict, Forbidden, Invalid, NotFound, no_such_workflow
from podium_engine.model.needs import CATALOG_NEEDS, Loaded, Need
from podium_engine.model.payload import to_text
from podium_engine.model.records import Execution, Receipt, discard_key, is_id, receipt_key
from podium_engine.model.recovery import Operation, RecoveryPreview, Rerun
from podium_engine.model.statuses import UNSUCCESSFUL_TASK
from podium_engine.runtime.commands import Commands, request_limits
from podium_engine.runtime.payloads.service import Payloads
from podium_engine.runtime.plans import UNREADABLE, Plans, fill_catalog
from podium_engine.store import keys, lineage, reading, receipts, runs
from podium_engine.store.access.queries import runs_within
from podium_engine.store.database import Connection, Database

T = TypeVar("T")

_MAX_TASKS_FOR_ESTIMATE = 1000
_RunFilter = Callable[[Execution], bool]

_MAX_PLANS = 10
# An open parent of many children may never have an empty mailbox. So after this many attempts, planning stops waiting
# for the mailboxes of open runs.
_PLANS_AWAITING_MAILBOXES = 3
_TREES_AT_ONCE = 16


class _UnreadMailbox(Exception):
    """A child's result or cancellation is still in a mailbox, so the stored rows do not yet show the tree's state."""

    def __init__(self, run_ids: list[str]) -> None:
        self.run_ids = run_ids


class Recoveries:
    def __init__(
        self,
        database: Database,
        commands: Commands,
        plans: Plans,
        read_context: Callable[[Connection], Awaitable[DecisionContext]],
        require_no_termination: Callable[[str], Awaitable[None]],
        payloads: Payloads,
    ) -> None:
        self._payloads = payloads
        self._database = database
        self._commands = commands
        self._plans = plans
        self._read_context = read_context
        self._require_no_termination = require_no_termination

    async def recover(
        self,
        run_id: str,
        operation: Operation,
        *,
        is_dry_run: bool = False,
        prepare: Callable[[Recover], Recover] = lambda command: command,
        key: str | None = None,
        expected_fingerprint: str | None = None,
    ) -> RecoveryPreview:
        """Apply a recovery, or raise why it is refused. `prepare` may amend each planned command, or raise.

        A repeat with the same idempotency `key` changes nothing, and returns the first call's preview, shortened.
        With the `expected_fingerprint` of a preview, any other plan is refused.
        """
        if not is_id(run_id):
            raise no_such_workflow(run_id)
        receipt = _receipt(run_id, operation, key) if key and not is_dry_run else None
        try:
            return await self._recover(run_id, operation, is_dry_run, prepare, receipt, expected_fingerprint)
        except (Conflict, Invalid, NotFound):
            if not (receipt and key):
                raise
            # A transaction, since the answer must not be given before the first call's commit has reached a standby.
            async with self._database.transaction() as connection:
                earlier = await receipts.find(connection, receipt.key)
            if not (earlier and earlier.answer):
                raise
            require_repeat(key, earlier.digest == receipt.digest)
            return msgspec.json.decode(earlier.answer, type=RecoveryPreview)

    async def _recover(
        self,
        run_id: str,
        operation: Operation,
        is_dry_run: bool,
        prepare: Callable[[Recover], Recover],
        receipt: Receipt | None,
        expected_fingerprint: str | None,
    ) -> RecoveryPreview:
        await self._require_no_termination(run_id)

        async def plan(awaits_open_runs: bool) -> RecoveryPlan:
            async with self._database.reading() as connection:
                if receipt and await receipts.find(connection, receipt.key):
                    raise Conflict(f"Workflow {run_id} has already been recovered with this idempotency key.")
                planned = await self._plan(connection, run_id, operation, awaits_open_runs)
                await _require_within_limits(connection, run_id, planned)
                return planned

        for plans in range(_MAX_PLANS):
            try:
                command, preview = await self._payloads.fetching(partial(plan, plans < _PLANS_AWAITING_MAILBOXES))
                if expected_fingerprint not in (None, preview.fingerprint):
                    raise Conflict(
                        "The run or its definition has changed since the preview, so nothing has been done. "
                        "Check the new preview, and then ask again."
                    )
                command = prepare(command)
                if receipt:
                    command = replace(command, receipt=receipt._replace(answer=to_text(preview.shortened())))
                if not is_dry_run:
                    await self._commands.submit(command.path[0].run_id, command)
            except _UnreadMailbox as unread:
                await asyncio.gather(*(self._commands.submit(each, Wake()) for each in unread.run_ids))
            except Outdated:
                await asyncio.sleep(plans * 0.02)
            else:
                return preview
        raise Busy(f"Workflow {run_id} or the runs related to it keep changing, so nothing has been done. Try again.")

    async def recover_many(self, run_ids: Sequence[str], operation: Operation) -> dict[str, Exception]:
        """Return the error of each run that was refused.

        Runs of one tree are recovered in order, and none is reopened twice.
        """
        async with self._database.reading() as connection:
            roots = await lineage.roots(connection, list(filter(is_id, run_ids)))
        trees = defaultdict(list)
        for run_id in run_ids:
            trees[roots.get(run_id, run_id)].append(run_id)
        refusals: dict[str, Exception] = {}
        permits = asyncio.Semaphore(_TREES_AT_ONCE)

        async def recover_tree(members: list[str]) -> None:
            reopened_by: dict[str, str] = {}
            async with permits:
                for run_id in members:
                    try:
                        if run_id in reopened_by:
                            raise Conflict(f"Workflow {run_id} has already been reopened with {reopened_by[run_id]}.")
                        reopened_by |= dict.fromkeys((await self.recover(run_id, operation)).reopens, run_id)
                    except Exception as error:
                        refusals[run_id] = error

        await asyncio.gather(*map(recover_tree, trees.values()))
        return refusals

    async def obstacle(self, connection: Connection, execution: Execution) -> str | None:
        """Return why the ancestors of an ended sub-workflow would refuse its recovery, or None."""
        if execution.parent_id and not execution.is_open:
            tree, context = Tree(), await self._read_context(connection)
            try:
                await self._drive(
                    connection, tree, context, check_ancestors(tree, context, execution.id), lambda _: False
                )
            except Conflict as refusal:
                return str(refusal)
        return None

    async def is_retryable(self, connection: Connection, plan: Plan, execution: Execution) -> bool:
        """Estimate whether a retry would be accepted.

        This is cheap enough for every read, but only planning is exact.
        """
        if execution.is_open or execution.status == "COMPLETED" or await self.obstacle(connection, execution):
            return False
        # The usual case, which avoids reading every task of a large run.
        if cause := await reading.task(connection, execution.failed_task_id) if execution.failed_task_id else None:
            return cause.status in UNSUCCESSFUL_TASK
        if was_cut_short(execution):
            return True
        # With too many to read quickly, assume that one failure stands.
        tasks = await queries.failures_and_scopes(connection, execution.id, _MAX_TASKS_FOR_ESTIMATE)
        return tasks is None or bool(standing_failures(plan, tasks))

    async def _plan(
        self, connection: Connection, run_id: str, operation: Operation, awaits_open_runs: bool
    ) -> RecoveryPlan:
        tree, context = Tree(), await self._read_context(connection)
        operation = await _with_current_task_id(connection, operation)
        planning = plan_recovery(tree, context, run_id, operation, await _owner(connection, run_id, operation))
        return await self._drive(connection, tree, context, planning, lambda run: awaits_open_runs or not run.is_open)

    async def _drive(
        self,
        connection: Connection,
        tree: Tree,
        context: DecisionContext,
        planning: Planning[T],
        awaits_mailbox: _RunFilter,
    ) -> T:
        while True:
            try:
                wanted = next(planning)
            except StopIteration as done:
                result: T = done.value
                return result
            if wanted.needs:
                await _load_needs(connection, tree, wanted, context)
            elif wanted.is_optional:
                try:
                    await self._read_runs(connection, tree, wanted.run_ids, lambda _: False)
                except UNREADABLE:
                    tree.update(dict.fromkeys(wanted.run_ids))
            else:
                await self._read_runs(connection, tree, wanted.run_ids, awaits_mailbox)

    async def _read_runs(
        self, connection: Connection, tree: Tree, run_ids: list[str], awaits_mailbox: _RunFilter
    ) -> None:
        found = await queries.runs_to_recover(connection, run_ids)
        if with_mail := [run.execution.id for run in found if run.has_mail and awaits_mailbox(run.execution)]:
            raise _UnreadMailbox(with_mail)
        plans = await self._plans.get(connection, {run.execution.snapshot_hash for run in found})
        tree.update(dict.fromkeys(run_ids))
        for execution, tasks, _ in found:
            loaded = Loaded(execution)
            if tasks is not None:
                loaded.tasks, loaded.met = {task.id: task for task in tasks}, {Need("all"): []}
            tree[execution.id] = StoredRun(loaded, plans[execution.snapshot_hash])


async def _require_within_limits(connection: Connection, run_id: str, planned: RecoveryPlan) -> None:
    if (limits := request_limits.get()).is_partial:
        command, preview = planned
        tasks = (*preview.will_run, *preview.kept, *preview.discarded, *preview.interrupted)
        reached = {*(each.run_id for each in command.path), *preview.reopens, *(each.workflow_id for each in tasks)}
        if not all((await runs_within(connection, reached, limits)).values()):
            raise Forbidden(
                f"Recovering the run {run_id} would change a parent or a sub-workflow that is outside the caller's "
                "limits."
            )


def _receipt(run_id: str, operation: Operation, key: str) -> Receipt:
    """Unlike the run's other keys this one outlasts a restart, or a repeated restart would be applied again."""
    digest = receipt_key("request", to_text(operation))
    return Receipt(receipt_key("recovery", run_id, key), run_id, 0, digest)


async def _with_current_task_id(connection: Connection, operation: Operation) -> Operation:
    """Resolve the id of a rerun's task, since a task that was started again can still be named by an earlier id."""
    if not (isinstance(operation, Rerun) and (task_id := operation.request.re_run_from_task_id)):
        return operation
    while (receipt := await receipts.find(connection, discard_key(task_id))) and receipt.answer:
        task_id = receipt.answer
    return replace(operation, request=replace(operation.request, re_run_from_task_id=task_id))


async def _owner(connection: Connection, run_id: str, operation: Operation) -> str:
    if not (isinstance(operation, Rerun) and (task_id := operation.request.re_run_from_task_id)):
        return run_id
    if not await reading.execution(connection, run_id):
        raise no_such_workflow(run_id)
    task = await reading.task(connection, task_id) if is_id(task_id) else None
    line = await lineage.ancestors(connection, task.execution_id) if task else []
    if not task or run_id not in (each.id for each in line):
        raise _not_under(operation, removed_id=line[-1].parent_id if line else None)
    return task.execution_id


async def _load_needs(connection: Connection, tree: Tree, wanted: Wanted, context: DecisionContext) -> None:
    stored = tree[wanted.run_ids[0]]
    assert stored
    if definitions := [need for need in wanted.needs if need.kind in CATALOG_NEEDS]:
        await fill_catalog(connection, context.catalog, definitions)
    of_run = set(wanted.needs) - set(definitions)
    for need in of_run:
        if need.kind == "keyed_run":
            stored.loaded.met[need] = (await keys.keyed_runs(connection, [need.key]))[need.key]
    if rest := [(stored.loaded, need) for need in of_run if need.kind != "keyed_run"]:
        await runs.load(connection, rest, context.now, locks=False)


def _not_under(operation: Rerun, *, removed_id: str | None = None) -> Invalid:
    task_id = operation.request.re_run_from_task_id
    if removed_id:
        return Invalid.at("reRunFromTaskId", f"Task {task_id} is under workflow {removed_id}, which has been removed")
    return Invalid.at("reRunFromTaskId", f"Task {task_id} not found in this workflow or its sub-workflows")
