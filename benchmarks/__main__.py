"""`python -m benchmarks [NAME...] [--seed N]` prints a Markdown table for each benchmark."""

import argparse
import importlib
import secrets
from pathlib import Path

NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*"))


def figure(value, unit):
    return (f"{value:,.0f} {unit}" if value >= 1000 else f"{value:.3g} {unit}").strip()


def cells(row):
    limits = (("≥", row.at_least), ("≤", row.at_most))
    target = ", ".join(f"{sign} {figure(x, row.unit)}" for sign, x in limits if x is not None)
    peer = ratio = ""
    if row.peer_value is not None:
        peer = f"{row.peer}: {figure(row.peer_value, row.unit)}"
        faster = row.peer_value / row.value
        ratio = figure(1 / faster if row.unit.endswith("/s") else faster, "times")
    return row.work, figure(row.value, row.unit), target + " (missed)" * (not row.met), peer, ratio


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    print(f"Seed {options.seed}")
    for name in options.names or NAMES:
        benchmark = importlib.import_module(f"benchmarks.bench_{name}")
        print(f"\n## `{name}`\n\n{benchmark.__doc__.strip()}\n")
        print("| Work | Measured | Target | Peer | Speed against peer |\n|---|---|---|---|---|")
        for row in benchmark.run(options.seed):
            print(f"| {' | '.join(cells(row))} |", flush=True)


if __name__ == "__main__":
    main()
