"""Clients of namespaces."""

from tests.support.api import Api


class InNamespace(Api):
    """It sends the same headers as `server`, and so the same token."""

    def __init__(self, server, name):
        super().__init__(f"{server.url}/ns/{name}")
        self.http.headers.update(server.http.headers)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def create_namespace(server, name, **settings):
    server.call("POST", "/podium/namespaces", {"name": name, **settings})
    return InNamespace(server, name)
