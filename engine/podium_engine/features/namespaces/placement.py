"""Which node of a Citus cluster holds each namespace, and moving one to another."""

from collections.abc import Sequence

from podium_engine.features.namespaces.registry import NamespaceRegistry
from podium_engine.model.errors import CannotStart, Conflict, Unavailable
from podium_engine.model.namespaces import Namespace
from podium_engine.store.database import Database


class Placement:
    def __init__(self, database: Database, registry: NamespaceRegistry) -> None:
        self._database, self._registry = database, registry

    async def nodes_of(self, namespaces: Sequence[Namespace]) -> dict[str, str]:
        """Return the nodes by the namespaces' names. Without Citus there are none."""
        names = {"" if each.is_default else each.location: each.name for each in namespaces}
        return {names[location]: node for location, node in (await self._database.nodes_of_namespaces(names)).items()}

    async def move(self, name: str, node: str) -> Namespace:
        namespace = await self._registry.read(name)
        if namespace.is_default:
            raise Conflict(
                "The default namespace is not moved. It holds the keys and the registry, which every request needs."
            )
        if namespace.state != "ready":
            raise Conflict(f"The namespace {name} is in the state {namespace.state}, and cannot be moved.")
        try:
            await self._database.move_namespace(namespace.location, node)
        except CannotStart as error:
            raise Unavailable(f"The move may not have happened. {error}") from None
        return namespace
