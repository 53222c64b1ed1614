"""The frailty integral of u^(shape - 1) exp(-rate u - death u^alpha), and its moments.

In v = ln u the integrand is smooth and log-concave, so the trapezoid rule converges exponentially.
All patients share one grid of offsets x from their own mode, which makes it two matrix products.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from prognosa.arrays import Floats

_DROP = 30.0  # the grid ends where the integrand has fallen by exp(-_DROP)
_STRETCH_FROM, _STRETCH_OVER = 9.0, 4.0  # in nodes: the long left tail gets ever wider steps
_CELLS_AT_ONCE = 1 << 16  # stays in the processor's cache
_PAIRS = np.triu_indices(4)
_PAIR_ROWS = np.zeros((4, 4), dtype=np.intp)
_PAIR_ROWS[_PAIRS] = _PAIR_ROWS[_PAIRS[::-1]] = np.arange(len(_PAIRS[0]))


@dataclass(frozen=True)
class FrailtyPosterior:
    """`means` and `covariances` are those of (u, u^alpha, v, v u^alpha), patients last."""

    log_integral: Floats
    means: Floats
    covariances: Floats | None


def _mode(shape: Floats, rate: Floats, death: Floats, alpha: float) -> tuple[Floats, ...]:
    """v, u and u^alpha at the peak: Newton's method on the log ratio of the two pulls on v."""
    v = np.log((shape if alpha >= 0 else np.maximum(shape, 0.5)) / rate)
    for _ in range(60):
        u, u_alpha = np.exp(v), np.exp(alpha * v)
        relapse_pull, death_pull = rate * u, death * u_alpha * abs(alpha)
        if alpha >= 0:
            down = relapse_pull + death_pull
            step = np.log(down / shape) * down / (relapse_pull + alpha * death_pull)
        else:
            down, up = relapse_pull + np.maximum(-shape, 0), death_pull + np.maximum(shape, 0)
            step = np.log(down / up) / (relapse_pull / down - alpha * death_pull / up)
        if not np.abs(step).max() > 0.02:
            break
        v = v - step
    return v, u, u_alpha


def _extent(pulls: Floats, alpha: float) -> tuple[float, float, float]:
    """The step, and the reach to the left and right, that serve all patients.

    The log-integrand falls by the sum of pull (e^y - 1 - y) over y = x and y = alpha x, so either
    part alone bounds the reach. The step keeps the aliasing error of the sharper part near 1e-11.
    """
    ratio = _DROP / (pulls + 1e-280)
    slow = ratio + np.sqrt(2 * ratio)
    fast = np.log1p(slow)
    size, sharpness = max(abs(alpha), 1e-9), max(abs(alpha), 1)
    death_left, death_right = (slow[1], fast[1]) if alpha >= 0 else (fast[1], slow[1])
    left = np.minimum(slow[0], death_left / size).max()
    right = np.minimum(fast[0], death_right / size).max()
    curvature = (pulls[0] + size * pulls[1]).max() * sharpness
    return 2 * math.pi / math.sqrt(52 * curvature + 290 * sharpness**2), left, right


@lru_cache(maxsize=64)
def _grid(alpha: float, step: float, left: int, right: int) -> tuple[Floats, Floats]:
    """At each node: the three parts of the exponent, and the weighted functions to average."""
    nodes = np.arange(-left, right + 1.0)
    # With a negative alpha the left side ends in a cliff, which needs even steps.
    stretch = np.exp(-(nodes + _STRETCH_FROM) / _STRETCH_OVER) if alpha >= 0 else 0 * nodes
    x = step * (nodes - _STRETCH_OVER * stretch)
    grown = np.exp(np.minimum([x, alpha * x], 650))
    capped = np.minimum(grown, 1e75)  # so that products stay finite
    functions = np.vstack([capped, x, x * capped[1]])
    averaged = np.vstack([np.ones_like(x), functions, functions[_PAIRS[0]] * functions[_PAIRS[1]]])
    return np.column_stack([x, *(1 - grown)]), averaged * step * (1 + stretch)


def _sums(loads: Floats, alpha: float, count: int) -> Floats:
    """The first `count` integrals, each relative to the integrand's value at the mode."""
    step, left, right = _extent(loads[1:], alpha)
    if not (step > 0 and math.isfinite(left + right)):
        return np.full((count, loads.shape[1]), np.nan)
    step = 2 ** (math.floor(4 * math.log2(step)) / 4)  # few distinct grids, so they are reused
    left, right = left / step, right / step + 1
    if alpha >= 0:
        left = min(left, _STRETCH_FROM + _STRETCH_OVER * math.log1p(left / _STRETCH_OVER))
    exponents, averaged = _grid(alpha, step, 4 * math.ceil(left / 4), 4 * math.ceil(right / 4))
    sums = np.empty((count, loads.shape[1]))
    width = max(1, _CELLS_AT_ONCE // len(exponents))
    for first in range(0, loads.shape[1], width):
        integrand = exponents @ loads[:, first : first + width]
        np.maximum(integrand, -500, out=integrand)  # underflow is slow
        sums[:, first : first + width] = averaged[:count] @ np.exp(integrand, out=integrand)
    return sums


def frailty_posterior(
    shape: Floats, rate: Floats, death: Floats, alpha: float, *, covariances: bool = False
) -> FrailtyPosterior:
    """For n relapses, death indicator d and k = 1/theta: shape n + alpha d + k and rate A + k.

    `death` is the cumulative death hazard B. The gamma density's constant is left out.
    """
    v, u, u_alpha = _mode(shape, rate, death, alpha)
    loads = np.array([shape, rate * u, death * u_alpha])
    sums = _sums(loads, alpha, 15 if covariances else 5)
    log_integral = np.log(sums[0]) + shape * v - loads[1] - loads[2]
    moments = sums[1:] / sums[0]

    def from_offsets(values: Floats) -> None:
        values[0] *= u
        values[3] += v * values[1]
        values[1::2] *= u_alpha

    means, spread = moments[:4], None
    if covariances:
        spread = moments[4:][_PAIR_ROWS] - means * means[:, None]
        from_offsets(spread)
        from_offsets(spread.swapaxes(0, 1))
    from_offsets(means)
    means[2] += v
    return FrailtyPosterior(log_integral, means, spread)
