"""Podium as the provider's client: the authorization code flow, and asking about a person again.

Nothing is stored between the two halves of a sign-in, so any server can do either. The console or the command line
keeps a random verifier. It is PKCE's, and the nonce is a hash of it, so a code is useless to anyone else.
"""

import base64
import hashlib
from collections.abc import Awaitable, Callable

import msgspec

from podium_engine.features.access.sso.identities import Claims, claim_at, given_name
from podium_engine.features.access.sso.model import OidcOptions
from podium_engine.features.access.sso.provider import Provider, Refused, Tokens
from podium_engine.features.access.sso.verifier import Verifier
from podium_engine.model.errors import Unauthenticated

_SCOPES = ("openid", "profile", "email")
# Some providers refuse a sign-in that asks for a scope that they lack.
_SCOPES_IF_SUPPORTED = ("groups", "offline_access")


class Client:
    def __init__(self, provider: Provider, verifier: Verifier, options: OidcOptions, client_id: str) -> None:
        self._provider = provider
        self._verifier = verifier
        self._options = options
        self._id = client_id

    async def authorization_url(self, redirect_uri: str, state: str, verifier: str) -> str:
        metadata = await self._verifier.metadata()
        supported = (each for each in _SCOPES_IF_SUPPORTED if each in (metadata.scopes_supported or ()))
        scopes = ("openid", *self._options.scopes) if self._options.scopes else (*_SCOPES, *supported)
        parameters = {
            **self._options.extra_parameters,
            "response_type": "code",
            "client_id": self._id,
            "redirect_uri": redirect_uri,
            "scope": " ".join(dict.fromkeys(scopes)),
            "state": state,
            "nonce": _nonce_of(verifier),
            "code_challenge": _digest(verifier),
            "code_challenge_method": "S256",
        }
        return str(self._provider.checked_url(metadata.authorization_endpoint).copy_merge_params(parameters))

    async def redeem(self, redirect_uri: str, code: str, verifier: str) -> tuple[Tokens, Claims]:
        tokens = await self._provider.tokens(
            await self._verifier.metadata(),
            grant_type="authorization_code",
            code=code,
            redirect_uri=redirect_uri,
            code_verifier=verifier,
        )
        if not tokens.id_token:
            raise Refused("it sent no ID token")
        claims = await self._claims_of(tokens.id_token)
        if claims.get("nonce") != _nonce_of(verifier):
            raise Refused("the code belongs to another sign-in")
        is_complete = self._has_groups(claims) and given_name(claims, self._options)
        return tokens, claims if is_complete else await self._with_user_info(tokens, claims)

    async def ask_again(self, subject: str, tokens: Tokens, keep: Callable[[Tokens], Awaitable[None]]) -> Claims:
        """Return a person's current claims. New tokens are given to `keep` at once, since the old may be spent."""
        metadata = await self._verifier.metadata()
        claims: Claims = {"sub": subject}
        if old := tokens.refresh_token:
            tokens = await self._provider.tokens(metadata, grant_type="refresh_token", refresh_token=old)
            await keep(msgspec.structs.replace(tokens, refresh_token=tokens.refresh_token or old))
            claims = await self._claims_of(tokens.id_token) if tokens.id_token else claims
            if claims["sub"] != subject:
                raise Refused("its ID token is for someone else")
        return claims if self._has_groups(claims) else await self._with_user_info(tokens, claims)

    async def revoke(self, tokens: Tokens) -> None:
        metadata = await self._verifier.metadata()
        if tokens.refresh_token and metadata.revocation_endpoint:
            await self._provider.revoke(metadata, tokens.refresh_token)

    def _has_groups(self, claims: Claims) -> bool:
        return claim_at(claims, self._options.groups_claim) is not None

    async def _claims_of(self, id_token: str) -> Claims:
        try:
            claims = await self._verifier.claims(id_token, [self._id], is_from_provider=True)
        except Unauthenticated as error:
            raise Refused(f"its ID token is not valid. {str(error).removesuffix('.')}") from None
        if claims.get("azp", self._id) != self._id:
            raise Refused("its ID token is for another client")
        return claims

    async def _with_user_info(self, tokens: Tokens, claims: Claims) -> Claims:
        metadata = await self._verifier.metadata()
        if not metadata.userinfo_endpoint:
            return claims
        info = await self._provider.user_info(metadata, tokens.access_token)
        if info.get("sub") != claims["sub"]:
            raise Refused("its UserInfo endpoint described someone else")
        if info.get("email") != claims.get("email", info.get("email")):
            # It is about another address than the ID token's.
            info.pop("email_verified", None)
        return info | dict(claims)


def _digest(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=").decode()


def _nonce_of(verifier: str) -> str:
    return _digest(f"nonce:{verifier}")
