"""Reading a task's result. A body over the size limit fails its task, as any oversized output does.

Refusing the request would leave the task open until its response timeout, and its worker has no smaller result to send.
"""

from typing import NamedTuple, TypeVar

from msgspec.structs import fields, replace
from starlette.requests import Request

from podium_api.dependencies import services_of
from podium_api.http import bodies
from podium_api.http.large_json import MAX_MEMBER_BYTES, MemberPicker
from podium_api.http.messages import body_with_payload, parse_body
from podium_api.http.transfers import large_payloads
from podium_api.http.transfers.large_payloads import OversizedPayload
from podium_api.http.transfers.payloads import upload_as_body
from podium_engine.model.errors import Invalid, TooLarge
from podium_engine.model.payload import JsonObject
from podium_engine.model.records import is_id
from podium_engine.model.requests import TaskResult, WorkflowStateUpdate
from podium_engine.model.statuses import ResultStatus
from podium_engine.model.wire import Wire, read

T = TypeVar("T", bound=Wire)

_FAILED: ResultStatus = "FAILED_WITH_TERMINAL_ERROR"


class Reported(NamedTuple):
    status: ResultStatus
    output: JsonObject
    reason: str | None = None


async def read_result(request: Request) -> TaskResult:
    _mark_urgent(request)
    try:
        result = await body_with_payload(request, TaskResult, is_optional=False)
    except OversizedPayload as oversized:
        return _failed(oversized.request, oversized.reason)
    except TooLarge:
        result, sizes, size = await _read_small_members(request, TaskResult)
        output_size = sizes.get("outputData", 0)
        is_output = output_size > services_of(request).payloads.max_bytes
        return _failed(result, _output_reason(request, output_size) if is_output else _body_reason(request, size))
    if result.external_output_payload_storage_path:
        return await _with_uploaded_output(request, result, result.workflow_instance_id)
    return result


async def read_task_output(request: Request, status: ResultStatus) -> Reported:
    """Read the result for a route that has the status in its path and the output as its body."""
    _mark_urgent(request)
    try:
        return Reported(status, await body_with_payload(request, JsonObject))
    except OversizedPayload as oversized:
        return Reported(_FAILED, {}, oversized.reason)
    except TooLarge:
        body: bodies.Body = request.scope["body"]
        return Reported(_FAILED, {}, _output_reason(request, await body.stream(lambda _: None, holding_bytes=0)))


async def read_state_update(request: Request) -> WorkflowStateUpdate:
    _mark_urgent(request)
    try:
        update = await body_with_payload(request, WorkflowStateUpdate)
    except OversizedPayload as oversized:
        if oversized.place == "variables":
            raise
        return _with_failure(oversized.request, oversized.reason)
    except TooLarge:
        update, sizes, size = await _read_small_members(request, WorkflowStateUpdate)
        if sizes.keys() != {"taskResult"}:
            raise
        return _with_failure(update, _body_reason(request, size))
    if update.task_result and update.task_result.external_output_payload_storage_path:
        update.task_result = await _with_uploaded_output(
            request, update.task_result, request.path_params["workflow_id"]
        )
    return update


async def _with_uploaded_output(request: Request, result: TaskResult, run_id: str) -> TaskResult:
    if not is_id(run_id):
        raise Invalid.at("workflowInstanceId", "must be the id of the run that the uploaded output is for")
    path = result.external_output_payload_storage_path or ""
    async with upload_as_body(request, "externalOutputPayloadStoragePath", path, run_id):
        _, output, oversized = await read_task_output(request, "COMPLETED")
    result = replace(result, external_output_payload_storage_path=None)
    if oversized:
        return _failed(result, oversized)
    # As in Conductor, the members of a posted output replace those of an uploaded one.
    return replace(result, output_data=output | result.output_data if result.output_data else output)


def _failed(result: TaskResult, reason: str) -> TaskResult:
    return replace(result, status=result.status and _FAILED, output_data={}, reason_for_incompletion=reason)


def _with_failure(update: WorkflowStateUpdate, reason: str) -> WorkflowStateUpdate:
    return replace(update, task_result=TaskResult(status=_FAILED, reason_for_incompletion=reason))


def _mark_urgent(request: Request) -> None:
    body: bodies.Body = request.scope["body"]
    body.mark_urgent()


async def _read_small_members(request: Request, shape: type[T]) -> tuple[T, dict[str, int], int]:
    """Return the body without its oversized members, the size of each of those, and the body's total size."""
    names = [field.encode_name for field in fields(shape)]
    picker = MemberPicker(names)
    body: bodies.Body = request.scope["body"]
    size = await body.stream(picker.feed, holding_bytes=len(names) * MAX_MEMBER_BYTES)
    return read(parse_body(picker.result().decode(errors="replace")), shape), picker.oversized, size


def _output_reason(request: Request, size: int) -> str:
    return f"The output {services_of(request).payloads.size_problem(size)}"


def _body_reason(request: Request, size: int) -> str:
    payloads = services_of(request).payloads
    most = large_payloads.MAX_BODY_BYTES if payloads.has_store else bodies.MAX_BODY_BYTES
    return f"The result is {size} bytes of JSON; the limit is {most}, of which {payloads.max_bytes} may be output."
