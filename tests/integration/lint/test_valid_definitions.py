"""Definitions that run as they should get no error."""

import json
import random
from pathlib import Path

import pytest

from podium_engine.model.definitions import TaskDef
from tests.conformance.scenario import load_scenarios
from tests.integration.corpus.expectations import EXPECTED
from tests.integration.lint.helpers import EXAMPLES, report_of
from tests.integration.properties.generation import Generator
from tests.integration.properties.trees import Tree
from tests.support.processes import ROOT

CORPUS = ROOT.parent / "shared/corpus"
DIFFERENCES = ROOT.parent / "shared/conductor/differences.json"

# Each of these shows what becomes of a mistake. So may any other that ends in a failure.
MISTAKEN_SCENARIOS = {
    "forks/a_fork_without_a_join_fails_the_workflow": {"missing-join"},
    "loops/a_mistyped_keep_last_n_fails_the_workflow": {"bad-input"},
    "switches/an_unknown_evaluator_fails_the_workflow": {"bad-input"},
    "switches/the_first_task_of_a_case_cannot_read_its_switch": {"not-yet-run"},
}


def test_the_examples_have_not_even_a_warning(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:8091/v1")
    exit_code, report = report_of("--strict", EXAMPLES)
    assert (exit_code, report["findings"]) == (0, [])
    assert report["definitions"] > len(list(EXAMPLES.glob("*/workflows.json")))
    assert {Path(file).name for file in report["passedOver"]} == {"input.json", "webhook.json"}


@pytest.mark.skipif(not CORPUS.is_dir(), reason="The corpus of definitions is not beside the repository.")
def test_the_corpus_has_errors_in_just_the_definitions_whose_scripts_fail():
    _, report = report_of(CORPUS)

    faulted = {Path(each["file"]).stem for each in report["findings"] if each["severity"] == "error"}
    assert report["definitions"] == len(EXPECTED)
    assert faulted == {name for name, expected in EXPECTED.items() if "TypeError" in (expected.reason or "")}


def test_the_conformance_scenarios_have_errors_only_where_they_show_a_mistake(lint):
    faulted = {}
    for scenario in load_scenarios():
        workflows = json.loads(json.dumps(scenario.workflows).replace("<stub>", "http://127.0.0.1"))
        task_defs = [(TaskDef, each) for each in scenario.task_defs]
        findings = [finding for each in workflows for finding in lint(each, *task_defs)]
        codes = {finding.code for finding in findings if finding.severity == "error"}
        if codes and (
            scenario.name in MISTAKEN_SCENARIOS or "FAILED" not in json.dumps(scenario.steps[-1], default=str)
        ):
            faulted[scenario.name] = codes
    assert faulted == MISTAKEN_SCENARIOS


def test_the_definitions_that_the_property_tests_run_have_no_error_but_the_planted_one(lint):
    for seed in range(60):
        chance = random.Random(seed)
        for definition in (Generator(chance, "http://127.0.0.1").workflow(), Tree(chance).definition):
            errors = [each for each in lint(definition) if each.severity == "error"]
            assert [str(each) for each in errors if not each.path.endswith(".dynamicTaskNameParam")] == [], seed


@pytest.mark.skipif(not DIFFERENCES.is_file(), reason="The cases run on Conductor are not beside the repository.")
def test_the_definitions_that_conductor_completes_have_no_error_if_they_run_here(lint):
    cases = [each for each in json.loads(DIFFERENCES.read_text()) if each["conductor"].get("status") == "COMPLETED"]
    findings = [(each["family"], finding) for each in cases for finding in lint(each["definition"])]

    assert cases
    # What registration refuses, or the sandbox cannot parse, does not run here.
    failing = {family for family, each in findings if each.refused or each.code == "bad-script"}
    assert {family for family, each in findings if each.severity == "error"} <= failing
