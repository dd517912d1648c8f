"""Detecting whether a decider is running, from a server that may not be one."""

from podium_engine.features.explain.wording import ago
from podium_engine.features.trends import queries as trend_queries
from podium_engine.store.database import Database

# Deciders check twice a second, and a dead decider's leases last 15 seconds.
OVERDUE_MS = 30_000
# A sample is dated by the start of its minute, and is taken in the first third of it.
_SILENCE_MS = 2 * trend_queries.MINUTE_MS

BEHIND = "The deciders are overloaded or have just stopped. Check their logs, or add one."


async def absence(default: Database, *, decides: bool) -> str | None:
    """Return a message if no decider is running. `decides` is whether this server is one.

    It reads the default namespace, since an idle one has no samples. Do not hold another connection meanwhile.
    """
    if decides:
        return None
    async with default.reading() as connection:
        now = await connection.now()
        last = await trend_queries.last_sampled(connection, now)
    if last is not None and now - last < _SILENCE_MS:
        return None
    seen = "No decider has been seen" if last is None else f"A decider was last seen about {ago(last, now)}"
    return (
        f"{seen}, and without one no timer, retry, HTTP call or message moves. "
        "Start `podium serve --role decider` on the same database."
    )
