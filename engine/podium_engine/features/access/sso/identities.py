"""From a provider's claims to a name, groups and roles.

Approvals and histories know callers only by name, so no key may have the name of someone from the provider. Those
names have an `@` or the prefix `oidc:`, and a key whose name has either acts under the prefix `key:`.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from podium_engine.features.access.model import Caller, Role
from podium_engine.features.access.sso.model import Grant, OidcOptions
from podium_engine.model.access.limits import Limits, Patterns, allows, covers, patterns_of
from podium_engine.model.access.names import KEY_PREFIX, PROVIDER_PREFIX
from podium_engine.model.errors import Forbidden
from podium_engine.model.wire import MAX_NAME_LENGTH

Claims = Mapping[str, Any]

MAX_GROUPS = 1000
_STRONGEST_FIRST = (Role.ADMIN, Role.OPERATOR, Role.DEPLOYER, Role.WORKER, Role.VIEWER, Role.APPROVER)
_MAX_REMEMBERED_CALLERS = 64


class Identity:
    """A person or a service that the provider vouches for. `grants` has those of its groups, strongest first."""

    def __init__(self, subject: str, name: str, groups: Sequence[str], all_grants: Sequence[Grant]) -> None:
        self.subject, self.name, self.groups = subject, name, tuple(groups)
        own = (grant for grant in all_grants if grant.group in self.groups)
        self.grants = sorted(own, key=lambda grant: _STRONGEST_FIRST.index(grant.role))
        self._callers: dict[tuple[str, frozenset[Role]], Caller] = {}

    def grants_in(self, namespace: str) -> list[Grant]:
        return [grant for grant in self.grants if allows(grant.limits.namespaces, namespace)]

    def caller(self, namespace: str, wanted: frozenset[Role]) -> Caller:
        """Return the caller for a route that admits the roles `wanted`. There must be a grant.

        Someone with several roles acts in one that the route admits. If none applies, the result is a caller whose
        role or limits get the request refused.
        """
        if not (caller := self._callers.get((namespace, wanted))):
            if len(self._callers) >= _MAX_REMEMBERED_CALLERS:
                self._callers.clear()
            caller = self._callers[namespace, wanted] = self._choose(namespace, wanted)
        return caller

    def _choose(self, namespace: str, wanted: Collection[Role]) -> Caller:
        here = self.grants_in(namespace)
        best = min(here or self.grants, key=lambda grant: (grant.role not in wanted, grant.limits.is_partial))
        limits = best.limits
        for grant in here:
            if grant.role == best.role:
                limits = _widened(limits, grant.limits, namespace)
        # An admin may give a key their own limits, so only namespaces where they have as much are included.
        for grant in self.grants:
            if grant.role == best.role and grant.limits.covers(limits._replace(namespaces=())):
                limits = limits._replace(namespaces=_union(limits.namespaces, grant.limits.namespaces))
        return Caller(self.name, best.role, self.groups, limits)


def _widened(limits: Limits, other: Limits, namespace: str) -> Limits:
    """Add the workflows or the task types of `other`, unless that would allow a pair that neither allows.

    The result holds only in `namespace`, since one of the two may not apply elsewhere.
    """
    if covers(other.task_types, limits.task_types) and not covers(limits.workflows, other.workflows):
        return Limits((namespace,), _union(limits.workflows, other.workflows), limits.task_types)
    if covers(other.workflows, limits.workflows) and not covers(limits.task_types, other.task_types):
        return Limits((namespace,), limits.workflows, _union(limits.task_types, other.task_types))
    return limits


def _union(first: Patterns, second: Patterns) -> Patterns:
    return None if first is None or second is None else patterns_of(first + second)


def identity_in(claims: Claims, options: OidcOptions) -> Identity:
    """Raise `Forbidden` unless the claims give a usable name and at least one role."""
    identity = Identity(claims["sub"], _name_in(claims, options), groups_in(claims, options), options.grants)
    if identity.grants:
        return identity
    claim, elsewhere = options.groups_claim, claims.get("_claim_names")
    if isinstance(elsewhere, dict) and claim in elsewhere:
        cause = "The provider left the groups out, as it does when there are too many. Have it send fewer."
    elif claim_at(claims, claim) is None:
        cause = f"The provider sent no claim {claim!r}."
    else:
        cause = "None of their groups is in PODIUM_OIDC_GROUP_ROLES."
    raise Forbidden(f"{identity.name} has no role in Podium. {cause}")


def claim_at(claims: Claims, path: str) -> Any:
    """Return the claim of that name, or else the nested one, as in `realm_access.roles`."""
    if path in claims:
        return claims[path]
    found: Any = claims
    for part in path.split("."):
        found = found.get(part) if isinstance(found, Mapping) else None
    return found


def groups_in(claims: Claims, options: OidcOptions) -> list[str]:
    given = claim_at(claims, options.groups_claim)
    groups = list(dict.fromkeys(filter(_is_name, given if isinstance(given, list) else [given])))
    if len(groups) > MAX_GROUPS:
        raise Forbidden(f"The provider sent {len(groups)} groups; the limit is {MAX_GROUPS}.")
    return groups


def given_name(claims: Claims, options: OidcOptions) -> Any:
    """An email address counts only if it is verified, since many providers let people type any address.

    Naming the claim `email` in the settings trusts a provider that does not say whether it is.
    """
    claim = options.name_claim or "email"
    is_verified = claims.get("email_verified", bool(options.name_claim)) in (True, "true")
    return claim_at(claims, claim) if claim != "email" or is_verified else None


def _name_in(claims: Claims, options: OidcOptions) -> str:
    for given in filter(_is_name, (given_name(claims, options), claims["sub"])):
        is_address = "@" in given and not given.startswith((KEY_PREFIX, PROVIDER_PREFIX))
        name: str = given if is_address else PROVIDER_PREFIX + given
        if _is_name(name):
            return name
    longest = MAX_NAME_LENGTH - len(PROVIDER_PREFIX)
    raise Forbidden(f"The provider sent no name of at most {longest} printable characters.")


def _is_name(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= MAX_NAME_LENGTH and value.isprintable()


def apart_from_people(caller: Caller) -> Caller:
    """Rename the caller of a key whose name could be that of someone from the provider."""
    name = caller.name
    if "@" in name or name.startswith(PROVIDER_PREFIX):
        return caller._replace(name=(KEY_PREFIX + name)[:MAX_NAME_LENGTH])
    return caller
