"""Secrets and environment values. Those in the database override those in the process's environment.

Each server caches them all, as of one catalog revision. Every change increments the revision, and every commit batch
already reads it. So a change takes effect on every server as soon as it commits, with no extra query.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from podium_engine.definitions.checks import check_name
from podium_engine.expressions.secrets.redaction import Redactor, redaction_warning
from podium_engine.expressions.secrets.values import Secrets
from podium_engine.features.secrets import queries
from podium_engine.features.secrets.keyring import HOW_TO_MAKE_A_KEY, Decrypted, Keyring, Purpose, is_encrypted
from podium_engine.features.secrets.model import ValueList, ValueView
from podium_engine.features.secrets.queries import Contents, Former, ValueKind
from podium_engine.features.tags import queries as tag_queries
from podium_engine.model.errors import CannotStart, Conflict, Invalid, NotFound, TooLarge, Unavailable, Violation
from podium_engine.model.http.preconditions import UNCONDITIONAL, Precondition
from podium_engine.model.payload import decode, to_text
from podium_engine.model.wire import name_problem
from podium_engine.runtime.options import ENV_PREFIX, SECRET_PREFIX, Options
from podium_engine.store import definitions
from podium_engine.store import webhooks as stored_webhooks
from podium_engine.store.database import Connection, Database
from podium_engine.store.webhooks import Webhook

log = logging.getLogger(__name__)

MAX_VALUE_BYTES = 64 * 1024
MAX_STORED_VALUES = 2000
# The limit for each secret. All former values together are limited to MAX_STORED_VALUES.
MAX_FORMER_VALUES = 20
MAX_LISTED_CHARACTERS = 200

_NOUNS = {"secret": "secret", "environment": "environment value"}
_PREFIXES = {"secret": SECRET_PREFIX, "environment": ENV_PREFIX}


class Undecryptable(Unavailable):
    """This server lacks the key. Another may have it, so work that needs the secret is retried and does not fail."""

    def __init__(self, purpose: Purpose, name: str) -> None:
        what = f"secret {name!r}" if purpose == "secret" else f"secret of the webhook {name!r}"
        super().__init__(
            f"The stored {what} cannot be decrypted with any key in PODIUM_SECRET_KEYS. "
            "Add the key that encrypted it to that list, on every server."
        )


class ReEncrypted(NamedTuple):
    secrets: int
    webhooks: int


class _Secrets(Secrets):
    def unreadable(self, name: str) -> Exception:
        return Undecryptable("secret", name)


class Vault:
    def __init__(self, database: Database, options: Options) -> None:
        self._database = database
        self._options = options
        self._keyring = Keyring(options.secret_keys)
        self._contents = Contents(-1, {}, {}, [])
        # Both are replaced and never mutated. Outside a commit batch, call `catch_up` before reading them.
        self.env = options.env
        self.secrets: Secrets = _Secrets(options.secrets)

    @property
    def has_key(self) -> bool:
        return self._keyring.has_key

    async def open(self) -> None:
        """Load the values, or raise `CannotStart` if one is unusable. Call this once, after the database has opened."""
        given = self.env | {SECRET_PREFIX + name: value for name, value in self._options.secrets.items()}
        for variable, value in given.items():
            try:
                (variable + value).encode()
            except UnicodeEncodeError:
                raise CannotStart(f"The variable {ascii(variable)[1:-1]} is not UTF-8. Give it as base64.") from None
        async with self._database.reading() as connection:
            contents, webhooks = await queries.contents(connection), await stored_webhooks.all_webhooks(connection)
        try:
            for name, stored in contents.secrets.items():
                self._decrypt("secret", name, stored)
            for webhook in webhooks:
                self.signing_secret(webhook)
        except Undecryptable as error:
            raise CannotStart(str(error)) from None
        self._adopt(contents)
        for name, value in self._options.secrets.items():
            if warning := redaction_warning(f"The secret {name}", value):
                log.warning("%s", warning)

    async def refresh(self, connection: Connection, catalog_revision: int) -> None:
        """Reload the values if the revision has changed. Every commit batch calls this before it decides or claims."""
        await self._refresh(connection, catalog_revision, self._contents)

    async def catch_up(self) -> None:
        """Load every change that has been committed. This costs a database read."""
        held = self._contents
        async with self._database.reading() as connection:
            await self._refresh(connection, await queries.revision(connection), held)

    async def _refresh(self, connection: Connection, revision: int, held_before: Contents) -> None:
        if revision != self._contents.revision:
            contents = await queries.contents(connection)
            # Discard a read if a concurrent one has loaded newer contents. With no concurrent read, a lower revision
            # means that the database was restored.
            if contents.revision > self._contents.revision or self._contents is held_before:
                self._adopt(contents)

    def _adopt(self, contents: Contents) -> None:
        old, self._contents = self._contents, contents
        if contents.environment != old.environment:
            stored = {ENV_PREFIX + name: decode(text) for name, text in contents.environment.items()}
            self.env = self._options.env | stored
        if (contents.secrets, contents.former) != (old.secrets, old.former):
            values = {name: self._value_or_none(name, stored) for name, stored in contents.secrets.items()}
            self.secrets = _Secrets({**self._options.secrets, **values}, self._former_values(contents))

    def _former_values(self, contents: Contents) -> dict[str, list[str]]:
        """Return the values that tasks may have been given earlier: overridden variables and replaced secrets."""
        former = {name: [value] for name, value in self._options.secrets.items()}
        for _, name, stored in reversed(contents.former):
            if decrypted := self._keyring.decrypt("secret", name, stored):
                former.setdefault(name, []).append(decrypted.value)
        return former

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
        """Return a redactor for these secrets, each written as it follows `workflow.secrets.` in an expression."""
        return Redactor(references, self.secrets)

    async def redactor_of_all(self) -> Redactor:
        """Return a redactor for what a person has typed, which may quote any secret. This costs a database read."""
        await self.catch_up()
        return self.redactor(self.secrets.every_name())

    async def redacted(self, reason: str | None) -> str | None:
        """Return an operator's reason as it may be stored."""
        return reason and (await self.redactor_of_all()).text(reason)

    def variable_for(self, kind: ValueKind, name: str) -> str | None:
        """Return the name of the environment variable that supplies this value, if there is one."""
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

    async def describe_all(self, kind: ValueKind) -> ValueList:
        views = [self._view(kind, name, MAX_LISTED_CHARACTERS) for name in sorted(await self.values(kind))]
        return ValueList(can_store=kind != "secret" or self.has_key, results=views)

    async def describe(self, kind: ValueKind, name: str) -> tuple[ValueView, str]:
        """Return the view, and the text that its ETag is made from."""
        await self.catch_up()
        if (version := self._version(kind, name, self._contents.of(kind).get(name))) is None:
            raise _no_such(kind, name)
        return self._view(kind, name), version

    def _view(self, kind: ValueKind, name: str, max_characters: int | None = None) -> ValueView:
        view = ValueView(name, name in self._contents.of(kind), self.variable_for(kind, name))
        if kind == "secret":
            view.unreadable = not self.secrets.knows_of(name)
        else:
            value = self.env[ENV_PREFIX + name]
            view.value = value[:max_characters]
            view.truncated = len(view.value) < len(value)
        return view

    def _version(self, kind: ValueKind, name: str, stored: str | None) -> str | None:
        """Return the text that an ETag is made from. A secret's ciphertext lets nobody test a guess at its value."""
        source = stored or self.variable_for(kind, name)
        return source and f"{kind}:{name}:{source}"

    async def put(self, kind: ValueKind, name: str, value: str, precondition: Precondition = UNCONDITIONAL) -> None:
        if violations := list(_check(kind, name, value)):
            raise Invalid(violations)
        if (size := len(value.encode())) > MAX_VALUE_BYTES:
            raise TooLarge(f"The value is {size} bytes; the limit is {MAX_VALUE_BYTES}.")
        if kind == "secret":
            self._require_key()
        stored = self._keyring.encrypt("secret", name, value) if kind == "secret" else to_text(value)
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            if len(await queries.names(connection, kind) | {name}) > MAX_STORED_VALUES:
                raise Conflict(f"There are {MAX_STORED_VALUES} stored {_NOUNS[kind]}s, which is the limit. Delete one.")
            # A caller whose answer was lost repeats the write with its old ETag, and succeeds (RFC 9110, 13.1.1).
            old = await queries.stored_value(connection, kind, name)
            if old is None or value != (self._value_or_none(name, old) if kind == "secret" else decode(old)):
                precondition.check(f"{_NOUNS[kind]} {name}", self._version(kind, name, old))
            if kind == "secret":
                await self._save_former_value(connection, name, value)
            await queries.put(connection, kind, {name: stored})
        if kind == "secret" and (warning := redaction_warning(f"The secret {name}", value)):
            log.warning("%s", warning)

    async def _save_former_value(self, connection: Connection, name: str, new_value: str | None) -> None:
        """Save a secret's current value for redaction.

        Call this after `begin_change` and before changing the secret.
        """
        contents = await queries.contents(connection)
        if (stored := contents.secrets.get(name)) is None or (
            new_value and self._value_or_none(name, stored) == new_value
        ):
            return
        await queries.put_former(connection, [Former(contents.revision, name, stored)])
        own = [each for each in contents.former if each.name == name]
        surplus = own[: 1 - MAX_FORMER_VALUES] or contents.former[: 1 - MAX_STORED_VALUES]
        await queries.remove_former(connection, [each.revision for each in surplus])

    async def delete(self, kind: ValueKind, name: str, precondition: Precondition = UNCONDITIONAL) -> None:
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            if not name_problem(name) and (old := await queries.stored_value(connection, kind, name)):
                precondition.check(f"{_NOUNS[kind]} {name}", self._version(kind, name, old))
            if kind == "secret":
                await self._save_former_value(connection, name, None)
            if not name_problem(name) and await queries.remove(connection, kind, name):
                await tag_queries.forget(connection, kind, name)
            elif variable := self.variable_for(kind, name):
                raise Conflict(f"{name} comes from the variable {variable}. Unset that and restart the server.")
            else:
                raise _no_such(kind, name)

    def for_storage(self, webhook: Webhook) -> Webhook:
        """Return the webhook with its secret encrypted. If the server has no key, the secret stays plaintext."""
        if not self._keyring.has_key:
            return webhook
        return webhook._replace(secret=self._keyring.encrypt("webhook", webhook.name, webhook.secret))

    def signing_secret(self, stored: Webhook) -> str:
        if not is_encrypted(stored.secret):
            return stored.secret
        return self._decrypt("webhook", stored.name, stored.secret).value

    async def re_encrypt(self) -> ReEncrypted:
        """Re-encrypt everything with the first key, so that the others can be removed.

        Return how many values needed it.
        """
        self._require_key()
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            contents = await queries.contents(connection)
            secrets = {
                name: self._keyring.encrypt("secret", name, decrypted.value)
                for name, stored in contents.secrets.items()
                if not (decrypted := self._decrypt("secret", name, stored)).by_first_key
            }
            webhooks = [
                self.for_storage(each._replace(secret=self.signing_secret(each)))
                for each in await stored_webhooks.all_webhooks(connection)
                if not (is_encrypted(each.secret) and self._decrypt("webhook", each.name, each.secret).by_first_key)
            ]
            former = [
                each._replace(value=self._keyring.encrypt("secret", each.name, found.value))
                for each in contents.former
                if (found := self._keyring.decrypt("secret", each.name, each.value)) and not found.by_first_key
            ]
            await queries.put(connection, "secret", secrets)
            await queries.put_former(connection, former)
            await stored_webhooks.put_webhooks(connection, webhooks)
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
