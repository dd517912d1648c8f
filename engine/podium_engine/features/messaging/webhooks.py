"""Storing webhooks, and receiving their signed calls."""

import asyncio
import logging
import re
from collections.abc import Mapping
from typing import Literal
from urllib.parse import unquote_to_bytes, urlsplit

from podium_engine.definitions.checks import check_name
from podium_engine.expressions.secrets.references import seal
from podium_engine.features.messaging.health import queries as health_queries
from podium_engine.features.messaging.health.model import WebhookHealth
from podium_engine.features.secrets.keyring import HOW_TO_MAKE_A_KEY, is_encrypted
from podium_engine.features.secrets.service import Undecryptable, Vault
from podium_engine.model.changes import Changes
from podium_engine.model.errors import Conflict, Invalid, NotFound, Unavailable, Violation
from podium_engine.model.http.charsets import CharsetError, charset_of, decode_text
from podium_engine.model.http.foreign_json import without_lone_surrogates
from podium_engine.model.http.preconditions import UNCONDITIONAL, Precondition
from podium_engine.model.ids import Ids
from podium_engine.model.messages import FOR_HANDLERS, Origin, Publication
from podium_engine.model.payload import to_text
from podium_engine.model.records import Outgoing, Receipt, receipt_key
from podium_engine.model.wire import Wire, name_problem, parse
from podium_engine.model.wire.large_bodies import check_decodable
from podium_engine.net.brokers import WebhookTarget
from podium_engine.net.signatures import check_github, check_standard, new_secret, standard_key
from podium_engine.runtime.protocols import SaveChanges
from podium_engine.store import definitions, receipts
from podium_engine.store import webhooks as stored_webhooks
from podium_engine.store.database import Connection, Database
from podium_engine.store.webhooks import Webhook
from podium_engine.views.message_secrets import redactor_of

log = logging.getLogger(__name__)

_HOW_TO_SET_A_KEY = f"{HOW_TO_MAKE_A_KEY} Set PODIUM_SECRET_KEYS to it on every server, and restart them."
_CHECKS = {"standard": check_standard, "github": check_github}
_MIN_SECRET_LENGTH = 16
_ENCODED_URL = re.compile(r"[!-~]+")


class WebhookRequest(Wire, kw_only=True):
    url: str | None = None
    scheme: Literal["standard", "github"] | None = None
    secret: str | None = None


class Webhooks:
    def __init__(
        self, database: Database, vault: Vault, ids: Ids, save: SaveChanges, outbox_wakeup: asyncio.Event
    ) -> None:
        self._database = database
        self._vault = vault
        self._ids = ids
        self._save = save
        self._outbox_wakeup = outbox_wakeup

    async def put(
        self, name: str, request: WebhookRequest, precondition: Precondition = UNCONDITIONAL
    ) -> tuple[Webhook, str | None]:
        """Create or update a webhook, keeping omitted fields. Return it as stored, and its secret if just generated."""
        if violations := list(check_name("name", name)):
            raise Invalid(violations)
        vault = self._vault
        async with self._database.transaction() as connection:
            # This lock keeps a concurrent re-encryption from writing the old row back.
            await definitions.begin_change(connection)
            old = await stored_webhooks.webhook(connection, name)
            secret = request.secret or (vault.signing_secret(old) if old else new_secret())
            url = old.url if old and request.url is None else request.url
            webhook = Webhook(name, url or None, request.scheme or (old.scheme if old else "standard"), secret)
            # A caller cannot read the secret to see whether its write went through. So the repeat of a conditional
            # write that gave the secret succeeds without a change, as RFC 9110 allows.
            if old and request.secret and precondition != UNCONDITIONAL and self._holds(old, webhook):
                return old, None
            precondition.check(f"webhook {name}", old and tagged_text(old))
            if violations := _check(webhook):
                raise Invalid(violations)
            # Without a key, a webhook whose secret is stored unencrypted may still change its other fields.
            if not self._vault.has_key and not (old and old.secret == secret):
                raise Conflict(
                    f"A webhook's secret is stored encrypted, and this server has no key. {_HOW_TO_SET_A_KEY}"
                )
            await stored_webhooks.put_webhooks(connection, [stored := vault.for_storage(webhook)])
        return stored, None if request.secret or old else secret

    def _holds(self, stored: Webhook, webhook: Webhook) -> bool:
        try:
            return stored._replace(secret=self._vault.signing_secret(stored)) == webhook
        except Undecryptable:
            return False

    async def encrypt_stored_secrets(self) -> None:
        """Encrypt the secrets that an earlier release stored unencrypted for lack of a key. Called at start-up."""
        if not (unencrypted := _unencrypted(await self.all())):
            return
        if not self._vault.has_key:
            names = ", ".join(each.name for each in unencrypted)
            log.warning("The secrets of these webhooks are stored in the clear: %s. %s", names, _HOW_TO_SET_A_KEY)
            return
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            unencrypted = _unencrypted(await stored_webhooks.all_webhooks(connection))
            await stored_webhooks.put_webhooks(connection, [self._vault.for_storage(each) for each in unencrypted])

    async def all(self) -> list[Webhook]:
        async with self._database.reading() as connection:
            return await stored_webhooks.all_webhooks(connection)

    async def with_health(self) -> list[tuple[Webhook, WebhookHealth]]:
        async with self._database.reading() as connection:
            stored = await stored_webhooks.all_webhooks(connection)
            return list(zip(stored, await health_queries.of_webhooks(connection, stored), strict=True))

    async def named(self, name: str) -> Webhook:
        async with self._database.reading() as connection:
            return await _named(connection, name)

    async def target(self, name: str) -> WebhookTarget | None:
        """Return what is needed to call this webhook, or None if it does not exist or has no URL."""
        async with self._database.reading() as connection:
            webhook, now = await stored_webhooks.webhook(connection, name), await connection.now()
        if not webhook or not webhook.url:
            return None
        return WebhookTarget(webhook.url, self._vault.signing_secret(webhook), now)

    async def delete(self, name: str, precondition: Precondition = UNCONDITIONAL) -> None:
        async with self._database.transaction() as connection:
            await definitions.begin_change(connection)
            precondition.check(f"webhook {name}", tagged_text(await _named(connection, name)))
            await stored_webhooks.delete_webhook(connection, name)

    async def receive(self, name: str, headers: Mapping[str, str], body: bytes) -> tuple[str, bool]:
        """Store a call for the handlers of `webhook:<name>`. Return its id, and whether it is a duplicate."""
        event = f"webhook:{name}"
        async with self._database.reading() as connection:
            webhook = None if name_problem(name) else await stored_webhooks.webhook(connection, name)
            now = await connection.now()
        # An outgoing webhook accepts no calls, or the messages that Podium signs for it could be replayed here.
        if not webhook or webhook.url:
            raise takes_no_calls(name)
        message_id = _CHECKS[webhook.scheme](self._vault.signing_secret(webhook), headers, body, now)
        if violations := list(check_name("webhook-id", message_id)):
            raise Invalid(violations)
        text = _json_text(body, headers.get("content-type", ""))
        for _ in check_decodable(text.encode()):
            await asyncio.sleep(0)
        await self._vault.catch_up()
        payload, uses = seal(redactor_of(self._vault.secrets).data(parse(text)))
        message = Publication("Webhook", payload, uses, message_id=message_id)
        key, changes = receipt_key("webhook", name, message_id), Changes()
        async with self._database.transaction() as connection:
            found = await receipts.lock(connection, [key])
            if key not in found:
                raise Unavailable("Another request with the same webhook id is in progress.")
            if found[key]:
                origin, detail = Origin(event, message_id, ""), "This call has been made before."
                changes.record(origin, "DUPLICATE", detail, id=self._ids.new(now), run_id=None, now=now)
            else:
                changes.receipts.append(Receipt(key, None, now))
                row = Outgoing(self._ids.new(now), None, None, FOR_HANDLERS + event, None, now, 0, to_text(message))
                changes.outgoing.append(row)
            await self._save(connection, changes)
        self._outbox_wakeup.set()
        return message_id, found[key] is not None


def tagged_text(stored: Webhook) -> str:
    """Return the text from which the ETag is computed. It has the stored secret, so it must not be shown."""
    return to_text(list(stored))


async def _named(connection: Connection, name: str) -> Webhook:
    if name_problem(name) or not (webhook := await stored_webhooks.webhook(connection, name)):
        raise NotFound(f"No such webhook: {name}")
    return webhook


def _unencrypted(stored: list[Webhook]) -> list[Webhook]:
    return [each for each in stored if not is_encrypted(each.secret)]


def _json_text(body: bytes, content_type: str) -> str:
    """By default GitHub sends its JSON as one field of a form."""
    charset = charset_of(content_type) or "utf-8"
    try:
        if body.startswith(b"payload="):
            body = unquote_to_bytes(body.removeprefix(b"payload=").partition(b"&")[0].replace(b"+", b" "))
        return without_lone_surrogates(decode_text(body, charset))
    except CharsetError as error:
        raise Invalid([Violation("body", f"cannot be read: {error}")]) from None


def _check(webhook: Webhook) -> list[Violation]:
    violations = list(check_name("secret", webhook.secret))
    try:
        if len(standard_key(webhook.secret) if webhook.scheme == "standard" else webhook.secret) < _MIN_SECRET_LENGTH:
            violations.append(Violation("secret", f"must have at least {_MIN_SECRET_LENGTH} bytes"))
    except ValueError:
        violations.append(Violation("secret", "must be base64, usually after 'whsec_'. Leave it out to be given one"))
    if webhook.url and not _is_web_address(webhook.url):
        violations.append(Violation("url", "must be an http or https URL, percent-encoded"))
    if webhook.url and webhook.scheme != "standard":
        violations.append(Violation("scheme", "must be standard for a webhook with a URL"))
    return violations


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            parts.scheme in ("http", "https")
            and bool(parts.hostname)
            and parts.port != 0
            and _ENCODED_URL.fullmatch(url) is not None
        )
    except ValueError:
        return False


def takes_no_calls(name: str) -> NotFound:
    return NotFound(f"No webhook named {name} takes calls.")
