import json

import numpy as np
import polars as pl
import pytest

from prognosa.stats.kaplan_meier import kaplan_meier
from prognosa.validation.measures.accuracy import auc
from prognosa.validation.measures.outcomes import Outcomes
from prognosa.validation.roc import window_survival
from prognosa.validation.roc.confusion import Confusion, Costs
from prognosa.validation.roc.curves import roc_curves
from tests.support import FIXTURES

ESTIMATORS = ["censoring-weighted", "nearest-neighbour", "kaplan-meier"]


@pytest.fixture(params=[0, np.inf], ids=["sums of powers", "multiplied out"])
def either_method(request, monkeypatch):
    monkeypatch.setattr(window_survival, "_DIRECT_CELLS_PER_TIME", request.param)
    monkeypatch.setattr(window_survival, "_FEWEST_WINDOWS_AT_ONCE", 40)


def simulated(size, seed):
    random = np.random.default_rng(seed)
    score = random.normal(size=size)
    death, lost = random.exponential(4 * np.exp(-score)), random.uniform(0, 8, size)
    return score, death, np.minimum(death, lost), death <= lost


@pytest.mark.usefixtures("either_method")
def test_curves_agree_with_survivalroc():
    table = pl.read_csv(FIXTURES / "roc" / "patients.csv")
    for answer in json.loads((FIXTURES / "roc" / "answers.json").read_text()):
        at = Outcomes(table["years"].to_numpy(), table["died"].to_numpy() == 1, answer["years"])
        estimator = "nearest-neighbour" if answer["span"] else "kaplan-meier"
        score = table[answer["marker"]].to_numpy().astype(float)
        (curve,) = roc_curves(score, [at], estimator, answer["span"])
        found = curve.confusion(curve.youden_threshold)
        figures = curve.auc, curve.youden_threshold, found.sensitivity, found.specificity
        wanted = [answer[name] for name in ("auc", "threshold", "sensitivity", "specificity")]
        assert figures == pytest.approx(wanted, abs=1e-9), answer


@pytest.mark.usefixtures("either_method")
@pytest.mark.parametrize("seed", range(5))
def test_any_windows_have_their_own_kaplan_meier(seed):
    random = np.random.default_rng(seed)
    time, event = random.integers(1, 30, 120).astype(float), random.random(120) < 0.25 * seed
    low = random.integers(0, 120, 100)
    high = np.minimum(low + random.geometric(0.05, 100), 120)
    years = np.array([0.5, 7, 7.5, 20, 29])
    wanted = [kaplan_meier(time[a:b], event[a:b]).at(years) for a, b in zip(low, high, strict=True)]
    found = window_survival.window_survival(time, event, low, high, years)
    assert pytest.approx(np.array(wanted), abs=1e-9) == found.T


def test_sums_of_powers_stay_exact_in_a_large_window():
    _, _, time, event = simulated(100_000, 0)
    years, ends = np.array([1.0, 7.9]), (np.array([0]), np.array([100_000]))
    found = window_survival.window_survival(time, event, *ends, years)[:, 0]
    assert found == pytest.approx(kaplan_meier(time, event).at(years), abs=1e-9)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_each_estimator_recovers_the_uncensored_truth(estimator):
    score, death, time, event = simulated(20_000, 1)
    # Smoothing draws the nearest-neighbour curve towards chance, so its span is kept narrow.
    (curve,) = roc_curves(score, [Outcomes(time, event, 4)], estimator, span=0.005)
    truth = Confusion.tally(score > 0.3, death <= 4, death > 4)
    found = curve.confusion(0.3)
    for name in ("sensitivity", "specificity", "ppv", "npv"):
        assert getattr(found, name) == pytest.approx(getattr(truth, name), abs=0.015)
    assert found.expected_cost(Costs()) == pytest.approx(truth.expected_cost(Costs()), abs=0.03)
    uncensored = Outcomes(death, np.full(len(death), True), 4)
    assert curve.auc == pytest.approx(auc(uncensored, score).value, abs=0.01)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_equal_scores_give_one_half(estimator):
    _, _, time, event = simulated(50, 2)
    assert roc_curves(np.ones(50), [Outcomes(time, event, 2)], estimator)[0].auc == 0.5


def test_the_rila_studys_counts_give_its_figures():
    found = Confusion(true_positive=32, false_negative=23, false_positive=135, true_negative=266)
    figures = found.sensitivity, found.specificity, found.ppv, found.npv
    assert figures == pytest.approx((0.582, 0.663, 0.192, 0.920), abs=5e-4)
    assert found.expected_cost(Costs()) == pytest.approx(-0.186, abs=5e-4)
