"""The names and roles that a provider's claims give, and the settings for that."""

import json

import pytest

from podium_api.settings import load_settings
from podium_engine.features.access.model import Role
from podium_engine.features.access.sso.identities import identity_in
from podium_engine.model.access.limits import Limits
from podium_engine.model.errors import CannotStart, Forbidden

SETTINGS = {
    "oidc_issuer": "https://id.example.com",
    "oidc_client_id": "podium",
    "oidc_group_roles": '[{"group": "staff", "role": "viewer"}]',
}


def identity(claims, **settings):
    return identity_in({"sub": "17", "groups": ["staff"]} | claims, load_settings(**SETTINGS | settings).oidc_options())


def caller(grants, namespace, *wanted):
    group_roles = json.dumps([{"group": "staff"} | each for each in grants])
    found = identity({}, oidc_group_roles=group_roles).caller(namespace, frozenset(wanted or Role))
    return found.role, found.limits


@pytest.mark.parametrize(
    ("claims", "name_claim", "name"),
    [
        ({"email": "ada@example.com", "email_verified": True}, None, "ada@example.com"),
        ({"email": "ada@example.com", "email_verified": False}, None, "oidc:17"),
        ({"email": "ada@example.com"}, None, "oidc:17"),
        ({"email": "ada@example.com"}, "email", "ada@example.com"),
        ({"email": "ada@example.com", "email_verified": "false"}, "email", "oidc:17"),
        ({"preferred_username": "ada"}, "preferred_username", "oidc:ada"),
        ({"preferred_username": "key:ada@example.com"}, "preferred_username", "oidc:key:ada@example.com"),
        ({"preferred_username": "ada\0"}, "preferred_username", "oidc:17"),
    ],
)
def test_a_name_is_a_verified_address_or_has_a_prefix(claims, name_claim, name):
    assert identity(claims, oidc_name_claim=name_claim).name == name


def test_the_groups_claim_may_be_nested_or_a_single_name():
    assert identity({"realm": {"roles": ["staff", 7]}}, oidc_groups_claim="realm.roles").groups == ("staff",)
    assert identity({"https://example.com/g": "staff"}, oidc_groups_claim="https://example.com/g").groups == ("staff",)


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"groups": ["guests", "Staff"]}, "None of their groups"),
        ({"groups": None}, "no claim 'groups'"),
        ({"groups": None, "_claim_names": {"groups": "src1"}}, "too many"),
    ],
)
def test_someone_in_no_listed_group_is_told_why(claims, cause):
    with pytest.raises(Forbidden, match=cause):
        identity(claims)


def test_a_role_reaches_only_the_namespaces_of_its_own_grants():
    grants = [{"role": "viewer"}, {"role": "admin", "namespaces": ["a"]}, {"role": "admin", "namespaces": ["b-*"]}]
    assert caller(grants, "b-1") == ("admin", Limits(("b-*", "a")))
    assert caller(grants, "default", Role.ADMIN) == ("viewer", Limits())
    assert caller(grants[1:], "default") == ("admin", Limits(("a", "b-*")))


def test_someone_with_several_roles_acts_in_one_that_the_route_admits():
    grants = [{"role": "operator", "workflows": ["a"]}, {"role": "deployer"}, {"role": "viewer"}]
    assert caller(grants, "default", Role.DEPLOYER) == ("deployer", Limits())
    assert caller(grants, "default", Role.OPERATOR) == ("operator", Limits(workflows=("a",)))
    assert caller(grants, "default", Role.OPERATOR, Role.VIEWER) == ("viewer", Limits())


def test_the_limits_of_one_role_add_up_only_where_that_allows_nothing_new():
    a, b = {"role": "admin", "taskTypes": ["a"]}, {"role": "admin", "taskTypes": ["b"]}
    assert caller([a, b], "x")[1] == Limits(("x",), task_types=("a", "b"))
    elsewhere = [each | {"namespaces": ["y"]} for each in (a, b)]
    assert caller(elsewhere, "x")[1].namespaces == ("y",)
    assert caller([a | {"workflows": ["1"]}, b | {"workflows": ["2"]}], "x")[1] == Limits(None, ("1",), ("a",))
    assert caller([{"role": "admin", "namespaces": ["x"]}, a], "x")[1] == Limits(("x",))


def test_an_issuer_turns_authentication_on():
    assert load_settings(host="0.0.0.0", **SETTINGS).auth_enabled


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"auth_enabled": False}, "but PODIUM_AUTH_ENABLED is false"),
        ({"oidc_issuer": None}, "PODIUM_OIDC_CLIENT_ID is set, but PODIUM_OIDC_ISSUER is not"),
        ({"oidc_client_id": None}, "needs PODIUM_OIDC_CLIENT_ID"),
        ({"oidc_client_id": None, "oidc_audience": "a", "oidc_client_secret": "hunter2"}, "CLIENT_SECRET is set, but"),
        ({"oidc_group_roles": None}, "needs PODIUM_OIDC_GROUP_ROLES"),
        ({"oidc_group_roles": '[{"group": "a", "role": "boss"}]'}, r"'boss' - at `\$\[0\].role`"),
        ({"oidc_group_roles": '[{"group": "a", "role": "admin", "namespace": "a"}]'}, "unknown field `namespace`"),
        ({"oidc_issuer": "http://id.example.com"}, "must be an https URL"),
        ({"oidc_issuer": "https://ada:hunter2@id.example.com"}, "no user or query"),
        ({"oidc_algorithms": "RS256,HS256"}, "PODIUM_OIDC_ALGORITHMS is 'HS256'"),
    ],
)
def test_a_partial_or_unsafe_configuration_stops_the_server(changes, message):
    with pytest.raises(CannotStart, match=message) as refusal:
        load_settings(**SETTINGS | changes)
    assert "hunter2" not in str(refusal.value)
