"""RabbitMQ, as the schemes `amqp_queue` and `amqp_exchange`."""

import functools
from dataclasses import dataclass

from podium_engine.brokers.amqp.addresses import Kind, address_problem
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
        open=functools.partial(_open, kind),
    )


QUEUE, EXCHANGE = _broker("queue"), _broker("exchange")
