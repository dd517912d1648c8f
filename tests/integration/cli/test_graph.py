"""`podium graph`."""

import json
import re

import pytest

from podium_cli.exit_codes import ExitCode
from tests.support.definitions import fan_out, fork, loop, simple, switch, task, wait, workflow


@pytest.fixture
def drawn(cli, tmp_path):
    def draw(*definitions, flags=(), code=0):
        (tmp_path / "flow.json").write_text(json.dumps(definitions))
        return cli("graph", tmp_path / "flow.json", "--url", "no server", *flags, code=code).output

    return draw


def labels(chart):
    return {
        node: text.split("<br>")[0] for node, text in re.findall(r'^ +(?:subgraph )?(\w+)[^\w\s"]+"(.*)"', chart, re.M)
    }


def edges(chart):
    names, found = labels(chart), re.findall(r'^  (\w+) (-->|==>|-\.->)(?:\|"(.*)"\|)? (\w+)$', chart, re.M)
    return {
        " ".join(filter(None, (names[source], arrow, text, names[target]))) for source, arrow, text, target in found
    }


def test_switches_forks_and_loops_lead_where_a_run_goes(drawn):
    stop = task("TERMINATE", "stop", {"terminationStatus": "FAILED"})
    choice = switch("x", {"one": [wait("a")], "none": [], "bad": [stop]})
    chart = drawn(
        workflow(choice, fork([wait("b"), wait("c")], [wait("d")]), loop(2, wait("e")), fan_out([], join="all"))
    )
    assert edges(chart) == {
        *("start --> switch", "switch --> one a", "switch --> none fork", "switch --> default fork", "a --> fork"),
        *("switch --> bad stop", "stop --> end"),
        *("fork --> b", "b --> c", "fork --> d", "c --> join", "d --> join"),
        *("join --> loop", "loop --> e", "e -.-> loop", "loop --> done fan"),
        *("fan ==> tasks chosen at run time", "tasks chosen at run time ==> all", "all --> end"),
    }


def test_a_failure_leads_to_catch_or_else_to_finally(drawn):
    parts = {"tryTasks": [task("HTTP_POLL", "poll")], "finallyTasks": [wait("tidy")]}
    common = {"start --> t", "t --> poll", "poll -.-> not yet poll", "poll --> tidy", "tidy --> end"}
    assert edges(drawn(workflow(task("TRY_CATCH", "t", **parts)))) == common | {"try -.-> on failure tidy"}
    caught = drawn(workflow(task("TRY_CATCH", "t", catchTasks=[wait("mend")], **parts)))
    assert edges(caught) == common | {"try -.-> on failure mend", "mend --> tidy"}


@pytest.mark.parametrize("name", ['a"] --> b["', "<img src=x>", "`__a__`", "#35;%%{init}", "1. direction TB", "注文_1"])
def test_a_name_is_only_ever_a_label(drawn, name):
    chart = drawn(workflow(switch("x", {name: [wait(name)]})))
    text = labels(chart)["n2"]
    assert re.sub(r"#(\d+);", lambda found: chr(int(found[1])), text) == name
    assert re.fullmatch(r"(#\d+;|[\w ])+", text) and "direction " not in chart and "__" not in chart
    assert f"switch --> {text} {text}" in edges(chart)


def test_one_of_a_files_workflows_is_chosen(drawn):
    several = [workflow(wait("v1"), name="a"), workflow(wait("v2"), name="a", version=2), workflow(wait("b"), name="b")]
    assert "a v1, a v2, b v1" in drawn(*several, code=ExitCode.USAGE)
    assert "start --> v2" in edges(drawn(*several, flags=["--name", "a"]))
    assert "start --> v1" in edges(drawn(*several, flags=["--name", "a", "--version", 1]))
    drawn(*several, flags=["--name", "c"], code=ExitCode.NOT_FOUND)
    assert "flow.json:1: tasks[0].optional" in drawn(workflow(wait("w") | {"optional": []}), code=ExitCode.FAILED)


def test_a_dot_is_the_present_folder(cli, drawn, tmp_path, monkeypatch):
    chart = drawn(workflow(wait("w")))
    monkeypatch.chdir(tmp_path)
    assert cli("graph", ".").stdout == chart


def test_a_registered_name_draws_as_its_file_and_a_run_has_statuses(cli, server, drawn):
    definition = workflow(simple("a"), fan_out([{}] * 3, forkTaskName="part"), wait("later"), name="drawn")
    server.register(definition, definition | {"name": "latest-versions"})
    assert cli("graph", "drawn").stdout == cli("graph", "latest-versions").stdout == drawn(definition)
    run_id = server.start("drawn")
    server.complete("a")
    server.complete("part")
    chart = cli("graph", run_id).stdout
    names = labels(chart)
    classes = {
        name: [names[node] for node in nodes.split(",")] for nodes, name in re.findall(r"class (\S+) (\w+)", chart)
    }
    assert classes == {"done": ["a", "fan"], "open": ["3 tasks", "join"], "unreached": ["later"]}
    assert "2 SCHEDULED#44; 1 COMPLETED" in chart
