"""Runs the conformance scenarios against a server."""

import argparse
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.conformance.runner import DEADLINE_SECONDS, Scenario, load_scenarios, run_scenario

# Conductor finds some work only on its sweep, which comes every 30 to 60 seconds.
REFERENCE_DEADLINE_SECONDS = 70.0
DIFFERENCE_DEADLINE_SECONDS = 6.0


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.conformance", description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8080/api", help="the server's API root")
    parser.add_argument(
        "--reference", action="store_true", help="the server is Conductor: `differs` scenarios must fail"
    )
    parser.add_argument("-k", action="append", metavar="TEXT", help="only names or slugs that contain TEXT")
    parser.add_argument("--jobs", type=int, default=4, help="scenarios to run at a time")
    parser.add_argument("--deadline", type=float, metavar="SECONDS", help="how long a step may wait")
    parser.add_argument("-v", "--verbose", action="store_true", help="list passes and expected differences")
    return parser.parse_args()


def judge(scenario: Scenario, options: argparse.Namespace) -> tuple[str, str]:
    """The verdict (`ok`, `differs` or `FAILED`) and its explanation."""
    must_differ = options.reference and scenario.differs
    usual_seconds = REFERENCE_DEADLINE_SECONDS if options.reference else DEADLINE_SECONDS
    deadline_seconds = options.deadline or (DIFFERENCE_DEADLINE_SECONDS if must_differ else usual_seconds)
    try:
        run_scenario(scenario, options.url, deadline_seconds, options.reference)
    except AssertionError as error:
        return "differs" if must_differ else "FAILED", str(error)
    except (httpx.HTTPError, KeyError, ValueError) as error:
        return "FAILED", f"{scenario.name}: {error!r}"
    if must_differ:
        return "FAILED", f"{scenario.name}: marked as differing ({scenario.differs}), but it passed"
    return "ok", scenario.name


def main() -> int:
    options = parse_arguments()
    scenarios = [
        scenario
        for scenario in load_scenarios()
        if any(text in scenario.name or text in (scenario.differs or "") for text in options.k or [""])
    ]
    if not scenarios:
        sys.exit(f"No scenario's name or slug contains any of {options.k}.")
    if options.reference:
        for scenario in scenarios:
            if scenario.harms:
                print(f"not run {scenario.name}: {scenario.harms}")
        scenarios = [scenario for scenario in scenarios if not scenario.harms]
    verdicts = []
    with ThreadPoolExecutor(options.jobs) as pool:
        for verdict, explanation in pool.map(lambda scenario: judge(scenario, options), scenarios):
            verdicts.append(verdict)
            if verdict == "FAILED" or options.verbose:
                print(verdict, textwrap.indent(explanation, "    ").lstrip(), flush=True)
    failed = verdicts.count("FAILED")
    if options.reference:
        print(f"{verdicts.count('ok')} agree with the reference, {verdicts.count('differs')} differ as marked")
    print(f"{len(verdicts) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
