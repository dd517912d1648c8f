"""Verifying the provider's JWTs with its signing keys, which this server caches.

A loop fetches the keys again, which is how a withdrawn key stops working. A token with an unknown key causes a fetch
too, at a bounded rate. While the provider is down, the keys that were last fetched stay in use.
"""

import asyncio
import contextlib
import json
import math
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from joserfc import jwk, jws, jwt
from joserfc.errors import ExpiredTokenError, JoseError

from podium_engine.features.access.sso.identities import Claims
from podium_engine.features.access.sso.model import OidcOptions
from podium_engine.features.access.sso.provider import Metadata, Provider
from podium_engine.model.errors import Unauthenticated, Unavailable

# Requests may cause this many fetches in each period.
FETCHES, PERIOD_SECONDS = 3, 10.0
# How far the provider's clock may be ahead of this server's.
SKEW_SECONDS = 30
_RETRY_SECONDS = 5.0
_MALFORMED = (JoseError, ValueError, TypeError, KeyError, RecursionError)


class _Registry(jws.JWSRegistry):
    # A header may have a chain of certificates.
    max_header_length = 16 * 1024
    max_signature_length = 2048


class Verifier:
    def __init__(self, provider: Provider, options: OidcOptions) -> None:
        self._provider = provider
        self._options = options
        self._registry = _Registry(algorithms=options.algorithms, strict_check_header=False)
        self._metadata: Metadata | None = None
        self._published: list[dict[str, Any]] = []
        self._keys: list[jwk.Key] = []
        # Changes whenever the keys do, so that what was verified with the old ones can be forgotten.
        self.generation = 0
        self._failure: str | None = None
        self._fetching = asyncio.Lock()
        # The start times of the last fetch that has ended, and of the last few that requests caused.
        self._tried_at = -math.inf
        self._demanded_at = deque([-math.inf] * FETCHES, maxlen=FETCHES)

    async def refresh(self) -> float:
        """The loop's step."""
        if self._failure:
            await asyncio.sleep(min(_RETRY_SECONDS, self._options.recheck_seconds))
        async with self._fetching:
            await self._fetch()
        return self._options.recheck_seconds

    async def metadata(self) -> Metadata:
        if not self._metadata:
            await self._catch_up()
        assert self._metadata
        return self._metadata

    async def claims(self, token: str, audiences: Sequence[str], *, is_from_provider: bool = False) -> Claims:
        """Return the claims of a valid token. One that came straight from the provider may always cause a fetch."""
        try:
            signed = jws.extract_compact(token.encode(), registry=self._registry)
            header, claims = signed.headers(), json.loads(signed.payload)
            algorithm, key_id, issuer = header["alg"], header.get("kid"), claims["iss"]
        except _MALFORMED:
            raise _invalid("It is not a JWT with an issuer.") from None
        if algorithm not in self._options.algorithms:
            raise _invalid(f"Its algorithm is not one of {', '.join(self._options.algorithms)}.")
        if not isinstance(issuer, str) or issuer.rstrip("/") != self._options.issuer.rstrip("/"):
            raise _invalid(f"Its issuer is not {self._options.issuer}.")
        if not self._is_signed(signed, key_id):
            if is_from_provider or key_id is None or all(key.kid != key_id for key in self._keys):
                await self._catch_up(is_limited=not is_from_provider)
            if not self._is_signed(signed, key_id):
                raise _invalid("It is not signed by any of the provider's current keys.")
        _check_claims(claims, (await self.metadata()).issuer, audiences)
        verified: Claims = claims
        return verified

    def _is_signed(self, signed: jws.CompactSignature, key_id: object) -> bool:
        for key in self._keys:
            with contextlib.suppress(*_MALFORMED):
                if key_id in (None, key.kid) and jws.validate_compact(signed, key, registry=self._registry):
                    return True
        return False

    async def _catch_up(self, *, is_limited: bool = True) -> None:
        """Fetch, unless there were too many fetches or one is under way. Raise if the last one failed."""
        asked_at, was_fetching = time.monotonic(), self._fetching.locked()
        async with self._fetching:
            is_answered = self._tried_at >= asked_at or (was_fetching and self._failure)
            if not is_answered and (not is_limited or time.monotonic() - self._demanded_at[0] >= PERIOD_SECONDS):
                self._demanded_at.append(time.monotonic())
                await self._fetch()
        if self._failure:
            raise Unavailable(self._failure)

    async def _fetch(self) -> None:
        started_at = time.monotonic()
        try:
            metadata = await self._provider.metadata()
            published = await self._provider.keys(metadata)
        except Unavailable as error:
            self._failure, self._tried_at = str(error), started_at
            raise
        self._metadata, self._failure, self._tried_at = metadata, None, started_at
        if published != self._published:
            self._published, self._keys = published, _signing_keys(published)
            self.generation += 1


def _signing_keys(published: Sequence[dict[str, Any]]) -> list[jwk.Key]:
    """Skip a key that cannot be read, so that it does not disable the others."""
    keys = []
    for each in published:
        with contextlib.suppress(*_MALFORMED):
            if each["kty"] != "oct" and each.get("use", "sig") == "sig":
                keys.append(jwk.import_key(each))
    return keys


def _check_claims(claims: dict[str, Any], issuer: str, audiences: Sequence[str]) -> None:
    rules = jwt.JWTClaimsRegistry(
        leeway=SKEW_SECONDS,
        iss={"essential": True, "value": issuer},
        aud={"essential": True, "values": list(audiences)},
        sub={"essential": True},
        exp={"essential": True},
    )
    try:
        # The registry would take any other claim's name for that of one of its methods.
        rules.validate({name: claims[name] for name in ("iss", "aud", "sub", "exp", "nbf", "iat") if name in claims})
    except ExpiredTokenError:
        raise expired() from None
    except JoseError as error:
        raise _invalid(f"{error.description}.") from None
    if claims["exp"] <= time.time():
        raise expired()


def expired() -> Unauthenticated:
    return Unauthenticated("EXPIRED_TOKEN", "The token has expired. Get another from the provider.")


def _invalid(cause: str) -> Unauthenticated:
    return Unauthenticated("INVALID_TOKEN", f"The token is refused. {cause}")
