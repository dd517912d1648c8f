"""A payload in the blob store behaves as one in the database does."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

from podium_engine.decider.secrets import large_copies
from podium_engine.model import payload
from podium_engine.store.schema import executions, tasks
from tests.support import definitions as d
from tests.support.api import result
from tests.support.history import history
from tests.support.operators import try_catch
from tests.support.payloads import LARGE, ROWS, TEXT, WIDE, blobs_of, on_sqlite, stored_text
from tests.support.waiting import eventually

OMIT = {"Podium-Large-Values": "omit"}


def test_a_large_input_and_result_pass_through_a_run_without_being_copied(server):
    child = d.workflow(d.simple("c", {"all": "${workflow.input.all}"}), name="child")
    definition = d.workflow(
        d.simple("a", {"rows": "${workflow.input.rows}", "third": "${workflow.input.rows[2].name}"}),
        d.task("SET_VARIABLE", "set", {"kept": "${a.output.text}"}),
        d.sub("sub", child, {"all": "${a.output}"}),
        outputParameters={"input": "${workflow.input}", "kept": "${workflow.variables.kept}", "sub": "${sub.output.x}"},
    )
    run_id = server.start(definition, LARGE)
    first = server.take("a")
    assert first["inputData"] == {"rows": ROWS, "third": "row 2"}
    server.complete(first, LARGE)
    second = server.take("c")
    assert second["inputData"] == {"all": LARGE}
    server.complete(second, {"x": ROWS})

    run = server.wait_for(run_id)
    assert run["output"] == {"input": LARGE, "kept": TEXT, "sub": ROWS}
    assert (run["input"], run["variables"], run["tasks"][0]["outputData"]) == (LARGE, {"kept": TEXT}, LARGE)
    assert server.get(f"/tasks/{first['taskId']}")["outputData"] == LARGE
    assert server.get(f"/workflow/{run_id}/status", includeOutput=True)["output"] == run["output"]
    assert len(blobs_of(server)) == 3
    longest = [select(func.max(func.length(each))) for each in (executions.c.input, tasks.c.input, tasks.c.output)]
    assert max(server.sql(query)[0][0] for query in longest) < 1000


PATHS = [
    "order",
    "rows[-1]",
    "rows[500]",
    "rows[3,90].id",
    "rows[2:4]",
    "rows[100:]",
    "rows[*].id",
    "rows[?(@.id > 117)].name",
    "rows[?(@.id == $.workflow.input.order)]",
    "rows.length()",
    "rows.last()",
    "rows.id",
    "text.length()",
    "text[0]",
    "deep.wide.key150.n",
    "deep.wide.absent",
    "deep.wide['key1','key199']",
    "deep.wide.*.n",
    "deep.wide.keys()",
    "deep.wide.length()",
    "deep[?(@.wide.key9.n == 9)].ok",
    "deep..n",
    "*",
]


@on_sqlite
@pytest.mark.parametrize("given", [LARGE, LARGE | WIDE], ids=["few members", "many members"])
def test_expressions_give_what_they_give_for_a_payload_in_the_database(server, embed, tmp_path, given):
    reads = {path: f"${{workflow.input.{path}}}" for path in PATHS} | {"printed": "<${workflow.input.rows}>"}
    definition = d.workflow(
        d.inline("count", "$.rows.length", rows="${workflow.input.rows}"),
        outputParameters=reads | {"count": "${count.output.result}"},
        inputTemplate={"order": 0, "other": 1},
    )
    plain = embed(f"sqlite:///{tmp_path}/plain.db")
    expected = plain.wait_for(plain.start(definition, given))["output"]
    assert server.wait_for(server.start(definition, given))["output"] == expected
    assert (len(blobs_of(server)), expected["order"]) == (1, 7)


@on_sqlite
def test_loops_go_through_a_list_in_a_blob(server):
    rows = [{"id": number, "pad": "x" * 300} for number in range(12)]
    body = d.task("SET_VARIABLE", "seen", {"last": "${while.output.loopItem.id}"})
    definition = d.workflow(
        d.for_each("${workflow.input.rows}", d.inline("id", "$.id", id="${each.output.loopItem.id}")),
        d.task("DO_WHILE", "while", items="${workflow.input.rows}", loopCondition="true", loopOver=[body]),
        d.task("DO_WHILE", "pages", loopCondition="$.page.more", loopOver=[d.simple("page")]),
    )
    run_id = server.start(definition, {"rows": rows})
    server.complete("page", {"more": True, "rows": ROWS})
    server.complete("page", {"more": False, "rows": ROWS})

    assert server.wait_for(run_id)["variables"] == {"last": 11}
    each = server.task(run_id, "each")
    assert each["outputData"]["results"] == [{"result": number} for number in range(12)]
    assert server.task(run_id, "pages")["outputData"]["2"]["page"]["rows"] == ROWS
    items = server.http.get(f"/podium/tasks/{each['taskId']}/items", headers=OMIT).json()["items"]
    assert [item["loopItem"] for item in items] == rows


@on_sqlite
def test_retries_joins_catches_and_failure_workflows_get_the_whole_value(server):
    server.register(d.workflow(d.simple("undo", {"given": "${workflow.input}"}), name="undo"))
    attempt = d.simple("a", {"rows": "${workflow.input.rows}"}, retryCount=1)
    definition = d.workflow(
        try_catch([attempt], [d.simple("caught", {"rows": "${guard.output.error.input.rows}"})]),
        d.fork([d.simple("b")], [d.wait("w")]),
        d.simple("last", {"joined": "${join.output}"}),
        failureWorkflow="undo",
    )
    run_id = server.start(definition, LARGE)
    for name in ("a", "a", "caught"):
        task = server.take(name)
        assert task["inputData"] == {"rows": ROWS}
        server.report(task, "FAILED" if name == "a" else "COMPLETED")
    server.complete("b", WIDE)
    server.call("POST", f"/tasks/{run_id}/w/COMPLETED", {"text": TEXT})
    last = server.take("last")
    assert last["inputData"] == {"joined": {"b": WIDE, "w": {"text": TEXT}}}
    server.fail(last)
    given = server.take("undo")["inputData"]["given"]
    assert given["rows"] == given["failedWorkflow"]["input"]["rows"] == ROWS


@on_sqlite
def test_a_client_can_leave_large_values_out_and_still_edit_the_input(server):
    run_id = server.start(d.workflow(d.simple("a", {"all": "${workflow.input}"})), LARGE)
    server.fail("a")
    shown = server.http.get(f"/workflow/{run_id}", headers=OMIT).json()["input"]
    assert shown["rows"] == f"[large value of {len(payload.encode(ROWS))} bytes, not shown]"

    moved = server.http.post(f"/workflow/{run_id}/rerun", json={"workflowInput": {"other": shown["rows"]}})
    assert (moved.status_code, "stands for no known value" in moved.text) == (400, True)
    server.call("POST", f"/workflow/{run_id}/rerun", {"workflowInput": shown | {"order": 8}})
    assert server.take("a")["inputData"] == {"all": LARGE | {"order": 8}}
    assert LARGE in [event.get("input") for event in history(server, run_id)]


@on_sqlite
def test_masked_keys_are_hidden_inside_blobs_and_workers_still_get_them(server):
    given = {"rows": [row | {"card": "4111-1111"} for row in ROWS], "card": TEXT}
    inputs = {"rows": "${workflow.input.rows}", "copy": "${workflow.input.rows[1].card}"}
    run_id = server.start(d.workflow(d.simple("a", inputs), maskedFields=["card"]), given)
    task = server.take("a")
    assert task["inputData"] == {"rows": given["rows"], "copy": "4111-1111"}
    server.fail(task, "Refused 4111-1111")

    run = server.run(run_id)
    assert run["input"] == {"rows": [row | {"card": "***"} for row in ROWS], "card": "***"}
    assert "4111-1111" not in json.dumps([run, history(server, run_id)])


CARDS = [{"card": f"4111-2222-{number:04}"} for number in range(300)]


@on_sqlite
@pytest.mark.parametrize(
    ("given", "output"),
    [
        ({"rows": CARDS}, {"note": "Charged 4111-2222-0250."}),
        ({"card": [each["card"] for each in CARDS]}, {"paid": "4111-2222-0250"}),
        (CARDS[250], {"rows": [*ROWS, {"note": "Charged 4111-2222-0250."}]}),
        ({"rows": CARDS}, {"rows": [{"pan": each["card"]} for each in CARDS]}),
        ({"rows": CARDS}, {"paid": "4111-2222-0250", "refunded": "4111-2222-0250"}),
        ({"rows": [*ROWS, CARDS[250]]}, {"refunded": "We refunded 4111-2222-0250."}),
        ({"rows": CARDS}, {"refunded": "We refunded 4111-2222-0250.", "log": [f"line {n}" for n in range(40)]}),
        ({"rows": CARDS}, {"rows": [*ROWS, {"note": "Charged 4111-2222-0250."}]}),
    ],
    ids=[
        "out of a blob",
        "out of a masked blob",
        "into a blob",
        "between blobs",
        "under two keys",
        "inside text",
        "one of many, inside text",
        "one of many, inside a blob's text",
    ],
)
def test_a_workers_copy_of_a_masked_value_is_masked_too(server, given, output):
    run_id = server.start(d.workflow(d.simple("a", {"all": "${workflow.input}"}), maskedFields=["card"]), given)
    server.complete("a", output | {"status": "all is well"})
    run = server.wait_for(run_id)
    assert ("4111-2222" in json.dumps(run), run["output"]["status"]) == (False, "all is well")


@on_sqlite
@pytest.mark.parametrize(("most_pages", "shown"), [(1000, [*ROWS, {"pan": "***"}]), (1, "***")], ids=["few", "many"])
def test_a_single_copy_from_one_large_value_to_another_is_masked(server, monkeypatch, most_pages, shown):
    monkeypatch.setattr(large_copies, "_MAX_MASKED_PAGES", most_pages)
    definition = d.workflow(d.simple("a", {"all": "${workflow.input}"}), maskedFields=["card"])
    run_id = server.start(definition, {"rows": CARDS})
    server.complete("a", {"paid": [*ROWS, {"pan": "4111-2222-0250"}], "status": "all is well"})
    assert server.wait_for(run_id)["output"] == {"paid": shown, "status": "all is well"}


@on_sqlite
@pytest.mark.parametrize("path", ["rows[250].*", "rows[250][*]", "rows[*].*", "rows[250].*.number", "rows..number"])
def test_a_copy_that_a_wildcard_takes_from_a_large_value_is_masked(server, path):
    rows = [{"id": "order-1", "card": {"number": each["card"]}} for each in CARDS]
    read = {"copy": f"${{workflow.input.{path}}}", "ids": "${workflow.input.rows[*].id}"}
    returned = {"returned": read["copy"]}
    run_id = server.start(
        d.workflow(d.simple("a", read), maskedFields=["card"], outputParameters=returned), {"rows": rows}
    )
    task = server.take("a")
    assert "4111-2222-0250" in json.dumps(task["inputData"]["copy"])
    server.complete(task)

    run = server.wait_for(run_id)
    assert ("4111-2222" in json.dumps(run), run["tasks"][0]["inputData"]["ids"][0]) == (False, "order-1")


@on_sqlite
@pytest.mark.parametrize(
    ("card", "copy", "status"),
    [
        (SCAN := " ".join(f"4111-2222-{number}" for number in range(2000)), SCAN, "all is well"),
        ("4111-2222-0250", {f"a rather long name {number}": "4111-2222-0250" for number in range(1200)}, "***"),
    ],
    ids=["a long string", "too many keys"],
)
def test_a_copy_is_masked_even_if_it_is_more_than_can_be_read_at_once(server, monkeypatch, card, copy, status):
    monkeypatch.setattr(payload, "MAX_PAYLOAD_BYTES", 20_000)
    definition = d.workflow(d.simple("a", {"card": "${workflow.input.card}"}), maskedFields=["card"])
    run_id = server.start(definition, {"card": card})
    server.complete("a", {"copy": copy, "status": "all is well"})
    assert server.wait_for(run_id)["output"] == {"copy": "***", "status": status}


@on_sqlite
def test_a_secret_in_a_large_result_is_never_stored_and_still_reaches_the_next_task(server):
    secret = "hunter2-hunter2"
    server.http.put("/secrets/KEY", content=secret).raise_for_status()
    reads = {"all": "${a.output}", "text": "<${a.output.rows[-1].echo}>"}
    reads["named"] = f"${{a.output.wide['{secret}']}}"
    reads["found"] = "${a.output.rows[?(@.echo =~ /hunter.*/)].n}"
    run_id = server.start(d.workflow(d.simple("a", {"key": "${workflow.secrets.KEY}"}), d.simple("b", reads)))
    output = {
        "rows": [*ROWS, {"n": 1, "echo": secret, "inner": TEXT + secret}],
        "log": f"{secret} " * 300,
        "clean": TEXT,
    }
    output["wide"] = WIDE | {secret: 2}
    server.complete("a", output)
    task = server.take("b")
    assert task["inputData"] == {"all": output, "text": f"<{secret}>", "found": [1], "named": 2}
    server.complete(task, {"again": secret})

    run = server.wait_for(run_id)
    assert run["tasks"][0]["outputData"] == json.loads(json.dumps(output).replace(secret, "[redacted]"))
    assert "hunter2" not in json.dumps([run["output"], *(each["inputData"] for each in run["tasks"])]) + stored_text(
        server
    )


@on_sqlite
def test_a_poll_counts_the_bytes_in_blobs_against_its_limit(server, monkeypatch):
    monkeypatch.setattr("podium_engine.runtime.dispatch.claims.MAX_CLAIM_BYTES", 8000)
    for _ in range(3):
        server.start(d.workflow(d.simple("a", {"rows": "${workflow.input.rows}"})), LARGE)
    assert [len(server.poll_many("a", 10)) for _ in range(2)] == [2, 1]


@on_sqlite
def test_data_cannot_forge_a_pointer(server):
    server.start(d.workflow(d.wait("w")), {"text": TEXT})
    [(stored,)] = server.sql(select(executions.c.input))
    server.register(d.workflow(d.wait("w")))
    for body in (stored, f'{{"rows":[{",".join([stored] * 40)}]}}'):
        run_id = server.http.post("/workflow/flow", content=body).text
        assert server.run(run_id)["input"] == json.loads(body)


@on_sqlite
def test_a_large_answer_that_is_sent_again_is_recognised(server):
    run_id = server.start(d.workflow(d.wait("w"), d.wait("later"), d.wait("last")))
    for ref, headers in (("w", {"Idempotency-Key": "k"}), ("later", {})):
        for _ in range(2):
            assert server.http.post(f"/tasks/{run_id}/{ref}/COMPLETED", json=LARGE, headers=headers).is_success
    other = server.http.post(f"/tasks/{run_id}/w/COMPLETED", json={"rows": ROWS}, headers={"Idempotency-Key": "k"})
    assert (other.status_code, server.dead_letters()) == (409, [])


@on_sqlite
def test_indexed_fields_are_found_inside_blobs(server):
    definition = d.workflow(d.wait("w"), indexedFields=["input.order", "input.rows.name"])
    server.register(definition)
    run_id = server.start("flow", LARGE)
    server.register(definition | {"indexedFields": [*definition["indexedFields"], "input.deep.wide.key7.n"]})
    for query in ("input.order = 7", "input.rows.name = 'row 99'", "input.deep.wide.key7.n = 7"):
        found = server.get("/workflow/search", query=f"workflowType = flow AND {query}")["results"]
        assert [(each["workflowId"], each["inputSize"] > 10_000) for each in found] == [(run_id, True)]


@on_sqlite
def test_what_must_be_read_whole_has_a_limit_with_a_clear_error(server, monkeypatch):
    monkeypatch.setattr(payload, "MAX_PAYLOAD_BYTES", 5000)
    run_id = server.start(d.workflow(d.inline("count", "$.rows.length", rows="${workflow.input.rows}")), LARGE)
    reason = server.wait_for(run_id, "FAILED")["reasonForIncompletion"]
    assert "Cannot read 'rows': " in reason
    assert "would have to be read at once; the limit is 5000" in reason


@on_sqlite
@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_payload_past_the_limit_is_refused_and_leaves_no_blob(server, monkeypatch, is_streamed):
    run_id = server.start(d.workflow(d.simple("a"), d.simple("b")))
    monkeypatch.setattr(payload, "MAX_LARGE_PAYLOAD_BYTES", 8000)
    if is_streamed:
        monkeypatch.setattr("podium_api.http.bodies.MAX_BODY_BYTES", 1000)
    server.complete("a", {"rows": ROWS})
    refused = server.http.post("/workflow", json={"workflowDef": d.workflow(d.wait("w")), "input": LARGE})
    assert (refused.status_code in (400, 413), "8000" in refused.text) == (True, True)

    server.call("POST", "/tasks", {"outputData": LARGE} | result(server.take("b"), output=LARGE))
    reason = f"The output is {len(payload.encode(LARGE))} bytes of JSON; the limit is 8000."
    assert (server.task(run_id, "b")["reasonForIncompletion"], len(blobs_of(server))) == (reason, 1)


def test_without_a_store_the_database_limit_holds_and_the_error_names_the_setting(embed, postgres_url, monkeypatch):
    monkeypatch.setattr(payload, "MAX_PAYLOAD_BYTES", 8000)
    server = embed(postgres_url, blob_url=None, blob_threshold_kib=2)
    run_id = server.start(d.workflow(d.simple("a")), {"rows": ROWS})
    refused = server.http.post("/workflow", json={"workflowDef": d.workflow(d.wait("w")), "input": LARGE})
    assert (refused.status_code, "PODIUM_BLOB_URL" in refused.text) == (400, True)
    server.complete("a", LARGE)
    assert "PODIUM_BLOB_URL" in server.wait_for(run_id, "FAILED")["reasonForIncompletion"]


@on_sqlite
def test_a_body_that_may_be_large_outwaits_a_small_one_for_memory(server, monkeypatch):
    monkeypatch.setattr("podium_api.http.bodies.MAX_WAIT_SECONDS", 0.01)
    server.register(d.workflow(d.wait("w")))
    body, memory = payload.encode({"text": "x" * 100_000}), server.engine.memory
    others = memory.reservation("requests")

    async def hold(size):
        others.resize(size)

    server.on_loop(hold(memory.capacity))
    with ThreadPoolExecutor(1) as pool:
        chunked = pool.submit(server.http.post, "/workflow/flow", content=iter([body]))
        eventually(lambda: memory.waiting)
        assert server.http.post("/workflow/flow", content=body).status_code == 429
        server.on_loop(hold(0))
        assert chunked.result().is_success
