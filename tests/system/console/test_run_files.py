from tests.integration.files.helpers import RemoteFile
from tests.support.definitions import wait, workflow
from tests.system.console.run_page import open_run


def test_a_file_is_saved_under_its_name_and_is_not_opened(console, server):
    run_id = server.start(workflow(wait("w")))
    RemoteFile(server, run_id, fileName="résumé.html", contentType="text/html").upload(b"<h1>A page</h1>")
    run = open_run(console, server, run_id)
    run.show("Input and output")

    with run.page.expect_download() as downloading:
        run.button("résumé.html").click()
    download = downloading.value
    assert (download.suggested_filename, download.path().read_bytes()) == ("résumé.html", b"<h1>A page</h1>")
    run.expect_status("Running")
