import json
import re

import yaml
from sqlalchemy import insert

from podium_engine.net.aws import AwsError
from podium_engine.store.schema import slots
from tests.integration.telemetry.scraping import Scrape
from tests.support.definitions import event, http, inline, simple, sub, task, wait, workflow
from tests.support.processes import ROOT
from tests.support.waiting import eventually
from tests.support.web_stub import WebStub


def test_a_queue_shows_its_depth_and_age_and_reads_zero_once_drained(podium, clock):
    definition = workflow(simple("a:b", retryCount=1, retryDelaySeconds=60))
    for _ in range(4):
        podium.start(definition, taskToDomain={"*": "eu"})
    held = podium.poll("a:b", domain="eu")
    podium.fail(podium.poll("a:b", domain="eu"))
    clock.advance(7)

    def figures():
        scrape, names = Scrape(podium), ("ready_tasks", "delayed_tasks", "running_tasks", "oldest_age_seconds")
        return [scrape(f"queue_{name}", task_type="a:b", domain="eu") for name in names]

    assert figures() == [2, 1, 1, 7]
    podium.complete(held)
    podium.call("DELETE", "/podium/queues/a:b", domain="eu")
    assert figures() == [0, 0, 0, 0]


def test_a_server_that_has_just_started_knows_the_queues_that_were_polled_or_defined(embed, database_url, clock):
    first = embed(database_url)
    first.poll("polled")
    first.call("POST", "/metadata/taskdefs", [{"name": "defined"}])
    clock.advance(1)
    first.stop()

    ready = Scrape(embed(database_url)).samples("queue_ready_tasks")
    assert {each.labels["task_type"]: each.value for each in ready} == {"polled": 0, "defined": 0}


def test_each_start_and_ending_is_counted_once(podium):
    child = workflow(simple("a"), name="child")
    run_id = podium.start(workflow(task("NOOP", "noop"), sub("sub", child), inline("script", "1"), simple("b")))
    done = podium.take("a")
    podium.complete(done)
    podium.complete(done)
    podium.fail("b")
    podium.call("POST", f"/workflow/{run_id}/retry")
    podium.complete("b")
    podium.call("POST", f"/workflow/{run_id}/restart")
    podium.call("DELETE", f"/workflow/{run_id}")
    podium.run_due_work()

    scrape = Scrape(podium)

    def counts(name):
        counted = (each for each in scrape.samples(name, namespace="default") if each.value)
        return {" ".join(sorted({*each.labels.values()} - {"default"})): each.value for each in counted}

    assert counts("runs_started_total") == {"flow": 1, "child": 2}
    assert counts("runs_ended_total") == {
        "FAILED flow": 1,
        "COMPLETED flow": 1,
        "TERMINATED flow": 1,
        "COMPLETED child": 1,
        "TERMINATED child": 1,
    }
    assert counts("tasks_ended_total") == {
        "COMPLETED NOOP": 2,
        "COMPLETED INLINE": 1,
        "COMPLETED SUB_WORKFLOW": 1,
        "CANCELED SUB_WORKFLOW": 1,
        "COMPLETED a": 1,
        "CANCELED a": 1,
        "FAILED b": 1,
        "COMPLETED b": 1,
    }
    assert scrape("runs_ended_total", workflow="child", status="FAILED") == 0
    assert scrape("step_seconds_count") == scrape("batch_commands_sum") >= scrape("commit_seconds_count") >= 8
    assert scrape("step_seconds_sum") > 0 and scrape("commit_seconds_sum") > 0
    assert scrape("http_responses_total", status="200") >= 8 and scrape("http_responses_total", status="429") == 0


def test_what_waits_for_a_decider_shows_when_none_is_running(embed, postgres_url, clock):
    api = embed(postgres_url, role="api")
    with WebStub() as web:
        run_id = api.start(workflow(wait("w", duration="10s")))
        api.start(workflow(http("call", web.url)))
        api.start(workflow(event("tell", "sqs:orders")))
        clock.advance(55)

        scrape = Scrape(api)
        assert scrape("timer_lag_seconds") == 45
        assert (scrape("jobs", kind="http"), scrape("job_lag_seconds", kind="http")) == (1, 55)
        assert scrape("outbox_messages", provider="sqs") == scrape("outbox_messages") == 1
        assert scrape("outbox_oldest_age_seconds", provider="sqs") == 55

        embed(postgres_url, role="decider")
        api.wait_for(run_id)
        eventually(lambda: (Scrape(api)("timer_lag_seconds"), Scrape(api)("jobs")) == (0, 0))


def test_runs_that_are_held_or_set_aside_are_counted(podium, monkeypatch):
    paused, faulty = (podium.start(workflow(simple(name), simple("next"))) for name in ("a", "b"))
    podium.call("PUT", f"/workflow/{paused}/pause")
    with monkeypatch.context() as patch:
        patch.setattr("podium_engine.decider.decide.advance", lambda _: 1 / 0)
        podium.complete("b")
    for run_id, is_granted in ((paused, True), (faulty, False)):
        podium.sql(insert(slots).values((run_id, "key", is_granted, 0, 1, 0)))

    scrape = Scrape(podium)
    assert (scrape("runs_set_aside"), scrape("runs_rate_limited")) == (1, 1)
    podium.call("PUT", f"/workflow/{faulty}/resume")
    assert Scrape(podium)("runs_set_aside") == 0


def test_names_past_the_limit_are_summed_and_a_scrape_is_cached(embed, tmp_path, monkeypatch):
    monkeypatch.setattr("podium_api.telemetry.activity.MAX_NAMES", 2)
    monkeypatch.setattr("podium_api.telemetry.gauges.MAX_QUEUES", 2)
    podium, odd = embed(f"sqlite:///{tmp_path}/podium.db"), 'a"} 1\n\\'
    for name in (odd, odd, odd, "b", "b", "c", "d"):
        podium.start(workflow(simple("ref", name=name), name=name))

    scrape, expected = Scrape(podium), {odd: 3, "b": 2, "(other)": 2}
    assert {each.labels["task_type"]: each.value for each in scrape.samples("queue_ready_tasks")} == expected
    assert {each.labels["workflow"]: each.value for each in scrape.samples("runs_started_total")} == expected

    monkeypatch.setattr("podium_api.telemetry.gauges.CACHE_SECONDS", 1000)
    podium.start(workflow(simple("b")))
    assert Scrape(podium)("queue_ready_tasks") == 7


def test_a_count_that_runs_out_of_time_is_left_out_and_the_scrape_still_answers(embed, tmp_path, monkeypatch):
    podium = embed(f"sqlite:///{tmp_path}/podium.db", search_timeout_seconds=1e-9)
    monkeypatch.setattr("podium_engine.store.drivers.sqlite._STEPS_PER_TIME_CHECK", 1)

    scrape = Scrape(podium)
    assert (scrape("database_up"), scrape("reading_age_seconds"), scrape("timer_lag_seconds")) == (1, None, None)
    assert podium.http.get("/podium/queues").status_code == 503


def test_a_consumer_that_is_denied_shows_the_code_until_it_works_again(embed, tmp_path, monkeypatch):
    denied = json.dumps({"__type": "com.amazon.coral.service#AccessDeniedException", "message": "No."}).encode()
    with WebStub(denied, 403) as sqs:
        monkeypatch.setenv("AWS_ENDPOINT_URL", sqs.url)
        podium = embed(f"sqlite:///{tmp_path}/podium.db", sqs_enabled=True, sqs_queue_prefix="p_")
        failure = {"queue": "p_FAILED", "code": "AccessDeniedException"}
        eventually(lambda: Scrape(podium)("sqs_consumer_failing", call="receive", **failure) == 1)
        assert Scrape(podium)("sqs_consumer_up", queue="p_FAILED") == 0

        sqs.body, sqs.status = json.dumps({"QueueUrl": f"{sqs.url}/queue"}).encode(), 200
        eventually(lambda: Scrape(podium)("sqs_consumer_up") == 2)
        scrape = Scrape(podium)
        assert scrape("sqs_consumer_failing") is None and scrape("sqs_consumer_errors_total", **failure) >= 1
        podium.stop()


def test_a_consumer_that_can_receive_but_not_delete_is_failing(embed, tmp_path, aws, monkeypatch):
    async def deny(*_):
        raise AwsError("No.", "AccessDenied")

    monkeypatch.setattr("podium_engine.brokers.sqs.Sqs.ack", deny)
    aws.send("COMPLETED", "no reply")
    aws.url("FAILED")
    podium = embed(f"sqlite:///{tmp_path}/podium.db", sqs_enabled=True, sqs_queue_prefix=aws.prefix)
    eventually(lambda: Scrape(podium)("sqs_consumer_failing", call="delete", code="AccessDenied") == 1)

    scrape = Scrape(podium)
    assert (scrape("sqs_consumer_up"), scrape("sqs_messages_received_total"), scrape("dead_letters")) == (1, 1, 1)


def test_the_manual_and_the_alerts_name_the_metrics_that_exist(embed, tmp_path):
    podium = embed(f"sqlite:///{tmp_path}/podium.db")
    podium.start(workflow(simple("a")))
    podium.complete("a")
    families = [family for family in Scrape(podium).families if family.name.startswith("podium_")]
    served = {family.name + ("_total" if family.type == "counter" else ""): family for family in families}
    # The manual lists a consumer's metrics for SQS, and says that the other brokers have the same.
    of_other_brokers = re.compile(r"podium_(?!sqs_)\w+_(consumer_(up|failing|errors_total)|messages_received_total)")
    served = {name: family for name, family in served.items() if not of_other_brokers.fullmatch(name)}
    manual = (ROOT / "docs/reference/monitoring.md").read_text()
    rows = re.findall(r"^\| `(podium_\w+)` \| (\w+) \|(.*?)\|", manual, re.MULTILINE)

    assert {name: kind for name, kind, _ in rows} == {name: family.type for name, family in served.items()}
    of_server = manual.partition("### Of the whole server")[2]
    labels_of = {
        name: set(re.findall(r"`(\w+)`", labels)) | (set() if f"`{name}`" in of_server else {"namespace"})
        for name, _, labels in rows
    }
    for name in labels_of:
        for sample in served[name].samples:
            assert labels_of[name] == sample.labels.keys() - {"le"}, name

    groups = yaml.safe_load((ROOT / "deploy/alerts.yaml").read_text())["groups"]
    for rule in (rule for group in groups for rule in group["rules"]):
        names = {name.removesuffix("_bucket") for name in re.findall(r"podium_\w+", rule["expr"])}
        # Only a server of several processes has this one.
        names -= {"podium_processes_replaced_total"}
        assert names <= served.keys(), rule["alert"]
        used = set(re.findall(r"\$labels\.(\w+)", rule["annotations"]["summary"])) - {"instance"}
        assert used <= {label for name in names for label in labels_of[name]}, rule["alert"]
