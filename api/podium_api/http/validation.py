"""The linter's findings over HTTP: in the body of a validation, and in the headers of a registration."""

import json
import logging
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, TypeAlias

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from podium_api.dependencies import services_of
from podium_api.http.errors import ErrorResponse, respond_to, shortened
from podium_api.http.messages import body_json, json_response
from podium_api.http.openapi import spec
from podium_engine.bootstrap import Services
from podium_engine.definitions.findings import Finding
from podium_engine.definitions.schedules.model import WorkflowSchedule
from podium_engine.definitions.submitted import Submitted
from podium_engine.features.metadata.service import MAX_WARNINGS, Report
from podium_engine.lint import linter
from podium_engine.model.definitions import TaskDef, WorkflowDef
from podium_engine.model.errors import Invalid
from podium_engine.model.handlers import EventHandler
from podium_engine.model.payload import Json, decode
from podium_engine.model.wire.view import View

log = logging.getLogger(__name__)

Shape: TypeAlias = type[WorkflowDef] | type[TaskDef] | type[EventHandler]

_NOUNS = {WorkflowDef: "workflow", TaskDef: "task definition", EventHandler: "handler", WorkflowSchedule: "schedule"}
_MAX_FINDINGS = 200
_MAX_WARNING_LENGTH = 300


class Validation(View):
    findings: list[Finding]


class FailedValidation(ErrorResponse, kw_only=True):
    findings: list[Finding] = []


def validation_spec(shape: Shape) -> dict[str, Any]:
    described = spec(takes=shape, gives=Validation)
    described["responses"][400] = spec(gives=FailedValidation)["responses"][200] | {
        "description": "The definition is refused"
    }
    return described


async def validate(request: Request, shape: Shape) -> Response:
    try:
        report = await _report(services_of(request), shape, await body_json(request))
    except Invalid as error:
        report = Report([Finding("error", "unreadable", "", str(error), "Correct the JSON.", refused=True)], error)
    findings = list(map(_bounded, report.findings[:_MAX_FINDINGS]))
    if not report.refusal:
        return warned(json_response(Validation(findings)), findings)
    response = json_response(decode((await respond_to(request, report.refusal)).body) | {"findings": findings})
    response.status_code = 400
    return response


async def _report(services: Services, shape: Shape, value: Json) -> Report:
    if not issubclass(shape, EventHandler):
        return await services.metadata.lint(shape, value)
    try:
        await services.messaging.registry.checked(Submitted("", value))
    except Invalid as refusal:
        return await services.metadata.report(shape, value, refusal)
    return await services.metadata.report(shape, value, None)


async def with_warnings(
    response: Response, services: Services, shape: linter.Shape, submitted: Sequence[Submitted]
) -> Response:
    """Add lint warnings to the response's headers and to the log, since the body must keep Conductor's shape."""
    try:
        found = await services.metadata.warnings(shape, submitted)
    except Exception:
        # The definitions are already stored, so the response must still report success.
        log.exception("Definitions were registered, but could not be linted")
        return response
    for name, finding in found:
        log.warning("In the %s %r: %s", _NOUNS[shape], name, _quoted(finding))
    return warned(response, [finding for _, finding in found])


def warned(response: Response, findings: list[Finding]) -> Response:
    for finding in findings[:MAX_WARNINGS]:
        response.headers.append("Podium-Warning", _quoted(finding))
    return response


def _quoted(finding: Finding) -> str:
    return json.dumps(str(finding)[:_MAX_WARNING_LENGTH]).replace("\x7f", "\\u007f")


def _bounded(finding: Finding) -> Finding:
    steps = tuple(takewhile(lambda step: shortened(str(step)) == str(step), finding.steps))
    path, cause, fix = map(shortened, (finding.path, finding.cause, finding.fix))
    return replace(finding, path=path, steps=steps, cause=cause, fix=fix)
