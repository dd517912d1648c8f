"""Which tests of RabbitMQ, NATS and Redis are left to `make test-brokers`, which sets FULL_SIZE.

CI has their servers, but time only for the contract and the tests that are marked `in_every_run`.
"""

from tests.support.waiting import size

_FILES = ("test_rabbitmq.py", "test_nats.py", "test_redis.py")
_SERVERS = ("rabbitmq", "nats", "redis")


def in_every_run(test):
    test.is_in_every_run = True
    return test


def is_left_out(item):
    if size(True, False) or getattr(getattr(item, "function", None), "is_in_every_run", False):
        return False
    if item.path.name == "test_through_podium.py":
        return item.callspec.params["rig"][0].name in _SERVERS
    return item.path.parent.name == "brokers" and item.path.name in _FILES
