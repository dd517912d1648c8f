"""People's sessions and services' JWTs, against a local OpenID provider."""

import shutil
import time
import uuid
from types import SimpleNamespace

import pytest
from joserfc import jwk
from sqlalchemy import select

from podium_engine.features.access.sso import service, verifier
from podium_engine.store.schema.access import sign_in_sessions
from tests.integration.access.helpers import make_key, signed_in, token_for, whoami
from tests.support.api import Api
from tests.support.definitions import task, workflow
from tests.support.embedded import Clock, Embedded
from tests.support.waiting import at_once

OK, INVALID, EXPIRED = (200, None), (401, "INVALID_TOKEN"), (401, "EXPIRED_TOKEN")
UNAVAILABLE = (503, None)


@pytest.fixture
def provider(oidc_provider):
    yield oidc_provider
    oidc_provider.failing.clear()


@pytest.fixture(scope="module")
def server(oidc_provider, sqlite_template, tmp_path_factory):
    clock, path = Clock(), shutil.copy(sqlite_template, tmp_path_factory.mktemp("sso"))
    started = Embedded(f"sqlite:///{path}", clock, {}, oidc_provider.settings())
    started.clock = clock
    yield started
    started.stop()


@pytest.fixture
def start(provider, embed, sqlite_template, tmp_path):
    return lambda **changes: embed(
        f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}", **provider.settings(**changes)
    )


def with_token(url, token):
    client = Api(url)
    client.http.headers["Authorization"] = f"Bearer {token}"
    return client


def person(provider, server, subject, *groups, **claims):
    provider.set_person(subject, *groups, **claims)
    return with_token(server.url, provider.sign_in(server, subject))


def fetch_keys(server):
    server.on_loop(server.engine.access_keys.single_sign_on.verifier.refresh())


def test_runs_approvals_and_the_audit_log_name_the_person(provider, server):
    ada, bob = person(provider, server, "ada", "platform"), person(provider, server, "bob", "support", "finance")
    assignees = {"groups": ["finance"], "users": ["cy@example.com"]}
    ada.register(workflow(task("HUMAN", "approve", humanTaskParam={"assignees": assignees})))
    run_id = ada.start("flow")
    answer = f"/podium/human-tasks/{ada.task(run_id, 'approve')['taskId']}/answer"

    namesake = signed_in(server, make_key(server, "viewer", "cy@example.com"))
    unverified = person(provider, server, "eve", "support", email="cy@example.com", email_verified=False)
    assert [each.http.post(answer, json={"output": {}}).status_code for each in (namesake, unverified)] == [403, 403]
    bob.call("POST", answer, {"output": {}})

    assert ada.run(run_id)["createdBy"] == "ada@example.com"
    assert "bob@example.com" in ada.call("GET", f"/podium/workflows/{run_id}/history").text
    answers = ada.get("/podium/audit", actionContains="answer")["results"]
    assert [each["actor"] for each in answers] == ["bob@example.com", "oidc:eve", "key:cy@example.com"]
    [sign_in] = ada.get("/podium/audit", actor="bob@example.com", actionContains="oidc")["results"]
    assert sign_in["target"] == "bob"


def test_a_person_and_a_key_of_their_name_are_one_starter(provider, server):
    ada = person(provider, server, "ada", "platform")
    hers = signed_in(server, make_key(server, "operator", "ada@example.com", groups=["platform"]))
    settings = {"assignees": {"groups": ["platform"]}, "excludeStarter": True}
    ada.register(workflow(task("HUMAN", "approve", humanTaskParam=settings), name="four_eyes"))
    for starter, other in ((ada, hers), (hers, ada)):
        task_id = ada.task(starter.start("four_eyes"), "approve")["taskId"]
        assert other.get("/podium/human-tasks", mine=True, workflowType="four_eyes")["totalHits"] == 0
        assert other.http.post(f"/podium/human-tasks/{task_id}/answer", json={"output": {}}).status_code == 403


def test_a_person_has_a_role_for_each_namespace_and_none_without_a_listed_group(provider, server):
    person(provider, server, "root", "platform").call("POST", "/podium/namespaces", {"name": "payments"})
    provider.set_person("pat", "payments", "support")
    provider.set_person("quinn", "payments")

    def statuses(subject):
        token, urls = provider.sign_in(server, subject), (server.url, f"{server.url}/ns/payments")
        return [with_token(url, token).http.get(path).status_code for url in urls for path in ("/event", "/secrets")]

    assert statuses("pat") == [200, 403, 200, 200]
    assert statuses("quinn") == [403, 403, 200, 200]
    shown = person(provider, server, "quinn", "payments").get("/podium/me")["identity"]
    assert (shown["roles"], shown["grants"][0]["namespaces"]) == ([], ["payments"])
    provider.set_person("guest", "visitors")
    assert server.http.post("/podium/oidc/sessions", json=provider.begin(server, "guest")).status_code == 403


def test_a_person_who_repeats_the_creation_of_a_key_gets_the_same_key(provider, server):
    admin, headers = person(provider, server, "root", "platform"), {"Idempotency-Key": str(uuid.uuid4())}
    first, again = (
        admin.http.post("/podium/keys", json={"name": "k", "role": "worker"}, headers=headers) for _ in "12"
    )
    assert first.json()["keySecret"] == again.json()["keySecret"]


def test_a_code_works_once_and_only_with_its_own_verifier(provider, server):
    provider.set_person("ada", "platform")
    first, second = provider.begin(server, "ada"), provider.begin(server, "ada")

    def finish(body):
        return server.http.post("/podium/oidc/sessions", json=body)

    assert "PKCE" in finish(first | {"verifier": second["verifier"]}).json()["message"]
    provider.forget_challenges()
    assert "another sign-in" in finish(first | {"verifier": second["verifier"]}).json()["message"]
    assert [finish(second).status_code, finish(second).status_code] == [200, 401]


@pytest.mark.parametrize("state", ["", "page", "loopback-80@example.com." + "0" * 32, "//example.com." + "0" * 32])
def test_the_callback_leads_only_to_the_console_or_to_loopback(server, state):
    assert server.http.get("/podium/oidc/callback", params={"code": "c", "state": state}).status_code == 400


def test_a_removed_group_and_a_disabled_person_lose_access_within_a_minute(provider, server):
    for subject in ("moved", "removed", "disabled"):
        provider.set_person(subject, "platform")
    moved, removed, disabled = (provider.sign_in(server, each) for each in ("moved", "removed", "disabled"))
    provider.set_person("moved", "support")
    provider.set_person("removed", groups=None)
    provider.disable("disabled")

    server.clock.advance(60)

    assert with_token(server.url, moved).get("/podium/me")["identity"]["roles"] == ["viewer"]
    assert [whoami(server, removed), whoami(server, disabled)] == [INVALID, INVALID]


@pytest.mark.parametrize("failing", ["/", "/userinfo"])
def test_an_outage_suspends_a_session_and_does_not_end_it(provider, server, failing):
    provider.set_person("ada", "platform")
    token = provider.sign_in(server, "ada")
    provider.failing.add(failing)
    assert whoami(server, token) == OK

    server.clock.advance(60)
    assert whoami(server, token) == UNAVAILABLE
    provider.failing.clear()
    assert whoami(server, token) == OK

    server.clock.advance(12 * 3600)
    assert whoami(server, token) == EXPIRED


def test_servers_share_a_session_and_spend_its_refresh_token_once(provider, embed, postgres_url, clock):
    one, other = (embed(postgres_url, **provider.settings(public_url="http://localhost:1")) for _ in "12")
    provider.set_person("ada", "platform")
    token = other.call("POST", "/podium/oidc/sessions", provider.begin(one, "ada")).json()["token"]
    stored = str(one.sql(select(sign_in_sessions)))
    assert token[-64:] not in stored and "ada@" not in stored

    clock.advance(60)
    before = provider.calls["refresh_token"]
    assert at_once(*(lambda each=each: whoami(each, token) for each in (one, other) * 3)) == [OK] * 6
    assert provider.calls["refresh_token"] == before + 1

    one.call("POST", "/podium/oidc/sign-out", {"token": token})
    assert whoami(other, token) == INVALID


def test_a_service_presents_its_jwt_in_either_header(provider, server):
    token = provider.jwt(aud=["other", "podium-api"], header={"kid": None})
    assert with_token(server.url, token).get("/podium/me")["identity"]["name"] == "oidc:billing"
    assert whoami(server, token) == whoami(server, f"Bearer {token}") == OK
    assert whoami(server, provider.jwt(groups=["visitors"])) == (403, None)


@pytest.mark.filterwarnings("ignore:JWS algorithm .none.")
def test_a_jwt_that_breaks_any_rule_is_refused(provider, server):
    now, other_key = time.time(), jwk.ECKey.generate_key()
    header, _, signature = provider.jwt().split(".")
    invalid = {
        "issuer": provider.jwt(iss="http://127.0.0.1:1"),
        "audience": provider.jwt(aud="podium"),
        "no audience": provider.jwt(aud=None),
        "no subject": provider.jwt(sub=None),
        "no expiry": provider.jwt(exp=None),
        "text as expiry": provider.jwt(exp="never"),
        "not yet valid": provider.jwt(nbf=now + 300),
        "unlisted algorithm": provider.jwt({"alg": "RS512"}),
        "shared secret": provider.jwt({"alg": "HS256"}, jwk.OctKey.generate_key()),
        "unsigned": provider.jwt({"alg": "none"}),
        "another key": provider.jwt({"alg": "ES256", "jwk": other_key.as_dict(private=False)}, other_key),
        "altered": f"{header}.{provider.jwt(groups=['platform']).split('.')[1]}.{signature}",
        "not JSON": "a.b.c",
        "lists": "W10.W10.",
    }
    assert {name: whoami(server, token) for name, token in invalid.items()} == dict.fromkeys(invalid, INVALID)
    assert whoami(server, provider.jwt(exp=now - 1)) == EXPIRED


def test_a_jwt_is_verified_once_and_still_expires(provider, server, monkeypatch):
    token = provider.jwt()
    assert whoami(server, token) == OK
    monkeypatch.delattr(verifier.Verifier, "claims")
    assert whoami(server, token) == OK
    monkeypatch.setattr(service, "time", SimpleNamespace(time=lambda: time.time() + 601))
    assert whoami(server, token) == EXPIRED


def test_no_jwt_is_accepted_without_an_audience(provider, start):
    assert whoami(start(oidc_audience=[]), provider.jwt(aud="podium")) == INVALID


def test_a_new_key_works_at_once_a_withdrawn_one_stops_and_unknown_ones_cause_few_fetches(provider, start, monkeypatch):
    monkeypatch.setattr(verifier, "PERIOD_SECONDS", 3600)
    server, first = start(oidc_recheck_seconds=3600), provider.jwt()
    assert whoami(server, first) == OK
    provider.rotate_key()
    second = provider.jwt()
    assert [whoami(server, second), whoami(server, first)] == [OK, INVALID]

    before = provider.calls["/jwks"]
    assert {whoami(server, provider.jwt({"kid": str(each)})) for each in range(10)} == {INVALID}
    assert provider.calls["/jwks"] - before < verifier.FETCHES

    provider.rotate_key()
    fetch_keys(server)
    assert whoami(server, second) == INVALID


def test_a_server_starts_in_an_outage_and_keeps_the_signing_keys_that_it_has(provider, start, monkeypatch):
    monkeypatch.setattr(verifier, "_RETRY_SECONDS", 0)
    provider.failing.add("/")
    server = start()
    assert whoami(server, token_for(server, make_key(server, "admin"))) == OK
    assert whoami(server, provider.jwt()) == UNAVAILABLE
    assert server.http.post("/podium/oidc/authorizations", json={"deliverTo": "page"}).status_code == 503

    provider.failing.clear()
    fetch_keys(server)
    provider.failing.add("/")
    assert [whoami(server, provider.jwt({"kid": "new"})), whoami(server, provider.jwt())] == [UNAVAILABLE, OK]
