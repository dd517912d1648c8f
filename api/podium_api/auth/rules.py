"""Which roles may call each route, and what is audited. A route that is not listed here is refused.

Anyone who supplies a definition can send any secret anywhere, so only admins and deployers may. `http/starts.py`
applies that to the definition inside a start request. Anyone who polls receives the task's secrets, so only workers and
admins may. `auth/reach.py` says what each route touches.
"""

import functools
import re
from enum import Enum, auto
from typing import NamedTuple

from podium_api.auth.reach import ROUTES, SERVER_PATHS, Reach
from podium_engine.features.access.model import Role


class Audit(Enum):
    NEVER = auto()
    # The target is the first variable of the path, if there is one.
    PATH = auto()
    # The targets are the ids or the definitions that the body lists.
    BODY = auto()
    # `starts.py` decides, once the request has been read.
    START = auto()
    # As PATH, unless the body asks for a dry run.
    UNLESS_DRY_RUN = auto()


class Rule(NamedTuple):
    """`roles` is None for a route that needs no token."""

    route: str
    roles: frozenset[Role] | None
    audit: Audit = Audit.NEVER
    is_probe: bool = False
    # Whether a key's id and secret are accepted as HTTP Basic credentials, for a client that cannot fetch a token.
    takes_basic: bool = False
    reach: Reach = Reach.NAMESPACE
    is_listed: bool = True


_ADMINS = frozenset({Role.ADMIN})
_OPERATORS = _ADMINS | {Role.OPERATOR}
_WORKERS = _ADMINS | {Role.WORKER}
_ACTORS = _OPERATORS | _WORKERS
_READERS = _OPERATORS | {Role.VIEWER}
_RUN_READERS = _READERS | _WORKERS
_DEPLOYERS = _ADMINS | {Role.DEPLOYER}
_APPROVERS = frozenset({Role.APPROVER})
_ALL_ROLES = frozenset(Role)
_VARIABLE = re.compile(r"\{[^}]*\}")


def shape_of(route: str) -> str:
    """Routes that differ only in the names of their variables are the same route."""
    return _VARIABLE.sub("{}", route)


def routes_in(text: str) -> list[str]:
    """Each line has comma-separated methods, followed by paths."""
    lines = (line.split() for line in text.strip().splitlines())
    return [f"{method} {path}" for methods, *paths in lines for path in paths for method in methods.split(",")]


_REACHES = {shape_of(route): reach for reach, text in ROUTES.items() for route in routes_in(text)}


def _reach_of(route: str) -> Reach:
    is_of_server = route.partition(" ")[2].startswith(SERVER_PATHS)
    return _REACHES.get(shape_of(route), Reach.SERVER if is_of_server else Reach.NAMESPACE)


def _rules(roles: frozenset[Role] | None, routes: str, audit: Audit = Audit.NEVER, **marks: bool) -> list[Rule]:
    return [Rule(route, roles, audit, reach=_reach_of(route), **marks) for route in routes_in(routes)]


RULES = [
    *_rules(None, "GET /health /api/health /actuator/health /health/live /health/ready", is_probe=True),
    *_rules(
        None,
        """
        GET,HEAD /docs /openapi.json
        GET /api-docs /ns/{name} /execution/{id} /api/podium/definition-schema
        GET,HEAD / /assets/{name}
        GET,PUT /api/files/content/{id}/{fileId}
        POST /api/token /api/podium/webhooks/{name} /api/podium/dapr/{component}/{topic:path}
        GET /dapr/subscribe
        GET /api/podium/oidc /api/podium/oidc/callback
        POST /api/podium/oidc/authorizations /api/podium/oidc/sessions /api/podium/oidc/sign-out
        """,
    ),
    *_rules(_READERS, "GET /metrics /actuator/prometheus", takes_basic=True),
    *_rules(_ALL_ROLES, "GET /api/podium/me /api/version /api/podium/namespaces /api/podium/namespaces/{name}"),
    # Reading definitions.
    *_rules(
        _RUN_READERS | _DEPLOYERS,
        """
        GET /api/metadata/workflow /api/metadata/workflow/latest-versions /api/metadata/workflow/names
        GET /api/metadata/workflow/names-and-versions /api/metadata/workflow/{name}
        GET /api/metadata/workflow/{name}/versions /api/metadata/taskdefs /api/metadata/taskdefs/{name}
        GET /api/metadata/tags /api/metadata/workflow/{name}/tags /api/metadata/task/{name}/tags
        GET /api/schema /api/schema/{name} /api/schema/{name}/{version}
        GET /api/podium/workflow-definitions/{name}
        """,
    ),
    # Reading one run or task by its id.
    *_rules(
        _RUN_READERS,
        """
        GET /api/workflow/{id} /api/workflow/{id}/status /api/workflow/{id}/tasks /api/tasks/{id} /api/tasks/{id}/log
        GET /api/tasks/queue/size /api/tasks/queue/sizes
        POST /api/tasks/queue/sizes
        GET /api/files/{id}/{fileId} /api/files/{id}/{fileId}/download-url
        """,
    ),
    # Searching, and reading everything else that holds no secret.
    *_rules(
        _READERS,
        """
        GET /api/workflow/search /api/workflow/search-v2 /api/workflow/search-by-tasks /api/workflow/search-by-tasks-v2
        GET /api/workflow/running/{name} /api/workflow/{name}/correlated/{correlationId}
        POST /api/workflow/{name}/correlated /api/workflow/correlated/batch /api/workflow/bulk/search
        GET /api/tasks/search /api/tasks/search-v2 /api/podium/indexed-fields
        GET /api/tasks/queue/all /api/tasks/queue/all/verbose /api/tasks/queue/polldata /api/tasks/queue/polldata/all
        GET /api/admin/task/{type} /api/admin/queues /api/queue /api/queue/ /api/queue/size
        GET /api/scheduler/search/executions
        GET /api/podium/bulk-jobs /api/podium/bulk-jobs/{id} /api/podium/bulk-jobs/{id}/results
        GET /api/podium/circuits /api/podium/paused-queues
        GET /api/podium/queues /api/podium/messages /api/podium/dead-letters /api/podium/dead-letters/{id}
        GET /api/podium/workflows/{id}/explain /api/podium/workflows/{id}/outline /api/podium/tasks/{id}/items
        GET /api/podium/workflows/{id}/history /api/podium/workflows/{id}/kept-replies /api/podium/workflows/{id}/tree
        GET /api/podium/workflows/{id}/tokens /api/podium/tasks/{id}/tokens
        GET /api/podium/workflows/{id}/files
        GET /api/podium/overview /api/podium/run-counts /api/podium/open-runs
        """,
    ),
    # Reading handlers, schedules and the environment, and what uses what.
    *_rules(
        _READERS | _DEPLOYERS,
        """
        GET /api/event /api/event/{event} /api/event/handler/{name} /api/podium/handlers /api/podium/handlers/{name}
        GET /api/scheduler/schedules /api/scheduler/schedules/search /api/scheduler/schedules/{name}
        GET /api/scheduler/nextFewSchedules
        GET /api/podium/schedules /api/podium/schedules/{name} /api/podium/schedules/{name}/definition
        POST /api/podium/definitions/compare /api/podium/definitions/compare-files
        GET /api/podium/task-definitions/{name}/usage /api/podium/workflow-definitions/{name}/usage
        GET /api/podium/workflow-definitions/{name}/{version}/usage /api/podium/webhooks/{name}/usage
        GET /api/podium/secrets/{name}/usage /api/podium/environment/{name}/usage
        GET /api/environment /api/environment/{key} /api/podium/environment /api/podium/environment/{key}
        GET /api/environment/{key}/tags /api/scheduler/schedules/{name}/tags /api/event/{name}/tags
        """,
    ),
    # Polling for tasks and reporting results.
    *_rules(
        _WORKERS,
        """
        GET /api/tasks/poll/{type} /api/tasks/poll/batch/{type}
        POST /api/tasks /api/tasks/update-v2 /api/tasks/{id}/log
        """,
    ),
    # Starting runs.
    *_rules(_ACTORS, "POST /api/workflow /api/workflow/{name} /api/workflow/execute/{name}/{version}", Audit.START),
    # Sending input to runs that wait for it.
    *_rules(
        _ACTORS,
        """
        POST /api/tasks/{id}/{ref}/{status} /api/tasks/{id}/{ref}/{status}/sync
        POST /api/tasks/{id}/{status}/signal /api/tasks/{id}/{status}/signal/sync /api/workflow/{id}/messages
        POST /api/queue/update/{id}/{ref}/{status} /api/queue/update/{id}/task/{taskId}/{status}
        POST /api/podium/workflows/{id}/tasks/{taskId}/end
        """,
        Audit.PATH,
    ),
    # Uploading files and payloads.
    *_rules(
        _ACTORS,
        """
        GET /api/workflow/externalstoragelocation /api/workflow/external-storage-location
        GET /api/tasks/externalstoragelocation /api/tasks/external-storage-location
        GET /api/files/{id}/{fileId}/upload-url /api/files/{id}/{fileId}/multipart/{uploadId}/part/{number}
        """,
    ),
    *_rules(
        _ACTORS,
        """
        POST /api/files /api/files/{id}/{fileId}/upload-complete
        POST /api/files/{id}/{fileId}/multipart /api/files/{id}/{fileId}/multipart/{uploadId}/complete
        DELETE /api/files/{id}/{fileId}/multipart/{uploadId}
        """,
        Audit.PATH,
    ),
    # The routes show an approver only the tasks that are assigned to it.
    *_rules(_READERS | _APPROVERS, "GET /api/podium/human-tasks"),
    *_rules(_RUN_READERS | _APPROVERS, "GET /api/podium/human-tasks/{id}"),
    # The task decides who may answer it. A viewer or an approver may answer only as an assignee.
    *_rules(_RUN_READERS | _APPROVERS, "POST /api/podium/human-tasks/{id}/answer", Audit.PATH),
    # Controlling runs, queues and schedules.
    *_rules(
        _OPERATORS,
        """
        PUT /api/workflow/{id}/pause /api/workflow/{id}/resume /api/workflow/{id}/skiptask/{ref}
        PUT /api/workflow/decide/{id}
        POST /api/workflow/{id}/retry /api/workflow/{id}/restart /api/workflow/{id}/rerun /api/workflow/{id}/upgrade
        POST /api/workflow/{id}/resetcallbacks /api/workflow/{id}/variables /api/workflow/{id}/state
        DELETE /api/workflow/{id}
        POST /api/podium/bulk-jobs /api/podium/bulk-jobs/{id}/cancel
        POST /api/admin/sweep/requeue/{id} /api/admin/consistency/verifyAndRepair/{id} /api/tasks/queue/requeue/{type}
        GET,PUT /api/scheduler/schedules/{name}/pause /api/scheduler/schedules/{name}/resume
        GET,POST /api/scheduler/admin/pause /api/scheduler/admin/resume
        POST /api/podium/schedules/{name}/run /api/podium/circuits/{peer}/probe
        PUT /api/podium/workflows/{id}/token-budget
        DELETE /api/podium/schedules/{name}/queue
        POST /api/podium/dead-letters/{id}/replay /api/podium/workflows/{id}/terminate-tree
        DELETE /api/podium/dead-letters/{id} /api/podium/queues/{type}
        PUT /api/podium/queues/{type}/pause /api/podium/queues/{type}/resume
        PUT /api/podium/handlers/{name}/pause /api/podium/handlers/{name}/resume
        """,
        Audit.PATH,
    ),
    *_rules(
        _OPERATORS,
        "POST /api/podium/workflows/{id}/retry /api/podium/workflows/{id}/rerun /api/podium/workflows/{id}/restart",
        Audit.UNLESS_DRY_RUN,
    ),
    *_rules(_OPERATORS, "POST /api/podium/schedules/{name}/backfill", Audit.UNLESS_DRY_RUN),
    *_rules(
        _OPERATORS,
        """
        PUT /api/workflow/bulk/pause /api/workflow/bulk/resume /api/scheduler/bulk/pause /api/scheduler/bulk/resume
        POST /api/workflow/bulk/retry /api/workflow/bulk/restart /api/workflow/bulk/terminate
        """,
        Audit.BODY,
    ),
    *_rules(_OPERATORS, "GET /api/scheduler/admin/requeue"),
    *_rules(_OPERATORS, "POST /api/podium/bulk-jobs/preview"),
    *_rules(
        _OPERATORS | _DEPLOYERS,
        """
        POST /api/metadata/workflow/validate /api/podium/task-definitions/validate /api/podium/handlers/validate
        POST /api/podium/handlers/test
        GET /api/podium/setup
        GET,POST /api/secrets
        GET /api/secrets/{key}/exists /api/secrets/{key}/tags /api/podium/secrets /api/podium/secrets/{key}
        """,
    ),
    # Changing and testing definitions.
    *_rules(
        _DEPLOYERS,
        """
        POST,PUT /api/metadata/workflow /api/metadata/taskdefs /api/event
        POST /api/scheduler/schedules /api/schema /api/podium/definitions/apply
        """,
        Audit.BODY,
    ),
    *_rules(
        _DEPLOYERS,
        """
        DELETE /api/metadata/workflow/{name}/{version} /api/metadata/taskdefs/{name} /api/event/{name}
        DELETE /api/scheduler/schedules/{name} /api/schema/{name} /api/schema/{name}/{version} /api/schema/{name}/all
        POST,PUT,DELETE /api/metadata/workflow/{name}/tags /api/metadata/task/{name}/tags
        POST,PUT,DELETE /api/scheduler/schedules/{name}/tags /api/event/{name}/tags
        POST /api/podium/definitions/apply-files
        """,
        Audit.PATH,
    ),
    *_rules(_DEPLOYERS, "POST /api/workflow/test"),
    # Changing keys and settings, removing runs, and reading secrets.
    *_rules(
        _ADMINS,
        """
        POST /api/podium/keys
        POST /api/podium/namespaces /api/podium/namespaces/{name}/move
        DELETE /api/workflow/bulk/remove /api/workflow/bulk/terminate-remove
        """,
        Audit.BODY,
    ),
    *_rules(
        _ADMINS,
        """
        POST,PUT,DELETE /api/secrets/{key}/tags /api/environment/{key}/tags
        GET,PUT,DELETE /api/secrets/{key}
        POST /api/podium/secrets/re-encrypt
        PUT /api/podium/keys/{id}/groups
        PUT,DELETE /api/podium/namespaces/{name}
        PUT,DELETE /api/environment/{key} /api/podium/webhooks/{name}
        DELETE /api/workflow/{id}/remove /api/workflow/{id}/terminate-remove /api/podium/keys/{id}
        DELETE /api/podium/files/{id}/{fileId}
        """,
        Audit.PATH,
    ),
    *_rules(
        _ADMINS,
        """
        GET /api/admin/config /api/podium/webhooks /api/podium/keys /api/podium/audit
        GET /api/podium/webhooks/{name}
        """,
    ),
]

# A request that matches no route can only get a 404 or a 405, which clients use to probe for features.
NO_ROUTE = Rule("", _ALL_ROLES, reach=Reach.NARROWED)

_BY_SHAPE = {shape_of(rule.route): rule for rule in RULES}


@functools.cache
def rule_for(method: str, template: str) -> Rule:
    route = f"{method} {template}"
    return _BY_SHAPE.get(shape_of(route)) or Rule(route, _ADMINS, is_listed=False)
