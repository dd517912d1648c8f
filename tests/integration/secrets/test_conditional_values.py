"""Listing secrets and environment values, and changing one only if it is as the caller saw it."""

import pytest

NEW = {"If-None-Match": "*"}


def put(server, path, value, headers):
    return server.http.put(path, json=value, headers=headers).status_code


def as_read(server, path):
    return {"If-Match": server.call("GET", f"/podium{path}").headers["ETag"]}


@pytest.mark.parametrize("path", ["/secrets/SHARED", "/environment/SHARED"])
def test_a_stale_write_is_refused_and_a_repeated_one_succeeds(shared_podium, path):
    server = shared_podium
    assert [put(server, path, value, NEW) for value in ("the first", "the first", "another")] == [200, 200, 412]
    first = as_read(server, path)
    assert [put(server, path, value, first) for value in ("the second", "the second", "another")] == [200, 200, 412]
    assert server.http.delete(path, headers=first).status_code == 412
    assert server.call("GET", path).text == "the second"

    second = as_read(server, path)
    assert [server.http.delete(path, headers=second).status_code for _ in range(2)] == [200, 404]
    assert put(server, path, "the second", second) == 412
    assert server.http.get(f"/podium{path}").status_code == 404


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_lists_say_where_each_value_comes_from_and_show_no_secret(embed, database_url):
    variables = {"CONDUCTOR_SECRET_A": "from a variable", "CONDUCTOR_SECRET_B": "overridden", "CONDUCTOR_ENV_A": ""}
    server = embed(database_url, variables)
    server.call("PUT", "/secrets/B", "stored secret")
    server.call("PUT", "/environment/B", "x" * 201)

    assert put(server, "/secrets/A", "would override", NEW) == 412
    assert server.get("/podium/secrets") == {
        "canStore": True,
        "results": [
            {"name": "A", "stored": False, "variable": "CONDUCTOR_SECRET_A"},
            {"name": "B", "stored": True, "variable": "CONDUCTOR_SECRET_B"},
        ],
    }
    assert server.get("/podium/secrets/B") == {"name": "B", "stored": True, "variable": "CONDUCTOR_SECRET_B"}
    assert server.get("/podium/environment")["results"] == [
        {"name": "A", "stored": False, "variable": "CONDUCTOR_ENV_A", "value": ""},
        {"name": "B", "stored": True, "value": "x" * 200, "truncated": True},
    ]
    assert server.get("/podium/environment/B")["value"] == "x" * 201


def test_a_server_without_the_key_says_that_it_can_neither_store_nor_read_a_secret(embed, postgres_url):
    keyless, keyed = embed(postgres_url, secret_keys=[]), embed(postgres_url)
    keyed.call("PUT", "/secrets/A", "stored secret")
    listed = [{"name": "A", "stored": True, "unreadable": True}]
    assert keyless.get("/podium/secrets") == {"canStore": False, "results": listed}
