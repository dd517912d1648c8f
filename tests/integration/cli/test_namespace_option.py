"""`--namespace` and PODIUM_NAMESPACE."""

import json
import shutil

import pytest
import typer.main
from typer.testing import CliRunner

from podium_cli.main import app
from tests.support.definitions import wait, workflow


@pytest.fixture(scope="module", autouse=True)
def namespaces(server):
    for name in ("billing", "shop"):
        server.call("POST", "/podium/namespaces", {"name": name})


@pytest.fixture
def flows(tmp_path):
    for name in ("invoice", "reminder"):
        (tmp_path / f"{name}.json").write_text(json.dumps(workflow(wait("w"), name=name)))
    return tmp_path


def test_every_way_of_naming_a_namespace_reaches_it_and_no_other(cli, server, flows, monkeypatch):
    cli("--namespace", "billing", "apply", flows)
    run_id = cli("start", "invoice", "--namespace", "billing").stdout.strip()
    own_url = f"{server.url}/ns/billing/api"

    assert cli("list", "-q").stdout == ""
    assert run_id in cli("list", "-q", "--url", own_url).stdout
    assert run_id in cli("list", "-q", "--url", f"{own_url}/", "--namespace", "billing").stdout
    assert (
        f"podium show {run_id} --namespace billing" in cli("--namespace=billing", "show", run_id, "zzz", code=7).output
    )
    assert "nowhere" in cli("schedules", "--namespace", "nowhere", "list", code=7).output
    monkeypatch.setenv("PODIUM_NAMESPACE", "billing")
    assert run_id in cli("list", "-q").stdout
    assert cli("list", "-q", "--namespace", "default").stdout == ""

    (flows / "reminder.json").unlink()
    assert "Namespace billing: Remove 1 definition?" in cli("apply", flows, "--prune", input="n\n", code=1).output


def test_a_namespace_that_is_unclear_is_refused(cli, server, monkeypatch):
    other = f"{server.url}/ns/shop/api".replace("//", "//ada:hunter2@")
    refusal = cli("list", "--namespace", "billing", "--url", other, code=2).output
    assert "--namespace names the namespace billing" in refusal and "names shop" in refusal
    assert "hunter2" not in refusal
    assert "both 'shop' and 'billing'" in cli("--namespace", "shop", "list", "--namespace", "billing", code=2).output
    for name in ("", "../x", "Billing"):
        assert "not a namespace's name" in cli("list", "--namespace", name, code=2).output
    assert "every namespace" in cli("--namespace", "shop", "namespaces", "list", code=2).output

    monkeypatch.setenv("PODIUM_NAMESPACE", "not-yet-made")
    assert "PODIUM_NAMESPACE names" in cli("list", "--url", other, code=2).output
    assert "billing" in cli("namespaces", "list").output


def test_the_commands_that_open_the_database_keep_to_the_namespace(cli, sqlite_template, tmp_path, monkeypatch):
    monkeypatch.setenv("PODIUM_DB", f"sqlite:///{shutil.copy(sqlite_template, tmp_path)}")
    cli("keys", "create", "root", "--role", "admin")
    cli("--namespace", "billing", "keys", "create", "clerk", "--role", "admin")
    cli("--namespace", "billing", "keys", "create", "wider", "--role", "admin", "--namespace", "*", code=2)

    root, clerk = json.loads(cli("keys", "list", "--json").stdout)
    assert (root["namespaces"], clerk["namespaces"]) == (None, ["billing"])
    assert json.loads(cli("keys", "list", "--json", "--namespace", "billing").stdout) == [clerk]
    cli("keys", "revoke", root["keyId"], "--namespace", "billing", code=7)
    cli("keys", "revoke", clerk["keyId"], "--namespace", "billing")

    assert "namespace default is up to date" in cli("db", "status", "--namespace", "default").output
    assert "no namespace billing" in cli("db", "upgrade", "--namespace", "billing", code=7).output


def test_every_command_that_uses_a_server_has_the_option():
    commands = typer.main.get_command(app).commands
    without = {name for name, each in commands.items() if not any("--namespace" in param.opts for param in each.params)}
    assert without == {"lint", "test", "completion", "serve", "demo", "namespaces"}


@pytest.mark.parametrize(
    ("words", "offered"),
    [("list --namespace b", "billing"), ("--namespace shop queues res", "resume"), ("list --na", "--namespace")],
)
def test_tab_completes_the_option_and_the_names(server, words, offered):
    variables = {"COMP_WORDS": f"podium {words}", "COMP_CWORD": str(len(words.split()))}
    variables |= {"_PODIUM_COMPLETE": "complete_bash", "CONDUCTOR_SERVER_URL": server.url}
    assert CliRunner().invoke(app, [], env=variables).stdout.split()[0] == offered
