"""People's sessions, which every server of a database shares.

A session's token is random and is not stored. Its row is found by one hash of the token, and is encrypted with
another, so a copy of the database gives neither a session nor the provider's tokens.

A request that finds its session's check due asks the provider about the person before it goes on. Many providers
accept a refresh token only once, so one server does that under a lease, while any other waits for the result.
"""

import asyncio
import contextlib
import hmac
import re
import secrets
import time

import msgspec
from joserfc import jwe
from joserfc.jwk import OctKey

from podium_engine.features.access.sso import queries
from podium_engine.features.access.sso.client import Client
from podium_engine.features.access.sso.identities import Identity, groups_in, identity_in
from podium_engine.features.access.sso.model import OidcOptions
from podium_engine.features.access.sso.provider import TIMEOUT_SECONDS, Refused, Tokens
from podium_engine.features.access.sso.queries import Session
from podium_engine.model.errors import Forbidden, Full, Unauthenticated, Unavailable
from podium_engine.store.database import Database

PREFIX = "podium_session_"
_TOKEN = re.compile(rf"{PREFIX}[0-9a-f]{{64}}")
# Longer than the calls of one check can take.
_LEASE_MS = 8 * TIMEOUT_SECONDS * 1000
_MAX_WAIT_SECONDS = 2 * TIMEOUT_SECONDS
_POLL_SECONDS = 0.1
# Anyone can send a token or a code, so neither may take many connections.
_READS_AT_ONCE = 2
_SIGN_INS_AT_ONCE = 32


class _Content(msgspec.Struct):
    subject: str
    name: str
    groups: list[str]
    tokens: Tokens


class _Registry(jwe.JWERegistry):
    max_ciphertext_length = 4 * 1024 * 1024


class Sessions:
    def __init__(self, database: Database, client: Client, options: OidcOptions) -> None:
        self._database = database
        self.client = client
        self._options = options
        self._registry = _Registry(algorithms=["dir", "A256GCM"])
        self._reading = asyncio.Semaphore(_READS_AT_ONCE)
        self._signing_in = asyncio.Semaphore(_SIGN_INS_AT_ONCE)
        # The checks under way on this server, by session.
        self._checks: dict[str, asyncio.Task[_Content]] = {}

    async def open(self, redirect_uri: str, code: str, verifier: str) -> tuple[str, Identity, int]:
        """Exchange the provider's code for a session. Return its token, the person, and the time at which it ends."""
        if self._signing_in.locked():
            raise Full("Too many sign-ins are under way. Try again shortly.")
        async with self._signing_in:
            try:
                tokens, claims = await self.client.redeem(redirect_uri, code, verifier)
            except Refused as error:
                raise Unauthenticated("INVALID_CREDENTIALS", f"The sign-in failed at the provider: {error}.") from None
        identity, token = identity_in(claims, self._options), PREFIX + secrets.token_hex(32)
        content = self._encrypt(token, _Content(identity.subject, identity.name, list(identity.groups), tokens))
        async with self._database.transaction() as connection:
            now = await connection.now()
            expires_at = now + self._options.session_seconds * 1000
            session = Session(self._key_of(token), content, self._next_check(now, tokens), 0, expires_at)
            await queries.add(connection, session, now)
        return token, identity, expires_at

    async def identity_of(self, token: str) -> Identity:
        session, now = await self._find(token)
        if now < session.check_at:
            content = self._decrypt(token, session)
        else:
            if not (check := self._checks.get(session.key)):
                check = self._checks[session.key] = asyncio.create_task(self._check(token))
                check.add_done_callback(lambda _: self._checks.pop(session.key))
            # A caller who hangs up must not lose the new refresh token.
            content = await asyncio.shield(check)
        if not (identity := self._identity(content)).grants:
            raise _ended(f"{identity.name} is no longer in a group that has a role in Podium.")
        return identity

    async def close(self, token: str) -> Identity | None:
        """End a session, and return whose it was. Return None if there is none."""
        try:
            await self._find(token)
        except Unauthenticated:
            return None
        if not (session := await self._remove(token)):
            return None
        content = self._decrypt(token, session)
        with contextlib.suppress(Unavailable):
            await self.client.revoke(content.tokens)
        return self._identity(content)

    async def _check(self, token: str) -> _Content:
        give_up_at = time.monotonic() + _MAX_WAIT_SECONDS
        while time.monotonic() < give_up_at:
            session, now = await self._find(token)
            if now < session.check_at:
                return self._decrypt(token, session)
            leased = session._replace(leased_until=now + _LEASE_MS)
            if session.leased_until <= now and await self._replace(session, leased):
                return await self._ask_provider(token, leased, now)
            await asyncio.sleep(_POLL_SECONDS)
        raise Unavailable("Another server is still asking the sign-in provider about this session.")

    async def _ask_provider(self, token: str, session: Session, now: int) -> _Content:
        content = self._decrypt(token, session)

        async def save(**changes: int) -> None:
            nonlocal session
            new = session._replace(content=self._encrypt(token, content), **changes)  # type: ignore[arg-type]
            await self._replace(session, new)
            session = new

        async def keep(tokens: Tokens) -> None:
            content.tokens = tokens
            await save()

        try:
            claims = await self.client.ask_again(content.subject, content.tokens, keep)
            content.groups = groups_in(claims, self._options)
        except (Refused, Forbidden) as error:
            await self._remove(token)
            raise _ended(f"The provider did not renew the session: {str(error).removesuffix('.')}.") from None
        except Unavailable:
            await save(leased_until=0)
            raise
        if self._identity(content).grants:
            await save(leased_until=0, check_at=self._next_check(now, content.tokens))
        else:
            await self._remove(token)
        return content

    async def _find(self, token: str) -> tuple[Session, int]:
        if _TOKEN.fullmatch(token):
            async with self._reading, self._database.reading() as connection:
                session, now = await queries.find(connection, self._key_of(token))
            if session and session.expires_at <= now:
                raise Unauthenticated("EXPIRED_TOKEN", "The session has expired. Sign in again.")
            if session:
                return session, now
        raise _ended("The session has ended.")

    async def _replace(self, old: Session, new: Session) -> bool:
        async with self._database.transaction() as connection:
            return await queries.replace(connection, old, new)

    async def _remove(self, token: str) -> Session | None:
        async with self._database.transaction() as connection:
            return await queries.remove(connection, self._key_of(token))

    def _next_check(self, now: int, tokens: Tokens) -> int:
        """The provider's word holds no longer than its access token."""
        seconds = self._options.recheck_seconds
        return now + round(1000 * min(seconds, max(tokens.expires_in or seconds, 1)))

    def _identity(self, content: _Content) -> Identity:
        return Identity(content.subject, content.name, content.groups, self._options.grants)

    def _derived(self, token: str, purpose: str) -> bytes:
        """Changing the issuer or the client changes these values, and so ends every session."""
        context = f"{purpose} {self._options.issuer.rstrip('/')} {self._options.client_id}"
        return hmac.digest(token.encode(), context.encode(), "sha256")

    def _key_of(self, token: str) -> str:
        return self._derived(token, "row").hex()

    def _encrypt(self, token: str, content: _Content) -> str:
        key, header = OctKey.import_key(self._derived(token, "content")), {"alg": "dir", "enc": "A256GCM"}
        return jwe.encrypt_compact(header, msgspec.json.encode(content), key, registry=self._registry)

    def _decrypt(self, token: str, session: Session) -> _Content:
        key = OctKey.import_key(self._derived(token, "content"))
        plaintext = jwe.decrypt_compact(session.content, key, registry=self._registry).plaintext
        return msgspec.json.decode(plaintext or b"", type=_Content)


def _ended(cause: str) -> Unauthenticated:
    return Unauthenticated("INVALID_TOKEN", f"{cause} Sign in again.")
