"""Durable commits: when one returns, any synchronous standby has its writes and everything that it read.

Postgres commits locally first, and then waits for the standby. This module closes three gaps in that:

- A role or a database may be set not to wait.
- If the wait is cancelled, the commit succeeds with only a warning.
- After that, or after the primary restarts, other transactions see the write. A transaction that finds its work already
  done writes nothing and so does not wait. A repeated request would be acknowledged for a write only the primary has.
"""

import asyncio
import contextlib

import asyncpg

from podium_engine.store.drivers.postgres.connecting import CONNECTION_ERRORS, Raw
from podium_engine.store.drivers.postgres.url import PostgresUrl

# The smallest entry in the write-ahead log. A standby that has it has everything before it.
_LOG_SOMETHING = (
    "SELECT pg_logical_emit_message(true, 'podium', '') {} WHERE current_setting('synchronous_standby_names') <> '';"
)
# Postgres's default method of compression takes longer than all the other work on a long payload.
_MAY_USE_LZ4 = (
    "SELECT 'lz4' = ANY(enumvals) FROM pg_settings WHERE name = 'default_toast_compression' AND source = 'default'"
)
_COMMIT_SECONDS = 15
_CANCEL_SECONDS = 1


class NotReplicated(asyncpg.InterfaceError):
    """The primary has the commit, and the standby may not."""


async def settings_for_commits(raw: Raw, url: PostgresUrl) -> str:
    """Return the settings for a write transaction. Only Podium's own URL can turn off `synchronous_commit`."""
    is_chosen = "synchronous_commit" in " ".join([*url.settings, url.settings.get("options", "")]).replace("-", "_")
    is_left_alone = is_chosen or await raw.fetchval("SHOW synchronous_commit") == "remote_apply"
    settings = ["client_min_messages = warning", *([] if is_left_alone else ["synchronous_commit = on"])]
    if await raw.fetchval(_MAY_USE_LZ4):
        settings.append("default_toast_compression = lz4")
    return ";".join(f"SET LOCAL {setting}" for setting in settings)


async def commit(
    raw: Raw, *, has_written: bool, then: str = "", on_worker: str = "", waits_without_limit: bool = False
) -> None:
    """Commit, and then run `then`. Pass `has_written=True` only if the transaction certainly wrote something.

    For a transaction on a Citus worker, `on_worker` is a FROM clause that sends a statement there.
    """
    was_cancelled = False

    def notice(_: object, message: object) -> None:
        nonlocal was_cancelled
        # Match the function's name, since the message's text depends on the server's language.
        was_cancelled |= getattr(message, "server_source_function", None) == "SyncRepWaitForLSN"
        # Citus passes on a worker's warning as its own, and itself only warns if a worker does not confirm a commit.
        was_cancelled |= bool(on_worker) and getattr(message, "severity_en", None) == "WARNING"

    seconds = None if waits_without_limit else _COMMIT_SECONDS
    raw.add_log_listener(notice)
    try:
        await raw.execute(f"{'' if has_written else _LOG_SOMETHING.format(on_worker)}COMMIT;{then}", timeout=seconds)
    except TimeoutError:
        # A session that waits for a standby does not notice that its client has disconnected, so such sessions would
        # pile up. asyncpg is cancelling the commit, and runs the next statement once that is done.
        with contextlib.suppress(*CONNECTION_ERRORS):
            async with asyncio.timeout(_CANCEL_SECONDS):
                await raw.execute("ROLLBACK")
        raise
    finally:
        raw.remove_log_listener(notice)
    if was_cancelled:
        raise NotReplicated("The wait for the synchronous standby was cancelled.")
