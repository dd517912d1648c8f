"""Searches over one set of runs, which no test changes."""

from types import SimpleNamespace

import pytest

from podium_engine.features.search.parser import MAX_CLAUSES, MAX_NESTING, MAX_VALUES
from podium_engine.model.payload import iso_time
from tests.support.definitions import loop, simple, sub, workflow
from tests.support.embedded import Clock, Embedded

T0 = Clock().now
ODD = """50%_off \\ it's "new"/é"""


@pytest.fixture(scope="module")
def shop(shared_database_url):
    """Runs that start a second apart: paid, declined, waiting, parent with its child, and odd."""
    clock = Clock()
    podium = Embedded(shared_database_url, clock, {}, {})
    order = workflow(simple("charge", {"parcel": "${workflow.input.parcel}"}), name="order")
    podium.register(order)
    ids = {}

    def start(label, definition, given=None, **fields):
        ids[label] = podium.start(definition, given, **fields)
        clock.advance(1)

    start("paid", "order", {"parcel": "p-1"}, correlationId="k-1", priority=5, createdBy="ann")
    podium.complete(podium.take("charge", workerid="w1"), {"receipt": "R-77"}, workerId="w1")
    start("declined", "order", {"parcel": "p-2"}, correlationId="k-2")
    podium.fail("charge", "no funds")
    topic = simple("route", {"topic": "parcels.delivered/ab-12"})
    start("waiting", workflow(loop(2, topic), name="salt and pepper", version=3, metadata={"agent_sdk": "x"}))
    child = workflow(simple("pack"), name="child", metadata={"classifier": "packing", "nul": "\x00"})
    start("parent", workflow(sub("inner", child), name="parent"))
    ids["child"] = podium.task(ids["parent"], "inner")["subWorkflowId"]
    start("odd", workflow(simple("odd"), name="order_x", variables={"v": "kept-here"}), {"a": ODD}, correlationId=ODD)
    labels = {run_id: label for label, run_id in ids.items()}

    def runs(query="", route="search", **params):
        page = podium.get(f"/workflow/{route}", query=query.format(**ids), **params)
        assert page["totalHits"] == len(page["results"])
        return " ".join(labels[each["workflowId"]] for each in page["results"])

    def tasks(query="", **params):
        page = podium.get("/tasks/search", query=query.format(**ids), **params)
        assert page["totalHits"] == len(page["results"])
        return " ".join(f"{labels[each['workflowId']]}.{each['referenceTaskName']}" for each in page["results"])

    yield SimpleNamespace(podium=podium, ids=ids, runs=runs, tasks=tasks)
    podium.stop()


def test_queries_for_workflows(shop):
    for query, expected in {
        "": "odd child parent waiting declined paid",
        "workflowType=order": "declined paid",
        "workflowType IN (order, salt and pepper) AND status IN (FAILED,RUNNING)": "waiting declined",
        "workflowName=salt and pepper and version>=3": "waiting",
        "workflowType=ORD*": "odd declined paid",
        "workflowType IN (*_*, child)": "odd child",
        "workflowType STARTS_WITH 'order_'": "odd",
        "workflowType STARTS_WITH Order": "",
        "status=failed": "declined",
        "status IN (FAILED, CANCELED)": "declined",
        "status NOT IN (RUNNING, FAILED)": "paid",
        "workflowId='{paid}'": "paid",
        'workflowId IN ("{paid}", nonsense)': "paid",
        "workflowId=nonsense": "",
        "workflowId!=nonsense AND priority>4": "paid",
        "workflowId={paid}*": "paid",
        "parentWorkflowId={parent}": "child",
        'parentWorkflowId="" AND status=RUNNING': "odd parent waiting",
        "parentWorkflowId IS NOT NULL": "child",
        "correlationId IS NULL": "child parent waiting",
        "correlationId!=k-1 AND workflowType!=*t*": "odd child declined",
        f"correlationId={ODD}": "odd",
        "correlationId='" + ODD.replace("'", "''") + "'": "odd",
        "correlationId=k_*": "",
        "correlationId=\"x' OR '1'='1\"": "",
        "idempotencyKey IN (a,b)": "",
        f"startTime>{T0} AND startTime<{T0 + 2000}": "declined",
        f"startTime BETWEEN {T0} AND {T0 + 1000} AND createdBy=ann": "paid",
        f"endTime<{T0 + 2000}": "paid",
        f"modifiedTime>{T0 + 3000}": "odd",
        "endTime IS NOT NULL AND executionTime=1000": "declined paid",
        "reasonForIncompletion=*no funds*": "declined",
        "classifier IN (agent,packing)": "child waiting",
        "classifier!=workflow OR priority=5": "child waiting paid",
        "status=FAILED OR status=RUNNING AND version=3": "waiting declined",
        "(status=FAILED OR status=RUNNING) AND (version=3)": "waiting",
    }.items():
        assert shop.runs(query) == expected, query
    assert shop.runs("workflowType=order", "search-v2") == "declined paid"


def test_filters_apply_to_the_whole_query(shop):
    assert shop.runs("workflowType=child OR workflowType=parent", topLevelOnly=True) == "parent"
    assert shop.runs("version=3 OR status=FAILED", classifier="agent, packing") == "waiting"
    found = shop.podium.get("/workflow/search")["results"]
    assert [each["classifier"] for each in found[:4]] == ["workflow", "packing", "workflow", "agent"]


def test_queries_for_tasks(shop):
    for query, expected in {
        "taskDefName IN (charge,pack)": "child.pack declined.charge paid.charge",
        "taskType='SUB_WORKFLOW' AND subWorkflowId={child}": "parent.inner",
        "referenceTaskName='route__1'": "waiting.route__1",
        "workflowName='order' AND status=FAILED": "declined.charge",
        "correlationId=k-1 OR workflowId={odd}": "odd.odd paid.charge",
        "status IN (IN_PROGRESS)": "parent.inner waiting.loop",
        "status=SCHEDULED": "odd.odd child.pack waiting.route__1",
        f"scheduledTime<{T0 + 1} AND updateTime>{T0} AND queueWaitTime=1000 AND workerId=w1": "paid.charge",
        "startTime IS NULL AND workflowType=child": "child.pack",
    }.items():
        assert shop.tasks(query) == expected, query
    assert shop.tasks("taskType=charge", sort="workflowPriority:DESC") == "paid.charge declined.charge"


def test_workflows_are_found_once_by_their_tasks(shop):
    for route in ("search-by-tasks", "search-by-tasks-v2"):
        assert shop.runs("taskType IN (route,DO_WHILE,charge)", route) == "waiting declined paid"
        assert shop.runs("workflowType=order", route, sort="startTime:ASC") == "paid declined"
        assert shop.runs("taskType=charge", route, freeText="R-77") == "paid"
        assert shop.runs("taskType=DO_WHILE", route, freeText="parcels") == ""


def test_free_text_is_any_part_of_a_name_a_reason_or_a_payload(shop):
    for text, expected in {
        "parcels.delivered/ab-12": "waiting",
        "r-77": "paid",
        "NO FUNDS": "declined",
        "kept-here": "odd",
        "pepper": "waiting",
        "k-2": "declined",
        shop.ids["declined"]: "declined",
        "parcels*-12": "waiting",
        **dict.fromkeys([ODD, "%", "%_", "\\", '"', "it's", "/é"], "odd"),
        **dict.fromkeys(["p_1", "p%1", "\\\\", "' OR 1=1 --"], ""),
    }.items():
        assert shop.runs(freeText=text) == expected, text
    assert shop.tasks(freeText="ab-12", query="taskType=route") == "waiting.route__1"
    assert shop.tasks(freeText="no funds") == "declined.charge"


def test_sorting_and_paging(shop):
    assert shop.runs(sort="startTime") == "paid declined waiting parent child odd"
    assert shop.runs(sort="status:ASC|workflowType:DESC") == "paid declined waiting parent odd child"
    assert shop.runs(sort=["input:ASC", "correlationId:DESC"]) == "declined paid odd child parent waiting"
    several = {"query": "status IN (RUNNING,FAILED)", "start": 1, "size": 1}
    page = shop.podium.get("/workflow/search", **several)
    assert (page["totalHits"], [each["workflowId"] for each in page["results"]]) == (5, [shop.ids["child"]])
    for start, size, count in [(0, 0, 0), (0, 4, 4), (4, 4, 2), (6, 4, 0), (99, 1, 0)]:
        page = shop.podium.get("/workflow/search", start=start, size=size)
        assert (page["totalHits"], len(page["results"])) == (6, count)
    assert shop.podium.get("/workflow/search?start=&size=&sort=&freeText=&query=&skipCache=false")["totalHits"] == 6


def test_an_open_run_is_sorted_by_how_long_it_has_lasted(podium, clock):
    def lasting(name, seconds):
        run_id = podium.start(workflow(simple(name), name=name))
        clock.advance(seconds)
        return run_id

    old, long = lasting("old", 1), lasting("long", 9)
    podium.complete("long")
    young, short = lasting("young", 2), lasting("short", 1)
    podium.complete("short")
    for route in ("search", "search-by-tasks"):
        found = podium.get(f"/workflow/{route}", sort="executionTime:DESC")["results"]
        assert [each["workflowId"] for each in found] == [old, long, young, short]


def test_summaries_have_conductors_shape(shop):
    [run] = shop.podium.get("/workflow/search", query="status=FAILED")["results"]
    assert "no funds" in run.pop("reasonForIncompletion")
    shared = {"workflowId": shop.ids["declined"], "workflowType": "order", "correlationId": "k-2", "status": "FAILED"}
    shared |= {"input": '{"parcel":"p-2"}', "inputSize": 16, "output": "{}", "outputSize": 2}
    shared |= dict.fromkeys(("updateTime", "endTime"), iso_time(T0 + 2000))
    assert run == shared | {
        "version": 1,
        "priority": 0,
        "classifier": "workflow",
        "parentWorkflowId": "",
        "startTime": iso_time(T0 + 1000),
        "executionTime": 1000,
        "failedReferenceTaskNames": "charge",
        "failedTaskNames": ["charge"],
        "taskToDomain": {},
    }
    [task] = shop.podium.get("/tasks/search", query="status=FAILED")["results"]
    assert task.items() >= (shared | {"scheduledTime": iso_time(T0 + 1000), "queueWaitTime": 1000}).items()


def test_whole_hits_are_what_a_read_gives(shop):
    podium = shop.podium
    for run in podium.get("/workflow/search-v2")["results"]:
        assert run == podium.get(f"/workflow/{run['workflowId']}", includeTasks=False)
    tasks = podium.get("/tasks/search-v2")["results"]
    assert len(tasks) == 7
    assert tasks == [podium.get(f"/tasks/{task['taskId']}") for task in tasks]


def test_the_largest_query_allowed_runs(shop):
    nested = "reasonForIncompletion!=x OR classifier!=y"
    for depth in range(MAX_NESTING):
        nested = f"priority=7 OR version>0 AND ({nested})" if depth % 2 else f"version>0 AND (priority=7 OR {nested})"
    wide = " OR ".join(["workflowType=o*"] * MAX_CLAUSES)
    long = f"priority IN ({','.join(map(str, range(MAX_VALUES)))})"
    for query in (nested, wide, long):
        assert shop.runs(query, freeText="R-77") == "paid"
    by_task = (
        nested.replace("classifier", "workflowType").replace("version>0", "endTime>0").replace("priority", "retryCount")
    )
    assert shop.runs(by_task, "search-by-tasks", freeText="R-77") == "paid"


def test_bad_parameters_are_refused_by_name(shop):
    for name, value in [
        ("query", "staus=FAILED"),
        ("freeText", "a\x00"),
        ("freeText", "a" * 256),
        ("classifier", "\x00"),
        ("size", 5001),
        ("start", -1),
        ("start", 2**31),
    ]:
        response = shop.podium.http.get("/workflow/search", params={name: value})
        assert (response.status_code, response.json()["validationErrors"][0]["path"]) == (400, name)
