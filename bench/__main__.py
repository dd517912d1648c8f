"""Measure a running server: python -m bench --url http://127.0.0.1:8080"""

import argparse
import statistics
import sys

import uvloop

from bench.chains import LENGTH, Chains


async def measure(url: str, *, workflows: int, workers: int, rounds: int, idle_runs: int) -> None:
    chains = Chains(url, workers)
    async with chains.running():
        await chains.time_runs(max(workflows // 10, 1))
        rates = [workflows * LENGTH / await chains.time_runs(workflows) for _ in range(rounds)]
        idle_ms = [await chains.time_runs(1) * 1000 for _ in range(idle_runs)]
    percentiles = statistics.quantiles(idle_ms, n=100, method="inclusive")
    print(f"{workflows} chains of {LENGTH} tasks, {workers} HTTP workers; every output was checked")
    print(f"throughput: {statistics.median(rates):.0f} tasks/s (rounds: {', '.join(f'{rate:.0f}' for rate in rates)})")
    print(f"idle run:   p50 {percentiles[49]:.1f} ms, p99 {percentiles[98]:.1f} ms ({idle_runs} runs)")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8080")
    parser.add_argument("--workflows", type=int, default=2000)
    parser.add_argument("--workers", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--idle-runs", type=int, default=200)
    options = vars(parser.parse_args())
    if options["workers"] < LENGTH or options["idle_runs"] < 2 or min(options["workflows"], options["rounds"]) < 1:
        parser.error(f"It takes at least {LENGTH} workers, 2 idle runs, 1 workflow and 1 round.")
    try:
        uvloop.run(measure(**options))
    except ConnectionRefusedError:
        sys.exit(f"No server answers at {options['url']}. Start one with `podium serve`, or give another URL.")


if __name__ == "__main__":
    main()
