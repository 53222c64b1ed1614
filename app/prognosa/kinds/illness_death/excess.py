"""Death after relapse as an excess over death without one, whose hazard runs on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from prognosa.arrays import Floats
from prognosa.kinds.illness_death.basis import TimeBasis
from prognosa.kinds.illness_death.episodes import Episodes
from prognosa.kinds.illness_death.likelihood import TransitionLikelihood
from prognosa.kinds.illness_death.parameters import Transition


@dataclass(frozen=True)
class Background:
    """The fitted hazard of death without relapse, applied to those who have relapsed."""

    episodes: Episodes  # after relapse, with this hazard at each death
    slopes: Floats  # of that hazard, as [parameter, death]
    covariance: Floats
    expected_deaths: float

    @classmethod
    def of(
        cls, fitted: Transition, basis: TimeBasis, design: Floats, after: Episodes, first: Floats
    ) -> Self:
        relapse, estimates = first[after.patient], np.array(fitted.estimates)
        from_origin = replace(after, start=relapse, stop=relapse + after.stop)
        layout = fitted.effects.layout(basis)
        likelihood = TransitionLikelihood(from_origin, design[after.patient], basis, layout)
        hazards, scores = likelihood.hazards_and_scores(estimates)
        at_stop = np.zeros(len(relapse))
        at_stop[after.event] = hazards
        return cls(
            replace(after, background=at_stop),
            scores * hazards,
            np.array(fitted.covariance),
            float(np.log(hazards).sum() - likelihood(estimates).value),
        )

    def carried_into(
        self, excess: TransitionLikelihood, estimates: Floats, covariance: Floats
    ) -> tuple[Floats, Floats]:
        """The excess's covariance, and that with the background's (Murphy and Topel 1985).

        The excess was fitted with the background held fixed, so it makes up for its errors.
        """
        hazards, scores = excess.hazards_and_scores(estimates)
        response = -covariance @ (scores / hazards) @ self.slopes.T
        across = response @ self.covariance
        return covariance + across @ response.T, across
