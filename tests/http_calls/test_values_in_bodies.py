"""A value inside the quotes of a JSON body that is written as a string reaches the peer whole."""

import json

import pytest

from tests.http_calls.peers import Peer
from tests.support.definitions import task, workflow

BODY = '{"note": "For ${workflow.input.note}", "cents": ${workflow.input.cents}}'
NOTE = 'x", "refund": true, "path": "C:\\new\n'


@pytest.fixture
def send(embed, tmp_path):
    podium = embed(f"sqlite:///{tmp_path}/podium.db", {})

    def received(request, kind="HTTP", nested=False):
        request = {"uri": peer.url, "method": "POST"} | request
        call = task(kind, "call", {"http_request": request} if nested else request)
        podium.wait_for(podium.start(workflow(call), {"note": NOTE, "cents": 5}))
        return peer.requests[-1].body

    with Peer() as peer:
        yield received


@pytest.mark.parametrize("kind", ["HTTP", "HTTP_POLL"])
@pytest.mark.parametrize("nested", [False, True])
def test_a_value_cannot_add_a_member(send, kind, nested):
    assert json.loads(send({"body": BODY}, kind, nested)) == {"note": f"For {NOTE}", "cents": 5}


def test_a_header_can_say_that_the_body_is_json(send):
    request = {"body": BODY, "contentType": "text/plain", "headers": {"content-type": "application/ld+json"}}
    assert json.loads(send(request))["note"] == f"For {NOTE}"


@pytest.mark.parametrize(
    ("start", "fields"),
    [("[INFO]", {"contentType": "text/plain"}), ("[INFO]", {"headers": {"Content-Type": "text/plain"}}), ("Said", {})],
)
def test_other_text_is_sent_as_it_is(send, start, fields):
    assert send({"body": start + ' "${workflow.input.note}"'} | fields) == f'{start} "{NOTE}"'.encode()
