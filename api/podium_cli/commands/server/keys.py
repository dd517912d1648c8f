"""`podium keys`. These commands open the database directly, so that creating the first key needs no key."""

import contextlib
import time
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from podium_cli import namespace
from podium_cli.errors import CommandError, exit_on_error
from podium_cli.exit_codes import ExitCode
from podium_cli.options import AsJson
from podium_cli.output import print_json, print_table
from podium_engine.features.access.model import AccessKey, AuditEntry, Role
from podium_engine.model.access.limits import Limits, patterns_of

if TYPE_CHECKING:
    from podium_engine.store.database import Connection

T = TypeVar("T")

# A hundred years.
_LONGEST_MS = 36_500 * 86_400_000

app = typer.Typer(help="Manage the keys that clients sign in with.\n\nExample: podium keys list", no_args_is_help=True)

Db = Annotated[
    str | None,
    typer.Option(envvar="PODIUM_DB", help="A sqlite:/// or postgresql:// URL.", show_default="sqlite:///podium.db"),
]


def _patterns(flag: str, names: str) -> object:
    return typer.Option(flag, metavar="PATTERN", help=f"Limit the key to these {names}. * matches any text.")


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Who will use it. The audit log and runs' createdBy show this.")],
    role: Annotated[Role, typer.Option(help="What the key may do.")],
    groups: Annotated[
        list[str] | None, typer.Option("--group", metavar="NAME", help="A group that HUMAN tasks can be assigned to.")
    ] = None,
    namespaces: Annotated[list[str] | None, _patterns("--namespace", "namespaces")] = None,
    workflows: Annotated[list[str] | None, _patterns("--workflow", "workflows")] = None,
    task_types: Annotated[list[str] | None, _patterns("--task-type", "task types")] = None,
    expires: Annotated[
        str | None, typer.Option(metavar="WHEN", help="A duration, such as 90d, or a time, such as 2027-03-01T09:00.")
    ] = None,
    db: Db = None,
) -> None:
    """Make a key, and print it as the two variables that the SDKs read.

    Example: podium keys create billing-worker --role worker --task-type 'billing_*' > billing.env
    """
    from podium_engine.features.access import keys

    with exit_on_error():
        if namespaces and namespace.given() is not None and namespaces != [namespace.given()]:
            raise typer.BadParameter("Give every --namespace after `create`.")
        if not namespaces and (chosen := namespace.chosen()):
            namespaces = [chosen]
            typer.echo(f"The key is limited to the namespace {chosen}, which {namespace.source()} names.", err=True)
    limits = Limits(*(patterns_of(each or None) for each in (namespaces, workflows, task_types)))
    expires_at = None if expires is None else _expiry_ms(expires)

    async def work(connection: "Connection") -> tuple[AccessKey, str]:
        key, secret = await keys.create(connection, name, role, groups or (), limits, expires_at)
        await _audit(connection, "podium keys create", name)
        return key, secret

    key, secret = _in_transaction(db, work)
    typer.echo(
        f"Made the {role} key {name!r}. Keep its secret now: it is not stored, and is never shown again.", err=True
    )
    typer.echo(f"CONDUCTOR_AUTH_KEY={key.id}\nCONDUCTOR_AUTH_SECRET={secret}")


@app.command("list")
def list_keys(db: Db = None, as_json: AsJson = False) -> None:
    """Show every key, revoked ones included, oldest first.

    Example: podium keys list
    """
    from podium_engine.model.payload import iso_time

    found, rows = _in_transaction(db, _keys_in_namespace), []
    if as_json:
        fields = (
            "keyId",
            "name",
            "role",
            "createTime",
            "revokeTime",
            "groups",
            "namespaces",
            "workflows",
            "taskTypes",
            "expiresAt",
        )
        values = (
            (key.id, key.name, key.role, key.created_at, key.revoked_at, key.group_names, *key.limits, key.expires_at)
            for key in found
        )
        print_json([dict(zip(fields, each, strict=True)) for each in values])
        return
    for key in found:
        revoked = iso_time(key.revoked_at) if key.revoked_at else "-"
        groups, limits = ",".join(key.group_names), _limits_in_words(key)
        rows.append((key.id, key.role, iso_time(key.created_at), revoked, key.name, groups, limits))
    print_table(["ID", "ROLE", "CREATED", "REVOKED", "NAME", "GROUPS", "LIMITS"], rows)


@app.command("groups")
def set_groups(
    key_id: Annotated[str, typer.Argument(help="The key's id, from `podium keys list`.")],
    groups: Annotated[list[str] | None, typer.Argument(metavar="GROUP", help="All of the key's groups.")] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove the key from every group.")] = False,
    db: Db = None,
) -> None:
    """Replace the groups that a key is in.

    Every server applies the change within five seconds.

    Example: podium keys groups $KEY finance directors
    """
    from podium_engine.features.access import keys

    if bool(groups) == clear:
        raise typer.BadParameter("Name the key's groups, or give --clear.")

    async def work(connection: "Connection") -> AccessKey:
        await _require_in_namespace(connection, key_id)
        key = await keys.set_groups(connection, key_id, groups or ())
        await _audit(connection, "podium keys groups", key.id)
        return key

    key = _in_transaction(db, work)
    typer.echo(f"The key {key.name!r} is in {', '.join(key.group_names) or 'no group'}.")


@app.command()
def revoke(
    key_id: Annotated[str, typer.Argument(help="The key's id, from `podium keys list`.")], db: Db = None
) -> None:
    """Revoke a key permanently.

    Its tokens stop working on every server within five seconds.

    Example: podium keys revoke $KEY
    """
    from podium_engine.features.access import keys

    async def work(connection: "Connection") -> AccessKey:
        await _require_in_namespace(connection, key_id)
        key = await keys.revoke(connection, key_id)
        await _audit(connection, "podium keys revoke", key.id)
        return key

    key = _in_transaction(db, work)
    typer.echo(f"Revoked the {key.role} key {key.name!r}.")


async def _keys_in_namespace(connection: "Connection") -> list[AccessKey]:
    """Return the keys that reach only the chosen namespace, or all of them if none is chosen."""
    from podium_engine.features.access import queries as access_queries

    name = namespace.chosen()
    return [key for key in await access_queries.all_keys(connection) if not name or key.limits.namespaces == (name,)]


async def _require_in_namespace(connection: "Connection", key_id: str) -> None:
    if (name := namespace.chosen()) and all(key.id != key_id for key in await _keys_in_namespace(connection)):
        message = f"No key with that id is limited to the namespace {name}, which {namespace.source()} names."
        raise CommandError(message, ExitCode.NOT_FOUND)


def _expiry_ms(text: str) -> int:
    from podium_engine.definitions.inputs.waits import duration_ms

    with contextlib.suppress(ValueError, OverflowError):
        return round(datetime.fromisoformat(text).timestamp() * 1000)
    with contextlib.suppress(ValueError):
        if 0 < (milliseconds := duration_ms(text)) <= _LONGEST_MS:
            return round(time.time() * 1000) + milliseconds
    raise typer.BadParameter(f"--expires {text!r} is neither a duration, such as 90d, nor a time, such as 2027-03-01.")


def _limits_in_words(key: AccessKey) -> str:
    from podium_engine.model.payload import iso_time

    named = zip(("namespaces", "workflows", "taskTypes"), key.limits, strict=True)
    parts = [f"{name}={','.join(patterns)}" for name, patterns in named if patterns is not None]
    return " ".join([*parts, *([f"expiresAt={iso_time(key.expires_at)}"] if key.expires_at else [])])


async def _audit(connection: "Connection", action: str, target: str) -> None:
    from podium_engine.features.access import queries as access_queries
    from podium_engine.model.ids import Ids

    now = await connection.now()
    await access_queries.put_entries(
        connection, [AuditEntry(Ids().new(now), now, "command line", action, target, status=200)]
    )


def _in_transaction(url: str | None, work: Callable[["Connection"], Awaitable[T]]) -> T:
    import asyncio
    import dataclasses

    from podium_api.settings import load_settings
    from podium_engine.store.drivers.urls import database_at

    async def run() -> T:
        # Override the host: this command opens no port, so the checks on the server's address do not apply.
        settings = load_settings(db=url, host="127.0.0.1")
        database = database_at(settings.db, options=dataclasses.replace(settings.database_options(), is_server=False))
        await database.open()
        try:
            async with database.transaction() as connection:
                return await work(connection)
        finally:
            await database.close()

    with exit_on_error():
        return asyncio.run(run())
