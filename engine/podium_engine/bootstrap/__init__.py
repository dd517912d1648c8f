"""The composition root: the one place where services are constructed, connected, started and stopped.

Nothing else in `podium_engine` imports this package.
"""

from podium_engine.bootstrap.building import build
from podium_engine.bootstrap.namespaces import Namespaces
from podium_engine.bootstrap.options import ServiceOptions, SharedOptions
from podium_engine.bootstrap.services import Services
from podium_engine.bootstrap.shared import Shared, build_shared

__all__ = ["Namespaces", "ServiceOptions", "Services", "Shared", "SharedOptions", "build", "build_shared"]
