"""What is copied, and how the source is treated."""

from podium_engine.features.access import keys
from podium_engine.features.access.model import Role
from tests.integration.access.helpers import make_key, signed_in
from tests.integration.cli.importer.items import active_on, handler, schedule
from tests.support.definitions import simple, task, workflow

PATHS = ("/metadata/workflow", "/metadata/taskdefs", "/event", "/scheduler/schedules", "/schema")


def contents(server):
    return [server.get(path) for path in PATHS]


def test_everything_is_copied_once_and_the_source_stays_as_it_was(source, target, importer):
    source.register(*(workflow(task("SIMPLE", "a", {"big": 2**70 + n}), version=n) for n in (1, 2, 5)))
    source.register(workflow(simple("a"), name="é {} #?"))
    source.call("POST", "/metadata/taskdefs", [{"name": "a", "retryCount": 7}])
    source.call("POST", "/schema", {"name": "order", "data": {"type": "object"}})
    source.call("POST", "/event", handler("on done?"))
    source.call("POST", "/scheduler/schedules", schedule("nightly"))
    before = contents(source)
    created = dict.fromkeys(["order1", "a", "flow1", "flow2", "flow5", "é {} #?1", "on done?", "nightly"], "created")

    assert importer.outcomes("--from", source.url, "--dry-run") == created
    assert not any(contents(target))

    result = importer.run("--from", f"{source.url}/api/")
    assert result.exit_code == 0
    assert "[5/8] created workflow flow v5" in result.stderr and "8 created." in result.stdout
    assert contents(source) == before
    assert not active_on(target)
    assert target.get("/metadata/taskdefs/a")["retryCount"] == 7
    target.start("flow", version=2)
    assert target.take("a")["inputData"] == {"big": 2**70 + 2}

    copied = contents(target)
    target._clock.advance(5)
    assert set(importer.outcomes("--from", source.url).values()) == {"unchanged"}
    assert contents(target) == copied

    source.register(workflow(task("SIMPLE", "a", {"big": 0}), version=2))
    [changed] = [item for item in importer.report("--from", source.url)["items"] if item["outcome"] != "unchanged"]
    assert (changed["version"], changed["outcome"], changed["details"]) == (
        2,
        "updated",
        ["tasks[0].inputParameters.big"],
    )


def test_refused_items_are_foreseen_and_hold_up_no_other(listing, target, importer):
    listing.lists["/metadata/workflow"] = [
        workflow(simple("a"), simple("a"), name="bad"),
        workflow(simple("a"), name="good"),
    ]
    listing.lists["/event"] = [
        handler("agent", actions=[{"action": "start_agent"}]),
        handler("jabber", "jabber:orders"),
    ]
    listing.lists["/scheduler/schedules"] = [schedule("never", cronExpression="soon"), schedule("nightly")]
    expected = dict.fromkeys(["bad1", "agent", "never"], "refused") | dict.fromkeys(
        ["good1", "jabber", "nightly"], "created"
    )

    assert importer.outcomes("--from", listing.url, "--dry-run", exit_code=1) == expected
    assert importer.outcomes("--from", listing.url, exit_code=1) == expected
    assert target.get("/metadata/workflow/names") == ["good"]
    assert "refused workflow bad v1\n  tasks[1].taskReferenceName: " in importer.run("--from", listing.url).stdout
    assert importer.outcomes("--activate", exit_code=1) == {"jabber": "refused", "nightly": "activated"}


def test_a_source_without_a_scheduler_is_fine_but_one_that_fails_is_not(listing, importer):
    listing.lists["/metadata/workflow"] = [workflow(simple("a"))]
    for answer in ((404, {}), (500, {"message": "No static resource api/scheduler/schedules."})):
        listing.lists["/scheduler/schedules"] = answer
        assert importer.report("--from", listing.url)["absent"] == ["schema", "schedule"]

    listing.lists["/scheduler/schedules"] = 500, {"message": "The database is down"}
    assert importer.report("--from", listing.url, exit_code=1)["unread"] == {"schedule": "The database is down"}
    del listing.lists["/metadata/workflow"]
    assert importer.run("--from", listing.url).exit_code == 7


def test_each_server_gets_only_its_own_key(listing, start, importer):
    target = start(auth_enabled=True)

    async def new_key():
        async with target.engine.database.transaction() as connection:
            return await keys.create(connection, "mover", Role.ADMIN)

    key, secret = target.on_loop(new_key())
    flags = "--from", listing.url, "--url", target.url
    assert importer.run(*flags).exit_code == 6

    own = {"CONDUCTOR_AUTH_KEY": key.id, "CONDUCTOR_AUTH_SECRET": secret}
    assert importer.run(*flags, **own).exit_code == 0
    assert not any(request.body or "x-authorization" in request.headers for request in listing.requests)

    listing.requests.clear()
    listing.lists["/token"] = {"token": "the source's"}
    assert importer.run(*flags, **own, CONDUCTOR_SOURCE_AUTH_KEY="k", CONDUCTOR_SOURCE_AUTH_SECRET="s").exit_code == 0
    sign_in, *reads = listing.requests
    assert (sign_in.path, sign_in.body) == ("/api/token", b'{"keyId":"k","keySecret":"s"}')
    assert {(request.body, request.headers["x-authorization"]) for request in reads} == {(b"", "the source's")}


def test_a_namespaces_own_deployer_imports_into_it_and_is_told_what_it_lacks(listing, start, importer):
    target = start(auth_enabled=True, workflow_status_sink="conductor:of_the_default")
    signed_in(target, make_key(target, "admin")).call("POST", "/podium/namespaces", {"name": "shop"})
    key = make_key(target, "deployer", namespaces=["shop"])
    listing.lists["/metadata/workflow"] = [workflow(simple("a"), workflowStatusListenerEnabled=True)]
    listing.lists["/event"] = [handler("a", "conductor:flow:a")]
    own = {"CONDUCTOR_AUTH_KEY": key["keyId"], "CONDUCTOR_AUTH_SECRET": key["keySecret"]}
    own["CONDUCTOR_SERVER_URL"] = f"{target.url}/ns/shop/api"
    copied = importer.run("--from", listing.url, **own)
    assert (copied.exit_code, "Set PODIUM_WORKFLOW_STATUS_SINK" in copied.stdout) == (0, True), copied.output
    assert importer.run("--activate", **own).exit_code == 0


def test_the_target_must_be_a_podium_and_not_the_source(listing, target, importer):
    target.register(workflow(simple("a")))
    for alias in (f"{target.url}/api", target.url.replace("127.0.0.1", "localhost")):
        result = importer.run("--from", alias)
        assert (result.exit_code, "are the same server" in result.stderr) == (2, True)

    swapped = importer.run("--from", target.url, "--url", listing.url)
    assert (swapped.exit_code, "is not a Podium" in swapped.stderr) == (2, True)
    assert [request.path for request in listing.requests] == ["/api/podium/me"]
    for flags in ([], ["--activate", "--deactivate"], ["--from", listing.url, "--include-stopped"]):
        assert importer.run(*flags).exit_code == 2


def test_indexed_fields_are_copied_and_take_effect(source, target, importer):
    source.register(workflow(simple("a"), indexedFields=["input.orderId"]))
    assert importer.run("--from", source.url).exit_code == 0
    target.start("flow", {"orderId": 1})
    assert target.get("/workflow/search", query="input.orderId=1")["totalHits"] == 1
