import pytest

from podium_engine.plugin import TaskFailed
from podium_engine.task_types.kafka_publish.request import read_request


def read(**fields):
    return read_request({"topic": "orders", "value": False} | fields, task_id="task", workflow_id="run")


@pytest.mark.parametrize(
    ("fields", "key"),
    [
        ({}, b"run"),
        ({"key": ""}, b""),
        ({"key": 7}, b"7"),
        ({"key": -2, "keySerializer": "IntegerSerializer"}, b"\xff\xff\xff\xfe"),
        ({"key": "1", "keySerializer": "org.apache.kafka.common.serialization.LongSerializer"}, bytes(7) + b"\1"),
    ],
)
def test_keys(fields, key):
    assert read(**fields).record.key == key


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"topic": None}, "topic"),
        ({"topic": "a b"}, "topic"),
        ({"value": None}, "value"),
        ({"bootstrapServers": "other:9092"}, "bootstrapServers"),
        ({"bootstrap.servers": "other:9092"}, "bootstrap.servers"),
        ({"bootStrapServers": None}, "bootStrapServers"),
        ({"bootStrapServers": "user:word@host:1"}, "bootStrapServers"),
        ({"key": 2**31, "keySerializer": "IntegerSerializer"}, "key"),
        ({"keySerializer": "LongSerializer"}, "key"),
        ({"key": "\ud800"}, "key"),
        ({"keySerializer": "com.example.Own"}, "keySerializer"),
        ({"headers": []}, "headers"),
        ({"maxBlockMs": -1}, "maxBlockMs"),
    ],
)
def test_a_mistake_names_its_place_and_is_terminal(fields, place):
    with pytest.raises(TaskFailed, match=f"^kafka_request.{place} ") as raised:
        read(**fields)
    assert raised.value.is_terminal
