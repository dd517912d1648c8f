"""Who is behind a person's session or a service's JWT."""

import time
from typing import NamedTuple

from cachetools import LRUCache

from podium_engine.features.access.sso.client import Client
from podium_engine.features.access.sso.identities import Identity, identity_in
from podium_engine.features.access.sso.model import OidcOptions
from podium_engine.features.access.sso.provider import Provider
from podium_engine.features.access.sso.sessions import PREFIX, Sessions
from podium_engine.features.access.sso.verifier import Verifier, expired
from podium_engine.model.errors import Unauthenticated
from podium_engine.runtime.background import Loop
from podium_engine.store.database import Database

# The total length of the JWTs that are remembered.
_CACHE_BYTES = 4 * 1024 * 1024


class _Verified(NamedTuple):
    identity: Identity
    expires_at: float
    generation: int
    size: int


class SingleSignOn:
    def __init__(self, database: Database, options: OidcOptions) -> None:
        self.options = options
        provider = Provider(options)
        self.verifier = Verifier(provider, options)
        # None if only services use the provider.
        self.sessions: Sessions | None = None
        if options.client_id:
            self.sessions = Sessions(database, Client(provider, self.verifier, options, options.client_id), options)
        self._verified = LRUCache[str, _Verified](_CACHE_BYTES, lambda verified: verified.size)

    def loops(self) -> list[Loop]:
        return [Loop("Fetching the sign-in provider's keys", self.verifier.refresh, kind="server")]

    async def identity_of(self, token: str) -> Identity | None:
        """Return None for a token that is neither a session's nor a JWT. A key's token has three dots."""
        if self.sessions and token.startswith(PREFIX):
            return await self.sessions.identity_of(token)
        if token.count(".") != 2:
            return None
        verified = self._verified.get(token)
        if not verified or verified.generation != self.verifier.generation:
            verified = self._verified[token] = await self._verify(token)
        if verified.expires_at <= time.time():
            raise expired()
        return verified.identity

    async def _verify(self, token: str) -> _Verified:
        if not self.options.audiences:
            raise Unauthenticated("INVALID_TOKEN", "This server takes no JWT, since PODIUM_OIDC_AUDIENCE is not set.")
        claims = await self.verifier.claims(token, self.options.audiences)
        return _Verified(identity_in(claims, self.options), claims["exp"], self.verifier.generation, len(token))
