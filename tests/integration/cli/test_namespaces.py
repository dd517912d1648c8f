import json

from podium_cli.exit_codes import ExitCode


def test_a_namespace_is_created_changed_shown_and_removed(cli, server):
    assert f"{server.url}/ns/billing/api" in cli("namespaces", "create", "billing", "description=Invoices").output
    cli("namespaces", "set", "billing", "brokers.read=sqs:a-*,kafka:a.*")
    assert "sqs:a-*, kafka:a.*" in cli("namespaces", "show", "billing").output
    assert "Invoices" in cli("namespaces", "list").output
    assert "description" not in json.loads(cli("namespaces", "set", "billing", "description=", "--json").output)
    assert "brokers" not in json.loads(cli("namespaces", "set", "billing", "brokers=", "--json").output)
    assert "Did you mean" in cli("namespaces", "set", "billing", "descripton=x", code=1).output
    cli("namespaces", "set", "billing", "description", code=2)

    assert (
        "only on Postgres with Citus"
        in cli("namespaces", "move", "billing", "--to", "worker:5432", code=ExitCode.CONFLICT).output
    )

    cli("namespaces", "remove", "billing")
    assert [each["name"] for each in json.loads(cli("namespaces", "list", "--json").output)] == ["default"]
