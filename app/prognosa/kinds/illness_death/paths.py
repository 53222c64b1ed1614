"""From the three hazards to a patient's chances, over the paths that she may take.

Each of her hazards is a polynomial, so each gradient is first taken with respect to the
polynomials' coefficients. Arrays are [patient, window, ...].
"""

from dataclasses import dataclass

import numpy as np

from prognosa.arrays import Floats
from prognosa.bundle.terms import design_matrix
from prognosa.kinds.illness_death.parameters import TIME_TO_RELAPSE, Parameters

NODES = 24

# A patient's polynomials: two on the clock from the origin, and one on the clock from relapse.
LEAVING, RELAPSING, AFTER_RELAPSE = range(3)  # H01 + H02, h01, H12


def _quadrature(nodes: int) -> tuple[Floats, Floats]:
    """Fractions of a window, and their weights. The window's end and start are added last.

    Gauss-Legendre in the angle whose squared sine is the fraction: in that angle the roots
    of both clocks are smooth.
    """
    abscissae, weights = np.polynomial.legendre.leggauss(nodes)
    angle = (abscissae + 1) * np.pi / 4
    weights = weights * np.sin(2 * angle) * np.pi / 4
    return np.append(np.sin(angle) ** 2, [1, 0]), np.append(weights, [0, 0])


_FRACTIONS, _WEIGHTS = _quadrature(NODES)
_BOTH_CLOCKS = np.array([_FRACTIONS, 1 - _FRACTIONS])[:, None, None, :]
_END, _START = -2, -1


@dataclass(frozen=True)
class PathHazard:
    """-ln P(alive at each window's end), and its gradient if that was asked for.

    The gradient is over the three polynomials' coefficients, then the effects of time to relapse.
    """

    value: Floats
    gradient: Floats | None


class Paths:
    def __init__(self, parameters: Parameters) -> None:
        self._basis = parameters.basis
        self._timing = parameters.time_to_relapse
        self._timing_means = np.array(parameters.time_to_relapse_means)[:, None]
        estimates = parameters.death_after_relapse.estimates
        self._timing_effects = np.array(estimates[len(estimates) - len(self._timing) :])

    def _timing_ratio(self, relapse: Floats) -> tuple[Floats, Floats]:
        """The hazard ratio of a relapse at these times, and its terms along a new first axis."""
        terms = design_matrix(self._timing, {TIME_TO_RELAPSE: relapse.ravel()}, relapse.size).T
        terms -= self._timing_means
        ratio = np.exp(np.dot(self._timing_effects, terms))
        return ratio.reshape(relapse.shape), terms.reshape(len(terms), *relapse.shape)

    def relapsed(
        self, polynomials: Floats, relapse: Floats, now: Floats, horizons: Floats, slopes: bool
    ) -> PathHazard:
        """H12(now + horizon - relapse) - H12(now - relapse)."""
        since = np.maximum(now - relapse, 0)[:, None]
        powers = self._basis.powers(np.concatenate([since, since + horizons], axis=1))
        ratio, terms = self._timing_ratio(relapse[:, None])
        rise = ((powers[..., 1:] - powers[..., :1]) * ratio).transpose(1, 2, 0)
        value = np.vecdot(rise, polynomials[:, None, AFTER_RELAPSE])
        if not slopes:
            return PathHazard(value, None)
        unused = np.zeros((*value.shape, 2 * len(powers)))
        by_timing = (terms * value).transpose(1, 2, 0)
        return PathHazard(value, np.concatenate([unused, rise, by_timing], axis=2))

    def relapse_free(
        self, polynomials: Floats, now: Floats, horizons: Floats, slopes: bool
    ) -> PathHazard:
        """She stays free of relapse, or relapses at one of the nodes and survives from there."""
        clocks = horizons[..., None] * _BOTH_CLOCKS
        clocks[0] += now[:, None, None]
        from_origin, from_relapse = self._basis.powers(clocks).transpose(1, 2, 3, 0, 4)
        before = polynomials[:, None, :AFTER_RELAPSE] @ from_origin
        leaving, relapsing = before[:, :, LEAVING], before[:, :, RELAPSING]
        ratio, terms = self._timing_ratio(clocks[0])
        dying = (polynomials[:, None, AFTER_RELAPSE:] @ from_relapse)[:, :, 0] * ratio

        # Chances are relative to the likeliest path's, so that they cannot all underflow.
        exponent = leaving + dying
        least = exponent.min(axis=2, keepdims=True)
        survival = np.exp(least - exponent)
        per_relapse = survival * (horizons[..., None] * _WEIGHTS)
        chance = per_relapse * relapsing
        chance[..., _END] = survival[..., _END]
        alive = np.maximum(chance @ np.ones(NODES + 2), 1e-300)
        value = least[..., 0] - leaving[..., _START] - np.log(alive)
        if not slopes:
            return PathHazard(value, None)

        pulls = np.empty_like(before)
        pulls[:, :, LEAVING] = chance
        pulls[:, :, LEAVING, _START] = -alive
        np.negative(per_relapse, out=pulls[:, :, RELAPSING])
        parts = [
            (pulls @ from_origin.mT).reshape(*value.shape, -1),
            np.matvec(from_relapse, chance * ratio),
            np.vecdot(terms, chance * dying).transpose(1, 2, 0),
        ]
        return PathHazard(value, np.concatenate(parts, axis=2) / alive[..., None])

    def unknown(
        self, polynomials: Floats, now: Floats, horizons: Floats, slopes: bool
    ) -> PathHazard:
        """P(alive at the end) / P(alive now), both over all paths from the origin."""
        ends = np.concatenate([now[:, None], now[:, None] + horizons], axis=1)
        whole = self.relapse_free(polynomials, np.zeros(len(now)), ends, slopes)
        gradient = None if whole.gradient is None else whole.gradient[:, 1:] - whole.gradient[:, :1]
        return PathHazard(whole.value[:, 1:] - whole.value[:, :1], gradient)

    def outlook(self, polynomials: Floats, now: Floats, horizon: Floats) -> tuple[Floats, Floats]:
        """From free of relapse: the cumulative incidence of relapse, and P(neither event)."""
        powers = self._basis.powers(now[:, None] + horizon[:, None] * _FRACTIONS)
        before = polynomials[:, :AFTER_RELAPSE] @ powers.transpose(1, 0, 2)
        free = np.exp(np.minimum(before[:, LEAVING, _START:] - before[:, LEAVING], 0))
        relapse = horizon * ((free * before[:, RELAPSING]) @ _WEIGHTS)
        return np.minimum(relapse, 1 - free[:, _END]), free[:, _END]
