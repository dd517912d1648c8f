"""KAFKA_PUBLISH sends one record to Kafka."""

from podium_engine.plugin import JsonObject, Requires, TaskSpec, added_type, note
from podium_engine.task_types.kafka_publish.mistakes import lint


def _peer(task_input: JsonObject) -> str | None:
    request = task_input.get("kafka_request")
    servers = request.get("bootStrapServers") if isinstance(request, dict) else None
    return servers.partition(",")[0].strip() if isinstance(servers, str) else None


KAFKA_PUBLISH = added_type(
    TaskSpec(
        "KAFKA_PUBLISH",
        "Sends a record to a Kafka topic.",
        inputs={"kafka_request": note("The record's topic, value, key and headers, and optional bootStrapServers.")},
        required_inputs=("kafka_request",),
        skeleton={"inputParameters": {"kafka_request": {"topic": "orders", "value": {}}}},
        has_fixed_output=True,
    ),
    "podium_engine.task_types.kafka_publish.publishing:publish",
    requires=Requires(modules=("aiokafka",), extra="kafka", variables=("PODIUM_KAFKA_URL",)),
    peer=_peer,
    cacheable=False,
    lint=lint,
)
