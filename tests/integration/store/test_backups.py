"""The commands of docs/how-to/back-up.md, run as they are written."""

import os
import re
import subprocess

from tests.support.api import result
from tests.support.definitions import simple, workflow
from tests.support.namespaces import InNamespace, create_namespace
from tests.support.processes import ROOT, needs

KEYS = ["a2V5IG9mIHRoZSBiYWNrdXAgdGVzdCwgMzIgYnl0ZXM="]


def commands(heading):
    section = (ROOT / "docs/how-to/back-up.md").read_text().partition(f"\n### {heading}\n")[2].partition("\n#")[0]
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)


def shell(script, folder, **variables):
    subprocess.run(["sh", "-ec", script], cwd=folder, env=os.environ | variables, check=True, umask=0o022)
    assert [path for path in folder.rglob("podium.*") if path.stat().st_mode & 0o077] == []
    assert [path for path in folder.glob("backup.*") if path.stat().st_mode & 0o077] == []


def check_a_restore(podium, back_up, restore):
    podium.call("PUT", "/secrets/token", "s3cret")
    podium.register(workflow(simple("a"), simple("b", {"token": "${workflow.secrets.token}"}), simple("c")))
    before = podium.start("flow")
    podium.complete("a")
    back_up()
    podium.complete(done_since := podium.take("b"))
    made_since = podium.take("c")
    started_since = podium.start("flow")
    podium.stop()

    podium = restore()

    assert podium.http.get(f"/workflow/{started_since}").status_code == 404
    assert podium.http.post("/tasks", json=result(made_since)).status_code == 404
    again = podium.take("b")
    assert (again["taskId"], again["inputData"]) == (done_since["taskId"], done_since["inputData"])
    assert "s3cret" in again["inputData"]["token"]
    podium.complete(again)
    podium.complete("c")
    assert podium.status(before) == "COMPLETED"


@needs("sqlite3")
def test_sqlite_is_backed_up_while_it_serves_and_restored(embed, tmp_path):
    url = f"sqlite:///{tmp_path}/podium.db"
    back_up, restore = commands("SQLite")

    def restored():
        shell(restore, tmp_path)
        return embed(url, secret_keys=KEYS)

    check_a_restore(embed(url, secret_keys=KEYS), lambda: shell(back_up, tmp_path), restored)


@needs("sqlite3")
def test_a_namespace_on_sqlite_is_backed_up_and_restored_alone(embed, tmp_path):
    server = embed(url := f"sqlite:///{tmp_path}/podium.db")
    with create_namespace(server, "team") as team:
        before = team.start(workflow(simple("a")))
        shell(*commands("Namespaces"), tmp_path)
        team.complete("a")
    server.stop()

    [copy] = tmp_path.glob("backup-*")
    copy.replace(tmp_path / copy.name.removeprefix("backup-"))
    with InNamespace(embed(url), "team") as team:
        assert team.status(before) == "RUNNING"


def test_postgres_is_backed_up_while_it_serves_and_restored(embed, postgres_url, cluster, tmp_path):
    back_up, restore = commands("Postgres")
    path = os.pathsep.join([str(cluster.programs), os.environ["PATH"]])
    with cluster.database() as new_url:

        def restored():
            shell(restore, tmp_path, PATH=path, NEW_DB=new_url)
            return embed(new_url, secret_keys=KEYS, migrate_at_start=False)

        podium = embed(postgres_url, secret_keys=KEYS)
        check_a_restore(podium, lambda: shell(back_up, tmp_path, PATH=path, PODIUM_DB=postgres_url), restored)
