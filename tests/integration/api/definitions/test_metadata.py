import json

from tests.support.definitions import fork, loop, simple, switch, task, workflow


def test_versions_are_kept_side_by_side(podium):
    podium.register(
        *(workflow(simple("a"), name=name, version=version) for name, version in (("b", 10), ("b", 9), ("a", 1)))
    )

    def listed(path):
        return [(each["name"], each["version"]) for each in podium.get(f"/metadata/workflow{path}")]

    assert listed("") == [("a", 1), ("b", 9), ("b", 10)]
    assert listed("/latest-versions") == [("a", 1), ("b", 10)]
    assert listed("/b/versions") == [("b", 9), ("b", 10)]
    assert (
        podium.get("/metadata/workflow/names")
        == list(podium.get("/metadata/workflow/names-and-versions"))
        == ["a", "b"]
    )
    assert [podium.run(podium.start("b", version=version))["workflowVersion"] for version in (None, 9)] == [10, 9]

    podium.call("DELETE", "/metadata/workflow/b/10")
    assert podium.get("/metadata/workflow/b")["version"] == 9
    assert podium.http.delete("/metadata/workflow/b/10").status_code == 404


def test_a_version_is_overwritten_only_on_request(podium, clock):
    podium.call("POST", "/metadata/workflow", workflow(simple("a")))
    created = clock.now
    clock.advance(5)
    assert podium.http.post("/metadata/workflow", json=workflow(simple("b"))).status_code == 409

    answer = podium.call("PUT", "/metadata/workflow", [workflow(simple("c"))]).json()

    stored = podium.get("/metadata/workflow/flow", version=1)
    assert answer == {"bulkSuccessfulResults": ["flow"], "bulkErrorResults": {}}
    assert (stored["tasks"][0]["name"], stored["createTime"], stored["updateTime"]) == ("c", created, clock.now)


def test_one_bad_definition_keeps_the_whole_list_out(podium):
    answer = podium.http.put("/metadata/workflow", json=[workflow(simple("a")), workflow(name="empty")])
    assert [error["path"] for error in answer.json()["validationErrors"]] == ["[1].tasks"]
    podium.call("POST", "/metadata/workflow/validate", workflow(simple("a")))
    assert podium.get("/metadata/workflow") == []


def test_mistakes_that_conductor_lets_through_are_registered_with_warnings(podium):
    body = simple("a", {"x": "${frist.output}"}), task("EVENT", "e"), task("AGENT", "k")
    unjoined = switch(1, {"1": fork([simple("b")], ref="alone")[:1]})
    definition = workflow(simple("first"), loop(2, *body), unjoined, fork([simple("c")], join_on=["c", "雪\r\n"]))

    warned = podium.call("POST", "/metadata/workflow", definition).headers.get_list("Podium-Warning")

    assert [json.loads(text).partition(": ")[0] for text in warned] == [
        "tasks[1].loopOver[0].inputParameters.x",
        "tasks[2].decisionCases.1[0]",
        "tasks[4].joinOn[1]",
        "tasks[1].loopOver[1].sink",
        "tasks[1].loopOver[2].type",
    ]
    assert (
        "Podium-Warning"
        not in podium.call("POST", "/metadata/workflow/validate", workflow(fork([simple("a")]))).headers
    )


def test_fields_that_podium_does_not_know_are_read_back(podium):
    podium.register(workflow(simple("a") | {"note": {"by": "ops"}}, team="payments"))
    stored = podium.get("/metadata/workflow/flow")
    assert (stored["team"], stored["tasks"][0]["note"]) == ("payments", {"by": "ops"})


def test_a_file_saved_on_windows_registers_like_a_clean_one(podium):
    definition = workflow(simple("a"), description="Ångström")
    saved = json.dumps(definition, indent=2, ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig")
    podium.http.post("/metadata/workflow", content=saved).raise_for_status()
    assert podium.get("/metadata/workflow/flow")["description"] == "Ångström"


def test_task_definitions_are_created_replaced_and_deleted(podium):
    podium.call("POST", "/metadata/taskdefs", [{"name": "b"}, {"name": "a"}])
    podium.call("PUT", "/metadata/taskdefs", {"name": "b", "retryCount": 9})
    assert [(each["name"], each["retryCount"]) for each in podium.get("/metadata/taskdefs")] == [("a", 3), ("b", 9)]
    podium.call("DELETE", "/metadata/taskdefs/a")
    assert [podium.http.request(method, "/metadata/taskdefs/a").status_code for method in ("GET", "DELETE")] == [
        404,
        404,
    ]


def test_definitions_are_listed_by_classifier(shared_podium):
    marks = {"plain": {}, "stamped": {"agent_sdk": "python"}, "named": {"classifier": "Billing"}}
    shared_podium.register(*(workflow(simple("a"), name=name, metadata=each) for name, each in marks.items()))

    def listed(classifier):
        return {each["name"] for each in shared_podium.get("/metadata/workflow", classifier=classifier)} & marks.keys()

    assert [listed(each) for each in ("workflow", "agent", " billing", "none")] == [
        {"plain"},
        {"stamped"},
        {"named"},
        set(),
    ]
    assert listed(" ") == marks.keys()
