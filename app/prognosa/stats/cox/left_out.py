"""The error that a Cox model may have because terms were left out of it."""

import numpy as np

from prognosa.arrays import Floats
from prognosa.stats.cox.fit import CoxFit

_NO_INFORMATION = 1e-9  # the share of a column's variance that the other columns leave


def error_of_leaving_out(fit: CoxFit, count: int) -> Floats:
    """What to add to `fit.covariance`, where the first `count` coefficients are held at 0.

    The sum is the covariance of the model with every term, plus the square of the distance to that
    model's estimate. One Newton step stands for that, so a level without events does no harm.
    """
    at = fit.likelihood.derivatives()
    # The kept coefficients make up for a left-out one as far as they can.
    moves = (np.eye(len(fit.coefficients)) - fit.covariance @ at.information)[:, :count]
    moves /= np.sqrt(np.maximum(at.information.diagonal()[:count], 1e-12))
    values, vectors = np.linalg.eigh(moves.T @ at.information @ moves)
    informative = values > _NO_INFORMATION
    standard = moves @ vectors[:, informative] / np.sqrt(values[informative])
    step = standard @ (at.gradient @ standard)
    error: Floats = standard @ standard.T + np.outer(step, step)
    return error
