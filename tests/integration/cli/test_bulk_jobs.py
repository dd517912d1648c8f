import json

import pytest

from podium_cli.client import Client
from podium_cli.errors import CommandError
from podium_cli.exit_codes import ExitCode
from tests.support.bulk import counts, wait_for_applied
from tests.support.definitions import simple, wait, workflow


def waiting_runs(server, name, count):
    return [server.start(workflow(wait("w"), name=name)) for _ in range(count)]


def test_each_command_acts_on_a_query_through_a_job(server, cli):
    run_ids, query = waiting_runs(server, "each", 2), ("--query", "workflowType=each")
    for command, status in [
        (["pause"], "PAUSED"),
        (["resume"], "RUNNING"),
        (["terminate", "--reason", "Test orders"], "TERMINATED"),
        (["retry"], "RUNNING"),
        (["terminate"], "TERMINATED"),
        (["restart"], "RUNNING"),
    ]:
        before = server.status(run_ids[0])
        assert "Would be  2 applied" in cli(*command, *query, "--dry-run").stdout
        assert server.status(run_ids[0]) == before
        job = json.loads(cli(*command, *query, "--json").stdout)
        assert (job["status"], counts(job)) == ("COMPLETED", {"applied": 2})
        assert job["request"].get("reason") == (command[2] if command[1:] else None)
        assert {server.status(each) for each in run_ids} == {status}
    assert cli("bulk", "--quiet", "--limit", 1).stdout.split() == [job["id"]]
    assert "workflowType=each" in cli("bulk", "list").stdout


def test_a_restart_job_takes_free_text_and_resets_variables(server, cli):
    definition = workflow(wait("w"), name="by_text", variables={"paid": False})
    chosen, other = (server.start(definition, {"city": city}) for city in ("Tromso", "Bergen"))
    server.call("POST", f"/workflow/{chosen}/variables", {"paid": True})
    cli("terminate", "--text", "Tromso")
    assert server.status(other) == "RUNNING"
    assert "1 applied" in cli("restart", "--text", "Tromso", "--reset-variables").stdout
    assert (server.status(chosen), server.run(chosen)["variables"]) == ("RUNNING", {"paid": False})
    assert "Tromso" in cli("bulk", "list", "--limit", 1).stdout


def test_a_refused_run_is_printed_and_sets_the_exit_code(server, cli):
    failed, running = (server.start(workflow(simple("refusing"), name="refusing")) for _ in range(2))
    server.fail("refusing")
    command = ("retry", "--query", "workflowType=refusing", "--idempotency-key", "refusing")
    shown = cli(*command, "--dry-run").stdout
    assert "Runs      refusing (1)" in shown
    for printed in (shown, cli(*command, code=8).stdout, cli(*command, code=8).stdout):
        assert "1 applied, 1 refused" in printed
        assert f"{running}  REFUSED  It is RUNNING, so it cannot be retried." in printed
    job_id = cli("bulk", "list", "-q").stdout.split()[0]
    assert cli("bulk", "results", job_id, "-q").stdout.split() == [failed, running]
    assert cli("bulk", "results", job_id, "-q", "--outcome", "refused").stdout.split() == [running]
    assert "These are 1 of 2." in cli("bulk", "results", job_id, "--limit", 1).stderr


def test_a_detached_job_can_be_shown_and_cancelled(server, cli):
    waiting_runs(server, "detached", 3)
    job_id = cli("pause", "--query", "workflowType=detached", "--rate", 1, "--detach").stdout.strip()
    wait_for_applied(server, job_id, 1)
    assert "2 pending, 1 applied" in cli("bulk", "show", job_id).stdout
    assert "1 applied, 2 canceled" in cli("bulk", "cancel", job_id).stdout
    assert "CANCELED" in cli("bulk", "show", job_id, "--follow", code=1).stdout
    cli("bulk", "show", "nothing", code=7)


def test_following_a_job_waits_for_a_server_that_does_not_answer(server, cli, monkeypatch):
    waiting_runs(server, "followed", 1)
    get, failures = Client.get, [CommandError("It is down.", ExitCode.UNAVAILABLE)] * 2

    def get_after_failures(*arguments, **options):
        if failures:
            raise failures.pop()
        return get(*arguments, **options)

    monkeypatch.setattr(Client, "get", get_after_failures)
    assert "1 applied" in cli("pause", "--query", "workflowType=followed").stdout
    assert not failures


def test_on_a_terminal_it_shows_the_preview_and_asks(server, cli, monkeypatch):
    [run_id] = waiting_runs(server, "asked", 1)
    monkeypatch.setattr("podium_cli.commands.bulk.starting._can_ask", lambda: True)
    assert "Pause 1 run?" in cli("pause", "--query", "workflowType=asked", input="n\n", code=1).stdout
    assert server.status(run_id) == "RUNNING"
    cli("pause", "--query", "workflowType=asked", input="y\n")
    assert server.status(run_id) == "PAUSED"


@pytest.mark.parametrize(
    "arguments",
    [
        ["retry"],
        ["restart", "--text", " "],
        ["restart", "some-id", "--text", "Tromso"],
        ["terminate", "--query", " "],
        ["terminate", "some-id", "--dry-run"],
        ["terminate", "--all", "--tree"],
        ["pause", "some-id", "--query", "status=RUNNING"],
        ["resume", "some-id", "--rate", "5"],
    ],
)
def test_ids_and_the_flags_of_a_job_do_not_mix(cli, arguments):
    assert cli(*arguments, code=2).stderr.startswith("podium: ")
