"""Reading `kafka_request`. A mistake in it would recur in a retry, so it is a terminal failure."""

import re
from typing import NamedTuple

from podium_engine.expressions import java_text
from podium_engine.net.brokers import message_body
from podium_engine.net.kafka.cluster import Server, parse_servers
from podium_engine.net.kafka.records import Record, topic_problem
from podium_engine.plugin import Json, JsonObject, TaskFailed
from podium_engine.task_types.kafka_publish.mistakes import member_mistakes

_PACKAGE = "org.apache.kafka.common.serialization."
# For each serializer of numbers, how many bytes it writes.
_NUMBER_SIZES = {"IntegerSerializer": 4, "LongSerializer": 8}
_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,19}")


class Request(NamedTuple):
    # None stands for the server's own cluster.
    servers: tuple[Server, ...] | None
    topic: str
    record: Record
    # The sum of the request's timeouts.
    timeout_seconds: float


def read_request(request: Json, *, task_id: str, workflow_id: str) -> Request:
    if not isinstance(request, dict):
        raise TaskFailed("kafka_request must be an object with a topic and a value.", is_terminal=True)
    for name, cause, _ in member_mistakes(request):
        raise _mistake(name, cause)
    if problem := topic_problem(topic := java_text(request["topic"])):
        raise _mistake("topic", problem)
    record = Record(task_id, _key(request, workflow_id), message_body(request["value"]).encode(), _headers(request))
    timeout_ms = sum(_milliseconds(request, name) for name in ("requestTimeoutMs", "maxBlockMs"))
    return Request(_servers(request), topic, record, timeout_ms / 1000)


def _servers(request: JsonObject) -> tuple[Server, ...] | None:
    if "bootStrapServers" not in request:
        return None
    # An expression that gives nothing must not send the record to another cluster than was meant.
    if not (servers := request["bootStrapServers"]) or not isinstance(servers, str):
        raise _mistake("bootStrapServers", "is empty or not text. Leave it out to use the server's own cluster")
    try:
        return parse_servers(servers)
    except ValueError as error:
        raise _mistake("bootStrapServers", str(error)) from None


def _key(request: JsonObject, workflow_id: str) -> bytes:
    key, serializer = request.get("key"), java_text(request.get("keySerializer") or "StringSerializer")
    serializer = serializer.removeprefix(_PACKAGE)
    if serializer == "StringSerializer":
        return _encoded("key", workflow_id if key is None else java_text(key))
    if not (size := _NUMBER_SIZES.get(serializer)):
        raise _mistake("keySerializer", f"must be {_PACKAGE}StringSerializer, IntegerSerializer or LongSerializer")
    text, limit = java_text(key), 2 ** (8 * size - 1)
    if not _WHOLE_NUMBER.fullmatch(text) or not -limit <= int(text) < limit:
        raise _mistake("key", f"must be a whole number of at most {8 * size} bits for the {serializer}")
    return int(text).to_bytes(size, signed=True)


def _headers(request: JsonObject) -> dict[str, str]:
    given = request.get("headers")
    if not isinstance(given, dict | None):
        raise _mistake("headers", "must be an object")
    headers = {name: java_text(value) for name, value in (given or {}).items()}
    _encoded("headers", "".join(name + value for name, value in headers.items()))
    return headers


def _milliseconds(request: JsonObject, name: str) -> int:
    text = "0" if request.get(name) in (None, "") else java_text(request[name])
    if not _WHOLE_NUMBER.fullmatch(text) or int(text) < 0:
        raise _mistake(name, "must be a whole number of milliseconds")
    return int(text)


def _encoded(name: str, text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise _mistake(name, "has a character that UTF-8 cannot encode") from None


def _mistake(name: str, problem: str) -> TaskFailed:
    return TaskFailed(f"kafka_request.{name} {problem}.", is_terminal=True)
