"""The server's environment variables, as each namespace has them."""

import os
from collections.abc import Mapping
from contextvars import ContextVar

from podium_engine.model.namespaces import VARIABLE_PREFIX, Namespace

# These are of connections and files that the server has once. The AWS keys are here only so that they are redacted.
_OF_THE_SERVER = (
    *("PODIUM_KAFKA_URL", "PODIUM_PDF_FONTS"),
    *("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
)

_current: ContextVar[Mapping[str, str]] = ContextVar("variables", default=os.environ)


def variables_of(namespace: Namespace) -> dict[str, str]:
    own = {name: value for name, value in namespace.variables_in(os.environ).items() if name not in _OF_THE_SERVER}
    return own | {name: os.environ[name] for name in _OF_THE_SERVER if name in os.environ}


def variables_of_any_namespace() -> dict[str, str]:
    """Return those that are not empty, without their prefixes. The server runs a type that any namespace can use."""
    named = ((name.partition("__")[2] if name.startswith(VARIABLE_PREFIX) else name, name) for name in os.environ)
    return {short: os.environ[name] for short, name in named if os.environ[name]}


def current_variables() -> Mapping[str, str]:
    """Return the variables of the namespace whose task is being scheduled. This is for a type's `peer`."""
    return _current.get()


def use_variables_of(namespace: Namespace) -> None:
    """Set `current_variables` for this task, and for the tasks that it starts."""
    _current.set(variables_of(namespace))
