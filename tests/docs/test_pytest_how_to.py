"""The files of the pytest guide, run by pytest as a reader would run them."""

import os
import re
import subprocess
import sys

from tests.support.processes import ROOT

PAGE = (ROOT / "docs/how-to/test-with-pytest.md").read_text()


def test_the_guides_tests_pass_whatever_the_environment_says(tmp_path):
    files = re.findall(r"as `([\w/.]+)`[^`]*(?:`pytest`:)?\s*```\w+\n(.*?)```", PAGE, re.DOTALL)
    assert len(files) == PAGE.count("```") // 2
    (tmp_path / "definitions").mkdir()
    for name, text in files:
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "-p", "podium_pytest.plugin", "-W", "error"]
    hostile = {"PODIUM_DB": "postgresql://127.0.0.1:9/real", "PODIUM_AUTH_ENABLED": "true"}

    done = subprocess.run(command, cwd=tmp_path, env=os.environ | hostile, capture_output=True, text=True)

    assert "3 passed" in done.stdout, done.stdout + done.stderr


def test_loading_the_plugin_imports_nothing_of_the_server():
    code = "import sys, podium_pytest.plugin; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.partition(".")[0] for name in loaded if name.startswith("podium")} == {"podium_pytest"}
