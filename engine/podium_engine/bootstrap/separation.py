"""The options of a namespace, which has none of the default namespace's variables, stores or destinations."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from podium_engine.bootstrap.options import ServiceOptions
from podium_engine.features.messaging.grants import Grants
from podium_engine.model.errors import CannotStart
from podium_engine.model.messages import Listeners, ReplyStatus
from podium_engine.model.namespaces import Namespace
from podium_engine.model.namespaces.settings import Use
from podium_engine.model.statuses import TaskStatus


def options_of(namespace: Namespace, default: ServiceOptions) -> ServiceOptions:
    own = namespace.variables_in(default.runtime.variables)
    listeners = Listeners(
        own.get("PODIUM_WORKFLOW_STATUS_SINK") or None,
        own.get("PODIUM_TASK_STATUS_SINK") or None,
        _statuses(namespace, own),
    )
    return replace(
        default,
        runtime=replace(default.runtime, variables=own, listeners=listeners),
        archive_url=_within(default.archive_url, namespace),
        blob_url=_within(default.blob_url, namespace),
        reply_sources=reply_sources_of(namespace, default),
    )


def reply_sources_of(namespace: Namespace, default: ServiceOptions) -> dict[ReplyStatus, list[str]]:
    own = namespace.variables_in(default.runtime.variables)
    return {status: _listed(own, f"PODIUM_{status}_SOURCES") for status in default.reply_sources}


def grants_of(
    namespace: Namespace, reply_sources: Mapping[ReplyStatus, Sequence[str]], listeners: Listeners | None = None
) -> Grants:
    sources = [address for addresses in reply_sources.values() for address in addresses]
    sinks = [*sources, *((listeners.workflow_sink, listeners.task_sink) if listeners else ())]
    configured: set[tuple[Use, str]] = {("write", each) for each in sinks if each}
    return Grants(namespace, configured | {("read", each) for each in sources})


def folder_in(namespace: Namespace) -> str:
    """Return the namespace's folder in the blob store and in the archive."""
    return f"namespaces/{namespace.location}"


def _within(url: str | None, namespace: Namespace) -> str | None:
    return url and f"{url.rstrip('/')}/{folder_in(namespace)}"


def _listed(variables: Mapping[str, str], name: str) -> list[str]:
    return [each.strip() for each in variables.get(name, "").split(",") if each.strip()]


def _statuses(namespace: Namespace, variables: Mapping[str, str]) -> frozenset[str]:
    given = frozenset(_listed(variables, name := "PODIUM_TASK_STATUS_FILTER"))
    if unknown := given.difference(get_args(TaskStatus)):
        raise CannotStart(f"{namespace.variable_prefix}{name} has {min(unknown)!r}, which is not a task's status.")
    return given
