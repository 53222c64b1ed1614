import numpy as np
import pytest
from scipy.integrate import simpson
from scipy.interpolate import BSpline

from prognosa.stats.mspline import MSplines


@pytest.mark.parametrize("knots", [2, 3, 8, 40])
def test_agrees_with_scipy(knots):
    splines = MSplines(7.5, knots)
    all_knots = np.pad(np.linspace(0, 7.5, knots), 3, mode="edge")
    expected = BSpline(all_knots, np.diag(4 / (all_knots[4:] - all_knots[:-4])), 3)
    times = np.linspace(0, 7.5, 200 * (knots - 1) + 1)
    np.testing.assert_allclose(splines.basis(times), expected(times), atol=1e-11)
    integral = expected.antiderivative()
    np.testing.assert_allclose(splines.integrated(times), integral(times) - integral(0), atol=1e-12)
    bend = expected.derivative(2)(times)
    roughness = simpson(bend[:, :, None] * bend[:, None, :], x=times, axis=0)
    np.testing.assert_allclose(splines.roughness, roughness, atol=1e-9 * roughness.max())
    np.testing.assert_allclose(splines.basis(times) @ splines.constant, 1)
