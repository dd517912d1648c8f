import pytest

from podium_engine.brokers.amqp.addresses import Address, parse_address
from podium_engine.brokers.nats.addresses import stream_name
from podium_engine.brokers.registry import SCHEMES
from podium_engine.definitions.handler_checks import check_handler
from podium_engine.lint.rules.addresses import check_sink
from podium_engine.model.handlers import EventHandler


def handler_problem(event):
    violations = check_handler(EventHandler(name="h", event=event, active=True), SCHEMES)
    return " ".join(str(each) for each in violations if str(each).startswith("event"))


def sink_problem(sink):
    return " ".join(str(each) for each in check_sink("sink", sink, SCHEMES))


def test_an_exchange_has_conductors_defaults():
    assert parse_address("exchange", "shop") == Address("shop", "topic", "", "bound_to_shop", False, True, False, 2, 0)


def test_options_are_read_as_conductor_reads_them():
    address = parse_address("exchange", "shop?ROUTINGKEY = a+b%20.# & durable=FALSE&exclusive=false&bindQueueName=&")
    assert (address.routing_key, address.is_durable, address.queue) == ("a+b%20.#", False, "bound_to_shop")


def test_a_stream_has_conductors_name():
    assert stream_name("shop.*.paid.>") == "SHOP_ANY_PAID_ALL"


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("amqp_queue:a?exclusive=true", "loses its messages"),
        ("amqp_queue:a?routingKey=b", "takes only durable"),
        ("amqp_queue:a?durable=yes", "true or false"),
        ("amqp_queue:a?durable", "true or false"),
        ("amqp_queue:a?deliveryMode=3", "persistent"),
        ("amqp_queue:a?maxPriority=256", "0 to 255"),
        ("amqp_queue:?durable=true", "needs a name"),
        ("amqp_exchange:a?exchangeType=topics", "fanout"),
        ("amqp_exchange:a?routingKey=b&routingkey=c", "twice"),
        ("nats:a b", "space"),
        ("jsm:a..b", "dot"),
        ("jsm:a.>.b", "wildcard"),
        ("nats:$JS.API.INFO", "reserves"),
        ("nats_stream:orders", "write jsm:<subject>"),
    ],
)
def test_a_bad_address_is_refused_for_a_handler_and_for_a_sink(address, cause):
    assert cause in handler_problem(address) and cause in sink_problem(address)


def test_only_a_source_has_wildcards():
    assert not handler_problem("jsm:a.*:group") and "wildcard" in sink_problem("jsm:a.*:group")


def test_lint_warns_that_plain_nats_can_lose_messages():
    assert "cannot redeliver" in sink_problem("nats:orders") and not sink_problem("jsm:orders")
