import json
import logging

import boto3
import pytest

from podium_api.server import Server
from podium_api.settings import Settings
from podium_engine.features.retention import service as retention_service
from podium_engine.model.errors import CannotStart
from tests.integration.retention.helpers import (
    DAY,
    after_archiving,
    archived,
    deliver,
    exists,
    finished,
    handle,
    remove,
    sweep,
)
from tests.integration.schedules.helpers import on_one_database
from tests.support.definitions import simple, workflow
from tests.support.waiting import eventually


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "archive"


@pytest.fixture
def archiving(embed, database_url, folder):
    return embed(database_url, keep_runs_days=1, archive_url=str(folder))


def test_an_old_run_is_archived_whole_and_then_removed(archiving, folder, clock):
    run_id = finished(archiving)
    handle(archiving, "webhook:in", "complete_task", workflowId=run_id, taskRefName="a")
    deliver(archiving, "webhook:in", "late", {"n": 1})
    run = archiving.run(run_id)
    task_id = run["tasks"][0]["taskId"]
    logs = archiving.get(f"/tasks/{task_id}/log")
    clock.advance(2 * DAY)
    sweep(archiving)

    [document] = archived(folder)
    assert (document["format"], document["workflow"], document["logs"]) == (1, run, {task_id: logs})
    assert [(each["messageId"], each["outcome"]) for each in document["messages"]] == [("late", "DEAD_LETTER")]
    assert [each["body"] for each in document["deadLetters"]] == ['{"n": 1}']
    assert len(list(folder.glob(f"2030-03-17/{run_id}.*.json"))) == 1
    assert not exists(archiving, run_id)


@on_one_database
def test_a_request_chooses_whether_to_archive(archiving, folder):
    kept, forgotten = finished(archiving), finished(archiving)
    remove(archiving, kept).raise_for_status()
    remove(archiving, forgotten, archiveWorkflow=False).raise_for_status()
    assert [each["workflow"]["workflowId"] for each in archived(folder)] == [kept]


@pytest.mark.parametrize("change", ["retry", "log"])
def test_a_run_that_changes_after_it_was_archived_is_not_removed(archiving, folder, clock, monkeypatch, change):
    run_id = finished(archiving, status="FAILED")
    path = f"/workflow/{run_id}/retry" if change == "retry" else f"/tasks/{archiving.task(run_id, 'a')['taskId']}/log"
    after_archiving(archiving, monkeypatch, lambda: archiving.call("POST", path, "one more line"))
    clock.advance(2 * DAY)
    sweep(archiving)
    assert exists(archiving, run_id)

    sweep(archiving)
    assert exists(archiving, run_id) == (change == "retry")
    assert ("one more line" in json.dumps(archived(folder))) == (change == "log")


@on_one_database
def test_a_failing_archive_stops_removal_and_says_so(embed, database_url, folder, clock, monkeypatch, caplog):
    monkeypatch.setattr(retention_service, "PAUSE_SECONDS", 0.05)
    folder.write_text("A file is in the way.")
    podium = embed(database_url, keep_runs_days=1, archive_url=folder.as_uri())
    run_id = finished(podium)
    refusal = remove(podium, run_id)
    assert (refusal.status_code, "Cannot write to the archive" in refusal.text) == (503, True)
    clock.advance(2 * DAY)
    eventually(lambda: [each for each in caplog.records if each.levelno == logging.ERROR and "archive" in each.message])
    assert exists(podium, run_id)

    folder.unlink()
    eventually(lambda: not exists(podium, run_id))
    assert len(archived(folder)) == 1


@on_one_database
def test_a_run_is_archived_to_s3_once_its_bucket_exists(embed, database_url, aws):
    bucket, s3 = aws.prefix.rstrip("_"), boto3.Session().client("s3")
    podium = embed(database_url, archive_url=f"s3://{bucket}/old/runs/")
    run_id = finished(podium)
    run = podium.run(run_id)
    assert "NoSuchBucket" in remove(podium, run_id).json()["message"]

    s3.create_bucket(Bucket=bucket)
    remove(podium, run_id).raise_for_status()
    [stored] = s3.list_objects_v2(Bucket=bucket, Prefix=f"old/runs/2030-03-17/{run_id}.")["Contents"]
    assert json.load(s3.get_object(Bucket=bucket, Key=stored["Key"])["Body"])["workflow"] == run


@pytest.mark.parametrize("url", ["ftp://host/runs", "s3://", "file://relative"])
def test_a_wrong_archive_stops_the_server_from_starting(tmp_path, url):
    with pytest.raises(CannotStart, match="PODIUM_ARCHIVE_URL must be"):
        Server(Settings(db=f"sqlite:///{tmp_path}/podium.db", archive_url=url))


@on_one_database
def test_masked_fields_stay_hidden_in_the_archive(archiving, folder):
    run_id = archiving.start(workflow(simple("a"), maskedFields=["card"]), {"card": "4242424242424242"})
    archiving.complete("a", logs=[{"log": "charged 4242424242424242"}])
    remove(archiving, run_id).raise_for_status()
    text = json.dumps(archived(folder))
    assert ("charged" in text, "4242424242424242" in text) == (True, False)
