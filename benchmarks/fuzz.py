"""`python -m benchmarks.fuzz [--requests N] [--seed N]` runs Schemathesis on every operation."""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.service import requests_answered, serving

# A schema cannot state rules between inputs, such as "no relapse later than now", so a request that
# fits it may be refused. A batch answers 200 with each bad row's reason.
_CONFIG = """
[checks]
positive_data_acceptance.enabled = false

[[operations]]
include-path-regex = "/batch$"
checks.negative_data_rejection.enabled = false
"""


def fuzz(url, seed, examples, phases="examples,coverage,fuzzing"):
    """One run, as a finished process."""
    with TemporaryDirectory() as folder:
        Path(folder, "schemathesis.toml").write_text(_CONFIG)
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json"]
        command += [f"--seed={seed}", f"--max-examples={examples}", f"--phases={phases}"]
        command += ["--generation-database=none", "--suppress-health-check=all", "--no-color"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--requests", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    seed, phases = options.seed, "examples,coverage,fuzzing"
    with serving("--no-access-log") as service:
        while requests_answered(service.url) < options.requests:
            done = fuzz(service.url, seed, 300, phases)
            if done.returncode:
                sys.exit(done.stdout + done.stderr)
            counts = (f"{requests_answered(service.url, n):,} {n}xx" for n in "245")
            print(f"Seed {seed}: no failure. So far {', '.join(counts)}.", flush=True)
            seed, phases = seed + 1, "fuzzing"  # the other phases are the same for every seed


if __name__ == "__main__":
    main()
