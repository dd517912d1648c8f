"""The mistakes in `kafka_request` that lint can find as well as a run."""

import re
from collections.abc import Iterator

from podium_engine.net.kafka.records import topic_problem
from podium_engine.plugin import JsonObject


def member_mistakes(request: JsonObject) -> Iterator[tuple[str, str, str]]:
    """Yield the name of each wrong member, its problem and the fix."""
    for name in ("topic", "value"):
        if request.get(name) is None:
            yield name, "is missing", "Add it."
    if "bootStrapServers" not in request:
        # Ignoring such a member would send the record to the server's own cluster.
        for name in request:
            if re.fullmatch(r"boot[._-]?strap[._-]?servers?", name, re.IGNORECASE):
                yield name, "must be spelt bootStrapServers", "Rename it."


def lint(inputs: JsonObject) -> Iterator[tuple[str, str, str]]:
    request = inputs.get("kafka_request")
    if isinstance(request, dict):
        for name, problem, fix in member_mistakes(request):
            yield f"kafka_request.{name}", f"{name} {problem}, so the task fails.", fix
        if isinstance(topic := request.get("topic"), str) and "${" not in topic and (wrong := topic_problem(topic)):
            yield "kafka_request.topic", f"This {wrong}.", "Correct it."
    elif request not in (None, "") and not (isinstance(request, str) and "${" in request):
        yield "kafka_request", "This is not an object, so the task fails.", "Give an object with a topic and a value."
