import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from prognosa.errors import DataError, FitError
from prognosa.stats.cox import RiskSets, fit_cox
from prognosa.stats.cox.intervals import Intervals
from prognosa.stats.cox.left_out import error_of_leaving_out
from prognosa.stats.cox.proportionality import proportionality_tests
from prognosa.stats.kaplan_meier import kaplan_meier
from tests.cox.cases import COVARIATES, PATIENTS, R, case_name

D = {name: PATIENTS[name].to_numpy() for name in PATIENTS.columns}
DESIGN = PATIENTS.select(COVARIATES).to_numpy().astype(float)
DIED = D["death"] == 1


def assert_same_covariance(ours, theirs):
    scale = np.sqrt(np.diag(theirs))
    assert_allclose(ours / np.outer(scale, scale), theirs / np.outer(scale, scale), atol=1e-6)


@pytest.mark.parametrize("case", R["cases"], ids=case_name)
def test_agrees_with_r(case):
    entry, strata = D["entry"] if case["entry"] else None, D["site"] if case["strata"] else None
    sets = RiskSets.of(D[case["time"]], DIED, start=entry, strata=strata, ties=case["ties"])
    fit = fit_cox(sets, DESIGN, offset=D["dose"] if case["offset"] else None)
    assert_allclose(fit.coefficients, case["coefficients"], rtol=1e-9)
    assert_allclose(
        [fit.null_log_likelihood, fit.log_likelihood], case["log_likelihood"], rtol=1e-9
    )
    assert_same_covariance(fit.covariance, np.array(case["covariance"]))
    assert_same_covariance(fit.robust_covariance(), np.array(case["robust"]))
    assert_same_covariance(fit.robust_covariance(D["family"]), np.array(case["clustered"]))
    by_family = [fit.influence()[D["family"] == family].sum(axis=0) for family in range(40)]
    assert_same_covariance(np.transpose(by_family) @ by_family, np.array(case["clustered"]))

    clock = 1 - kaplan_meier(D[case["time"]], DIED, entry).before(sets.time)
    tests = proportionality_tests(fit, clock, [[0], [1], [2], [0, 1, 2]])
    assert_allclose([[test.chi_squared, test.p] for test in tests], case["zph"], atol=1e-6)

    for new, survival, lower in zip(R["new"], case["survival"], case["lower"], strict=True):
        x = np.array([new[name] for name in COVARIATES])
        ratio = np.exp(fit.prognostic_index(x) + new["dose"] * case["offset"])
        baseline = fit.baseline(new["site"] * case["strata"])
        hazard = baseline.cumulative(R["times"]) * ratio
        assert_allclose(np.exp(-hazard), survival, rtol=1e-8)
        passed = baseline.time <= np.array(R["times"])[:, None]
        gradient = passed @ (baseline.gradient + np.outer(baseline.step, x - fit.means))
        variance = passed @ baseline.variance + np.vecdot(gradient @ fit.covariance, gradient)
        spread = np.exp(1.959963984540054 * ratio * np.sqrt(variance) / hazard)
        assert_allclose(np.exp(-hazard * spread), lower, rtol=1e-6)


def test_three_patients_by_hand():
    """L = 1 / (2 + r) x r / (1 + r), whose maximum is at r = sqrt 2."""
    sets = RiskSets.of(np.array([1.0, 2, 3]), np.array([True, True, False]))
    fit = fit_cox(sets, np.array([[0.0], [1], [0]]))
    r = math.sqrt(2)
    assert fit.coefficients[0] == pytest.approx(math.log(r), abs=1e-12)
    assert fit.log_likelihood == pytest.approx(math.log(r / (2 + r) / (1 + r)))
    assert fit.covariance[0, 0] == pytest.approx(1 / (2 * r / (2 + r) ** 2 + r / (1 + r) ** 2))
    at_zero = fit.baseline().step * math.exp(fit.prognostic_index(np.zeros(1)))
    assert_allclose(at_zero, [1 / (2 + r), 1 / (1 + r)])


def test_without_covariates_the_baseline_is_nelson_aalen():
    fit = fit_cox(RiskSets.of(D["time"], DIED, ties="breslow"), DESIGN[:, :0])
    times = np.unique(D["time"][DIED])
    expected = [(DIED & (D["time"] == t)).sum() / (D["time"] >= t).sum() for t in times]
    assert_allclose(fit.baseline().step, expected)


@pytest.mark.parametrize("seed", range(5))
def test_order_units_and_splitting_rows_change_nothing(seed):
    rng = np.random.default_rng(seed)
    whole = fit_cox(RiskSets.of(D["time"], DIED, strata=D["site"]), DESIGN)
    cut, size = D["time"] * rng.uniform(0.1, 0.9, len(DIED)), len(DIED)
    rows = rng.permutation(2 * size)
    patient = np.tile(np.arange(size), 2)[rows]
    # The round trip through another unit leaves tied times unequal in their last digits.
    unit = rng.uniform(0.5, 400, size)
    stop = np.append(cut, D["time"] * unit / unit)[rows]
    start, died = np.append(0 * cut, cut)[rows], np.append(DIED & False, DIED)[rows]
    sets = RiskSets.of(stop, died, start=start, strata=D["site"][patient])
    units = np.array([1e-6, 1, 1e6])
    split = fit_cox(sets, (DESIGN[patient] + 2000) * units)
    assert_allclose(split.coefficients * units, whole.coefficients, rtol=1e-8)
    robust = split.robust_covariance(patient) * np.outer(units, units)
    assert_same_covariance(robust, whole.robust_covariance())


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_a_huge_weight_in_one_stratum_does_not_touch_another(ties):
    sets = RiskSets.of(D["time"], DIED, start=D["entry"], strata=D["site"], ties=ties)
    plain, shifted = fit_cox(sets, DESIGN), fit_cox(sets, DESIGN, offset=60.0 * (D["site"] == 1))
    assert shifted.likelihood.intervals is not None
    assert_allclose(shifted.coefficients, plain.coefficients, rtol=1e-9)
    assert_same_covariance(shifted.robust_covariance(), plain.robust_covariance())


@pytest.mark.parametrize("slots", [1, 2, 7, 64, 100])
def test_sums_over_intervals_equal_the_plain_ones(slots):
    rng = np.random.default_rng(slots)
    first, end = np.sort(rng.integers(0, slots + 1, (2, 80)), axis=0)
    covers = (first[:, None] <= np.arange(slots)) & (np.arange(slots) < end[:, None])
    by_row, by_slot = np.exp(rng.normal(0, 30, (2, 80))), np.exp(rng.normal(0, 30, (2, slots)))
    intervals = Intervals(first, end, slots)
    assert_allclose(intervals.by_slot(by_row), by_row @ covers, rtol=1e-13)
    assert_allclose(intervals.by_row(by_slot), by_slot @ covers.T, rtol=1e-13)


@pytest.mark.parametrize("entry", [None, D["entry"]], ids=["from-zero", "late-entry"])
@pytest.mark.parametrize(
    ("column", "message"),
    [
        (~DIED, "Separation in odd:"),
        (~DIED & (D["family"] == 3), "Separation in odd:"),
        (D["time"] < 1, "Separation in odd:"),
        (-D["time"], "Separation in odd:"),
        (np.full(len(DIED), 0.1), "odd cannot be estimated: it is constant"),
        (D["site"] * 3.7, "odd cannot be estimated: it is constant"),
        (2 * D["age"] - D["treated"], "odd follows from age, treated"),
        (np.where(D["id"] == 5, np.nan, D["dose"]), "missing, infinite or extreme"),
    ],
)
def test_a_column_without_an_estimate_is_named(column, message, entry):
    sets = RiskSets.of(D["time"], DIED, start=entry, strata=D["site"])
    with pytest.raises(FitError, match=message):
        fit_cox(sets, np.column_stack([DESIGN, column]), names=[*COVARIATES, "odd"])


def test_rows_without_events_or_length_are_refused():
    with pytest.raises(FitError, match="no events"):
        RiskSets.of(D["time"], DIED & False)
    with pytest.raises(DataError, match="after it starts"):
        RiskSets.of(D["time"], DIED, start=D["time"])


def test_a_large_cohort_reaches_the_same_maximum_from_its_sample():
    """Copies of one cohort, each in strata of its own, have its estimates."""
    copies = 160
    copy, row = np.divmod(np.arange(copies * len(DIED)), len(DIED))
    one = fit_cox(RiskSets.of(D["time"], DIED, start=D["entry"]), DESIGN, offset=D["dose"])
    sets = RiskSets.of(D["time"][row], DIED[row], start=D["entry"][row], strata=copy)
    large = fit_cox(sets, DESIGN[row], offset=D["dose"][row])
    assert_allclose(large.coefficients, one.coefficients, rtol=1e-9)
    assert_same_covariance(large.covariance * copies, one.covariance)


def test_a_level_too_rare_for_the_sample_is_still_estimated():
    rng = np.random.default_rng(0)
    sets = RiskSets.of(rng.exponential(size=100_000), rng.random(100_000) < 0.5)
    rare = np.zeros((100_000, 1))
    rare[sets.order[1::2500]] = 1
    fit = fit_cox(sets, rare)
    assert fit.likelihood.score() == pytest.approx(0, abs=1e-8)
    assert abs(fit.coefficients[0]) < 3 * fit.standard_errors[0] < 1


def test_the_error_of_leaving_out_is_the_full_models_covariance_and_squared_distance():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(4000, 3)) @ [[1, 0.5, 0], [0, 1, 0.5], [0, 0, 1]]
    sets = RiskSets.of(rng.exponential(np.exp(-x @ [0.05, 0.3, -0.2])), rng.random(4000) < 0.7)
    full, reduced = fit_cox(sets, x), fit_cox(sets, x[:, 1:]).with_left_out(x[:, :1])
    distance = full.coefficients - reduced.coefficients
    total = reduced.covariance + error_of_leaving_out(reduced, 1)
    assert_allclose(total, full.covariance + np.outer(distance, distance), rtol=0.03, atol=1e-5)
    repeated = fit_cox(sets, x).with_left_out(2 * x[:, :1])
    assert not error_of_leaving_out(repeated, 1).any()
