"""Timing and reporting for the benchmarks. Each `bench_*.py` has a `run(seed)` that yields rows."""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

PROGNOSA = str(Path(sys.executable).with_name("prognosa"))
SHARED = Path(__file__).parent.parent.parent / "shared"


@dataclass(frozen=True)
class Row:
    work: str
    value: float
    unit: str = "s"
    at_most: float | None = None
    at_least: float | None = None
    peer: str = ""  # ends in "(quoted)" where its figure was not measured in this run
    peer_value: float | None = None

    @property
    def met(self):
        too_high = self.at_most is not None and self.value > self.at_most
        too_low = self.at_least is not None and self.value < self.at_least
        return not (too_high or too_low)


def seconds(work, repeats=5):
    """The median time of `work()`."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return sorted(times)[repeats // 2]


# A child's peak memory starts from its parent's, so a small process in between does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def process(*command):
    """Seconds and peak megabytes of a whole process."""
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *map(str, command)], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    elapsed, megabytes = map(float, done.stdout.split())
    return elapsed, megabytes


def run_r(script, *arguments):
    """The JSON that an R script prints last, or None where R or a package is not installed."""
    if not shutil.which("Rscript"):
        return None
    done = subprocess.run(
        ["Rscript", "-e", script, *map(str, arguments)], capture_output=True, text=True
    )
    if "there is no package called" in done.stderr:
        return None
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])
