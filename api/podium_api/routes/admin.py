"""Admin and version routes."""

from importlib.metadata import version

from fastapi import APIRouter
from starlette.responses import Response

from podium_api.dependencies import TheMessaging, TheServices, TheSettings
from podium_api.http.messages import Segment, json_response, text_response
from podium_api.http.openapi import spec
from podium_api.http.parameters import PageSize, Start
from podium_api.routes.spooled import spooled_response
from podium_api.settings import variable_of
from podium_engine.definitions.checks import check_name
from podium_engine.model.errors import Invalid
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.wire.view import View
from podium_engine.views.responses import TaskView

router = APIRouter(tags=["admin"])

_VERSION = version("podium")
_HIDDEN = "***"
# Only these text settings are shown, so a new setting is hidden by default. URLs are not listed, because they can hold
# a password in several places.
_PLAIN_TEXT = frozenset(
    {
        *("host", "role", "allowed_hosts", "allowed_origins", "schema_checks", "log_format", "log_level"),
        *("sqs_queue_prefix", "sqs_authorized_accounts", "sqs_body_buckets", "task_status_filter", "exposed_variables"),
        *("workflow_status_sink", "task_status_sink", "http_allow", "http_deny"),
        *("completed_sources", "failed_sources"),
        *("oidc_issuer", "oidc_client_id", "oidc_audience", "oidc_group_roles", "oidc_groups_claim", "oidc_name_claim"),
        *("oidc_scopes", "oidc_algorithms"),
    }
)


@router.get("/version", **spec(gives=str))
async def get_version() -> Response:
    """Podium's own version."""
    return text_response(_VERSION)


@router.get("/admin/config", **spec(gives=JsonObject))
async def get_config(services: TheServices, settings: TheSettings) -> Response:
    """This server's settings, by variable name. Keys and URLs are shown as `***`."""
    shown = {variable_of(name): _shown(name, value) for name, value in settings}
    database = "postgres" if services.database.is_shared else "sqlite"
    return json_response({"version": _VERSION, "database": database, **shown})


def _shown(name: str, value: object) -> Json:
    return value if name in _PLAIN_TEXT or value in (None, [], "") or isinstance(value, int | float) else _HIDDEN


class SetupView(View):
    # The schemes of those that are turned on.
    brokers: list[str]
    reply_queues: list[str]
    has_status_sink: bool
    exposed_variables: list[str]
    webhooks: list[str]


@router.get("/podium/setup", **spec(gives=SetupView))
async def get_setup(services: TheServices, settings: TheSettings) -> Response:
    """What definitions in this namespace can use, by name only. `podium import` checks them against it."""
    brokers = services.messaging.brokers.enabled
    setup = SetupView(
        brokers=list(brokers),
        reply_queues=[queue.destination for client in brokers.values() for queue in client.reply_queues],
        has_status_sink=bool(services.listeners.workflow_sink),
        exposed_variables=settings.exposed_variables,
        webhooks=[each.name for each in await services.messaging.webhooks.all()],
    )
    return json_response(setup)


@router.get("/admin/queues", **spec(gives=dict[str, str | dict[str, int]]))
async def event_queues(messaging: TheMessaging, verbose: bool = False) -> Response:
    """The queue of each event that has an active handler. With `verbose`, also its size, or -1 if that is unknown."""
    return json_response(await (messaging.queues.handled_sizes() if verbose else messaging.queues.handled()))


@router.get("/admin/task/{task_type}", **spec(gives=list[TaskView]))
async def pending_tasks(services: TheServices, task_type: Segment, start: Start = 0, count: PageSize = 100) -> Response:
    """The open tasks with this type or name, oldest first."""
    if violations := list(check_name("taskType", task_type)):
        raise Invalid(violations)
    return spooled_response(await services.runs.tasks(await services.queues.open_task_ids(task_type, start, count)))


@router.post("/admin/sweep/requeue/{workflow_id}", **spec(gives=str))
async def sweep(services: TheServices, workflow_id: Segment) -> Response:
    """Recompute a run's deadlines and advance it now. Returns `true.<id>`."""
    await services.queues.review(workflow_id)
    return text_response(f"true.{workflow_id}")


@router.post("/admin/consistency/verifyAndRepair/{workflow_id}", **spec(gives=str))
async def verify_and_repair(services: TheServices, workflow_id: Segment) -> Response:
    """Recompute a run's deadlines and advance it now.

    Returns `true` if an open task had to be put back in its queue.
    """
    return text_response("true" if await services.queues.review(workflow_id) else "false")
