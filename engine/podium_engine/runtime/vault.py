"""Secrets and environment values: those in the database, laid over those in the process's variables.

Each server holds them all in memory, as of one revision of the catalog. Every change raises that revision, and a
batch reads it anyway, so a change holds on every server from its commit on and costs nothing in between.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from podium_engine.expressions.redaction import Redactor
from podium_engine.model.errors import CannotStart, Conflict, Invalid, NotFound, TooLarge, Unavailable, Violation
from podium_engine.model.payload import decode, to_text
from podium_engine.model.wire import name_problem
from podium_engine.plan.checks import check_name
from podium_engine.runtime.keyring import HOW_TO_MAKE_A_KEY, Decrypted, Keyring, Purpose, is_encrypted
from podium_engine.runtime.options import ENV_PREFIX, SECRET_PREFIX, Options
from podium_engine.store import definitions, handlers, tags, vault
from podium_engine.store.database import Connection, Database
from podium_engine.store.handlers import Webhook
from podium_engine.store.vault import Contents, ValueKind

log = logging.getLogger(__name__)

MAX_VALUE_BYTES = 64 * 1024
MAX_STORED_VALUES = 2000

_NOUNS = {"secret": "secret", "environment": "environment value"}
_PREFIXES = {"secret": SECRET_PREFIX, "environment": ENV_PREFIX}


class Undecryptable(Unavailable):
    """This server lacks the key. Another may have it, so work that needs the secret waits and does not fail."""

    def __init__(self, purpose: Purpose, name: str) -> None:
        what = f"secret {name!r}" if purpose == "secret" else f"secret of the webhook {name!r}"
        super().__init__(
            f"The stored {what} cannot be decrypted with any key in PODIUM_SECRET_KEYS. "
            "Add the key that encrypted it to that list, on every server."
        )


class ReEncrypted(NamedTuple):
    secrets: int
    webhooks: int


class _Secrets(Mapping[str, str]):
    """Reading one that could not be decrypted raises, where a missing one would be filled in as null."""

    def __init__(self, values: Mapping[str, str | None]) -> None:
        self._values = values
        self.readable = {name: value for name, value in values.items() if value is not None}

    def __getitem__(self, name: str) -> str:
        if (value := self._values[name]) is None:
            raise Undecryptable("secret", name)
        return value

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class Vault:
    def __init__(self, database: Database, options: Options) -> None:
        self._database = database
        self._options = options
        self._keyring = Keyring(options.secret_keys)
        self._contents = Contents(-1, {}, {})
        # What each secret was before its last change. A task that was given that value may still echo it.
        self._former: dict[str, str] = {}
        # Both are replaced, never changed. Outside a batch, call `catch_up` before reading them.
        self.env = options.env
        self.secrets = _Secrets(options.secrets)

    async def open(self) -> None:
        """Called once, after the database has opened."""
        given = self.env | {SECRET_PREFIX + name: value for name, value in self._options.secrets.items()}
        for variable, value in given.items():
            try:
                (variable + value).encode()
            except UnicodeEncodeError:
                raise CannotStart(f"The variable {ascii(variable)[1:-1]} is not UTF-8. Give it as base64.") from None
        async with self._database.reading() as connection:
            contents, webhooks = await vault.contents(connection), await handlers.all_webhooks(connection)
        try:
            for name, stored in contents.secrets.items():
                self._decrypt("secret", name, stored)
            for webhook in webhooks:
                self.signing_secret(webhook)
        except Undecryptable as error:
            raise CannotStart(str(error)) from None
        self._adopt(contents)

    async def refresh(self, connection: Connection, catalog_revision: int) -> None:
        """Called by every batch, before it decides or claims."""
        await self._refresh(connection, catalog_revision, self._contents)

    async def catch_up(self) -> None:
        """See every change that has been committed. This costs a read."""
        held = self._contents
        async with self._database.reading() as connection:
            await self._refresh(connection, await vault.revision(connection), held)

    async def _refresh(self, connection: Connection, revision: int, held_before: Contents) -> None:
        if revision != self._contents.revision:
            contents = await vault.contents(connection)
            # A read that another has overtaken is dropped. Otherwise a lower revision means a restored database.
            if contents.revision > self._contents.revision or self._contents is held_before:
                self._adopt(contents)

    def _adopt(self, contents: Contents) -> None:
        old, self._contents = self._contents, contents
        if contents.environment != old.environment:
            stored = {ENV_PREFIX + name: decode(text) for name, text in contents.environment.items()}
            self.env = self._options.env | stored
        if contents.secrets != old.secrets:
            before = self.secrets.readable
            values = {name: self._value_or_none(name, stored) for name, stored in contents.secrets.items()}
            self.secrets = _Secrets({**self._options.secrets, **values})
            self._former |= {name: value for name, value in before.items() if self.secrets.readable.get(name) != value}
            self._former = dict(list(self._former.items())[-MAX_STORED_VALUES:])

    def _value_or_none(self, name: str, stored: str) -> str | None:
        try:
            return self._decrypt("secret", name, stored).value
        except Undecryptable as error:
            log.error("%s", error)
            return None

    def _decrypt(self, purpose: Purpose, name: str, stored: str) -> Decrypted:
        if decrypted := self._keyring.decrypt(purpose, name, stored):
            return decrypted
        raise Undecryptable(purpose, name)

    def redactor(self, references: Iterable[str]) -> Redactor:
        """For a task that was given these secrets, each written as after `workflow.secrets.`."""
        return Redactor(references, self.secrets.readable, self._former)

    def variable_for(self, kind: ValueKind, name: str) -> str | None:
        """The process variable that gives this name a value, if one does."""
        variable = _PREFIXES[kind] + name
        return variable if variable in self._options.variables else None

    async def values(self, kind: ValueKind) -> Mapping[str, str]:
        await self.catch_up()
        if kind == "secret":
            return self.secrets
        return {name.removeprefix(ENV_PREFIX): value for name, value in self.env.items() if name.startswith(ENV_PREFIX)}

    async def value(self, kind: ValueKind, name: str) -> str:
        if (value := (await self.values(kind)).get(name)) is None:
            raise _no_such(kind, name)
        return value

    async def put(self, kind: ValueKind, name: str, value: str) -> None:
        if violations := list(_check(kind, name, value)):
            raise Invalid(violations)
        if (size := len(value.encode())) > MAX_VALUE_BYTES:
            raise TooLarge(f"The value is {size} bytes; the limit is {MAX_VALUE_BYTES}.")
        if kind == "secret":
            self._require_key()
        stored = self._keyring.encrypt("secret", name, value) if kind == "secret" else to_text(value)
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            if len(await vault.names(connection, kind) | {name}) > MAX_STORED_VALUES:
                raise Conflict(f"There are {MAX_STORED_VALUES} stored {_NOUNS[kind]}s, which is the limit. Delete one.")
            await vault.put(connection, kind, {name: stored})

    async def delete(self, kind: ValueKind, name: str) -> None:
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            if not name_problem(name) and await vault.remove(connection, kind, name):
                await tags.forget(connection, kind, name)
            elif variable := self.variable_for(kind, name):
                raise Conflict(f"{name} comes from the variable {variable}. Unset that and restart the server.")
            else:
                raise _no_such(kind, name)

    def for_storage(self, webhook: Webhook) -> Webhook:
        """Without a key, a webhook's secret stays in the clear."""
        if not self._keyring.has_key:
            return webhook
        return webhook._replace(secret=self._keyring.encrypt("webhook", webhook.name, webhook.secret))

    def signing_secret(self, stored: Webhook) -> str:
        if not is_encrypted(stored.secret):
            return stored.secret
        return self._decrypt("webhook", stored.name, stored.secret).value

    async def re_encrypt(self) -> ReEncrypted:
        """Put everything under the first key, so that the others can be dropped. Count what was not under it."""
        self._require_key()
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            secrets = {
                name: self._keyring.encrypt("secret", name, decrypted.value)
                for name, stored in (await vault.contents(connection)).secrets.items()
                if not (decrypted := self._decrypt("secret", name, stored)).by_first_key
            }
            webhooks = [
                self.for_storage(each._replace(secret=self.signing_secret(each)))
                for each in await handlers.all_webhooks(connection)
                if not (is_encrypted(each.secret) and self._decrypt("webhook", each.name, each.secret).by_first_key)
            ]
            await vault.put(connection, "secret", secrets)
            await handlers.put_webhooks(connection, webhooks)
        return ReEncrypted(len(secrets), len(webhooks))

    def _require_key(self) -> None:
        if not self._keyring.has_key:
            raise Conflict(
                f"Secrets are stored encrypted, and this server has no key. {HOW_TO_MAKE_A_KEY} "
                "Set PODIUM_SECRET_KEYS to it on every server, and restart them."
            )


def _check(kind: ValueKind, name: str, value: str) -> Iterator[Violation]:
    yield from check_name("key", name)
    if any(character in name for character in ".{}"):
        yield Violation("key", "cannot hold '.', '{' or '}', since no expression could then name it")
    if kind == "secret" and not value:
        yield Violation("", "The body is the secret's value, and cannot be empty.")


def _no_such(kind: ValueKind, name: str) -> NotFound:
    return NotFound(f"No such {_NOUNS[kind]} found by name: {name}")
