"""Who may make, see and revoke which keys, and keys that expire."""

import pytest

from podium_engine.model.access.limits import allows, covers
from tests.integration.access.helpers import make_key, signed_in, token_for, whoami
from tests.support.embedded import Clock, Embedded
from tests.support.namespaces import InNamespace, create_namespace


@pytest.fixture(scope="module")
def clock():
    return Clock()


@pytest.fixture(scope="module")
def server(tmp_path_factory, clock):
    server = Embedded(f"sqlite:///{tmp_path_factory.mktemp('keys')}/podium.db", clock, {}, {"auth_enabled": True})
    yield server
    server.stop()


@pytest.fixture(scope="module")
def admin(server):
    return signed_in(server, make_key(server, "admin"))


def create(client, **fields):
    return client.http.post("/podium/keys", json={"name": "made", "role": "admin", **fields})


@pytest.mark.parametrize(
    ("pattern", "name", "matches"),
    [("a*", "a", True), ("a*a", "a", False), ("*b*b", "abab", True), ("*b*b", "ab", False), ("a?", "ab", False)],
)
def test_only_a_star_is_a_wildcard(pattern, name, matches):
    assert allows((pattern,), name) is matches


@pytest.mark.parametrize(
    ("outer", "inner", "is_covered"),
    [(("a*",), ("ab*", "a"), True), (("a*",), ("*a",), False), (("a*b",), ("a*",), False), (("a*",), None, False)],
)
def test_a_pattern_covers_only_narrower_ones(outer, inner, is_covered):
    assert covers(outer, inner) is is_covered


def test_nobody_makes_a_key_that_has_more_than_they_have(server, clock):
    end = clock.now + 3_600_000
    maker = signed_in(server, make_key(server, "admin", expires_at=end, namespaces=["default"], workflows=["a*"]))
    within = {"workflows": ["ab*"], "taskTypes": ["x"], "expiresAt": end}
    assert create(maker, **within).json().items() >= (within | {"namespaces": ["default"]}).items()
    wider = [
        {"workflows": None},
        {"workflows": ["a*", "b"]},
        {"namespaces": ["*"]},
        {"expiresAt": None},
        {"expiresAt": end + 1},
    ]
    for change in wider:
        refusal = create(maker, **within | change)
        assert (refusal.status_code, refusal.json()["message"].partition(":")[0]) == (403, next(iter(change)))


def test_a_key_made_in_a_namespace_is_limited_to_it_and_manages_only_its_keys(server, admin):
    outside = create(admin, namespaces=["team", "default"]).json()["keyId"]
    with create_namespace(admin, "team") as in_team:
        made = create(in_team).json()
        assert (made["namespaces"], create(in_team, namespaces=["t*"]).status_code) == (["team"], 403)
    client = signed_in(server, {each: made[each] for each in ("keyId", "keySecret")})
    assert client.get("/podium/me")["key"]["namespaces"] == ["team"]
    assert client.http.get("/podium/keys").status_code == 403
    with InNamespace(client, "team") as own, InNamespace(client, "absent") as absent:
        assert [each["keyId"] for each in own.get("/podium/keys")] == [made["keyId"]]
        assert own.http.delete(f"/podium/keys/{outside}").status_code == 404
        assert own.http.put(f"/podium/keys/{outside}/groups", json={"groups": ["x"]}).status_code == 404
        assert own.http.get("/admin/config").status_code == own.http.put("/podium/namespaces/team").status_code == 403
        assert absent.http.get("/podium/me").status_code == 403
    of_default = signed_in(server, make_key(server, "admin", "local", namespaces=["default"]))
    assert ["team" in each.call("GET", "/podium/audit").text for each in (admin, of_default)] == [True, False]


@pytest.mark.parametrize(
    "fields",
    [
        {"expiresAt": 1_900_000_000},
        {"expiresAt": "soon"},
        {"namespaces": ["Team"]},
        {"workflows": [""]},
        {"taskTypes": [str(each) for each in range(101)]},
    ],
)
def test_bad_limits_are_refused_by_name(admin, fields):
    refusal = create(admin, **fields)
    assert (refusal.status_code, next(iter(fields)) in refusal.text) == (400, True)


def test_a_key_expires_with_its_tokens(server, admin, clock):
    assert create(admin, expiresAt="2100-01-01T01:00:00+01:00").json()["expiresAt"] == 4_102_444_800_000
    made = create(admin, expiresAt=clock.now + 60_000).json()
    key = {each: made[each] for each in ("keyId", "keySecret")}
    token = token_for(server, key)
    clock.advance(59)
    assert whoami(server, token) == (200, None)
    clock.advance(1)
    assert whoami(server, token) == (401, "EXPIRED_TOKEN")
    assert server.http.post("/token", json=key).json()["error"] == "INVALID_CREDENTIALS"
    assert server.http.get(f"{server.url}/metrics", auth=tuple(key.values())).status_code == 401
