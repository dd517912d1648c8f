import functools
import os
import re
import signal
import subprocess
import sys

from podium_api.settings import Settings
from tests.support.processes import ROOT, serving_demo


def test_the_first_workflow_gives_the_output_that_the_readme_shows(tmp_path):
    section = (ROOT / "README.md").read_text().partition("## A first workflow")[2].partition("\n## ")[0]
    for name, code in re.findall(r"as `([\w.]+)`:\n\n```\w+\n(.*?)```", section, re.DOTALL):
        (tmp_path / name).write_text(code)
    script = "set -e\n" + "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))

    with serving_demo(tmp_path) as (_, _, url):
        script = script.replace("http://127.0.0.1:8080", url)
        env = os.environ | {"PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]}
        with subprocess.Popen(
            ["sh", "-c", script], cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True, process_group=0
        ) as shell:
            try:
                answer, _ = shell.communicate(timeout=90)
            finally:
                os.killpg(shell.pid, signal.SIGKILL)

    assert shell.returncode == 0
    assert "no worker has polled" in answer.lower()
    assert re.search(r"The output is `(.*?)`", section)[1].replace(" ", "") in "".join(answer.split())


def prose_of(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


@functools.cache
def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_in_the_docs_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", prose_of(page)):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name} links to {target}"
            assert not anchor or anchor in anchors_of(linked), f"{page.name} links to {target}#{anchor}"


def test_the_server_page_lists_exactly_the_settings():
    listed = re.findall(r"^\| `PODIUM_(\w+)`", (ROOT / "docs/reference/server.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(name.upper() for name in Settings.model_fields)
