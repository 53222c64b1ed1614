import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline
from scipy.optimize import minimize

from prognosa.errors import FitError
from prognosa.stats.mspline import MSplines
from prognosa.stats.spline_hazard import fit_spline_hazard


def draw(size, seed):
    """The hazard is (0.1 + 0.08 t) exp(0.6 x), doubled in stratum 1, with late entry."""
    rng = np.random.default_rng(seed)
    x, strata, start = rng.normal(size=size), rng.integers(0, 2, size), rng.uniform(-2, 2, size)
    start = start.clip(0)
    needed = rng.exponential(size=size) / np.exp(0.6 * x) / (1 + strata)
    dies = (np.sqrt(0.01 + 0.16 * (needed + 0.1 * start + 0.04 * start**2)) - 0.1) / 0.08
    return start, np.minimum(dies, 6), dies < 6, x[:, None], strata


def test_agrees_with_a_general_optimiser_on_scipys_splines():
    start, stop, event, x, _ = draw(300, 1)
    offset, kappa = np.linspace(-0.3, 0.3, 300), 20
    fit = fit_spline_hazard(MSplines(6, 4), stop, event, x, start=start, offset=offset, kappa=kappa)
    knots = np.array([0, 0, 0, 0, 2, 4, 6, 6, 6, 6.0])
    splines = BSpline(knots, np.diag(4 / (knots[4:] - knots[:-4])), 3)
    exposure = splines.antiderivative()(stop) - splines.antiderivative()(start)
    at_events, curvature = splines(stop[event]), splines(np.arange(0.001, 6, 0.002), 2)

    def loss(point):
        predictor, weights = point[0] * (x[:, 0] - x.mean()) + offset, point[1:]
        gain = np.log(at_events @ weights).sum() + predictor[event].sum()
        penalty = kappa * 0.002 * np.sum((curvature @ weights) ** 2)
        return penalty + np.exp(predictor) @ exposure @ weights - gain

    bounds, options = [(None, None)] + [(1e-9, None)] * 6, {"ftol": 1e-14}
    best = minimize(loss, np.full(7, 0.4), jac="3-point", bounds=bounds, options=options).x
    assert_allclose(np.append(fit.coefficients, fit.weights), best, atol=2e-5)
    steps = 1e-4 * np.eye(7)
    hessian = [
        [loss(best + a + b) - loss(best + a) - loss(best + b) + loss(best) for a in steps]
        for b in steps
    ]
    assert_allclose(np.diag(fit.covariance), np.diag(np.linalg.inv(hessian)) * 1e-8, rtol=0.01)


def test_recovers_known_hazards_by_stratum():
    start, stop, event, x, strata = draw(6000, 2)
    fit = fit_spline_hazard(MSplines(6, 6), stop, event, x, start=start, strata=strata)
    assert fit.coefficients[0] == pytest.approx(0.6, abs=3 * np.sqrt(fit.covariance[0, 0]))
    years = np.array([2.0, 4, 6])
    truth = np.outer([1, 2], 0.1 * years + 0.04 * years**2) * np.exp(0.6 * fit.means)
    assert_allclose(fit.weights @ fit.splines.integrated(years).T, truth, rtol=0.07)
    assert fit.robust_covariance()[0, 0] == pytest.approx(fit.covariance[0, 0], rel=0.1)


def test_a_patient_counted_twice_in_one_cluster_adds_no_precision():
    _, stop, event, x, _ = draw(300, 3)
    twice = np.tile(np.arange(300), 2)
    one = fit_spline_hazard(MSplines(6, 4), stop, event, x, kappa=10)
    two = fit_spline_hazard(MSplines(6, 4), stop[twice], event[twice], x[twice], kappa=20)
    assert_allclose(two.robust_covariance(twice), one.robust_covariance(), rtol=1e-3, atol=1e-8)


def test_separation_is_named():
    _, stop, event, _, _ = draw(100, 4)
    with pytest.raises(FitError, match="Separation in spared"):
        fit_spline_hazard(MSplines(6, 4), stop, event, ~event[:, None] * 1.0, names=["spared"])
