"""This server's cache of the live access keys, which lets it check a token without a query.

One loop reloads the keys. A request can only wake that loop, which is rate-limited, and nothing is cached for a
credential that fails. So bad credentials cannot load the database or fill memory.
"""

import asyncio
import logging
import math
import time

from podium_engine.features.access import queries as access_queries
from podium_engine.features.access.credentials import is_secret_of, issue_token, parse_token
from podium_engine.features.access.model import AccessKey, Caller
from podium_engine.model.errors import Unauthenticated, Unavailable
from podium_engine.model.payload import iso_time
from podium_engine.model.records import is_id
from podium_engine.store.database import Database

log = logging.getLogger(__name__)

REFRESH_SECONDS = 1.0
# An older cache is never trusted, so this is the longest that a revoked key can still work.
MAX_AGE_SECONDS = 5.0
MIN_GAP_SECONDS = 0.1
_MAX_WAIT_SECONDS = 5.0


class Keyring:
    def __init__(self, database: Database, token_seconds: int) -> None:
        self._database = database
        self._token_seconds = token_seconds
        self._keys: dict[str, AccessKey] = {}
        # The valid tokens seen since the last reload, with their callers and expiry times.
        self._checked: dict[str, tuple[Caller, int]] = {}
        # The start times of the last reload and of the last successful one.
        self._tried_at = self._read_at = -math.inf
        self._is_failing = False
        self._database_ahead_ms = 0.0
        self._read_ended = asyncio.Event()
        self.wakeup = asyncio.Event()

    async def refresh(self) -> float:
        await asyncio.sleep(max(self._tried_at + MIN_GAP_SECONDS - time.monotonic(), 0))
        self._tried_at = time.monotonic()
        try:
            async with self._database.reading() as connection:
                keys, database_ms = await access_queries.live_keys(connection)
            if not keys and (self._keys or self._read_at == -math.inf):
                log.warning("Authentication is on, but there is no key. Make one with `podium keys create`.")
            self._keys, self._checked = {key.id: key for key in keys}, {}
            self._read_at, self._database_ahead_ms = self._tried_at, database_ms - time.monotonic() * 1000
        finally:
            self._is_failing = self._read_at != self._tried_at
            self._read_ended.set()
            self._read_ended.clear()
        return REFRESH_SECONDS

    async def catch_up(self) -> None:
        """Return once the cache has everything that was committed before this call."""
        asked_at = time.monotonic()
        self.wakeup.set()
        try:
            async with asyncio.timeout(_MAX_WAIT_SECONDS):
                while self._read_at < asked_at and not self._is_failing:
                    await self._read_ended.wait()
        except TimeoutError:
            pass
        if self._read_at < asked_at:
            raise Unavailable("The keys cannot be read from the database, so the caller cannot be checked.")

    def distrust_cache(self) -> None:
        """Make the next check of a credential wait for a reload."""
        self._read_at = min(self._read_at, time.monotonic() - MAX_AGE_SECONDS)

    async def key_with_secret(self, key_id: str, secret: str) -> AccessKey:
        key = await self._key(key_id)
        if not key or not is_secret_of(key, secret):
            # Given a code that asks it to renew the token, the Python SDK would retry for ever.
            raise Unauthenticated("INVALID_CREDENTIALS", "The key id or its secret is wrong, or the key is revoked.")
        if key.expires_at is not None and key.expires_at <= self._now():
            raise Unauthenticated("INVALID_CREDENTIALS", f"The key expired at {iso_time(key.expires_at)}.")
        return key

    async def new_token(self, key_id: str, secret: str) -> str:
        key = await self.key_with_secret(key_id, secret)
        expires_at = self._now() + self._token_seconds * 1000
        return issue_token(key, secret, min(expires_at, key.expires_at or expires_at))

    async def caller_with_token(self, text: str) -> Caller:
        caller, expires_at = (not self._is_stale() and self._checked.get(text)) or await self._check(text)
        if expires_at <= self._now():
            raise Unauthenticated("EXPIRED_TOKEN", "The token has expired. Get another from POST /api/token.")
        return caller

    async def _check(self, text: str) -> tuple[Caller, int]:
        token = parse_token(text)
        key = await self._key(token.key_id) if token else None
        if not token or not key or not token.was_issued_for(key):
            raise Unauthenticated("INVALID_TOKEN", "The token is not one of this server's, or its key is revoked.")
        checked = self._checked[text] = Caller.with_key(key), int(token.expires_at)
        return checked

    def _is_stale(self) -> bool:
        return time.monotonic() - self._read_at > MAX_AGE_SECONDS

    async def _key(self, key_id: str) -> AccessKey | None:
        # An unknown key may have been made a moment ago, by a command or on another server.
        if (self._is_stale() or key_id not in self._keys) and is_id(key_id):
            await self.catch_up()
        return self._keys.get(key_id)

    def _now(self) -> int:
        return self._database.clock(round(time.monotonic() * 1000 + self._database_ahead_ms))
