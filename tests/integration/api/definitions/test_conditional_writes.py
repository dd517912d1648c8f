"""ETag, If-Match and If-None-Match on everything that is registered."""

from functools import partial
from typing import NamedTuple

import pytest

from tests.integration.schedules.helpers import fire, on_one_database, run_count
from tests.support.definitions import wait, workflow
from tests.support.waiting import at_once


class Kind(NamedTuple):
    path: str
    read: str
    delete: str
    fields: dict
    # The methods that replace an item.
    replace: tuple[str, ...] = ("POST",)

    def document(self, name, mark="first"):
        marked = {"data": {"title": mark}} if self is SCHEMA else {"description": mark}
        return self.fields | {"name": name} | marked

    def write(self, server, body, tag=None, method=None, header="If-Match"):
        headers = {} if tag is None else {header: tag}
        return server.http.request(
            method or self.replace[0], self.path, json=body, headers=headers, params={"overwrite": True}
        )

    def create(self, server, name):
        self.write(server, self.document(name), method="POST").raise_for_status()
        return self.get(server, name).headers["ETag"]

    def get(self, server, name):
        return server.http.get(f"{self.path}/{self.read.format(name)}")

    def remove(self, server, name, tag):
        return server.http.delete(f"{self.path}/{self.delete.format(name)}", headers={"If-Match": tag})


START = {"action": "start_workflow", "start_workflow": {"name": "flow"}}
EVERY_MINUTE = {"cronExpression": "0 * * * * ?", "startWorkflowRequest": {"name": "flow"}}
WORKFLOW = Kind("/metadata/workflow", "{}", "{}/1", workflow(wait("w")), ("PUT", "POST"))
TASK = Kind("/metadata/taskdefs", "{}", "{}", {}, ("POST", "PUT"))
HANDLER = Kind("/event", "handler/{}", "{}", {"event": "conductor:a:b", "actions": [START]}, ("PUT",))
SCHEDULE = Kind("/scheduler/schedules", "{}", "{}", EVERY_MINUTE)
SCHEMA = Kind("/schema", "{}/1", "{}/1", {"type": "JSON"})
KINDS = (WORKFLOW, TASK, HANDLER, SCHEDULE, SCHEMA)
each_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.path)


@each_kind
def test_a_stale_tag_neither_writes_nor_deletes(shared_podium, kind):
    server, name = shared_podium, "edited"
    tag = kind.create(server, name)
    for method in kind.replace:
        stale, written = tag, kind.write(server, kind.document(name, method), tag, method)
        tag = kind.get(server, name).headers["ETag"]
        assert (written.status_code, written.headers["ETag"]) == (200, tag) and tag != stale

        for refused in kind.write(server, kind.document(name, "lost"), stale, method), kind.remove(server, name, stale):
            assert (refused.status_code, refused.json()["retryable"]) == (412, False)
            assert name in refused.json()["message"]
        assert kind.get(server, name).headers["ETag"] == tag
    assert kind.remove(server, name, tag).status_code == 200
    assert kind.write(server, kind.document(name), tag).status_code == (404 if kind is HANDLER else 412)
    assert kind.get(server, name).status_code == 404


@each_kind
def test_a_star_asks_that_the_item_exist_or_that_it_not(shared_podium, kind):
    write = partial(kind.write, shared_podium, kind.document("starred"), "*")
    assert write("POST").status_code == 412
    assert write("POST", "If-None-Match").status_code == 200
    assert write(None, "If-None-Match").status_code == 412
    assert write().status_code == 200


@on_one_database
def test_tags_may_be_listed_and_are_compared_strongly(podium):
    tag = HANDLER.create(podium, "a")
    write = partial(HANDLER.write, podium, HANDLER.document("a"))
    assert [write(each).status_code for each in (f"W/{tag}", tag.strip('"'), "", '"*"', '"a,b"')] == [412] * 5
    assert "weak" in write(f"W/{tag}").json()["message"]
    assert write(f'"a,b", W/"c",{tag}').status_code == 200
    assert write(f"W/{tag}", None, "If-None-Match").status_code == 412
    lines = [("If-Match", '"other"'), ("If-Match", tag)]
    assert podium.http.put("/event", json=HANDLER.document("a"), headers=lines).status_code == 200


@pytest.mark.parametrize("kind", [WORKFLOW, TASK, HANDLER, SCHEMA], ids=lambda kind: kind.path)
def test_a_list_is_written_only_if_every_item_matches(shared_podium, kind):
    tags = [kind.create(shared_podium, name) for name in "ab"]
    body = [kind.document(name, "second") for name in "ab"]
    assert kind.write(shared_podium, body, tags[0]).status_code == 412
    assert [kind.get(shared_podium, name).headers["ETag"] for name in "ab"] == tags
    assert kind.write(shared_podium, body, ", ".join(tags)).status_code == 200
    assert all("second" in kind.get(shared_podium, name).text for name in "ab")


def test_of_two_writers_on_two_servers_one_wins(pair):
    for kind, name in ((kind, f"n{number}") for kind in KINDS for number in range(3)):
        bodies = [kind.document(name, mark) for mark in ("left", "right")]
        both = list(zip(pair, bodies, strict=True))
        created = at_once(*(partial(kind.write, *each, "*", "POST", "If-None-Match") for each in both))
        assert sorted(each.is_success for each in created) == [False, True]

        tag = kind.write(pair[0], kind.document(name)).headers["ETag"]
        answers = at_once(*(partial(kind.write, *each, tag) for each in both))
        assert sorted(each.status_code for each in answers) == [200, 412]
        assert ("left" if answers[0].is_success else "right") in kind.get(pair[1], name).text

        tag = kind.get(pair[0], name).headers["ETag"]
        answers = at_once(
            partial(kind.write, pair[0], kind.document(name), tag), partial(kind.remove, pair[1], name, tag)
        )
        assert sorted(each.is_success for each in answers) == [False, True]


def test_a_schedules_tag_follows_a_pause_but_not_a_firing(podium, clock):
    podium.register(workflow(wait("w")))
    tag = SCHEDULE.create(podium, "s")
    fire(podium, clock, 60)
    assert run_count(podium) == 1

    def steer(verb, tag):
        return podium.http.put(f"/scheduler/schedules/s/{verb}", headers={"If-Match": tag}).status_code

    assert [steer("pause", '"stale"'), steer("pause", tag), steer("resume", tag)] == [412, 200, 412]
    assert SCHEDULE.write(podium, SCHEDULE.document("s"), tag).status_code == 412
    bulk = podium.http.put("/scheduler/bulk/resume", json=["s"], headers={"If-Match": tag})
    assert list(bulk.json()["bulkErrorResults"]) == ["s"]
    assert steer("resume", SCHEDULE.get(podium, "s").headers["ETag"]) == 200


@on_one_database
def test_a_schema_without_a_version_is_judged_by_its_latest(podium):
    first = {"If-Match": SCHEMA.create(podium, "s")}
    add = partial(podium.http.post, "/schema?newVersion=true", json=SCHEMA.document("s"), headers=first)
    assert [add().status_code, add().status_code] == [200, 412]
    assert podium.http.delete("/schema/s", headers=first).status_code == 412
    assert podium.http.delete(
        "/schema/s", headers={"If-Match": podium.http.get("/schema/s").headers["ETag"]}
    ).is_success


@on_one_database
def test_a_page_of_another_origin_can_read_and_send_a_tag(embed, database_url):
    server, origin = embed(database_url, allowed_origins=["http://app.test"]), {"Origin": "http://app.test"}
    TASK.create(server, "a")
    assert "ETag" in server.http.get("/metadata/taskdefs/a", headers=origin).headers["Access-Control-Expose-Headers"]
    asking = origin | {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "if-match"}
    assert (
        server.http.options("/metadata/taskdefs", headers=asking).headers["Access-Control-Allow-Headers"] == "if-match"
    )


@pytest.mark.parametrize("path", ["/environment/REGION/tags", "/podium/webhooks/out", "/metadata/workflow/flow/tags"])
def test_a_write_that_cannot_check_an_etag_is_refused(shared_podium, path):
    answer = shared_podium.http.put(path, json={}, headers={"If-Match": '"stale"'})
    assert (answer.status_code, "If-Match" in answer.text) == (412, True)
