"""Whole cohorts: `prognosa predict` as a whole process, and reading a cohort.

Patients are drawn from the seed, within each model's ranges, with an id and every input as a
column. PREDICT's patients are given only treatments that apply to them, and a third of the relapse
model's have a relapse, so every row is scored. CSV to CSV includes start-up, reading, every check,
intervals, cautions and writing. Memory is the process's peak. The file of 10,000,000 patients
repeats the first million's rows.
"""

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import prognosa
from benchmarks.harness import PROGNOSA, Row, process, run_r, seconds
from prognosa.cohort.description import CohortDescription
from prognosa.cohort.read import read_cohort

LARGE = int(os.environ.get("PROGNOSA_BENCH_PATIENTS", 1_000_000))  # less, for a trial run
R_PREDICT_SECONDS = 0.018  # one patient of PREDICT 2.2 in the official R code

READ_IN_R = """
start <- Sys.time(); cohort <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
cat(as.numeric(Sys.time() - start, units = "secs"))
"""


def tumours(rng, size):
    return {
        "id": pl.int_range(size, eager=True).cast(pl.String).str.zfill(8),
        "age": rng.uniform(25, 85, size).round(1),
        "size_mm": rng.integers(2, 90, size),
        "nodes": rng.poisson(2, size),
        "grade": rng.integers(1, 4, size),
        "er": rng.choice(["positive", "negative"], size),
        "pr": rng.choice(["positive", "negative"], size),
    }


def predict_patients(rng, size):
    women = tumours(rng, size)

    def coin():
        return rng.random(size) < 0.5

    chemotherapy = rng.choice(["none", "second", "third"], size)
    her2 = rng.choice(["positive", "negative", "unknown"], size)
    postmenopausal, radiotherapy = women["age"] > 52, coin()
    return pl.DataFrame(
        women
        | {
            "her2": her2,
            "ki67": rng.choice(["positive", "negative", "unknown"], size),
            "detection": rng.choice(["screening", "symptoms", "unknown"], size),
            "micrometastases": (women["nodes"] == 1) & coin(),
            "postmenopausal": postmenopausal,
            "smoker": coin(),
            "hormone_years": (women["er"] == "positive") * rng.choice([0, 5, 10], size),
            "chemotherapy": chemotherapy,
            "trastuzumab": (her2 == "positive") & (chemotherapy != "none"),
            "bisphosphonates": postmenopausal & coin(),
            "radiotherapy": radiotherapy,
            "heart_dose_gy": radiotherapy * rng.integers(0, 5, size),
        }
    )


def relapse_patients(rng, size):
    now = rng.uniform(0.5, 8, size).round(2)
    relapse = pl.Series((now * rng.uniform(0.05, 0.95, size)).round(3)).cast(pl.String)
    words = pl.Series(rng.choice(["none", "unknown"], size))
    timing = {
        "at_years": now,
        "horizon_years": rng.integers(1, 6, size),
        "relapse_years": relapse.zip_with(pl.Series(rng.random(size) < 1 / 3), words),
    }
    return pl.DataFrame(tumours(rng, size) | timing)


def follow_up(rng, size):
    time = rng.integers(1, 5000, size)
    outcomes = {
        "time": time,
        "death": rng.integers(0, 2, size),
        "relapse_time": (time * rng.random(size)).astype(int),
        "relapse": rng.integers(0, 2, size),
    }
    return pl.DataFrame(tumours(rng, size) | outcomes)[rng.permutation(size)]


def score(model, source, output):
    return process(PROGNOSA, "predict", model, source, "-o", output)


def scoring_rows(model, patients, target, folder):
    source, output = folder / "patients.csv", folder / "scored.csv"
    for size in (100, LARGE // 10):
        patients.head(size).write_csv(source)
        tenth, _ = score(model, source, output)
        yield Row(f"{model}: {size:,} patients, CSV to CSV", tenth)
    patients.write_csv(source)
    elapsed, megabytes = score(model, source, output)
    peer = {"peer": "official R code (quoted)", "peer_value": R_PREDICT_SECONDS * LARGE}
    work = f"{model}: {LARGE:,} patients"
    yield Row(
        f"{work}, CSV to CSV", elapsed, at_most=target, **peer if model == "predict-2.2" else {}
    )
    yield Row(f"{work}, peak memory", megabytes, "MB", at_most=1000)
    yield Row(f"{work}, against a tenth as many", elapsed / tenth, "times", at_most=13)
    yield Row(f"{work}, a frame in Python", seconds(partial(prognosa.predict, model, patients), 1))
    if model == "breast-relapse":
        with source.open("ab") as file:
            for _ in range(9):
                patients.write_csv(file, include_header=False)
        longer, most = score(model, source, output)
        work = f"{model}: {10 * LARGE:,} patients"
        yield Row(f"{work}, CSV to CSV", longer, at_most=13 * elapsed)
        # The margin is the allocator's: the peak of one and the same run varies by as much.
        yield Row(f"{work}, peak memory", most, "MB", at_most=1.1 * megabytes)


def workbook_rows(patients, folder):
    source, output = folder / "patients.xlsx", folder / "scored.xlsx"
    patients.write_excel(source)
    elapsed, _ = score("breast-relapse", source, output)
    yield Row(f"breast-relapse: {len(patients):,} patients, xlsx to xlsx", elapsed)


def cohort_rows(cohort, folder):
    path = folder / "cohort.csv"
    cohort.write_csv(path)
    roles = {key: key for key in ("id", "time", "death", "relapse_time", "relapse")}
    description = CohortDescription(file=path, time_unit="days", **roles)
    wanted = dict.fromkeys(["age", "size_mm", "nodes", "grade", "er", "pr"])
    yield Row(
        f"Read and check a cohort of {len(cohort):,}, shuffled, from CSV",
        seconds(lambda: read_cohort(description, wanted), 3),
        at_most=2,
        peer="R read.csv, with no checks",
        peer_value=run_r(READ_IN_R, path),
    )


def run(seed):
    rng = np.random.default_rng(seed)
    with TemporaryDirectory() as name:
        folder = Path(name)
        treated = predict_patients(rng, LARGE)
        yield from scoring_rows("predict-2.2", treated, 5, folder)
        yield from scoring_rows("predict-3.2", treated, 5, folder)
        followed = relapse_patients(rng, LARGE)
        yield from scoring_rows("breast-relapse", followed, 10, folder)
        yield from workbook_rows(followed.head(LARGE // 100), folder)
        yield from cohort_rows(follow_up(rng, LARGE), folder)
