"""Which destinations on the server's brokers a namespace may use. All namespaces share the brokers' credentials."""

from collections.abc import Collection

from podium_engine.model.access.limits import allows
from podium_engine.model.namespaces import Namespace
from podium_engine.model.namespaces.settings import Use


class Grants:
    def __init__(self, namespace: Namespace, configured: Collection[tuple[Use, str]] = ()) -> None:
        """`configured` has the addresses that the server's variables give to the namespace, which need no grant."""
        self.namespace = namespace
        self._configured = configured

    def refusal(self, use: Use, address: str, names: Collection[str] = ()) -> str | None:
        """Return why the address may not be used. If `names` is given, each of those needs the grant in its place."""
        grants, name = self.namespace.settings.brokers, self.namespace.name
        if (grants is None and self.namespace.is_default) or (use, address) in self._configured:
            return None
        patterns = tuple(getattr(grants, use)) if grants else ()
        if refused := next((each for each in names or [address] if not allows(patterns, each)), None):
            return (
                f"The namespace {name} may not {use} {refused[:300]}. An admin of the server can add that to the "
                f"namespace's brokers.{use}, with `podium namespaces set`."
            )
        return None

    def may_read(self, scheme: str, address: str | None) -> bool:
        """Whether the namespace may read the address or, with None, some address of the broker."""
        if address:
            return not self.refusal("read", address)
        granted = self.namespace.settings.brokers.read if self.namespace.settings.brokers else []
        configured = [each for use, each in self._configured if use == "read"]
        return any(each.startswith(("*", f"{scheme}:")) for each in (*granted, *configured))
