"""Constructing the services that send and receive messages."""

import asyncio
from functools import partial

from podium_engine.bootstrap.options import ServiceOptions
from podium_engine.bootstrap.shared import Shared
from podium_engine.brokers.registry import BROKERS
from podium_engine.features.messaging.broker_clients import BrokerClients
from podium_engine.features.messaging.dead_letters import DeadLetters
from podium_engine.features.messaging.delivery_id_queries import StoredDeliveryIds
from podium_engine.features.messaging.dry_runs.service import DryRuns
from podium_engine.features.messaging.grants import Grants
from podium_engine.features.messaging.inbound.dispatch import Dispatcher
from podium_engine.features.messaging.inbound.queues import Queues
from podium_engine.features.messaging.outbox import Outbox
from podium_engine.features.messaging.pauses.service import HandlerPauses
from podium_engine.features.messaging.pointers import Pointers
from podium_engine.features.messaging.registry import Registry
from podium_engine.features.messaging.service import Messaging
from podium_engine.features.messaging.webhooks import Webhooks
from podium_engine.features.secrets.service import Vault
from podium_engine.model.ids import Ids
from podium_engine.net.blobs import BlobStore
from podium_engine.net.brokers import BrokerContext
from podium_engine.runtime.circuits.breakers import Breakers
from podium_engine.runtime.commands import Commands
from podium_engine.runtime.commit.deciding import Deciding
from podium_engine.runtime.payloads.service import Payloads
from podium_engine.runtime.plans import Plans
from podium_engine.runtime.protocols import SaveChanges
from podium_engine.store.database import Database


def build_messaging(
    database: Database,
    grants: Grants,
    options: ServiceOptions,
    shared: Shared,
    commands: Commands,
    vault: Vault,
    plans: Plans,
    ids: Ids,
    save: SaveChanges,
    outbox_wakeup: asyncio.Event,
    deciding: Deciding,
    breakers: Breakers,
    blobs: BlobStore,
    payloads: Payloads,
) -> Messaging:
    webhooks = Webhooks(database, vault, ids, save, outbox_wakeup)
    context = BrokerContext(
        shared.address_guard,
        webhooks.target,
        StoredDeliveryIds(database),
        is_auth_enabled=options.token_seconds is not None,
        blobs=blobs,
        namespace="" if grants.namespace.is_default else grants.namespace.name,
        why_not_read=partial(grants.refusal, "read"),
    )
    brokers = BrokerClients(BROKERS, options.broker_settings, context, grants)
    dispatcher = Dispatcher(
        database,
        commands,
        vault,
        plans,
        ids,
        shared.sandbox,
        Pointers(brokers, shared.memory, payloads),
        replies_end_only_waits=options.replies_end_only_waits,
    )
    queues = Queues(database, commands, brokers, dispatcher, options.reply_sources)
    return Messaging(
        brokers=brokers,
        dispatcher=dispatcher,
        dry_runs=DryRuns(database, vault, plans, dispatcher, deciding.read_context, brokers.schemes),
        outbox=Outbox(database, commands, vault, ids, brokers, dispatcher, breakers, options.keep_unsent_seconds),
        outbox_wakeup=outbox_wakeup,
        pauses=HandlerPauses(database, ids, dispatcher, queues.source_problems),
        queues=queues,
        registry=Registry(database, shared.sandbox, outbox_wakeup, brokers, queues.reply_addresses),
        webhooks=webhooks,
        dead_letters=DeadLetters(database, vault, plans, ids, save, outbox_wakeup, dispatcher),
    )
