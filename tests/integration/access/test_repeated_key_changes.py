from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.access.helpers import make_key, signed_in, token_for, whoami


@pytest.fixture
def locked(embed, database_url):
    return embed(database_url, auth_enabled=True)


def create(client, idempotency_key="once", **fields):
    body = {"name": "deploy", "role": "worker"} | fields
    return client.http.post("/podium/keys", json=body, headers={"Idempotency-Key": idempotency_key})


def test_an_idempotency_key_makes_one_key_whose_secret_only_a_true_repeat_gets(locked, clock):
    creator = make_key(locked, "admin")
    admin, other = signed_in(locked, creator), signed_in(locked, make_key(locked, "admin"))
    with ThreadPoolExecutor(3) as pool:
        made, *repeats = pool.map(lambda _: create(admin).json(), range(3))
    assert repeats == [made, made]
    assert whoami(locked, token_for(locked, {name: made[name] for name in ("keyId", "keySecret")})) == (200, None)

    clock.advance(60)
    assert create(signed_in(locked, creator)).json() == made
    refused = [create(other), create(admin, role="admin"), create(admin, name="else"), create(admin, groups=["g"])]
    clock.advance(3600)
    admin = signed_in(locked, creator)
    refused.append(create(admin))
    second = create(admin, "again").json()
    admin.call("DELETE", f"/podium/keys/{second['keyId']}")

    assert [(each.status_code, made["keyId"] in each.text) for each in refused] == [(409, True)] * 5
    assert "has been revoked" in create(admin, "again").json()["message"]
    assert [each["keyId"] for each in admin.get("/podium/keys")][2:] == [made["keyId"], second["keyId"]]


def test_groups_are_replaced_only_as_they_were_read(locked):
    admin = signed_in(locked, make_key(locked, "admin"))
    key = create(admin).json()

    def put(groups):
        path = f"/podium/keys/{key['keyId']}/groups"
        return admin.http.put(path, json={"groups": groups}, headers={"If-Match": key["etag"]}).status_code

    assert [put(["finance"]), put(["finance"]), put(["support"])] == [200, 200, 412]
    assert [each["groups"] for each in admin.get("/podium/keys") if each["name"] == "deploy"] == [["finance"]]
