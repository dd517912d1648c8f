"""Which runs may read a file, and how long it is kept."""

import json

from tests.integration.files.helpers import DAY, RemoteFile, blobs_in, collect, on_sqlite
from tests.support.definitions import fork, simple, sub, workflow
from tests.support.waiting import eventually


def start_tree(server):
    """Return the ids of a root, its child, that one's child, and the root's other child."""
    child = workflow(sub("leaf", workflow(simple("deep"), name="leaf")), name="child")
    root = server.start(workflow(*fork([sub("child", child)], [sub("other", workflow(simple("side"), name="other"))])))
    deep, side = server.take("deep"), server.take("side")
    server.complete(deep)
    server.complete(side)
    server.wait_for(root)
    return root, server.task(root, "child")["subWorkflowId"], deep["workflowInstanceId"], side["workflowInstanceId"]


def remove(server, run_id):
    server.call("DELETE", f"/workflow/{run_id}/remove")


def test_ancestors_and_descendants_read_a_file_and_only_its_own_run_changes_it(podium):
    root, child, leaf, other = start_tree(podium)
    stranger = podium.start(workflow(simple("a")))
    readers = {
        owner: [run for run in (root, child, leaf, other, stranger, "x") if file.ask("GET", by=run).is_success]
        for owner in (root, child, leaf)
        for file in [RemoteFile(podium, owner).upload()]
    }
    assert readers == {root: [root, child, leaf, other], child: [root, child, leaf], leaf: [root, child, leaf]}

    file = RemoteFile(podium, child)
    changes = [("GET", "/upload-url"), ("POST", "/upload-complete"), ("POST", "/multipart")]
    assert [file.ask(*change, by=root).status_code for change in changes] == [403] * 3
    assert file.upload().ask("GET", "/download-url", by=other).status_code == 403
    first = podium.get(f"/podium/workflows/{child}/files", size=1)
    second = podium.get(f"/podium/workflows/{child}/files", start=first["nextStart"])
    assert (len(first["results"]), len(second["results"]), second["nextStart"]) == (1, 1, None)


def test_a_file_stays_until_no_run_that_may_read_it_is_left(podium):
    root, child, leaf, other = start_tree(podium)
    of_root, of_leaf = RemoteFile(podium, root).upload(b"root"), RemoteFile(podium, leaf).upload(b"leaf")
    url = of_leaf.download_url()

    remove(podium, leaf)
    remove(podium, child)
    collect(podium)
    assert of_leaf.download(by=root).content == b"leaf"

    remove(podium, root)
    assert [of_leaf.ask("GET").status_code, podium.http.get(url).status_code] == [404, 404]
    eventually(lambda: blobs_in(podium) == [b"root"])
    assert of_root.download(by=other).content == b"root"

    remove(podium, other)
    eventually(lambda: not blobs_in(podium))


def test_abandoned_uploads_are_collected_and_files_without_a_run_expire_like_runs(embed, database_url, clock):
    server = embed(database_url, keep_runs_days=3)
    run_id = server.start(workflow(simple("a")))
    RemoteFile(server, run_id).upload(b"of an open run")
    RemoteFile(server, "no run").upload(b"without a run")
    abandoned, slow = RemoteFile(server, run_id), RemoteFile(server, run_id).begin_multipart()
    abandoned.put(b"abandoned").raise_for_status()

    clock.advance(DAY - 1)
    slow.put_part(1, b"slow")
    clock.advance(1)
    collect(server)
    eventually(lambda: blobs_in(server) == [b"of an open run", b"slow", b"without a run"])
    assert abandoned.ask("GET").status_code == 404

    clock.advance(2 * DAY)
    collect(server)
    eventually(lambda: blobs_in(server) == [b"of an open run"])


@on_sqlite
def test_a_file_can_be_deleted_without_removing_a_run(podium):
    file, _ = RemoteFile(podium, "no run").upload(b"deleted"), RemoteFile(podium, "no run").upload(b"kept")
    url = file.download_url()
    statuses = [podium.http.delete(f"/podium/files/{by}/{file.id}").status_code for by in ("other", "no run", "no run")]
    assert (statuses, podium.http.get(url).status_code) == ([403, 204, 404], 404)
    collect(podium)
    eventually(lambda: blobs_in(podium) == [b"kept"])


@on_sqlite
def test_the_archive_gets_a_copy_of_each_file(embed, database_url, tmp_path):
    server = embed(database_url, archive_url=str(tmp_path / "archive"))
    run_id = server.start(workflow(simple("a")))
    stored = server.on_loop(server.engine.files.store(run_id, b"%PDF", name="a.pdf", content_type="application/pdf"))
    server.complete("a")
    remove(server, run_id)

    [document] = (tmp_path / "archive").glob("*/*.json")
    [listed] = json.loads(document.read_text())["files"]
    assert (listed["fileHandleId"], listed["fileName"]) == (stored.file_handle_id, "a.pdf")
    copy = document.parent / f"{run_id}.files" / stored.file_handle_id.rpartition("/")[2]
    assert copy.read_bytes() == b"%PDF"
