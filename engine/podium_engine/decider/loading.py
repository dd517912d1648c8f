"""The load-and-decide loop, shared by the server and by simulations.

`load_and_decide` is a generator, so it does no I/O: it yields needs, and its caller loads them from a `RunStore` and
resumes it. The server resumes all the generators of a batch in step, which lets one statement load for every run.
"""

from collections.abc import Generator, Iterable, Sequence
from itertools import tee
from typing import Protocol, TypeAlias

import msgspec
from msgspec.structs import replace

from podium_engine.decider.attempts.read_ahead import read_ahead
from podium_engine.decider.context import DecisionContext
from podium_engine.decider.decide import Decision, decide
from podium_engine.decider.messages.resends import receipts_read_for
from podium_engine.decider.starting import new_execution
from podium_engine.definitions.steps import Plan
from podium_engine.model.changes import Changes
from podium_engine.model.commands import Command, MailboxMessage, Reply, Start
from podium_engine.model.needs import MAILBOX, Loaded, Missing, Need

_MAX_TRIES = 2000
# After this many tries that each lacked a task, every task that the definition reads is loaded at once. Otherwise a
# fork whose branches each read a different task would take one round of loading for each branch.
_MISSES_BEFORE_PREFETCH = 3
_read_mailbox_message = msgspec.json.Decoder(MailboxMessage).decode


class Target(msgspec.Struct, eq=False):
    """The run to decide. For a `Start`, `loaded` and `plan` are None until its definitions have been loaded."""

    run_id: str
    loaded: Loaded | None = None
    plan: Plan | None = None


class RunStore(Protocol):
    """The storage that decisions use. Locks, claims, limits and search are not part of it: they exist only in SQL."""

    async def load(self, needs: Sequence[tuple[Target, Need]], context: DecisionContext) -> None:
        """Put each definition in `context.catalog`, and everything else in its target's `loaded`."""

    async def save(self, changes: Changes) -> None:
        """Store the changes, so that a later `load` sees them."""


Loading: TypeAlias = Generator[set[Need], None, Decision]


def load_and_decide(target: Target, commands: Sequence[Command], context: DecisionContext) -> Loading:
    """Apply the run's mailbox and then the commands, deciding again from the start after each round of loading."""
    mailbox: list[tuple[int, str]] = []
    messages: list[MailboxMessage] = []
    if loaded := target.loaded:
        needs = _unloaded_tasks(commands, loaded)
        if Reply in map(type, commands):
            needs |= _read_by_replies(commands, loaded, target.plan, context.now)
        if MAILBOX not in loaded.met:
            needs.add(MAILBOX)
        if needs:
            yield needs
        if mailbox := loaded.met[MAILBOX]:
            messages = [_read_mailbox_message(body) for _, body in mailbox]
            if needs := _unloaded_tasks(messages, loaded):
                yield needs
        if target.plan and (needs := read_ahead([*messages, *commands], loaded, target.plan)):
            yield needs

    # Every try gets the same ids and the same results of time checks. Otherwise a need that contains a new id would
    # differ each time and never be met, and a later try would stop before the action for which data was loaded.
    ids = iter(context.new_id, None)
    checks, far_checks = iter(context.is_out_of_time, None), iter(context.is_far_out_of_time, None)
    misses = 0
    for _ in range(_MAX_TRIES):
        (ids, own_ids), (checks, own_checks), (far_checks, own_far_checks) = tee(ids), tee(checks), tee(far_checks)
        this_try = replace(
            context,
            new_id=own_ids.__next__,
            is_out_of_time=own_checks.__next__,
            is_far_out_of_time=own_far_checks.__next__,
        )
        try:
            if not (target.loaded and target.plan):
                start = commands[0]
                assert isinstance(start, Start)
                execution, target.plan = new_execution(target.run_id, start.request, this_try)
                target.loaded = Loaded(execution, is_new=True)
            decision = decide(target.loaded, target.plan, messages, commands, this_try)
        except Missing as missing:
            needs = set(missing.needs)
            if target.plan and missing.needs[0].kind == "newest" and (misses := misses + 1) == _MISSES_BEFORE_PREFETCH:
                needs.update(Need("newest", (ref,)) for ref in target.plan.refs_read & target.plan.steps.keys())
        else:
            if mailbox:
                decision.changes.read_mailbox_ids = [message_id for message_id, _ in mailbox]
            return decision
        yield needs
    raise AssertionError("the decision keeps asking for more")


def resume(loading: Loading) -> set[Need] | Decision:
    """Run the loop until it has needs or has decided."""
    try:
        return next(loading)
    except StopIteration as done:
        decision: Decision = done.value
        return decision


def _unloaded_tasks(commands: Iterable[Command], loaded: Loaded) -> set[Need]:
    needs = set()
    for command in commands:
        for task_id in command.task_ids():
            if task_id not in loaded.tasks and (need := Need("task", (task_id,))) not in loaded.met:
                needs.add(need)
    return needs


def _read_by_replies(commands: Iterable[Command], loaded: Loaded, plan: Plan | None, now: int) -> set[Need]:
    """Ask at once for what replies are sure to read. Each would otherwise take four rounds of loading."""
    needs: set[Need] = set()
    for reply in commands:
        if isinstance(reply, Reply):
            needs.update(Need("receipt", (key,)) for key in receipts_read_for(loaded, reply, now))
            if plan and reply.ref and not reply.task_id and reply.ref in plan.steps and reply.ref not in plan.item_refs:
                needs.add(Need("newest", (reply.ref,)))
    return needs and needs - loaded.met.keys()
