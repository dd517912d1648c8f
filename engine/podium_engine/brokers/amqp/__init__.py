"""RabbitMQ, as the schemes `amqp_queue` and `amqp_exchange`."""

import functools
from dataclasses import dataclass

from podium_engine.brokers.amqp.addresses import Kind, address_problem, parse_address
from podium_engine.net.brokers import Broker, BrokerClient, BrokerContext


@dataclass(frozen=True)
class AmqpSettings:
    amqp_url: str = ""


def _open(kind: Kind, settings: AmqpSettings, context: BrokerContext) -> BrokerClient:
    from podium_engine.brokers.amqp.sink import AmqpSink
    from podium_engine.brokers.amqp.source import AmqpSource

    sink, source = AmqpSink(kind, settings.amqp_url), AmqpSource(kind, settings.amqp_url, context.delivery_ids)

    async def close() -> None:
        await source.close()
        await sink.close()

    return BrokerClient(sink=sink, source=source, close=close)


def _granted_as(kind: Kind, destination: str) -> list[str]:
    address = parse_address(kind, destination)
    exchange = [f"amqp_exchange:{address.exchange}"] if address.exchange else []
    return [*exchange, *([f"amqp_queue:{address.queue}"] if address.names_queue else [])]


def _in_own_group(kind: Kind, destination: str, context: BrokerContext) -> str:
    """An exchange is read through a queue. If the address names none, each namespace has its own."""
    if (address := parse_address(kind, destination)).names_queue or not context.namespace:
        return destination
    name, _, query = destination.partition("?")
    options = [each for each in query.split("&") if each.partition("=")[0].strip().lower() != "bindqueuename"]
    return f"{name}?{'&'.join(filter(None, [*options, f'bindQueueName={context.own_group(address.queue)}']))}"


def _broker(kind: Kind) -> Broker:
    return Broker(
        name=f"amqp_{kind}",
        destination_kind=kind,
        receives=True,
        is_ordered=lambda destination: True,
        destination_problem=functools.partial(address_problem, kind),
        sink_problem=functools.partial(address_problem, kind),
        batch_size=100,
        # The default of `max_message_size` since RabbitMQ 4.0. A client cannot ask for the server's own value.
        max_bytes=16 * 1024 * 1024,
        settings=AmqpSettings,
        enabled_by="amqp_url",
        extra="amqp",
        library="aio_pika",
        granted_as=functools.partial(_granted_as, kind),
        in_own_group=functools.partial(_in_own_group, kind),
        open=functools.partial(_open, kind),
    )


QUEUE, EXCHANGE = _broker("queue"), _broker("exchange")
