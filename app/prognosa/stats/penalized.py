"""Penalized likelihood, with smoothing chosen by approximate likelihood cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prognosa.arrays import Floats
from prognosa.stats.newton import Derivatives, Maximum, Objective, maximise

_DECADES = 6  # how far kappa may move from its first guess


@dataclass(frozen=True)
class Penalty:
    """kappa w'Rw, on the parameters w from position `first` on."""

    first: int
    roughness: Floats

    @property
    def block(self) -> slice:
        return slice(self.first, self.first + len(self.roughness))


@dataclass(frozen=True)
class PenalizedFit:
    maximum: Maximum
    kappas: tuple[float, ...]
    likelihood: Derivatives  # without the penalty

    @property
    def effective_parameters(self) -> float:
        return float(np.sum(self.maximum.covariance() * self.likelihood.information))

    @property
    def cross_validation(self) -> float:
        """Approximately the leave-one-out loss (O'Sullivan 1988), summed over patients."""
        return self.effective_parameters - self.likelihood.value


@dataclass(frozen=True)
class PenalizedProblem:
    log_likelihood: Objective
    penalties: Sequence[Penalty]
    lower: Floats | float = -np.inf
    upper: Floats | float = np.inf
    longest_step: Floats | float = np.inf

    def fit(
        self, start: Floats | PenalizedFit, kappas: Sequence[float], tolerance: float = 1e-9
    ) -> PenalizedFit:
        """`start` may be this problem's fit for other kappas, which saves an evaluation."""
        first = start.maximum.point if isinstance(start, PenalizedFit) else start
        curvature = np.zeros((len(first), len(first)))
        for kappa, penalty in zip(kappas, self.penalties, strict=True):
            curvature[penalty.block, penalty.block] += 2 * kappa * penalty.roughness

        def penalize(at: Derivatives, point: Floats, sign: int = 1) -> Derivatives:
            pull = sign * curvature @ point
            value = at.value - float(point @ pull) / 2
            return Derivatives(value, at.gradient - pull, at.information + sign * curvature)

        maximum = maximise(
            lambda point: penalize(self.log_likelihood(point), point),
            first,
            lower=self.lower,
            upper=self.upper,
            longest_step=self.longest_step,
            tolerance=tolerance,
            at_start=penalize(start.likelihood, first) if isinstance(start, PenalizedFit) else None,
        )
        return PenalizedFit(maximum, tuple(kappas), penalize(maximum.at_point, maximum.point, -1))

    def guess_kappas(self, start: Floats) -> list[float]:
        """Penalties about as strong as the data, in the middle of each spline."""
        information = np.abs(np.diag(self.log_likelihood(start).information))
        ratios = (information[p.block] / np.diag(p.roughness) for p in self.penalties)
        return [10.0 ** round(np.log10(max(np.median(ratio), 1e-12))) for ratio in ratios]

    def choose(self, start: Floats, first_kappas: Sequence[float] | None = None) -> PenalizedFit:
        """The fit with the least cross-validation loss: each kappa walks downhill in turn."""
        guess = np.array(first_kappas or self.guess_kappas(start))
        rough = 1e-3  # ample for comparing losses
        best = self.fit(start, guess.tolist(), rough)
        for factor in (10.0, 10**0.5):
            for which in range(len(guess)):
                for direction in (factor, 1 / factor):
                    origin = best
                    while abs(np.log10(best.kappas[which] / guess[which])) < _DECADES:
                        kappas = list(best.kappas)
                        kappas[which] *= direction
                        trial = self.fit(best, kappas, rough)
                        gain = best.cross_validation - trial.cross_validation
                        if not trial.maximum.converged or (gain < 0.01 and best.maximum.converged):
                            break
                        best = trial
                    if best is not origin:
                        break
        return self.fit(best, best.kappas)
