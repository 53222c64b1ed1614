"""From the three hazards to a patient's chances, over the paths that she may take.

Arrays are [patient, window, node], unless they say otherwise.
"""

from dataclasses import dataclass

import numpy as np

from prognosa.arrays import Floats
from prognosa.bundle.terms import design_matrix
from prognosa.kinds.illness_death.parameters import TIME_TO_RELAPSE, Parameters

NODES = 24

LEAVING, RELAPSING = 0, 1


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
class Hazards:
    """Each patient's own hazards."""

    before: Floats  # [patient, LEAVING or RELAPSING, power]: the polynomials H01 + H02, and h01
    after: Floats  # [patient, basis function]: the weights of h12, before time to relapse acts


@dataclass(frozen=True)
class PathHazard:
    """-ln P(alive at each window's end), and its gradient if that was asked for.

    The gradient is over `Hazards.before`, `Hazards.after` and the effects of time to relapse.
    """

    value: Floats
    gradient: Floats | None


@dataclass(frozen=True)
class _AfterRelapse:
    """H12 for a relapse at each node, with what its gradient needs."""

    by_weight: Floats  # [patient, window, basis function, node]
    by_shape: Floats  # [patient, window, lasting or fading, node]
    terms: Floats  # [patient, window, term of time to relapse, node]

    @property
    def value(self) -> Floats:
        return self.by_shape[:, :, 0]

    def gradient(self, chance: Floats) -> list[Floats]:
        """Of the sum over nodes of `chance` times the value."""
        by_timing = np.vecdot(
            (self.by_shape * chance[:, :, None])[:, :, :, None], self.terms[:, :, None]
        )
        return [np.matvec(self.by_weight, chance), by_timing.reshape(*chance.shape[:2], -1)]


class Paths:
    def __init__(self, parameters: Parameters) -> None:
        self._basis, after = parameters.basis, parameters.death_after_relapse
        self._timing = parameters.time_to_relapse
        self._timing_means = np.array(parameters.time_to_relapse_means)[:, None]
        self._shapes = after.effects.shapes(self._basis)[: 1 + parameters.time_to_relapse_fades]
        shapes, terms = len(self._shapes), len(self._timing)
        estimates = np.array(after.estimates[len(after.estimates) - shapes * terms :])
        self._timing_effects = self._shapes.T @ estimates.reshape(shapes, terms)

    def _after_relapse(self, weights: Floats, relapse: Floats, powers: Floats) -> _AfterRelapse:
        """`powers` are those of the time since `relapse`, or the difference of two such."""
        terms = design_matrix(self._timing, {TIME_TO_RELAPSE: relapse.ravel()}, relapse.size).T
        terms -= self._timing_means
        log_ratios = np.dot(self._timing_effects, terms)
        by_weight = self._basis.integrals @ powers.reshape(len(powers), -1)
        by_weight = by_weight.reshape(-1, *powers.shape[1:])
        by_weight *= np.exp(log_ratios, out=log_ratios).reshape(-1, *relapse.shape)
        by_weight = by_weight.transpose(1, 2, 0, 3)
        by_shape = (weights[:, None, None] * self._shapes) @ by_weight
        terms = terms.reshape(len(terms), *relapse.shape).transpose(1, 2, 0, 3)
        return _AfterRelapse(by_weight, by_shape, terms)

    def relapsed(
        self, hazards: Hazards, relapse: Floats, now: Floats, horizons: Floats, slopes: bool
    ) -> PathHazard:
        """H12(now + horizon - relapse) - H12(now - relapse)."""
        since = np.maximum(now - relapse, 0)[:, None]
        powers = self._basis.powers(np.concatenate([since, since + horizons], axis=1))
        rise = powers[:, :, 1:, None] - powers[:, :, :1, None]
        dying = self._after_relapse(hazards.after, relapse[:, None, None], rise)
        if not slopes:
            return PathHazard(dying.value[..., 0], None)
        unused = np.zeros((*horizons.shape, 2 * len(powers)))
        parts = [unused, *dying.gradient(np.ones(rise.shape[1:]))]
        return PathHazard(dying.value[..., 0], np.concatenate(parts, axis=2))

    def relapse_free(
        self, hazards: Hazards, now: Floats, horizons: Floats, slopes: bool
    ) -> PathHazard:
        """She stays free of relapse, or relapses at one of the nodes and survives from there."""
        clocks = horizons[..., None] * _BOTH_CLOCKS
        clocks[0] += now[:, None, None]
        powers = self._basis.powers(clocks)
        from_origin = powers[:, 0].transpose(1, 2, 0, 3)
        before = hazards.before[:, None] @ from_origin
        leaving, relapsing = before[:, :, LEAVING], before[:, :, RELAPSING]
        dying = self._after_relapse(hazards.after, clocks[0], powers[:, 1])

        # Chances are relative to the likeliest path's, so that they cannot all underflow.
        exponent = leaving + dying.value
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
            *dying.gradient(chance),
        ]
        return PathHazard(value, np.concatenate(parts, axis=2) / alive[..., None])

    def unknown(self, hazards: Hazards, now: Floats, horizons: Floats, slopes: bool) -> PathHazard:
        """P(alive at the end) / P(alive now), both over all paths from the origin."""
        ends = np.concatenate([now[:, None], now[:, None] + horizons], axis=1)
        whole = self.relapse_free(hazards, np.zeros(len(now)), ends, slopes)
        gradient = None if whole.gradient is None else whole.gradient[:, 1:] - whole.gradient[:, :1]
        return PathHazard(whole.value[:, 1:] - whole.value[:, :1], gradient)

    def outlook(self, hazards: Hazards, now: Floats, horizon: Floats) -> tuple[Floats, Floats]:
        """From free of relapse: the cumulative incidence of relapse, and P(neither event)."""
        powers = self._basis.powers(now[:, None] + horizon[:, None] * _FRACTIONS)
        before = hazards.before @ powers.transpose(1, 0, 2)
        free = np.exp(np.minimum(before[:, LEAVING, _START:] - before[:, LEAVING], 0))
        relapse = horizon * ((free * before[:, RELAPSING]) @ _WEIGHTS)
        return np.minimum(relapse, 1 - free[:, _END]), free[:, _END]
