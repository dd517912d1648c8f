"""Managing access keys on a running server, which may have single sign-on beside them."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from podium_engine.features.access import keys, queries
from podium_engine.features.access.credentials import Token
from podium_engine.features.access.keyring import Keyring
from podium_engine.features.access.model import AccessKey, NewKey
from podium_engine.features.access.sso.model import OidcOptions
from podium_engine.model.access.limits import Limits
from podium_engine.model.errors import Unavailable
from podium_engine.model.http.preconditions import Precondition
from podium_engine.runtime.background import Loop
from podium_engine.store.database import Database

if TYPE_CHECKING:
    from podium_engine.features.access.sso.service import SingleSignOn


class AccessKeys:
    def __init__(self, database: Database, keyring: Keyring, oidc: OidcOptions | None = None) -> None:
        self._database = database
        self.keyring = keyring
        self.single_sign_on: SingleSignOn | None = None
        if oidc:
            # Its libraries would slow the start of every other server.
            from podium_engine.features.access.sso import service

            self.single_sign_on = service.SingleSignOn(database, oidc)

    def loops(self) -> list[Loop]:
        own = Loop("Reading the access keys", self.keyring.refresh, self.keyring.wakeup, kind="server")
        return [own, *(self.single_sign_on.loops() if self.single_sign_on else ())]

    async def all(self, within: Limits) -> list[AccessKey]:
        """Here and below, a key that `within` does not cover is treated as if it did not exist."""
        async with self._database.reading() as connection:
            return [key for key in await queries.all_keys(connection) if within.covers(key.limits)]

    async def create(
        self, wanted: NewKey, creator: Token | None, idempotency_key: str | None, within: Limits
    ) -> tuple[AccessKey, str]:
        """Return the new key and its secret."""
        async with self._database.transaction() as connection:
            if creator and idempotency_key:
                return await keys.create_once(connection, wanted, creator, idempotency_key, within)
            return await keys.create(connection, *wanted)

    async def set_groups(
        self, key_id: str, groups: Sequence[str], precondition: Precondition, within: Limits
    ) -> AccessKey:
        """Replace a key's groups. Like a revocation, this applies to its existing tokens, and here at once."""
        async with self._database.transaction() as connection:
            key = await keys.set_groups(connection, key_id, groups, precondition, within)
        with contextlib.suppress(Unavailable):
            await self.keyring.catch_up()
        return key

    async def revoke(self, key_id: str, within: Limits) -> AccessKey:
        """Revoke a key, and reload this server's keyring so that the key's tokens stop working here at once."""
        async with self._database.transaction() as connection:
            key = await keys.revoke(connection, key_id, within)
        with contextlib.suppress(Unavailable):
            await self.keyring.catch_up()
        return key
