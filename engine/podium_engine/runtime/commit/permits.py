"""The part of a batch that enforces limits on open runs.

A transaction that requests or frees a permit holds that key's lock, and grants all free permits before it commits. So
no run waits while a permit is free, and no background sweep is needed.
"""

from collections import Counter
from collections.abc import Collection

from podium_engine.definitions.limits.run_limits import run_limit
from podium_engine.model.changes import Changes
from podium_engine.model.commands import PermitGranted, Start
from podium_engine.model.errors import Busy, Full
from podium_engine.model.records import Permit
from podium_engine.runtime.commit.deciding import RunBatch
from podium_engine.store import keys
from podium_engine.store.database import Connection
from podium_engine.store.saving import save

_FIRST_PAGE = 4


async def lock_permits(connection: Connection, groups: Collection[RunBatch]) -> None:
    """Before saving: defer the decisions whose key another server has locked, and refuse starts under REJECT."""
    limited = [group for group in groups if group.changes.permit_keys or group.changes.left_permit_keys]
    if not (wanted := {key for group in limited for key in _keys_to_lock(group)}):
        return
    held = await keys.try_lock(connection, wanted)
    for group in groups:
        if not held.issuperset(_keys_to_lock(group)):
            group.refuse(Busy("Another server is holding this workflow's rate limit."))
    rejectable = [(group, permit) for group in groups if (permit := _rejectable_permit(group))]
    lines = await keys.permit_queues(connection, {permit.key: permit.allowed for _, permit in rejectable})
    used = Counter({key: granted + len(waiting) for key, (granted, waiting) in lines.items()})
    for group, permit in rejectable:
        used[permit.key] += 1
        if used[permit.key] > permit.allowed:
            group.refuse(Full(f"The workflow's rateLimitConfig lets {permit.allowed} run at once for this key."))


def _keys_to_lock(group: RunBatch) -> list[str]:
    return [*group.changes.permit_keys, *group.changes.left_permit_keys]


def _rejectable_permit(group: RunBatch) -> Permit | None:
    """Return the permit that a start must get or else be refused.

    REJECT applies only to callers of the API. A start by a schedule, a message or another run would be lost.
    """
    first = group.entries[0].command
    if not (isinstance(first, Start) and first.event is None and group.changes.permits and group.plan):
        return None
    limit = run_limit(group.plan.definition)
    return group.changes.permits[0] if limit and limit.policy == "REJECT" else None


async def grant_permits(connection: Connection, permit_keys: Collection[str]) -> Changes:
    """After saving: grant permits in the order of request, each under the limit that its own run has."""
    everything, lengths = Changes(), dict.fromkeys(permit_keys, _FIRST_PAGE)
    while lengths:
        changes, more = Changes(), {}
        for key, (granted, waiting) in (await keys.permit_queues(connection, lengths)).items():
            for permit in waiting:
                if granted >= permit.allowed:
                    break
                granted += 1
                changes.permits.append(permit._replace(is_granted=True))
                changes.mailbox_messages.append((permit.execution_id, PermitGranted(permit.generation)))
            else:
                if len(waiting) == lengths[key]:
                    more[key] = lengths[key] * 8
        await save(connection, changes)
        everything.extend(changes)
        lengths = more
    return everything
