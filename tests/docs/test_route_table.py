import re

import pytest

from tests.support.processes import ROOT


def listed(heading):
    page = (ROOT / "docs/compatibility.md").read_text()
    routes, prefix = set(), None
    for row in page.partition(f"| {heading} |\n")[2].partition("\n\n")[0].splitlines()[1:]:
        first, methods, paths = (cell.strip() for cell in row.split("|")[1:-1])
        prefix = first.strip("`").rstrip("/") if first else prefix
        for path in paths.replace("`", "").split():
            routes |= {(method, prefix + path.removeprefix("-")) for method in methods.split(", ")}
    return routes


def shapes(routes, variable="{}"):
    return {(method, re.sub(r"\{.*?\}", variable, path)) for method, path in routes}


@pytest.fixture
def server(embed, tmp_path):
    return embed(f"sqlite:///{tmp_path}/podium.db")


def test_the_table_lists_exactly_the_routes_that_are_served(server):
    paths = server.http.get(f"{server.url}/openapi.json").json()["paths"]
    served = [(method.upper(), path) for path, methods in paths.items() for method in methods if "/podium/" not in path]
    assert shapes(listed("Paths that are served")) == shapes(served)


def test_what_the_table_says_is_not_served_is_refused_as_absent(server):
    routes = shapes(listed("Paths that are not served"), "x")
    assert len(routes) > 10
    for method, path in routes:
        response = server.http.request(method, server.url + path, json={})
        assert response.status_code in (404, 405), (method, path)
        assert path in response.json()["message"]
