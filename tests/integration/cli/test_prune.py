"""`podium apply --prune`."""

import json
import shutil
from functools import partial

import pytest

from podium_cli import metadata_api
from podium_cli.exit_codes import ExitCode
from tests.integration.cli.test_apply import EDITS, WRITES, one_of_each, registered
from tests.support.definitions import sub, task, wait, workflow
from tests.support.waiting import eventually


@pytest.fixture
def name(request):
    return request.node.name.replace("[", "_").strip("]")[-60:]


def flow(name, *tasks, **fields):
    return workflow(*tasks or [wait("w")], name=name, **fields)


def fill(folder, **files):
    """Make the folder hold exactly these files."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for stem, value in files.items():
        (folder / f"{stem}.json").write_text(json.dumps(value))
    return folder


def checkout(root, remote):
    (root / ".git").mkdir(parents=True)
    (root / ".git/config").write_text(f'[remote "origin"]\n\turl = {remote}\n')
    return root / "flows"


@pytest.fixture
def prune(cli):
    """Gives what was removed, kept or in conflict, by name."""

    def run(*arguments, code=0):
        changes = json.loads(cli("apply", *arguments, "--prune", "--yes", "--json", code=code).stdout)["changes"]
        return {
            each["name"]: each["conflict"] if each["action"] == "conflict" else each["action"]
            for each in changes
            if each["action"] in ("removed", "kept", "conflict")
        }

    return run


def test_every_kind_is_shown_removed_audited_and_can_come_back(cli, podium, tmp_path, name):
    folder, keep, url = tmp_path / "flows", flow("keep"), ("--url", podium.url)
    cli("apply", fill(folder, keep=keep, **dict(zip("abcde", one_of_each(name), strict=True))), *url)
    podium.register(flow("by_hand"))
    podium.call("PUT", f"/scheduler/schedules/{name}/pause")
    podium.call("PUT", f"/event/{name}/tags", [{"key": "team", "value": "a"}])
    cli("apply", fill(folder, renamed=keep), *url)

    shown = cli("apply", folder, "--prune", "--dry-run", *url).stdout
    assert shown.splitlines()[1:] == [
        f"removed    schedule {name}",
        f"removed    event handler {name}",
        f"removed    workflow {name} v1",
        f"removed    task definition {name}",
        "Dry run: 0 created, 0 updated, 1 unchanged, 4 removed. Nothing was written.",
    ]
    cli("apply", folder, "--prune", "--check", *url, code=ExitCode.DIFFERS)
    assert f"  schedule {name}\n" in cli("apply", folder, "--prune", *url, input="n\n", code=ExitCode.FAILED).stdout
    assert "--yes" in cli("apply", folder, "--prune", *url, input="", code=ExitCode.USAGE).stderr
    assert len(registered(podium, name)) == 5

    cli("apply", folder, "--prune", *url, input="y\n")
    assert [each["type"] for each in registered(podium, name)] == ["JSON"]
    assert registered(podium, "by_hand") and registered(podium, "keep")
    cli("apply", folder, "--prune", "--check", *url)
    deletions = [each for each in podium.get("/podium/audit")["results"] if each["action"].startswith("DELETE")]
    assert [(each["target"], each["status"]) for each in deletions] == [(name, 200)] * 4

    assert "4 created" in cli("apply", fill(folder, all=one_of_each(name)), *url).stdout
    assert podium.get(f"/event/{name}/tags") == []


def test_another_checkout_prunes_and_another_repository_or_folder_does_not(cli, prune, tmp_path, name):
    keep, gone = flow(f"{name}_keep"), flow(name)
    cli("apply", fill(checkout(tmp_path / "laptop", "git@git.example:acme/shop.git"), keep=keep, gone=gone))
    assert prune(fill(checkout(tmp_path / "other", "git@git.example:acme/bank.git"), keep=keep)) == {}
    assert prune(fill(tmp_path / "laptop/flows_2", keep=keep)) == {}
    copy = cli("apply", fill(tmp_path / "copy/flows", keep=keep), "--prune")
    assert "Nothing is pruned" in copy.stderr and " 0 removed" in copy.stdout
    runner = checkout(tmp_path / "runner", "https://ci:token@git.example/acme/shop")
    assert prune(fill(runner, keep=keep)) == {name: "removed"}


def test_a_project_name_or_an_old_address_connects_folders_without_git(cli, prune, tmp_path, name, monkeypatch):
    keep, first, second = flow(f"{name}_keep"), flow(f"{name}_1"), flow(f"{name}_2")
    monkeypatch.chdir(fill(tmp_path / "one/flows", keep=keep, first=first, second=second).parent)
    cli("apply", "flows", "--project", name)
    monkeypatch.chdir(fill(tmp_path / "two/flows", keep=keep, second=second).parent)
    assert prune("flows", "--project", name) == {first["name"]: "removed"}
    fill(tmp_path / "two/moved", keep=keep)
    assert prune("moved", "--project", name, "--moved-from", f"{name}:/flows") == {second["name"]: "removed"}


def test_what_moved_to_other_files_or_is_shared_stays_until_the_last_drops_it(cli, prune, tmp_path, name):
    ours, theirs, moved = flow(f"{name}_ours"), flow(f"{name}_theirs"), flow(name)
    cli("apply", fill(tmp_path / "a", ours=ours, moved=moved))
    cli("apply", fill(tmp_path / "b", theirs=theirs, moved=moved))
    assert prune(fill(tmp_path / "a", ours=ours)) == {name: "kept"}
    assert prune(tmp_path / "a") == {}
    assert prune(fill(tmp_path / "b", theirs=theirs)) == {name: "removed"}


def test_one_file_prunes_only_what_it_alone_applied(cli, prune, tmp_path, name):
    a, b, c, d = (flow(f"{name}_{each}") for each in "abcd")
    folder = tmp_path / "flows"
    cli("apply", fill(folder, one=[a, b], two=c))
    fill(folder, one=[a], two=[b, c], three=[d, flow(name)])
    assert prune(folder / "one.json") == {b["name"]: "kept"}
    assert prune(folder / "three.json") == {}
    assert prune(fill(folder, one=[a], two=[b, c], three=d) / "three.json") == {name: "removed"}
    assert prune(fill(folder, one=[a], two=[b, c])) == {d["name"]: "removed"}


def test_a_folder_does_not_prune_a_hidden_one_that_it_does_not_read(cli, prune, tmp_path, name):
    folder = fill(tmp_path / "flows", keep=flow(f"{name}_keep"))
    cli("apply", fill(folder / ".private", only=flow(name)))
    assert prune(folder) == {}


@pytest.mark.parametrize("text", ['{"name": "x", "tasks": [', "<<<<<<< not at all json", "{}", ""])
def test_a_damaged_file_prunes_nothing(cli, server, tmp_path, text):
    name = f"damaged_{len(text)}"
    folder = fill(tmp_path / "flows", keep=flow(f"{name}_keep"), damaged=flow(name), gone=flow(name, version=2))
    cli("apply", folder)
    (folder / "gone.json").unlink()
    (folder / "damaged.json").write_text(text)
    assert "damaged.json" in cli("apply", folder, "--prune", "--yes", "--force", code=ExitCode.FAILED).output
    assert len(registered(server, name)) == 2


def test_an_empty_or_mistyped_folder_and_standard_input_prune_nothing(cli, server, tmp_path, name):
    other = fill(tmp_path / "other", keep=flow(f"{name}_keep"))
    cli("apply", fill(tmp_path / "flows", only=flow(name)), other)
    empty, flags = fill(tmp_path / "flows"), ("--prune", "--yes", "--force")
    for paths in ([empty], [empty, other], [tmp_path / "flow", other]):
        cli("apply", *paths, *flags, code=ExitCode.FAILED)
    cli("apply", "-", *flags, input=json.dumps(flow("piped")), code=ExitCode.USAGE)
    assert registered(server, name)


@pytest.mark.parametrize("index", range(4))
def test_an_edit_on_the_server_stops_the_whole_apply_unless_forced(cli, prune, server, tmp_path, name, index):
    documents, folder = one_of_each(name), tmp_path / "flows"
    cli("apply", fill(folder, all=documents))
    server.call(*WRITES[index], documents[index] | EDITS[index])
    fill(folder, new=flow(f"{name}_new"))
    assert prune(folder, code=ExitCode.CONFLICT) == {name: "changed"}
    assert (len(registered(server, name)), registered(server, f"{name}_new")) == (5, [])
    assert prune(folder, "--force") == {name: "removed"}
    assert len(registered(server, name)) == 1


@pytest.mark.parametrize("change", ["edit", "use", "move"])
def test_a_change_after_the_plan_was_shown_stops_the_whole_apply(cli, server, tmp_path, name, monkeypatch, change):
    folder, write = tmp_path / "flows", metadata_api.write_files
    cli("apply", fill(folder, gone=flow(name)))

    def after_a_change(*arguments, **options):
        if change == "move":
            items = [{"kind": "workflow", "name": name, "version": 1, "file": "elsewhere"}]
            server.call("POST", "/podium/definitions/apply-files", {"files": ["elsewhere"], "items": items})
        else:
            server.register(flow(name, description="edited") if change == "edit" else flow("user", sub("s", name)))
        return write(*arguments, **options)

    monkeypatch.setattr(metadata_api, "write_files", after_a_change)
    cli("apply", fill(folder, new=flow(f"{name}_new")), "--prune", "--yes", code=ExitCode.CONFLICT)
    assert registered(server, name) and not registered(server, f"{name}_new")


def test_what_is_still_used_is_a_conflict_until_its_user_changes(cli, prune, server, tmp_path, name):
    child, work, folder = f"{name}_child", f"{name}_work", tmp_path / "flows"
    parent, versions = flow(name, sub("s", child), task("SIMPLE", work)), [flow(child), flow(child, version=2)]
    cli("apply", fill(folder, parent=parent, child=versions, work={"name": work, "retryCount": 0}))
    assert prune(fill(folder, parent=parent), code=ExitCode.CONFLICT) == {child: "used", work: "used"}
    assert prune(fill(folder, parent=flow(name, sub("s", child)), child=versions[1])) == {
        child: "removed",
        work: "removed",
    }
    schedule = {"name": name, "cronExpression": "@yearly", "startWorkflowRequest": {"name": child}}
    server.call("POST", "/scheduler/schedules", schedule)
    refused = cli("apply", fill(folder, parent=flow(name)), "--prune", "--yes", code=ExitCode.CONFLICT)
    assert f"still used by the schedule {name}." in refused.stdout


def test_what_was_deleted_by_hand_is_forgotten(cli, prune, server, tmp_path, name):
    keep, folder = flow(f"{name}_keep"), tmp_path / "flows"
    cli("apply", fill(folder, keep=keep, gone=flow(name)))
    server.call("DELETE", f"/metadata/workflow/{name}/1")
    assert prune(fill(folder, keep=keep)) == {}
    server.register(flow(name))
    assert prune(folder) == {}


def test_open_runs_finish_and_keep_what_they_read_live(cli, podium, prune, tmp_path):
    def start(name):
        return task("START_WORKFLOW", f"start_{name}", {"startWorkflow": {"name": name}})

    flows = [
        flow("order", task("SIMPLE", "first"), sub("s", "child"), start("second")),
        flow("child", task("SIMPLE", "limited")),
        flow("second", start("third")),
        flow("third", task("SIMPLE", "last")),
    ]
    tasks = [{"name": "first", "retryCount": 0}, {"name": "limited", "concurrentExecLimit": 1}]
    tasks.append({"name": "last", "retryCount": 0})
    folder, url = tmp_path / "flows", ("--url", podium.url)
    cli("apply", fill(folder, flows=flows, tasks=tasks), *url)
    run_id = podium.start("order")
    assert prune(fill(folder, new=flow("new")), *url) == {
        **dict.fromkeys(("order", "child", "second", "first"), "removed"),
        **dict.fromkeys(("third", "limited", "last"), "kept"),
    }
    for task_type in ("first", "limited", "last"):
        podium.complete(eventually(partial(podium.poll, task_type)))
    podium.wait_for(run_id)
    eventually(lambda: not podium.get("/workflow/search", query="status=RUNNING")["results"])
    assert prune(folder, *url) == dict.fromkeys(("third", "limited", "last"), "removed")


def test_a_file_without_an_overlap_policy_means_allow(cli, server, tmp_path, name):
    schedule = one_of_each(name)[0]
    cli("apply", fill(tmp_path / "flows", tick=schedule | {"overlapPolicy": "SKIP"}))
    cli("apply", tmp_path / "flows", "--check")
    assert "1 updated" in cli("apply", fill(tmp_path / "flows", tick=schedule)).stdout
    assert "overlapPolicy" not in registered(server, name)[0]
    cli("apply", fill(tmp_path / "flows", tick=schedule | {"overlapPolicy": "allow"}), "--check")


@pytest.mark.parametrize("cause", ["sparse checkout", "submodule", "broken symbolic link"])
def test_files_that_this_checkout_lacks_are_not_taken_for_deleted(cli, prune, server, tmp_path, cause):
    name = cause.replace(" ", "_")
    folder = fill(checkout(tmp_path, f"git@git.example:acme/{name}"), keep=flow(f"{name}_keep"))
    part = fill(folder / "part", only=flow(name))
    cli("apply", folder)
    part.rename(tmp_path / "away")
    if cause == "sparse checkout":
        (tmp_path / ".git/config.worktree").write_text("[core]\n\tsparseCheckout = true\n")
        (tmp_path / ".git/info").mkdir()
        (tmp_path / ".git/info/sparse-checkout").write_text("/*\n!/*/\n/flows/\n!/flows/*/\n")
    elif cause == "submodule":
        part.mkdir()
        (tmp_path / ".gitmodules").write_text('[submodule "part"]\n\tpath = flows/part\n\turl = ../part\n')
    else:
        part.symlink_to(tmp_path / "nowhere")

    refused = cli("apply", folder, "--prune", "--yes", "--force", code=ExitCode.FAILED)

    assert "only.json" in refused.stderr and cause in refused.stderr
    assert registered(server, name)
    assert prune(folder, "--moved-from", f"git.example/acme/{name}:/flows/part") == {name: "removed"}


def test_a_linked_folder_is_applied_and_pruned_like_any_other(cli, prune, server, tmp_path, name):
    folder = fill(checkout(tmp_path, f"git@git.example:acme/{name}"), keep=flow(f"{name}_keep"))
    shared = fill(tmp_path / "shared", stays=flow(f"{name}_stays"), goes=flow(name))
    for link, target in ((folder / "part", shared), (folder / "same", shared), (shared / "back", folder)):
        link.symlink_to(target)
    cli("apply", folder)
    (shared / "goes.json").unlink()

    assert prune(folder) == {name: "removed"}
    assert registered(server, f"{name}_stays")
    assert prune(folder, shared) == {}

    (folder / "up").symlink_to("..")
    assert "leads up to" in cli("apply", folder, "--prune", "--yes", code=ExitCode.FAILED).output


def test_a_project_without_git_is_not_pruned_from_one_of_its_subfolders(cli, prune, tmp_path, name, monkeypatch):
    monkeypatch.chdir(fill(tmp_path / "ours", keep=flow(f"{name}_keep")).parent)
    fill(tmp_path / "theirs", only=flow(name))
    cli("apply", "ours", "theirs", "--project", name)
    monkeypatch.chdir(tmp_path / "ours")

    refused = cli("apply", ".", "--project", name, "--prune", "--yes", code=ExitCode.FAILED)

    assert f"Run the command in {tmp_path}" in refused.stderr
    (tmp_path / "theirs/only.json").write_text(json.dumps(flow("another")))
    assert prune(".", "--project", name) == {name: "removed"}
