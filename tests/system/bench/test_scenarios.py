"""The benchmark runs to its end, which includes checking every output. Its figures mean nothing at this size."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support.processes import ROOT
from tests.support.waiting import size


@pytest.mark.scaled
@pytest.mark.timeout(size(3600, 600))
@pytest.mark.usefixtures("cluster")
def test_the_benchmark_prints_its_figures_and_draws_its_chart(tmp_path):
    options = ["--scale", "0.005", "--rounds", "1", "--chart", tmp_path / "chart.svg"]
    some = ["--systems", "postgres,ceiling", "--workloads", "chains,idle,mix,loops,http"]
    command = [sys.executable, "-m", "bench", *size(["all", "--commit", "HEAD"], some), *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "chains: Podium, Postgres / Ceiling" in done.stdout
    assert "Podium, Postgres" in list(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())


def run_small(*arguments):
    command = [sys.executable, "-m", "bench", *arguments, "--scale", "0.002", "--rounds", "1"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.usefixtures("cluster")
def test_heavy_cases_come_to_their_end_beside_small_runs():
    printed = run_small("isolation", "--case", "self-forking", "--case", "wide-fork")

    assert re.findall(r"^  (\S+) +[\d.]+ +\d+ +[\d.]+x", printed, re.MULTILINE) == ["self-forking", "wide-fork"]
    assert "nothing was running" in printed
    assert "100 branches were scheduled" in printed


@pytest.mark.usefixtures("cluster")
def test_long_and_short_lists_are_compared():
    printed = run_small("batch")

    assert "100% of 2,000 items" in printed
    assert printed.count("server CPU: longer / shorter") == 2
