"""One transition's log-likelihood. The three share no parameter, so each is fitted alone."""

import numpy as np

from prognosa.arrays import Floats
from prognosa.kinds.illness_death.basis import TimeBasis
from prognosa.kinds.illness_death.episodes import Episodes
from prognosa.kinds.illness_death.parameters import Layout
from prognosa.stats.newton import Derivatives

_ROWS_AT_ONCE = 2048


class TransitionLikelihood:
    """The sum over events of ln h(stop), less the sum over episodes of H(stop) - H(start)."""

    def __init__(self, episodes: Episodes, design: Floats, basis: TimeBasis, layout: Layout):
        self._design, self._layout, self._event = design, layout, episodes.event
        at_stop = basis.powers(episodes.stop).T
        self._at_stop = np.maximum(at_stop @ basis.hazards.T, 0)
        at_stop -= basis.powers(episodes.start).T
        self._exposure = np.maximum(at_stop @ basis.integrals.T, 0)

    def __call__(self, estimates: Floats) -> Derivatives:
        firsts = range(0, len(self._design), _ROWS_AT_ONCE)
        parts = [self._part(slice(first, first + _ROWS_AT_ONCE), estimates) for first in firsts]
        return Derivatives(
            sum(part.value for part in parts),
            np.sum([part.gradient for part in parts], axis=0),
            np.sum([part.information for part in parts], axis=0),
        )

    def _part(self, rows: slice, estimates: Floats) -> Derivatives:
        design, event = self._design[rows], self._event[rows]
        columns, profiles = self._layout.columns, self._layout.profiles
        weights = np.exp(self._layout.log_weights(design, estimates))
        surplus = weights * self._exposure[rows]  # expected less observed events, by function
        shares = weights[event] * self._at_stop[rows][event]
        hazard = shares.sum(axis=1)
        value = float(np.log(hazard).sum() - surplus.sum())
        shares /= hazard[:, None]
        surplus[event] -= shares

        moments = np.array([(design.T * column) @ design for column in surplus.T])
        moments = moments[:, columns[:, None], columns]
        scores = (shares @ profiles.T) * design[event][:, columns]
        information = np.einsum("pk,qk,kpq->pq", profiles, profiles, moments) + scores.T @ scores
        return Derivatives(value, -np.vecdot(profiles, moments[:, 0].T), information)
