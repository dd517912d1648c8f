"""Running a task's statement. An UPDATE is committed at most once for each attempt.

Before the commit, the transaction's id is saved as the task's checkpoint. A later call that finds it, after a lost
answer or a crash, asks the database what became of that transaction.
"""

from contextlib import AbstractAsyncContextManager

from podium_engine.plugin import JobContext, JsonObject, TaskFailed
from podium_engine.store.drivers.postgres.syntax import is_postgres
from podium_engine.task_types.jdbc import postgres, sqlite
from podium_engine.task_types.jdbc.connections import Connection, connection_for
from podium_engine.task_types.jdbc.inputs import Statement, statement_in
from podium_engine.task_types.jdbc.session import NotCommitted, Session


async def run_statement(task_input: JsonObject, context: JobContext) -> JsonObject:
    statement = statement_in(task_input, (await context.this_task()).written_input)
    async with _session(connection_for(task_input, context.environment)) as session:
        if statement.writes:
            return {"update_count": await _update(session, statement, context)}
        return {"result": await session.select(statement)}


def _session(connection: Connection) -> AbstractAsyncContextManager[Session]:
    if connection.url.startswith(sqlite.PREFIXES):
        return sqlite.session(connection)
    if is_postgres(connection.url):
        return postgres.session(connection)
    raise connection.misconfigured("Podium connects only to Postgres and SQLite.")


async def _update(session: Session, statement: Statement, context: JobContext) -> int:
    if earlier := await context.checkpoint():
        earlier_count, _, transaction_id = earlier.partition(" ")
        if (was_committed := await session.was_committed(transaction_id)) is None:
            reason = "The commit was interrupted, and the database cannot tell whether it took effect."
            raise TaskFailed(f"{reason} Check the data before you retry the task.", is_terminal=True)
        if was_committed:
            return int(earlier_count)
    count = await session.update(statement)
    if statement.expected_count and count != statement.expected_count:
        reason = f"The statement changed {count} rows, and expectedUpdateCount is {statement.expected_count}."
        raise TaskFailed(f"{reason} It was rolled back.", output={"update_count": count})
    checkpoint = f"{count} {await session.transaction_id()}"
    await context.save_checkpoint(checkpoint, replacing=earlier)
    try:
        await session.commit()
    except NotCommitted as refusal:
        await context.save_checkpoint(None, replacing=checkpoint)
        raise refusal.__cause__ or refusal from None
    return count
