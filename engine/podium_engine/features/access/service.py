"""Managing access keys on a running server, which may have single sign-on beside them."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from podium_engine.features.access import keys, queries
from podium_engine.features.access.credentials import Token
from podium_engine.features.access.keyring import Keyring
from podium_engine.features.access.model import AccessKey, Role
from podium_engine.features.access.sso.model import OidcOptions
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

    async def all(self) -> list[AccessKey]:
        async with self._database.reading() as connection:
            return await queries.all_keys(connection)

    async def create(
        self, name: str, role: Role, groups: Sequence[str], creator: Token | None, idempotency_key: str | None
    ) -> tuple[AccessKey, str]:
        """Return the new key and its secret."""
        async with self._database.transaction() as connection:
            if creator and idempotency_key:
                return await keys.create_once(connection, name, role, groups, creator, idempotency_key)
            return await keys.create(connection, name, role, groups)

    async def set_groups(self, key_id: str, groups: Sequence[str], precondition: Precondition) -> AccessKey:
        """Replace a key's groups. Like a revocation, this applies to its existing tokens, and here at once."""
        async with self._database.transaction() as connection:
            key = await keys.set_groups(connection, key_id, groups, precondition)
        with contextlib.suppress(Unavailable):
            await self.keyring.catch_up()
        return key

    async def revoke(self, key_id: str) -> AccessKey:
        """Revoke a key, and reload this server's keyring so that the key's tokens stop working here at once."""
        async with self._database.transaction() as connection:
            key = await keys.revoke(connection, key_id)
        with contextlib.suppress(Unavailable):
            await self.keyring.catch_up()
        return key
