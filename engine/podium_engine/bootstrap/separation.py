"""The options of a namespace, which has none of the default namespace's values, stores or destinations."""

from dataclasses import replace

from podium_engine.bootstrap.options import ServiceOptions
from podium_engine.model.messages import Listeners
from podium_engine.model.namespaces import Namespace


def options_of(namespace: Namespace, default: ServiceOptions) -> ServiceOptions:
    return replace(
        default,
        runtime=replace(default.runtime, variables={}, exposed_variables=(), listeners=Listeners()),
        archive_url=_folder_in(default.archive_url, namespace),
        blob_url=_folder_in(default.blob_url, namespace),
        reply_sources={},
    )


def _folder_in(url: str | None, namespace: Namespace) -> str | None:
    if not url:
        return None
    address, mark, query = url.partition("?") if "://" in url else (url, "", "")
    return f"{address.rstrip('/')}/namespaces/{namespace.location}{mark}{query}"
