"""Creating and deleting everything that is stored for a namespace."""

import asyncio
import contextlib
import shutil

from podium_engine.bootstrap.options import ServiceOptions
from podium_engine.bootstrap.separation import folder_in
from podium_engine.model.namespaces import Namespace
from podium_engine.net.blobs import blob_store_at
from podium_engine.store.database import Database


class Storage:
    """Each name here has the namespace's random id in it, so it names nothing that Podium did not make."""

    def __init__(self, database: Database, options: ServiceOptions) -> None:
        self._database = database
        self._blob_url = options.blob_url

    async def create(self, namespace: Namespace) -> None:
        await self._database.for_namespace(namespace.location).upgrade()

    async def delete(self, namespace: Namespace) -> None:
        """Its archive is kept, since that is meant to outlast the runs."""
        await self._database.drop_namespace(namespace.location)
        if file := self._database.for_namespace(namespace.location).file:
            for folder in (f"{file}.blobs", f"{file}.vectors"):
                with contextlib.suppress(FileNotFoundError):
                    await asyncio.to_thread(shutil.rmtree, folder)
        if self._blob_url:
            # Through the whole store, which then also removes a folder that is left empty.
            await blob_store_at(self._blob_url).delete_folder(folder_in(namespace))
