import numpy as np
import pytest
from scipy.optimize import nnls, rosen, rosen_der, rosen_hess

from prognosa.stats.newton import Derivatives, maximise


@pytest.mark.parametrize("seed", range(20))
def test_bounds_give_non_negative_least_squares(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(30, 8)) + rng.normal(size=(30, 1)), rng.normal(size=30)

    def objective(w):
        residual = y - x @ w
        return Derivatives(-residual @ residual / 2, x.T @ residual, x.T @ x)

    maximum = maximise(objective, np.ones(8), lower=0)
    expected = nnls(x, y)[0]
    assert maximum.converged
    np.testing.assert_allclose(maximum.point, expected, atol=1e-9)
    assert (maximum.free == (expected > 0)).all()
    assert (maximum.covariance()[~maximum.free] == 0).all()


def test_climbs_where_the_surface_is_not_concave():
    maximum = maximise(
        lambda w: Derivatives(-rosen(w), -rosen_der(w), rosen_hess(w)), np.array([0.0, 3.0])
    )
    np.testing.assert_allclose(maximum.point, 1, atol=1e-4)


def test_says_when_there_is_no_maximum():
    rising = maximise(lambda w: Derivatives(np.log(w[0]), 1 / w, np.diag(w**-2)), np.ones(1))
    assert not rising.converged
