"""What a redirect may take to another origin."""

import pytest

from tests.http_calls.peers import Peer
from tests.support.definitions import task, workflow

SECRET = "${workflow.secrets.TOKEN}"
SECRETS = {
    "CONDUCTOR_SECRET_TOKEN": "hunter2-hunter2",
    "CONDUCTOR_SECRET_CALL": '{"headers": {"X-Api-Key": "hunter2-hunter2"}}',
}

both_kinds = pytest.mark.parametrize("kind", ["HTTP", "HTTP_POLL"])


@pytest.fixture
def podium(embed, tmp_path):
    return embed(f"sqlite:///{tmp_path}/podium.db", SECRETS)


def call(podium, kind, uri, status="COMPLETED", **request):
    request = {"http_request": {"uri": uri, "method": "POST", **request}}
    return podium.wait_for(podium.start(workflow(task(kind, "call", request, retryCount=0))), status)


@both_kinds
def test_a_header_that_holds_a_secret_stays_with_its_origin(podium, kind):
    with Peer() as other, Peer((307, {"Location": "/same"}), (302, {"Location": other.url})) as first:
        headers = {"X-Api-Key": f"key {SECRET}", "X-List": [SECRET], "X-Plain": "1"}
        call(podium, kind, first.url, headers=headers, accept=SECRET, body={"key": SECRET})
    assert [each.headers["x-api-key"] for each in first.requests] == ["key hunter2-hunter2"] * 2
    assert all(b"hunter2" in each.body for each in first.requests)
    [moved] = other.requests
    assert (moved.headers["x-plain"], "hunter2" in repr(moved)) == ("1", False)


def test_headers_that_are_one_secret_stay_too_and_do_not_come_back(podium):
    with Peer() as other, Peer((307, {"Location": other.url}), (200, {})) as first:
        other.answers = [(307, {"Location": first.url})]
        call(podium, "HTTP", first.url, headers="${workflow.secrets.CALL.headers}", body="plain")
    sent = [first.requests[0], *other.requests, first.requests[1]]
    assert [("x-api-key" in each.headers, each.body) for each in sent] == [
        (True, b"plain"),
        (False, b"plain"),
        (False, b"plain"),
    ]


@both_kinds
@pytest.mark.parametrize(("method", "status"), [("POST", 307), ("POST", 308), ("PUT", 301), ("PUT", 302)])
def test_a_redirect_that_would_take_a_secret_in_the_body_elsewhere_fails_the_task(podium, kind, method, status):
    with Peer() as other, Peer((status, {"Location": other.url})) as first:
        run = call(podium, kind, first.url, "FAILED", method=method, body={"auth": [{"key": SECRET}]})
    assert (len(first.requests), other.requests) == (1, [])
    assert f"redirected to {other.url}, and its body holds a secret" in run["reasonForIncompletion"]
