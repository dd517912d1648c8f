"""The server's environment variables, as each namespace has them."""

import os
from collections.abc import Mapping

from podium_engine.model.namespaces import DEFAULT_NAMESPACE, Namespace
from podium_engine.model.namespaces.current import current_namespace, prefixed

# These are of connections and files that the server has once. The AWS keys are here only so that they are redacted.
_OF_THE_SERVER = (
    *("PODIUM_BLOB_URL", "PODIUM_KAFKA_URL", "PODIUM_PDF_FONTS"),
    *("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
)


def variables_of(namespace: Namespace) -> dict[str, str]:
    own = {name: value for name, value in namespace.variables_in(os.environ).items() if name not in _OF_THE_SERVER}
    return own | {name: os.environ[name] for name in _OF_THE_SERVER if name in os.environ}


def current_variables() -> Mapping[str, str]:
    """Return the variables of the namespace that the server is working for. This is for `peer` and `Requires`."""
    return variables_of(Namespace(current_namespace.get() or DEFAULT_NAMESPACE))


def variable_name(name: str) -> str:
    """Return the name under which an admin sets one of `current_variables`, for use in messages."""
    return name if name in _OF_THE_SERVER else prefixed(name)
