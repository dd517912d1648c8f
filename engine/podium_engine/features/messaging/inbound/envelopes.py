"""The envelopes of SNS and EventBridge, and the S3 pointers that AWS's extended clients send for large messages."""

from typing import NamedTuple

from podium_engine.model.errors import Invalid
from podium_engine.model.payload import Json, to_text
from podium_engine.model.wire import name_problem, parse

_POINTER_CLASSES = (
    "software.amazon.payloadoffloading.PayloadS3Pointer",
    "com.amazon.sqs.javamessaging.MessageS3Pointer",
)
# An event that EventBridge sends to an SNS topic has two envelopes.
_MAX_ENVELOPES = 2


class Unwrapped(NamedTuple):
    body: str
    # The id on the innermost envelope. Both services may deliver a message twice, under two SQS ids.
    message_id: str | None = None


def unwrap(body: str) -> Unwrapped:
    """Remove the envelopes. A body with none is returned unchanged."""
    found = Unwrapped(body)
    for _ in range(_MAX_ENVELOPES):
        match payload_of(found.body):
            case {"Type": "Notification", "TopicArn": _, "Message": str(inner), **rest}:
                given_id = rest.get("MessageId")
            case {"detail-type": str(), "source": str(), "detail": dict(detail), **rest} if "externalId" not in rest:
                inner, given_id = to_text(detail), rest.get("id")
            case _:
                break
        is_usable = isinstance(given_id, str) and given_id and not name_problem(given_id)
        found = Unwrapped(inner, str(given_id) if is_usable else found.message_id)
    return found


def s3_address(body: str) -> str | None:
    """Return the S3 address that the body points to, if it is a pointer. Some clients omit the class name."""
    pointer = payload_of(unwrap(body).body)
    has_class = isinstance(pointer, list) and len(pointer) == 2 and pointer[0] in _POINTER_CLASSES
    location = pointer[1] if has_class else pointer
    if not isinstance(location, dict) or not (has_class or len(location) == 2):
        return None
    match {key.lower(): value for key, value in location.items()}:
        case {"s3bucketname": str(bucket), "s3key": str(key)}:
            return f"s3://{bucket}/{key}"
    return None


def with_content(body: str, content: str) -> str:
    """Put `content` in the place of the pointer in a body, and keep the envelopes around it."""
    if unwrap(body).body == body:
        return content
    envelope = payload_of(body)
    if "TopicArn" in envelope:
        return to_text(envelope | {"Message": with_content(envelope["Message"], content)})
    return to_text(envelope | {"detail": payload_of(with_content(to_text(envelope["detail"]), content))})


def with_payload(body: str, payload: Json) -> Json:
    """The same for a large payload, which cannot be text: the envelopes are parsed."""
    if unwrap(body).body == body:
        return payload
    envelope = payload_of(body)
    if "TopicArn" in envelope:
        return envelope | {"Message": with_payload(envelope["Message"], payload)}
    return envelope | {"detail": with_payload(to_text(envelope["detail"]), payload)}


def refuse_s3_pointer(body: str) -> None:
    if address := s3_address(body):
        raise Invalid.at(
            "",
            f"The body is only a pointer to {address}, which Podium follows only in a real message from SQS. "
            "Use that object's content as the body.",
        )


def json_in(text: str, what: str) -> Json:
    try:
        return parse(text.removeprefix("\ufeff"))
    except Invalid as error:
        raise Invalid.at("", f"{what} is not JSON. {error}") from None


def payload_of(body: str) -> Json:
    """Return the body parsed as JSON, or as text if it is not JSON."""
    try:
        return json_in(body, "The body")
    except Invalid:
        return body
