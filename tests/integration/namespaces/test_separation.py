import asyncio
import itertools
import json
import os

import pytest

from podium_engine.brokers.aws import AwsSettings
from podium_engine.brokers.extended_clients import S3Bodies
from podium_engine.brokers.registry import BROKERS
from podium_engine.features.messaging.broker_clients import BrokerClients
from podium_engine.features.messaging.grants import Grants
from podium_engine.model.namespaces import Namespace
from podium_engine.model.namespaces.current import context_of, current_namespace
from podium_engine.model.namespaces.settings import BrokerGrants, NamespaceSettings
from podium_engine.net.blobs import blob_store_at
from podium_engine.net.brokers import BrokerContext
from podium_engine.runtime.background import Background
from podium_engine.runtime.threads import in_thread
from tests.support.definitions import event, simple, task, wait, workflow
from tests.support.embedded import KEY
from tests.support.llm_tasks import chat, ended
from tests.support.model_stand_ins import KEYS, StandIn
from tests.support.namespaces import InNamespace, create_namespace
from tests.support.waiting import eventually

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def grants_of(name, *patterns):
    return Grants(Namespace(name, settings=NamespaceSettings(brokers=BrokerGrants(read=list(patterns)))))


def starter(address):
    action = {"action": "start_workflow", "start_workflow": {"name": "flow"}}
    return {"name": "starter", "event": address, "active": True, "actions": [action]}


def started(client):
    return client.get("/workflow/running/flow")


def test_no_prefix_of_variables_begins_another():
    names = ["a" + "".join(rest) for length in range(6) for rest in itertools.product("ahu-_", repeat=length)]
    prefixes = sorted(Namespace(name).variable_prefix for name in names)
    assert not any(later.startswith(earlier) for earlier, later in itertools.pairwise(prefixes))
    assert [Namespace(name).variable_prefix for name in ("team-a", "team_a")] == [
        "PODIUM_NS_TEAM_A__",
        "PODIUM_NS_TEAM_uA__",
    ]


@on_sqlite
def test_a_namespace_has_only_its_own_values_and_one_call_re_encrypts_them_all(embed, database_url):
    variables = {"CONDUCTOR_SECRET_A": "the default's", "CONDUCTOR_ENV_A": "default", "REGION": "default"}
    variables |= {"PODIUM_NS_TEAM__CONDUCTOR_SECRET_B": "the team's", "PODIUM_NS_TEAM__CONDUCTOR_ENV_B": "team"}
    server = embed(database_url, variables, exposed_variables=["REGION"])
    with create_namespace(server, "team") as team:
        assert (server.get("/secrets"), team.get("/secrets")) == (["A"], ["B"])
        assert [each["name"] for each in team.get("/environment")] == ["B"]
        team.start(workflow(simple("a", {"b": "${workflow.env.B}", "region": "${REGION}"})))
        assert team.take("a")["inputData"] == {"b": "team", "region": None}
        assert team.http.put("/secrets/stored", content="a stored secret").is_success
    server.stop()

    server = embed(database_url, secret_keys=[new_key := "B" * 42 + "A=", KEY])
    assert server.call("POST", "/podium/secrets/re-encrypt").json()["secrets"] == 1
    server.stop()
    with InNamespace(embed(database_url, secret_keys=[new_key]), "team") as team:
        assert team.call("GET", "/secrets/stored").text == "a stored secret"


@on_sqlite
def test_a_namespace_calls_models_only_with_its_own_keys(embed, database_url, monkeypatch):
    with StandIn() as models:
        models.configure(monkeypatch)
        monkeypatch.setenv("OPENAI_ORG_ID", "of-the-default")
        monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "of-the-default")
        for provider in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{provider}_CUSTOM_HEADERS", "X-Gateway: of-the-default")
            monkeypatch.setenv(f"PODIUM_NS_TEAM__{provider}_BASE_URL", os.environ[f"{provider}_BASE_URL"])
            monkeypatch.setenv(f"PODIUM_NS_TEAM__{provider}_API_KEY", "of-the-team")
        with create_namespace(embed(database_url), "team") as team:
            assert "Set PODIUM_NS_TEAM__GEMINI_API_KEY" in ended(team, chat("gemini"))["reasonForIncompletion"]
            for api in ("chat", "anthropic"):
                ended(team, chat(api))
        assert len(models.requests) == 2
        for sent in (json.dumps(each.headers) for each in models.requests):
            assert "of-the-team" in sent and not any(each in sent for each in ("of-the-default", *KEYS.values()))


@on_sqlite
def test_the_server_takes_over_a_type_only_in_the_namespaces_that_have_its_variable(
    embed, database_url, monkeypatch, tmp_path
):
    (ledger := tmp_path / "ledger.db").touch()
    monkeypatch.setenv("PODIUM_NS_TEAM__PODIUM_JDBC_LEDGER_URL", f"sqlite:///{ledger}")
    server = embed(database_url)

    def query(connection):
        return task("JDBC", "query", {"connectionId": connection, "type": "SELECT", "statement": "SELECT 1"})

    with create_namespace(server, "team") as team, create_namespace(server, "other") as other:
        assert ended(team, query("ledger"))["status"] == "COMPLETED"
        assert "Set PODIUM_NS_TEAM__PODIUM_JDBC_SHOP_URL" in ended(team, query("shop"))["reasonForIncompletion"]
        for client, prefix in ((server, ""), (other, "PODIUM_NS_OTHER__")):
            run = client.start(workflow(query("ledger")))
            assert f"set {prefix}PODIUM_JDBC_*_URL" in json.dumps(client.get(f"/podium/workflows/{run}/explain"))
            client.complete("JDBC")
            client.wait_for(run)
        reason = ended(team, simple("a", {"region": "${workflow.env.REGION}"}))["reasonForIncompletion"]
        assert "PUT /ns/team/api/environment/REGION, or set PODIUM_NS_TEAM__CONDUCTOR_ENV_REGION" in reason


def test_loops_and_threads_work_for_the_namespace_that_started_them():
    seen, background = asyncio.Queue(), Background()

    async def step():
        seen.put_nowait(await in_thread(current_namespace.get))

    async def first_seen():
        background.repeat("Looking", step)
        return await seen.get()

    assert context_of("team").run(asyncio.run, first_seen()) == "team"


@on_sqlite
def test_a_namespace_uses_only_granted_queues_and_has_reply_queues_of_its_own(messaging, aws):
    with create_namespace(messaging, "team") as team:
        team.register(workflow(wait("reply")))
        assert "may not read" in team.http.post("/event", json=starter(aws.sink("orders"))).text
        assert "may not write" in ended(team, event("send", aws.sink("orders")))["reasonForIncompletion"]

        messaging.call("PUT", "/podium/namespaces/team", {"brokers": {"read": ["sqs:*"], "write": [aws.sink("o*")]}})
        for queue in (aws.sink("COMPLETED"), f"sqs:{aws.arn('ns_other_FAILED')}"):
            assert "another namespace" in team.http.post("/event", json=starter(queue)).text
        assert "another namespace" in messaging.http.post("/event", json=starter(aws.sink("ns_team_FAILED"))).text
        team.call("POST", "/event", starter(aws.sink("orders")))
        assert ended(team, event("send", aws.sink("orders")))["status"] == "COMPLETED"
        [run_id] = eventually(lambda: started(team))

        assert team.get("/queue")["COMPLETED"] == aws.url("ns_team_COMPLETED")
        aws.reply(run_id, "reply", status="ns_team_COMPLETED")
        eventually(lambda: team.status(run_id) == "COMPLETED")

        messaging.call("PUT", "/podium/namespaces/team", {})
        queues = messaging.server.namespaces.serving["team"].messaging.queues
        assert "may not read" in messaging.on_loop(queues.source_problems())[aws.sink("orders")]
        assert messaging.on_loop(queues._subscriber(aws.sink("orders"))) is None


@on_sqlite
def test_kafka_publish_needs_a_grant(embed, database_url, monkeypatch):
    monkeypatch.setenv("PODIUM_KAFKA_URL", "kafka://127.0.0.1:1")
    with create_namespace(embed(database_url), "team") as team:
        failed = ended(team, task("KAFKA_PUBLISH", "send", {"kafka_request": {"topic": "orders", "value": 1}}))
    assert "may not write kafka:orders" in failed["reasonForIncompletion"]


@on_sqlite
def test_dapr_delivers_a_message_to_each_namespace_that_listens(embed, database_url):
    server = embed(database_url, dapr_http_port=1)
    with create_namespace(server, "team", brokers={"read": ["dapr:bus/*"]}) as team:
        for client, topic in ((server, "orders"), (team, "orders"), (team, "own")):
            client.register(workflow(wait("reply")))
            client.call("POST", "/event", starter(f"dapr:bus/{topic}") | {"name": topic})
        assert [each["topic"] for each in server.http.get(f"{server.url}/dapr/subscribe").json()] == ["orders", "own"]
        for topic in ("orders", "orders", "own"):
            message = {"specversion": "1.0", "id": topic, "data": {}}
            assert server.call("POST", f"/podium/dapr/bus/{topic}", message).json() == {"status": "SUCCESS"}
        assert (len(started(server)), len(started(team))) == (1, 2)


@pytest.mark.parametrize(
    ("address", "pattern", "destination"),
    [
        ("nats:a.orders", "nats:a.*", "a.orders:podium@team"),
        ("jsm:a.orders:workers", "jsm:a.orders", "a.orders:workers@team"),
        ("nats:>:x.orders", "nats:*.orders", None),
        ("amqp_exchange:a?routingKey=x", "amqp_exchange:a", "a?routingKey=x&bindQueueName=bound_to_a@team"),
        ("amqp_exchange:a?bindQueueName=theirs", "amqp_exchange:a*", None),
        ("amqp_queue:a?durable=false", "amqp_queue:a", "a?durable=false"),
        ("webhook:calls", "sqs:*", "calls"),
        ("redis:orders", "kafka:*", None),
    ],
)
def test_options_in_an_address_reach_neither_another_destination_nor_another_group(address, pattern, destination):
    brokers = BrokerClients(BROKERS, {}, BrokerContext(None, None, namespace="team"), grants_of("team", pattern))
    assert (None if brokers.refusal("read", address) else brokers.source_destination(address)) == destination


@pytest.mark.parametrize(
    ("key", "is_read"),
    [
        (f"store/podium/namespaces/team_1/messages/{'a' * 64}", True),
        ("theirs/body", True),
        ("ungranted/body", False),
        ("store/podium/namespaces/team_1/files/a", False),
        (f"store/podium/messages/{'a' * 64}", False),
        (f"store/podium/namespaces/other_2/messages/{'a' * 64}", False),
    ],
)
def test_a_pointer_to_s3_is_followed_only_to_the_namespaces_own_places(key, is_read):
    grants, blobs = grants_of("team", "s3://theirs/*", "s3://store/*"), "s3://store/podium/namespaces/team_1"
    context = BrokerContext(
        None, None, blobs=blob_store_at(blobs), namespace="team", why_not_read=lambda at: grants.refusal("read", at)
    )
    assert S3Bodies(AwsSettings(sqs_body_buckets=["ungranted"]), context).may_read(f"s3://{key}") == is_read
