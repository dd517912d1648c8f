"""The namespace that the running task works for, which has its own variables. A new task inherits it."""

from contextvars import Context, ContextVar

from podium_engine.model.namespaces import DEFAULT_NAMESPACE, Namespace

current_namespace: ContextVar[str | None] = ContextVar("current_namespace", default=None)


def context_of(namespace: str | None) -> Context:
    """Return a context that has a namespace and nothing else, such as the name and the limits of a caller."""
    context = Context()
    context.run(current_namespace.set, namespace)
    return context


def prefixed(variable: str) -> str:
    """Return the name under which the server's environment has a variable of the current namespace."""
    namespace = Namespace(current_namespace.get() or DEFAULT_NAMESPACE)
    return variable if namespace.is_default else namespace.variable_prefix + variable


def api_path() -> str:
    name = current_namespace.get()
    return "/api" if name in (None, DEFAULT_NAMESPACE) else f"/ns/{name}/api"
