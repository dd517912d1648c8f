"""A session on Postgres. Each task has a connection of its own, so no setting or lock passes to another run."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import asyncpg
import msgspec
from asyncpg.types import Type

from podium_engine.model.errors import CannotStart
from podium_engine.plugin import Json, JsonObject, TaskFailed, TryLater
from podium_engine.store.drivers.postgres.connecting import CONNECTION_ERRORS, Raw, connect_to, explain
from podium_engine.store.drivers.postgres.url import PostgresUrl
from podium_engine.task_types.jdbc.connections import Connection
from podium_engine.task_types.jdbc.inputs import Statement
from podium_engine.task_types.jdbc.placeholders import split_at_placeholders
from podium_engine.task_types.jdbc.rows import MAX_BYTES, Rows, too_large
from podium_engine.task_types.jdbc.session import NotCommitted

# Lost connections, exhausted resources, shutdowns, deadlocks and serialization failures.
_PASSING_STATES = ("08000", "08001", "08003", "08004", "08006", "53", "57P", "40001", "40P01", "25P03")
# How much longer than its own timeout Postgres has to answer.
_GRACE_SECONDS = 10
_ROWS_PER_FETCH = 500
_SET_UP = """
    SELECT set_config('statement_timeout', $1, true), set_config('idle_in_transaction_session_timeout', '60s', true),
        set_config('standard_conforming_strings', 'on', true), set_config('DateStyle', 'ISO', true),
        set_config('IntervalStyle', 'iso_8601', true), set_config('extra_float_digits', '3', true),
        set_config('search_path', concat_ws(',', quote_ident($2), quote_ident($3),
            nullif(current_setting('search_path'), '')), true)
"""
# An id can be used again after a crash or a failover, so it counts only with the server's start time.
_STARTED = "extract(epoch FROM pg_postmaster_start_time())::text"


def _instant(text: str) -> str:
    try:
        return datetime.fromisoformat(text).astimezone(UTC).isoformat().replace("+00:00", "Z")
    except (ValueError, OverflowError):
        return text


_decode_json = msgspec.json.Decoder(float_hook=Decimal).decode
# These are read as text. In binary, asyncpg would turn infinity into the year 9999, and a month into 30 days.
_DECODERS: dict[str, Callable[[str], object]] = {
    "float4": float,
    "date": str,
    "time": str,
    "interval": str,
    "timestamp": lambda text: text.replace(" ", "T", 1),
    "timestamptz": _instant,
    "json": _decode_json,
    "jsonb": _decode_json,
}


@contextlib.asynccontextmanager
async def session(connection: Connection) -> AsyncIterator["_Session"]:
    try:
        url = PostgresUrl.parse(connection.url, {})
    except CannotStart as error:
        raise connection.misconfigured(str(error)) from None
    url = replace(url, user=connection.user or url.user, password=connection.password or url.password)
    raw = await _connect(url, connection)
    meter = _Meter(raw)
    try:
        yield _Session(raw, connection, url.schema)
    except CONNECTION_ERRORS as error:
        raise too_large() if meter.is_exceeded else _failure(error, raw, connection) from None
    finally:
        try:
            # This also cancels a statement that is still running.
            with contextlib.suppress(*CONNECTION_ERRORS):
                await raw.close(timeout=2)
        finally:
            raw.terminate()


async def _connect(url: PostgresUrl, connection: Connection) -> Raw:
    causes = []
    for host in url.hosts:
        try:
            with contextlib.ExitStack() as unless_chosen:
                raw = await connect_to(url, host, statement_seconds=connection.timeout_seconds + _GRACE_SECONDS)
                unless_chosen.callback(raw.terminate)
                if not url.needs_writable or await raw.fetchval("SHOW transaction_read_only") == "off":
                    unless_chosen.pop_all()
                    return raw
            causes.append("the host is read-only")
        except CONNECTION_ERRORS as error:
            if not (getattr(error, "sqlstate", None) or "08000").startswith(("08", *_PASSING_STATES)):
                raise TaskFailed(f"The connection {connection.name} was refused: {explain(url, error)}") from None
            causes.append(explain(url, error))
    raise TryLater(f"The database of the connection {connection.name} cannot be reached: {'; '.join(causes)}")


def _failure(error: Exception, raw: Raw, connection: Connection) -> Exception:
    state = getattr(error, "sqlstate", None) or ""
    if raw.is_closed() or isinstance(error, OSError) or state.startswith(_PASSING_STATES):
        return TryLater(f"The connection {connection.name} was interrupted: {str(error) or 'no answer'}")
    return TaskFailed(f"{error} (SQLSTATE {state})" if state else str(error))


class _Meter(asyncio.Protocol):
    """Cuts a connection that sends too much. asyncpg would buffer a single value of up to a gigabyte."""

    def __init__(self, raw: Any) -> None:
        self.is_exceeded = False
        # Postgres's own format can take several times the bytes of JSON.
        self._bytes_left = 4 * MAX_BYTES
        self._transport, self._protocol = raw._transport, raw._protocol
        self._transport.set_protocol(self)

    def data_received(self, data: bytes) -> None:
        self._bytes_left -= len(data)
        if self._bytes_left < 0:
            self.is_exceeded = True
            self._transport.abort()
        else:
            self._protocol.data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._protocol.connection_lost(exc)

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()


class _Session:
    def __init__(self, raw: Raw, connection: Connection, schema: str | None) -> None:
        self._raw = raw
        self._connection = connection
        self._schema = schema

    async def select(self, statement: Statement) -> list[JsonObject]:
        for name, decoder in _DECODERS.items():
            await self._raw.set_type_codec(name, schema="pg_catalog", encoder=str, decoder=decoder)
        text, values = await self._begin(statement)
        prepared = await self._raw.prepare(text)
        rows = Rows([each.name for each in prepared.get_attributes()])
        seconds = self._connection.timeout_seconds
        try:
            # Postgres times each fetch separately.
            async with asyncio.timeout(seconds + 1):
                async for record in prepared.cursor(*values, prefetch=_ROWS_PER_FETCH):
                    rows.add(record)
        except TimeoutError:
            raise TaskFailed(f"The query did not end within its timeout of {seconds} seconds.") from None
        return rows.rows

    async def update(self, statement: Statement) -> int:
        text, values = await self._begin(statement)
        prepared = await self._raw.prepare(text)
        await prepared.fetch(*values)
        if not self._raw.is_in_transaction():
            raise TaskFailed("The statement may not end the task's transaction.", is_terminal=True)
        count = (prepared.get_statusmsg() or "").rpartition(" ")[2]
        return int(count) if count.isdecimal() else 0

    async def transaction_id(self) -> str:
        return str(await self._raw.fetchval(f"SELECT txid_current() || ' ' || {_STARTED}"))

    async def commit(self) -> None:
        try:
            await self._raw.execute("COMMIT")
        except asyncpg.PostgresError as error:
            if self._raw.is_closed() or getattr(error, "severity_en", None) != "ERROR":
                raise TryLater(f"The connection {self._connection.name} was lost during the commit.") from None
            raise NotCommitted from _failure(error, self._raw, self._connection)

    async def was_committed(self, transaction_id: str) -> bool | None:
        number, started = transaction_id.split()
        try:
            [(status, now_started)] = await self._raw.fetch(f"SELECT txid_status($1), {_STARTED}", int(number))
        except asyncpg.InvalidParameterValueError:
            # The id is in this server's future, so it has never seen the transaction.
            return None
        if status == "in progress":
            raise TryLater("The transaction of an interrupted commit has not ended yet.")
        return False if status == "aborted" else (status == "committed" and started == now_started) or None

    async def _begin(self, statement: Statement) -> tuple[str, list[str | None]]:
        """Return the statement to prepare, and its values.

        Each is bound as text, and Postgres converts it to the type that its place calls for. So "42" and 42 both
        serve for an integer, and no value passes through a type of Python's.
        """
        texts = split_at_placeholders(statement.text)
        if len(texts) - 1 != len(statement.parameters):
            reason = (
                f"statement has {len(texts) - 1} placeholders, and parameters has {len(statement.parameters)} values."
            )
            raise TaskFailed(f"{reason} Write ?? for a ? that is an operator.", is_terminal=True)
        # Closing the connection ends it, unless `commit` does.
        await self._raw.transaction(readonly=not statement.writes).start()
        await self._raw.execute(_SET_UP, f"{self._connection.timeout_seconds}s", statement.schema or None, self._schema)
        types = await self._parameter_types(texts) if statement.parameters else ()
        text = _joined(texts, [f"::text::{_type_name(each)}" for each in types])
        return text, [
            _as_text(value, kind.kind == "array") for value, kind in zip(statement.parameters, types, strict=True)
        ]

    async def _parameter_types(self, texts: list[str]) -> tuple[Type, ...]:
        casts = [""] * (len(texts) - 1)
        await self._raw.execute("SAVEPOINT types")
        while True:
            try:
                types = (await self._raw.prepare(_joined(texts, casts))).get_parameters()
            except asyncpg.IndeterminateDatatypeError as error:
                # In a place that takes any type, such as `? IS NULL`, the value is text.
                found = re.search(r"\$(\d+)", str(error))
                if not found or casts[index := int(found[1]) - 1]:
                    raise
                casts[index] = "::text"
                await self._raw.execute("ROLLBACK TO types")
            else:
                await self._raw.execute("RELEASE types")
                return types


def _joined(texts: list[str], casts: list[str]) -> str:
    parts = (f"(${number}{cast}){text}" for number, (cast, text) in enumerate(zip(casts, texts[1:], strict=True), 1))
    return texts[0] + "".join(parts)


def _type_name(kind: Type) -> str:
    name = kind.name.removesuffix("[]") if kind.kind == "array" else kind.name
    quoted = ".".join('"' + each.replace('"', '""') + '"' for each in (kind.schema, name))
    return quoted + kind.name[len(name) :]


def _as_text(value: Json, is_array: bool) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if is_array and isinstance(value, list):
        return "{" + ",".join(map(_array_element, value)) + "}"
    return msgspec.json.encode(value).decode()


def _array_element(value: Json) -> str:
    if (text := _as_text(value, is_array=True)) is None:
        return "NULL"
    return text if isinstance(value, list) else '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'
