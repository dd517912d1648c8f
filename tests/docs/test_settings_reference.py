import re

from podium_api.settings import Settings, variable_of
from tests.support.processes import ROOT


def test_the_server_page_lists_exactly_the_settings():
    listed = re.findall(r"^\| `(PODIUM_\w+)`", (ROOT / "docs/reference/server.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(
        each for each in map(variable_of, Settings.model_fields) if each.startswith("PODIUM_")
    )
